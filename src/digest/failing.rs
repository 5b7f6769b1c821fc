//! Remembers which tests failed, and compares a step's results with that.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use crate::wire::tool::Progress;

/// Tests that were deleted never pass, so beyond this many all are forgotten.
const MAX_REMEMBERED: usize = 200_000;

/// The tests that this process last saw fail in one build, by Scala version. Each is a fingerprint of its names.
#[derive(Clone, Default)]
pub struct FailingTests(Arc<Mutex<HashMap<String, Arc<HashSet<u64>>>>>);

/// One step's results under one Scala version, beside what was known when it began.
#[derive(Default)]
pub struct Comparison {
    memory: FailingTests,
    scala: String,
    known: Arc<HashSet<u64>>,
    failed: HashSet<u64>,
    /// The known failures that a report has passed, with their names.
    passed: HashMap<u64, String>,
}

impl Comparison {
    pub fn new(memory: &FailingTests, scala: &str) -> Self {
        let known = memory.0.lock().unwrap().get(scala).cloned().unwrap_or_default();
        Self { memory: memory.clone(), scala: scala.to_owned(), known, ..Self::default() }
    }

    pub fn add_passed(&mut self, test: u64, name: &str) {
        if self.known.contains(&test) {
            self.passed.insert(test, name.to_owned());
        }
    }

    /// Returns whether the failure is new, while others were known.
    pub fn add_failed(&mut self, test: u64) -> bool {
        self.failed.insert(test);
        !self.known.is_empty() && !self.known.contains(&test)
    }

    /// `None` unless the step ran a test that was known to fail. `cancelled` is as for [`Self::fixed`].
    pub fn progress(&self, cancelled: &[&str]) -> Option<Progress> {
        let fixed = self.fixed(cancelled).len() as u64;
        let still_failing = self.failed.intersection(&self.known).count() as u64;
        let new = self.failed.len() as u64 - still_failing;
        (fixed + still_failing > 0).then_some(Progress { fixed, new, still_failing })
    }

    pub fn remember(&self, cancelled: &[&str]) {
        let fixed = self.fixed(cancelled);
        let mut memory = self.memory.0.lock().unwrap();
        let failing = Arc::make_mut(memory.entry(self.scala.clone()).or_default());
        let is_full = failing.len() > MAX_REMEMBERED;
        failing.retain(|test| !is_full && !fixed.contains(test));
        failing.extend(&self.failed);
    }

    /// sbt reports a cancelled test as passed, so those whose names end in one of `cancelled` prove nothing.
    fn fixed(&self, cancelled: &[&str]) -> HashSet<u64> {
        let ran = self.passed.iter().filter(|(_, name)| !cancelled.iter().any(|ending| name.ends_with(ending)));
        ran.map(|(test, _)| *test).filter(|test| !self.failed.contains(test)).collect()
    }
}
