//! What each tool does with its arguments, up to the point where it waits for a run.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::task::spawn_blocking;

use super::{
    arguments::{parse, pattern},
    pending::{Pending, Wait},
    result::View,
};
use crate::{
    affected::Narrowing,
    engine::{Engine, Order},
    log::{clip, select::Filter},
    project::root,
    run::Run,
    sbt::plan::Plan,
    wire::tool::{CancelArguments, OutputArguments, SbtArguments},
};

/// Each holds two files open.
const MAX_OPEN_RUNS: usize = 256;

/// Begins a call. Await it before the next, so that commands run in the order of their calls. `None` is an unknown tool.
pub async fn begin(engine: &Arc<Engine>, tool: String, arguments: Value) -> Option<Pending> {
    let engine = engine.clone();
    let begin = move || {
        let command = arguments["command"].as_str().map(String::from);
        let wait = match tool.as_str() {
            "sbt" => parse("SbtArguments", arguments).and_then(|arguments| sbt(&engine, arguments, true)),
            "sbt_output" => parse("OutputArguments", arguments).and_then(|arguments| output(&engine, arguments)),
            "sbt_cancel" => parse("CancelArguments", arguments).and_then(|arguments| cancel(&engine, arguments)),
            _ => return None,
        };
        Some(Pending::new(command.as_deref(), wait))
    };
    spawn_blocking(begin).await.unwrap_or_else(|panic| Some(Pending::Refused(Pending::bug(panic).into())))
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
    let input = given(arguments.input);
    let plan = Plan::new(&arguments.command, input.is_some())?;
    let narrowing = given(arguments.changed_since).map(|revision| Narrowing::new(&plan, &revision)).transpose()?;
    let filter = match pattern("grep_pattern", &arguments.grep_pattern)? {
        Some(pattern) => Filter::Grep { pattern, from: 1, count: arguments.head_lines, context: 0 },
        None => Filter::Tail { count: arguments.tail_lines },
    };
    let wait_for = pattern("wait_for", &arguments.wait_for)?;
    let directory = given(arguments.directory);
    let root = root::find(&engine.config.directory().join(directory.as_deref().unwrap_or_default()));
    let root = root.map_err(|error| error.to_string())?;

    let runs = engine.runs();
    if runs.iter().filter(|run| !run.state().has_ended).count() >= MAX_OPEN_RUNS {
        return Err(format!(
            "{MAX_OPEN_RUNS} commands are waiting already. Let them end, or stop them with sbt_cancel."
        ));
    }
    let gave_it = |run: &Run| gave_as_rerun(run, arguments.command.trim());
    if directory.is_none()
        && let Some(origin) = runs.iter().rfind(|run| run.root != root && run.root.is_dir() && gave_it(run))
        && !runs.iter().any(|run| run.root == root && gave_it(run))
    {
        return Err(format!(
            "This is the `rerun` of a failure in {}, but without `directory` it would run in {}. \
             Set `directory` to the one that you mean.",
            origin.root.display(),
            root.display()
        ));
    }

    let timeout = (arguments.timeout > 0).then(|| Duration::from_secs(arguments.timeout));
    let run = Arc::new(Run::new(&root, &arguments.command, timeout));
    if directory.is_none() && root::has_other_worktrees(&root) {
        let root = root.display();
        run.note(format!("Used the checkout {root}. This repository has other worktrees: set `directory` for those."));
    }
    engine.submit(Order { run: run.clone(), plan, wait_for: wait_for.clone(), input, narrowing, expects_more });
    let view = View::new(filter, engine.config.max_output()).noting_unused(arguments.head_lines, 0);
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
    runs.sort_by_cached_key(|run| !run.state().has_ended);
    let run = find_run(runs, arguments.run)?;
    let mut view = View::new(Filter::Tail { count: OutputArguments::default().tail_lines }, engine.config.max_output());
    if run.state().has_ended {
        view.notes.push("The run had already ended, so nothing was cancelled.".into());
    }
    view.skips_listed = true;
    run.cancel();
    Ok(Wait { run, owns_run: false, view, limit: None, wait_for: None })
}

/// Models fill in every field, so an empty one counts as none.
fn given(argument: Option<String>) -> Option<String> {
    argument.filter(|text| !text.trim().is_empty())
}

fn gave_as_rerun(run: &Run, command: &str) -> bool {
    let snapshot = run.snapshot(1, Run::PROBLEM_BYTES);
    let reruns = snapshot.page.problems.into_iter().map(|problem| problem.rerun);
    reruns.chain([snapshot.result.rerun]).flatten().any(|rerun| rerun == command)
}

fn find_run(mut runs: Vec<Arc<Run>>, id: Option<String>) -> Result<Arc<Run>, String> {
    let Some(id) = given(id) else {
        return runs.pop().ok_or("There is no run yet. Call `sbt` with a command first.".into());
    };
    runs.iter().find(|run| run.id == id).cloned().ok_or_else(|| {
        let latest = runs.iter().rev().take(3).map(|run| format!("{} (`{}`)", run.id, clip(&run.command, 60)));
        let latest = latest.reduce(|all, next| format!("{all}, {next}")).unwrap_or("none yet".into());
        let id = clip(&id, 40);
        format!("Unknown run {id:?}: it is mistyped, too old, or from before sbt-mcp restarted. The latest: {latest}.")
    })
}
