//! The hidden command `supervise`: runs a program, and ends its whole tree when our stdin closes.
//!
//! Its parent holds the other end of that pipe, and the kernel closes it however the parent dies. A process group
//! alone, or Linux's parent-death signal, would leave grandchildren behind.

use std::{
    ffi::OsString,
    io,
    os::unix::process::ExitStatusExt,
    process::Stdio,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::{Pid, getpgid, setsid},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, Command},
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use super::scan;

/// How long the tree has between SIGTERM and SIGKILL.
pub const TERM_GRACE: Duration = Duration::from_secs(2);
/// On the lifeline, this skips that grace.
pub const KILL: u8 = 0;
/// Ends its own process group when its stdin closes. It is a shell, so that `pkill -9 sbt-mcp` misses it.
const WATCHDOG: &str = "trap '' TERM; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0";

/// Returns the program's exit code, as a shell would give it.
pub async fn supervise(program: OsString, arguments: Vec<OsString>, hold_stdin: bool) -> io::Result<u8> {
    // In a session of our own, a signal to the parent's process group or terminal misses us.
    let session = setsid()?;
    // A descendant that detaches itself then becomes our child, and so stays in the tree.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    let terminated = termination()?;
    let stdin = if hold_stdin { Stdio::piped() } else { Stdio::null() };
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", WATCHDOG]).current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let watchdog = watchdog.process_group(0).spawn()?;
    let group = Pid::from_raw(watchdog.id().ok_or(io::ErrorKind::NotFound)?.cast_signed());
    let mut child = Command::new(program).args(arguments).stdin(stdin).process_group(group.as_raw()).spawn()?;
    let mut open_stdin = child.stdin.take();
    let is_urgent = tokio::select! {
        _ = child.wait() => false,
        is_urgent = lifeline_cut(open_stdin.as_mut()) => is_urgent,
        () = terminated => false,
    };

    // Listed before any signal, while those that left the group can still be traced through their parents.
    let mut tree = scan::tree_below(session.as_raw());
    // One that has ended is forgotten, so that a new process with its id is never taken for it.
    let mut living = || -> Vec<Pid> {
        tree.retain(|pid| scan::is_running(*pid));
        tree.iter().copied().map(Pid::from_raw).collect()
    };
    let signal_all = |pids: Vec<Pid>, signal| {
        let _ = killpg(group, signal);
        for stray in pids.into_iter().filter(|pid| getpgid(Some(*pid)) != Ok(group)) {
            let _ = kill(stray, signal);
        }
    };
    signal_all(living(), if is_urgent { Signal::SIGKILL } else { Signal::SIGTERM });
    let deadline = Instant::now() + TERM_GRACE;
    while living().iter().any(|pid| *pid != group) && Instant::now() < deadline {
        sleep(Duration::from_millis(20)).await;
    }
    signal_all(living(), Signal::SIGKILL);
    let status = child.wait().await?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

/// Completes at the first SIGINT, SIGTERM or SIGHUP. They are caught from this call on.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Completes when the process that holds the other end of our stdin has closed it, or died. Until then, what it sends
/// goes to `program`. Returns whether it asked for haste.
pub async fn lifeline_cut(mut program: Option<&mut ChildStdin>) -> bool {
    let mut bytes = [0; 4096];
    while let Ok(length @ 1..) = tokio::io::stdin().read(&mut bytes).await {
        if bytes[..length].contains(&KILL) {
            return true;
        } else if let Some(program) = &mut program {
            let _ = program.write_all(&bytes[..length]).await;
        }
    }
    false
}
