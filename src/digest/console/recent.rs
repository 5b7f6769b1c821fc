//! The last few lines, for failures that leave no better evidence.

use std::collections::VecDeque;

use crate::digest::frame::Frame;
use crate::digest::text::clip;
use crate::digest::trace::Trace;

const MAX_LINES: usize = 6;
const MAX_LINE: usize = 300;

/// Printed lines are kept apart from logged ones, because a framework's summary follows a program's last words.
#[derive(Clone, Default)]
pub struct Recent {
    printed: VecDeque<String>,
    logged: VecDeque<String>,
}

impl Recent {
    pub fn push(&mut self, text: &str, printed: bool) {
        if text.starts_with(['\t', ' ']) && Frame::parse(text).is_some() {
            return;
        }
        let lines = if printed { &mut self.printed } else { &mut self.logged };
        // Reusing the oldest line's buffer keeps allocation off the path that every line takes.
        let mut line = if lines.len() == MAX_LINES { lines.pop_front().unwrap_or_default() } else { String::new() };
        line.clear();
        line.push_str(&clip(text, MAX_LINE));
        lines.push_back(line);
    }

    /// The lines that are not in `known`, under a heading.
    pub fn trace(&self, known: &str) -> Trace {
        let logged = self.logged.iter().skip(if self.printed.is_empty() { 0 } else { self.logged.len().max(2) - 2 });
        let lines: Vec<&str> = logged.chain(&self.printed).map(String::as_str).filter(|l| !known.contains(l)).collect();
        if lines.is_empty() { Trace::default() } else { Trace::of(&format!("Last output:\n{}", lines.join("\n"))) }
    }
}
