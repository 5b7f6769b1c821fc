//! This machine: where the hosts keep their own files, and which sbt-mcp an entry can rely on.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::host::{Profile, UserFolder};

pub const PROGRAM: &str = "sbt-mcp";

/// All that `hosts` takes from its own process, so that tests can make one up.
#[derive(Clone)]
pub struct Machine {
    pub home: PathBuf,
    pub this_program: PathBuf,
    pub variables: HashMap<String, String>,
}

impl Machine {
    pub fn current() -> anyhow::Result<Self> {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Ok(Machine {
            home: resolved(&env::home_dir().context("cannot find the home folder: set HOME")?),
            this_program: env::current_exe().context("cannot find the path of sbt-mcp itself")?,
            variables: variables.filter(|(_, value)| !value.is_empty()).collect(),
        })
    }

    pub fn user_file(&self, profile: &Profile) -> PathBuf {
        self.folder(&profile.user_folder).join(profile.user_file)
    }

    /// Whether the host is on PATH or has left settings.
    pub fn has(&self, profile: &Profile) -> bool {
        let file = self.user_file(profile);
        self.which(Path::new(profile.program), &self.home).is_some()
            || file.exists()
            || file.parent().is_some_and(|folder| folder != self.home && folder.is_dir())
    }

    /// Leaves out the folders that `npx` and its like put on PATH for one command.
    pub fn which(&self, command: &Path, folder: &Path) -> Option<PathBuf> {
        let path = env::split_paths(self.variables.get("PATH").map_or("", String::as_str));
        let lasting = env::join_paths(path.filter(|folder| !folder.ends_with("node_modules/.bin"))).ok();
        which::which_in(command, lasting, folder).ok()
    }

    /// Where this program is copied to, if it runs from an npm package: that may be in a cache, which can be cleared.
    pub fn lasting_copy(&self) -> Option<PathBuf> {
        let is_in_package = self.this_program.iter().any(|name| name == "node_modules");
        let data = self.folder(&UserFolder(Some("XDG_DATA_HOME"), ".local/share"));
        is_in_package.then(|| data.join("sbt-mcp/bin").join(PROGRAM))
    }

    fn folder(&self, UserFolder(variable, default): &UserFolder) -> PathBuf {
        variable.and_then(|name| self.variables.get(name)).map_or_else(|| self.home.join(default), PathBuf::from)
    }
}

/// Follows links, so that two spellings of a folder compare equal. A missing path stays as it is.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}
