//! The digest's I/O: finds the test reports that a run wrote, and the source files that they name.

mod junit;
mod sources;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use crate::digest::{Known, Report};
use crate::files::change_time;
use crate::project::Project;

pub use junit::parse;
pub use sources::Sources;

/// A larger report is not read. The parser holds one message at a time, and this bounds that message.
pub const MAX_REPORT_BYTES: u64 = 16 << 20;

/// Collects the reports written since a step began.
pub struct ReportScanner {
    root: PathBuf,
    projects: Vec<Project>,
    since: SystemTime,
    /// When each file that was returned had last changed, and its size then.
    returned: HashMap<PathBuf, (SystemTime, u64)>,
    /// The first file in which each target folder had a report of each suite.
    originals: HashMap<(PathBuf, String), PathBuf>,
}

impl ReportScanner {
    /// With no `projects`, the whole tree is searched.
    pub fn new(root: &Path, projects: &[Project], since: SystemTime) -> Self {
        Self {
            root: root.to_owned(),
            projects: projects.to_vec(),
            since,
            returned: HashMap::new(),
            originals: HashMap::new(),
        }
    }

    /// Hands over the reports that are new or changed, one by one, and returns the files over [`MAX_REPORT_BYTES`].
    /// One that is half written is left for the next call.
    pub fn harvest(&mut self, known: &Arc<Known>, mut take: impl FnMut(Report)) -> Vec<PathBuf> {
        let folders = self.folders();
        let mut fresh = Vec::new();
        for (folder, project) in &folders {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                let state = (change_time(&metadata), metadata.len());
                if state.0 >= self.since && metadata.is_file() && entry.path().extension() == Some("xml".as_ref()) {
                    fresh.push((state, entry.path(), folder, project));
                }
            }
        }
        // sbt's own reports come before any copies.
        fresh.sort_by_cached_key(|(_, path, folder, _)| {
            let has_prefix = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"TEST-"));
            (configuration(folder) != Some("test"), !has_prefix, path.clone())
        });

        let mut refused = Vec::new();
        for (state, path, folder, project) in fresh {
            if self.returned.get(&path) == Some(&state) {
                continue;
            }
            if state.1 > MAX_REPORT_BYTES {
                refused.push(path.clone());
            } else {
                let configuration = configuration(folder).filter(|name| *name != "test").map(|name| self.axis(name));
                let empty = Report::new(project.as_deref(), configuration, known.clone());
                let Some(report) = File::open(&path).ok().and_then(|file| parse(BufReader::new(file), empty)) else {
                    continue;
                };
                if !self.is_copy(&report, &path, folder) {
                    take(report);
                }
            }
            self.returned.insert(path, state);
        }
        refused
    }

    /// A framework can write each suite's report a second time, under a name and in a folder of the build's choosing.
    fn is_copy(&mut self, report: &Report, path: &Path, folder: &Path) -> bool {
        let target = folder.parent().unwrap_or(folder).to_owned();
        self.originals.entry((target, report.title().to_owned())).or_insert_with(|| path.to_owned()) != path
    }

    /// What names a configuration in a command. sbt 2 has only slashes, and most builds call `config("it")` `It`.
    fn axis(&self, name: &str) -> String {
        match name.split_at_checked(1).filter(|_| self.projects.iter().any(|project| project.module.is_some())) {
            Some((first, rest)) => format!("{}{rest}/", first.to_uppercase()),
            None => format!("{name}:"),
        }
    }

    /// Each folder of reports, with its project where that is certain.
    fn folders(&self) -> HashMap<PathBuf, Option<String>> {
        let mut folders = HashMap::new();
        for project in &self.projects {
            let children = project.test_target.iter().flat_map(fs::read_dir).flatten().flatten();
            for folder in children.map(|child| child.path()).filter(|path| configuration(path).is_some()) {
                // Projects that share a target cannot be told apart by it.
                folders.entry(folder).and_modify(|owner| *owner = None).or_insert(Some(project.id.clone()));
            }
        }
        let search = match self.projects.as_slice() {
            [] => self.root.clone(),
            projects if projects.iter().any(|project| project.test_target.is_none()) => self.root.join("target/out"),
            _ => return folders,
        };
        for folder in walk::report_folders(&search) {
            // sbt 2 names the parent folder after the module, which by default is the id in lower case.
            let module = folder.parent().and_then(Path::file_name).unwrap_or_default();
            let owner = self
                .projects
                .iter()
                .find(|project| module.eq_ignore_ascii_case(project.module.as_ref().unwrap_or(&project.id)));
            folders.entry(folder).or_insert(owner.map(|project| project.id.clone()));
        }
        folders
    }
}

/// The `it` of `it-reports`, if this is named like a folder of sbt's reports.
fn configuration(folder: &Path) -> Option<&str> {
    folder.file_name()?.to_str()?.strip_suffix("-reports")
}
