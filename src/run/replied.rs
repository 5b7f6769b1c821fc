//! What earlier replies have shown of a run, so that a later one need not repeat it.

use std::{collections::HashSet, hash::Hash};

use serde_json::json;

use crate::{
    digest::fingerprint,
    wire::tool::{Problem, ProblemKind, RunResult},
};

#[derive(Default)]
pub struct Replied {
    shown: HashSet<u64>,
    /// The number of the newest line that a tail or a page has shown.
    pub last_line: u64,
}

/// What a reply leaves out if an earlier one has shown it. Each kind includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Skip {
    Nothing,
    /// With the fields that sum them up.
    Problems,
    Everything,
}

impl Replied {
    /// Remembers all that `result` shows, and takes out the repeats that it is to skip.
    pub fn record(&mut self, result: &mut RunResult, skip: Skip) {
        let found = result.problems.len();
        result.problems.retain(|problem| self.is_new(identity(problem)) || skip < Skip::Problems);
        if result.problems.len() < found {
            result.notes.push("Problems that were listed before are left out.".into());
        }
        if !self.is_new((json!(result.progress), &result.rerun, result.status)) && skip >= Skip::Problems {
            result.clear_overview();
        }
        result.notes.retain(|note| self.is_new(note) || skip < Skip::Everything);
        if !self.is_new(&result.run) && skip == Skip::Everything {
            result.command = None;
            result.directory = None;
        }
    }

    fn is_new(&mut self, item: impl Hash) -> bool {
        self.shown.insert(fingerprint(item))
    }
}

impl RunResult {
    /// Takes out the fields that sum up the problems.
    pub fn clear_overview(&mut self) {
        self.failed_by_suite.clear();
        self.progress = None;
        self.rerun = None;
    }
}

/// A stuck thread's message has the seconds in it, so it changes while the problem stays.
fn identity(Problem { kind, name, at, message, count, scala, .. }: &Problem) -> impl Hash {
    (kind, name, at, count, scala, (*kind != ProblemKind::Stuck).then_some(message))
}
