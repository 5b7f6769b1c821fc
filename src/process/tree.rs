//! Starts a program under a `supervisor`, and reads what it prints.

use std::{
    io::{self, PipeWriter, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use nix::unistd::{Pid, getsid};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, sync::SetOnce};

use super::{OWN_EXECUTABLE, supervisor};
use crate::log::lines::{LineSplitter, Piece};

/// Dropping it ends the program and all that it started.
pub struct ProcessTree {
    /// The supervisor's stdin.
    lifeline: Mutex<Option<PipeWriter>>,
    session: Option<Pid>,
    exit_code: Arc<SetOnce<i32>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    /// Changes to our own environment; `None` removes a variable.
    pub environment: Vec<(String, Option<String>)>,
    /// Gives the program a stdin that stays open, in place of one that has ended.
    pub hold_stdin: bool,
}

/// A tree's stdout and stderr. The program stops when too much of it is unread.
pub struct Output {
    pipe: pipe::Receiver,
    pub splitter: LineSplitter,
}

impl ProcessTree {
    pub fn spawn(launch: Launch) -> io::Result<(Self, Output)> {
        let mut command = Command::new(&*OWN_EXECUTABLE);
        command.arg("supervise").args(launch.hold_stdin.then_some("--hold-stdin")).arg("--");
        command.arg(launch.program).args(launch.arguments).current_dir(launch.directory);
        for (name, value) in launch.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let (stdin, lifeline) = io::pipe()?;
        // One pipe for both streams keeps their order.
        let (printed, stdout) = io::pipe()?;
        let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stdout).spawn()?;
        let exit_code = Arc::new(SetOnce::new());
        let report = exit_code.clone();
        let session = child.id().map(|pid| Pid::from_raw(pid.cast_signed()));
        tokio::spawn(async move { report.set(child.wait().await.unwrap_or_default().code().unwrap_or(1)) });
        let output = Output { pipe: pipe::Receiver::from_owned_fd(printed.into())?, splitter: LineSplitter::default() };
        Ok((Self { lifeline: Mutex::new(Some(lifeline)), session, exit_code }, output))
    }

    pub fn is_running(&self) -> bool {
        !self.exit_code.initialized()
    }

    /// Returns the program's exit code.
    pub async fn exited(&self) -> i32 {
        *self.exit_code.wait().await
    }

    pub fn contains(&self, pid: i32) -> bool {
        getsid(Some(Pid::from_raw(pid))).ok() == self.session
    }

    /// Writes to the stdin of a program that has `hold_stdin`. The byte `supervisor::KILL` is not passed on.
    pub fn send(&self, bytes: &[u8]) {
        if let Some(lifeline) = &mut *self.lifeline.lock().unwrap() {
            let _ = lifeline.write_all(bytes);
        }
    }

    /// Tells the supervisor to end the tree.
    pub fn cut_lifeline(&self) {
        self.lifeline.lock().unwrap().take();
    }

    /// As `end`, but with no chance to clean up.
    pub async fn kill(&self) {
        self.send(&[supervisor::KILL]);
        self.end().await;
    }

    /// Returns when the whole tree is gone.
    pub async fn end(&self) {
        self.cut_lifeline();
        let _ = tokio::time::timeout(supervisor::TERM_GRACE + Duration::from_secs(3), self.exited()).await;
    }
}

impl Output {
    /// The lines that came next, which may be none. `None` after the last. It can be dropped without loss.
    pub async fn read(&mut self) -> Option<Vec<Piece>> {
        let mut bytes = Vec::with_capacity(16 << 10);
        if self.pipe.read_buf(&mut bytes).await.unwrap_or(0) == 0 {
            return Some(vec![self.splitter.flush()?]);
        }
        let mut pieces = Vec::new();
        self.splitter.feed(&bytes, |piece| pieces.push(piece));
        Some(pieces)
    }
}
