//! Weighs a step's evidence: data before text, and text only where it can be true.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    cause::Cause,
    console::errors::{Errors, FailedTask},
    console::scrollback::Line,
    context::{StuckThread, TestScope},
    evidence::Evidence,
    fallback,
    place::{Frame, Place},
    reports::MAX_REPORT_MEBIBYTES,
    rerun::{Suite, TestId, test_only},
    sources::Sources,
    step::{Completion, StepRecord},
    summary::Totals,
    tasks,
};
use crate::{log::clip, wire::tool::ProblemKind};

/// For how many tests without a frame all test sources are searched.
const MAX_SEARCHES: usize = 50;
const MAX_SOURCE_LINE: usize = 160;
const AT_ERROR_LIMIT: &str = "Scala 2 and javac stop at 100 errors, so there may be more. \
    To see all, add \"-Xmaxerrs\", \"10000\" to scalacOptions or javacOptions.";

/// A step under one Scala version.
struct Findings<'a> {
    step: &'a StepRecord,
    sources: &'a Sources,
    evidence: &'a Evidence,
    completion: Completion,
    lines: Vec<&'a Line>,
    errors: Errors,
}

pub fn add_step(step: &StepRecord, totals: &mut Totals) {
    let sources = &step.sources;
    let earlier = step.earlier.iter().map(|evidence| (evidence, Completion::Succeeded, Errors::default()));
    for (evidence, completion, errors) in earlier.chain([(&step.evidence, step.completion, step.errors())]) {
        Findings { step, sources, evidence, completion, lines: evidence.scrollback.lines(), errors }.add_to(totals);
    }
    totals.unfinished_suites += step.unfinished_suites().len() as u64;
    if let Some(path) = &step.scanner.refused {
        let note = format!(
            "{} is over {MAX_REPORT_MEBIBYTES} MiB and was not read, so `tests` may be too low.",
            path.display()
        );
        totals.notes.push(sources.without_root(&note));
    }
}

impl Findings<'_> {
    fn add_to(&self, totals: &mut Totals) {
        let Self { step, sources, lines, errors, .. } = self;
        let mut found = Vec::new();
        if self.completion != Completion::Succeeded {
            found.extend(step.stuck.iter().map(|thread| self.stuck_cause(thread)));
        }
        if step.has_tests() {
            self.add_tests(&mut found, totals);
        } else {
            found.extend(tasks::uncaught(lines, sources));
        }
        if self.completion != Completion::Succeeded {
            self.add_compile_errors(&mut found, totals);
            tasks::explain(errors, lines, &mut found, sources);
        }
        if self.completion == Completion::Failed && found.is_empty() {
            found.extend(tasks::unexplained(errors, lines, sources));
        }
        if step.context.is_load {
            found.iter_mut().for_each(|cause| cause.kind = ProblemKind::Load);
        }
        let are_warnings_fatal = found.iter().any(Cause::blames_warnings);
        for compile in self.evidence.diagnostics.compiles.values() {
            if compile.errors == 0 || are_warnings_fatal {
                totals.unpack(&compile.warnings, &mut found);
            } else {
                totals.old_warnings += compile.warnings.total();
            }
        }
        let mut searches = 0;
        for mut cause in found {
            searches += usize::from(cause.at.is_none());
            self.add_details(&mut cause, searches <= MAX_SEARCHES);
            totals.causes.add(cause);
        }
    }

    fn add_tests(&self, found: &mut Vec<Cause>, totals: &mut Totals) {
        let Self { step, evidence, errors, lines, .. } = self;
        let results = &evidence.results;
        totals.add_tests(evidence.counts(), results.comparison.progress(&evidence.cancelled_tests()));
        let mut suspects = Vec::new();
        if self.completion == Completion::Unfinished || errors.cut_tests_short() {
            let aborted = lines.iter().filter_map(|line| line.text.split_once(" *** ABORTED ***"));
            suspects.extend(aborted.map(|(class, _)| class.to_owned()).chain(step.expected_suites.clone()));
        }
        found.extend(fallback::failures(results, errors, lines, suspects, self.default_project(), self.sources));

        let mut suites = BTreeSet::from_iter(found.iter().filter_map(Cause::suite));
        for (suite, failures) in results.failed_suites() {
            *totals.failed_by_suite.entry(suite.class.clone()).or_default() += failures;
            suites.insert(suite);
        }
        totals.reruns.extend(self.reruns(&suites));
        totals.unpack(&results.causes, found);
    }

    fn add_compile_errors(&self, found: &mut Vec<Cause>, totals: &mut Totals) {
        let diagnostics = &self.evidence.diagnostics;
        totals.unpack(&diagnostics.errors, found);
        if diagnostics.have_reached_limit() {
            totals.notes.push(AT_ERROR_LIMIT.into());
        }
        // A test may print a compiler's message, but then only test tasks fail.
        let Errors { failed_tasks, compiled, .. } = &self.errors;
        if failed_tasks.is_empty() || !failed_tasks.iter().all(FailedTask::blames_tests) {
            for (place, text) in compiled.iter().filter(|(place, _)| !diagnostics.cover(&place.path)) {
                let place = Place { path: self.sources.without_root(&place.path), ..*place };
                // The expression of a `set` is in no file.
                let at = Some(place).filter(|place| place.path != "<set>");
                found.push(Cause::new(ProblemKind::Compile, None, at, text, self.sources));
            }
        }
    }

    fn stuck_cause(&self, thread: &StuckThread) -> Cause {
        let broken_off = &self.evidence.results.broken_off;
        let is_in_frames = |class: &&String| {
            thread.frames.iter().filter_map(|line| Frame::parse(line)).any(|frame| frame.is_in(class))
        };
        let unfinished = self.step.unfinished_suites();
        // From the surest sign of its suite to the least sure.
        let class = (self.step.expected_suites.iter().find(is_in_frames))
            .or(thread.suite.as_ref())
            .or(only(broken_off).and_then(Cause::suite).map(|suite| &suite.class))
            .or(only(&unfinished));
        let interrupted = broken_off.iter().find(|cause| cause.suite().map(|suite| &suite.class) == class);
        let test = interrupted.and_then(|cause| cause.test.clone());
        let test = test.or(class.map(|class| TestId::whole_suite(self.default_project(), class)));
        let text = format!("{}\n{}", thread.message, thread.frames.join("\n"));
        let mut cause = Cause::new(ProblemKind::Stuck, test, None, &text, self.sources);
        cause.at = cause.at.or(interrupted.and_then(|cause| cause.at.clone()));
        cause
    }

    /// Adds what takes reading a source file, which is done once for a whole group.
    fn add_details(&self, cause: &mut Cause, may_search: bool) {
        if let (Some(test), None) = (&cause.test, &cause.at) {
            cause.at = self.sources.declaration(test, may_search);
        }
        let source = cause.at.as_ref().map(|at| self.sources.read(&at.path)).unwrap_or_default();
        let line = cause.at.as_ref().and_then(|at| source.lines().nth(at.line?.checked_sub(1)? as usize));
        cause.source = line.map(|line| clip(line.trim(), MAX_SOURCE_LINE));
        cause.scala = self.evidence.switched_to.clone();
        cause.rerun = cause.test.as_ref().map(|test| {
            let command = test_only(&cause.scala, &self.scope_of(&test.suite).prefix(), [&test.suite.class]);
            command + &test.selector(&source).map(|selector| format!(" -- {selector}")).unwrap_or_default()
        });
    }

    /// The commands that repeat the suites: one for each scope. Several projects are reached as the step reached them.
    fn reruns(&self, suites: &BTreeSet<&Suite>) -> Vec<String> {
        let spans_projects = BTreeSet::from_iter(suites.iter().map(|suite| &suite.project)).len() > 1;
        let mut by_scope: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for suite in suites {
            let mut scope = self.scope_of(suite);
            if let Some(typed) = only(&self.step.context.test_scopes)
                && spans_projects
            {
                scope.project = typed.project.clone();
            }
            by_scope.entry(scope.prefix()).or_default().insert(&suite.class);
        }
        by_scope.into_iter().map(|(scope, classes)| test_only(&self.evidence.switched_to, &scope, classes)).collect()
    }

    /// Where `testOnly` finds the suite. A task that failed tells best, and else the command as it was typed.
    fn scope_of(&self, suite: &Suite) -> TestScope {
        let failed = self.failed_scopes();
        let project = suite.project.clone().or(self.default_project());
        // A custom configuration may write its reports into the folder of `Test`, so the folder only breaks ties.
        let closest = failed.iter().chain(&self.step.context.test_scopes).min_by_key(|scope| {
            let is_elsewhere = scope.project.is_some() && project.is_some() && scope.project != project;
            (is_elsewhere, !failed.contains(scope), scope.custom_configuration().is_empty() == suite.has_custom_folder)
        });
        TestScope { configuration: closest.and_then(|scope| scope.configuration.clone()), project }
    }

    /// The project for a suite that no report places. One that the command named reaches it, if only by aggregation.
    fn default_project(&self) -> Option<String> {
        only(&self.failed_scopes()).or(only(&self.step.context.test_scopes))?.project.clone()
    }

    fn failed_scopes(&self) -> Vec<TestScope> {
        self.errors.test_tasks().map(|task| task.scope(self.step.context.current_project.as_deref())).collect()
    }
}

fn only<T>(items: &[T]) -> Option<&T> {
    if items.len() == 1 { items.first() } else { None }
}
