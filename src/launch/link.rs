//! The connection to a build's server: found, or made by starting one.

use std::{
    fs::TryLockError,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, bail, ensure};
use tokio::time::{sleep, timeout};

use super::{
    launcher::{sbt_in, start_line},
    own::OwnSlot,
};
use crate::{
    config::Config,
    files::inode,
    log::{clip, store},
    process::scan::{self, ProcessInfo},
    sbt::{
        client::Client,
        discovery::{self, AttachError},
        message,
    },
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// sbt's own `shutdown` takes half a second, and removes `active.json`.
const POLITE_GRACE: Duration = Duration::from_millis(1500);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(10);

pub struct Link {
    pub root: PathBuf,
    pub config: Arc<Config>,
    pub own: OwnSlot,
    /// The version of an sbt that we have started, until a result has said so.
    pub started: Option<String>,
    /// With `--warm`, gets the folder ready for an sbt of ours.
    prepare_folder: fn(&Path) -> Option<&'static str>,
    /// What that has done, until a result has said so.
    pub warm_note: Option<&'static str>,
    root_inode: Option<u64>,
    /// The latest, even if its connection has closed.
    client: Option<Arc<Client>>,
    /// Why the last attempt failed. If it found another tree's server, we do not disturb that one again.
    last_error: Option<AttachError>,
}

/// An sbt of ours ended before it served, and what it printed tells why. Every other error here is just a message.
#[derive(Debug, thiserror::Error)]
pub enum BootFailure {
    #[error("sbt exited while starting. Mend the cause and call again.")]
    Exited,
    #[error("sbt did not start within {0} s and was ended. Raise --autostart-timeout if it needs longer.")]
    TooSlow(u64),
}

impl Link {
    pub fn new(
        root: &Path,
        config: Arc<Config>,
        own: OwnSlot,
        prepare_folder: fn(&Path) -> Option<&'static str>,
    ) -> Self {
        Self {
            root: root.to_owned(),
            config,
            own,
            started: None,
            prepare_folder,
            warm_note: None,
            root_inode: None,
            client: None,
            last_error: None,
        }
    }

    pub fn open_client(&self) -> Option<Arc<Client>> {
        self.client.clone().filter(|client| client.connection.is_open())
    }

    /// Whether the server that we were last connected to is one that we started.
    pub fn is_ours(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.is_ours)
    }

    /// Attaches to the build's server. With `may_start` and autostart, it waits for one to appear, and starts one unless
    /// somebody else is already at it. It can be dropped at any time: a boot goes on, and the next call waits for it.
    pub async fn connect(&mut self, may_start: bool, progress: impl Fn(String)) -> Result<Arc<Client>> {
        let root_inode = inode(&self.root);
        if std::mem::replace(&mut self.root_inode, root_inode) != root_inode {
            self.end_own(false).await;
        }
        if let Some(client) = self.open_client() {
            return Ok(client);
        }
        let may_start = may_start && self.config.autostart;
        let limit = self.config.boot_timeout();
        let began = Instant::now();
        let lock = may_start.then(|| store::create(&self.root, "start.lock"));
        let mut child = self.own.running();
        let mut obstacle = "another sbt-mcp to start sbt".to_owned();
        while began.elapsed() < limit {
            // Without a lock file, as on a full disk, the look at other processes has to do.
            let is_our_turn =
                !matches!(&lock, Some(Ok(lock)) if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
            let error = match self.attach().await {
                Ok(client) => return Ok(client),
                Err(error) => error,
            };
            let is_ours_at_fault = matches!(error, AttachError::Unresponsive(_)) && child.is_some();
            ensure!(error.means_no_server() || is_ours_at_fault, error);
            // An sbt of ours that has served before is not merely booting, so it is of no more use.
            if self.is_ours() {
                self.end_own(false).await;
                child = None;
            }
            ensure!(may_start, self.explain_absence(&error));
            if child.take_if(|child| !child.tree.is_running()).is_some_and(|ended| !ended.found_other_server()) {
                bail!(BootFailure::Exited);
            }
            if child.is_none() && is_our_turn {
                match sbt_in(&self.root) {
                    Some(other) => {
                        obstacle = format!("the sbt in this folder (process {}) to open its server", other.pid)
                    }
                    None => {
                        if self.config.warm {
                            self.warm_note = (self.prepare_folder)(&self.root);
                        }
                        child = Some(self.own.spawn(&self.config, &self.root)?);
                    }
                }
            }
            progress(match &child {
                Some(child) => format!("booting sbt {}", clip(&child.last_line(), 120)).trim_end().to_owned(),
                None => format!("waiting for {obstacle}"),
            });
            sleep(POLL_INTERVAL * if child.is_some() { 1 } else { 3 }).await;
        }
        let seconds = limit.as_secs();
        ensure!(
            child.is_some(),
            "sbt server is not running: waited {seconds} s for {obstacle}, and will not start a second one. \
             That sbt may be at a prompt or in batch mode: look at its terminal, or end it."
        );
        self.end_own(false).await;
        bail!(BootFailure::TooSlow(seconds))
    }

    /// Lets go of the server, and ends it if it is ours. With `restart`, the next is started but not waited for.
    pub async fn end_own(&mut self, restart: bool) {
        self.own.end().await;
        self.client.take().inspect(|client| client.connection.hang_up());
        if restart {
            let _ = timeout(POLL_INTERVAL, Box::pin(self.connect(true, drop))).await;
        }
    }

    /// Ends our server, politely if it is idle.
    pub async fn shut_down(&mut self) {
        if let (Some(client), Some(child)) = (self.open_client(), self.own.running())
            && client.is_ours
            && client.connection.peer.is_some()
        {
            child.kill_if_folder_is_gone().await;
            client.connection.send(message::exec(&message::new_id(), client.dialect.shutdown_command()));
            let _ = timeout(POLITE_GRACE, child.tree.exited()).await;
        }
        self.own.end().await;
    }

    /// Over TCP nothing names the server's process, so it is sought.
    pub fn process(&self, client: &Client) -> Option<ProcessInfo> {
        match client.connection.peer {
            Some(pid) => scan::describe(pid),
            None => sbt_in(&self.root),
        }
    }

    /// Waits for the server that `old` was connected to. The caller sets the limit.
    pub async fn await_reboot(&mut self, old: &Client) -> Result<Arc<Client>> {
        loop {
            sleep(POLL_INTERVAL).await;
            if self.announced().is_some_and(|announced| announced != old.endpoint.announced) {
                match self.attach().await {
                    Err(AttachError::NotRunning) => {}
                    attached => return Ok(attached?),
                }
            }
            if self.process(old).is_none() {
                ensure!(old.is_ours, "sbt exited during the reboot. Its terminal shows why.");
                bail!(BootFailure::Exited);
            }
        }
    }

    /// Returns whether the server has gone. The next call must not take a dying JVM for one that is booting.
    pub async fn await_shutdown(&mut self, old: &Client) -> bool {
        let has_gone = async {
            while self.process(old).is_some() && (!old.is_ours || self.announced().is_some()) {
                sleep(POLL_INTERVAL).await;
            }
        };
        if timeout(SHUTDOWN_LIMIT, has_gone).await.is_err() {
            return self.announced().is_none();
        }
        self.end_own(false).await;
        true
    }

    /// When the server that `active.json` names was announced.
    fn announced(&self) -> Option<SystemTime> {
        Some(discovery::discover(&self.root).ok()?.announced)
    }

    async fn attach(&mut self) -> Result<Arc<Client>, AttachError> {
        if let Some(error @ AttachError::OtherTree(_, announced)) = &self.last_error
            && self.announced() == Some(*announced)
        {
            return Err(error.clone());
        }
        let mut client = Client::attach(&self.root).await.inspect_err(|error| self.last_error = Some(error.clone()))?;
        // Over TCP nothing names the server's process, and ours is assumed.
        let peer = client.connection.peer;
        client.is_ours = self.own.running().is_some_and(|child| peer.is_none_or(|pid| child.tree.contains(pid)));
        if client.is_ours && !self.is_ours() {
            self.started = Some(client.version.clone());
        }
        Ok(self.client.insert(Arc::new(client)).clone())
    }

    fn explain_absence(&self, error: &AttachError) -> String {
        let reason = if matches!(error, AttachError::OtherTree(..)) { format!(" ({error})") } else { String::new() };
        let advice = match sbt_in(&self.root) {
            Some(ProcessInfo { pid, .. }) => format!(
                "An sbt there (process {pid}) has announced no server. If it is booting, call again shortly. \
                 If it is at a prompt, or project/target was deleted, the user has to restart it."
            ),
            None => format!(
                "Start it in a terminal and leave it open: `{}`. Or run sbt-mcp with --autostart.",
                start_line(&self.config, &self.root)
            ),
        };
        format!("sbt server is not running in {}{reason}. {advice}", self.root.display())
    }
}
