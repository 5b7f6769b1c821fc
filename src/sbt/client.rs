//! A connection to the server that `active.json` names: it runs commands, and asks what need not wait in sbt's queue.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::{
    connection::{Connection, REQUEST_DEADLINE, RequestError},
    dialect::Dialect,
    discovery::{self, DiscoveryError, Endpoint, file_path},
    disk::{Evaluation, log::Logs},
    exec::Request,
    execution::Execution,
    message::parse,
};
use crate::{
    process::scan,
    project::Project,
    project::{
        declared_version,
        graph::{Folder, Part, Unit},
    },
    wire::sbt::*,
};

const INVALID_REQUEST: i64 = -32600;

pub struct Client {
    pub connection: Connection,
    pub endpoint: Endpoint,
    pub version: String,
    pub dialect: Dialect,
    pub logs: Logs,
    /// This process started the server.
    pub is_ours: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AttachError {
    /// Nothing is announced, or nothing listens there.
    #[error("sbt server is not running")]
    NotRunning,
    #[error("project/target/active.json was copied from {}, and names the server of that folder", .1.display())]
    OtherTree(Box<Endpoint>, PathBuf),
    #[error("The sbt server does not say which folder it serves, so it may be another checkout's. Restart it here.")]
    UnknownTree,
    #[error(transparent)]
    Refused(DiscoveryError),
    #[error(
        "Permission denied on sbt's socket. Run sbt-mcp as the user who runs sbt, and outside any sandbox that \
         blocks sockets."
    )]
    Forbidden,
    #[error("sbt is running, but {0}. Look at its terminal, and restart it if it is stuck.")]
    Unresponsive(RequestError),
}

impl Client {
    pub async fn attach(root: &Path) -> Result<Self, AttachError> {
        let endpoint = discovery::discover(root)?;
        endpoint.token()?;
        let connecting = timeout(REQUEST_DEADLINE, Connection::connect(&endpoint.address));
        let connection = connecting.await.map_err(|_| RequestError::Silent)?.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => AttachError::Forbidden,
            // The queue of waiting connections is full, so a server is there.
            io::ErrorKind::WouldBlock => RequestError::Silent.into(),
            _ => AttachError::NotRunning,
        })?;
        initialize(&connection, &endpoint).await?;

        let version = setting(&connection, "{.}/sbtVersion");
        let base = setting(&connection, "{.}/baseDirectory");
        let version = version.await?.or_else(|| declared_version(root)).unwrap_or_default();
        let working_directory = || scan::describe(connection.peer?)?.directory;
        let base =
            base.await?.as_deref().and_then(real_path).or_else(working_directory).ok_or(AttachError::UnknownTree)?;
        // After `reload plugins` the base is the `project` folder.
        if !base.strip_prefix(root).is_ok_and(|rest| rest.iter().all(|folder| folder == "project")) {
            return Err(AttachError::OtherTree(endpoint.into(), base));
        }
        let dialect = Dialect::of(&version);
        let client = Self { connection, endpoint, version, dialect, logs: Logs::new(root, dialect), is_ours: false };
        if dialect.has_console() {
            client.attach_console().await?;
        }
        Ok(client)
    }

    pub fn exec(self: &Arc<Self>, request: Request) -> Execution {
        Execution::start(self.clone(), request)
    }

    /// Whether the server answers a request in time. A closed connection is for the exec to report.
    pub(super) fn ping(&self) -> impl Future<Output = bool> + use<> {
        let reply = setting(&self.connection, "{.}/sbtVersion");
        async { !matches!(reply.await, Err(RequestError::Silent)) }
    }

    /// An early attach can get lost.
    async fn attach_console(&self) -> Result<(), RequestError> {
        let attach = || self.connection.request::<method::Attach>(AttachParams { interactive: false });
        let first = attach();
        tokio::pin!(first);
        if let Ok(reply) = timeout(Duration::from_secs(1), &mut first).await {
            return reply.map(drop);
        }
        tokio::select! {
            reply = first => reply.map(drop),
            reply = attach() => reply.map(drop),
        }
    }

    pub async fn evaluation(&self) -> Result<Evaluation, RequestError> {
        let folder = setting(&self.connection, "{.}/taskTemporaryDirectory").await?;
        Ok(Evaluation::of(folder.as_deref().and_then(file_path)))
    }

    /// Empty where sbt cannot list them.
    pub async fn projects(&self) -> Result<Vec<Project>, RequestError> {
        let ids = self.completions("project ").await?.unwrap_or_default();
        let mut asked = Vec::new();
        for id in ids.into_iter().filter(|id| id.starts_with(char::is_alphabetic)) {
            let base = setting(&self.connection, &format!("{id}/baseDirectory"));
            let reports_key = match self.dialect.has_shared_target() {
                true => format!("{id}/moduleName"),
                false => self.dialect.setting_key(&id, "Test", "target"),
            };
            asked.push((id, base, setting(&self.connection, &reports_key)));
        }
        let mut projects = Vec::new();
        for (id, base, reports) in asked {
            let Some(base) = base.await?.as_deref().and_then(real_path) else { continue };
            projects.push(match reports.await? {
                module if self.dialect.has_shared_target() => Project { id, base, test_target: None, module },
                target => Project { id, base, test_target: target.as_deref().and_then(real_path), module: None },
            });
        }
        projects.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(projects)
    }

    /// Each project's Scala version.
    pub async fn scala_versions(&self, projects: &[Project]) -> Result<BTreeMap<String, String>, RequestError> {
        let ask = |project: &Project| setting(&self.connection, &format!("{}/scalaVersion", project.id));
        let asked: Vec<_> = projects.iter().map(ask).collect();
        let mut versions = BTreeMap::new();
        for (project, version) in projects.iter().zip(asked) {
            versions.extend(version.await?.map(|version| (project.id.clone(), version)));
        }
        Ok(versions)
    }

    /// A project's source and resource folders. `None` unless sbt gives them all.
    pub async fn folders(&self, project: &str) -> Option<Vec<Folder>> {
        let mut asked = Vec::new();
        for part in [Part::Main, Part::Test] {
            for (key, has_sources) in [("unmanagedSourceDirectories", true), ("unmanagedResourceDirectories", false)] {
                let key = self.dialect.setting_key(project, part.configuration(), key);
                asked.push((part, has_sources, value::<Vec<SettingValue>>(&self.connection, &key)));
            }
        }
        let mut folders = Vec::new();
        for (part, has_sources, uris) in asked {
            for uri in uris.await.ok()?? {
                folders.push(Folder { path: real_path(&text(uri))?, part, has_sources });
            }
        }
        Some(folders)
    }

    /// Whether a unit may have this setting. sbt cannot give the value of a plugin's key, but says so in other words.
    pub async fn may_define(&self, unit: &Unit, name: &str) -> Result<bool, RequestError> {
        let setting = self.dialect.setting_key(&unit.project, unit.part.configuration(), name);
        match self.connection.request::<method::Setting>(SettingQuery { setting }).await {
            Err(RequestError::Rejected(error)) => {
                Ok(!error.message.starts_with("Key ") && !error.message.contains("Not a valid key"))
            }
            other => unless_rejected(other).map(|_| true),
        }
    }

    pub async fn initial_commands(&self, project: &str, configuration: &str) -> Result<Option<String>, RequestError> {
        setting(&self.connection, &self.dialect.setting_key(project, configuration, "console/initialCommands")).await
    }

    /// The suites in a scope such as `core/` as of its last compile, even while sbt is busy. Empty if it cannot say.
    pub async fn suites(&self, scope: &str) -> Vec<String> {
        let mut names = self.completions(&format!("{scope}testOnly ")).await.ok().flatten().unwrap_or_default();
        names.retain(|name| name.starts_with(|c: char| c.is_alphanumeric() || c == '_'));
        names
    }

    /// What can follow `query`, or `None` where sbt cannot say.
    async fn completions(&self, query: &str) -> Result<Option<Vec<String>>, RequestError> {
        if !self.dialect.can_complete() {
            return Ok(None);
        }
        let reply = self.connection.request::<method::Completion>(CompletionParams { query: query.into() }).await;
        let words = |items: Vec<String>| {
            items.iter().filter_map(|item| Some(item.strip_prefix(query)?.trim().into())).collect()
        };
        Ok(unless_rejected(reply)?.map(|result| words(result.items)))
    }
}

/// A token is good for one use, so another client may spend the one that we read.
async fn initialize(connection: &Connection, endpoint: &Endpoint) -> Result<(), AttachError> {
    let mut attempts = 0;
    loop {
        let options = InitializationOptions {
            skip_analysis: true,
            can_work: Some(true),
            subscribe_to_all: Some(false),
            token: endpoint.token()?,
        };
        match connection.request::<method::Initialize>(InitializeParams { initialization_options: options }).await {
            Err(RequestError::Rejected(error)) if error.code == INVALID_REQUEST && attempts < 3 => attempts += 1,
            other => return Ok(other.map(drop)?),
        }
    }
}

/// `None` if sbt has no such setting, or gives it in another form.
fn value<T: DeserializeOwned>(
    connection: &Connection,
    key: &str,
) -> impl Future<Output = Result<Option<T>, RequestError>> + use<T> {
    let reply = connection.request::<method::Setting>(SettingQuery { setting: key.into() });
    async { Ok(unless_rejected(reply.await)?.and_then(|result| parse(result.value))) }
}

/// A setting whose value is text or a file.
fn setting(connection: &Connection, key: &str) -> impl Future<Output = Result<Option<String>, RequestError>> + use<> {
    let reply = value(connection, key);
    async { Ok(reply.await?.map(text)) }
}

fn text((SettingValue::Text(text) | SettingValue::HashedFile { first: text }): SettingValue) -> String {
    text
}

fn unless_rejected<T>(reply: Result<T, RequestError>) -> Result<Option<T>, RequestError> {
    match reply {
        Err(RequestError::Rejected(_) | RequestError::Unreadable) => Ok(None),
        other => other.map(Some),
    }
}

fn real_path(uri: &str) -> Option<PathBuf> {
    file_path(uri).map(|path| fs::canonicalize(&path).unwrap_or(path))
}

impl AttachError {
    pub fn means_no_server(&self) -> bool {
        matches!(self, Self::NotRunning | Self::OtherTree(..))
    }
}

impl From<DiscoveryError> for AttachError {
    fn from(error: DiscoveryError) -> Self {
        if matches!(error, DiscoveryError::Absent) { Self::NotRunning } else { Self::Refused(error) }
    }
}

impl From<RequestError> for AttachError {
    /// A server that closes the connection during the handshake is on its way out.
    fn from(error: RequestError) -> Self {
        if matches!(error, RequestError::Closed) { Self::NotRunning } else { Self::Unresponsive(error) }
    }
}
