//! Results and lines as text for a person. `anstream` removes the colours where they are not wanted.

use anstyle::{AnsiColor, Style};

use crate::{
    log::lines::plain,
    wire::tool::{LineCounts, Problem, ProblemKind, Progress, RunResult, Status, TestCounts},
};

pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// The output if asked for, then the problems, the notes and the verdict.
pub fn result(result: &RunResult, with_output: bool) -> String {
    let mut lines = Vec::new();
    if with_output {
        lines.extend(result.output.iter().flat_map(|output| output.lines()).map(output_line));
        if let Some(LineCounts { shown, total, .. }) = result.lines
            && shown < total
        {
            lines.push(note(&format!("{shown} of {total} lines shown.")));
        }
    }
    lines.extend(result.problems.iter().map(problem));
    if !result.problems.is_empty() {
        lines.push(String::new());
    }
    let mut suites: Vec<_> = result.failed_by_suite.iter().collect();
    suites.sort();
    lines.extend(suites.iter().map(|(suite, count)| format!("{}: {count} failed", plain(suite))));
    if let Some(Progress { fixed, new, still_failing }) = result.progress {
        lines.push(format!("progress: {fixed} fixed, {new} new, {still_failing} still failing"));
    }
    lines.extend(result.old_warnings.map(|count| format!("old warnings: {count}")));
    lines.extend(result.rerun.iter().map(|command| format!("rerun all: {}", plain(command))));
    lines.extend(result.notes.iter().map(|text| note(text)));
    lines.extend(result.log.iter().map(|path| note(&format!("The whole log: {path}"))));
    lines.push(verdict(result));
    lines.join("\n")
}

pub fn heading(start: &RunResult) -> String {
    let command = start.command.as_deref().unwrap_or_default();
    let run = start.run.as_deref().unwrap_or_default();
    format!("\n{BOLD}> {}{BOLD:#} {DIM}(run {run}){DIM:#}\n", plain(command))
}

pub fn output_line(line: &str) -> String {
    let line = plain(line);
    for (label, style) in [("[error]", RED), ("[warn]", YELLOW), ("[success]", GREEN)] {
        if let Some(rest) = line.strip_prefix(label) {
            return format!("{style}{label}{style:#}{rest}");
        }
    }
    line
}

pub fn note(text: &str) -> String {
    format!("{DIM}note:{DIM:#} {}", plain(text))
}

fn problem(problem: &Problem) -> String {
    let kind = problem.kind;
    let style = if kind == ProblemKind::Warning { YELLOW } else { RED };
    let details =
        [problem.name.clone(), problem.at.clone(), problem.scala.as_ref().map(|version| format!("Scala {version}"))];
    let details = plain(&details.into_iter().flatten().collect::<Vec<_>>().join("  "));
    let count = problem.count.map(|count| format!("  ({count} times)")).unwrap_or_default();
    let new = if problem.new == Some(true) { "new " } else { "" };
    let mut text = format!("\n{style}{new}{kind}{style:#} {BOLD}{details}{BOLD:#}{count}");
    text.extend(problem.source.iter().map(|line| format!("\n  {DIM}>{DIM:#} {}", plain(line))));
    text.extend(problem.message.lines().map(|line| format!("\n    {}", plain(line))));
    if !problem.also.is_empty() {
        text += &format!("\n  {DIM}also:{DIM:#} {}", plain(&problem.also.join("  ")));
    }
    text.extend(problem.rerun.iter().map(|command| format!("\n  {DIM}rerun:{DIM:#} {}", plain(command))));
    text
}

fn verdict(result: &RunResult) -> String {
    let style = match result.status {
        Status::Succeeded => GREEN,
        Status::Failed | Status::NotRun => RED,
        _ => YELLOW,
    };
    let time = result.seconds.map(|seconds| format!(" in {seconds} s")).unwrap_or_default();
    let counts = |TestCounts { passed, failed, skipped, unfinished_suites }: &_| {
        let unfinished = unfinished_suites.map(|count| format!(", unfinished suites: {count}")).unwrap_or_default();
        format!(": {passed} passed, {failed} failed, {skipped} skipped{unfinished}")
    };
    let status = result.status.to_string().replace('_', " ");
    format!("{style}{status}{style:#}{time}{}", result.tests.as_ref().map(counts).unwrap_or_default())
}
