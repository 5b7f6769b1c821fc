//! The digest as the runtime sees it: a run's steps go in, and a summary comes out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::evidence::Ending;
use super::reports::{MAX_REPORT_BYTES, ReportScanner, Sources};
use super::{Known, Steps, StuckThread, Summary, TestActivity, scala_switch, stuck};
use crate::project::Project;
use crate::wire::sbt::PublishDiagnostics;
use crate::wire::tool::Status;

/// The tests that this process last saw fail in one build, by Scala version.
#[derive(Clone, Default)]
pub struct FailingTests(Arc<Mutex<HashMap<String, Known>>>);

/// What the runtime knows of a step when sbt starts it.
#[derive(Clone, Default)]
pub struct StepContext {
    pub projects: Vec<Project>,
    /// The project that sbt leaves out when it names a task.
    pub current_project: Option<String>,
    /// The version in force when the step starts.
    pub scala: String,
    pub failing: FailingTests,
    /// Whether it is a `+command`, after which sbt switches back by itself.
    pub is_cross: bool,
    /// Whether its errors are the build definition's.
    pub is_load: bool,
    /// One for each test key as typed. Empty for any other command.
    pub test_scopes: Vec<TestScope>,
}

/// What comes before a test task's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestScope {
    pub project: Option<String>,
    /// As typed, with its separator: `E2e/`, `it:` or `Test/`.
    pub configuration: Option<String>,
}

/// What one run has shown so far.
pub struct Digest {
    root: PathBuf,
    steps: Steps,
    context: StepContext,
    sources: Sources,
    scanner: Option<ReportScanner>,
    is_interrupted: bool,
    was_cut_short: bool,
    last_progress: Option<SystemTime>,
    notes: Vec<String>,
}

impl Digest {
    /// `root` must be canonical, as the paths that sbt prints are.
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            steps: Steps::new(root),
            context: StepContext::default(),
            sources: Sources::new(root, &[]),
            scanner: None,
            is_interrupted: false,
            was_cut_short: false,
            last_progress: None,
            notes: Vec::new(),
        }
    }

    /// sbt has started the step. Reports count from now.
    pub fn begin_step(&mut self, step: StepContext) {
        self.scanner = Some(ReportScanner::new(&self.root, &step.projects, SystemTime::now()));
        self.sources = Sources::new(&self.root, &step.projects);
        self.is_interrupted = false;
        self.last_progress = None;
        let mut line = String::from(if step.is_cross { "+" } else { "" });
        if let Some(scope) = step.test_scopes.first() {
            line += &super::rerun::scope(scope.project.as_deref(), scope.configuration.as_deref());
            line += "testOnly -- ";
        }
        let folder_of = |id: &str| Some(step.projects.iter().find(|project| project.id == id)?.base.clone());
        self.steps.begin_step(&line, step.current_project.clone(), folder_of);
        self.steps.step.runs_no_tests = step.test_scopes.is_empty();
        if step.is_load {
            self.steps.begin_load();
        }
        self.context = step;
        self.compare_with(&self.context.scala.clone());
    }

    /// sbt ran a test task in this step. Without that, nothing that it printed or wrote is evidence of tests.
    pub fn expect_tests(&mut self) {
        self.steps.step.runs_no_tests = false;
    }

    /// Takes a console line without its escapes.
    pub fn line(&mut self, line: &str) {
        if let Some(version) = scala_switch(line) {
            self.read_reports();
            self.steps.set_scala(version);
            self.compare_with(version);
        } else if line.starts_with("[info] compiling ") || line.starts_with("[info] done compiling") {
            self.last_progress = Some(SystemTime::now());
        }
        self.steps.line(line);
    }

    /// Takes a message of sbt's log.
    pub fn logged(&mut self, message: &str) {
        self.steps.logged(message);
    }

    /// Takes diagnostics as sbt published them, repeats included.
    pub fn diagnostics(&mut self, published: &PublishDiagnostics) {
        self.steps.diagnostics(published);
    }

    /// We are about to cancel the step.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// The forked test JVM is gone, though sbt has not noticed.
    pub fn fork_died(&mut self) {
        self.steps.fork_died();
    }

    /// Reads the step's reports, and updates the failing tests.
    pub fn end_step(&mut self, succeeded: bool) -> TestActivity {
        self.read_reports();
        self.scanner = None;
        let step = &self.steps.step;
        if self.is_interrupted && step.console.crashes.is_empty() {
            self.was_cut_short = step.has_tests();
            return step.activity(Ending::Unfinished);
        }
        let has_crashed = !step.console.crashes.is_empty();
        let activity = self.steps.end_step(succeeded);
        self.was_cut_short = (has_crashed || activity >= TestActivity::Unknown) && !self.steps.was_complete();
        let learned = self.steps.totals.comparisons.changed().into_iter();
        self.context.failing.0.lock().unwrap().extend(learned.map(|(scala, known)| (scala, Known::clone(&known))));
        activity
    }

    /// Whether the last step ran tests, and ended before every test task had run to its end.
    pub fn was_cut_short(&self) -> bool {
        self.was_cut_short
    }

    /// Takes the suites that the open or last step was to run, and returns those that have given no result.
    pub fn expect_suites(&mut self, suites: Vec<String>) -> Vec<String> {
        self.read_reports();
        self.steps.expect_suites(suites);
        self.steps.unfinished_suites()
    }

    /// When a compile last began or ended, or a suite last finished, in this step.
    pub fn last_progress(&mut self) -> Option<SystemTime> {
        self.read_reports();
        self.last_progress
    }

    /// Whether a line such as `at a.B.m(B.scala:7)` is in the build's own sources.
    pub fn is_own_frame(&mut self, frame_line: &str) -> bool {
        stuck::is_own_frame(frame_line, &mut self.sources)
    }

    /// Replaces the threads given earlier.
    pub fn set_stuck(&mut self, threads: Vec<StuckThread>) {
        self.steps.set_stuck(threads);
    }

    /// The result so far. `budget` is that of its first page.
    pub fn summary(&mut self, status: Status, budget: usize) -> Summary {
        self.read_reports();
        Summary { notes: self.notes.clone(), ..self.steps.summary(status, budget, &mut self.sources) }
    }

    fn compare_with(&mut self, scala: &str) {
        self.steps
            .compare_with(scala, || self.context.failing.0.lock().unwrap().get(scala).cloned().unwrap_or_default());
    }

    fn read_reports(&mut self) {
        let Some(scanner) = &mut self.scanner else { return };
        if !self.steps.step.has_tests() {
            return;
        }
        let refused = scanner.harvest(&self.steps.known(), |report| {
            self.last_progress = Some(SystemTime::now());
            self.steps.report(report);
        });
        if let Some(path) = refused.first() {
            let path = path.strip_prefix(&self.root).unwrap_or(path).display();
            let limit = MAX_REPORT_BYTES >> 20;
            self.notes = vec![format!("{path} is over {limit} MiB and was not read, so `tests` may be too low.")];
        }
    }
}

/// What one test command's lines in sbt's own log show, with no reports.
pub fn activity_of<'a>(logged_lines: impl Iterator<Item = &'a str>) -> TestActivity {
    let mut steps = Steps::new(Path::new("/"));
    for line in logged_lines {
        steps.line(line);
    }
    steps.end_step(true)
}
