//! Reads a compiler's message from the console, for the cases in which sbt publishes no diagnostic.

use super::Level;
use crate::digest::cause::Cause;
use crate::digest::frame::Place;
use crate::digest::text::{indent, is_number, start};
use crate::digest::trace::Trace;
use crate::wire::tool::ProblemKind;

/// A message whose lines are still arriving.
#[derive(Clone)]
pub struct CompilerMessage {
    level: Level,
    kind: ProblemKind,
    place: Place,
    trace: Trace,
    layout: Layout,
}

#[derive(Clone)]
enum Layout {
    /// Scala 2 and Java: the message, the source line, a caret. A line is held back until it is known not to be source.
    Caret { held: Option<String>, ended: bool },
    /// Scala 3: everything behind a bar, with the message indented to the caret.
    Gutter { margin: Option<usize> },
}

impl CompilerMessage {
    pub fn open(level: Level, text: &str) -> Option<Self> {
        let (place, first, layout) = match level {
            Level::Info => return None,
            _ if text.starts_with("-- ") => (gutter_heading(text)?, "", Layout::Gutter { margin: None }),
            _ => {
                caret_heading(text).map(|(place, first)| (place, first, Layout::Caret { held: None, ended: false }))?
            }
        };
        // The compiler of `.sbt` files prints its own severity, with no level.
        let (kind, first) = match (first.strip_prefix("error: "), first.strip_prefix("warning: "), level) {
            (Some(rest), ..) => (ProblemKind::Compile, rest),
            (_, Some(rest), _) => (ProblemKind::Warning, rest),
            (.., Level::Warn) => (ProblemKind::Warning, first),
            (.., Level::Plain) if !text.starts_with("-- ") => return None,
            (.., Level::Plain) if text.contains("Warning: ") => (ProblemKind::Warning, first),
            _ => (ProblemKind::Compile, first),
        };
        Some(Self { level, kind, place, trace: Trace::of(first), layout })
    }

    /// Returns whether the line belongs to this message.
    pub fn take(&mut self, level: Level, text: &str) -> bool {
        if level != self.level || Self::open(level, text).is_some() {
            return false;
        }
        match &mut self.layout {
            // javac puts its details after the caret.
            Layout::Caret { ended: true, .. } if text.starts_with("  ") => self.trace.push(text),
            Layout::Caret { ended: true, .. } => return false,
            Layout::Caret { held, ended } if is_caret(text) => (*held, *ended) = (None, true),
            Layout::Caret { held, .. } => {
                held.replace(start(text, 4000).to_owned()).inspect(|line| self.trace.push(line));
            }
            Layout::Gutter { margin } => {
                let Some((gutter, rest)) = text.split_once('|') else { return text.trim().is_empty() };
                let is_hint = rest.contains("longer explanation available");
                if gutter.trim().is_empty() && !is_caret(rest) && !is_hint && !rest.trim().is_empty() {
                    let margin = *margin.get_or_insert(indent(rest));
                    self.trace.push(&rest[margin.min(indent(rest))..]);
                }
            }
        }
        true
    }

    pub fn file(&self) -> &str {
        &self.place.file
    }

    pub fn into_cause(mut self) -> Cause {
        if let Layout::Caret { held: Some(line), .. } = &self.layout {
            self.trace.push(line);
        }
        Cause::new(self.kind, Some(self.place), self.trace)
    }
}

/// `/a/B.scala:7:54: message`, `[/a/build.sbt]:3: message` or `<set>:1: message`.
fn caret_heading(text: &str) -> Option<(Place, &str)> {
    if !text.starts_with(['/', '$', '[', '<']) {
        return None;
    }
    let (position, message) = text.split_once(": ").or_else(|| Some((text.strip_suffix(':')?, "")))?;
    let mut place = Place::parse(position)?;
    if let Some(file) = place.file.strip_prefix('[').and_then(|file| file.strip_suffix(']')) {
        place.file = file.to_owned();
    }
    (place.is_absolute() || place.file == "<set>").then_some((place, message))
}

/// `-- [E007] Type Mismatch Error: /a/B.scala:11:57 ------`, whose column counts from 0.
fn gutter_heading(text: &str) -> Option<Place> {
    let (_, position) = text.trim_end_matches(['-', ' ']).split_once(": ")?;
    let place = Place::parse(position).filter(|place| !is_number(&place.file))?;
    Some(Place { column: place.column.map(|column| column.saturating_add(1)), ..place })
}

fn is_caret(text: &str) -> bool {
    let marks = text.trim();
    !marks.is_empty() && marks.bytes().all(|byte| byte == b'^')
}
