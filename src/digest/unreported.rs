//! Decides which of the console's failed tests are real and missing from the reports.
//!
//! sbt's own list of failed suites is the witness: a failure that a passing test merely printed is in none of them.

use super::cause::Cause;
use super::console::Console;
use super::frame::{is_within, split_class};
use super::report::Failure;
use super::rerun::{Framework, TestId};
use super::tasks::FailedTask;

/// What is known of a step that did not succeed.
pub struct Unreported<'a> {
    pub console: &'a Console,
    pub is_reported: &'a dyn Fn(&str) -> bool,
    pub has_reported_failures: bool,
    pub is_unfinished: bool,
}

impl Unreported<'_> {
    /// The real ones among `printed`, and one more for the failed suites that left nothing recognisable.
    pub fn failures(&self, printed: Vec<Cause>) -> Vec<Cause> {
        let listed = &self.console.failed_suites;
        let mut silent: Vec<&str> = listed.iter().map(String::as_str).filter(|s| !(self.is_reported)(s)).collect();
        let (mut found, mut unplaced) = (Vec::new(), Vec::new());
        for mut cause in printed {
            let signs = listed.iter().filter_map(|suite| Some((sign(&cause, suite)?, suite)));
            match (signs.min(), &mut cause.test) {
                (Some((_, suite)), _) if (self.is_reported)(suite) => {}
                (Some((_, suite)), Some(test)) => {
                    silent.retain(|other| other != suite);
                    move_to_suite(test, suite);
                    found.push(cause);
                }
                _ => unplaced.push(cause),
            }
        }

        let is_wanted = self.is_list_missing() || !silent.is_empty();
        unplaced.retain(|cause| {
            cause.test.as_ref().is_some_and(|test| match (test.suite.as_str(), test.framework) {
                // These two never name their suites, so the list cannot speak against them.
                ("", Some(Framework::ZioTest | Framework::ScalaCheck)) => {
                    !self.has_reported_failures || !silent.is_empty()
                }
                ("", _) => is_wanted && (!self.has_reported_failures || !silent.is_empty()),
                (suite, _) => is_wanted && !(self.is_reported)(suite),
            })
        });
        let only = (silent.len() == 1 && !unplaced.is_empty()).then(|| silent.remove(0));
        for test in unplaced.iter_mut().filter_map(|cause| cause.test.as_mut()) {
            match only {
                Some(suite) => move_to_suite(test, suite),
                None if test.suite.is_empty() || test.suite.contains('.') => {}
                // A heading has no package, so `testOnly` needs a glob.
                None => test.suite.insert(0, '*'),
            }
        }
        found.append(&mut unplaced);
        found.extend(self.silent_failure(&silent));
        found
    }

    /// sbt lists nothing when tests are cut short, and may leave out ScalaCheck's suites.
    fn is_list_missing(&self) -> bool {
        let Console { failed_tasks, failed_suites, crashes, .. } = self.console;
        let is_cut_short = self.is_unfinished || !crashes.is_empty() || !failed_tasks.iter().any(FailedTask::is_tests);
        is_cut_short || (failed_suites.is_empty() && !self.has_reported_failures)
    }

    fn silent_failure(&self, suites: &[&str]) -> Option<Cause> {
        let mut causes = suites.iter().map(|suite| Failure::new(suite, "").into_cause());
        let mut first = causes.next()?;
        causes.for_each(|other| first.merge(&other));
        let mut evidence = self.console.errors.clone();
        if evidence.is_empty() {
            evidence = self.console.last_words();
        }
        Some(if evidence.is_empty() { first } else { Cause { trace: evidence, ..first } })
    }
}

/// How a failure shows that it is a suite's, from the surest way to the least sure.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    QualifiedName,
    Frame,
    /// The output of suites that run side by side can interleave.
    Heading,
    /// A file can hold several suites.
    FileName,
}

fn sign(cause: &Cause, suite: &str) -> Option<Sign> {
    let (test, simple) = (cause.test.as_ref()?, split_class(suite).1);
    if unqualified(test, suite).is_some() || (test.name.is_none() && test.suite == suite) {
        Some(Sign::QualifiedName)
    } else if cause.trace.frames().any(|frame| frame.class.as_ref().is_some_and(|class| is_within(class, suite))) {
        Some(Sign::Frame)
    } else if test.suite == suite || test.suite == simple {
        Some(Sign::Heading)
    } else {
        let stem = cause.place.as_ref()?.file.rsplit(['/', '.']).nth(1);
        (stem == Some(simple)).then_some(Sign::FileName)
    }
}

fn move_to_suite(test: &mut TestId, suite: &str) {
    suite.clone_into(&mut test.suite);
    if let Some(name) = unqualified(test, suite) {
        test.name = Some(name.to_owned());
    }
}

fn unqualified<'a>(test: &'a TestId, suite: &str) -> Option<&'a str> {
    test.name.as_ref()?.strip_prefix(suite)?.strip_prefix('.')
}
