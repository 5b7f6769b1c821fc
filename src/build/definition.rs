//! The files that define a build.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use walkdir::WalkDir;

use super::{
    root::entries,
    traces::{born_at, changed_at},
};
use crate::reports::Project;

const AUTO_RELOAD: &[u8] = b"ReloadOnSourceChanges";

/// A hash of each file's content, so that a file that was only touched costs no reload.
pub type Fingerprint = BTreeMap<PathBuf, u64>;

/// The build's files at one moment.
#[derive(Default)]
pub struct Definition {
    pub fingerprint: Fingerprint,
    /// Those that were listed, where a deleted file leaves its only trace.
    folders: Vec<PathBuf>,
    mentions_auto_reload: bool,
}

impl Definition {
    /// Reads the files that sbt itself watches.
    pub fn scan(root: &Path, projects: &[Project]) -> Self {
        let mut bases: BTreeSet<PathBuf> = projects.iter().map(|project| project.base.clone()).collect();
        if projects.is_empty() {
            bases.extend(likely_project_folders(root));
        }
        bases.insert(root.to_owned());
        let mut definition = Self::default();
        bases.into_iter().for_each(|base| definition.add_folder(base, &["sbt"]));
        let mut meta_build = root.join("project");
        // The system's limit on links in one path ends a cycle.
        while meta_build.is_dir() {
            let sources = WalkDir::new(meta_build.join("src")).into_iter().flatten().filter(|e| e.file_type().is_dir());
            sources.for_each(|folder| definition.add_folder(folder.into_path(), &["scala", "java"]));
            definition.add_folder(meta_build.clone(), &["sbt", "scala", "java"]);
            meta_build.push("project");
        }
        definition
    }

    fn add_folder(&mut self, folder: PathBuf, extensions: &[&str]) {
        let wanted = |path: &PathBuf| path.extension().is_some_and(|found| extensions.iter().any(|e| found == *e));
        for path in entries(&folder).filter(wanted).filter(|path| path.is_file()) {
            let (content, mut hasher) = (fs::read(&path).unwrap_or_default(), DefaultHasher::new());
            content.hash(&mut hasher);
            self.mentions_auto_reload |= memchr::memmem::find(&content, AUTO_RELOAD).is_some();
            self.fingerprint.insert(path, hasher.finish());
        }
        self.folders.push(folder);
    }

    /// The files that were added, edited or deleted.
    pub fn differences(&self, loaded: &Fingerprint) -> Vec<PathBuf> {
        let paths: BTreeSet<_> = self.fingerprint.keys().chain(loaded.keys()).collect();
        paths.into_iter().filter(|path| self.fingerprint.get(*path) != loaded.get(*path)).cloned().collect()
    }

    /// The files that were written since `time`, and the folders that lost a file.
    pub fn touched_since(&self, time: SystemTime) -> Vec<PathBuf> {
        let files = self.fingerprint.keys().filter(|path| changed_at(path).is_some_and(|changed| changed >= time));
        let folders = self.folders.iter().filter(|folder| last_deletion(folder).is_some_and(|deleted| deleted >= time));
        files.chain(folders).cloned().collect()
    }

    /// Whether sbt may reload by itself. Its setting cannot be queried, so this looks for the words.
    pub fn may_auto_reload(&self) -> bool {
        let mut global = Self::default();
        env::home_dir().into_iter().for_each(|home| global.add_folder(home.join(".sbt/1.0"), &["sbt"]));
        self.mentions_auto_reload || global.mentions_auto_reload
    }
}

/// For a server that cannot list its projects.
fn likely_project_folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    let skipped = |name: &str| name.starts_with('.') || ["project", "src", "target", "node_modules"].contains(&name);
    let walk = WalkDir::new(root).min_depth(1).max_depth(3).into_iter();
    let folders =
        walk.filter_entry(move |entry| entry.file_type().is_dir() && !skipped(&entry.file_name().to_string_lossy()));
    folders.flatten().map(|entry| entry.into_path())
}

/// When the folder last changed, if no entry that is still there accounts for it.
fn last_deletion(folder: &Path) -> Option<SystemTime> {
    let modified = fs::metadata(folder).ok()?.modified().ok()?;
    let arrival = |path: PathBuf| if path.is_dir() { born_at(&path) } else { changed_at(&path) };
    let explained = entries(folder)
        .chain([folder.to_owned()])
        .filter_map(arrival)
        .any(|arrived| arrived + Duration::from_millis(20) >= modified);
    (!explained).then_some(modified)
}

pub fn properties_file(root: &Path) -> PathBuf {
    root.join("project/build.properties")
}

/// `sbt.version`, read as sbt's launcher reads it.
pub fn declared_version(root: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&fs::read(properties_file(root)).ok()?).into_owned();
    let mut properties = java_properties::read(text.trim_start_matches('\u{feff}').as_bytes()).ok()?;
    properties.remove("sbt.version").map(|version| version.trim().to_owned()).filter(|version| !version.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_read_however_the_file_was_saved() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("project")).unwrap();
        for text in
            ["sbt.version=1.9.9", "\u{feff}sbt.version = 1.9.9 \r\n", "# größe\n#sbt.version=1\n sbt.version: 1.9.9\n"]
        {
            fs::write(properties_file(root.path()), text).unwrap();
            assert_eq!(declared_version(root.path()).unwrap(), "1.9.9", "{text:?}");
        }
    }

    #[test]
    fn every_file_that_sbt_loads_counts_and_no_other() {
        let root = tempfile::tempdir().unwrap();
        let loaded =
            ["a.sbt", "core/b.sbt", "project/C.scala", "project/project/d.sbt", "project/src/main/java/E.java"];
        for file in loaded.iter().chain(&["F.scala", "core/src/G.scala", "project/target/H.scala"]) {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        let found = Definition::scan(root.path(), &[]).differences(&Fingerprint::new());
        assert_eq!(found, loaded.map(|file| root.path().join(file)));
    }
}
