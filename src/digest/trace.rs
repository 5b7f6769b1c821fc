//! Reduces text that may hold stack traces to each exception's words and its frames in the build's own sources.

use regex::regex;

use super::{
    place::{Frame, Place, split_class},
    rerun::{Framework, Suite},
    sources::Sources,
    text::{clip_line, without_colours},
};
use crate::log::clip;

/// Every line of a message that gives a frame starts so.
pub const FRAME_PREFIX: &str = "  at ";
const MAX_EXCEPTION_TEXT: usize = 2400;
/// How many frames of an endless recursion are worth showing.
const MAX_CYCLE: usize = 8;

pub struct Trace {
    /// The exception, then its causes.
    exceptions: Vec<Exception>,
    /// The test framework that the frames belong to.
    pub framework: Option<Framework>,
}

#[derive(Default)]
struct Exception {
    text: String,
    /// Innermost first, each once.
    frames: Vec<OwnFrame>,
}

pub struct OwnFrame {
    pub place: Place,
    pub is_in_suite: bool,
    /// With its class's simple name.
    method: String,
    repeats: bool,
}

impl Trace {
    pub fn read(text: &str, suite: &Suite, sources: &Sources) -> Self {
        let mut exceptions = Vec::new();
        let mut current = Exception::default();
        let mut framework = None;
        // The method of the line before, if that was a frame.
        let mut callee: Option<&str> = None;
        for line in text.lines() {
            if let Some(frame) = Frame::parse(line) {
                framework = framework.max(Framework::of_class(frame.class));
                // The compiler writes these methods, and gives them the line of the class or of the lambda's start.
                let is_forwarder = callee.and_then(|name| name.strip_suffix('$')) == Some(frame.method);
                if !is_forwarder && !frame.method.ends_with('$') && !frame.method.contains("$adapted") {
                    current.add_frame(&frame, suite, sources);
                }
                callee = Some(frame.method);
            } else if callee.is_none() || !(line.trim().is_empty() || line.trim().starts_with("...")) {
                if callee.take().is_some() || line.starts_with("Caused by: ") {
                    exceptions.push(std::mem::take(&mut current));
                }
                current.text += &clip_line(without_wrappers(&without_colours(line)).trim_end());
                current.text.push('\n');
            }
        }
        exceptions.push(current);
        exceptions.iter_mut().for_each(Exception::trim_frames);
        Self { exceptions, framework }
    }

    pub fn frames(&self) -> impl Iterator<Item = &OwnFrame> {
        self.exceptions.iter().flat_map(|exception| &exception.frames)
    }

    /// Each exception's words and innermost frames. A frame at `shown` is left out, unless it has a method to add.
    pub fn message(&self, shown: Option<&Place>, names_methods: bool) -> String {
        let mut shown = Vec::from_iter(shown);
        let mut lines = Vec::new();
        let mut limit = 3;
        for Exception { text, frames } in &self.exceptions {
            lines.push(clip(text.trim(), MAX_EXCEPTION_TEXT));
            for (index, OwnFrame { place, method, repeats, is_in_suite }) in frames.iter().enumerate() {
                if names_methods && (index < limit || *is_in_suite) {
                    lines.push(format!("{FRAME_PREFIX}{method}({place})"));
                } else if *repeats && text.contains("StackOverflowError") {
                    lines.push(format!("{FRAME_PREFIX}{place} (repeats)"));
                } else if index < limit && !shown.contains(&place) {
                    lines.push(format!("{FRAME_PREFIX}{place}"));
                    shown.push(place);
                }
            }
            if !frames.is_empty() {
                limit = 1;
            }
        }
        lines.join("\n").trim().to_owned()
    }
}

impl Exception {
    fn add_frame(&mut self, frame: &Frame, suite: &Suite, sources: &Sources) {
        let Some(place) = sources.place_of(frame, suite.project.as_deref()) else { return };
        match self.frames.iter_mut().find(|kept| kept.place == place) {
            Some(kept) => kept.repeats = true,
            None => self.frames.push(OwnFrame {
                place,
                is_in_suite: frame.is_in(&suite.class),
                method: format!("{}.{}", split_class(frame.class).1.trim_end_matches('$'), frame.method),
                repeats: false,
            }),
        }
    }

    /// Drops the frames that only say where a stack happened to end, or how a test came to run.
    fn trim_frames(&mut self) {
        if self.text.contains("StackOverflowError") && self.frames.iter().any(|frame| frame.repeats) {
            self.frames.retain(|frame| frame.repeats);
            self.frames.sort_by_key(|frame| frame.place.clone());
            self.frames.truncate(MAX_CYCLE);
        } else if let Some(outermost) = self.frames.iter().rposition(|frame| frame.is_in_suite) {
            self.frames.truncate(outermost + 1);
        }
    }
}

pub fn without_wrappers(line: &str) -> String {
    // sbt puts the class names of its own wrappers before an exception from a forked JVM.
    let fork_wrapper = regex!(r"\bsbt\.[\w.]+(\$ForkError|\.PersistedException): ");
    fork_wrapper.replace_all(line, "").into_owned()
}
