//! Results and lines as text for a person. `anstream` removes the colours where they are not wanted.

use anstyle::{AnsiColor, Style};

use crate::{
    log::lines::{Piece, plain},
    wire::tool::{Problem, ProblemKind, Progress, RunResult, Status, TestCounts},
};

pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// The output if asked for, then the problems, the notes and the verdict.
pub fn result(result: &RunResult, with_output: bool) -> String {
    let mut text = String::new();
    if with_output {
        text.extend(result.output.iter().flat_map(|output| output.lines()).map(|line| piece(&Piece::line(line))));
        if let Some(lines) = result.lines.as_ref().filter(|lines| lines.shown < lines.total) {
            text += &(note(&format!("{} of {} lines shown.", lines.shown, lines.total)) + "\n");
        }
    }
    text.extend(result.problems.iter().map(problem));
    if !result.problems.is_empty() {
        text.push('\n');
    }
    text.extend(overview(result).iter().map(|line| plain(line) + "\n"));
    text.extend(result.notes.iter().map(|line| note(line) + "\n"));
    text.extend(result.log.iter().map(|path| note(&format!("The whole log: {path}")) + "\n"));
    text + &verdict(result)
}

pub fn heading(start: &RunResult) -> String {
    let command = start.command.as_deref().unwrap_or_default();
    let run = start.run.as_deref().unwrap_or_default();
    format!("{BOLD}> {}{BOLD:#} {DIM}(run {run}){DIM:#}", plain(command))
}

pub fn piece(piece: &Piece) -> String {
    let labels = [("[error]", RED), ("[warn]", YELLOW), ("[success]", GREEN)];
    let coloured = labels
        .iter()
        .find_map(|(label, style)| Some(format!("{style}{label}{style:#}{}", piece.text.strip_prefix(label)?)));
    coloured.unwrap_or(piece.text.clone()) + if piece.ends_line { "\n" } else { "" }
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
    let mut text = format!("\n{style}{new}{kind}{style:#} {BOLD}{details}{BOLD:#}{count}\n");
    text.extend(problem.source.iter().map(|line| format!("  {DIM}>{DIM:#} {}\n", plain(line))));
    text.extend(problem.message.lines().map(|line| format!("    {}\n", plain(line))));
    if !problem.also.is_empty() {
        text += &format!("  {DIM}also:{DIM:#} {}\n", plain(&problem.also.join("  ")));
    }
    text.extend(problem.rerun.iter().map(|command| format!("  {DIM}rerun:{DIM:#} {}\n", plain(command))));
    text
}

/// The lines on the run as a whole.
fn overview(result: &RunResult) -> Vec<String> {
    let mut lines: Vec<_> =
        result.failed_by_suite.iter().map(|(suite, count)| format!("{suite}: {count} failed")).collect();
    lines.sort();
    if let Some(Progress { fixed, new, still_failing }) = result.progress {
        lines.push(format!("progress: {fixed} fixed, {new} new, {still_failing} still failing"));
    }
    lines.extend(result.old_warnings.map(|count| format!("old warnings: {count}")));
    lines.extend(result.rerun.iter().map(|command| format!("rerun all: {command}")));
    lines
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
    format!("{style}{status}{style:#}{time}{}\n", result.tests.as_ref().map(counts).unwrap_or_default())
}
