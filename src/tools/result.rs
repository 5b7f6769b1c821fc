//! Turns a snapshot of a run into a result that keeps to its size, and says what was cut.

use std::{hash::Hash, sync::LazyLock, time::Instant};

use serde_json::{Value, json};

use crate::{
    digest::json_size,
    log::{
        json_length,
        select::{Filter, Selection, select},
    },
    run::{Run, Snapshot},
    wire::tool::{LineCounts, OutputArguments, Problem, ProblemKind, RunResult, Status},
};

const DEFAULT_BUDGET: usize = 8000;
/// The default tail is background to `problems`, so it does not get all the room that is left.
const DEFAULT_OUTPUT_BYTES: usize = 4000;
/// For `lines` and the note on what was cut, which are added after `output`.
const RESERVE: usize = 330;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../schema/tool/result.json")).expect("build.rs read it"));

/// How one call wants to see a run.
pub struct View {
    filter: Filter,
    budget: usize,
    output_limit: usize,
    /// The budget if the status is an error.
    error_budget: usize,
    pub notes: Vec<String>,
    pub wait_for_matched: bool,
    /// `sbt-mcp run` stops a command that has not ended.
    pub is_for_shell: bool,
    pub from_problem: Option<u64>,
    /// Whether to leave out the problems that an earlier reply listed.
    pub skips_listed: bool,
}

pub fn is_error(status: Status) -> bool {
    !matches!(status, Status::Succeeded | Status::Running)
}

/// The result with its fields in the schema's order, verdict first. The generated types sort them by name.
pub fn to_json(result: &RunResult) -> Value {
    in_schema_order(json!(result), &SCHEMA)
}

fn in_schema_order(value: Value, schema: &Value) -> Value {
    let schema = schema["$ref"].as_str().and_then(|to| SCHEMA.pointer(&to[1..])).unwrap_or(schema);
    match (value, schema["properties"].as_object()) {
        (Value::Array(items), _) => items.into_iter().map(|item| in_schema_order(item, &schema["items"])).collect(),
        (Value::Object(mut fields), Some(order)) => order
            .iter()
            .filter_map(|(name, schema)| Some((name, in_schema_order(fields.remove(name)?, schema))))
            .collect(),
        (mut value, _) => {
            value.sort_all_objects();
            value
        }
    }
}

impl View {
    pub fn new(filter: Filter, max_output: usize) -> Self {
        let (budget, output_limit) = match filter {
            Filter::Tail { count } if count == OutputArguments::default().tail_lines => {
                (max_output.min(DEFAULT_BUDGET), DEFAULT_OUTPUT_BYTES)
            }
            _ => (max_output, max_output),
        };
        Self {
            filter,
            budget,
            output_limit,
            error_budget: budget,
            notes: Vec::new(),
            wait_for_matched: false,
            is_for_shell: false,
            from_problem: None,
            skips_listed: false,
        }
    }

    pub fn noting_unused(mut self, head_lines: u64, context: u64) -> Self {
        if matches!(self.filter, Filter::Tail { .. }) && (head_lines > 0 || context > 0) {
            self.notes.push("`head_lines` and `context` apply only with `grep_pattern`.".into());
        }
        self
    }

    pub fn fit(&mut self, bytes: usize, error_bytes: usize) {
        self.budget = self.budget.min(bytes);
        self.error_budget = error_bytes;
    }

    pub fn first_line(&self) -> u64 {
        match self.filter {
            Filter::Tail { .. } => 1,
            Filter::Page { from, .. } | Filter::Grep { from, .. } => from,
        }
    }

    pub fn render(mut self, run: &Run) -> RunResult {
        let first_problem = self.from_problem.map_or(1, |from| from.try_into().unwrap_or(usize::MAX));
        let mut snapshot = run.snapshot(first_problem, Run::PROBLEM_BYTES.min(self.budget * 5 / 8));
        let notes = [self.running_note(&snapshot), self.choose_problems(run, &mut snapshot)];
        let Snapshot { mut result, page, log, .. } = snapshot;
        result.notes.extend(notes.into_iter().flatten().chain(self.notes.iter().cloned()));
        if is_error(result.status) {
            self.budget = self.budget.min(self.error_budget);
        }
        let total = log.total_lines();
        if let Some(fault) = log.fault.as_ref().filter(|_| total > 0) {
            result
                .notes
                .push(format!("This run's log file is not whole ({fault}), so at most its last lines can be shown."));
        }
        if log.dropped > 0 {
            result.notes.push(format!("The log keeps a program's newest lines, now from line {}.", log.dropped + 1));
        }
        let log_path = log.fault.is_none().then(|| log.path.display().to_string());
        let reserve = RESERVE + log_path.as_deref().map_or(0, json_length);
        shrink(&mut result, self.budget.saturating_sub(reserve));

        let room = self.budget.saturating_sub(json_size(&result) + reserve).min(self.output_limit);
        let selection = if total == 0 { Ok(Selection::default()) } else { select(&log, &self.filter, room) };
        let selection = selection.unwrap_or_else(|error| {
            result.notes.push(format!("This run's log cannot be read: {error}."));
            Selection::default()
        });
        let is_cut = selection.left_out > 0 || selection.has_clipped_line() || page.omitted > 0 || page.clipped;
        result.log = log_path.filter(|_| is_cut && total > 0);
        result.notes.extend(self.selection_note(&selection, total, result.status));
        result.output = Some(selection.text()).filter(|text| !text.is_empty());
        result.lines = (total > 0).then(|| LineCounts {
            shown: selection.shown(),
            total,
            matched: matches!(self.filter, Filter::Grep { .. }).then_some(selection.matched),
            first: selection.first_number().filter(|_| !matches!(self.filter, Filter::Tail { .. })),
        });
        shrink(&mut result, self.budget);
        result
    }

    /// Drops what this view is not to repeat. The note says where the other problems are.
    fn choose_problems(&self, run: &Run, snapshot: &mut Snapshot) -> Option<String> {
        let result = &mut snapshot.result;
        result.problems = std::mem::take(&mut snapshot.page.problems);
        let found = result.problems.len();
        let mut replied = run.replied.lock().unwrap();
        result.problems.retain(|problem| replied.mark_listed(identity(problem)) || !self.skips_listed);
        let is_overview_new = replied.mark_listed((json!(result.progress).to_string(), &result.rerun, result.status));
        let is_sequel = self.from_problem.is_some_and(|from| from > 1);
        if is_sequel || (self.skips_listed && !is_overview_new) {
            result.failed_by_suite.clear();
            result.progress = None;
            result.rerun = None;
        }
        if result.problems.len() < found {
            return Some("Problems that were listed before are left out.".into());
        }
        let omitted = snapshot.page.omitted;
        let how = if self.is_for_shell { "--from-problem" } else { "sbt_output with `from_problem`" };
        match snapshot.page.next {
            Some(next) => Some(format!("{omitted} more problems did not fit; {how} {next} lists them.")),
            None if omitted > 0 => Some(format!("{omitted} more problems were only counted; the log has them.")),
            None if is_sequel && found == 0 => Some("`from_problem` is past the last problem that is kept.".into()),
            None => None,
        }
    }

    fn running_note(&self, snapshot: &Snapshot) -> Option<String> {
        let run = snapshot.result.run.as_ref().filter(|_| snapshot.result.status == Status::Running)?;
        if self.is_for_shell {
            return Some("A line matched --wait-for, so the command was stopped.".into());
        }
        let state = match &snapshot.state.waiting {
            Some(what) => format!("Not started yet: {what}"),
            None if self.wait_for_matched => "A line matched `wait_for`, and the command goes on".into(),
            None => "Still running".into(),
        };
        let left = snapshot.state.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).as_secs());
        let left = left.map(|seconds| format!(" `timeout` ends it in {seconds} s.")).unwrap_or_default();
        Some(format!(
            "{state}.{left} Call sbt_output with run \"{run}\" to wait for the result, or sbt_cancel to stop it."
        ))
    }

    fn selection_note(&self, selection: &Selection, total: u64, status: Status) -> Option<String> {
        let left_out = selection.left_out;
        match &self.filter {
            Filter::Tail { .. } if left_out > 0 => {
                Some(format!("{left_out} earlier lines did not fit; read them with sbt_output and `from_line`."))
            }
            _ if left_out > 0 => {
                let next = selection.last_number().map_or(self.first_line(), |last| last + 1);
                Some(format!("{left_out} more lines did not fit; go on with sbt_output and `from_line` {next}."))
            }
            Filter::Grep { pattern, .. } if selection.matched == 0 && status != Status::NotRun => {
                let pitfall = pattern.pitfall().unwrap_or("sbt_output can search again without a rerun.");
                Some(format!("`grep_pattern` matched none of the {total} lines. {pitfall}"))
            }
            Filter::Page { from, .. } if *from > total => {
                Some(format!("`from_line` is past the end: there are {total} lines."))
            }
            _ => None,
        }
    }
}

/// A stuck thread's message has the seconds in it, so it changes while the problem stays.
fn identity(Problem { kind, name, at, message, count, scala, .. }: &Problem) -> impl Hash {
    (kind, name, at, count, scala, Some(message).filter(|_| *kind != ProblemKind::Stuck))
}

/// The last resort when `--max-output` is very small or notes are many. The verdict always stays.
fn shrink(result: &mut RunResult, budget: usize) {
    while json_size(result) > budget {
        let dropped = result.problems.iter_mut().rev().any(|problem| problem.also.pop().is_some())
            || !std::mem::take(&mut result.failed_by_suite).is_empty()
            || result.rerun.take().is_some()
            || (result.notes.len() > 3 && !result.notes.remove(0).is_empty())
            || (result.problems.len() > 1 && result.problems.pop().is_some())
            || result.command.take().is_some()
            || result.directory.take().is_some()
            || result.progress.take().is_some()
            || (result.notes.len() > 1 && !result.notes.remove(0).is_empty())
            || result.problems.pop().is_some()
            || result.notes.pop().is_some();
        if !dropped {
            return;
        }
    }
}
