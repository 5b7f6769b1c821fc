//! A second process that waits during a long command, and sees it out if we die.
//!
//! sbt does not stop a command when its client vanishes, and a prompt that nobody answers wedges it for good. The
//! guard holds the same socket, so to sbt it is the same client.

use std::{
    io,
    os::fd::AsFd,
    process::Stdio,
    time::{Duration, Instant},
};

use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::{
    connection::Connection,
    dialect::Dialect,
    exec::{Action, Exec, Kind, Request, Stop},
    message::{self, Event},
    pump::Pump,
};
use crate::process::{OWN_EXECUTABLE, supervisor::lifeline_cut};

const LOAD_PATIENCE: Duration = Duration::from_secs(600);
const CANCEL_PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it dismisses the process.
pub(super) struct OrphanGuard(Child);

impl OrphanGuard {
    /// Anyone can read a process's arguments, so the command's text is not among them.
    pub fn start(connection: &Connection, request: &Request) -> Option<Self> {
        let mut command = Command::new(&*OWN_EXECUTABLE);
        command.arg("guard").arg(serde_json::to_string(request).ok()?);
        command.stdin(Stdio::piped()).stdout(connection.share().ok()?).stderr(Stdio::null());
        command.process_group(0).spawn().ok().map(Self)
    }
}

impl Drop for OrphanGuard {
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}

/// Sends a load that a guard sees out after this process has exited.
pub async fn leave_loading(connection: &Connection, line: &str, dialect: Dialect) {
    let request = Request::new(line, Kind::Load, dialect);
    std::mem::forget(OrphanGuard::start(connection, &request));
    connection.send(message::exec(&request.command_id(), &format!("; {line}")));
    // The connection's own task does the writing.
    sleep(Duration::from_millis(5)).await;
}

/// Runs in the second process, whose stdout is the socket. `request` is JSON.
pub async fn guard(request: &str) -> io::Result<()> {
    let request: Request = serde_json::from_str(request)?;
    lifeline_cut(None).await;
    let connection = Connection::over(io::stdout().as_fd().try_clone_to_owned()?)?;
    let mut pump = Pump::new(&connection, Exec::resume(&request));
    if request.kind == Kind::DevServer {
        pump.exec.handle_event(Event::InputWanted, Instant::now());
    }
    pump.exec.handle_stop(Stop::Cancelled, Instant::now());
    let to_the_end = async { while !matches!(pump.advance(&connection).await.last(), Some(Action::Finished(_))) {} };
    let _ = timeout(if request.kind == Kind::Load { LOAD_PATIENCE } else { CANCEL_PATIENCE }, to_the_end).await;
    Ok(())
}
