//! When sbt did things, as far as the files that it leaves can tell.

use std::{fs, path::Path, time::SystemTime};

use super::root::entries;
use crate::reports::{self, Project};

pub fn changed_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok().as_ref().map(reports::changed_at)
}

pub fn born_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.created().ok()
}

/// When sbt last tried to load the build, whether or not it could.
pub fn last_load_attempt(root: &Path) -> Option<SystemTime> {
    let streams = root.join("project/target/streams/runtime/fullClasspath");
    ["_global", "$global"].iter().filter_map(|scope| changed_at(&streams.join(scope).join("streams/export"))).max()
}

/// When any test report was last written.
pub fn last_test_run(projects: &[Project]) -> Option<SystemTime> {
    let folders = projects.iter().filter_map(|project| Some(project.test_target.as_ref()?.join("test-reports")));
    folders.flat_map(|folder| entries(&folder)).filter_map(|report| changed_at(&report)).max()
}

/// Whether sbt has searched this project's classes for test suites since `time`.
pub fn looked_for_suites(project: &Project, time: SystemTime) -> bool {
    let trace = project.test_target.as_ref().map(|target| target.join("streams/test/definedTests/_global/streams/out"));
    trace.and_then(|trace| changed_at(&trace)).is_some_and(|looked| looked >= time)
}
