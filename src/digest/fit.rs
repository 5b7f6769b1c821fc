//! Chooses what fits in the budget: every kind of cause first, then whole messages, then more places.

use std::collections::HashMap;

use super::entry::{Entry, is_cut};
use super::text::clip;
use crate::wire::tool::{Problem, ProblemKind};

/// The lengths tried for an error's message, until every error fits.
const MESSAGE_LIMITS: [usize; 5] = [3000, 1600, 900, 500, 300];
const WARNING_LIMIT: usize = 300;
const MAX_WARNINGS: usize = 5;
const MAX_WARNING_PLACES: usize = 2;

pub struct Fitted {
    pub problems: Vec<Problem>,
    pub omitted: u64,
    pub clipped: bool,
}

pub fn fit(entries: &[Entry], budget: usize) -> Fitted {
    let are_fatal = entries.iter().any(Entry::blames_warnings);
    let is_minor = |&index: &usize| entries[index].kind() == ProblemKind::Warning && !are_fatal;
    let (warnings, errors): (Vec<usize>, Vec<usize>) = by_priority(entries).into_iter().partition(is_minor);
    let mut page = Page::new(entries, budget);
    for limit in MESSAGE_LIMITS {
        page = Page::new(entries, budget);
        if page.add_all(&errors, limit) {
            break;
        }
    }
    if let (true, Some(&first)) = (page.chosen.is_empty(), errors.first()) {
        page.squeeze(first);
    }
    if page.chosen.len() == errors.len() {
        page.add_all(&warnings[..warnings.len().min(MAX_WARNINGS)], WARNING_LIMIT);
    }
    page.add_places(if are_fatal { usize::MAX } else { MAX_WARNING_PLACES });
    page.finish()
}

/// One of each kind and kin before a second of any, so that what is cut resembles something that is shown.
fn by_priority(entries: &[Entry]) -> Vec<usize> {
    let (mut in_kin, mut in_kind) = (HashMap::new(), HashMap::new());
    let mut ranked = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let round: usize = *in_kin.entry(entry.kin).and_modify(|seen| *seen += 1).or_default();
        let turn: usize = *in_kind.entry((entry.kind(), round)).and_modify(|seen| *seen += 1).or_default();
        ranked.push((round, turn, entry.kind(), index));
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., index)| index).collect()
}

/// The problems chosen so far, each with the index of its entry.
struct Page<'a> {
    entries: &'a [Entry],
    chosen: Vec<(usize, Problem)>,
    room: usize,
}

impl<'a> Page<'a> {
    fn new(entries: &'a [Entry], budget: usize) -> Self {
        // Each problem pays for the comma or bracket after it, which leaves the opening bracket.
        Self { entries, chosen: Vec::new(), room: budget.saturating_sub(1) }
    }

    /// Stops at the first that does not fit, and returns whether all did.
    fn add_all(&mut self, indices: &[usize], limit: usize) -> bool {
        indices.iter().all(|&index| self.add(index, self.entries[index].problem(limit)))
    }

    fn add(&mut self, index: usize, problem: Problem) -> bool {
        let Some(room) = self.room.checked_sub(json_size(&problem) + 1) else { return false };
        self.room = room;
        self.chosen.push((index, problem));
        true
    }

    /// Gives up fields and then text until the problem fits, since a failure must show some cause.
    fn squeeze(&mut self, index: usize) {
        let whole = self.entries[index].problem(WARNING_LIMIT);
        let unnamed = Problem { rerun: None, name: None, ..whole.clone() };
        let bare = Problem { at: None, scala: None, ..unnamed.clone() };
        for (problem, shortest) in [(Problem { rerun: None, ..whole }, 80), (unnamed, 60), (bare, 10)] {
            for limit in (shortest..=self.room.min(1000)).rev().step_by(10) {
                if self.add(index, Problem { message: clip(&problem.message, limit).into_owned(), ..problem.clone() }) {
                    return;
                }
            }
        }
    }

    /// Gives each problem one more place in turn.
    fn add_places(&mut self, for_warnings: usize) {
        let rounds = self.chosen.iter().map(|(index, _)| self.entries[*index].also.len()).max().unwrap_or(0);
        for round in 0..rounds {
            for (index, problem) in &mut self.chosen {
                let is_wanted = problem.kind != ProblemKind::Warning || round < for_warnings;
                let Some(place) = self.entries[*index].also.get(round).filter(|_| is_wanted) else { continue };
                let punctuation = if problem.also.is_empty() { r#","also":[]"#.len() } else { 1 };
                if let Some(room) = self.room.checked_sub(json_size(place) + punctuation) {
                    self.room = room;
                    problem.also.push(place.clone());
                }
            }
        }
    }

    fn finish(mut self) -> Fitted {
        self.chosen.sort_by_key(|(index, problem)| (problem.kind, *index));
        let shown: u64 = self.chosen.iter().map(|(index, _)| self.entries[*index].count()).sum();
        let clipped = self.chosen.iter().any(|(index, problem)| {
            let entry = &self.entries[*index];
            entry.is_abridged || is_cut(problem) || problem.also.len() < entry.also.len()
        });
        Fitted {
            omitted: self.entries.iter().map(Entry::count).sum::<u64>() - shown,
            problems: self.chosen.into_iter().map(|(_, problem)| problem).collect(),
            clipped,
        }
    }
}

fn json_size(value: &impl serde::Serialize) -> usize {
    serde_json::to_string(value).map_or(usize::MAX / 2, |json| json.len())
}
