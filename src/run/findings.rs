//! A run's digest behind a lock.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Mutex,
};

use crate::{
    digest::{Digest, StepContext, StuckThread, Summary, TestActivity},
    project::Project,
    wire::tool::Status,
};

pub struct Findings {
    pub(super) budget: usize,
    /// Gone once the run has ended, to free its memory. Poisoned after a panic in the digest.
    digest: Mutex<Option<Digest>>,
    next_step: Mutex<StepContext>,
}

impl Findings {
    pub(super) fn new(root: &Path, budget: usize) -> Self {
        Self { budget, digest: Mutex::new(Some(Digest::new(root))), next_step: Mutex::default() }
    }

    pub fn digest<T>(&self, action: impl FnOnce(&mut Digest) -> T) -> Option<T> {
        self.digest.lock().ok()?.as_mut().map(action)
    }

    /// Describes the step that is being sent.
    pub fn plan_step(&self, step: StepContext) {
        *self.next_step.lock().unwrap() = step;
    }

    pub fn begin_step(&self, projects: &[Project]) {
        let step = std::mem::take(&mut *self.next_step.lock().unwrap());
        self.digest(|digest| digest.begin_step(StepContext { projects: projects.to_vec(), ..step }));
    }

    pub fn set_stuck(&self, threads: Vec<StuckThread>) {
        self.digest(|digest| digest.set_stuck(threads));
    }

    pub fn is_own_frame(&self, line: &str) -> bool {
        self.digest(|digest| digest.is_own_frame(line)).unwrap_or(false)
    }

    pub fn expect_suites(&self, suites: Vec<String>) -> Vec<String> {
        self.digest(|digest| digest.expect_suites(suites)).unwrap_or_default()
    }

    pub fn end_step(&self, succeeded: bool) -> TestActivity {
        self.digest(|digest| digest.end_step(succeeded)).unwrap_or(TestActivity::NoSign)
    }

    /// A panic in the digest costs the problems, and never the answer.
    pub(super) fn summary(&self, status: Status) -> Summary {
        let summarise = || self.digest(|digest| digest.summary(status, self.budget));
        let mut summary = catch_unwind(AssertUnwindSafe(summarise)).ok().flatten().unwrap_or_default();
        if self.digest.is_poisoned() {
            summary.notes.push("Finding the problems failed, which is a bug in sbt-mcp. Read `output` instead.".into());
        }
        summary
    }

    /// The last summary.
    pub(super) fn conclude(&self, status: Status) -> Summary {
        let summary = self.summary(status);
        if let Ok(mut digest) = self.digest.lock() {
            *digest = None;
        }
        summary
    }
}
