//! A second process that waits during a long command, and sees it out if we die.
//!
//! sbt does not stop a command when its client vanishes, and a prompt that nobody answers wedges it for good. The
//! guard holds the same socket, so to sbt it is the same client.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::json;
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::{
    connection::Connection,
    dialect::Dialect,
    exec::{Action, Exec, Kind, Stop},
    message::{self, Event},
    pump::Pump,
    script::Script,
};
use crate::process::{OWN_EXECUTABLE, supervisor::lifeline_cut};

const LOAD_PATIENCE: Duration = Duration::from_secs(600);
const CANCEL_PATIENCE: Duration = Duration::from_secs(30);

/// Dropping the child dismisses it.
pub(super) fn start_guard(connection: &Connection, exec: &Exec) -> Option<Child> {
    let socket = OwnedFd::from(connection.socket.try_clone().ok()?);
    let mut command = Command::new(&*OWN_EXECUTABLE);
    command.arg("guard").arg(json!([exec.script, exec.kind]).to_string());
    command.stdin(Stdio::piped()).stdout(socket).stderr(Stdio::null());
    command.process_group(0).kill_on_drop(true).spawn().ok()
}

/// Sends a load that a guard sees out after this process has exited.
pub async fn leave_loading(connection: &Connection, line: &str, dialect: Dialect) {
    let exec = Exec::resume(Script::new(line, dialect, false), Kind::Load);
    std::mem::forget(start_guard(connection, &exec));
    connection.send(message::exec(&exec.script.command_id(), &format!("; {line}")));
    // The connection's own task does the writing.
    sleep(Duration::from_millis(5)).await;
}

/// Runs in the second process, whose stdout is the socket. `exec` is the JSON from `start_guard`.
pub async fn guard(exec: &str) -> io::Result<()> {
    let (script, kind) = serde_json::from_str(exec)?;
    lifeline_cut(None).await;
    let connection = Connection::over(io::stdout().as_fd().try_clone_to_owned()?)?;
    let mut pump = Pump::new(&connection, Exec::resume(script, kind));
    if kind == Kind::DevServer {
        pump.exec.handle_event(Event::InputWanted, Instant::now());
    }
    pump.exec.handle_stop(Stop::Cancelled, Instant::now());
    let to_the_end = async { while !matches!(pump.advance().await.last(), Some(Action::Finished(_))) {} };
    let _ = timeout(if kind == Kind::Load { LOAD_PATIENCE } else { CANCEL_PATIENCE }, to_the_end).await;
    Ok(())
}
