//! Quotes failed tests from the console, where a report or its message is missing.

use std::collections::HashMap;

use super::{
    cause::Cause,
    console::errors::Errors,
    console::scrollback::{Line, UNCAUGHT, paragraphs},
    failure::cause_of,
    place::{Frame, split_class},
    rerun::TestId,
    results::{IncompleteFailure, Results, timeout_words},
    sources::Sources,
    tasks::{add_new_lines, last_words},
    text::has_words,
};

/// A failed test as the console shows it.
struct PrintedFailure<'a> {
    /// The suite that it names, or else the last one named before it.
    suite: Option<&'a str>,
    text: String,
}

/// A test can print anything, so a failure without a report is believed only in a suite that sbt listed as failed, or in
/// one of `suspects`: those that were cut short before sbt could list them. `project` is that of such suites.
pub fn failures(
    results: &Results,
    errors: &Errors,
    lines: &[&Line],
    suspects: Vec<String>,
    project: Option<String>,
    sources: &Sources,
) -> Vec<Cause> {
    let mut all_suites = Vec::from_iter(results.suites.keys().map(|suite| suite.class.clone()));
    let mut listed = errors.failed_suites.clone();
    listed.retain(|class| results.failed_suites().all(|(suite, _)| suite.class != *class));
    let mut unreported = listed.clone();
    unreported.extend(suspects.into_iter().filter(|class| !all_suites.contains(class)));
    if unreported.is_empty() && results.incomplete.is_empty() {
        return Vec::new();
    }
    all_suites.extend_from_slice(&unreported);
    let printed = printed_failures(lines, &all_suites);
    let last_words = last_words(errors, lines);
    let of_suite = |class, text| cause_of(TestId::whole_suite(project.clone(), class), text, sources);

    let mut causes = Vec::new();
    for PrintedFailure { suite, text } in &printed {
        if let Some(class) = unreported.iter().find(|class| Some(class.as_str()) == *suite) {
            listed.retain(|other| other != class);
            causes.push(of_suite(class, text));
        }
    }
    causes.extend(listed.iter().map(|class| of_suite(class, &last_words)));
    for failure in &results.incomplete {
        let text = complete(failure, &printed, lines);
        let mut cause = cause_of(failure.test.clone(), if text.is_empty() { &last_words } else { &text }, sources);
        cause.is_new = failure.is_new;
        causes.push(cause);
    }
    causes
}

/// The report's text with what the console adds: the exception behind a timeout, or else the lines after the test's
/// name, such as a property's inputs and seed.
fn complete(
    IncompleteFailure { test, text, .. }: &IncompleteFailure,
    printed: &[PrintedFailure],
    lines: &[&Line],
) -> String {
    let class = test.suite.class.as_str();
    let mut text = text.clone();
    if timeout_words().is_match(&text) {
        let opens_trace = |rest: &[&Line]| rest.get(1).is_some_and(|next| next.text.starts_with("\tat "));
        let traces = paragraphs(lines, opens_trace);
        let is_in_suite = |trace: &str| trace.lines().filter_map(Frame::parse).any(|frame| frame.is_in(class));
        let others = traces.iter().map(|(_, trace)| trace).filter(|trace| !timeout_words().is_match(trace));
        let related = others.filter(|trace| is_in_suite(trace) || trace.starts_with(UNCAUGHT));
        if let Some(trace) = related.max_by_key(|trace| is_in_suite(trace)) {
            text += &format!("Printed during the run:\n{trace}");
        }
    } else if let Some(name) = &test.name {
        let named = printed.iter().filter_map(|failure| Some((failure, failure.text.lines().next()?)));
        // Of several lines that hold the name, the longer ones are about other tests.
        let named = named.filter(|(_, first)| has_words(first, name));
        if let Some((failure, _)) = named.min_by_key(|(failure, first)| (failure.suite != Some(class), first.len())) {
            // The line with the name adds nothing if it only repeats the message.
            let (first, rest) = failure.text.split_once('\n').unwrap_or_default();
            let is_repeat =
                text.lines().next().is_some_and(|message| message.rsplit(": ").next() == first.rsplit(": ").next());
            add_new_lines(&mut text, if is_repeat { rest } else { &failure.text });
        }
        let before_seed = format!("{name} is ");
        let seed = lines.iter().find_map(|line| line.text.strip_prefix("failing seed for ")?.split_once(&before_seed));
        text.extend(seed.map(|(_, seed)| format!("Failing seed: {seed}")));
    }
    text
}

fn printed_failures<'a>(lines: &[&Line], suites: &'a [String]) -> Vec<PrintedFailure<'a>> {
    let named = named_suites(lines, suites);
    let attribute = |(start, text): (usize, String)| {
        // A paragraph may have taken in the next suite's heading, so beyond its first line only a position counts.
        let inside =
            (start..start + text.lines().count()).filter(|&at| at == start || lines[at].text.contains(".scala:"));
        PrintedFailure { suite: inside.chain((0..start).rev()).find_map(|at| named[at]), text }
    };
    // ZIO Test puts its mark on the line after the name.
    let opens_failure =
        |rest: &[&Line]| rest[0].marks_failure() || rest.get(1).is_some_and(|next| next.text.contains('✗'));
    paragraphs(lines, opens_failure).into_iter().map(attribute).collect()
}

/// For each line, the first of `suites` whose simple name is a word in it.
pub fn named_suites<'a>(lines: &[&Line], suites: &'a [String]) -> Vec<Option<&'a str>> {
    let by_name: HashMap<&str, &str> = suites.iter().map(|class| (split_class(class).1, class.as_str())).collect();
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    lines.iter().map(|line| line.text.split(is_separator).find_map(|word| by_name.get(word).copied())).collect()
}
