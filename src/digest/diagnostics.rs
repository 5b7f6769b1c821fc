//! Reads published diagnostics, each once although sbt repeats them.

use std::collections::HashSet;

use url::Url;

use super::cause::Cause;
use super::frame::Place;
use super::text::{clip, fingerprint, without_colours};
use super::trace::Trace;
use crate::wire::sbt::PublishDiagnostics;
use crate::wire::tool::ProblemKind;

const MAX_REMEMBERED: usize = 50_000;

/// The diagnostics that have been counted.
#[derive(Default)]
pub struct Diagnostics {
    errors: HashSet<u64>,
    warnings: HashSet<u64>,
}

impl Diagnostics {
    pub fn unseen<'a>(&'a mut self, published: &'a PublishDiagnostics) -> impl Iterator<Item = Cause> + 'a {
        let uri = published.text_document.as_ref().map(|document| &document.uri).or(published.uri.as_ref());
        published.diagnostics.iter().filter_map(move |diagnostic| {
            let (kind, seen) = match diagnostic.severity {
                None | Some(1) => (ProblemKind::Compile, &mut self.errors),
                Some(2) => (ProblemKind::Warning, &mut self.warnings),
                Some(_) => return None,
            };
            let start = &diagnostic.range.start;
            let key = fingerprint((uri, start.line, start.character, &diagnostic.message));
            // Once memory is full, a file's whole list is taken for the repeat that it nearly always is.
            let is_new = if seen.len() < MAX_REMEMBERED {
                seen.insert(key)
            } else {
                published.reset != Some(true) && !seen.contains(&key)
            };
            is_new.then(|| {
                let from_one = |index: i64| u32::try_from(index).ok()?.checked_add(1);
                let (line, column) = (from_one(start.line), from_one(start.character));
                let place = uri.map(|uri| Place { file: path_of(uri), line, column, class: None });
                Cause::new(kind, place, Trace::of(&without_colours(&diagnostic.message)))
            })
        })
    }

    /// An error belongs to the step that it fails, while a warning is worth saying once in a run.
    pub fn forget_errors(&mut self) {
        self.errors.clear();
    }
}

fn path_of(uri: &str) -> String {
    let path = Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
    clip(&path.map_or(uri.into(), |path| path.to_string_lossy().into_owned()), 1000).into_owned()
}
