//! Starts sbt when asked to, and never a second server for one build.

use std::{
    collections::VecDeque,
    ffi::OsString,
    fs::TryLockError,
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, Weak, mpsc::SyncSender},
    time::{Duration, Instant},
};

use tokio::{
    sync::mpsc,
    task::{JoinHandle, spawn_blocking},
    time::{sleep, timeout},
};

use super::{
    Halt,
    definition::declared_version,
    server::{AttachError, Server},
    session::Session,
};
use crate::{
    config::Config,
    log::{clip, lines::Piece, store},
    process::{Launch, ProcessTree, scan},
    run::Run,
    sbt::dialect::Dialect,
};

pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
const KEPT_LINES: usize = 400;

/// The sbt that we started for a build, if any.
#[derive(Clone, Default)]
pub(super) struct OwnServer(Arc<Mutex<Option<Arc<Child>>>>);

pub(super) struct Child {
    pub tree: ProcessTree,
    /// The end of its own stdout and stderr.
    lines: Mutex<VecDeque<String>>,
    relay: Mutex<Option<JoinHandle<()>>>,
    /// It found another server on the build.
    redundant: Mutex<bool>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "Cannot start sbt: {0} is not an executable file or not on PATH. Install sbt, or name its launcher with --sbt."
)]
pub struct NoLauncher(PathBuf);

/// `--sbt`, else the build's own script, else `sbt` on PATH.
pub fn launcher(config: &Config, root: &Path) -> Result<PathBuf, NoLauncher> {
    let own =
        || ["sbt", "sbtx", "build/sbt"].iter().map(|name| root.join(name)).find(|path| which::which(path).is_ok());
    let name = config.sbt.clone().or_else(own).unwrap_or("sbt".into());
    which::which(&name).map_err(|_| NoLauncher(name))
}

/// The shell line with which a person starts sbt for this build.
pub fn start_line(config: &Config, root: &Path) -> String {
    let launcher = launcher(config, root).unwrap_or("sbt".into());
    let program = match launcher.strip_prefix(root) {
        Ok(own) => Path::new(".").join(own),
        Err(_) if config.sbt.is_none() => "sbt".into(),
        Err(_) => launcher,
    };
    let quote = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    format!("cd {} && {}", quote(root), quote(&program))
}

/// An sbt that works in `root` and so is, or is about to be, its server.
pub async fn other_sbt(root: &Path) -> Option<u32> {
    let root = root.to_owned();
    let processes = spawn_blocking(move || scan::working_in(&root)).await.ok()?;
    processes.into_iter().find(|(_, command)| is_sbt_server(command)).map(|(pid, _)| pid)
}

fn is_sbt_server(command: &[OsString]) -> bool {
    let names: Vec<_> =
        command.iter().map(|word| Path::new(word).file_name().unwrap_or_default().to_string_lossy()).collect();
    let names: Vec<&str> = names.iter().map(|name| &**name).collect();
    let is_launcher = |name: &&str| name.starts_with("sbt-launch") || *name == "xsbt.boot.Boot";
    let is_sbt = match names[..] {
        ["java", ..] => names.iter().any(is_launcher),
        // The script, in the moment before it becomes the JVM.
        ["sh" | "bash" | "dash" | "zsh", "sbt" | "sbtx", ..] => true,
        _ => false,
    };
    is_sbt && !names.iter().any(|name| matches!(name.trim_start_matches('-'), "client" | "jvm-client" | "bsp"))
}

impl Session {
    /// Waits for a server to appear, and starts one unless somebody else is already at it.
    pub(super) async fn boot(&mut self, run: &Run) -> Result<Server, Halt> {
        let limit = self.config.boot_timeout();
        let deadline = Instant::now() + limit;
        // Without a lock file, as on a full disk, the look at other processes has to do.
        let lock = store::create(&self.root, "start.lock").ok();
        let mut child = self.own_server.get().filter(|child| child.tree.exit_status().is_none());
        // One from an earlier call is rebooting or dying, and its exit is no failure of this boot.
        let mut is_inherited = child.is_some();
        let mut obstacle = "another sbt-mcp to start sbt".to_owned();
        while Instant::now() < deadline {
            let has_lock = !lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
            match self.attach().await {
                Err(AttachError::NotRunning | AttachError::OtherTree(..)) => {}
                attached => return attached.map_err(Halt::not_run),
            }
            if let Some(ended) = child.take_if(|child| child.tree.exit_status().is_some()) {
                if !std::mem::take(&mut is_inherited) && !*ended.redundant.lock().unwrap() {
                    return Err(ended.failure(run, "sbt exited while starting. Mend the cause and call again.").await);
                }
            } else if child.is_none() && has_lock {
                match other_sbt(&self.root).await {
                    Some(pid) => obstacle = format!("the sbt in this folder (process {pid}) to open its server"),
                    None if run.has_ended() => break,
                    None => child = Some(self.spawn()?),
                }
            }
            let last_line = child.as_ref().map(|child| child.lines.lock().unwrap().back().cloned().unwrap_or_default());
            let booting = last_line.map(|line| format!("booting sbt {}", clip(&line, 120)).trim_end().to_owned());
            run.set_waiting(booting.unwrap_or(format!("waiting for {obstacle}")), None);
            sleep(POLL_INTERVAL * if child.is_some() { 1 } else { 3 }).await;
        }
        let seconds = limit.as_secs();
        let Some(child) = child else {
            return Err(Halt::not_run(format!(
                "sbt server is not running: waited {seconds} s for {obstacle}, and will not start a second one. \
                 That sbt may be at a prompt or in batch mode: look at its terminal, or end it."
            )));
        };
        self.own_server.end().await;
        let note = format!(
            "sbt did not start within {seconds} s and was ended. Raise --autostart-timeout if it needs longer."
        );
        Err(child.failure(run, &note).await)
    }

    fn spawn(&mut self) -> Result<Arc<Child>, Halt> {
        let dialect = Dialect::of(&declared_version(&self.root).unwrap_or_default());
        let launch = Launch {
            program: launcher(&self.config, &self.root).map_err(Halt::not_run)?,
            arguments: dialect.launcher_arguments().iter().map(|argument| argument.to_string()).collect(),
            directory: self.root.clone(),
            // Either would make it a client of another server, or a server that waits for such a client.
            environment: vec![("SBT_TERMINAL_PROPS".into(), None), ("SBT_NATIVE_CLIENT".into(), None)],
            hold_stdin: false,
        };
        let (tree, output) =
            ProcessTree::spawn(launch).map_err(|error| Halt::not_run(format!("Cannot start sbt: {error}.")))?;
        let child = Arc::new(Child { tree, lines: Mutex::default(), relay: Mutex::default(), redundant: false.into() });
        *child.relay.lock().unwrap() = Some(tokio::spawn(relay(output, Arc::downgrade(&child))));
        *self.own_server.0.lock().unwrap() = Some(child.clone());
        Ok(child)
    }
}

async fn relay(mut output: mpsc::Receiver<Piece>, child: Weak<Child>) {
    while let Some((Piece { text, .. }, child)) = output.recv().await.zip(child.upgrade()) {
        if text.contains("another instance of sbt running") {
            *child.redundant.lock().unwrap() = true;
            child.tree.cut_lifeline();
        }
        let _ = STDERR.try_send(text.clone());
        let mut lines = child.lines.lock().unwrap();
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(clip(&text, 2000));
    }
}

/// A host may never read our stderr, so a thread does the writing, and lines are dropped when it is stuck.
static STDERR: LazyLock<SyncSender<String>> = LazyLock::new(|| {
    let (sender, lines) = std::sync::mpsc::sync_channel::<String>(256);
    std::thread::spawn(move || lines.into_iter().try_for_each(|line| writeln!(std::io::stderr(), "{line}")));
    sender
});

impl OwnServer {
    pub fn get(&self) -> Option<Arc<Child>> {
        self.0.lock().unwrap().clone()
    }

    /// Our child, if it is the process behind this connection. Over TCP nothing says so, and ours is assumed.
    pub fn behind(&self, server: &Server) -> Option<Arc<Child>> {
        let is_peer = |child: &Arc<Child>| server.connection.peer.is_none_or(|pid| child.tree.contains(pid));
        self.get().filter(|child| child.tree.exit_status().is_none()).filter(is_peer)
    }

    pub async fn end(&self) {
        if let Some(child) = self.get() {
            child.tree.end().await;
        }
    }
}

impl Child {
    /// Forgets its output so far, so that what it says next stands alone.
    pub fn forget_output(&self) {
        self.lines.lock().unwrap().clear();
    }

    /// Moves what it printed into the run, once it has ended.
    pub async fn last_words(&self, run: &Run) {
        let relay = self.relay.lock().unwrap().take();
        if let Some(relay) = relay {
            let _ = timeout(Duration::from_secs(1), relay).await;
        }
        let lines = std::mem::take(&mut *self.lines.lock().unwrap());
        for line in lines {
            run.append(Piece::line(line)).await;
        }
    }

    pub async fn failure(&self, run: &Run, note: &str) -> Halt {
        run.findings.digest(|digest| digest.begin_load());
        self.last_words(run).await;
        run.findings.end_step(false).await;
        Halt::not_run(note)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_told_from_clients_and_bystanders() {
        let is_server = |line: &str| is_sbt_server(&line.split(' ').map(OsString::from).collect::<Vec<_>>());
        assert!(is_server("/jdk/bin/java -Xmx1g -jar /opt/sbt-launch.jar") && is_server("bash /usr/bin/sbt test"));
        for line in ["java -jar sbt-launch.jar -bsp", "bash sbt --client", "sbt-mcp --sbt sbt", "less sbt-launch.txt"] {
            assert!(!is_server(line), "{line}");
        }
    }
}
