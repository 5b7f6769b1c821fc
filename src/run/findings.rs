//! Feeds a run's digest with the test reports that it writes, while they are still its own.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use crate::{
    digest::{Digest, Summary, TestActivity},
    reports::{MAX_REPORT_BYTES, Project, ReportScanner, Sources},
    wire::tool::Status,
};

pub struct Findings {
    root: PathBuf,
    budget: usize,
    /// Gone once the run has ended, to free its memory.
    evidence: Mutex<Option<Evidence>>,
    scanner: tokio::sync::Mutex<Option<ReportScanner>>,
    refused_report: Mutex<Option<PathBuf>>,
}

struct Evidence {
    digest: Digest,
    sources: Sources,
}

impl Findings {
    pub(super) fn new(root: &Path, budget: usize) -> Self {
        let evidence = Mutex::new(Some(Evidence { digest: Digest::new(root), sources: Sources::new(root, &[]) }));
        Self { root: root.to_owned(), budget, evidence, scanner: Default::default(), refused_report: Mutex::default() }
    }

    pub fn digest<T>(&self, action: impl FnOnce(&mut Digest) -> T) -> Option<T> {
        self.evidence.lock().unwrap().as_mut().map(|evidence| action(&mut evidence.digest))
    }

    /// Reports count from now on. Earlier ones are an older run's, or another client's.
    pub async fn begin_step(&self, projects: &[Project]) {
        *self.scanner.lock().await = Some(ReportScanner::new(&self.root, projects, SystemTime::now()));
        if let Some(evidence) = &mut *self.evidence.lock().unwrap() {
            evidence.sources = Sources::new(&self.root, projects);
        }
    }

    pub async fn expect_no_reports(&self) {
        *self.scanner.lock().await = None;
    }

    pub async fn end_step(self: &Arc<Self>, succeeded: bool) -> TestActivity {
        self.harvest().await;
        self.expect_no_reports().await;
        self.digest(|digest| digest.end_step(succeeded)).unwrap_or(TestActivity::Unknown)
    }

    /// The next Scala version's tests will overwrite the last one's reports.
    pub(super) async fn switch_scala(self: &Arc<Self>, version: &str) {
        self.harvest().await;
        self.digest(|digest| digest.set_scala(version));
    }

    /// Reads the reports that are new.
    pub async fn harvest(self: &Arc<Self>) {
        if self.scanner.lock().await.is_none() {
            return;
        }
        let findings = self.clone();
        let read = move || {
            let mut scanner = findings.scanner.blocking_lock();
            let harvest = scanner.as_mut()?.harvest();
            if let Some(path) = harvest.refused.into_iter().next() {
                *findings.refused_report.lock().unwrap() = Some(path);
            }
            findings.digest(|digest| harvest.reports.into_iter().for_each(|report| digest.report(report)))
        };
        let _ = tokio::task::spawn_blocking(read).await;
    }

    pub(super) fn summary(&self, status: Status) -> Summary {
        let mut evidence = self.evidence.lock().unwrap();
        let summary =
            evidence.as_mut().map(|Evidence { digest, sources }| digest.summary(status, self.budget, sources));
        summary.unwrap_or(Summary { tests: None, problems: Vec::new(), omitted: 0, clipped: false })
    }

    pub(super) fn conclude(&self, status: Status) -> Summary {
        let summary = self.summary(status);
        *self.evidence.lock().unwrap() = None;
        summary
    }

    pub(super) fn note(&self) -> Option<String> {
        let refused = self.refused_report.lock().unwrap();
        let path = refused.as_ref().map(|path| path.strip_prefix(&self.root).unwrap_or(path).display())?;
        Some(format!("{path} is over {} MiB and was not read, so `tests` may be too low.", MAX_REPORT_BYTES >> 20))
    }
}
