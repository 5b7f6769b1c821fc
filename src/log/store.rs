//! The folder `project/target/sbt-mcp`: private to its owner, disposable, and pruned by count and size.

use std::{
    cmp::Reverse,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::files::{entries, written_at};

pub const RUN_ID_LENGTH: usize = 5;
const KEPT_RUNS: usize = 50;
const KEPT_BYTES: u64 = 256 << 20;

/// It is under `project/target` because `clean` leaves that alone and git ignores it.
pub fn folder(root: &Path) -> PathBuf {
    root.join("project/target/sbt-mcp")
}

/// Opens a file of the folder for writing.
pub fn create(root: &Path, name: &str) -> io::Result<File> {
    create_at(&made_folder(root)?.join(name))
}

pub fn create_at(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// A folder for what a run's program needs. If we are killed, it is pruned with the run.
pub fn scratch(root: &Path, run: &str) -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix(run).rand_bytes(0).suffix(".files").tempdir_in(made_folder(root)?)
}

/// Saves state that processes share. A reader sees the old value or the new one, never part of either.
pub fn replace<T: Serialize>(root: &Path, name: &str, version: u32, value: &T) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(made_folder(root)?)?;
    file.write_all(&serde_json::to_vec(&Versioned { version, value })?)?;
    file.persist(folder(root).join(name))?;
    Ok(())
}

/// What `replace` saved, unless it is missing, unreadable or of another version.
pub fn read<T: DeserializeOwned>(root: &Path, name: &str, version: u32) -> Option<T> {
    let saved: Versioned<T> = serde_json::from_slice(&fs::read(folder(root).join(name)).ok()?).ok()?;
    (saved.version == version).then_some(saved.value)
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    value: T,
}

/// A checkout that was deleted is not made again.
fn made_folder(root: &Path) -> io::Result<PathBuf> {
    let folder = folder(root);
    if !folder.is_dir() && root.is_dir() {
        fs::create_dir_all(root.join("project/target"))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    }
    Ok(folder)
}

/// Each run's `ID.jsonl`: one line for its start and one for its result. Its text is in `ID.log`.
pub fn journals(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    // Pruning deletes these, so nothing that we did not name may be among them.
    entries(&folder(root)).filter(|path| {
        let id = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"));
        id.is_some_and(|id| id.len() == RUN_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    })
}

/// A run holds a lock on its journal, which even SIGKILL releases.
pub fn is_live(journal: &Path) -> bool {
    File::open(journal).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Deletes the oldest ended runs, of any process, beyond the limits. The newest always stays.
pub fn prune(root: &Path) {
    let mut newest_first: Vec<_> = journals(root).collect();
    newest_first.sort_by_cached_key(|journal| Reverse(written_at(journal)));
    let mut bytes = 0;
    for (rank, journal) in newest_first.iter().enumerate() {
        let files = ["log", "old", "problems", "jsonl"].map(|kind| journal.with_extension(kind));
        bytes += files.iter().flat_map(fs::metadata).map(|file| file.len()).sum::<u64>();
        if (rank >= KEPT_RUNS || (bytes > KEPT_BYTES && rank > 0)) && !is_live(journal) {
            let _ = fs::remove_dir_all(journal.with_extension("files"));
            let _ = files.map(fs::remove_file);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    fn add_run(root: &Path, age: u64, log_bytes: u64) -> File {
        create(root, &format!("{age:05}.log")).unwrap().set_len(log_bytes).unwrap();
        let journal = create(root, &format!("{age:05}.jsonl")).unwrap();
        journal.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        journal
    }

    #[test]
    fn old_runs_go_unless_they_are_live() {
        let root = tempfile::tempdir().unwrap();
        let runs: Vec<_> = (0..60).map(|age| add_run(root.path(), age, 1)).collect();
        runs[59].lock().unwrap();
        prune(root.path());
        assert_eq!(journals(root.path()).count(), KEPT_RUNS + 1);
        assert!(folder(root.path()).join("00059.log").exists() && !folder(root.path()).join("00050.log").exists());
    }

    #[test]
    fn large_runs_go_sooner() {
        let root = tempfile::tempdir().unwrap();
        (0..6).for_each(|age| drop(add_run(root.path(), age, KEPT_BYTES / 3)));
        prune(root.path());
        assert_eq!(journals(root.path()).count(), 3);
    }
}
