//! sbt's private files, which tell what its protocol does not. Only this module and `logs` know their places.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{dialect::Dialect, discovery::Endpoint, step::Step};
use crate::{
    files::{matching, written_at},
    log::lines::plain,
    project::Project,
};

/// When sbt last compiled the meta-build, which is the first thing in a load.
pub fn last_load_attempt(root: &Path, dialect: Dialect) -> Option<SystemTime> {
    let target = if dialect.is_two() { "target/out/jvm/*/*-build" } else { "project/target" };
    let export = format!("{target}/streams/runtime/fullClasspath/?global/streams/export");
    matching(root, &export).filter_map(|file| written_at(&file)).max()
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
    let default = || Some(env::home_dir()?.join(if dialect.is_two() { ".config/sbt/2" } else { ".sbt/1.0" }));
    let base = property("base").or(beside_server.map(PathBuf::from)).or_else(default);
    [base, property("settings"), property("plugins")].into_iter().flatten().collect()
}

/// Whether sbt may have searched some project for suites since `time`, as every test task of its own does. sbt 2 has
/// that search cached, so nothing shows there.
pub fn may_have_sought_suites(projects: &[Project], dialect: Dialect, time: SystemTime) -> bool {
    dialect.is_two()
        || projects.iter().all(|project| project.test_target.is_none())
        || stream_files(projects, "definedTests/?global/streams/out", time).next().is_some()
}

/// sbt 1 records a suite as passed even if only some of its tests ran, and `testQuick` then skips it. This takes back
/// what `step` recorded since `time`.
pub fn forget_passes(projects: &[Project], step: &Step, time: SystemTime) {
    for file in stream_files(projects, "test/?global/streams/succeeded_tests", time) {
        let Ok(Ok(mut passes)) = fs::File::open(&file).map(java_properties::read) else { continue };
        passes.retain(|suite, _| !step.selects(suite));
        // sbt takes a missing or empty file for no passes at all, which is safe.
        let _ = fs::File::create(file).map(|file| java_properties::write(file, &passes));
    }
}

/// The suite that a forked test JVM last began, if one has ended since `time` with suites left. sbt 2 passes such a run
/// if the exit code is 0. The fork logs how many tasks it has, and the end of each, so suites that the build filters out
/// or that sbt has cached do not count.
pub fn suite_of_cut_fork(projects: &[Project], time: SystemTime) -> Option<String> {
    stream_files(projects, "test*/?global/streams/out", time).find_map(|file| {
        let mut open_tasks = 0;
        let mut suite = String::new();
        for line in BufReader::new(fs::File::open(file).ok()?).split(b'\n').map_while(Result::ok) {
            match plain(&String::from_utf8_lossy(&line)).split_whitespace().take(9).collect::<Vec<_>>()[..] {
                ["[debug]", "Runner", "for", _, "produced", count, "initial", ..] => {
                    open_tasks += count.parse().unwrap_or(0)
                }
                ["[debug]", "Produced", nested, "nested", ..] => open_tasks += nested.parse().unwrap_or(0) - 1,
                ["[debug]", "Running", task, ..] => suite = task.trim_start_matches("TaskDef(").replace(',', ""),
                _ => {}
            }
        }
        (open_tasks > 0).then_some(suite)
    })
}

/// The files that a task of any project and configuration has written since `time`.
fn stream_files(projects: &[Project], path: &str, time: SystemTime) -> impl Iterator<Item = PathBuf> {
    let targets = projects.iter().filter_map(|project| project.test_target.as_ref());
    let files = targets.flat_map(move |target| matching(target, &format!("streams/*/{path}")));
    files.filter(move |file| written_at(file) >= Some(time))
}
