//! Small questions to the file system, where any failure means "nothing there".

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn changed_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok().as_ref().map(change_time)
}

/// The inode's change time, which unlike the modification time cannot be set, forward or back.
pub fn change_time(metadata: &fs::Metadata) -> SystemTime {
    let seconds = u64::try_from(metadata.ctime()).unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, u32::try_from(metadata.ctime_nsec()).unwrap_or(0))
}

/// Unlike the change time, this stays when only a file's mode or owner changes.
pub fn written_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

/// The standard library has no birth times with musl, which the released binary is built for.
#[cfg(target_os = "linux")]
pub fn born_at(path: &Path) -> Option<SystemTime> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let birth = statx(CWD, path, AtFlags::empty(), StatxFlags::BTIME).ok()?.stx_btime;
    // A file system that keeps none leaves it at zero.
    let seconds = u64::try_from(birth.tv_sec).ok().filter(|seconds| *seconds > 0)?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, birth.tv_nsec))
}

#[cfg(not(target_os = "linux"))]
pub fn born_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.created().ok()
}

/// Tells a folder from one that took its name. A process that works in the old one keeps its number from reuse.
pub fn inode(path: &Path) -> Option<u64> {
    Some(fs::metadata(path).ok()?.ino())
}

/// The paths below `folder` that match a glob.
pub fn matching(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).into_iter().flatten().flatten()
}
