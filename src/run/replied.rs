//! What earlier replies have shown of a run.

use std::{collections::HashSet, hash::Hash};

use crate::digest::fingerprint;

#[derive(Default)]
pub struct Replied {
    listed: HashSet<u64>,
}

impl Replied {
    /// Notes that a reply lists this, and returns whether it is the first to.
    pub fn mark_listed(&mut self, item: impl Hash) -> bool {
        self.listed.insert(fingerprint(item))
    }
}
