//! Groups problems by cause in bounded memory, so that a flood of one sort never crowds out a lone error.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{cause::Cause, text::fingerprint, trace::FRAME_PREFIX};

/// Up to this many messages of one shape are listed apart, since their values may be what matters.
const MAX_VARIANTS: usize = 3;
/// A run keeps its causes after it has ended, and so do many other runs.
const MAX_BYTES: usize = 1_000_000;
/// Roughly what a cause takes beside its message.
const BYTES_OF_A_CAUSE: usize = 700;

#[derive(Clone, Default)]
pub struct Causes {
    /// By [`Likeness::message`].
    groups: BTreeMap<u64, Cause>,
    /// The keys of the groups of each shape.
    by_shape: HashMap<u64, Vec<u64>>,
    sorts: HashSet<u64>,
    bytes: usize,
    /// How many problems were only counted, for want of room.
    pub overflow: u64,
}

/// Three ever wider notions of "the same problem".
pub struct Likeness {
    /// The same message, from the same origin.
    message: u64,
    /// The same message but for numbers and quoted text, from the same frames.
    shape: u64,
    /// The same opening words.
    pub sort: u64,
}

impl Causes {
    pub fn add(&mut self, mut cause: Cause) {
        let likeness = Likeness::of(&cause);
        if let Some(group) = self.groups.get_mut(&likeness.message) {
            return group.merge(cause);
        }
        // One variant too many makes one group of them all, which then takes every further one.
        if let Some(variants) = self.by_shape.get(&likeness.shape).filter(|variants| variants.len() == MAX_VARIANTS) {
            for variant in variants.iter().filter_map(|key| self.groups.remove(key)) {
                cause.merge(variant);
            }
            cause.varies = true;
            self.groups.insert(variants[0], cause);
            return;
        }
        // Half of the room is kept for causes unlike any other.
        let room = if self.sorts.contains(&likeness.sort) { MAX_BYTES / 2 } else { MAX_BYTES };
        if self.bytes >= room {
            self.overflow += cause.count;
            return;
        }
        self.bytes += BYTES_OF_A_CAUSE + cause.message.len();
        self.sorts.insert(likeness.sort);
        self.by_shape.entry(likeness.shape).or_default().push(likeness.message);
        self.groups.insert(likeness.message, cause);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cause> {
        self.groups.values()
    }

    /// How many problems were added.
    pub fn total(&self) -> u64 {
        self.iter().map(|cause| cause.count).sum::<u64>() + self.overflow
    }
}

impl Likeness {
    pub fn of(cause: &Cause) -> Self {
        let (frames, words): (Vec<_>, Vec<_>) = cause.message.lines().partition(|line| line.starts_with(FRAME_PREFIX));
        let masked = mask_values(&words.join("\n"));
        let opening = Vec::from_iter(masked.split_whitespace().take(2));
        // Two assertions are two causes, even if only their numbers differ.
        let assertion = cause.test.as_ref().and(cause.at.as_ref());
        let common = (cause.kind, cause.is_new, cause.origin);
        Self {
            message: fingerprint((common, words)),
            shape: fingerprint((common, &masked, frames, assertion)),
            sort: fingerprint((cause.kind, opening)),
        }
    }
}

/// Replaces quoted text, and every word with a digit in it.
fn mask_values(text: &str) -> String {
    let unquoted = text.split('"').step_by(2);
    let words = unquoted.flat_map(|part| part.split_inclusive(|c: char| !c.is_alphanumeric()));
    words.map(|word| if word.contains(char::is_numeric) { "# " } else { word }).collect()
}
