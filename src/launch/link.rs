//! The connection to a build's server: found, or made by starting one.

use std::{
    fs::TryLockError,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::time::{sleep, timeout};

use super::{
    launcher::{NoLauncher, launcher, sbt_in, start_line},
    own::OwnSlot,
};
use crate::{
    config::Config,
    files::inode,
    log::{clip, store},
    process::scan::{self, ProcessInfo},
    sbt::{
        client::{AttachError, Client},
        discovery::{self, Endpoint},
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
    root_inode: Option<u64>,
    client: Option<Arc<Client>>,
    /// Our child has answered before, so it is not merely booting.
    own_has_served: bool,
    /// A copied `active.json` and the tree that it serves, so that we disturb that server only once.
    foreign: Option<(Box<Endpoint>, PathBuf)>,
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error(
        "sbt server is not running in {0}{1}. Start it in a terminal and leave it open: `{2}`. Or run sbt-mcp with --autostart."
    )]
    NotRunning(PathBuf, String, String),
    #[error(
        "sbt server is not running in {0}{1}. An sbt there (process {2}) has announced no server. If it is booting, \
         call again shortly. If it is at a prompt, or project/target was deleted, the user has to restart it."
    )]
    Unannounced(PathBuf, String, i32),
    #[error(
        "sbt server is not running: waited {0} s for {1}, and will not start a second one. \
         That sbt may be at a prompt or in batch mode: look at its terminal, or end it."
    )]
    Obstructed(u64, String),
    #[error(transparent)]
    NoLauncher(#[from] NoLauncher),
    #[error("Cannot start sbt: {0}.")]
    Spawn(#[from] io::Error),
    #[error("sbt exited while starting. Mend the cause and call again.")]
    Exited,
    #[error("sbt did not start within {0} s and was ended. Raise --autostart-timeout if it needs longer.")]
    TooSlow(u64),
    #[error("sbt exited during the reboot. Its terminal shows why.")]
    Gone,
}

impl Link {
    pub fn new(root: &Path, config: Arc<Config>, own: OwnSlot) -> Self {
        Self {
            root: root.to_owned(),
            config,
            own,
            started: None,
            root_inode: None,
            client: None,
            own_has_served: false,
            foreign: None,
        }
    }

    pub fn open_client(&self) -> Option<Arc<Client>> {
        self.client.clone().filter(|client| client.connection.is_open())
    }

    /// Whether the server that we were last connected to is one that we started.
    pub fn is_ours(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.is_ours)
    }

    /// It can be dropped at any time: a boot goes on, and the next call waits for it.
    pub async fn connect(&mut self, may_start: bool, progress: impl Fn(String)) -> Result<Arc<Client>, LinkError> {
        let root_inode = inode(&self.root);
        if std::mem::replace(&mut self.root_inode, root_inode) != root_inode {
            self.end_own(false).await;
        }
        if let Some(client) = self.open_client() {
            return Ok(client);
        }
        let error = match self.attach().await {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        let is_ours_at_fault = matches!(error, AttachError::Unresponsive(_)) && self.own.running().is_some();
        if !error.means_no_server() && !is_ours_at_fault {
            return Err(error.into());
        }
        if self.own_has_served {
            self.end_own(false).await;
        }
        if !may_start || !self.config.autostart {
            return Err(self.not_running(&error));
        }
        self.boot(progress).await
    }

    /// Lets go of the server, and ends it if it is ours. With `restart`, the next is started but not waited for.
    pub async fn end_own(&mut self, restart: bool) {
        self.own.end().await;
        self.client.take().inspect(|client| client.connection.hang_up());
        self.own_has_served = false;
        if restart {
            let _ = timeout(POLL_INTERVAL, Box::pin(self.boot(drop))).await;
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
    pub async fn await_reboot(&mut self, old: &Client) -> Result<Arc<Client>, LinkError> {
        loop {
            sleep(POLL_INTERVAL).await;
            if discovery::discover(&self.root).is_ok_and(|now| now.announced != old.endpoint.announced) {
                match self.attach().await {
                    Err(AttachError::NotRunning) => {}
                    attached => return Ok(attached?),
                }
            }
            if self.process(old).is_none() {
                return Err(if old.is_ours { LinkError::Exited } else { LinkError::Gone });
            }
        }
    }

    /// Returns whether the server has gone. The next call must not take a dying JVM for one that is booting.
    pub async fn await_shutdown(&mut self, old: &Client) -> bool {
        let deadline = Instant::now() + SHUTDOWN_LIMIT;
        let is_announced = || discovery::discover(&self.root).is_ok();
        while self.process(old).is_some() && (!old.is_ours || is_announced()) {
            if Instant::now() >= deadline {
                return !is_announced();
            }
            sleep(POLL_INTERVAL).await;
        }
        self.end_own(false).await;
        true
    }

    async fn attach(&mut self) -> Result<Arc<Client>, AttachError> {
        self.client = None;
        if let Some((endpoint, tree)) = self.foreign.clone()
            && discovery::discover(&self.root).is_ok_and(|now| now == *endpoint)
        {
            return Err(AttachError::OtherTree(endpoint, tree));
        }
        let attached = Client::attach(&self.root).await;
        if let Err(AttachError::OtherTree(endpoint, tree)) = &attached {
            self.foreign = Some((endpoint.clone(), tree.clone()));
        }
        let mut client = attached?;
        // Over TCP nothing names the server's process, and ours is assumed.
        let peer = client.connection.peer;
        client.is_ours = self.own.running().is_some_and(|child| peer.is_none_or(|pid| child.tree.contains(pid)));
        if client.is_ours && !self.own_has_served {
            self.own_has_served = true;
            self.started = Some(client.version.clone());
        }
        Ok(self.client.insert(Arc::new(client)).clone())
    }

    /// Waits for a server to appear, and starts one unless somebody else is already at it.
    async fn boot(&mut self, progress: impl Fn(String)) -> Result<Arc<Client>, LinkError> {
        let limit = self.config.boot_timeout();
        let deadline = Instant::now() + limit;
        // Without a lock file, as on a full disk, the look at other processes has to do.
        let lock = store::create(&self.root, "start.lock").ok();
        let mut child = self.own.running();
        let mut obstacle = "another sbt-mcp to start sbt".to_owned();
        while Instant::now() < deadline {
            let has_lock = !lock.as_ref().is_some_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)));
            match self.attach().await {
                Err(error) if error.means_no_server() => {}
                Err(AttachError::Unresponsive(_)) if child.is_some() => {}
                attached => return Ok(attached?),
            }
            if child.take_if(|child| !child.tree.is_running()).is_some_and(|ended| !ended.found_other_server()) {
                return Err(LinkError::Exited);
            }
            if child.is_none() && has_lock {
                match sbt_in(&self.root) {
                    Some(other) => {
                        obstacle = format!("the sbt in this folder (process {}) to open its server", other.pid)
                    }
                    None => child = Some(self.own.spawn(launcher(&self.config, &self.root)?, &self.root)?),
                }
            }
            progress(match &child {
                Some(child) => format!("booting sbt {}", clip(&child.last_line(), 120)).trim_end().to_owned(),
                None => format!("waiting for {obstacle}"),
            });
            sleep(POLL_INTERVAL * if child.is_some() { 1 } else { 3 }).await;
        }
        if child.is_none() {
            return Err(LinkError::Obstructed(limit.as_secs(), obstacle));
        }
        self.end_own(false).await;
        Err(LinkError::TooSlow(limit.as_secs()))
    }

    fn not_running(&self, error: &AttachError) -> LinkError {
        let reason = if matches!(error, AttachError::OtherTree(..)) { format!(" ({error})") } else { String::new() };
        match sbt_in(&self.root) {
            Some(other) => LinkError::Unannounced(self.root.clone(), reason, other.pid),
            None => LinkError::NotRunning(self.root.clone(), reason, start_line(&self.config, &self.root)),
        }
    }
}
