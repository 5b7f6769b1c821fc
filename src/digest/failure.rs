//! Makes a cause of a failed test's text, without what its framework adds around the message.

use regex::regex;

use super::{
    cause::Cause,
    place::{Frame, Place},
    rerun::{Framework, TestId},
    sources::Sources,
    text::{indent, without_colours},
    trace::without_wrappers,
};
use crate::wire::tool::ProblemKind;

pub fn cause_of(mut test: TestId, text: &str, sources: &Sources) -> Cause {
    // MUnit prints the whole value before the diff.
    let long_value_before_diff = regex!(r"(?s)=> Obtained\n.{100}.*?\n=> Diff");
    // The class of a failed assertion, which says only that a test failed.
    let assertion_class = regex!(
        r"^(java\.lang\.Exception|[\w.]+\.\w*(Assertion|ComparisonFail|TestFailed|ExpectationFailed)\w*|munit\.Fail\w*): "
    );
    let mut place: Option<Place> = None;
    let mut message = String::new();
    let mut margin = 0;
    for line in text.lines() {
        if Frame::parse(line).is_some() {
            message.extend([line, "\n"]);
            continue;
        }
        let mut line = without_wrappers(without_colours(line).trim_end());
        if message.is_empty() {
            if let Some(class) = assertion_class.find(&line) {
                test.framework = test.framework.max(Framework::of_class(class.as_str()));
                line.drain(..class.end());
            }
            margin = indent(&line);
        }
        line.drain(..margin.min(indent(&line)));
        if place.is_none() {
            place = take_position(&mut line, &test, sources);
        }
        // ZIO Test repeats the test's name, and MUnit quotes the lines around the one that failed.
        let label = line.strip_prefix("- ").zip(test.name.as_ref());
        let is_name = message.is_empty() && label.is_some_and(|(label, name)| name.ends_with(label));
        let quoted_line = line.split_once(':').and_then(|(number, _)| number.parse().ok());
        let is_neighbour = place.as_ref().and_then(|place| Some(place.line?.abs_diff(quoted_line?))) == Some(1);
        if !line.is_empty() && !is_name && !is_neighbour {
            message.extend([&line, "\n"]);
        }
    }
    let message = long_value_before_diff.replace(&message, "=> Diff");
    let mut cause = Cause::new(ProblemKind::Test, Some(test), place, &message, sources);
    if cause.message.is_empty() {
        cause.message = "Failed without a message.".into();
    }
    cause
}

/// Takes a position in the build's own sources off the line.
fn take_position(line: &mut String, test: &TestId, sources: &Sources) -> Option<Place> {
    // A position that starts a line, as in `at path:7`, or that ends one, as in `(path:7)`.
    let position =
        regex!(r"^\s*(?:at )?([^():]+\.(?:scala|java|kt)):(\d+)(?: |$)| ?\(([^():]+\.(?:scala|java|kt)):(\d+)\)$");
    let (whole, [file, number]) = position.captures(line)?.extract();
    let place = Place::new(sources.locate(file, None, test.suite.project.as_deref())?, number.parse().ok());
    *line = line.replacen(whole, "", 1);
    Some(place)
}
