//! The status and the note for each way in which an exec can end.

use std::time::Duration;

use super::{Halt, turn::Turn};
use crate::{
    sbt::{
        connection::RequestError,
        exec::{Outcome, Stop},
    },
    wire::tool::Status,
};

impl Turn<'_> {
    pub async fn judge(&mut self, outcome: Outcome) -> Result<(), Halt> {
        Err(match outcome {
            Outcome::Succeeded => return Ok(()),
            Outcome::Failed => Status::Failed.into(),
            Outcome::LoadFailed => {
                Halt::new(Status::Failed, "The build does not load. sbt keeps the old one until it does.")
            }
            Outcome::CancelledBySomeoneElse => {
                Halt::new(Status::Cancelled, "Cancelled in sbt, by the user or another client.")
            }
            Outcome::Stopped(stop) => self.stopped(stop),
            Outcome::Withdrawn(stop) if self.has_started => Halt::new(
                stop.status(),
                "The rest of the command never started: another client's command came between.",
            ),
            Outcome::Withdrawn(stop) => Halt::new(stop.status(), "The command never started."),
            Outcome::Abandoned(stop) => {
                Halt::new(stop.status(), "sbt started the command just as it was withdrawn, so it may have run.")
            }
            Outcome::Disconnected { started: false } => RequestError::Closed.into(),
            Outcome::Disconnected { started: true } => self.lost_server().await,
        })
    }

    pub fn stopped(&self, stop: Stop) -> Halt {
        let seconds = self.timeout.unwrap_or_default().as_secs();
        let note = match stop {
            Stop::Cancelled => return Status::Cancelled.into(),
            Stop::TimedOut => {
                format!("Stopped after {seconds} s. If it needs longer, call again with a larger `timeout`.")
            }
            Stop::AskedForInput => "The command asked for input (the question is in `output`), so it was stopped. \
                Give the answer as an argument, as with `runMain`; for a dev server, set `wait_for`."
                .into(),
        };
        Halt::new(stop.status(), note)
    }

    async fn lost_server(&mut self) -> Halt {
        let ours = self.session.own_server.get();
        if let Some(child) = ours
            && tokio::time::timeout(Duration::from_secs(1), child.tree.exited()).await.is_ok()
        {
            child.last_words(self.run).await;
        }
        let next =
            if self.session.config.autostart { "starts a new one if need be" } else { "reconnects once sbt is up" };
        Halt::new(
            Status::Failed,
            format!(
                "Lost the sbt server during the command: it was killed or restarted, ran out of memory, or code that \
                 is not forked called System.exit. The command was not sent again. The next call {next}."
            ),
        )
    }
}

impl Stop {
    pub(super) fn status(self) -> Status {
        match self {
            Self::TimedOut => Status::TimedOut,
            Self::Cancelled => Status::Cancelled,
            Self::AskedForInput => Status::Failed,
        }
    }
}

impl From<RequestError> for Halt {
    fn from(error: RequestError) -> Self {
        Self::not_run(format!("sbt did not start the command: {error}. Check that it is up, and call again."))
    }
}
