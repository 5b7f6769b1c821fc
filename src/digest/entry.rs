//! Writes a cause out as a problem: real paths, the user's own frames, and a message of a given length.

use super::cause::Cause;
use super::frame::{Place, split_class};
use super::rerun::TestId;
use super::text::{GAP, clip};
use super::{Locate, SourceFile, SourceName};
use crate::wire::tool::{Problem, ProblemKind};

const MAX_NAME: usize = 240;

/// A cause with its paths resolved.
pub struct Entry {
    /// Everything but `message` and `also`.
    problem: Problem,
    /// Each exception's text, and its frames. They are cut separately, so that every `Caused by` survives.
    parts: Vec<(String, String)>,
    /// The other tests with this cause.
    others: String,
    pub also: Vec<String>,
    pub kin: u64,
    /// Whether text or places were lost before this was made.
    pub is_abridged: bool,
}

impl Entry {
    pub fn new(cause: &Cause, root: &str, sources: &mut dyn Locate) -> Self {
        let project = cause.test.as_ref().and_then(|test| test.project.as_deref());
        let mut paths = Paths { root, project, sources };
        let suite_file = cause.test.as_ref().and_then(|test| paths.of_suite(&test.suite, cause.own_place()));
        let at = (cause.own_place().into_iter().chain(cause.trace.frames()))
            .find_map(|place| paths.position(place))
            .or_else(|| Some(paths.of_declaration(suite_file.as_ref()?, cause.test.as_ref()?)));

        let mut shown: Vec<String> = at.iter().cloned().collect();
        let mut parts = Vec::new();
        for (index, section) in cause.trace.sections.iter().enumerate() {
            let own = section.frames.iter().filter_map(|frame| paths.position(frame));
            let mut frames = String::new();
            for position in own.take(if index == 0 { 3 } else { 1 }) {
                if !shown.contains(&position) {
                    frames.push_str(&format!("\n  at {position}"));
                    shown.push(position);
                }
            }
            parts.push((without_root(&section.text.text(), root), frames));
        }
        parts.retain(|(text, frames)| !text.is_empty() || !frames.is_empty());

        let mut also: Vec<String> = cause.also.iter().filter_map(|place| paths.position(place)).collect();
        also.retain(|position| Some(position) != at.as_ref());
        let project = project.or(suite_file.as_ref().and_then(|file| file.project.as_deref()));
        let is_literal = |text: &str| suite_file.as_ref().and_then(|file| paths.line_of_literal(file, text)).is_some();
        let problem = Problem {
            kind: cause.kind,
            name: cause.name().map(|name| clip(name.trim_start_matches('*'), MAX_NAME).into_owned()),
            at,
            message: String::new(),
            count: (cause.count > 1).then_some(cause.count),
            also: Vec::new(),
            rerun: cause.test.as_ref().and_then(|test| test.rerun(project, cause.scala.as_deref(), is_literal)),
            scala: cause.scala.clone(),
        };
        let named = 1 + cause.also.len().max(cause.other_names.len()) as u64;
        let is_abridged = cause.trace.shortened || cause.varies || cause.count > named;
        Self { problem, parts, others: others(cause), also, kin: cause.keys("").kin, is_abridged }
    }

    pub fn kind(&self) -> ProblemKind {
        self.problem.kind
    }

    /// Whether this says that the compiler's warnings are what failed.
    pub fn blames_warnings(&self) -> bool {
        self.kind() != ProblemKind::Test
            && self
                .parts
                .iter()
                .any(|(text, _)| text.contains("No warnings can be incurred") || text.contains("-Werror specified"))
    }

    pub fn count(&self) -> u64 {
        self.problem.count.unwrap_or(1)
    }

    /// The problem without `also`, with about `limit` bytes of message.
    pub fn problem(&self, limit: usize) -> Problem {
        // Short parts go first and leave what they do not need to the long ones.
        let mut by_length: Vec<usize> = (0..self.parts.len()).collect();
        by_length.sort_by_key(|&index| self.parts[index].0.len());
        let mut texts = vec![String::new(); self.parts.len()];
        let mut room = limit;
        for (done, &index) in by_length.iter().enumerate() {
            let (text, frames) = &self.parts[index];
            let text = clip(text, (room / (texts.len() - done)).max(100));
            room = room.saturating_sub(text.len());
            texts[index] = format!("{text}{frames}");
        }
        let message = texts.join("\n") + &clip(&self.others, limit / 2);
        Problem { message, ..self.problem.clone() }
    }
}

/// Whether some of the message was left out.
pub fn is_cut(problem: &Problem) -> bool {
    problem.message.contains(GAP.trim())
}

fn others(cause: &Cause) -> String {
    let mut text = String::new();
    if !cause.other_names.is_empty() {
        let unnamed = cause.count.saturating_sub(1 + cause.other_names.len() as u64);
        let more = if unnamed > 0 { format!("; {unnamed} more") } else { String::new() };
        text = format!("\nAlso fails: {}{more}", cause.other_names.join("; "));
    }
    if cause.varies {
        text.push_str("\n(The others differ in their values.)");
    }
    text
}

fn without_root(text: &str, root: &str) -> String {
    let text = text.replace("${BASE}/", "").replace("${OUT}/", "target/out/");
    if root == "/" { text } else { text.replace(&format!("file://{root}"), "").replace(root, "") }
}

/// Resolves the places of one cause.
struct Paths<'a> {
    root: &'a str,
    project: Option<&'a str>,
    sources: &'a mut dyn Locate,
}

impl Paths<'_> {
    /// `path:line:column`, unless the place is in a library.
    fn position(&mut self, place: &Place) -> Option<String> {
        let path = match place.file.strip_prefix(self.root) {
            Some(path) => path.to_owned(),
            None if place.file.starts_with('/') => place.file.clone(),
            None if place.is_absolute() => without_root(&place.file, self.root),
            None => self.file(place)?.path,
        };
        let numbers = place.line.into_iter().chain(place.line.and(place.column));
        Some(numbers.fold(path, |position, number| format!("{position}:{number}")))
    }

    fn file(&mut self, place: &Place) -> Option<SourceFile> {
        let file = place.file.strip_prefix(self.root).unwrap_or(&place.file);
        let package = place.class.as_deref().map(|class| split_class(class).0);
        self.sources.locate(SourceName { file, package, project: self.project })
    }

    /// Where the test's name is written, for frameworks that give no position. They put the outer names before it.
    fn of_declaration(&mut self, file: &SourceFile, test: &TestId) -> String {
        let name = test.name.as_deref().unwrap_or_default();
        let endings = name.match_indices(['.', ':']).take(4).map(|(at, _)| &name[at + 1..]);
        let line = [name]
            .into_iter()
            .chain(endings)
            .filter(|ending| !ending.is_empty())
            .find_map(|ending| self.line_of_literal(file, ending));
        line.map_or_else(|| file.path.clone(), |line| format!("{}:{line}", file.path))
    }

    fn line_of_literal(&mut self, file: &SourceFile, text: &str) -> Option<usize> {
        self.sources.line_of(file, &format!("\"{text}\""))
    }

    /// The file that the test's own place is in, or else the one named after the suite.
    fn of_suite(&mut self, suite: &str, own: Option<&Place>) -> Option<SourceFile> {
        own.and_then(|place| self.file(place)).or_else(|| {
            let name = split_class(suite).1.trim_start_matches('*');
            let class = suite.contains('.').then(|| suite.to_owned());
            ["scala", "java"].iter().find_map(|extension| {
                self.file(&Place { file: format!("{name}.{extension}"), class: class.clone(), ..Place::default() })
            })
        })
    }
}
