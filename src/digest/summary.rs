//! The digest's part of a result, and the pages that its problems are shown in.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    cause::{Cause, MAX_MESSAGE},
    console::tally::Counts,
    grouping::{Causes, Likeness},
};
use crate::{
    log::json_size,
    wire::tool::{Problem, ProblemKind, Progress, TestCounts},
};

const MAX_RERUN: usize = 1000;
const BY_SUITE_BYTES: usize = 700;
/// What a problem gets at least, before another is shown. A warning on the first page gets no more.
const BRIEF_MESSAGE: usize = 300;
const BRIEF_PLACES: usize = 3;
const MAX_FIRST_WARNINGS: usize = 5;
/// No problem takes fewer bytes.
const SMALLEST_PROBLEM: usize = 30;

/// What the steps of a run add up to.
#[derive(Clone, Default)]
pub struct Totals {
    pub causes: Causes,
    pub failed_by_suite: BTreeMap<String, u64>,
    pub unfinished_suites: u64,
    pub old_warnings: u64,
    pub reruns: Vec<String>,
    pub notes: Vec<String>,
    counts: Option<Counts>,
    progress: Option<Progress>,
}

#[derive(Clone, Default)]
pub struct Summary {
    pub tests: Option<TestCounts>,
    pub progress: Option<Progress>,
    /// Empty if all problems fit the first page.
    pub failed_by_suite: HashMap<String, u64>,
    pub old_warnings: u64,
    pub rerun: Option<String>,
    pub notes: Vec<String>,
    /// In the order in which pages take them.
    causes: Arc<[Cause]>,
    /// How many of `causes` come before the warnings that failed nothing.
    errors: usize,
    /// How many problems were only counted.
    overflow: u64,
}

/// The problems that one result shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Page {
    pub problems: Vec<Problem>,
    /// How many problems come after these, each group by its count.
    pub omitted: u64,
    /// The number at which the next page starts.
    pub next: Option<usize>,
    /// Whether some message or list was cut.
    pub clipped: bool,
    /// Whether there is a next page, and only warnings are left for it.
    pub only_warnings_omitted: bool,
}

impl Totals {
    /// Adds the causes that were kept to `found`, and counts the others.
    pub fn unpack(&mut self, causes: &Causes, found: &mut Vec<Cause>) {
        found.extend(causes.iter().cloned());
        self.causes.overflow += causes.overflow;
    }

    pub fn add_tests(&mut self, counts: Option<Counts>, progress: Option<Progress>) {
        if let Some(counts) = counts {
            let sum = self.counts.get_or_insert_default();
            sum.passed += counts.passed;
            sum.failed += counts.failed;
            sum.skipped += counts.skipped;
        }
        if let Some(progress) = progress {
            let sum = self.progress.get_or_insert(Progress { fixed: 0, new: 0, still_failing: 0 });
            sum.fixed += progress.fixed;
            sum.new += progress.new;
            sum.still_failing += progress.still_failing;
        }
    }

    pub fn into_summary(self, budget: usize) -> Summary {
        let unfinished_suites = Some(self.unfinished_suites).filter(|count| *count > 0);
        let counts = self.counts.or(unfinished_suites.map(|_| Counts::default()));
        let are_warnings_fatal = self.causes.iter().any(Cause::blames_warnings);
        let is_error = |cause: &Cause| cause.kind != ProblemKind::Warning || are_warnings_fatal;
        let mut causes = by_priority(&self.causes);
        causes.sort_by_key(|cause| !is_error(cause));
        let mut summary = Summary {
            tests: counts.map(|Counts { passed, failed, skipped }| TestCounts {
                passed,
                failed,
                skipped,
                unfinished_suites,
            }),
            progress: self.progress,
            failed_by_suite: HashMap::new(),
            old_warnings: self.old_warnings,
            rerun: Some(self.reruns.join("; ")).filter(|command| (1..=MAX_RERUN).contains(&command.len())),
            notes: self.notes,
            errors: causes.partition_point(is_error),
            causes: causes.into(),
            overflow: self.causes.overflow,
        };
        let first = summary.page(1, budget);
        if first.omitted > 0 && !first.only_warnings_omitted {
            summary.failed_by_suite = largest(self.failed_by_suite);
        }
        summary
    }
}

impl Summary {
    /// The problems from number `from` on, counted from 1. As JSON they take at most `budget` bytes.
    ///
    /// The room goes to as many problems as possible, then to their messages, then to their places. On the first page,
    /// a few warnings get what is left.
    pub fn page(&self, from: usize, budget: usize) -> Page {
        let skipped = from.saturating_sub(1).min(self.causes.len());
        let causes = &self.causes[skipped..];
        let wanted = if skipped == 0 { self.errors } else { causes.len() };
        let write =
            |causes: &[Cause], length, places| Vec::from_iter(causes.iter().map(|cause| cause.problem(length, places)));
        let fits = |problems: &[Problem]| json_size(&problems) <= budget;

        let count = most(0, wanted.min(budget / SMALLEST_PROBLEM), |count| {
            fits(&write(&causes[..count], BRIEF_MESSAGE, BRIEF_PLACES))
        });
        let chosen = &causes[..count];
        let length = most(BRIEF_MESSAGE, 2 * MAX_MESSAGE, |length| fits(&write(chosen, length, BRIEF_PLACES)));
        let places = most(BRIEF_PLACES, budget, |places| fits(&write(chosen, length, places)));
        let mut problems = write(chosen, length, places);
        if count == wanted {
            for warning in causes[count..].iter().take(MAX_FIRST_WARNINGS) {
                problems.push(warning.problem(BRIEF_MESSAGE, BRIEF_PLACES));
                if !fits(&problems) {
                    problems.pop();
                    break;
                }
            }
        }
        if let Some(first) = causes.first()
            && problems.is_empty()
        {
            // A failure must show some cause, so the other fields give way to the message.
            let bare = |length| {
                let problem = first.problem(length, 0);
                let at = problem.at.filter(|at| json_size(at) < budget / 3);
                [Problem { at, name: None, source: None, rerun: None, scala: None, ..problem }]
            };
            problems.extend(bare(most(0, BRIEF_MESSAGE, |length| fits(&bare(length)))));
        }

        let (shown, rest) = causes.split_at(problems.len());
        let mut ranked = Vec::from_iter(shown.iter().zip(problems));
        ranked.sort_by_cached_key(|(cause, _)| cause.rank());
        Page {
            omitted: self.overflow + rest.iter().map(|cause| cause.count).sum::<u64>(),
            next: (!rest.is_empty()).then_some(skipped + shown.len() + 1),
            clipped: ranked.iter().any(|(cause, problem)| cause.is_cut_in(problem)),
            only_warnings_omitted: !rest.is_empty() && rest.iter().all(|cause| cause.kind == ProblemKind::Warning),
            problems: ranked.into_iter().map(|(_, problem)| problem).collect(),
        }
    }
}

/// The largest number from `least` to `limit` that fits, by halving. `least` is taken to fit.
fn most(mut least: usize, mut limit: usize, fits: impl Fn(usize) -> bool) -> usize {
    while least < limit {
        let middle = limit - (limit - least) / 2;
        if fits(middle) { least = middle } else { limit = middle - 1 }
    }
    least
}

/// One of each kind and sort before a second of any, so that what is left out resembles something that is shown.
/// What is new takes its turns before what is known, except that every kind gets its first.
fn by_priority(causes: &Causes) -> Vec<Cause> {
    let mut causes = Vec::from_iter(causes.iter());
    causes.sort_by_cached_key(|cause| cause.rank());
    let mut of_sort = HashMap::new();
    let mut of_kind = HashMap::new();
    let mut ranked = Vec::new();
    for cause in causes {
        let round: usize = *of_sort.entry(Likeness::of(cause).sort).and_modify(|seen| *seen += 1).or_default();
        let turn: usize = *of_kind.entry((cause.kind, round)).and_modify(|seen| *seen += 1).or_default();
        let can_wait = !cause.is_new && round + turn > 0;
        ranked.push(((can_wait, round, turn), cause));
    }
    ranked.sort_by_key(|(priority, _)| *priority);
    ranked.into_iter().map(|(_, cause)| cause.clone()).collect()
}

/// The largest counts that fit, and one sum for the rest.
fn largest(counts: BTreeMap<String, u64>) -> HashMap<String, u64> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let rest = counts.split_off(most(0, counts.len(), |count| json_size(&&counts[..count]) <= BY_SUITE_BYTES));
    if !rest.is_empty() {
        counts.push((format!("({} more suites)", rest.len()), rest.iter().map(|(_, count)| count).sum()));
    }
    counts.into_iter().collect()
}
