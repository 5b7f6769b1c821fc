//! The sbt that we started for a build, and what it prints.

use std::{
    collections::VecDeque,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, Weak, mpsc::SyncSender},
    time::{Duration, SystemTime},
};

use tokio::{sync::watch, time::timeout};

use super::launcher::launcher;
use crate::{
    config::Config,
    files::inode,
    log::clip,
    process::tree::{Launch, Output, ProcessTree},
    project::declared_version,
    sbt::{dialect::Dialect, logs::Logs},
};

const KEPT_LINES: usize = 400;

/// Holds the latest sbt that we started. A call shares it with the task that owns the build, which may end that sbt.
#[derive(Clone, Default)]
pub struct OwnSlot(Arc<Mutex<Option<Arc<OwnSbt>>>>);

pub struct OwnSbt {
    pub tree: ProcessTree,
    root: PathBuf,
    root_inode: Option<u64>,
    logs: Logs,
    printed: watch::Sender<Printed>,
}

#[derive(Default)]
struct Printed {
    /// The end of its stdout and stderr.
    lines: VecDeque<String>,
    last_line_at: Option<SystemTime>,
    found_other_server: bool,
    has_ended: bool,
}

impl OwnSlot {
    pub fn spawn(&self, config: &Config, root: &Path) -> anyhow::Result<Arc<OwnSbt>> {
        let dialect = Dialect::of(&declared_version(root).unwrap_or_default());
        let (tree, output) = ProcessTree::spawn(Launch {
            program: launcher(config, root)?,
            arguments: dialect.launcher_arguments().iter().map(|argument| argument.to_string()).collect(),
            directory: root.to_owned(),
            // Either would make it a client of another server, or a server that waits for such a client.
            environment: vec![("SBT_TERMINAL_PROPS".into(), None), ("SBT_NATIVE_CLIENT".into(), None)],
            hold_stdin: false,
        })
        .map_err(|error| anyhow::anyhow!("Cannot start sbt: {error}."))?;
        let printed = watch::Sender::default();
        let logs = Logs::new(root, dialect);
        let child = Arc::new(OwnSbt { tree, root: root.to_owned(), root_inode: inode(root), logs, printed });
        tokio::spawn(relay(output, Arc::downgrade(&child)));
        *self.0.lock().unwrap() = Some(child.clone());
        Ok(child)
    }

    pub fn running(&self) -> Option<Arc<OwnSbt>> {
        self.latest().filter(|child| child.tree.is_running())
    }

    pub async fn end(&self) {
        if let Some(child) = self.running() {
            child.kill_if_folder_is_gone().await;
            child.tree.end().await;
        }
    }

    /// Forgets its output so far, so that what it says next stands alone.
    pub fn forget_output(&self) {
        self.latest().inspect(|child| child.printed.send_modify(|printed| printed.lines.clear()));
    }

    /// What it printed last, if it has exited or is about to.
    pub async fn last_words(&self) -> Vec<String> {
        let Some(child) = self.latest() else { return Vec::new() };
        let mut printed = child.printed.subscribe();
        match timeout(Duration::from_secs(2), printed.wait_for(|printed| printed.has_ended)).await {
            Ok(Ok(printed)) => printed.lines.clone().into(),
            _ => Vec::new(),
        }
    }

    fn latest(&self) -> Option<Arc<OwnSbt>> {
        self.0.lock().unwrap().clone()
    }
}

impl OwnSbt {
    pub fn found_other_server(&self) -> bool {
        self.printed.borrow().found_other_server
    }

    /// Given time to end by itself, sbt would make the folder again for its log.
    pub async fn kill_if_folder_is_gone(&self) {
        if inode(&self.root) != self.root_inode {
            self.tree.kill().await;
        }
    }

    /// When it last ran anyone's command. `None` while it runs one.
    pub fn idle_since(&self) -> Option<SystemTime> {
        // An old server has no log of its own, but prints every client's output.
        if self.logs.is_busy() { None } else { self.logs.last_written().or(self.printed.borrow().last_line_at) }
    }

    pub fn last_line(&self) -> String {
        self.printed.borrow().lines.back().cloned().unwrap_or_default()
    }
}

async fn relay(mut output: Output, child: Weak<OwnSbt>) {
    while let Some((pieces, child)) = output.read().await.zip(child.upgrade()) {
        for piece in pieces {
            child.printed.send_modify(|printed| {
                if piece.text.contains("another instance of sbt running") {
                    printed.found_other_server = true;
                    child.tree.cut_lifeline();
                }
                if printed.lines.len() == KEPT_LINES {
                    printed.lines.pop_front();
                }
                printed.lines.push_back(clip(&piece.text, 2000));
                printed.last_line_at = Some(SystemTime::now());
            });
            let _ = STDERR.try_send(piece.text);
        }
    }
    child.upgrade().inspect(|child| child.printed.send_modify(|printed| printed.has_ended = true));
}

/// A host may never read our stderr, so a thread does the writing, and lines are dropped when it is stuck.
static STDERR: LazyLock<SyncSender<String>> = LazyLock::new(|| {
    let (sender, lines) = std::sync::mpsc::sync_channel::<String>(256);
    std::thread::spawn(move || lines.into_iter().try_for_each(|line| writeln!(io::stderr(), "{line}")));
    sender
});
