//! Turns a snapshot of a run into a result that keeps to its size, and says what was cut.

use std::{sync::LazyLock, time::Instant};

use serde_json::{Value, json};

use crate::{
    digest::{Page, json_size},
    log::{
        file::LogView,
        select::{Filter, Selection, select},
    },
    run::{Run, RunState, Skip, Snapshot},
    wire::tool::{LineCounts, OutputArguments, RunResult, Status},
};

const DEFAULT_BUDGET: usize = 8000;
/// The default tail is background to `problems`, so it does not get all the room that is left.
const DEFAULT_OUTPUT_BYTES: usize = 4000;
/// For `lines` and the note on what was cut, which are added after `output`.
const RESERVE: usize = 330;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| include_str!("../../schema/tool/result.json").parse().expect("build.rs read it"));

/// How one call wants to see a run.
pub struct View {
    filter: Filter,
    has_default_filter: bool,
    budget: usize,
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

fn in_schema_order(mut value: Value, schema: &Value) -> Value {
    let schema = schema["$ref"].as_str().and_then(|to| SCHEMA.pointer(&to[1..])).unwrap_or(schema);
    value.sort_all_objects();
    match (value, &schema["properties"]) {
        (Value::Array(items), _) => items.into_iter().map(|item| in_schema_order(item, &schema["items"])).collect(),
        (Value::Object(mut fields), Value::Object(order)) => order
            .iter()
            .filter_map(|(name, schema)| Some((name, in_schema_order(fields.remove(name)?, schema))))
            .collect(),
        (value, _) => value,
    }
}

impl View {
    pub fn new(filter: Filter, max_output: usize) -> Self {
        let has_default_filter =
            matches!(filter, Filter::Tail { count } if count == OutputArguments::default().tail_lines);
        let budget = if has_default_filter { max_output.min(DEFAULT_BUDGET) } else { max_output };
        Self {
            filter,
            has_default_filter,
            budget,
            error_budget: budget,
            notes: Vec::new(),
            wait_for_matched: false,
            is_for_shell: false,
            from_problem: None,
            skips_listed: false,
        }
    }

    pub fn noting_unused(mut self, head_lines: u64, context: u64) -> Self {
        if matches!(self.filter, Filter::Tail { .. }) && head_lines.max(context) > 0 {
            self.notes.push("`head_lines` and `context` apply only with `grep_pattern`.".into());
        }
        self
    }

    pub fn fit(&mut self, bytes: usize, error_bytes: usize) {
        self.budget = self.budget.min(bytes);
        self.error_budget = self.budget.min(error_bytes);
    }

    pub fn first_line(&self) -> u64 {
        match self.filter {
            Filter::Tail { .. } => 1,
            Filter::Page { from, .. } | Filter::Grep { from, .. } => from,
        }
    }

    pub fn render(mut self, run: &Run) -> RunResult {
        let first_problem = self.from_problem.unwrap_or(1) as usize;
        let Snapshot { mut result, page, log, state } =
            run.snapshot(first_problem, Run::PROBLEM_BYTES.min(self.budget * 5 / 8));
        result.notes.extend(self.page_note(&page).into_iter().chain(log_note(&log)));
        result.problems = page.problems;
        if first_problem > 1 {
            result.clear_overview();
        }

        let mut skip = if self.skips_listed { Skip::Problems } else { Skip::Nothing };
        let total = log.total_lines();
        let mut lines_to_show = total;
        if result.status == Status::Running {
            result.notes.extend(state.waiting.iter().map(|what| format!("Not started yet: {what}.")));
            self.notes.push(self.running_note(run, &state));
            if self.has_default_filter && self.from_problem.is_none() {
                skip = Skip::Everything;
                lines_to_show =
                    OutputArguments::default().tail_lines.min(run.replied.lock().unwrap().unseen_lines(total));
                self.filter = Filter::Tail { count: lines_to_show };
            }
        }
        run.replied.lock().unwrap().record(&mut result, skip);
        result.notes.append(&mut self.notes);

        let budget = if is_error(result.status) { self.error_budget } else { self.budget };
        result.log = Some(log.path.display().to_string());
        shrink(&mut result, budget.saturating_sub(RESERVE));
        let mut room = budget.saturating_sub(json_size(&result) + RESERVE);
        if self.has_default_filter {
            room = room.min(DEFAULT_OUTPUT_BYTES);
        }
        let mut selection = Selection::default();
        if lines_to_show > 0 {
            match select(&log, &self.filter, room) {
                Ok(selected) => selection = selected,
                Err(error) => result.notes.push(format!("This run's log cannot be read: {error}.")),
            }
        }
        let are_problems_cut = !result.problems.is_empty() && (page.omitted > 0 || page.clipped);
        let is_cut = are_problems_cut || selection.left_out > 0 || selection.has_clipped_line();
        if !is_cut || total == 0 || log.fault.is_some() {
            result.log = None;
        }
        result.notes.extend(self.selection_note(&selection, total));
        result.output = Some(selection.text()).filter(|text| !text.is_empty());
        let mut lines = LineCounts { shown: selection.shown(), total, matched: None, first: selection.first_number() };
        match self.filter {
            Filter::Tail { .. } => lines.first = None,
            Filter::Page { .. } => {}
            Filter::Grep { .. } => lines.matched = Some(selection.matched),
        }
        // A search passes over lines that are still news.
        if lines.matched.is_none() {
            run.replied.lock().unwrap().record_lines(selection.last_number());
        }
        result.lines = (total > 0).then_some(lines);
        shrink(&mut result, budget);
        result
    }

    /// Says where the other problems are.
    fn page_note(&self, page: &Page) -> Option<String> {
        let rest =
            format!("{} more {}", page.omitted, if page.only_warnings_omitted { "warnings" } else { "problems" });
        let how = if self.is_for_shell { "--from-problem" } else { "sbt_output with `from_problem`" };
        match page.next {
            Some(next) => Some(format!("{rest} did not fit; {how} {next} lists them.")),
            None => (page.omitted > 0).then(|| format!("{rest} were only counted; the log has them.")),
        }
    }

    fn running_note(&self, run: &Run, state: &RunState) -> String {
        if self.is_for_shell {
            return "A line matched --wait-for, so the command was stopped.".into();
        }
        let stage = match state.waiting {
            Some(_) => "Still waiting.",
            None if self.wait_for_matched => "A line matched `wait_for`, and the command goes on.",
            None => "Still running.",
        };
        let left = state
            .deadline
            .map(|deadline| format!(" `timeout` ends it in {} s.", (deadline - Instant::now()).as_secs()));
        format!(
            "{stage}{} Call sbt_output with run {:?} to wait for the result, or sbt_cancel to stop it.",
            left.unwrap_or_default(),
            run.id
        )
    }

    fn selection_note(&self, selection: &Selection, total: u64) -> Option<String> {
        let left_out = selection.left_out;
        Some(match &self.filter {
            Filter::Tail { .. } if left_out > 0 => {
                format!("{left_out} earlier lines did not fit; read them with sbt_output and `from_line`.")
            }
            _ if left_out > 0 => {
                let next = selection.last_number().map_or(self.first_line(), |last| last + 1);
                format!("{left_out} more lines did not fit; go on with sbt_output and `from_line` {next}.")
            }
            Filter::Grep { pattern, .. } if selection.matched == 0 && total > 0 => {
                let pitfall = pattern.pitfall().unwrap_or("sbt_output can search again without a rerun.");
                format!("`grep_pattern` matched none of the {total} lines. {pitfall}")
            }
            _ => return None,
        })
    }
}

fn log_note(log: &LogView) -> Option<String> {
    match &log.fault {
        Some(fault) if log.total_lines() > 0 => {
            Some(format!("This run's log file is not whole ({fault}), so at most its last lines can be shown."))
        }
        _ => (log.dropped > 0)
            .then(|| format!("The log keeps a program's newest lines, now from line {}.", log.dropped + 1)),
    }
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
            || (result.notes.len() > 1 && !result.notes.remove(0).is_empty())
            || result.problems.pop().is_some()
            || result.notes.pop().is_some();
        if !dropped {
            return;
        }
    }
}
