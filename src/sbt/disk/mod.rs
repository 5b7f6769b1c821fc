//! sbt's private files, which tell what its protocol does not. No other module knows their places.

pub mod log;

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::{command::TestTask, dialect::Dialect, discovery::Endpoint};
use crate::{
    files::{born_at, changed_at, matching},
    project::Project,
};

/// One evaluation of the build's settings. At each load, `set` and `++`, sbt makes a new folder and deletes the last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// `None` if sbt would not tell.
    pub folder: Option<PathBuf>,
    pub began: Option<SystemTime>,
    parent_changed: Option<SystemTime>,
}

impl Evaluation {
    pub fn of(folder: Option<PathBuf>) -> Self {
        let began = folder.as_deref().and_then(born_at);
        let parent_changed = folder.as_deref().and_then(Path::parent).and_then(changed_at);
        Self { folder, began, parent_changed }
    }

    /// Whether it is surely still in force, which spares asking sbt.
    pub fn is_current(&self) -> bool {
        self.began.is_some() && *self == Self::of(self.folder.clone())
    }
}

/// When sbt last compiled the meta-build, which is the first thing in a load.
pub fn last_load_attempt(root: &Path, dialect: Dialect) -> Option<SystemTime> {
    let export = format!("{}/streams/runtime/fullClasspath/?global/streams/export", dialect.meta_build_target());
    matching(root, &export).filter_map(|file| changed_at(&file)).max()
}

/// The folders of the user's global settings and plugins, for a server with these JVM arguments.
pub fn global_folders(endpoint: &Endpoint, dialect: Dialect, jvm_arguments: &[String]) -> Vec<PathBuf> {
    let property = |name: &str| {
        let prefix = format!("-Dsbt.global.{name}=");
        jvm_arguments.iter().rev().find_map(|argument| argument.strip_prefix(&prefix)).map(PathBuf::from)
    };
    // The server's files are in BASE/server/HASH, unless a variable has moved them.
    let server_folder = endpoint.server_file().and_then(|file| file.ancestors().nth(2));
    let beside_server = server_folder.filter(|folder| folder.ends_with("server")).and_then(Path::parent);
    let default = || Some(env::home_dir()?.join(dialect.global_base()));
    let base = property("base").or(beside_server.map(PathBuf::from)).or_else(default);
    [base, property("settings"), property("plugins")].into_iter().flatten().collect()
}

/// Whether sbt has searched any project for suites since `time`. `None` if that cannot be seen.
pub fn searched_for_suites(projects: &[Project], time: SystemTime) -> Option<bool> {
    projects.first()?.test_target.as_ref()?;
    Some(stream_files(projects, "definedTests/?global/streams/out", time).next().is_some())
}

/// sbt 1 records a suite as passed even if only some of its tests ran, and `testQuick` then skips it. This takes back
/// what `task` recorded since `time`.
pub fn forget_passes(projects: &[Project], task: &TestTask, time: SystemTime) {
    for file in stream_files(projects, "test/?global/streams/succeeded_tests", time) {
        let Ok(Ok(mut passes)) = fs::File::open(&file).map(java_properties::read) else { continue };
        passes.retain(|suite, _| !task.selects(suite));
        // sbt takes a missing or empty file for no passes at all, which is safe.
        let _ = fs::File::create(file).map(|file| java_properties::write(file, &passes));
    }
}

/// The files that a task of any project and configuration has written since `time`.
fn stream_files(projects: &[Project], path: &str, time: SystemTime) -> impl Iterator<Item = PathBuf> {
    let targets = projects.iter().filter_map(|project| project.test_target.as_ref());
    let files = targets.flat_map(move |target| matching(target, &format!("streams/*/{path}")));
    files.filter(move |file| changed_at(file).is_some_and(|changed| changed >= time))
}
