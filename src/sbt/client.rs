//! A connection to the server that `active.json` names, and the questions that need not wait in sbt's queue.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use super::{
    connection::{Connection, REQUEST_DEADLINE, RequestError},
    dialect::Dialect,
    discovery::{self, AttachError, Endpoint, file_path, real_path},
    logs::Logs,
    message::parse,
};
use crate::{
    process::scan,
    project::{Project, declared_version},
    wire::sbt::*,
};

const INVALID_REQUEST: i64 = -32600;
/// The pause before a request is sent again.
const REPEAT_DELAY: Duration = Duration::from_secs(1);

pub struct Client {
    pub connection: Connection,
    pub endpoint: Endpoint,
    pub version: String,
    pub dialect: Dialect,
    pub logs: Logs,
    /// This process started the server.
    pub is_ours: bool,
}

impl Client {
    pub async fn attach(root: &Path) -> Result<Self, AttachError> {
        let endpoint = discovery::discover(root)?;
        // A foreign token file is refused before there is any traffic.
        endpoint.token()?;
        let connecting = timeout(REQUEST_DEADLINE, Connection::connect(&endpoint.address));
        let connection = connecting.await.map_err(|_| RequestError::Silent)?.map_err(|error| {
            match error.kind() {
            io::ErrorKind::PermissionDenied => AttachError::Barred(
                "Permission denied on sbt's socket. Run sbt-mcp as the user who runs sbt, and outside any sandbox that \
                 blocks sockets.".into()),
            // The queue of waiting connections is full, so a server is there.
            io::ErrorKind::WouldBlock => RequestError::Silent.into(),
            _ => AttachError::NotRunning,
        }
        })?;
        initialize(&connection, &endpoint).await?;

        let version = setting(&connection, "{.}/sbtVersion");
        let base = setting(&connection, "{.}/baseDirectory");
        let version = version.await?.or_else(|| declared_version(root)).unwrap_or_default();
        let working_directory = || scan::describe(connection.peer?)?.directory;
        let base = base.await?.as_deref().and_then(real_path).or_else(working_directory).ok_or(AttachError::Barred(
            "The sbt server does not say which folder it serves, so it may be another checkout's. Restart it here."
                .into(),
        ))?;
        // After `reload plugins` the base is the `project` folder.
        if !base.strip_prefix(root).is_ok_and(|rest| rest.iter().all(|folder| folder == "project")) {
            return Err(AttachError::OtherTree(base, endpoint.announced));
        }
        let dialect = Dialect::of(&version);
        if !dialect.is_legacy() {
            attach_console(&connection).await?;
        }
        Ok(Self { connection, endpoint, version, dialect, logs: Logs::new(root, dialect), is_ours: false })
    }

    /// Asks again and again, until the server does not answer in time. A closed connection is for the exec to report.
    pub(super) async fn until_frozen(&self) {
        loop {
            sleep(REPEAT_DELAY).await;
            if let Err(RequestError::Silent) = self.setting("{.}/sbtVersion").await {
                return;
            }
        }
    }

    /// Names the evaluation of the build's settings that is in force. It is the path of a folder that sbt makes anew at
    /// each load, `set` and `++`.
    pub async fn evaluation(&self) -> Result<Option<PathBuf>, RequestError> {
        Ok(setting(&self.connection, "{.}/taskTemporaryDirectory").await?.as_deref().and_then(file_path))
    }

    /// Empty where sbt cannot list them.
    pub async fn projects(&self) -> Result<Vec<Project>, RequestError> {
        let mut ids = self.completions("project ").await?;
        ids.sort();
        // All requests are sent before the first reply is awaited.
        let ask = |id: &String| {
            let test_target = self.dialect.setting_key(id, "Test", "target");
            [format!("{id}/baseDirectory"), test_target, format!("{id}/scalaVersion")].map(|key| self.setting(&key))
        };
        let replies: Vec<_> = ids.iter().map(ask).collect();
        let mut projects = Vec::new();
        for (id, [base, test_target, scala]) in ids.into_iter().zip(replies) {
            let Some(base) = base.await?.as_deref().and_then(real_path) else { continue };
            let test_target = test_target.await?.as_deref().and_then(real_path);
            projects.push(Project { id, base, test_target, scala: scala.await?.unwrap_or_default() });
        }
        Ok(projects)
    }

    /// A setting whose value is text or a file.
    pub fn setting(&self, key: &str) -> impl Future<Output = Result<Option<String>, RequestError>> + use<> {
        setting(&self.connection, key)
    }

    /// A setting whose value is a list of folders, as the build spells them. `None` unless sbt gives them all.
    pub fn folders(
        &self,
        project: &str,
        configuration: &str,
        key: &str,
    ) -> impl Future<Output = Option<Vec<PathBuf>>> + use<> {
        let reply = value::<Vec<_>>(&self.connection, &self.dialect.setting_key(project, configuration, key));
        async { reply.await.ok()??.into_iter().map(|uri| file_path(&text(uri))).collect() }
    }

    /// The suites in a scope such as `core/` as of its last compile, even while sbt is busy. Empty if it cannot say.
    pub async fn suites(&self, scope: &str) -> Vec<String> {
        self.completions(&format!("{scope}testOnly ")).await.unwrap_or_default()
    }

    /// The names that can follow `query`.
    async fn completions(&self, query: &str) -> Result<Vec<String>, RequestError> {
        if self.dialect == Dialect::Early {
            return Ok(Vec::new());
        }
        let reply = self.connection.request::<method::Completion>(CompletionParams { query: query.into() }).await;
        let items = unless_rejected(reply)?.map(|result| result.items).unwrap_or_default();
        let words = items.iter().filter_map(|item| item.strip_prefix(query)).map(str::trim);
        Ok(words.filter(|word| word.starts_with(|c: char| c.is_alphanumeric() || c == '_')).map(String::from).collect())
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

/// An early attach can get lost, so a second one follows.
async fn attach_console(connection: &Connection) -> Result<(), RequestError> {
    let attach = || connection.request::<method::Attach>(AttachParams { interactive: false });
    tokio::select! {
        reply = attach() => reply.map(drop),
        reply = async { sleep(REPEAT_DELAY).await; attach().await } => reply.map(drop),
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

impl From<RequestError> for AttachError {
    /// A server that closes the connection during the handshake is on its way out.
    fn from(error: RequestError) -> Self {
        if matches!(error, RequestError::Closed) { Self::NotRunning } else { Self::Unresponsive(error.to_string()) }
    }
}
