//! Parses a JUnit XML file.

use std::io::BufRead;

use quick_xml::{
    Reader,
    escape::{resolve_xml_entity, unescape},
    events::{BytesStart, Event},
};

/// The results in one file.
pub struct Report {
    /// The suite's name, as the file gives it.
    pub title: String,
    pub cases: Vec<Case>,
}

#[derive(Default)]
pub struct Case {
    /// Another than the report's title, if the test is in a nested suite.
    pub class: String,
    pub name: String,
    pub is_skipped: bool,
    /// The message and stack trace, if it failed.
    pub failure: Option<String>,
}

/// `None` unless the input is a whole report.
pub fn parse(input: impl BufRead) -> Option<Report> {
    let mut reader = Reader::from_reader(input);
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut title = None;
    let mut cases = Vec::new();
    let mut case = Case::default();
    // The text since the last element began, and that element's `message`, which stands in for an empty text.
    let mut text = String::new();
    let mut message = String::new();
    let mut depth = 0;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(element) => {
                depth += 1;
                text.clear();
                match element.name().0 {
                    "testsuite" if title.is_none() => title = Some(attribute(&element, "name")),
                    "testcase" => {
                        case.class = attribute(&element, "classname");
                        case.name = attribute(&element, "name");
                    }
                    "skipped" => case.is_skipped = true,
                    _ => message = attribute(&element, "message"),
                }
            }
            Event::End(element) => {
                depth -= 1;
                match element.name().0 {
                    _ if depth == 0 => return Some(Report { title: title?, cases }),
                    "failure" | "error" => {
                        let words = if text.trim().is_empty() { &message } else { &text };
                        case.failure.get_or_insert_default().extend([words, "\n"]);
                    }
                    "testcase" => cases.push(std::mem::take(&mut case)),
                    _ => {}
                }
            }
            Event::Text(part) => text += &part,
            Event::CData(part) => text += &part,
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => text.push(character),
                _ => text += resolve_xml_entity(&name).unwrap_or_default(),
            },
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// The value as written, line breaks included.
fn attribute(element: &BytesStart, name: &str) -> String {
    let found = element.try_get_attribute(name).ok().flatten();
    found.and_then(|found| Some(unescape(&found.value).ok()?.into_owned())).unwrap_or_default()
}
