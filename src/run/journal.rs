//! Tells other processes of a run: one JSON line when it starts and one with its result, under a lock while it lives.

use std::{fs::File, io::Write, path::Path};

use crate::{log::store, wire::tool::RunResult};

pub struct Journal(File);

impl Journal {
    pub fn create(root: &Path, run: &str) -> Option<Self> {
        let file = store::create(root, &format!("{run}.jsonl")).ok()?;
        // Only a reader's glance can hold the lock on a file this new.
        file.lock().ok()?;
        Some(Self(file))
    }

    /// A journal that cannot be written fails nothing: only `watch` reads it.
    pub fn append(&mut self, result: &RunResult) {
        let _ = self.0.write_all(format!("{}\n", serde_json::json!(result)).as_bytes());
    }
}
