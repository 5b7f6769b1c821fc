//! What we know of one server's loaded build. It is cached on disk, so that other sbt-mcp processes know it too.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{
    definition::{Definition, Fingerprint},
    traces::{self, born_at},
};
use crate::{log::store, reports::Project, sbt::command::Aliases};

const FILE: &str = "build.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// When the server that this is about announced itself.
    pub server: Option<SystemTime>,
    pub epoch: Option<Epoch>,
    pub projects: Vec<Project>,
    /// The files as sbt loaded them, where that is known.
    pub loaded: Option<Fingerprint>,
    /// The files that our last load failed on.
    pub broken: Option<Fingerprint>,
    /// Absent until this epoch has been surveyed.
    pub survey: Option<Survey>,
    /// Each project's Scala version as the build sets it.
    pub default_scala: Option<BTreeMap<String, String>>,
    /// The Scala version in force, where it is not the build's.
    pub switched_scala: Option<String>,
    /// The `set` and `++` commands that we sent, which a load drops.
    pub settings: Vec<SessionSetting>,
}

/// One evaluation of the build's settings, known by traces that take two `stat` calls to check.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    pub folder: Option<PathBuf>,
    pub born: Option<SystemTime>,
    pub load_attempt: Option<SystemTime>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Survey {
    pub aliases: Aliases,
    /// The server keeps `println` and sbt's own messages from its clients.
    pub mute: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionSetting {
    pub line: String,
    /// The project that was current, which `set` applies to.
    pub project: Option<String>,
}

impl Record {
    /// A cache that is missing, unreadable or about another server is no loss: all in it can be found again.
    pub fn read(root: &Path, server: SystemTime) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(store::folder(root).join(FILE)).ok()?).ok()?;
        (record.server == Some(server)).then_some(record)
    }

    pub fn write(&self, root: &Path) {
        let _ = store::create(root, FILE).and_then(|mut file| file.write_all(&serde_json::to_vec(self)?));
    }

    pub fn is_current(&self, root: &Path) -> bool {
        self.epoch.as_ref().is_some_and(|epoch| epoch.born.is_some() && *epoch == Epoch::of(root, epoch.folder.clone()))
    }

    /// Why the build must be loaded again: the files that changed or may have. `None` if it need not be.
    pub fn staleness(&self, definition: &Definition) -> Option<Vec<PathBuf>> {
        let changed = match &self.loaded {
            Some(loaded) => definition.differences(loaded),
            None => definition.touched_since(self.loaded_no_earlier_than()),
        };
        (!changed.is_empty() || self.broken.is_some()).then_some(changed)
    }

    /// A time before which every edit is surely in force, for a load that we did not see.
    fn loaded_no_earlier_than(&self) -> SystemTime {
        let Some((epoch, announced)) = self.epoch.as_ref().zip(self.server) else { return SystemTime::UNIX_EPOCH };
        let boot = [epoch.load_attempt, epoch.born].into_iter().flatten().fold(announced, SystemTime::min);
        // A failed load deletes the folder, but a test run makes it again; `set` and `++` make one without a load.
        let born = epoch.born.filter(|born| traces::last_test_run(&self.projects).is_none_or(|tests| tests < *born));
        born.zip(epoch.load_attempt).map_or(boot, |(born, attempt)| born.min(attempt).max(boot))
    }
}

impl Epoch {
    pub fn of(root: &Path, folder: Option<PathBuf>) -> Self {
        Self { born: folder.as_deref().and_then(born_at), folder, load_attempt: traces::last_load_attempt(root) }
    }
}
