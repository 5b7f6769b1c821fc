//! The digest as the runtime sees it: a run's steps go in, and a summary comes out.

use std::{path::Path, time::SystemTime};

use super::{
    context::{StepContext, StuckThread},
    diagnostics::SeenDiagnostics,
    evidence::TestActivity,
    findings::add_step,
    place::Frame,
    step::{Completion, StepRecord},
    summary::{Summary, Totals},
};
use crate::{wire::sbt::PublishDiagnostics, wire::tool::Status};

/// What one run has shown so far.
pub struct Digest {
    /// Of the steps before `ended`.
    totals: Totals,
    /// The last step, until another begins. The runtime may still say which suites it was to run.
    ended: Option<StepRecord>,
    /// Between steps this is one that nobody began, which takes what a program of ours prints.
    open: StepRecord,
    seen_diagnostics: SeenDiagnostics,
}

impl Digest {
    /// `root` must be canonical, as the paths that sbt prints are.
    pub fn new(root: &Path) -> Self {
        let open = StepRecord::new(root, StepContext::default(), None);
        Self { totals: Totals::default(), ended: None, open, seen_diagnostics: SeenDiagnostics::new() }
    }

    /// sbt has started the step. Reports count from now.
    pub fn begin_step(&mut self, step: StepContext) {
        self.open.completion = Completion::Succeeded;
        for before in self.ended.take().iter().chain([&self.open]) {
            add_step(before, &mut self.totals);
        }
        self.open = StepRecord::new(&self.open.sources.root, step, self.open.evidence.switched_to.clone());
    }

    /// sbt ran a test task in this step. Without that, nothing that it printed or wrote is evidence of tests.
    pub fn expect_tests(&mut self) {
        self.open.expects_tests = true;
    }

    /// Takes a console line without its escapes.
    pub fn line(&mut self, line: &str) {
        self.open.line(line);
    }

    /// Takes a message of sbt's log. The console has it too, but there it looks like what a test prints.
    pub fn logged(&mut self, message: &str) {
        if !self.open.is_interrupted {
            self.open.evidence.logged(message);
        }
    }

    /// Takes diagnostics as sbt published them, repeats included. A `reset` means that the file was not just compiled.
    pub fn diagnostics(&mut self, published: &PublishDiagnostics) {
        self.open.evidence.diagnostics.add(published, &mut self.seen_diagnostics, &self.open.sources);
    }

    /// We are about to cancel the step, so what fails from now on may be our doing.
    pub fn interrupt(&mut self) {
        self.open.read_reports();
        self.open.is_interrupted = true;
    }

    /// The forked test JVM is gone, though sbt has not noticed.
    pub fn fork_died(&mut self) {
        self.open.has_fork_died = true;
    }

    /// Reads the step's reports, and updates the failing tests.
    pub fn end_step(&mut self, succeeded: bool) -> TestActivity {
        let activity = self.open.end(match succeeded {
            true => Completion::Succeeded,
            false if self.open.is_interrupted || self.open.has_fork_died => Completion::Unfinished,
            false => Completion::Failed,
        });
        let StepRecord { context, sources, evidence, .. } = &self.open;
        let switched_to = if context.is_cross { None } else { evidence.switched_to.clone() };
        let between = StepContext { projects: context.projects.clone(), ..StepContext::default() };
        let next = StepRecord::new(&sources.root, between, switched_to);
        if let Some(before) = self.ended.replace(std::mem::replace(&mut self.open, next)) {
            add_step(&before, &mut self.totals);
        }
        activity
    }

    /// Whether the last step ran tests, and ended before every test task had run to its end.
    pub fn was_cut_short(&self) -> bool {
        self.ended.as_ref().is_some_and(StepRecord::is_cut_short)
    }

    /// Takes the classes of the suites that the open or last step was to run, once for each project that has them, and
    /// returns those that have given no result.
    pub fn expect_suites(&mut self, suites: Vec<String>) -> Vec<String> {
        self.open.read_reports();
        let step = self.ended.as_mut().unwrap_or(&mut self.open);
        step.expected_suites = suites;
        step.unfinished_suites()
    }

    /// When a compile last began or ended, or a suite last finished, in the open step or in one that was just stopped.
    pub fn last_progress(&mut self) -> Option<SystemTime> {
        self.open.read_reports();
        self.unfinished_step().last_progress
    }

    /// Whether a line such as `at a.B.m(B.scala:7)` is in the build's own sources.
    pub fn is_own_frame(&mut self, frame_line: &str) -> bool {
        Frame::parse(frame_line).is_some_and(|frame| self.open.sources.place_of(&frame, None).is_some())
    }

    /// Replaces the threads given earlier. They are listed unless the step ends by itself.
    pub fn set_stuck(&mut self, threads: Vec<StuckThread>) {
        self.unfinished_step().stuck = threads;
    }

    /// The result so far. `budget` is the room for its first page, which decides whether `failed_by_suite` is needed.
    pub fn summary(&mut self, status: Status, budget: usize) -> Summary {
        self.open.read_reports();
        let is_explained = self.ended.as_ref().is_some_and(|step| step.completion != Completion::Succeeded);
        self.open.completion = match status {
            Status::Succeeded | Status::NoTestsRan => Completion::Succeeded,
            Status::Failed | Status::NotRun if !is_explained && !self.open.is_interrupted => Completion::Failed,
            _ => Completion::Unfinished,
        };
        let mut totals = self.totals.clone();
        for step in self.ended.iter().chain([&self.open]) {
            add_step(step, &mut totals);
        }
        self.open.completion = Completion::Unfinished;
        totals.old_warnings += self.seen_diagnostics.values().filter(|is_taken| !**is_taken).count() as u64;
        totals.into_summary(budget)
    }

    fn unfinished_step(&mut self) -> &mut StepRecord {
        self.ended.as_mut().filter(|step| step.completion == Completion::Unfinished).unwrap_or(&mut self.open)
    }
}
