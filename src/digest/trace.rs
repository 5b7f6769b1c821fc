//! A message and its stack trace, reduced line by line to each exception's text and the frames that may be the user's.

use super::frame::{Frame, Place, is_within};
use super::rerun::Framework;
use super::text::{Excerpt, fingerprint, is_number};

const MAX_SECTIONS: usize = 10;
const MAX_FRAMES: usize = 12;
const MAX_FRAMES_IN_FILE: usize = 3;

/// Text that may hold stack traces.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The exception, then its causes.
    pub sections: Vec<Section>,
    /// The test framework that the frames belong to.
    pub framework: Option<Framework>,
    /// Whether sections in the middle were left out.
    pub shortened: bool,
    after_frame: bool,
    /// The name of the last frame's method, if that was a trait's static accessor.
    accessor: Option<u64>,
}

/// One exception.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub text: Excerpt,
    pub frames: Vec<Place>,
}

impl Trace {
    pub fn of(text: &str) -> Self {
        let mut trace = Self::default();
        text.lines().for_each(|line| trace.push(line));
        trace
    }

    pub fn push(&mut self, line: &str) {
        self.push_for_suite(line, "");
    }

    /// A frame of `suite` is kept however deep it lies, since it is the test's own line.
    pub fn push_for_suite(&mut self, line: &str, suite: &str) {
        if let Some(frame) = Frame::parse(line) {
            self.after_frame = true;
            return self.push_frame(&frame, suite);
        }
        let trimmed = line.trim_ascii();
        if self.after_frame && (trimmed.is_empty() || is_elision(trimmed)) {
            return;
        }
        if self.after_frame || self.sections.is_empty() || trimmed.starts_with("Caused by: ") {
            self.open(Section::default());
        }
        self.after_frame = false;
        if let Some(section) = self.sections.last_mut() {
            // MUnit prints the whole value before the diff.
            if trimmed.starts_with("=> Diff") {
                section.text.drop_from("=> Obtained", 120);
            }
            section.text.push(line);
        }
    }

    pub fn append(&mut self, other: Self) {
        self.shortened |= other.shortened;
        other.sections.into_iter().for_each(|section| self.open(section));
    }

    pub fn is_empty(&self) -> bool {
        self.sections.iter().all(|section| section.text.is_empty())
    }

    pub fn ends_in_frame(&self) -> bool {
        self.after_frame
    }

    /// Everything but the frames.
    pub fn text(&self) -> String {
        self.sections.iter().map(|section| section.text.text()).collect::<Vec<_>>().join("\n")
    }

    pub fn frames(&self) -> impl Iterator<Item = &Place> {
        self.sections.iter().flat_map(|section| &section.frames)
    }

    fn open(&mut self, section: Section) {
        // The outermost exceptions give the context, and the innermost the cause.
        if self.sections.len() == MAX_SECTIONS {
            self.sections.remove(MAX_SECTIONS / 2);
            self.shortened = true;
        }
        self.sections.push(section);
    }

    fn push_frame(&mut self, frame: &Frame<'_>, suite: &str) {
        self.framework = self.framework.max(Framework::of_class(frame.class));
        // The compiler writes these methods, and gives them the line of the class or the lambda's start.
        let callee = std::mem::replace(&mut self.accessor, frame.method.strip_suffix('$').map(fingerprint));
        let is_forwarder = callee.is_some_and(|callee| callee == fingerprint(frame.method));
        if is_forwarder || self.accessor.is_some() || frame.method.contains("$adapted") {
            return;
        }
        let in_suite = is_within(frame.class, suite);
        let Some(Section { frames, .. }) = self.sections.last_mut() else { return };
        let room = MAX_FRAMES + if in_suite { MAX_FRAMES_IN_FILE } else { 0 };
        if frames.len() >= room || (frame.is_plumbing() && !in_suite) {
            return;
        }
        let Some(place) = frame.place() else { return };
        let in_file = || frames.iter().filter(|kept| kept.file == place.file);
        if (in_suite || in_file().count() < MAX_FRAMES_IN_FILE) && in_file().all(|kept| kept.line != place.line) {
            frames.push(place);
        }
    }
}

/// `...`, or `... 7 more`.
fn is_elision(line: &str) -> bool {
    line.strip_prefix("...").is_some_and(|rest| rest.split_whitespace().next().is_none_or(is_number))
}
