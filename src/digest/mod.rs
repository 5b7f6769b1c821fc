//! Turns one run's console lines, compiler diagnostics and test reports into `problems` and `tests`.
//!
//! Memory is bounded whatever is fed. `docs/problems.md` gives the rules.

mod cause;
mod comparison;
mod console;
mod counts;
mod dependency;
mod diagnostics;
mod draft;
mod evidence;
mod frame;
mod grouping;
mod invocation;
mod known;
mod listing;
mod nearest;
mod reader;
mod report;
mod reports;
mod rerun;
mod stuck;
mod summary;
mod tasks;
#[cfg(test)]
mod tests;
mod text;
mod trace;
mod unreported;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::wire::sbt::PublishDiagnostics;
use crate::wire::tool::Status;
use diagnostics::Diagnostics;
use evidence::{Ending, Evidence};
use invocation::Invocation;
use summary::Totals;

pub use dependency::Dependency;
pub use draft::Position;
pub use known::Known;
pub use listing::{Listing, Page, json_size};
pub use nearest::nearest;
pub use reader::{Digest, FailingTests, StepContext, TestScope, activity_of};
pub use report::{Failure, Report};
pub use stuck::StuckThread;
pub use summary::Summary;
pub use text::fingerprint;

/// What one run has shown so far.
struct Steps {
    /// The build's root, with a closing slash.
    root: String,
    /// Of the steps that have ended.
    totals: Totals,
    diagnostics: Diagnostics,
    step: Evidence,
    /// The open step's command, and the Scala version that the run had switched to before it.
    began: (Invocation, Option<String>),
    /// What the open step did under earlier Scala versions.
    activity: TestActivity,
    /// The last step and whether it ran to its end, until another begins.
    ended: Option<(Evidence, bool)>,
    expected_suites: Vec<String>,
    stuck: Vec<StuckThread>,
}

impl Steps {
    /// `root` must be canonical, as the paths that sbt prints are.
    pub fn new(root: &Path) -> Self {
        Self {
            root: format!("{}/", root.to_string_lossy().trim_end_matches('/')),
            totals: Totals::default(),
            diagnostics: Diagnostics::default(),
            step: Evidence::default(),
            began: Default::default(),
            activity: TestActivity::NoSign,
            ended: None,
            expected_suites: Vec::new(),
            stuck: Vec::new(),
        }
    }

    /// Says which command runs now. `folder_of` finds a project by its id.
    pub fn begin_step(
        &mut self,
        line: &str,
        current_project: Option<String>,
        folder_of: impl FnOnce(&str) -> Option<PathBuf>,
    ) {
        let invocation = Invocation::parse(line, current_project, folder_of);
        // A cross build does nothing before its first switch.
        self.step.invocation = if invocation.is_cross { Invocation::default() } else { invocation.clone() };
        self.began = (invocation, self.step.scala.clone());
        self.ended = None;
        self.expected_suites.clear();
        self.stuck.clear();
    }

    /// From now on, compares with what is known of this Scala version. `load` is called once for each version.
    pub fn compare_with(&mut self, version: &str, load: impl FnOnce() -> Known) {
        self.totals.comparisons.select(version, load);
    }

    /// What a [`Report`] of this step is compared with.
    pub fn known(&self) -> Arc<Known> {
        self.totals.comparisons.known()
    }

    /// Takes a console line without its escapes.
    pub fn line(&mut self, line: &str) {
        self.step.console.line(line);
    }

    /// Takes a message of sbt's log. The console has it too, but there it looks like what a test prints.
    pub fn logged(&mut self, message: &str) {
        self.step.console.logged(message);
    }

    /// Takes diagnostics as sbt published them, repeats included.
    pub fn diagnostics(&mut self, published: &PublishDiagnostics) {
        let (file, causes) = self.diagnostics.read(published, &self.known());
        self.step.diagnostics(&file, causes);
    }

    /// Takes a report that this run wrote.
    pub fn report(&mut self, report: Report) {
        self.step.report(report);
    }

    /// Marks a switch of Scala version. The reports of the version before must have been given already.
    pub fn set_scala(&mut self, version: &str) {
        let ending = if self.step.console.failed_tasks.is_empty() { Ending::Succeeded } else { Ending::Failed };
        let before = self.settle(ending);
        self.step.loading = before.loading;
        self.step.runs_no_tests = before.runs_no_tests;
        self.step.invocation = self.began.0.clone();
        self.step.scala = Some(text::start(version, 60).to_owned());
    }

    /// Until the step ends, errors are the build definition's.
    pub fn begin_load(&mut self) {
        self.step.loading = true;
    }

    /// Ends a step, whose reports must have been given already.
    pub fn end_step(&mut self, succeeded: bool) -> TestActivity {
        let ending = if succeeded { Ending::Succeeded } else { Ending::Failed };
        let step = self.settle(ending);
        let (invocation, scala_before) = std::mem::take(&mut self.began);
        self.step.scala = if invocation.is_cross { scala_before } else { step.scala.clone() };
        let is_complete = step.is_complete(ending);
        self.ended = Some((step, is_complete));
        std::mem::replace(&mut self.activity, TestActivity::NoSign)
    }

    /// Replaces the threads given earlier. They are listed as long as the step has no verdict of its own.
    pub fn set_stuck(&mut self, threads: Vec<StuckThread>) {
        self.stuck = threads;
    }

    /// Takes the classes of the suites that the open or last step was to run, once for each project that has them.
    pub fn expect_suites(&mut self, suites: Vec<String>) {
        self.expected_suites = suites;
    }

    /// Marks that the forked test JVM is gone, though sbt has not noticed.
    pub fn fork_died(&mut self) {
        self.step.console.add_crash("died");
    }

    /// Whether the last step ran to its end, so that no suite can be missing.
    pub fn was_complete(&self) -> bool {
        self.ended.as_ref().is_some_and(|(_, is_complete)| *is_complete)
    }

    /// The expected suites that have given no result.
    pub fn unfinished_suites(&self) -> Vec<String> {
        let (step, is_complete) = self.ended.as_ref().map_or((&self.step, false), |(step, whole)| (step, *whole));
        let mut due: HashMap<&str, usize> = HashMap::new();
        let mut unfinished = Vec::new();
        for suite in &self.expected_suites {
            let due = due.entry(suite).or_default();
            *due += 1;
            if *due > step.results_of(suite, is_complete) {
                unfinished.push(suite.clone());
            }
        }
        unfinished
    }

    /// The result so far. As JSON, the problems of its first page take at most `budget` bytes.
    pub fn summary(&self, status: Status, budget: usize, sources: &mut dyn Locate) -> Summary {
        let ending = match status {
            Status::Succeeded | Status::NoTestsRan => Ending::Succeeded,
            Status::Failed | Status::NotRun => Ending::Failed,
            Status::Running | Status::TimedOut | Status::Cancelled => Ending::Unfinished,
        };
        let mut totals = self.totals.clone();
        totals.add(&mut self.step.clone(), &self.diagnostics, ending);
        for thread in self.stuck.iter().filter(|_| ending == Ending::Unfinished) {
            totals.causes.add(thread.cause(&self.expected_suites));
        }
        totals.unfinished_suites = self.unfinished_suites().len() as u64;
        totals.old_warnings = self.diagnostics.old_warnings;
        totals.into_summary(&self.root, budget, sources)
    }

    /// Adds the open step to the totals, and returns it.
    fn settle(&mut self, ending: Ending) -> Evidence {
        let mut step = std::mem::take(&mut self.step);
        self.activity = self.activity.max(step.activity(ending));
        self.totals.add(&mut step, &self.diagnostics, ending);
        self.diagnostics.end_step();
        step
    }
}

/// What a step did about tests, from the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestActivity {
    /// Nothing but compiling and resolving, which is what `test` leaves in a project without tests.
    NoSign,
    /// No report and no known summary, but output that may be an unknown framework's.
    Unknown,
    /// The filters selected nothing in any project.
    NoneMatched,
    /// Tests were skipped because nothing that they depend on changed, and none ran.
    Unchanged,
    Ran,
    /// A test failed, even if the build chose to ignore that.
    Failed,
}

/// Finds the build's own source files, which stack frames give only by name.
pub trait Locate {
    /// `None` means that the file is not the build's, so a frame in it is a library's.
    fn locate(&mut self, wanted: SourceName<'_>) -> Option<SourceFile>;

    /// The number of the first line of `file` that is wanted, counted from 1.
    fn line_of(&mut self, file: &SourceFile, is_wanted: &dyn Fn(&str) -> bool) -> Option<u32>;

    /// The text of a line, counted from 1.
    fn line_at(&mut self, path: &str, line: u32) -> Option<String>;

    /// The lines of the build's definition that most likely ask for the dependency.
    fn asking_for(&mut self, dependency: &Dependency) -> Vec<Position>;
}

/// What is known of a source file.
#[derive(Clone, Copy, Debug)]
pub struct SourceName<'a> {
    /// The file's name, or the end of its path.
    pub file: &'a str,
    /// The package that it declares. Empty for the default package.
    pub package: Option<&'a str>,
    /// The project to prefer among several files that match.
    pub project: Option<&'a str>,
}

/// A source file of the build.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceFile {
    /// Relative to the build's root.
    pub path: String,
    pub project: Option<String>,
}

/// The version, if this is the line with which sbt announces a `++`.
pub fn scala_switch(line: &str) -> Option<&str> {
    let text = line.strip_prefix("[info] ")?;
    let rest = text.strip_prefix("Setting").or_else(|| text.strip_prefix("Forcing"))?;
    let (version, _projects) = rest.strip_prefix(" Scala version to ")?.split_once(" on ")?;
    let is_version = version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains(' ');
    is_version.then_some(version)
}
