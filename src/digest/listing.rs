//! All of a run's problems, and the pages that they are shown in.
//!
//! The first page has every sort of cause first, then whole messages, then more places. The others follow in order.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::text::{GAP, abridge};
use crate::wire::tool::{Problem, ProblemKind};

/// The lengths tried for an error's message, until every error fits.
const MESSAGE_LIMITS: [usize; 5] = [3000, 1600, 900, 500, 300];
const WARNING_LIMIT: usize = 300;
const MAX_WARNINGS: usize = 5;
const MAX_WARNING_PLACES: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub(super) drafts: Vec<Draft>,
    /// How many problems were only counted, for want of memory.
    pub(super) overflow: u64,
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
    /// Whether some problems come after these, and all of them are warnings.
    pub only_warnings_omitted: bool,
}

impl Listing {
    /// The problems from number `from` on, counted from 1. As JSON they take at most `budget` bytes.
    pub fn page(&self, from: usize, budget: usize) -> Page {
        let drafts = &self.drafts[..];
        let are_fatal = drafts.iter().any(Draft::blames_warnings);
        let is_minor = |&index: &usize| drafts[index].kind() == ProblemKind::Warning && !are_fatal;
        let (warnings, errors): (Vec<usize>, Vec<usize>) = by_priority(drafts).into_iter().partition(is_minor);
        let mut choice = Choice::fill(drafts, &errors, budget);
        if choice.chosen.len() == errors.len() {
            choice.add_all(&warnings[..warnings.len().min(MAX_WARNINGS)], WARNING_LIMIT);
        }
        choice.chosen.sort_by_key(|(index, _)| *index);

        let mut order: Vec<usize> = (0..drafts.len()).collect();
        order.sort_by_cached_key(|index| choice.chosen.binary_search_by_key(index, |(index, _)| *index).is_err());
        let skipped = from.saturating_sub(1).min(order.len());
        if skipped > 0 {
            choice = Choice::fill(drafts, &order[skipped..], budget);
        }
        choice.add_places(if are_fatal || skipped > 0 { usize::MAX } else { MAX_WARNING_PLACES });

        let end = skipped + choice.chosen.len();
        Page {
            omitted: self.overflow + order[end..].iter().map(|&index| drafts[index].count()).sum::<u64>(),
            only_warnings_omitted: end < order.len()
                && order[end..].iter().all(|&index| drafts[index].kind() == ProblemKind::Warning),
            next: (end < order.len()).then_some(end + 1),
            clipped: choice.chosen.iter().any(|(index, problem)| is_clipped(&drafts[*index], problem)),
            problems: choice.chosen.into_iter().map(|(_, problem)| problem).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.drafts.is_empty()
    }
}

fn is_clipped(draft: &Draft, shown: &Problem) -> bool {
    draft.is_abridged || shown.message.contains(GAP.trim()) || shown.also.len() < draft.also.len()
}

/// One of each kind and kin before a second of any, so that what is cut resembles something that is shown.
/// What is new takes its turns before what is known, except that every kind gets its first.
fn by_priority(drafts: &[Draft]) -> Vec<usize> {
    let (mut in_kin, mut in_kind) = (HashMap::new(), HashMap::new());
    let mut ranked = Vec::new();
    for (index, draft) in drafts.iter().enumerate() {
        let round: usize = *in_kin.entry(draft.kin).and_modify(|seen| *seen += 1).or_default();
        let turn: usize = *in_kind.entry((draft.kind(), round)).and_modify(|seen| *seen += 1).or_default();
        let can_wait = !draft.is_new() && (round, turn) != (0, 0);
        ranked.push((can_wait, round, turn, index));
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., index)| index).collect()
}

/// The problems chosen so far, each with the index of its draft.
struct Choice<'a> {
    drafts: &'a [Draft],
    chosen: Vec<(usize, Problem)>,
    room: usize,
}

impl<'a> Choice<'a> {
    /// As many of `indices` as fit, with messages as long as allows that.
    fn fill(drafts: &'a [Draft], indices: &[usize], budget: usize) -> Self {
        let mut choice = Self { drafts, chosen: Vec::new(), room: 0 };
        for limit in MESSAGE_LIMITS {
            choice.chosen.clear();
            // Each problem pays for the comma or bracket after it, which leaves the opening bracket.
            choice.room = budget.saturating_sub(1);
            if choice.add_all(indices, limit) {
                return choice;
            }
        }
        if choice.chosen.is_empty() {
            choice.squeeze(indices[0]);
        }
        choice
    }

    /// Stops at the first that does not fit, and returns whether all did.
    fn add_all(&mut self, indices: &[usize], limit: usize) -> bool {
        indices.iter().all(|&index| self.add(index, self.drafts[index].problem(limit)))
    }

    fn add(&mut self, index: usize, problem: Problem) -> bool {
        let Some(room) = self.room.checked_sub(json_size(&problem) + 1) else { return false };
        self.room = room;
        self.chosen.push((index, problem));
        true
    }

    /// Gives up fields and then text until the problem fits, since a failure must show some cause.
    fn squeeze(&mut self, index: usize) {
        let short = Problem { rerun: None, source: None, ..self.drafts[index].problem(WARNING_LIMIT) };
        let unnamed = Problem { name: None, ..short.clone() };
        let bare = Problem { at: None, scala: None, ..unnamed.clone() };
        for (problem, shortest) in [(short, 80), (unnamed, 60), (bare, 10)] {
            for limit in (shortest..=self.room.min(1000)).rev().step_by(10) {
                let message = abridge(&problem.message, limit).into_owned();
                if self.add(index, Problem { message, ..problem.clone() }) {
                    return;
                }
            }
        }
    }

    /// Gives each problem one more place in turn.
    fn add_places(&mut self, for_warnings: usize) {
        let rounds = self.chosen.iter().map(|(index, _)| self.drafts[*index].also.len()).max().unwrap_or(0);
        for round in 0..rounds {
            for (index, problem) in &mut self.chosen {
                let is_wanted = problem.kind != ProblemKind::Warning || round < for_warnings;
                let Some(place) = self.drafts[*index].also.get(round).filter(|_| is_wanted) else { continue };
                let punctuation = if problem.also.is_empty() { r#","also":[]"#.len() } else { 1 };
                if let Some(room) = self.room.checked_sub(json_size(place) + punctuation) {
                    self.room = room;
                    problem.also.push(place.clone());
                }
            }
        }
    }
}

pub fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_string(value).map_or(usize::MAX / 2, |json| json.len())
}
