//! Weighs one step's evidence: data before text, and text only where it can be true.

use std::mem::take;

use super::TestActivity;
use super::cause::Cause;
use super::console::{Console, FailedTask};
use super::counts::Counts;
use super::frame::split_class;
use super::grouping::Causes;
use super::invocation::Invocation;
use super::known::{Known, Outcomes, test_key};
use super::report::Report;
use super::rerun::{Framework, TestId};
use super::tasks;
use super::trace::Trace;
use super::unreported::{Unreported, unqualified};
use crate::wire::tool::ProblemKind;

/// What one command has shown, under one Scala version.
#[derive(Clone, Default)]
pub struct Evidence {
    pub console: Console,
    pub invocation: Invocation,
    pub loading: bool,
    pub runs_no_tests: bool,
    pub scala: Option<String>,
    /// Those of the reports, and after [`Evidence::settle`] those of the console too.
    pub outcomes: Outcomes,
    errors: Causes,
    warnings: Causes,
    failures: Causes,
    /// The reported failures that have no message.
    silent: Causes,
    reported: Option<Counts>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Succeeded,
    Failed,
    /// Still running, or stopped.
    Unfinished,
}

impl Evidence {
    pub fn diagnostics(&mut self, file: &str, causes: Vec<Cause>) {
        if !causes.is_empty() {
            self.console.mark_diagnosed(file);
        }
        for cause in causes {
            match cause.kind {
                ProblemKind::Warning => self.warnings.add(cause),
                _ => self.errors.add(cause),
            }
        }
    }

    pub fn report(&mut self, report: Report) {
        let Report { suite: TestId { suite, project, configuration, .. }, counts, failures, silent, outcome, .. } =
            report;
        self.reported = Counts::sum(self.reported, Some(counts));
        self.failures.add_overflow(failures.overflow() + silent.overflow());
        for cause in failures.into_vec() {
            self.failures.add(cause);
        }
        for cause in silent.into_vec() {
            self.silent.add_within(&cause.name().unwrap_or_default(), cause);
        }
        let sum = self.outcomes.entry((suite, project)).or_default();
        sum.configuration = configuration;
        sum.absorb(outcome);
    }

    /// Adds this step's causes to `run`.
    pub fn settle(&mut self, ending: Ending, known: &Known, run: &mut Causes) {
        self.console.close_block();
        for outcome in self.outcomes.values_mut() {
            // sbt reports a cancelled test as passed.
            for name in outcome.passed.extract_if(.., |name| self.console.may_be_cancelled(name)) {
                outcome.skipped.insert(test_key(Some(&name)));
            }
        }
        run.add_overflow(self.overflow(ending));
        let (warnings, errors): (Vec<_>, Vec<_>) =
            self.undiagnosed().into_iter().partition(|cause| cause.kind == ProblemKind::Warning);

        let mut found = self.failed_tests(ending, known);
        if ending != Ending::Succeeded {
            found.extend(take(&mut self.errors).into_vec());
            // A test may print a compiler's message, but then no compile task fails.
            if !self.have_only_tests_failed() {
                found.extend(errors);
            }
            found.extend(tasks::causes(&mut self.console, &found));
        }
        let is_explained = !found.is_empty() || run.iter().any(|cause| cause.kind != ProblemKind::Warning);
        if ending == Ending::Failed && !is_explained {
            found.extend(tasks::unexplained(&mut self.console));
        }
        for mut cause in found.into_iter().chain(take(&mut self.warnings).into_vec()).chain(warnings) {
            cause.scala.clone_from(&self.scala);
            if self.loading && cause.kind != ProblemKind::Warning {
                cause.kind = ProblemKind::Load;
            }
            run.add(cause);
        }
    }

    /// Summaries also cover projects without reports, and tell cancelled tests from passed ones. Reports also cover
    /// aborted suites and unknown frameworks.
    pub fn counts(&self, ending: Ending) -> Option<Counts> {
        if !self.has_tests() {
            return None;
        }
        let is_logged = self.console.has_log();
        let said = self.console.tally().counts(is_logged || ending != Ending::Succeeded);
        let (Some(said), Some(reported)) = (said, self.reported) else { return said.or(self.reported) };
        // Without sbt's log, a summary may be one that a test printed.
        let is_fuller = is_logged && said.passed + said.skipped >= reported.passed + reported.skipped;
        Some(if is_fuller { Counts { failed: said.failed.max(reported.failed), ..said } } else { reported })
    }

    pub fn has_tests(&self) -> bool {
        !self.runs_no_tests || self.console.failed_tasks.iter().any(FailedTask::is_tests)
    }

    pub fn activity(&self, ending: Ending) -> TestActivity {
        if !self.has_tests() {
            return TestActivity::NoSign;
        }
        let tally = self.console.tally();
        if ending != Ending::Succeeded && self.console.failed_tasks.iter().any(FailedTask::is_tests) {
            return TestActivity::Failed;
        }
        match self.counts(ending) {
            Some(counts) if counts.failed > 0 => TestActivity::Failed,
            Some(counts) if counts.ran() > 0 => TestActivity::Ran,
            _ if tally.said_unchanged => TestActivity::Unchanged,
            Some(_) => TestActivity::NoneMatched,
            None if tally.said_no_tests => TestActivity::NoneMatched,
            None if self.console.has_foreign_output => TestActivity::Unknown,
            None => TestActivity::NoSign,
        }
    }

    /// Whether every task ran to its end, whatever its tests did.
    pub fn is_complete(&self, ending: Ending) -> bool {
        match ending {
            Ending::Succeeded => true,
            Ending::Failed => self.have_only_tests_failed() && self.console.crashes.is_empty(),
            Ending::Unfinished => false,
        }
    }

    /// In how many projects the suite has given a result.
    pub fn results_of(&self, suite: &str, is_complete: bool) -> usize {
        let namesakes = self.outcomes.range((suite.to_owned(), None)..).take_while(|((class, _), _)| class == suite);
        namesakes.count().max(self.console.headings.has_ended(suite, is_complete).into())
    }

    /// Whether the console alone shows that the suite ran, and did not fail.
    pub fn passed_on_console(&self, suite: &str) -> bool {
        let is_namesake = |other: &String| split_class(other).1 == split_class(suite).1;
        self.console.headings.has_ended(suite, true)
            && !self.outcomes.keys().any(|(class, _)| is_namesake(class))
            && !self.console.failed_suites.iter().any(is_namesake)
    }

    fn have_only_tests_failed(&self) -> bool {
        let tasks = &self.console.failed_tasks;
        !tasks.is_empty() && tasks.iter().all(FailedTask::is_tests)
    }

    /// The problems that were only counted. The console's copies count where there is nothing better.
    fn overflow(&self, ending: Ending) -> u64 {
        let mut count = self.failures.overflow() + self.silent.overflow() + self.warnings.overflow();
        if ending != Ending::Succeeded {
            let has_diagnostics = !self.errors.is_empty() || !self.warnings.is_empty();
            count += if has_diagnostics { self.errors.overflow() } else { self.console.compiled.overflow() };
            if self.reported.is_none() {
                count += self.console.failed_tests.overflow();
            }
        }
        count
    }

    /// The console's compiler messages about files that have no diagnostics.
    fn undiagnosed(&self) -> Vec<Cause> {
        let is_new = |cause: &&Cause| cause.place.as_ref().is_none_or(|place| !self.console.is_diagnosed(&place.file));
        self.console.compiled.iter().filter(is_new).cloned().collect()
    }

    fn failed_tests(&mut self, ending: Ending, known: &Known) -> Vec<Cause> {
        let mut found = take(&mut self.failures).into_vec();
        let printed = take(&mut self.console.failed_tests).into_vec();
        let unreported = Unreported::new(&self.console, &self.outcomes, ending == Ending::Unfinished);
        found.extend(unreported.with_messages(take(&mut self.silent).into_vec(), &printed));
        let reported = found.len();
        if ending != Ending::Succeeded {
            found.extend(unreported.failures(printed));
        }
        for (index, cause) in found.iter_mut().enumerate() {
            self.add_scope(cause);
            self.add_printed_details(cause);
            if index >= reported {
                self.record_printed(cause, known);
            }
        }
        found
    }

    /// Takes the project and the configuration from the test task that failed.
    fn add_scope(&self, cause: &mut Cause) {
        let Some(test) = &mut cause.test else { return };
        let or_current = |project: Option<&str>| project.map(str::to_owned).or(self.invocation.current_project.clone());
        if let Some((project, configuration)) = self.console.only_test_task().map(FailedTask::scope) {
            test.project = test.project.take().or(or_current(project));
            test.configuration = configuration.map(|name| format!("{name}/")).or(test.configuration.take());
        }
        if test.project.is_none() {
            let tasks = self.console.failed_tasks.iter().filter(|task| task.is_test_task());
            test.suspects = tasks.filter_map(|task| or_current(task.scope().0)).collect();
            test.asked_in = self.invocation.project().map(str::to_owned);
        }
    }

    /// Adds what a report lacks: a property's inputs, and the exception that made a test wait until its timeout.
    fn add_printed_details(&self, cause: &mut Cause) {
        let Some(test) = &cause.test else { return };
        let text = cause.trace.text();
        if let (Some(Framework::ScalaCheck), Some(name)) = (test.framework, &test.name) {
            let inputs = self.console.property_inputs.iter();
            let missing = inputs.filter(|(property, line)| property.ends_with(name) && !text.contains(line));
            cause.trace.append(Trace::of(&missing.map(|(_, line)| line.as_str()).collect::<Vec<_>>().join("\n")));
        }
        let is_timeout = ["Timeout", "timed out", "not ready within"].iter().any(|words| text.contains(words));
        if is_timeout && let Some(thrown) = self.console.thrown_beside(&test.suite) {
            cause.trace.append(Trace::of("Printed during the run:"));
            cause.trace.append(thrown.clone());
        }
    }

    /// Notes the outcomes of failures that only the console shows.
    fn record_printed(&mut self, cause: &mut Cause, known: &Known) {
        let members = take(&mut cause.members);
        let Some(test) = cause.test.as_ref().filter(|test| !test.is_guess) else { return };
        cause.is_new = known.is_new_test(test);
        let mut record = |suite: &str, name: Option<&str>| {
            let outcome = self.outcomes.entry((suite.to_owned(), test.project.clone())).or_default();
            outcome.configuration.clone_from(&test.configuration);
            outcome.add_failed(test_key(name));
        };
        if members.is_empty() {
            record(&test.suite, test.name.as_deref());
        }
        for name in &members {
            // A group can span suites where the console writes each name after its suite's.
            let mut suites = [&test.suite].into_iter().chain(&self.console.failed_suites);
            let qualified = suites.find_map(|suite| Some((suite, unqualified(name, suite)?)));
            let (suite, name) = qualified.unwrap_or((&test.suite, name));
            record(suite, Some(name));
        }
    }
}
