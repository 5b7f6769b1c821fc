//! A second process that stands by during a long command, and sees it out if we die.
//!
//! sbt does not stop a command when its client vanishes, and a prompt that nobody answers wedges it for good. The
//! understudy holds the same socket, so to sbt it is the same client.

use std::{
    io,
    os::fd::AsFd,
    process::Stdio,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use tokio::process::{Child, Command};

use super::{server::Server, until};
use crate::{
    process::{OWN_EXECUTABLE, lifeline_cut},
    sbt::{
        connection::Connection,
        dialect::Dialect,
        exec::{Action, Exec, Kind, Request, Stop},
        message::Event,
    },
};

const LOAD_PATIENCE: Duration = Duration::from_secs(600);
const CANCEL_PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it dismisses the process.
pub(super) struct Understudy(Child);

/// The arguments of the hidden command `understudy`.
#[derive(clap::Args)]
pub struct Part {
    dialect: Dialect,
    kind: Kind,
    id: String,
    line: String,
}

impl Understudy {
    pub fn engage(server: &Server, request: &Request) -> Option<Self> {
        let (dialect, kind) = (server.dialect.to_possible_value()?, request.kind.to_possible_value()?);
        let mut command = Command::new(&*OWN_EXECUTABLE);
        command.args(["understudy", "--", dialect.get_name(), kind.get_name(), &request.id, &request.line]);
        command.stdin(Stdio::piped()).stdout(server.connection.share().ok()?).stderr(Stdio::null());
        command.process_group(0).spawn().ok().map(Self)
    }

    /// It takes over when this process exits.
    pub fn leave_in_charge(self) {
        std::mem::forget(self);
    }
}

impl Drop for Understudy {
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}

/// Runs in the second process, whose stdout is the socket.
pub async fn stand_by(Part { dialect, kind, id, line }: Part) -> io::Result<()> {
    lifeline_cut().await;
    let connection = Connection::over(io::stdout().as_fd().try_clone_to_owned()?)?;
    let mut events = connection.listen();
    let mut exec = Exec::resume(dialect, Request { id, ..Request::new(line, kind) });
    let start = Instant::now();
    if kind == Kind::DevServer {
        exec.handle_event(Event::InputWanted, start);
    }
    exec.handle_stop(Stop::Cancelled, start);
    let give_up = start + if kind == Kind::Load { LOAD_PATIENCE } else { CANCEL_PATIENCE };
    while Instant::now() < give_up {
        while let Some(action) = exec.poll_action() {
            match action {
                Action::Send(message) => connection.send(message),
                Action::Finished(_) => return Ok(()),
                _ => {}
            }
        }
        tokio::select! {
            batch = events.recv() => {
                batch.unwrap_or(vec![Event::Closed]).into_iter().for_each(|event| exec.handle_event(event, Instant::now()));
            }
            () = until(exec.poll_timeout()) => exec.handle_timeout(Instant::now()),
        }
    }
    Ok(())
}
