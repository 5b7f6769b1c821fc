//! The failures and warnings that are known in one build and Scala version, and how a step changes them.
//!
//! A failure leaves in one of two ways: as `fixed`, which needs proof, or silently, once it no longer exists.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::diagnostics::FileMessages;
use super::invocation::Invocation;
use super::report::MAX_NAME;
use super::rerun::{TestId, glob, is_fixture, scope};
use super::text::{fingerprint, start};

/// The key of a failure outside any test.
const WHOLE_SUITE: u64 = 0;
/// `all` takes no arguments for its tasks, so it runs whole projects. With many, that is no longer a rerun.
const MAX_WHOLE_PROJECTS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// By class. Several projects may have a suite of one name.
    suites: BTreeMap<String, Vec<FailedSuite>>,
    /// By file: each error, with the number of the last compile that reported it.
    errors: BTreeMap<String, BTreeMap<u64, u64>>,
    /// By what sbt compiles in one go: the files that have had errors there.
    targets: BTreeMap<String, BTreeSet<String>>,
    warnings: BTreeMap<String, BTreeSet<u64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct FailedSuite {
    project: Option<String>,
    configuration: Option<String>,
    /// The scopes of the commands that have run it, which shows what aggregates it.
    reached_by: BTreeSet<String>,
    tests: BTreeSet<u64>,
}

/// What a step showed of one suite.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub configuration: Option<String>,
    pub has_run: bool,
    pub failures: u64,
    failed: BTreeSet<u64>,
    /// The names of the known failures that passed.
    pub passed: Vec<String>,
    pub skipped: BTreeSet<u64>,
}

/// By class and project.
pub type Outcomes = BTreeMap<(String, Option<String>), Outcome>;

/// How the failures of some steps compare with those known before each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changes {
    pub fixed: u64,
    pub new: u64,
    pub still_failing: u64,
}

/// What a step proves about the tests that it did not report as failed.
pub struct Coverage<'a> {
    pub invocation: &'a Invocation,
    /// Whether every task ran to its end, whatever its tests did.
    pub is_complete: bool,
    /// Whether a suite that has no report ran and passed.
    pub passed_on_console: &'a dyn Fn(&str) -> bool,
}

impl Known {
    /// Changes whenever keys made earlier would no longer match.
    pub fn format() -> u32 {
        fingerprint("known failures 2") as u32
    }

    pub fn has_failures(&self) -> bool {
        !self.suites.is_empty() || !self.errors.is_empty()
    }

    pub(super) fn has_failed_tests(&self) -> bool {
        !self.suites.is_empty()
    }

    pub(super) fn failures(&self) -> u64 {
        let tests = self.suites.values().flatten().map(|suite| suite.tests.len());
        tests.chain(self.errors.values().map(BTreeMap::len)).sum::<usize>() as u64
    }

    pub(super) fn failing_in(&self, test: &TestId) -> Option<&BTreeSet<u64>> {
        let namesakes = self.suites.get(&test.suite)?;
        Some(&namesakes[position(namesakes, &test.project)?].tests)
    }

    pub(super) fn is_new_test(&self, test: &TestId) -> bool {
        let key = test_key(test.name.as_deref());
        self.has_failures() && !self.failing_in(test).is_some_and(|tests| tests.contains(&key))
    }

    pub(super) fn is_new_error(&self, file: &str, key: u64) -> bool {
        self.has_failures() && !self.errors.get(file).is_some_and(|errors| errors.contains_key(&key))
    }

    pub(super) fn has_warnings(&self) -> bool {
        !self.warnings.is_empty()
    }

    pub(super) fn has_warning(&self, file: &str, key: u64) -> bool {
        self.warnings.get(file).is_some_and(|warnings| warnings.contains(&key))
    }

    pub(super) fn has_file(&self, file: &str) -> bool {
        self.errors.contains_key(file) || self.warnings.contains_key(file)
    }

    pub(super) fn record_tests(&mut self, outcomes: &Outcomes, coverage: &Coverage<'_>, changes: &mut Changes) {
        let Coverage { invocation, is_complete, passed_on_console } = *coverage;
        let are_suites_whole = is_complete && invocation.runs_whole_suites();
        let mut visited = Vec::new();
        for ((class, project), outcome) in outcomes {
            let before = self.suites.get_mut(class).and_then(|all| Some(all.remove(position(all, project)?)));
            let mut suite = before.unwrap_or_default();
            suite.tests = outcome.still_known(&suite.tests, are_suites_whole, changes);
            suite.project = project.clone().or(suite.project);
            suite.configuration.clone_from(&outcome.configuration);
            suite.reached_by.extend(invocation.is_test().then(|| invocation.scope.clone()));
            visited.push((class, suite));
        }

        let tested: BTreeSet<_> = visited.iter().map(|(_, suite)| suite.scope()).collect();
        for (class, namesakes) in &mut self.suites {
            for suite in namesakes {
                let was_due = suite.reached_by.contains(&invocation.scope) || tested.contains(&suite.scope());
                if are_suites_whole && invocation.may_reach(suite.project.as_deref()) && passed_on_console(class) {
                    changes.fixed += std::mem::take(&mut suite.tests).len() as u64;
                } else if is_complete && invocation.runs_all_suites() && was_due {
                    // It was deleted or renamed.
                    suite.tests.clear();
                }
            }
        }
        for (class, suite) in visited {
            self.suites.entry(class.clone()).or_default().push(suite);
        }
        self.suites.retain(|_, namesakes| {
            namesakes.retain(|suite| !suite.tests.is_empty());
            !namesakes.is_empty()
        });
    }

    /// An error that is gone may only be hidden by one that stops the compiler sooner. So it is fixed if the compile
    /// has no errors, or if it got as far as before, which another error of that earlier compile shows.
    pub(super) fn record_errors(
        &mut self,
        files: &BTreeMap<String, FileMessages>,
        has_ended: bool,
        changes: &mut Changes,
    ) {
        let this_compile = self.errors.values().flat_map(BTreeMap::values).max().map_or(0, |last| last + 1);
        let mut matched: BTreeMap<_, BTreeSet<u64>> = BTreeMap::new();
        for (file, messages) in files.iter().filter(|(_, messages)| !messages.errors.is_empty()) {
            let earlier = messages.errors.iter().filter_map(|key| self.errors.get(file)?.get(key));
            matched.entry(source_set(file)).or_default().extend(earlier);
        }
        for (file, messages) in files.iter().filter(|(_, messages)| messages.is_published) {
            if let Some(target) = &messages.target {
                self.targets.entry(target.clone()).or_default().insert(file.clone());
            }
            let errors = self.errors.entry(file.clone()).or_default();
            for &key in &messages.errors {
                match errors.insert(key, this_compile) {
                    Some(_) => changes.still_failing += 1,
                    None => changes.new += 1,
                }
            }
            if has_ended {
                let (before, matched) = (errors.len(), matched.get(&source_set(file)));
                errors.retain(|_, compile| *compile == this_compile || matched.is_some_and(|m| !m.contains(compile)));
                changes.fixed += (before - errors.len()) as u64;
            }
        }
        self.errors.retain(|_, errors| !errors.is_empty());
        self.targets.values_mut().for_each(|files| files.retain(|file| self.errors.contains_key(file)));
    }

    /// For a server that does not say what it compiles, and for a project that has been renamed.
    pub(super) fn forget_errors(&mut self, mut is_stale: impl FnMut(&str, bool) -> bool) {
        self.errors.retain(|file, _| !is_stale(file, source_set(file).1));
    }

    pub(super) fn record_warnings(&mut self, files: &BTreeMap<String, FileMessages>) {
        for (file, messages) in files.iter().filter(|(_, messages)| messages.is_published) {
            if messages.warnings.is_empty() {
                self.warnings.remove(file);
            } else {
                self.warnings.insert(file.clone(), messages.warnings.clone());
            }
        }
    }

    /// One command that repeats every failed suite, and goes on past a failure.
    pub(super) fn rerun(&self) -> Option<String> {
        let mut reached_by: BTreeMap<String, BTreeSet<&String>> = BTreeMap::new();
        for suite in self.suites.values().flatten() {
            reached_by.entry(suite.scope()).or_default().extend(&suite.reached_by);
        }
        let (first, candidates) = reached_by.first_key_value()?;
        let reaches_all = |scope: &&String| reached_by.values().all(|scopes| scopes.contains(scope));
        let common = if reached_by.len() == 1 { Some(first) } else { candidates.iter().copied().find(reaches_all) };
        let words: Vec<String> = match common {
            Some(scope) => {
                [format!("{scope}testOnly")].into_iter().chain(self.suites.keys().map(|s| glob(s))).collect()
            }
            None if reached_by.len() > MAX_WHOLE_PROJECTS => return None,
            None => ["all".to_owned()].into_iter().chain(reached_by.keys().map(|s| format!("{s}test"))).collect(),
        };
        Some(words.join(" "))
    }
}

impl Changes {
    pub fn total(self) -> u64 {
        self.fixed + self.new + self.still_failing
    }
}

impl FailedSuite {
    fn scope(&self) -> String {
        scope(self.project.as_deref(), self.configuration.as_deref())
    }
}

impl Outcome {
    pub fn add_failed(&mut self, key: u64) {
        self.has_run |= key != WHOLE_SUITE;
        self.failures += 1;
        self.failed.insert(key);
    }

    pub fn absorb(&mut self, other: Self) {
        self.has_run |= other.has_run;
        self.failures += other.failures;
        self.failed.extend(other.failed);
        self.passed.extend(other.passed);
        self.skipped.extend(other.skipped);
    }

    /// The suite's failures after this outcome. `is_whole` says that a test which it lacks no longer exists.
    fn still_known(&self, before: &BTreeSet<u64>, is_whole: bool, changes: &mut Changes) -> BTreeSet<u64> {
        let still_failing = self.failed.intersection(before).count() as u64;
        changes.still_failing += still_failing;
        changes.new += self.failed.len() as u64 - still_failing;

        let passed: BTreeSet<u64> = self.passed.iter().map(|name| test_key(Some(name))).collect();
        let has_aborted = self.failed.contains(&WHOLE_SUITE);
        let mut known = self.failed.clone();
        for &key in before.difference(&self.failed) {
            if passed.contains(&key) || (key == WHOLE_SUITE && self.has_run) {
                changes.fixed += 1;
            } else if !is_whole || has_aborted || self.skipped.contains(&key) {
                known.insert(key);
            }
        }
        known
    }
}

/// A test's identity in its suite. It is the name alone, so it holds when lines move.
pub fn test_key(name: Option<&str>) -> u64 {
    name.filter(|name| !is_fixture(name)).map_or(WHOLE_SUITE, |name| fingerprint(start(name.trim(), MAX_NAME)))
}

/// Where the project is unknown on either side, the suite's name has to do.
fn position(namesakes: &[FailedSuite], project: &Option<String>) -> Option<usize> {
    let same = namesakes.iter().position(|suite| suite.project == *project);
    same.or_else(|| namesakes.iter().position(|suite| suite.project.is_none() || project.is_none()))
}

/// Tells apart the files of different compiles: the folder above `src` or `target`, and whether they are tests.
fn source_set(file: &str) -> (&str, bool) {
    let at = file.rfind("/target/").or_else(|| file.rfind("/src/")).unwrap_or(0);
    (&file[..at], file[at..].contains("/test/") || file[at..].contains("/it/"))
}
