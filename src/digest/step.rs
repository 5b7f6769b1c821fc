//! Collects one step's evidence while it runs.

use std::{path::Path, time::SystemTime};

use super::{
    console::errors::Errors,
    context::{StepContext, StuckThread},
    evidence::{Evidence, TestActivity},
    failing::Comparison,
    reports::ReportScanner,
    sources::Sources,
};

/// A test can print the line that announces a switch, so only this many are followed in a step.
const MAX_SCALA_SWITCHES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    Succeeded,
    Failed,
    /// Still running, or stopped by us.
    Unfinished,
}

pub struct StepRecord {
    pub context: StepContext,
    pub sources: Sources,
    pub completion: Completion,
    pub expects_tests: bool,
    pub is_interrupted: bool,
    pub has_fork_died: bool,
    pub expected_suites: Vec<String>,
    pub stuck: Vec<StuckThread>,
    pub last_progress: Option<SystemTime>,
    /// Under the Scala version in force.
    pub evidence: Evidence,
    /// Under the versions before. These succeeded, or the step would not have gone on.
    pub earlier: Vec<Evidence>,
    /// Whether the console has had sbt's line for a test task whose tests failed.
    has_failed_test_task: bool,
    pub scanner: ReportScanner,
}

impl StepRecord {
    /// `switched_to` is the Scala version that an earlier step of the run has switched to.
    pub fn new(root: &Path, context: StepContext, switched_to: Option<String>) -> Self {
        Self {
            sources: Sources::new(root, &context.projects),
            completion: Completion::Unfinished,
            expects_tests: !context.test_scopes.is_empty(),
            is_interrupted: false,
            has_fork_died: false,
            expected_suites: Vec::new(),
            stuck: Vec::new(),
            last_progress: None,
            evidence: Evidence::new(switched_to, Comparison::new(&context.failing, &context.scala)),
            earlier: Vec::new(),
            has_failed_test_task: false,
            scanner: ReportScanner::starting_now(),
            context,
        }
    }

    pub fn line(&mut self, line: &str) {
        // What our cancel causes is no cause.
        if self.is_interrupted {
            return;
        }
        if let Some(version) = scala_switch(line)
            && self.earlier.len() < MAX_SCALA_SWITCHES
        {
            // The next version's tests overwrite the reports, and the runtime may only learn later that any ran.
            self.scan_reports();
            let next = Evidence::new(Some(version.to_owned()), Comparison::new(&self.context.failing, version));
            self.earlier.push(std::mem::replace(&mut self.evidence, next));
        }
        if ["[info] compiling ", "[info] Compiling ", "[info] done compiling"]
            .iter()
            .any(|start| line.starts_with(start))
        {
            self.last_progress = Some(SystemTime::now());
        }
        self.has_failed_test_task |= line.starts_with("[error] (") && line.ends_with("Tests unsuccessful");
        self.evidence.line(line);
    }

    pub fn read_reports(&mut self) {
        if self.has_tests() {
            self.scan_reports();
        }
    }

    /// Remembers the step's failed tests for later runs.
    pub fn end(&mut self, completion: Completion) -> TestActivity {
        self.completion = completion;
        if completion != Completion::Unfinished || self.has_fork_died {
            self.stuck.clear();
        }
        if !self.has_tests() {
            return TestActivity::NoSign;
        }
        self.scan_reports();
        let mut activity = if self.have_tests_failed() { TestActivity::Failed } else { TestActivity::NoSign };
        for evidence in self.earlier.iter().chain([&self.evidence]) {
            evidence.results.comparison.remember(&evidence.cancelled_tests());
            activity = activity.max(evidence.activity());
        }
        activity
    }

    /// Without this, nothing that the step printed or wrote is evidence of tests.
    pub fn has_tests(&self) -> bool {
        self.expects_tests || self.have_tests_failed()
    }

    /// The errors on the console. Those that a successful command printed are none.
    pub fn errors(&self) -> Errors {
        if self.completion == Completion::Succeeded {
            return Errors::default();
        }
        let mut errors = Errors::read(&self.evidence.scrollback.lines());
        if self.has_fork_died {
            errors.dead_forks.push("died".into());
        }
        errors
    }

    pub fn is_cut_short(&self) -> bool {
        self.has_tests() && (self.completion == Completion::Unfinished || self.errors().cut_tests_short())
    }

    pub fn unfinished_suites(&self) -> Vec<String> {
        if self.expected_suites.is_empty() {
            return Vec::new();
        }
        self.evidence.unfinished(&self.expected_suites, !self.is_cut_short())
    }

    fn have_tests_failed(&self) -> bool {
        self.has_failed_test_task && self.completion != Completion::Succeeded
    }

    fn scan_reports(&mut self) {
        self.scanner.scan(&self.sources, |suite, report, written| {
            if !self.is_interrupted {
                self.last_progress = self.last_progress.max(Some(written));
            }
            self.evidence.results.add(suite, report, self.is_interrupted, &self.sources);
        });
    }
}

/// The version, if this is the line with which sbt announces a `++`.
fn scala_switch(line: &str) -> Option<&str> {
    let text = line.strip_prefix("[info] Setting").or(line.strip_prefix("[info] Forcing"))?;
    let (version, _projects) = text.strip_prefix(" Scala version to ")?.split_once(" on ")?;
    (version.starts_with(char::is_numeric) && version.len() < 60 && !version.contains(' ')).then_some(version)
}
