//! `sbt-mcp run`: one call from a shell.

use std::{
    io::{self, IsTerminal, Write},
    pin::pin,
    thread,
    time::Duration,
};

use serde::Serialize;

use super::{follow::Follower, render};
use crate::{
    engine::Engine,
    log::store,
    process::supervisor::termination,
    run::Run,
    tools::{self, Pending},
    wire::tool::{SbtArguments, Status},
};

pub const AFTER_HELP: &str = "\
Exit codes: 0 succeeded, 1 failed, 2 not run, 4 no tests ran, 124 timed out, 130 cancelled.

Examples:
  sbt-mcp run 'clean; compile'
  sbt-mcp run --json --timeout 900 test
  sbt-mcp run --changed-since HEAD test
  sbt-mcp run --input 'Cart.total(Nil)' core/console
  sbt-mcp run --grep-pattern 'warn|error' compile";

// As JSON, these are the arguments of the tool `sbt`.
#[derive(clap::Args, Serialize)]
pub struct Arguments {
    /// As typed in the sbt shell, quoted as one argument
    command: String,
    // The caller stands in the checkout that is meant, so no note on worktrees is due.
    #[arg(skip = ".")]
    directory: String,
    #[arg(hide = true)]
    #[serde(skip)]
    unquoted: Vec<String>,
    /// Print the tool's result as JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
    /// Show the last N lines; 0 shows all that fit [default: as the tool does, or all of them live on a terminal]
    #[arg(long, value_name = "N")]
    tail_lines: Option<u64>,
    /// Show the lines that `grep -iE` would
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    grep_pattern: Option<String>,
    /// Keep the first N matches; 0 keeps all, as does the default
    #[arg(long, value_name = "N")]
    head_lines: Option<u64>,
    /// Cancel the command after this long; 0 never does
    #[arg(long, value_name = "SECONDS", default_value_t = SbtArguments::new("").timeout)]
    timeout: u64,
    /// Stop the command, and exit with 0, as soon as a line matches
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    wait_for: Option<String>,
    /// Run `test`, `testQuick`, `testFull`, `compile` or `Test/compile` only where changes since this git revision reach
    #[arg(long, value_name = "REVISION")]
    changed_since: Option<String>,
    /// Scala code for `console` to evaluate
    #[arg(long, value_name = "CODE", allow_hyphen_values = true)]
    input: Option<String>,
    /// List the problems from the Nth on, when not all fit
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    from_problem: Option<u64>,
}

pub async fn run(engine: &Engine, arguments: Arguments) -> anyhow::Result<u8> {
    // The shell has already eaten the quotes and the `--`, so joining the words could change their meaning.
    let example = "sbt-mcp run 'testOnly a.MySpec -- -z adds'";
    anyhow::ensure!(arguments.unquoted.is_empty(), "quote the whole command, as in: {example}");
    let has_filter = arguments.tail_lines.is_some() || arguments.grep_pattern.is_some();
    let is_live = !arguments.json && io::stdout().is_terminal() && !has_filter;
    let call = tools::begin_sbt(engine, &arguments, arguments.from_problem);
    let live = match &call {
        Pending::Waiting(wait) if is_live => {
            let run = wait.run.clone();
            // On a thread of its own, so that a stopped terminal stalls nothing else.
            Some(thread::spawn(move || show_live(&run)))
        }
        _ => None,
    };
    let mut result = pin!(call.result(Duration::MAX));
    let early = until_terminated(&mut result).await?;
    // This cancels the call if it has not ended.
    engine.shut_down().await;
    let result = match early {
        Some(result) => result,
        None => result.await,
    };
    let was_shown = live.is_some_and(|printer| {
        printer.thread().unpark();
        printer.join().is_ok_and(|lines| Some(lines) >= result.lines.as_ref().map(|lines| lines.total))
    });
    let text = if arguments.json { tools::to_json(&result).to_string() } else { render::result(&result, !was_shown) };
    // The verdict stands even if nobody reads it, as after `| head`.
    let _ = writeln!(anstream::stdout(), "{text}");
    Ok(exit_code(result.status))
}

/// `None` if a signal comes first.
pub async fn until_terminated<T>(work: impl Future<Output = T>) -> io::Result<Option<T>> {
    Ok(tokio::select! {
        result = work => Some(result),
        () = termination()? => None,
    })
}

/// Prints the log as it grows until the run has ended, and counts its lines.
fn show_live(run: &Run) -> u64 {
    let mut log = Follower::new(&store::folder(&run.root).join(format!("{}.log", run.id)));
    let mut count = 0;
    for round in 0_u64.. {
        let state = run.state();
        let _ = log.read(|line| {
            count += 1;
            writeln!(anstream::stdout(), "{}", render::output_line(line))
        });
        if state.has_ended {
            break;
        }
        // After two seconds with nothing to show, it says what the run waits for.
        if count == 0
            && round == 40
            && let Some(waiting) = state.waiting
        {
            anstream::eprintln!("{}", render::note(&waiting));
        }
        thread::park_timeout(Duration::from_millis(50));
    }
    count
}

fn exit_code(status: Status) -> u8 {
    match status {
        Status::Succeeded | Status::Running => 0,
        Status::Failed => 1,
        Status::NotRun => 2,
        Status::NoTestsRan => 4,
        Status::TimedOut => 124,
        Status::Cancelled => 130,
    }
}
