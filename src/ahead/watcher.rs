//! Notices edits to the source files under some folders.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    statfs::statfs,
};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use walkdir::WalkDir;

use crate::files::changed_at;

/// The most that macOS allows, whatever its hard limit says.
const OPEN_FILES: u64 = 10_240;

/// Watches those of `folders` that exist now, until the result is dropped. The error says why it cannot.
pub fn watch(folders: &[PathBuf], on_edit: impl Fn() + Send + 'static) -> Result<RecommendedWatcher, String> {
    // On macOS, notify takes no more folders than a twelfth of this limit, which is 256 by default.
    if let Ok((soft @ ..OPEN_FILES, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, OPEN_FILES.clamp(soft, hard), hard);
    }
    let on_event = move |event: notify::Result<Event>| {
        // A name with no extension may be a folder that has come or gone, and has to be watched anew.
        if event.is_ok_and(|event| event.paths.iter().any(|path| is_source(path) || path.extension().is_none())) {
            on_edit();
        }
    };
    let config = Config::default().with_event_kinds(EventKindMask::CORE - EventKindMask::MODIFY_META);
    let mut watcher = RecommendedWatcher::new(on_event, config).map_err(explain)?;
    for folder in folders.iter().filter(|folder| folder.exists()) {
        if is_network_disk(folder) {
            return Err(format!("{} is on a network disk, which does not report edits", folder.display()));
        }
        if let Err(error) = watcher.watch(folder, RecursiveMode::Recursive)
            && folder.exists()
        {
            return Err(explain(error));
        }
    }
    Ok(watcher)
}

/// A source that was saved since `time`. A deletion is no save, so that `git clean` sets nothing off.
pub fn saved_since(folders: &[PathBuf], time: SystemTime) -> Option<PathBuf> {
    let files = folders.iter().flat_map(|folder| WalkDir::new(folder).follow_links(true)).flatten();
    files.map(|file| file.into_path()).find(|file| is_source(file) && changed_at(file) >= Some(time))
}

/// An editor's own files start with a dot.
fn is_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && (name.ends_with(".scala") || name.ends_with(".java"))
}

fn explain(error: notify::Error) -> String {
    format!("files cannot be watched ({error}). On Linux, see fs.inotify.max_user_watches and max_user_instances")
}

#[cfg(target_os = "linux")]
fn is_network_disk(folder: &Path) -> bool {
    // NFS, SMB in its three forms, and 9P, which WSL uses for Windows drives.
    const TYPES: [u32; 5] = [0x6969, 0x517B, 0xFF53_4D42, 0xFE53_4D42, 0x0102_1997];
    statfs(folder).is_ok_and(|disk| TYPES.contains(&(disk.filesystem_type().0 as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_network_disk(folder: &Path) -> bool {
    statfs(folder).is_ok_and(|disk| matches!(disk.filesystem_type_name(), "nfs" | "smbfs" | "afpfs" | "webdav"))
}
