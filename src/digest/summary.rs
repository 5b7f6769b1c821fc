//! Adds up a run's steps, and turns the sum into the digest's part of a result.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Locate;
use super::comparison::Comparisons;
use super::counts::Counts;
use super::diagnostics::Diagnostics;
use super::draft::Draft;
use super::evidence::{Ending, Evidence};
use super::grouping::Causes;
use super::known::Known;
use super::listing::{Listing, Page, json_size};
use crate::wire::tool::{Progress, TestCounts};

const BY_SUITE_BYTES: usize = 700;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    pub tests: Option<TestCounts>,
    pub progress: Option<Progress>,
    pub page: Page,
    /// Empty if all problems fit.
    pub failed_by_suite: HashMap<String, u64>,
    pub old_warnings: u64,
    pub rerun: Option<String>,
    pub notes: Vec<String>,
    /// For the further pages.
    pub listing: Listing,
    /// What is now known of each Scala version, where the run has changed that.
    pub learned: Vec<(String, Arc<Known>)>,
}

#[derive(Clone, Default)]
pub struct Totals {
    pub causes: Causes,
    pub comparisons: Comparisons,
    pub unfinished_suites: u64,
    pub old_warnings: u64,
    counts: Option<Counts>,
    failed_by_suite: BTreeMap<String, u64>,
}

impl Summary {
    /// The problems from number `from` on, counted from 1. As JSON they take at most `budget` bytes.
    pub fn page(&self, from: usize, budget: usize) -> Page {
        self.listing.page(from, budget)
    }
}

impl Totals {
    pub fn add(&mut self, step: &mut Evidence, diagnostics: &Diagnostics, ending: Ending) {
        step.settle(ending, &self.comparisons.known(), &mut self.causes);
        self.comparisons.record(step, &diagnostics.files, ending);
        self.counts = Counts::sum(self.counts, step.counts(ending));
        for ((suite, _), outcome) in step.outcomes.iter().filter(|(_, outcome)| outcome.failures > 0) {
            *self.failed_by_suite.entry(suite.clone()).or_default() += outcome.failures;
        }
    }

    pub fn into_summary(self, root: &str, budget: usize, sources: &mut dyn Locate) -> Summary {
        let overflow = self.causes.overflow();
        let mut causes: Vec<_> = self
            .causes
            .into_vec()
            .into_iter()
            .map(|cause| ((cause.kind, !cause.is_new, cause.is_echo()), cause))
            .collect();
        causes.sort_by(|(a_class, a), (b_class, b)| (a_class, a.rank()).cmp(&(b_class, b.rank())));
        let drafts = causes.into_iter().map(|(_, cause)| Draft::new(cause, root, sources)).collect();
        let listing = Listing { drafts, overflow };
        let page = listing.page(1, budget);

        let unfinished_suites = Some(self.unfinished_suites).filter(|count| *count > 0);
        let counts = self.counts.or(unfinished_suites.map(|_| Counts::default()));
        Summary {
            tests: counts.map(|Counts { passed, failed, skipped }| TestCounts {
                passed,
                failed,
                skipped,
                unfinished_suites,
            }),
            progress: self.comparisons.progress(),
            failed_by_suite: if page.omitted > 0 { largest(self.failed_by_suite) } else { HashMap::new() },
            old_warnings: self.old_warnings,
            rerun: self.comparisons.rerun(),
            learned: self.comparisons.changed(),
            notes: Vec::new(),
            page,
            listing,
        }
    }
}

/// The largest counts that fit, and one sum for the rest.
fn largest(counts: BTreeMap<String, u64>) -> HashMap<String, u64> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let mut bytes = 0;
    let first_left_out = counts.iter().position(|entry| {
        bytes += json_size(entry);
        bytes > BY_SUITE_BYTES
    });
    if let Some(index) = first_left_out {
        let rest = counts.split_off(index);
        counts.push((format!("({} more suites)", rest.len()), rest.iter().map(|(_, count)| count).sum()));
    }
    counts.into_iter().collect()
}
