//! The folder `project/target/sbt-mcp`: private to its owner, disposable, and pruned by count and size.

use std::{
    cmp::Reverse,
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

pub const RUN_ID_LENGTH: usize = 5;
const KEPT_RUNS: usize = 50;
const KEPT_BYTES: u64 = 256 << 20;

/// It is under `project/target` because `clean` leaves that alone and git ignores it.
pub fn folder(root: &Path) -> PathBuf {
    root.join("project/target/sbt-mcp")
}

/// Opens a file of the folder for writing, and makes the folder if need be.
pub fn create(root: &Path, name: &str) -> io::Result<File> {
    let folder = folder(root);
    if !folder.is_dir() {
        fs::create_dir_all(root.join("project/target"))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    }
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(folder.join(name))
}

/// Each run's `ID.jsonl`: one line for its start and one for its result. Its text is in `ID.log`.
pub fn journals(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder(root)).into_iter().flatten().flatten().map(|entry| entry.path());
    // Pruning deletes these, so nothing that we did not name may be among them.
    paths.filter(|path| {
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
    let mut runs: Vec<_> =
        journals(root).map(|path| (fs::metadata(&path).and_then(|m| m.modified()).ok(), path)).collect();
    runs.sort_by_key(|(modified, _)| Reverse(*modified));
    let mut bytes = 0;
    for (rank, (_, journal)) in runs.iter().enumerate() {
        let log = journal.with_extension("log");
        bytes += fs::metadata(&log).map_or(0, |metadata| metadata.len());

        if (rank >= KEPT_RUNS || (bytes > KEPT_BYTES && rank > 0)) && !is_live(journal) {
            let _ = (fs::remove_file(log), fs::remove_file(journal));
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
