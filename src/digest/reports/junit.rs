//! Streams a JUnit XML file into a [`Report`].

use std::io::BufRead;
use std::time::Duration;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::digest::{Failure, Report};

/// The rest of a longer line is dropped, but for its end.
const MAX_LINE: usize = 1 << 20;
const LINE_END: usize = 1 << 10;

/// Fills an empty `report`. `None` unless the input is a whole one.
pub fn parse(input: impl BufRead, report: Report) -> Option<Report> {
    let mut reader = Reader::from_reader(input);
    reader.config_mut().expand_empty_elements = true;
    let (mut parser, mut buffer, mut depth) = (Parser { report, ..Parser::default() }, Vec::new(), 0_usize);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(element) => {
                depth += 1;
                parser.open(&element);
            }
            Event::End(element) => {
                parser.close(element.name().0);
                depth = depth.checked_sub(1)?;
                if depth == 0 {
                    return parser.has_suite.then_some(parser.report);
                }
            }
            Event::Text(text) => parser.text(&text),
            Event::CData(text) => parser.text(&text),
            Event::GeneralRef(name) => match name.resolve_char_ref() {
                Ok(Some(character)) => parser.text(character.encode_utf8(&mut [0; 4])),
                _ => parser.text(resolve_xml_entity(&name).unwrap_or_default()),
            },
            Event::Eof => return None,
            _ => {}
        }
    }
}

#[derive(Default)]
struct Parser {
    report: Report,
    has_suite: bool,
    /// The open test case's name.
    name: String,
    is_skipped: bool,
    failure: Option<Failure>,
    /// The `message` attribute of the open failure, which stands in for an empty body.
    message: Option<String>,
    line: String,
}

impl Parser {
    fn open(&mut self, element: &BytesStart<'_>) {
        match element.name().0 {
            "testsuite" if !self.has_suite => {
                self.has_suite = true;
                let seconds = attribute(element, "time").parse().unwrap_or_default();
                self.report.time = Duration::try_from_secs_f64(seconds).unwrap_or_default();
                self.report.set_title(&attribute(element, "name"));
            }
            "testcase" => {
                self.name = attribute(element, "name");
                self.is_skipped = false;
            }
            "skipped" => self.is_skipped = true,
            "failure" | "error" => {
                self.failure.get_or_insert_with(|| self.report.failure(&self.name));
                self.message = Some(attribute(element, "message"));
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        let (Some(failure), Some(_)) = (&mut self.failure, &self.message) else { return };
        for piece in text.split_inclusive('\n') {
            self.line.push_str(piece);
            if piece.ends_with('\n') {
                failure.line(self.line.trim_end());
                self.line.clear();
            } else if self.line.len() > 2 * MAX_LINE {
                let end = self.line.len() - LINE_END;
                let middle = self.line.floor_char_boundary(MAX_LINE)..self.line.floor_char_boundary(end);
                self.line.replace_range(middle, "");
            }
        }
    }

    fn close(&mut self, element: &str) {
        match element {
            "failure" | "error" => {
                self.text("\n");
                if let (Some(failure), Some(message)) = (&mut self.failure, self.message.take())
                    && failure.is_empty()
                {
                    for line in message.lines() {
                        failure.line(line);
                    }
                }
            }
            "testcase" => match self.failure.take() {
                Some(failure) => self.report.add_failed(failure),
                None if self.is_skipped => self.report.add_skipped(&self.name),
                None => self.report.add_passed(&self.name),
            },
            _ => {}
        }
    }
}

/// The value as written, line breaks included. A huge one is skipped, since the body repeats it.
fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let value = element.try_get_attribute(name).ok().flatten().filter(|found| found.value.len() <= MAX_LINE);
    value.and_then(|found| Some(unescape(&found.value).ok()?.into_owned())).unwrap_or_default()
}
