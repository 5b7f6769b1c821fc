//! What lasts between the calls to one build: the connection, and what we know of the server behind it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::time::{sleep, timeout};

use super::{
    Halt,
    definition::Definition,
    launch::{self, OwnServer},
    record::Record,
    server::{AttachError, Server},
    understudy::Understudy,
};
use crate::{
    config::Config,
    run::Run,
    sbt::{
        discovery::{self, Endpoint},
        exec::{Action, Exec, Kind, Request},
        message,
    },
};

/// sbt's own `shutdown` takes half a second, and removes `active.json`.
const POLITE_GRACE: Duration = Duration::from_millis(1500);

pub struct Session {
    pub root: PathBuf,
    pub config: Arc<Config>,
    pub own_server: OwnServer,
    pub record: Record,
    pub server: Option<Arc<Server>>,
    /// The id of our latest exec, and sbt's current project after it.
    pub last_seen: Option<(String, String)>,
    /// A copied `active.json` and the tree that it serves, so that we disturb that server only once.
    foreign: Option<(Box<Endpoint>, PathBuf)>,
}

impl Session {
    pub fn new(root: &Path, config: Arc<Config>, own_server: OwnServer) -> Self {
        Self {
            root: root.to_owned(),
            config,
            own_server,
            record: Record::default(),
            server: None,
            last_seen: None,
            foreign: None,
        }
    }

    pub async fn connect(&mut self, run: &Run, may_start: bool) -> Result<Arc<Server>, Halt> {
        if let Some(server) = self.server.clone().filter(|server| server.connection.is_open()) {
            return Ok(server);
        }
        self.server = None;
        let server = match self.attach().await {
            Ok(server) => server,
            Err(AttachError::NotRunning | AttachError::OtherTree(..)) if may_start && self.config.autostart => {
                let server = self.boot(run).await?;
                if self.own_server.behind(&server).is_some() {
                    run.note(format!("Started sbt {} first. It stays up until sbt-mcp exits.", server.version));
                }
                server
            }
            Err(error @ (AttachError::NotRunning | AttachError::OtherTree(..))) => {
                return Err(self.not_running(&error).await);
            }
            Err(error) => return Err(Halt::not_run(error)),
        };
        Ok(self.server.insert(Arc::new(server)).clone())
    }

    pub async fn attach(&mut self) -> Result<Server, AttachError> {
        let unchanged =
            |(endpoint, _): &(Box<Endpoint>, _)| discovery::discover(&self.root).is_ok_and(|now| now == **endpoint);
        if let Some((endpoint, tree)) = self.foreign.clone().filter(unchanged) {
            return Err(AttachError::OtherTree(endpoint, tree));
        }
        let attached = Server::attach(&self.root).await;
        if let Err(AttachError::OtherTree(endpoint, tree)) = &attached {
            self.foreign = Some((endpoint.clone(), tree.clone()));
        }
        attached
    }

    async fn not_running(&self, error: &AttachError) -> Halt {
        let reason = if matches!(error, AttachError::OtherTree(..)) { format!(" ({error})") } else { String::new() };
        let advice = match launch::other_sbt(&self.root).await {
            Some(pid) => format!(
                "An sbt there (process {pid}) has announced no server. If it is booting, call again shortly. \
                 If it is at a prompt, or project/target was deleted, the user has to restart it."
            ),
            None => format!(
                "Start it in a terminal and leave it open: `{}`. Or run sbt-mcp with --autostart.",
                launch::start_line(&self.config, &self.root)
            ),
        };
        Halt::not_run(format!("sbt server is not running in {}{reason}. {advice}", self.root.display()))
    }

    /// The last thing that we do with an idle server.
    pub async fn leave(&mut self) {
        let Some(server) = self.server.clone().filter(|server| server.connection.is_open()) else { return };
        match self.own_server.behind(&server) {
            Some(child) if server.connection.peer.is_some() => {
                server.connection.send(message::exec(&message::new_id(), server.dialect.shutdown_command()));
                let _ = timeout(POLITE_GRACE, child.tree.exited()).await;
            }
            Some(_) => {}
            None => self.preempt_reload(&server).await,
        }
    }

    /// A disconnect sets off sbt's automatic reload, whose failure prompts where nobody looks. Ours does not prompt.
    async fn preempt_reload(&self, server: &Server) {
        let Some(known) = self.record.broken.as_ref().or(self.record.loaded.as_ref()) else { return };
        let definition = Definition::scan(&self.root, &self.record.projects);
        let is_safe = !server.dialect.can_preempt_reload() || server.dialect.reloads_by_default();
        if is_safe || definition.differences(known).is_empty() || !definition.may_auto_reload() {
            return;
        }
        let request = Request::new(server.dialect.load_commands(""), Kind::Load);
        Understudy::engage(server, &request).into_iter().for_each(Understudy::leave_in_charge);
        let mut exec = Exec::start(server.dialect, request);
        while let Some(Action::Send(message)) = exec.poll_action() {
            server.connection.send(message);
        }
        // The connection's own task does the writing.
        sleep(Duration::from_millis(5)).await;
    }
}
