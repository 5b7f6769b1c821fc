//! The definition's files at one moment, and what has changed since an earlier one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::files::{born_at, changed_at, entries, written_at};

/// File times come from a clock that ticks this coarsely at worst.
pub const FILE_CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Every edit before this is in `hashes`.
    pub taken: SystemTime,
    /// Of each file's content, so that a file that was only touched costs no reload.
    pub hashes: BTreeMap<PathBuf, u64>,
}

impl Default for Fingerprint {
    fn default() -> Self {
        Self::empty(SystemTime::UNIX_EPOCH)
    }
}

impl Fingerprint {
    pub fn empty(taken: SystemTime) -> Self {
        Self { taken, hashes: BTreeMap::new() }
    }

    /// The files that were added, edited or deleted.
    pub fn differences(&self, earlier: &Fingerprint) -> Vec<PathBuf> {
        let paths: BTreeSet<_> = self.hashes.keys().chain(earlier.hashes.keys()).collect();
        paths.into_iter().filter(|path| self.hashes.get(*path) != earlier.hashes.get(*path)).cloned().collect()
    }

    /// The same for the files from just before a load, which may have brought to light projects with older files.
    pub fn differences_across_load(&self, before: &Fingerprint) -> Vec<PathBuf> {
        let mut paths = self.differences(before);
        paths.retain(|path| before.hashes.contains_key(path) || is_touched(path, before.taken));
        paths
    }

    /// For a load that we did not see, and that came after `known.taken`: what file times leave in doubt.
    /// `folders` are those in which a deleted file would have counted.
    pub fn doubts(&self, known: &Fingerprint, folders: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let since = known.taken;
        let written = self.hashes.keys().filter(|path| is_touched(path, since));
        let gone = known.hashes.keys().filter(|path| !path.exists() && is_touched(path, since));
        let emptied = folders.iter().filter(|folder| last_deletion(folder).is_some_and(|time| time >= since));
        written.chain(gone).chain(emptied).cloned().collect()
    }
}

/// A file that is gone is dated by the nearest folder that is not.
fn is_touched(path: &Path, since: SystemTime) -> bool {
    path.ancestors().find_map(changed_at).is_some_and(|changed| changed >= since)
}

/// When the folder last changed, if no entry that is still there accounts for it.
fn last_deletion(folder: &Path) -> Option<SystemTime> {
    let modified = written_at(folder)?;
    let arrival = |path: PathBuf| if path.is_dir() { born_at(&path) } else { changed_at(&path) };
    let mut arrivals = entries(folder).chain([folder.to_owned()]).filter_map(arrival);
    let is_explained = arrivals.any(|arrived| arrived + 2 * FILE_CLOCK_TICK >= modified);
    (!is_explained).then_some(modified)
}
