//! The three tools: arguments in, result out.

mod arguments;
pub mod catalog;
mod result;

use std::{path::Path, sync::Arc, time::Duration};

use serde_json::Value;
use tokio::{task::spawn_blocking, time::timeout};

pub use self::result::{is_error, to_json};
use self::{arguments::pattern, result::View};
use crate::{
    call::{
        Narrowing, Order,
        note::Note,
        verdict::{Ending, Phase, judge},
    },
    clock::after,
    engine::Engine,
    log::{
        pattern::Pattern,
        select::{Filter, select},
    },
    project::root,
    run::Run,
    sbt::command::Plan,
    wire::tool::{CancelArguments, OutputArguments, RunResult, SbtArguments},
};

/// Each holds two files open.
const MAX_OPEN_RUNS: usize = 256;

/// The answer to a call that has begun. Dropping it ends only the waiting.
pub enum Pending {
    Refused(Box<RunResult>),
    Waiting(Box<Wait>),
}

pub struct Wait {
    pub run: Arc<Run>,
    /// This call started the run, so cancelling the call cancels the run.
    pub owns_run: bool,
    view: View,
    limit: Option<Duration>,
    wait_for: Option<Pattern>,
}

/// Begins a call. Await it before the next, so that commands run in the order of their calls. `None` is an unknown tool.
pub async fn begin(engine: &Arc<Engine>, tool: String, arguments: Value) -> Option<Pending> {
    let engine = engine.clone();
    let begin = move || {
        let command = arguments["command"].as_str().map(String::from);
        let wait = match tool.as_str() {
            "sbt" => arguments::parse("SbtArguments", arguments).and_then(|arguments| sbt(&engine, arguments, true)),
            "sbt_output" => {
                arguments::parse("OutputArguments", arguments).and_then(|arguments| output(&engine, arguments))
            }
            "sbt_cancel" => {
                arguments::parse("CancelArguments", arguments).and_then(|arguments| cancel(&engine, arguments))
            }
            _ => return None,
        };
        Some(Pending::new(command.as_deref(), wait))
    };
    spawn_blocking(begin)
        .await
        .unwrap_or_else(|panic| Some(Pending::new(None, Err(Note::Bug(panic.to_string()).to_string()))))
}

/// The tool `sbt` for a shell, which has nothing else to do meanwhile.
pub fn begin_sbt(engine: &Engine, arguments: SbtArguments, from_problem: Option<u64>) -> Pending {
    let mut pending = Pending::new(Some(&arguments.command.clone()), sbt(engine, arguments, false));
    if let Pending::Waiting(wait) = &mut pending {
        wait.view.is_for_shell = true;
        wait.view.from_problem = from_problem;
    }
    pending
}

fn sbt(engine: &Engine, arguments: SbtArguments, expects_more: bool) -> Result<Wait, String> {
    let input = arguments.input.filter(|input| !input.trim().is_empty());
    let plan = Plan::new(&arguments.command, input.is_some()).map_err(|refusal| refusal.to_string())?;
    let revision = arguments.changed_since.as_deref().filter(|revision| !revision.trim().is_empty());
    let narrowing = revision.map(|revision| Narrowing::new(&arguments.command, revision));
    let narrowing = narrowing.transpose().map_err(|refusal| refusal.to_string())?;
    let filter = match pattern("grep_pattern", &arguments.grep_pattern)? {
        Some(pattern) => Filter::Grep { pattern, from: 1, count: arguments.head_lines, context: 0 },
        None => Filter::Tail { count: arguments.tail_lines },
    };
    let wait_for = pattern("wait_for", &arguments.wait_for)?;
    let directory = arguments.directory.as_deref().filter(|directory| !directory.is_empty());
    let root =
        root::find(&engine.config.directory().join(Path::new(directory.unwrap_or("")))).map_err(|e| e.to_string())?;

    if engine.runs().iter().filter(|run| !run.has_ended()).count() >= MAX_OPEN_RUNS {
        return Err(format!(
            "{MAX_OPEN_RUNS} commands are waiting already. Let them end, or stop them with sbt_cancel."
        ));
    }
    let is_its_rerun =
        |run: &Arc<Run>| run.root != root && run.suggested(arguments.command.trim()) && run.root.is_dir();
    if let Some(origin) = engine.runs().into_iter().rev().find(|run| directory.is_none() && is_its_rerun(run)) {
        return Err(format!(
            "This is the `rerun` of a failure in {}, but without `directory` it would run in {}. Set `directory` to the one that you mean.",
            origin.root.display(),
            root.display()
        ));
    }
    let run = Arc::new(Run::new(&root, &arguments.command, result::problem_budget(engine.config.max_output())));
    if directory.is_none() && root::has_other_worktrees(&root) {
        run.note(format!(
            "Used the checkout {}. This repository has other worktrees: set `directory` for those.",
            root.display()
        ));
    }
    let view = View::new(filter, engine.config.max_output()).noting_unused(arguments.head_lines, 0);
    let timeout = (arguments.timeout > 0).then(|| Duration::from_secs(arguments.timeout));
    engine.submit(Order {
        run: run.clone(),
        plan,
        timeout,
        deadline: after(timeout),
        wait_for: wait_for.clone(),
        input,
        narrowing,
        expects_more,
    });
    Ok(Wait { run, owns_run: true, view, limit: None, wait_for })
}

fn output(engine: &Engine, arguments: OutputArguments) -> Result<Wait, String> {
    let OutputArguments { tail_lines, head_lines, context, from_line, from_problem, .. } = arguments;
    let from = from_line.unwrap_or(1).max(1);
    let filter = match pattern("grep_pattern", &arguments.grep_pattern)? {
        Some(pattern) => Filter::Grep { pattern, from, count: head_lines, context },
        None if from_line.is_some() => {
            Filter::Page { from, count: if head_lines > 0 { head_lines } else { tail_lines } }
        }
        None => Filter::Tail { count: tail_lines },
    };
    let is_search = matches!(filter, Filter::Grep { .. });
    let mut view = View::new(filter, engine.config.max_output()).noting_unused(head_lines, context);
    // Models fill in every field, and 0 is no problem's number.
    view.from_problem = from_problem.filter(|from| *from > 0);
    view.skips_listed = is_search && view.from_problem.is_none();
    Ok(Wait {
        wait_for: pattern("wait_for", &arguments.wait_for)?,
        run: find_run(engine.runs(), arguments.run)?,
        owns_run: false,
        view,
        limit: arguments.wait.map(Duration::from_secs),
    })
}

fn cancel(engine: &Engine, arguments: CancelArguments) -> Result<Wait, String> {
    let mut runs = engine.runs();
    // With no handle, the run that is meant is the latest one that can still be stopped.
    runs.sort_by_key(|run| !run.has_ended());
    let run = find_run(runs, arguments.run)?;
    let mut view = View::new(Filter::Tail { count: OutputArguments::default().tail_lines }, engine.config.max_output());
    view.notes.extend(run.has_ended().then(|| "The run had already ended, so nothing was cancelled.".into()));
    view.skips_listed = true;
    run.cancel();
    Ok(Wait { run, owns_run: false, view, limit: None, wait_for: None })
}

fn find_run(runs: Vec<Arc<Run>>, id: Option<String>) -> Result<Arc<Run>, String> {
    let Some(id) = id.filter(|id| !id.is_empty()) else {
        return runs.last().cloned().ok_or("There is no run yet. Call `sbt` with a command first.".into());
    };
    runs.iter().find(|run| run.id == id).cloned().ok_or_else(|| {
        let latest: Vec<_> = runs
            .iter()
            .rev()
            .take(3)
            .map(|run| format!(" {} (`{}`)", run.id, crate::log::clip(&run.command, 60)))
            .collect();
        let latest = if latest.is_empty() { " none yet".into() } else { latest.join(",") };
        format!(
            "Unknown run {:?}: it is mistyped, too old, or from before sbt-mcp restarted. The latest:{latest}.",
            crate::log::clip(&id, 40)
        )
    })
}

impl Pending {
    fn new(command: Option<&str>, wait: Result<Wait, String>) -> Self {
        match wait {
            Ok(wait) => Self::Waiting(wait.into()),
            Err(why) => Self::Refused(without_run(command, Ending::Obstacle(Note::BadCall(why))).into()),
        }
    }

    /// Keeps the result within what the host passes on whole. Only the call that owns a run fails with it.
    pub fn fit(&mut self, bytes: usize, error_bytes: usize) {
        if let Self::Waiting(wait) = self {
            wait.view.fit(bytes, if wait.owns_run { error_bytes } else { bytes });
        }
    }

    /// The result when the run ends, a line matches `wait_for`, or the time is up.
    pub async fn result(self, reply_within: Duration) -> RunResult {
        let Wait { run, mut view, limit, wait_for, .. } = match self {
            Self::Refused(result) => return *result,
            Self::Waiting(wait) => *wait,
        };
        let waiting = async {
            tokio::select! {
                biased;
                () = run.ended() => false,
                () = line_matches(&run, wait_for, view.first_line()) => true,
                () = run.use_alert(), if !view.is_for_shell => false,
            }
        };
        view.wait_for_matched =
            timeout(limit.unwrap_or(Duration::MAX).min(reply_within), waiting).await.unwrap_or(false);
        let render = move || view.render(&run);
        spawn_blocking(render)
            .await
            .unwrap_or_else(|panic| without_run(None, Ending::Fault(Note::Bug(panic.to_string()))))
    }
}

fn without_run(command: Option<&str>, ending: Ending) -> RunResult {
    let verdict = judge(ending, Phase::Waiting);
    RunResult::unstarted(command, verdict.status, verdict.note.map(|note| note.to_string()).unwrap_or_default())
}

/// Lines that came before the call count too, or one that came between two calls would be missed.
async fn line_matches(run: &Arc<Run>, pattern: Option<Pattern>, from: u64) {
    if let Some(pattern) = pattern {
        let run = run.clone();
        let search = spawn_blocking(move || {
            let (later, earlier) = run.watch_for(pattern.clone());
            let filter = Filter::Grep { pattern, from, count: 1, context: 0 };
            (select(&earlier, &filter, 1000).is_ok_and(|found| found.matched > 0), later)
        });
        if let Ok((has_matched, later)) = search.await
            && (has_matched || later.await.is_ok())
        {
            return;
        }
    }
    std::future::pending().await
}
