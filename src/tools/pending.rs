//! The wait for a call's result.

use std::{sync::Arc, time::Duration};

use tokio::{
    task::{JoinError, spawn_blocking},
    time::timeout,
};

use super::result::View;
use crate::{
    call::verdict::Verdict,
    log::{
        pattern::Pattern,
        select::{Filter, select},
    },
    run::Run,
    wire::tool::{RunResult, Status},
};

/// The answer to a call that has begun. Dropping it ends only the waiting.
pub enum Pending {
    Refused(Box<RunResult>),
    Waiting(Box<Wait>),
}

pub struct Wait {
    pub run: Arc<Run>,
    /// This call started the run, so cancelling the call cancels the run.
    pub owns_run: bool,
    pub(super) view: View,
}

impl Pending {
    pub(super) fn new(command: Option<&str>, wait: Result<Wait, String>) -> Self {
        match wait {
            Ok(wait) => Self::Waiting(wait.into()),
            Err(why) => Self::Refused(RunResult::unstarted(command, Status::NotRun, &why).into()),
        }
    }

    pub(super) fn bug(panic: JoinError) -> RunResult {
        let verdict = Verdict::bug(panic);
        RunResult::unstarted(None, verdict.status, &verdict.note.unwrap_or_default())
    }

    /// Keeps the result within what the host passes on whole. Only the call that owns a run fails with it.
    pub fn fit(&mut self, bytes: usize, error_bytes: usize) {
        if let Self::Waiting(wait) = self {
            wait.view.budget = wait.view.budget.min(bytes);
            if wait.owns_run {
                wait.view.error_limit = error_bytes;
            }
        }
    }

    /// The result when the run ends, a line matches `wait_for`, or the time is up.
    pub async fn result(self, reply_within: Duration) -> RunResult {
        let Wait { run, mut view, .. } = match self {
            Self::Refused(result) => return *result,
            Self::Waiting(wait) => *wait,
        };
        let has_matched = async {
            tokio::select! {
                biased;
                () = run.wait_until(|state| state.has_ended) => false,
                Some(()) = line_matches(run.clone(), view.wait_for.clone(), view.first_line) => true,
                () = run.wait_until(|state| state.has_alert && !state.is_alert_used), if !view.is_for_shell => {
                    run.update(|state| state.is_alert_used = true);
                    false
                }
            }
        };
        view.wait_for_matched = timeout(view.patience.min(reply_within), has_matched).await == Ok(true);
        spawn_blocking(move || view.render(&run)).await.unwrap_or_else(Self::bug)
    }
}

/// Lines that came before the call count too, or one that came between two calls would be missed.
async fn line_matches(run: Arc<Run>, pattern: Option<Pattern>, from: u64) -> Option<()> {
    let pattern = pattern?;
    let search = spawn_blocking(move || {
        let (later, earlier) = run.watch_for(pattern.clone());
        let filter = Filter::Grep { pattern, from, count: 1, context: 0 };
        (select(&earlier, &filter, 1000).is_ok_and(|found| found.matched > 0), later)
    });
    let (has_matched, later) = search.await.ok()?;
    if has_matched { Some(()) } else { later.await.ok() }
}
