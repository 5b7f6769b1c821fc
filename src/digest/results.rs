//! Adds up the reports of one step.

use std::collections::BTreeMap;

use regex::{Regex, regex};

use super::{
    cause::Cause,
    console::tally::Counts,
    failing::Comparison,
    failure::cause_of,
    grouping::Causes,
    junit::Report,
    rerun::{Framework, Suite, TestId, is_fixture},
    sources::Sources,
    text::fingerprint,
};
use crate::log::clip;

const MAX_TEST_NAME: usize = 400;
const MAX_INCOMPLETE: usize = 200;
const MAX_INCOMPLETE_BYTES: usize = 20_000;

#[derive(Default)]
pub struct Results {
    /// `None` until there is a report.
    pub counts: Option<Counts>,
    pub suites: BTreeMap<Suite, SuiteResult>,
    pub causes: Causes,
    /// The failures of which the console may know more than their reports.
    pub incomplete: Vec<IncompleteFailure>,
    /// The test that our interrupt broke off in each suite. It has not failed.
    pub broken_off: Vec<Cause>,
    pub comparison: Comparison,
}

#[derive(Default)]
pub struct SuiteResult {
    pub failures: u64,
    /// Whether its report came before any interrupt.
    pub has_finished: bool,
}

pub struct IncompleteFailure {
    pub test: TestId,
    /// Empty if the report has no message.
    pub text: String,
    pub is_new: bool,
}

impl Results {
    /// With how many failures each has.
    pub fn failed_suites(&self) -> impl Iterator<Item = (&Suite, u64)> {
        self.suites.iter().map(|(suite, result)| (suite, result.failures)).filter(|(_, failures)| *failures > 0)
    }

    pub fn add(&mut self, suite: Suite, report: Report, is_after_interrupt: bool, sources: &Sources) {
        let counts = self.counts.get_or_insert_default();
        let result = self.suites.entry(suite.clone()).or_default();
        result.has_finished |= !is_after_interrupt;
        let whole_suite = fingerprint(&suite);
        let mut is_broken_off = false;
        for case in report.cases {
            let name = case.name.trim();
            // sbt makes up a name for a failure outside any test.
            let is_test = !name.is_empty() && !name.starts_with("(It is not a test") && name != suite.class;
            let key = if is_test && !is_fixture(name) { fingerprint((&suite, &case.class, name)) } else { whole_suite };
            let Some(mut text) = case.failure else {
                if case.is_skipped {
                    counts.skipped += 1;
                } else {
                    counts.passed += 1;
                    self.comparison.add_passed(key, name);
                    self.comparison.add_passed(whole_suite, "");
                }
                continue;
            };
            // A selector reaches no test of a nested suite, and a trimmed name would not match.
            let is_nested = !case.class.is_empty() && case.class != report.title;
            let framework = (is_nested || name != case.name).then_some(Framework::Other);
            let test = TestId { suite: suite.clone(), name: is_test.then(|| clip(name, MAX_TEST_NAME)), framework };
            // What fails after the interrupted test may only follow from it.
            if is_broken_off {
                continue;
            }
            // The exceptions with which sbt's cancel ends a test.
            let interruption = regex!("(?i:interrupt)|CancellationException|RejectedExecutionException");
            if is_after_interrupt && interruption.is_match(&text) {
                is_broken_off = true;
                self.broken_off.push(cause_of(test, &text, sources));
                continue;
            }
            counts.failed += 1;
            result.failures += 1;
            let is_new = self.comparison.add_failed(key);
            // What sbt writes for a failure that has no exception, and what an exception without a message leaves.
            let no_message = regex!(r"^\s*(No Exception or message provided|null)?\s*$");
            if no_message.is_match(&text) {
                text.clear();
            }
            let is_incomplete = text.is_empty() || text.contains("org.scalacheck.") || timeout_words().is_match(&text);
            if is_incomplete && self.incomplete.len() < MAX_INCOMPLETE && text.len() < MAX_INCOMPLETE_BYTES {
                self.incomplete.push(IncompleteFailure { test, text, is_new });
            } else {
                let mut cause = cause_of(test, &text, sources);
                cause.is_new = is_new;
                self.causes.add(cause);
            }
        }
    }
}

/// The words of a test that waited in vain, perhaps because another thread threw.
pub fn timeout_words() -> &'static Regex {
    regex!("Timeout|timed out|not ready within")
}
