//! Finds the test reports that a step wrote.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::BufReader,
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    junit::{self, Report},
    rerun::Suite,
    sources::Sources,
    walk::walk,
};
use crate::files::{change_time, entries};

/// A larger report is not read, since a report is held in memory whole.
pub const MAX_REPORT_MEBIBYTES: u64 = 16;

pub struct ReportScanner {
    since: SystemTime,
    /// When each file that was handed over had been written, and its size then.
    taken: HashMap<PathBuf, (SystemTime, u64)>,
    /// The first file in which each target folder had a report of each suite.
    originals: HashMap<(Option<PathBuf>, String), PathBuf>,
    /// A file that was too large.
    pub refused: Option<PathBuf>,
}

impl ReportScanner {
    pub fn starting_now() -> Self {
        Self { since: SystemTime::now(), taken: HashMap::new(), originals: HashMap::new(), refused: None }
    }

    /// Hands over the reports that are new or changed, one by one. One that is half written is left for the next call.
    pub fn scan(&mut self, sources: &Sources, mut take: impl FnMut(Suite, Report, SystemTime)) {
        let mut files = Vec::new();
        for (folder, project) in report_folders(sources) {
            let has_custom_folder = !folder.ends_with("test-reports");
            for path in entries(&folder).filter(|path| path.extension() == Some("xml".as_ref())) {
                // sbt's own reports come before any copies.
                let has_custom_name = !path.to_string_lossy().contains("/TEST-");
                files.push((has_custom_folder, has_custom_name, path, project.clone()));
            }
        }
        files.sort();
        for (has_custom_folder, _, path, project) in files {
            let Some((written, size)) = self.new_state(&path) else { continue };
            if size > MAX_REPORT_MEBIBYTES << 20 {
                self.refused = Some(path);
                continue;
            }
            let Some(report) = File::open(&path).ok().and_then(|file| junit::parse(BufReader::new(file))) else {
                continue;
            };
            // A framework can write each report a second time, under a name and in a folder of the build's choosing.
            let target = path.ancestors().nth(2).map(Path::to_owned);
            if *self.originals.entry((target, report.title.clone())).or_insert(path.clone()) == path {
                // ScalaCheck writes a report for each property, numbered.
                let numbered = report.title.rsplit_once('-').filter(|(_, index)| index.parse::<u32>().is_ok());
                let class = numbered.map_or(&*report.title, |(class, _)| class).to_owned();
                take(Suite { project, class, has_custom_folder }, report, written);
            }
            self.taken.insert(path, (written, size));
        }
    }

    /// When the file was written and its size, if that was in this step and it has not been taken since.
    fn new_state(&self, path: &Path) -> Option<(SystemTime, u64)> {
        let metadata = fs::metadata(path).ok()?;
        let written = metadata.modified().ok()?;
        // A write sets both times. `chmod` moves only the inode's, and a date in the future lies beyond that.
        let is_of_this_step = (self.since..=change_time(&metadata)).contains(&written);
        let state = (written, metadata.len());
        (metadata.is_file() && is_of_this_step && self.taken.get(path) != Some(&state)).then_some(state)
    }
}

/// Each folder of reports, with its project where that is certain.
fn report_folders(Sources { root, projects, .. }: &Sources) -> HashMap<PathBuf, Option<String>> {
    let is_for_reports = |path: &PathBuf| path.to_string_lossy().ends_with("-reports");
    let mut folders = HashMap::new();
    for project in projects {
        for folder in project.test_target.iter().flat_map(|target| entries(target)).filter(is_for_reports) {
            // Projects that share a target cannot be told apart by it.
            folders.entry(folder).and_modify(|owner| *owner = None).or_insert(Some(project.id.clone()));
        }
    }
    if projects.is_empty() || projects.iter().any(|project| project.test_target.is_none()) {
        for folder in walk(root).filter(is_for_reports) {
            folders.entry(folder).or_default();
        }
    }
    folders
}
