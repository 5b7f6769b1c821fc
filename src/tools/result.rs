//! Turns a snapshot of a run into a result that keeps to its size, and says what was cut.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    config::Config,
    digest::Page,
    log::{
        file::LogView,
        json_size,
        pattern::Pattern,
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

/// How one call wants to wait for a run, and to see it.
pub struct View {
    pub wait_for: Option<Pattern>,
    pub wait_for_matched: bool,
    /// How long the call itself is willing to wait.
    pub patience: Duration,
    pub filter: Filter,
    pub has_default_filter: bool,
    /// Where the filter and `wait_for` begin.
    pub first_line: u64,
    pub from_problem: Option<u64>,
    pub skip: Skip,
    /// The most bytes that the result may have.
    pub budget: usize,
    /// A further limit, if the status is an error.
    pub error_limit: usize,
    pub notes: Vec<String>,
    /// `sbt-mcp run` stops a command that has not ended.
    pub is_for_shell: bool,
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
    /// The other tools' filters are a part of `sbt_output`'s.
    pub fn new(arguments: &OutputArguments, config: &Config) -> Result<Self, String> {
        let OutputArguments { tail_lines, head_lines, context, from_line, .. } = *arguments;
        let from = from_line.unwrap_or(1).max(1);
        let filter = match pattern("grep_pattern", &arguments.grep_pattern)? {
            Some(pattern) => Filter::Grep { pattern, from, count: head_lines, context },
            None if from_line.is_some() => {
                Filter::Page { from, count: if head_lines > 0 { head_lines } else { tail_lines } }
            }
            None => Filter::Tail { count: tail_lines },
        };
        let has_default_filter =
            matches!(filter, Filter::Tail { count } if count == OutputArguments::default().tail_lines);
        Ok(Self {
            wait_for: pattern("wait_for", &arguments.wait_for)?,
            wait_for_matched: false,
            patience: arguments.wait.map_or(Duration::MAX, Duration::from_secs),
            filter,
            has_default_filter,
            first_line: from,
            // Models fill in every field, and 0 is no problem's number.
            from_problem: arguments.from_problem.filter(|from| *from > 0),
            skip: Skip::Nothing,
            budget: config.max_output().min(if has_default_filter { DEFAULT_BUDGET } else { usize::MAX }),
            error_limit: usize::MAX,
            notes: Vec::new(),
            is_for_shell: false,
        })
    }

    pub fn render(mut self, run: &Run) -> RunResult {
        let first_problem = self.from_problem.unwrap_or(1) as usize;
        let Snapshot { mut result, page, log } =
            run.snapshot(first_problem, Run::PROBLEM_BYTES.min(self.budget * 5 / 8));
        result.notes.extend(self.page_note(&page).into_iter().chain(log_note(&log)));
        if first_problem > 1 {
            result.clear_overview();
        }

        let total = log.total_lines();
        let mut lines_to_show = total;
        if result.status == Status::Running {
            let state = run.state();
            result.notes.extend(state.waiting.iter().map(|what| format!("Not started yet: {what}.")));
            self.notes.push(self.running_note(run, &state));
            if self.has_default_filter && self.from_problem.is_none() {
                self.skip = Skip::Everything;
                let unseen = total.saturating_sub(run.replied.lock().unwrap().last_line);
                lines_to_show = unseen.min(OutputArguments::default().tail_lines);
                self.filter = Filter::Tail { count: lines_to_show };
            }
        }
        run.replied.lock().unwrap().record(&mut result, self.skip);
        result.notes.append(&mut self.notes);

        let budget = if is_error(result.status) { self.budget.min(self.error_limit) } else { self.budget };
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
        // A search leaves lines out, which a later reply should still show.
        if lines.matched.is_none() {
            let mut replied = run.replied.lock().unwrap();
            replied.last_line = replied.last_line.max(selection.last_number().unwrap_or(0));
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
                let next = selection.last_number().map_or(self.first_line, |last| last + 1);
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

fn pattern(name: &str, source: &Option<String>) -> Result<Option<Pattern>, String> {
    source.as_deref().map(Pattern::new).transpose().map_err(|error| format!("`{name}` {error}."))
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
