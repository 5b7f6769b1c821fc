//! Carries the warnings of a compile ahead over to the next call that covers their files.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use crate::{
    log::lines::{Piece, plain},
    run::Run,
    sbt::discovery::file_path,
    wire::sbt::PublishDiagnostics,
};

const WARNING: Option<i64> = Some(2);

/// The URIs of the files whose warnings no call has reported.
#[derive(Clone, Default)]
pub struct Unreported(Arc<Mutex<HashSet<String>>>);

impl Unreported {
    /// The compiler's own messages come one by one. With nothing to compile sbt only repeats whole lists, and not on
    /// the console, so a call gets those of an unreported file as if from the compiler.
    pub fn follow(&self, run: &Run, published: &mut PublishDiagnostics) {
        let Some(uri) = published.text_document.as_ref().map(|document| &document.uri) else { return };
        let is_whole_list = published.reset == Some(true);
        let mut files = self.0.lock().unwrap();
        if run.is_background && !is_whole_list {
            files.insert(uri.clone());
        } else if !run.is_background && files.remove(uri) && is_whole_list {
            published.reset = Some(false);
            let path = file_path(uri).unwrap_or_default();
            for warning in published.diagnostics.iter().filter(|diagnostic| diagnostic.severity == WARNING) {
                let start = &warning.range.start;
                let text =
                    format!("{}:{}:{}: {}", path.display(), start.line + 1, start.character + 1, warning.message);
                text.lines().for_each(|line| run.append(Piece::line(format!("[warn] {}", plain(line)))));
            }
        }
    }
}
