//! Reads `active.json` and the token file, and refuses any address but this machine's.

use std::{
    fs::{self, File},
    io::{self, Read},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::de::DeserializeOwned;
use url::Url;

use crate::wire::sbt::{PortFile, TokenFile};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Where `active.json` says that a server is. The file may be stale, or copied from another checkout.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub address: Address,
    /// Tells one server's life from the next.
    pub announced: SystemTime,
    file: PortFile,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Unix(PathBuf),
    Loopback(SocketAddr),
}

#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    /// No file, or one that is empty or half written.
    #[error("no server is announced")]
    Absent,
    #[error("Cannot read {0}: {1}. Run sbt-mcp as the user who runs sbt.")]
    Unreadable(PathBuf, io::Error),
    #[error(
        "Refused to connect: project/target/active.json names {0}, which is not a local socket or a loopback address. \
         Delete that file, and if the build sets `serverHost`, make it 127.0.0.1."
    )]
    NotLocal(String),
    #[error(
        "Refused to connect: project/target/active.json names {0}, which is not sbt's token file for this server. \
         Delete active.json and restart sbt."
    )]
    ForeignToken(String),
}

pub fn port_file(root: &Path) -> PathBuf {
    root.join("project/target/active.json")
}

pub fn discover(root: &Path) -> Result<Endpoint, DiscoveryError> {
    let path = port_file(root);
    let (file, announced) = read_json::<PortFile>(&path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => DiscoveryError::Unreadable(path, error),
        _ => DiscoveryError::Absent,
    })?;
    let address = address(&file.uri).ok_or_else(|| DiscoveryError::NotLocal(file.uri.clone()))?;
    Ok(Endpoint { address, announced, file })
}

/// Looks no name up, since that alone would be traffic.
fn address(uri: &str) -> Option<Address> {
    if let Some(path) = uri.strip_prefix("local://") {
        return Some(Address::Unix(path.into()));
    }
    let (host, port) = uri.strip_prefix("tcp://")?.rsplit_once(':')?;
    let ip: IpAddr = match host {
        "localhost" => Ipv4Addr::LOCALHOST.into(),
        _ => host.trim_matches(['[', ']']).parse().ok()?,
    };
    ip.is_loopback().then_some(Address::Loopback(SocketAddr::new(ip, port.parse().ok()?)))
}

impl Endpoint {
    /// The socket or the token file.
    pub fn server_file(&self) -> Option<&Path> {
        match &self.address {
            Address::Unix(socket) => Some(socket),
            Address::Loopback(_) => self.file.tokenfile_path.as_ref().map(Path::new),
        }
    }

    /// The current token. A checkout can ship any `active.json`, so no other file's content may leave through it.
    pub fn token(&self) -> Result<Option<String>, DiscoveryError> {
        let Some(name) = &self.file.tokenfile_path else { return Ok(None) };
        let foreign = || DiscoveryError::ForeignToken(name.clone());
        let path = match fs::canonicalize(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && name.ends_with("/token.json") => {
                return Err(DiscoveryError::Absent);
            }
            other => other.map_err(|_| foreign())?,
        };
        let ours = fs::metadata(&path).is_ok_and(|metadata| metadata.uid() == nix::unistd::geteuid().as_raw());
        if !ours || !path.ends_with("token.json") {
            return Err(foreign());
        }
        let (file, _) = read_json::<TokenFile>(&path).map_err(|_| foreign())?;
        if file.uri == self.file.uri { Ok(Some(file.token)) } else { Err(foreign()) }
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
            assert_eq!(address(uri), None, "{uri}");
        }
    }

    #[test]
    fn file_uris_are_decoded() {
        assert_eq!(file_path("file:/a%20b/値/"), Some("/a b/値".into()));
        assert_eq!(file_path("file:///a"), Some("/a".into()));
    }
}
