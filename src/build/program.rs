//! Runs the program that sbt 2 hands over for `run`.

use std::time::Duration;

use super::{Halt, after, turn::Turn, until};
use crate::{
    log::lines::Piece,
    process::{Launch, ProcessTree},
    sbt::{exec::Stop, job},
    wire::{sbt::ClientJob, tool::Status},
};

impl Turn<'_> {
    /// sbt 2 only prepares a program, and leaves the running and the verdict to its client.
    pub async fn run_job(&mut self, job: ClientJob) -> Result<(), Halt> {
        let launch = job::launch(job, &self.session.root).map_err(|error| Halt::new(Status::Failed, error))?;
        let spawned = ProcessTree::spawn(Launch { hold_stdin: self.may_serve, ..launch });
        let (tree, mut output) =
            spawned.map_err(|error| Halt::new(Status::Failed, format!("Cannot run the program: {error}.")))?;
        let mut stop = None;
        let mut last_call = None;
        loop {
            tokio::select! {
                piece = output.recv() => match piece {
                    Some(piece) => self.run.append(piece).await,
                    None => break,
                },
                () = self.run.cancelled(), if stop.is_none() => stop = Some(Stop::Cancelled),
                () = until(self.deadline), if stop.is_none() => stop = Some(Stop::TimedOut),
                // A daemon that it left behind could hold the pipes open for ever.
                _ = tree.exited(), if last_call.is_none() => last_call = after(Some(Duration::from_secs(2))),
                () = until(last_call) => break,
            }
            if stop.is_some() {
                tree.cut_lifeline();
            }
        }
        match (stop, tree.exited().await.and_then(|status| status.code())) {
            (Some(stop), _) => Err(self.stopped(stop)),
            (None, Some(0)) => Ok(()),
            (None, code) => {
                let line = format!("[error] (run) nonzero exit code returned from runner: {}", code.unwrap_or(1));
                self.run.append(Piece::line(line)).await;
                Err(Status::Failed.into())
            }
        }
    }
}
