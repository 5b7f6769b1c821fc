//! Reads published diagnostics, each once although sbt repeats them.

use std::collections::{BTreeMap, HashMap, HashSet};

use url::Url;

use super::{cause::Cause, grouping::Causes, place::Place, sources::Sources, text::fingerprint};
use crate::{wire::sbt::PublishDiagnostics, wire::tool::ProblemKind};

const MAX_DIAGNOSTICS: usize = 200_000;
/// The number of errors at which Scala 2 and javac stop by default.
const ERROR_LIMIT: u64 = 100;

/// The diagnostics that a run has had, each with whether it was taken. The others are old warnings.
pub type SeenDiagnostics = HashMap<u64, bool>;

/// The diagnostics of one step.
#[derive(Default)]
pub struct Diagnostics {
    pub errors: Causes,
    /// By what sbt compiles in one go: a project and a configuration.
    pub compiles: BTreeMap<Option<String>, Compile>,
    /// The names of the files that `errors` are in.
    file_names: HashSet<String>,
}

#[derive(Default)]
pub struct Compile {
    pub errors: u64,
    pub warnings: Causes,
}

impl Diagnostics {
    pub fn add(&mut self, published: &PublishDiagnostics, seen: &mut SeenDiagnostics, sources: &Sources) {
        let uri = published.text_document.as_ref().map(|document| &document.uri).or(published.uri.as_ref());
        let file = uri.and_then(|uri| Url::parse(uri).ok()?.to_file_path().ok());
        let path = file.map(|file| sources.without_root(&file.to_string_lossy()));
        let compile =
            self.compiles.entry(published.build_target.as_ref().map(|target| target.uri.clone())).or_default();
        for diagnostic in &published.diagnostics {
            let kind = match diagnostic.severity {
                _ if seen.len() >= MAX_DIAGNOSTICS => return,
                None | Some(1) => ProblemKind::Compile,
                Some(2) => ProblemKind::Warning,
                Some(_) => continue,
            };
            let from_one = |index: i64| u32::try_from(index).ok()?.checked_add(1);
            let start = &diagnostic.range.start;
            let place =
                path.clone().map(|path| Place { path, line: from_one(start.line), column: from_one(start.character) });
            let is_taken = seen.entry(fingerprint((kind, &place, &diagnostic.message))).or_default();
            // The compiler's own messages come one by one. A whole list comes after them, or with no compile at all.
            if *is_taken || (kind == ProblemKind::Warning && published.reset == Some(true)) {
                continue;
            }
            *is_taken = true;
            let cause = Cause::new(kind, None, place, &diagnostic.message, sources);
            if kind == ProblemKind::Warning {
                compile.warnings.add(cause);
                continue;
            }
            compile.errors += 1;
            // Of a forked javac's message sbt publishes only the first line, so Java's errors come from the console.
            let name = file_name(path.as_deref().unwrap_or_default());
            if !name.ends_with(".java") {
                self.file_names.insert(name.to_owned());
                self.errors.add(cause);
            }
        }
    }

    /// Whether the console's errors in this file only repeat these. The two may spell its folders differently.
    pub fn cover(&self, path: &str) -> bool {
        self.file_names.contains(file_name(path))
    }

    /// No compiler says that it stopped at its limit, so only the count tells.
    pub fn have_reached_limit(&self) -> bool {
        self.compiles.values().any(|compile| compile.errors == ERROR_LIMIT)
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
