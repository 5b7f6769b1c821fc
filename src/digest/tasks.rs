//! Explains failed tasks, dead forks and uncaught exceptions from what was logged and printed around them.

use std::collections::HashSet;

use regex::regex;

use super::{
    cause::Cause,
    console::errors::Errors,
    console::scrollback::{Level, Line, UNCAUGHT, join, paragraphs, sample},
    dependency::unresolved_in,
    place::Place,
    sources::Sources,
};
use crate::wire::tool::ProblemKind;

const MAX_TASKS: usize = 200;

/// The exceptions that ended a program's threads.
pub fn uncaught(lines: &[&Line], sources: &Sources) -> Vec<Cause> {
    // The two streams of a forked program interleave, and sbt logs its standard error at a level of its own.
    let streams = [Level::Plain, Level::Error].map(|level| at_level(lines, level));
    let traces = streams.iter().flat_map(|stream| paragraphs(stream, |rest| rest[0].text.starts_with(UNCAUGHT)));
    traces.map(|(_, text)| task_cause(&text, sources)).collect()
}

/// Adds the causes of dead forks and failed tasks to `found`, except for tasks that only repeat what is there.
pub fn explain(errors: &Errors, lines: &[&Line], found: &mut Vec<Cause>, sources: &Sources) {
    let has = |kind| found.iter().any(|cause| cause.kind == kind);
    let mut causes = Vec::new();
    for how in &errors.dead_forks {
        let text = format!("The forked test JVM {how}.\n{}", last_words(errors, lines));
        let mut cause = task_cause(&text, sources);
        if let [only] = Vec::from_iter(errors.test_tasks())[..] {
            cause.name = Some(only.name.clone());
        }
        causes.push(cause);
    }
    // The lines that belong to no task in particular go to the first one that needs them.
    let mut is_first = true;
    for task in errors.failed_tasks.iter().take(MAX_TASKS) {
        let said = task.message.lines().next().unwrap_or_default();
        // A fatal error ends its suite or thread, and then the task with the same words.
        let repeats = |cause: &Cause| cause.test.is_some() == task.runs_tests() && cause.message.contains(said);
        if (task.blames_sources() && has(ProblemKind::Compile))
            || (task.blames_tests() && (has(ProblemKind::Test) || !errors.dead_forks.is_empty()))
            || (!said.is_empty() && found.iter().any(repeats))
        {
            continue;
        }
        let mut explained = unresolved_in(&task.message, sources);
        if explained.is_empty() {
            let trace = errors.traces.get(&task.name).filter(|trace| !trace.trim().is_empty());
            let mut text = if task.blames_sources() && !errors.others.is_empty() {
                String::new()
            } else {
                trace.unwrap_or(&task.message).clone()
            };
            if std::mem::take(&mut is_first) {
                add_new_lines(&mut text, &errors.others);
                // Some plugins print their findings. What tests and programs print has been used already.
                let is_bare = errors.others.trim().is_empty() || errors.others.trim() == said;
                let has_printed = !at_level(lines, Level::Plain).is_empty();
                if task.runs_tests() || (is_bare && found.is_empty() && (has_printed || said.contains("exit"))) {
                    text += &sample(lines);
                }
                text += &last_warnings(lines);
            }
            let is_compile = task.blames_sources() || task.name.ends_with("compileIncremental");
            explained.push(if is_compile {
                Cause::new(ProblemKind::Compile, None, crashed_on(lines, sources), &text, sources)
            } else {
                task_cause(&text, sources)
            });
        }
        for mut cause in explained {
            cause.name = Some(task.name.clone());
            causes.push(cause);
        }
    }
    found.extend(causes);
}

/// The cause of a failure that names no task, such as a mistyped command.
pub fn unexplained(errors: &Errors, lines: &[&Line], sources: &Sources) -> Option<Cause> {
    let mut text = errors.others.clone();
    text.extend(errors.traces.values().cloned());
    if text.trim().is_empty() {
        text = sample(lines);
    }
    let cause = task_cause(&(text + &last_warnings(lines)), sources);
    (!cause.message.is_empty()).then_some(cause)
}

/// The errors that nothing else claims, and a sample of the output.
pub fn last_words(errors: &Errors, lines: &[&Line]) -> String {
    errors.others.clone() + &sample(lines)
}

/// Adds those lines of `more` that `text` lacks.
pub fn add_new_lines(text: &mut String, more: &str) {
    let known: HashSet<&str> = text.lines().map(str::trim_end).collect();
    let new: String = more.split_inclusive('\n').filter(|line| !known.contains(line.trim_end())).collect();
    *text += &new;
}

fn crashed_on(lines: &[&Line], sources: &Sources) -> Option<Place> {
    // How a crashed compiler names its file. A list of all the files says nothing.
    let crashed_on = regex!(r"while (?:compiling:?|typechecking|running \w+ on) ([/$][^,]*\.(?:scala|java))$");
    let found = lines.iter().find_map(|line| crashed_on.captures(&line.text))?;
    Some(Place::new(&sources.without_root(&found[1]), None))
}

/// The warnings since the compiler's last. A plugin may name its files only there.
fn last_warnings(lines: &[&Line]) -> String {
    // The end of a compiler's message: a caret, or a line behind Scala 3's bar.
    let compiler_line = regex!(r"^[ \d]*[|^]");
    join(at_level(lines, Level::Warn).rsplit(|line| compiler_line.is_match(&line.text)).next().unwrap_or_default())
}

fn at_level<'a>(lines: &[&'a Line], level: Level) -> Vec<&'a Line> {
    lines.iter().copied().filter(|line| line.level == level).collect()
}

fn task_cause(text: &str, sources: &Sources) -> Cause {
    Cause::new(ProblemKind::Task, None, None, text, sources)
}
