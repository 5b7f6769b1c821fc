//! What each tool does with its arguments, up to the point where it waits for a run.

use std::{sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{
    arguments::parse,
    pending::{Pending, Wait},
    result::View,
};
use crate::{
    affected::Narrowing,
    engine::{Engine, Order},
    log::clip,
    project::root,
    run::{Run, Skip},
    sbt::plan::Plan,
    wire::tool::{CancelArguments, OutputArguments, SbtArguments},
};

const MAX_INPUT_BYTES: usize = 64 << 10;
/// Each holds two files open.
const MAX_OPEN_RUNS: usize = 256;

/// Begins a call. Await it before the next, so that commands run in the order of their calls. `None` is an unknown tool.
pub async fn begin(engine: &Arc<Engine>, tool: String, arguments: Value) -> Option<Pending> {
    let engine = engine.clone();
    let begin = move || {
        let command = arguments["command"].clone();
        let wait = match tool.as_str() {
            "sbt" => sbt(&engine, arguments, false, None),
            "sbt_output" => output(&engine, arguments),
            "sbt_cancel" => cancel(&engine, arguments),
            _ => return None,
        };
        Some(Pending::new(command.as_str(), wait))
    };
    spawn_blocking(begin).await.unwrap_or_else(|panic| Some(Pending::Refused(Pending::bug(panic).into())))
}

/// The tool `sbt` for a shell, which has nothing else to do meanwhile.
pub fn begin_sbt(engine: &Engine, arguments: impl Serialize, from_problem: Option<u64>) -> Pending {
    let arguments = json!(arguments);
    Pending::new(arguments["command"].as_str(), sbt(engine, arguments.clone(), true, from_problem))
}

fn sbt(engine: &Engine, arguments: Value, is_for_shell: bool, from_problem: Option<u64>) -> Result<Wait, String> {
    let SbtArguments {
        command,
        directory,
        changed_since,
        input,
        timeout,
        tail_lines,
        head_lines,
        grep_pattern,
        wait_for,
    } = parse("SbtArguments", arguments)?;
    if input.as_ref().is_some_and(|code| code.len() > MAX_INPUT_BYTES) {
        return Err("`input` is longer than 64 KiB. Put the code into a source file, and call it.".into());
    }
    let plan = Plan::new(&command, input.is_some())?;
    let narrowing = changed_since.map(|revision| Narrowing::new(&plan, &revision)).transpose()?;
    let filters =
        OutputArguments { tail_lines, head_lines, grep_pattern, wait_for, from_problem, ..Default::default() };
    let view = View { is_for_shell, ..View::new(&filters, &engine.config)? };
    let root = root::find(&engine.config.directory().join(directory.as_deref().unwrap_or_default()));
    let root = root.map_err(|error| error.to_string())?;

    let runs = engine.runs();
    if runs.iter().filter(|run| !run.state().has_ended).count() >= MAX_OPEN_RUNS {
        return Err(format!(
            "{MAX_OPEN_RUNS} commands are waiting already. Let them end, or stop them with sbt_cancel."
        ));
    }
    let gave_it = |run: &Run| gave_as_rerun(run, command.trim());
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

    let timeout = (timeout > 0).then(|| Duration::from_secs(timeout));
    let run = Arc::new(Run::new(&root, &command, timeout));
    if directory.is_none() && root::has_other_worktrees(&root) {
        let root = root.display();
        run.note(format!("Used the checkout {root}. This repository has other worktrees: set `directory` for those."));
    }
    let wait_for = view.wait_for.clone();
    engine.submit(Order { run: run.clone(), plan, wait_for, input, narrowing, expects_more: !is_for_shell });
    Ok(Wait { run, owns_run: true, view })
}

fn output(engine: &Engine, arguments: Value) -> Result<Wait, String> {
    let arguments = parse("OutputArguments", arguments)?;
    let mut view = View::new(&arguments, &engine.config)?;
    if arguments.grep_pattern.is_some() && view.from_problem.is_none() {
        view.skip = Skip::Problems;
    }
    Ok(Wait { run: find_run(engine.runs(), arguments.run)?, owns_run: false, view })
}

fn cancel(engine: &Engine, arguments: Value) -> Result<Wait, String> {
    let CancelArguments { run: id } = parse("CancelArguments", arguments)?;
    let mut runs = engine.runs();
    // With no handle, the run that is meant is the latest one that can still be stopped.
    runs.sort_by_cached_key(|run| !run.state().has_ended);
    let run = find_run(runs, id)?;
    let mut view = View { skip: Skip::Problems, ..View::new(&OutputArguments::default(), &engine.config)? };
    if run.state().has_ended {
        view.notes.push("The run had already ended, so nothing was cancelled.".into());
    }
    run.cancel();
    Ok(Wait { run, owns_run: false, view })
}

fn gave_as_rerun(run: &Run, command: &str) -> bool {
    let result = run.snapshot(1, Run::PROBLEM_BYTES).result;
    let reruns = result.problems.into_iter().map(|problem| problem.rerun);
    reruns.chain([result.rerun]).flatten().any(|rerun| rerun == command)
}

fn find_run(mut runs: Vec<Arc<Run>>, id: Option<String>) -> Result<Arc<Run>, String> {
    let Some(id) = id else {
        return runs.pop().ok_or("There is no run yet. Call `sbt` with a command first.".into());
    };
    runs.into_iter().find(|run| run.id == id).ok_or(format!(
        "Unknown run {:?}: it is mistyped, too old, or from before sbt-mcp restarted. Leave `run` out for the latest.",
        clip(&id, 40)
    ))
}
