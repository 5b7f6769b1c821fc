//! The digest's I/O: finds the test reports that a run wrote, and the source files that they name.

mod junit;
mod sources;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::digest::Report;

pub use junit::parse;
pub use sources::Sources;

/// A larger report is not read. The parser holds one message at a time, and this bounds that message.
pub const MAX_REPORT_BYTES: u64 = 16 << 20;
/// Past this much failure text in one harvest, further reports give only their counts.
const MAX_HARVEST_WEIGHT: usize = 4 << 20;

/// A project of the build, as sbt describes it.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Project {
    pub id: String,
    pub base: PathBuf,
    /// `Test / target`. sbt 2 does not tell.
    pub test_target: Option<PathBuf>,
}

/// Collects the reports written since a step began.
pub struct ReportScanner {
    root: PathBuf,
    projects: Vec<Project>,
    since: SystemTime,
    /// When each file that was returned had last changed, and its size then.
    returned: HashMap<PathBuf, (SystemTime, u64)>,
    /// The first folder in which each project had a report of each name.
    homes: HashMap<(String, OsString), PathBuf>,
}

#[derive(Debug, Default)]
pub struct Harvest {
    pub reports: Vec<Report>,
    /// The files over [`MAX_REPORT_BYTES`].
    pub refused: Vec<PathBuf>,
}

impl ReportScanner {
    /// With no `projects`, the whole tree is searched.
    pub fn new(root: &Path, projects: &[Project], since: SystemTime) -> Self {
        Self {
            root: root.to_owned(),
            projects: projects.to_vec(),
            since,
            returned: HashMap::new(),
            homes: HashMap::new(),
        }
    }

    /// The reports that are new or changed, oldest first. One that is half written is left for the next call.
    pub fn harvest(&mut self) -> Harvest {
        let folders = self.folders();
        let mut fresh = Vec::new();
        for (folder, project) in &folders {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let Ok(metadata) = entry.metadata() else { continue };
                let state = (changed_at(&metadata), metadata.len());
                if state.0 >= self.since && metadata.is_file() && entry.path().extension() == Some("xml".as_ref()) {
                    fresh.push((state, entry.path(), folder, project));
                }
            }
        }
        fresh.sort_by_cached_key(|(state, path, folder, _)| {
            (configuration(folder) != Some("test"), *state, path.clone())
        });

        let (mut harvest, mut weight) = (Harvest::default(), 0);
        for (state, path, folder, project) in fresh {
            if self.returned.get(&path) == Some(&state) || self.is_copy(&path, folder, project.as_deref()) {
                continue;
            }
            if state.1 > MAX_REPORT_BYTES {
                harvest.refused.push(path.clone());
            } else {
                let Some(mut report) = File::open(&path).ok().and_then(|file| parse(BufReader::new(file))) else {
                    continue;
                };
                weight += report.weight();
                if weight > MAX_HARVEST_WEIGHT {
                    report.drop_details();
                }
                report.project.clone_from(project);
                report.configuration = configuration(folder).filter(|name| *name != "test").map(str::to_owned);
                harvest.reports.push(report);
            }
            self.returned.insert(path, state);
        }
        harvest
    }

    /// ScalaTest's `-u` option writes each suite's report a second time, in a folder of the build's choosing.
    fn is_copy(&mut self, report: &Path, folder: &Path, project: Option<&str>) -> bool {
        let (Some(project), Some(name)) = (project, report.file_name()) else { return false };
        let home = self.homes.entry((project.to_owned(), name.to_owned())).or_insert_with(|| folder.to_owned());
        home != folder && home.parent() == folder.parent()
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
            let owner = self.projects.iter().find(|project| module.eq_ignore_ascii_case(&project.id));
            folders.entry(folder).or_insert(owner.map(|project| project.id.clone()));
        }
        folders
    }
}

/// The `it` of `it-reports`, if this is named like a folder of sbt's reports.
fn configuration(folder: &Path) -> Option<&str> {
    folder.file_name()?.to_str()?.strip_suffix("-reports")
}

/// The inode's change time, which unlike the modification time cannot be set, forward or back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    let seconds = u64::try_from(metadata.ctime()).unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, u32::try_from(metadata.ctime_nsec()).unwrap_or(0))
}
