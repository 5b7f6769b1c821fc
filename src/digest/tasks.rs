//! Explains a failed task from what was logged around it.

use super::cause::Cause;
use super::console::Console;
use super::text::start;
use super::trace::Trace;
use crate::wire::tool::ProblemKind;

/// sbt's line `(core / Test / test) message`, and the lines that continue it.
#[derive(Clone)]
pub struct FailedTask {
    /// As it would be typed: `core/Test/test`.
    pub name: String,
    pub message: Trace,
}

impl FailedTask {
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.strip_prefix('(')?;
        let (key, message) = rest.split_once(") ").or_else(|| Some((rest.strip_suffix(')')?, "")))?;
        // A project of another build is written `ProjectRef(uri("..."), "id")`.
        let (key, message) = match message.strip_prefix("/ ").and_then(|rest| rest.split_once(") ")) {
            Some(split) if key.starts_with("ProjectRef(") => split,
            _ => (key, message),
        };
        let is_axis = |axis: &str| {
            axis.starts_with(char::is_alphabetic) && axis.chars().all(|c| c.is_alphanumeric() || "_-:".contains(c))
        };
        (key.len() < 200 && key.split(" / ").all(is_axis))
            .then(|| Self { name: key.replace(" / ", "/"), message: Trace::of(message) })
    }

    /// Whether this only says that tests failed.
    pub fn is_tests(&self) -> bool {
        self.message.text().contains("Tests unsuccessful")
    }

    /// Whether this only says that the compiler failed.
    pub fn is_compile(&self) -> bool {
        let message = self.message.text();
        message.contains("Compilation failed") || message.contains("javac returned non-zero exit code")
    }

    /// The project and the configuration of a test task. sbt leaves out the current project.
    pub fn scope(&self) -> (Option<&str>, Option<&str>) {
        let mut axes = self.name.rsplit('/').skip(1);
        let configuration = axes.next().filter(|name| *name != "Test");
        (axes.next(), configuration)
    }

    /// The lines that belong to no task in particular go to the first one that asks.
    pub fn explain(self, console: &mut Console) -> Cause {
        let kind = if self.is_compile() { ProblemKind::Compile } else { ProblemKind::Task };
        let thrown = console.thrown.iter().position(|(task, _)| task.replace(" / ", "/") == self.name);
        let thrown = thrown.map(|index| console.thrown.remove(index).1).filter(|trace| !trace.is_empty());
        let said = self.message.text();
        let is_silent = said.to_ascii_lowercase().contains("exit") || self.is_tests() || said.is_empty();
        let mut trace = thrown.unwrap_or(self.message);

        let mut logged = std::mem::take(&mut console.errors);
        let says_it_all = logged.text().contains(&said) && logged.frames().next().is_some();
        if says_it_all && trace.frames().next().is_none() {
            trace = Trace::default();
        }
        let known = trace.text();
        logged.sections.retain(|section| !known.contains(&section.text.text()));
        let has_logged = !logged.is_empty();
        if has_logged && kind == ProblemKind::Compile {
            trace = Trace::default();
        }
        trace.append(logged);
        // Some plugins print their findings. What tests print is not about another task.
        let has_printed = console.recent.has_printed() && console.tally.passing.or(console.tally.failing).is_none();
        if !has_logged && (is_silent || has_printed) {
            trace.append(console.last_words());
        }
        trace.append(take_warnings(console));
        Cause { task: Some(self.name), ..Cause::new(kind, None, trace) }
    }
}

/// The cause of a failure that names no task, such as a mistyped command.
pub fn unexplained(console: &mut Console) -> Option<Cause> {
    let mut trace = std::mem::take(&mut console.errors);
    console.thrown.drain(..).for_each(|(_, thrown)| trace.append(thrown));
    if trace.is_empty() {
        trace = console.last_words();
    }
    trace.append(take_warnings(console));
    (!trace.is_empty()).then(|| Cause::new(ProblemKind::Task, None, trace))
}

fn take_warnings(console: &mut Console) -> Trace {
    let warnings = std::mem::take(&mut console.warnings).text();
    // Coursier prints this heading with nothing under it.
    let warnings = warnings.trim_end_matches("Note: Unresolved dependencies path:").trim_end();
    Trace::of(start(warnings, 4000))
}
