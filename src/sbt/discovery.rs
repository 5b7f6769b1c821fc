//! Reads `active.json` and the token file, and refuses any address but this machine's.

use std::{
    fs::{self, File},
    io::{self, Read},
    net::SocketAddr,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::de::DeserializeOwned;
use url::Url;

use crate::wire::sbt::{PortFile, TokenFile};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Where `active.json` says that a server is. The file may be stale, or copied from another checkout.
pub struct Endpoint {
    pub address: Address,
    /// Tells one server's life from the next.
    pub announced: SystemTime,
    file: PortFile,
}

pub enum Address {
    Unix(PathBuf),
    Loopback(SocketAddr),
}

/// Why there is no connection to the build's server.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AttachError {
    /// `active.json` is missing or half written, or nothing listens where it says.
    #[error("sbt server is not running")]
    NotRunning,
    /// With the time of that announcement.
    #[error("project/target/active.json was copied from {0}, and names the server of that folder")]
    OtherTree(PathBuf, SystemTime),
    #[error("sbt is running, but {0}. Look at its terminal, and restart it if it is stuck.")]
    Unresponsive(String),
    /// A server may well be there, and the message says what the user has to mend.
    #[error("{0}")]
    Barred(String),
}

impl AttachError {
    pub fn means_no_server(&self) -> bool {
        matches!(self, Self::NotRunning | Self::OtherTree(..))
    }
}

pub fn discover(root: &Path) -> Result<Endpoint, AttachError> {
    let path = root.join("project/target/active.json");
    let (file, announced) = read_json::<PortFile>(&path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => AttachError::Barred(format!(
            "Cannot read {}: {error}. Run sbt-mcp as the user who runs sbt.",
            path.display()
        )),
        _ => AttachError::NotRunning,
    })?;
    let address = address(&file.uri).ok_or(AttachError::Barred(format!(
        "Refused to connect: project/target/active.json names {}, which is not a local socket or a loopback address. \
         Delete that file, and if the build sets `serverHost`, make it 127.0.0.1.",
        file.uri
    )))?;
    Ok(Endpoint { address, announced, file })
}

/// Looks no name up, since that alone would be traffic.
fn address(uri: &str) -> Option<Address> {
    if let Some(path) = uri.strip_prefix("local://") {
        return Some(Address::Unix(path.into()));
    }
    let (host, port) = uri.strip_prefix("tcp://")?.rsplit_once(':')?;
    let ip = if host == "localhost" { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
    let address = SocketAddr::new(ip.parse().ok()?, port.parse().ok()?);
    address.ip().is_loopback().then_some(Address::Loopback(address))
}

impl Endpoint {
    /// The socket or the token file.
    pub fn server_file(&self) -> Option<&Path> {
        match &self.address {
            Address::Unix(socket) => Some(socket),
            Address::Loopback(_) => self.file.tokenfile_path.as_ref().map(Path::new),
        }
    }

    /// The current token, if the server wants one.
    pub fn token(&self) -> Result<Option<String>, AttachError> {
        let Some(name) = &self.file.tokenfile_path else { return Ok(None) };
        match self.read_token(name) {
            // The file goes with its server.
            None if name.ends_with("/token.json") && !Path::new(name).exists() => Err(AttachError::NotRunning),
            None => Err(AttachError::Barred(format!(
                "Refused to connect: project/target/active.json names {name}, which is not sbt's token file for this \
                 server. Delete active.json and restart sbt."
            ))),
            token => Ok(token),
        }
    }

    /// A checkout can ship any `active.json`, so no other file's content may leave through it.
    fn read_token(&self, name: &str) -> Option<String> {
        let path = fs::canonicalize(name).ok()?;
        if !path.ends_with("token.json") || path.metadata().ok()?.uid() != nix::unistd::geteuid().as_raw() {
            return None;
        }
        let (file, _) = read_json::<TokenFile>(&path).ok()?;
        (file.uri == self.file.uri).then_some(file.token)
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<(T, SystemTime)> {
    let metadata = fs::metadata(path)?;
    // Opening a named pipe would wait for ever.
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let text = io::read_to_string(File::open(path)?.take(MAX_FILE_BYTES))?;
    Ok((serde_json::from_str(&text)?, metadata.modified()?))
}

/// The path in a `file:` URI, which is how sbt sends every file.
pub fn file_path(uri: &str) -> Option<PathBuf> {
    Some(Url::parse(uri).ok()?.to_file_path().ok()?.components().collect())
}

/// The same, with its links resolved if it exists.
pub fn real_path(uri: &str) -> Option<PathBuf> {
    file_path(uri).map(|path| fs::canonicalize(&path).unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_an_address() {
        for uri in ["local:///a b/sock", "tcp://127.0.0.1:5001", "tcp://localhost:1", "tcp://[::1]:5001"] {
            assert!(address(uri).is_some(), "{uri}");
        }
        let others =
            ["tcp://192.0.2.1:1", "tcp://0.0.0.0:1", "tcp://127.0.0.1.invalid:1", "tcp://127.0.0.1:1@a.invalid:1"];
        for uri in others.into_iter().chain(["tcp://127.0.0.1", "http://127.0.0.1:1", ""]) {
            assert!(address(uri).is_none(), "{uri}");
        }
    }

    #[test]
    fn file_uris_are_decoded() {
        assert_eq!(file_path("file:/a%20b/値/"), Some("/a b/値".into()));
        assert_eq!(file_path("file:///a"), Some("/a".into()));
    }
}
