//! Follows a process that runs for a call, until it ends or the call is stopped.

use std::{ops::ControlFlow, time::Duration};

use tokio::time::interval;

use crate::{
    call::stop_of,
    log::lines::Piece,
    process::tree::{Output, ProcessTree},
    run::Run,
    sbt::exec::Stop,
    waiting::{after, until},
};

/// A daemon that it left behind could hold the pipe open for ever.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Gives each line to `take`, and returns the exit code. The whole tree is gone by then, also if `take` breaks off.
pub async fn follow(
    (tree, mut output): (ProcessTree, Output),
    run: &Run,
    mut take: impl FnMut(Piece) -> ControlFlow<()>,
) -> Result<i32, Stop> {
    let mut stop = None;
    let mut last_call = None;
    let mut glances = interval(Run::GLANCE_INTERVAL);
    loop {
        let pieces = tokio::select! {
            pieces = output.read() => match pieces {
                Some(pieces) => pieces,
                None => break,
            },
            _ = glances.tick() => match run.is_awaited(&output.splitter.unfinished()) {
                true => Vec::from_iter(output.splitter.flush()),
                false => continue,
            },
            reason = stop_of(run), if stop.is_none() => {
                stop = Some(reason);
                tree.cut_lifeline();
                continue;
            }
            _ = tree.exited(), if last_call.is_none() => {
                last_call = after(LAST_WORDS);
                continue;
            }
            () = until(last_call) => break,
        };
        if pieces.into_iter().try_for_each(&mut take).is_break() {
            tree.kill().await;
            break;
        }
        run.flush();
    }
    let code = tree.exited().await;
    stop.map_or(Ok(code), Err)
}
