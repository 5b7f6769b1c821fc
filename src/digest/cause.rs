//! One cause with every place it shows in, and the keys that say which causes are alike.

use super::frame::{Place, is_within, split_class};
use super::rerun::TestId;
use super::text::{fingerprint, start};
use super::trace::Trace;
use crate::wire::tool::ProblemKind;

const MAX_PLACES: usize = 64;
const MAX_OTHER_NAMES: usize = 4;

/// A problem before its paths are resolved and its message is fitted.
#[derive(Clone, Debug)]
pub struct Cause {
    pub kind: ProblemKind,
    /// The task. A test's name is in `test`.
    pub task: Option<String>,
    pub test: Option<TestId>,
    pub place: Option<Place>,
    pub trace: Trace,
    pub scala: Option<String>,
    pub count: u64,
    pub also: Vec<Place>,
    /// Some of the other tests or tasks that failed the same way.
    pub other_names: Vec<String>,
    /// Whether the members' messages differ in their values.
    pub varies: bool,
}

/// Three ever wider notions of "the same problem".
#[derive(Clone, Copy)]
pub struct Keys {
    /// The same message.
    pub exact: u64,
    /// The same message but for numbers and quoted text, from the same frames.
    pub shape: u64,
    /// The same opening words, from the same top frame.
    pub kin: u64,
}

impl Cause {
    pub fn new(kind: ProblemKind, place: Option<Place>, trace: Trace) -> Self {
        let (also, other_names) = (Vec::new(), Vec::new());
        Self { kind, task: None, test: None, place, trace, scala: None, count: 1, also, other_names, varies: false }
    }

    pub fn name(&self) -> Option<String> {
        let Some(test) = &self.test else { return self.task.clone() };
        Some(match (split_class(&test.suite).1, &test.name) {
            (_, None) => test.suite.clone(),
            ("", Some(name)) => name.clone(),
            (suite, Some(name)) => format!("{suite}: {name}"),
        })
    }

    /// The position that was stated, or else the test's own frame.
    pub fn own_place(&self) -> Option<&Place> {
        let suite = self.test.as_ref().map_or("", |test| &test.suite);
        let in_suite = |frame: &&Place| frame.class.as_deref().is_some_and(|class| is_within(class, suite));
        self.place.as_ref().or_else(|| self.trace.frames().find(in_suite))
    }

    /// Causes in different scopes are never alike.
    pub fn keys(&self, scope: &str) -> Keys {
        let text = self.trace.text();
        let masked = mask_values(&text);
        let opening: Vec<&str> = masked.split_whitespace().take(2).collect();
        let frames: Vec<&Place> = self.trace.frames().collect();
        // Two assertions are two causes, even if only their numbers differ.
        let assertion = self.test.as_ref().and(self.place.as_ref());
        let base = (self.kind, scope);
        Keys {
            exact: fingerprint((base, &text)),
            shape: fingerprint((base, &masked, &frames, assertion)),
            kin: fingerprint((base, opening, frames.first().copied().or(assertion))),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.varies |= other.varies;
        for place in other.own_place().into_iter().chain(&other.also) {
            if self.also.len() < MAX_PLACES && self.own_place() != Some(place) && !self.also.contains(place) {
                self.also.push(place.clone());
            }
        }
        for name in other.name().iter().chain(&other.other_names) {
            let has_room = self.other_names.len() < MAX_OTHER_NAMES;
            if has_room && self.name().as_ref() != Some(name) && !self.other_names.contains(name) {
                self.other_names.push(name.clone());
            }
        }
    }

    /// Roughly the bytes that this holds.
    pub fn weight(&self) -> usize {
        let places = self.trace.frames().chain(&self.also).chain(&self.place);
        let places = places.map(|place| 80 + place.file.len() + place.class.as_ref().map_or(0, String::len));
        let texts = self.trace.sections.iter().map(|section| 100 + section.text.bytes());
        500 + places.chain(texts).chain(self.other_names.iter().map(String::len)).sum::<usize>()
    }
}

/// Replaces quoted text, and every word with a digit in it.
fn mask_values(text: &str) -> String {
    let mut masked = String::new();
    for unquoted in start(text, 4000).split('"').step_by(2) {
        for word in unquoted.split_inclusive(|c: char| !c.is_alphanumeric()) {
            masked.push_str(if word.contains(|c: char| c.is_ascii_digit()) { "# " } else { word });
        }
        masked.push('"');
    }
    masked
}
