//! Sorts the errors on the console: the compiler's, sbt's lists of failed suites and tasks, and the rest.

use std::collections::HashMap;

use regex::{Regex, regex};

use super::scrollback::{Level, Line, UNCAUGHT, join, paragraph};
use crate::digest::{context::TestScope, place::Place, text::indent};

#[derive(Default)]
pub struct Errors {
    /// The compiler's errors, with their paths as printed.
    pub compiled: Vec<(Place, String)>,
    /// The suites that sbt listed as failed.
    pub failed_suites: Vec<String>,
    /// How each forked test JVM that died has ended.
    pub dead_forks: Vec<String>,
    pub failed_tasks: Vec<FailedTask>,
    /// The stack traces of the tasks that threw, by task.
    pub traces: HashMap<String, String>,
    /// The `[error]` lines that belong to none of these.
    pub others: String,
}

pub struct FailedTask {
    /// As it would be typed: `core/Test/test`.
    pub name: String,
    pub message: String,
}

impl Errors {
    pub fn read(mut lines: &[&Line]) -> Self {
        let mut errors = Self::default();
        while !lines.is_empty() {
            lines = &lines[errors.take_message(lines)..];
        }
        errors
    }

    /// Takes the message that starts `lines`, and returns how many lines it has.
    fn take_message(&mut self, lines: &[&Line]) -> usize {
        let Line { level, text } = lines[0];
        let continues = |line: &&&Line| line.level == *level && !opens_message(&line.text);
        let rest = || &lines[1..=lines[1..].iter().take_while(continues).count()];
        // The compiler of `.sbt` files prints its own severity, with no level.
        let is_error = *level == Level::Error || (*level == Level::Plain && text.to_lowercase().contains(" error: "));
        if is_error && let Some((place, first)) = compiler_heading(text) {
            let (details, length) = compiler_details(rest());
            self.compiled.push((place, format!("{first}\n{details}")));
            return 1 + length;
        }
        if *level != Level::Error {
            return 1;
        }
        if text.starts_with(UNCAUGHT) {
            return paragraph(lines).len();
        } else if let Some((_, [task, message])) = failed_task().captures(text).map(|found| found.extract()) {
            let message = format!("{message}\n{}", join(rest()));
            self.failed_tasks.push(FailedTask { name: task.replace(" / ", "/"), message });
        } else if let Some(found) = suppressed_trace().captures(text) {
            self.traces.insert(found[1].replace(" / ", "/"), join(rest()));
        } else if is_list_heading(text) {
            let entries = rest().iter().take_while(|line| indent(&line.text) > 0);
            return 1 + entries.map(|entry| self.add_listed(entry.text.trim())).count();
        } else {
            self.others += &join(&lines[..1]);
            return 1;
        }
        1 + rest().len()
    }

    /// sbt 1 lists a dead fork among the suites, under its whole command line or with a stack trace.
    fn add_listed(&mut self, entry: &str) {
        if entry.starts_with("Running java with options") || entry.starts_with("Forked test harness") {
            self.dead_forks.push(entry.rfind("failed with exit code").map_or("ended early", |at| &entry[at..]).into());
        } else if !entry.contains(' ') {
            self.failed_suites.push(entry.into());
        }
    }

    pub fn test_tasks(&self) -> impl Iterator<Item = &FailedTask> {
        self.failed_tasks.iter().filter(|task| task.runs_tests())
    }

    /// Whether a test task ended before its suites had. sbt 2 gives a dead fork as the task's own error.
    pub fn cut_tests_short(&self) -> bool {
        !self.dead_forks.is_empty() || self.test_tasks().any(|task| !task.blames_tests())
    }
}

impl FailedTask {
    /// Whether this only says that tests failed.
    pub fn blames_tests(&self) -> bool {
        self.message.contains("Tests unsuccessful")
    }

    /// Whether this only says that the compiler found errors.
    pub fn blames_sources(&self) -> bool {
        self.message.contains("Compilation failed") || self.message.contains("javac returned non-zero exit code")
    }

    pub fn runs_tests(&self) -> bool {
        let key = self.name.rsplit('/').next();
        self.blames_tests()
            || matches!(key, Some("test" | "testFull" | "testOnly" | "testQuick" | "testSelected" | "executeTests"))
    }

    /// sbt leaves out the current project.
    pub fn scope(&self, current_project: Option<&str>) -> TestScope {
        let mut axes = self.name.rsplit('/').skip(1);
        let configuration = axes.next().map(|name| format!("{name}/"));
        TestScope { project: axes.next().or(current_project).map(String::from), configuration }
    }
}

fn opens_message(text: &str) -> bool {
    [failed_task(), suppressed_trace(), compiler_opening()].iter().any(|opening| opening.is_match(text))
        || is_list_heading(text)
}

fn is_list_heading(text: &str) -> bool {
    text == "Failed tests:" || text == "Error during tests:"
}

/// The place and the first line of the message.
fn compiler_heading(text: &str) -> Option<(Place, &str)> {
    let found = compiler_opening().captures(text)?;
    let number = |name| found.name(name)?.as_str().parse::<u32>().ok();
    // Scala 3 counts columns from 0.
    let column = number("column").map(|column| column.saturating_add(found.name("scala3").is_some().into()));
    let message = found.name("message").map_or("", |message| message.as_str().trim().trim_start_matches("error: "));
    Some((Place { path: found["file"].into(), line: number("line"), column }, message))
}

/// The rest of a compiler's message without the source line and its caret, and how many of `lines` it takes.
fn compiler_details(lines: &[&Line]) -> (String, usize) {
    // Scala 3 puts every line behind a bar.
    let gutter = regex!(r"^[ \d]*\| *");
    let mut details = Vec::new();
    let mut is_past_caret = false;
    for line in lines {
        let text = gutter.replace(&line.text, "  ");
        if text.trim_start().starts_with('^') {
            if !std::mem::replace(&mut is_past_caret, true) {
                details.last_mut().into_iter().for_each(String::clear);
            }
            // A forked javac's details begin on the caret's line.
            details.push(text.trim_start().trim_start_matches('^').to_owned());
        } else if is_past_caret && indent(&text) == 0 {
            break;
        } else {
            details.push(text.into_owned());
        }
    }
    let length = details.len();
    details.retain(|line| !line.trim().is_empty());
    (details.join("\n"), length)
}

/// `(core / Test / test) message`. A project of another build is written `ProjectRef(uri("..."), "id")`.
fn failed_task() -> &'static Regex {
    regex!(r"^\((?:ProjectRef\(.*?\) / )?(\pL[\w:-]*(?: / \pL[\w:-]*)*)\)(?: |$)(.*)")
}

fn suppressed_trace() -> &'static Regex {
    regex!("^stack trace is suppressed; run '?last (.*?)'? for the full output")
}

/// `/a/B.scala:7:54: message`, `[/a/build.sbt]:3: message` or `<set>:1: message`. Scala 3 writes
/// `-- [E007] Type Mismatch Error: /a/B.scala:11:57 ------`.
fn compiler_opening() -> &'static Regex {
    regex!(
        r"^(?<scala3>-- .*Error: )?\[?(?<file>[/$].*?|<set>)\]?:(?<line>\d+)(?::(?<column>\d+))?(?::(?: |$)(?<message>.*)|[ -]*$)"
    )
}
