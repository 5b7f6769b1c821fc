//! The console's newest lines and the troubling ones among its older lines, and ways to quote from them.

use std::collections::{BTreeSet, VecDeque};

use regex::regex;

use crate::digest::{
    place::Frame,
    text::{clip_line, indent},
};

/// The room for the newest lines, and as much again for the older ones.
const MAX_BYTES: usize = 500_000;
/// Roughly what a line takes beside its text.
const BYTES_OF_A_LINE: usize = 50;
/// How many lines after a troubling one are kept when they grow old, and belong to a failure at most.
const MAX_DETAILS: usize = 80;
/// How many unindented lines are quoted after a line that only sounds like trouble.
const MAX_CONTEXT: usize = 4;

/// How the JVM begins to print an exception that ended a thread.
pub const UNCAUGHT: &str = "Exception in thread ";

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Error,
    Warn,
    Info,
    /// Printed rather than logged.
    Plain,
}

pub struct Line {
    pub level: Level,
    pub text: String,
}

#[derive(Default)]
pub struct Scrollback {
    newest: VecDeque<Line>,
    newest_bytes: usize,
    older: Vec<Line>,
    older_bytes: usize,
    /// How many more lines are kept as the details of the last troubling one.
    details_left: usize,
}

impl Line {
    /// `None` for lines that never matter.
    pub fn parse(line: &str) -> Option<Self> {
        // What sbt says while it loads, resolves and compiles, and the remarks with which it closes a message.
        let chatter = regex!(
            r"(?xi-u)^(
            \[(success|debug)\]
          | \[info\]\ (
                (done\ )?(compiling|updating|packaging) | resolv | fetch | download | http | non-compiled\ module
              | \ \ compilation\ completed | (setting|forcing)\ scala\ version | reapplying\ settings | set\ current\ project
              | excluded\  | loading\  | welcome\ to\ sbt | defining\  | the\ new\ value | \trun\ `last`
              | suites:\ completed | all\ tests\ passed | run\ completed\ in | total\ number\ of\ tests | \*\*\*\ \d+\ )
          | \[(error|warn|info)\]\ (
                use\ 'last'\ for | total\ time: | elapsed\ time: | project\ loading\ failed
              | \w+\ (error|warning)s?(\ found)?$ | \s*note:\ unresolved\ dependencies\ path )
        )"
        );
        const TAGS: [(&str, Level); 3] = [("[info]", Level::Info), ("[error]", Level::Error), ("[warn]", Level::Warn)];
        if chatter.is_match(line) {
            return None;
        }
        let tagged = TAGS.iter().find_map(|&(tag, level)| Some((level, line.strip_prefix(tag)?)));
        let (level, text) =
            tagged.map_or((Level::Plain, line), |(level, text)| (level, text.strip_prefix(' ').unwrap_or(text)));
        Some(Self { level, text: clip_line(text.trim_end()) })
    }

    /// Whether it looks like the first line of a failed test. specs2 and Weaver mark one by its level.
    pub fn marks_failure(&self) -> bool {
        let is_item = ["x ", "! ", "- "].iter().any(|bullet| self.text.trim_start().starts_with(bullet));
        (self.level == Level::Error && is_item) || self.has_failure_mark()
    }

    /// How the test frameworks mark a failed test or suite.
    fn has_failure_mark(&self) -> bool {
        regex!(r"\*\*\* (FAILED|ABORTED) \*\*\*|^(==> X|X|!) |^Test .* failed: ").is_match(&self.text)
    }

    fn sounds_like_trouble(&self) -> bool {
        let words = regex!("FAIL|!!!|✗|(?i-u:error|fatal|faile|failu|failing seed|exception|panic)");
        self.has_failure_mark() || words.is_match(&self.text)
    }
}

impl Scrollback {
    pub fn push(&mut self, line: Line) {
        self.newest_bytes += BYTES_OF_A_LINE + line.text.len();
        self.newest.push_back(line);
        while self.newest_bytes > MAX_BYTES
            && let Some(oldest) = self.newest.pop_front()
        {
            let bytes = BYTES_OF_A_LINE + oldest.text.len();
            self.newest_bytes -= bytes;
            if self.older_bytes < MAX_BYTES && self.is_worth_keeping(&oldest) {
                self.older_bytes += bytes;
                self.older.push(oldest);
            }
        }
    }

    pub fn lines(&self) -> Vec<&Line> {
        self.older.iter().chain(&self.newest).collect()
    }

    fn is_worth_keeping(&mut self, line: &Line) -> bool {
        self.details_left = if line.sounds_like_trouble() { MAX_DETAILS } else { self.details_left.saturating_sub(1) };
        self.details_left > 0 || line.level == Level::Error
    }
}

/// The first of `lines`, with those that continue it: the indented ones under it, or else those up to the next test
/// or the end of a stack trace.
pub fn paragraph<'a>(lines: &'a [&'a Line]) -> &'a [&'a Line] {
    let first = lines[0];
    let is_deeper = |line: &Line| indent(&line.text) > indent(&first.text);
    let is_frame = |line: &Line| Frame::parse(&line.text).is_some() || line.text.trim_start().starts_with("...");
    let is_indented = lines.get(1).is_some_and(|second| is_deeper(second));
    let continues = |(index, pair): &(usize, &[&Line])| {
        let line = pair[1];
        let text = line.text.trim_start();
        if line.level != first.level || line.marks_failure() {
            false
        } else if text.is_empty() || is_frame(line) || text.starts_with("Caused by: ") || text.starts_with("Cause: ") {
            true
        } else if is_frame(pair[0]) {
            false
        } else {
            let is_next_test = text.starts_with(['+', '-']) && indent(&text[1..]) == 1;
            let limit =
                if first.marks_failure() || first.text.starts_with(UNCAUGHT) { MAX_DETAILS } else { MAX_CONTEXT };
            let is_details = is_indented && *index < MAX_DETAILS;
            if is_details { is_deeper(line) } else { *index < limit && (is_deeper(line) || !is_next_test) }
        }
    };
    &lines[..=lines.windows(2).enumerate().take_while(continues).count()]
}

/// Every paragraph that is wanted, with the index of its first line. `is_wanted` sees the lines from there on.
pub fn paragraphs(lines: &[&Line], is_wanted: impl Fn(&[&Line]) -> bool) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(start) = (end..lines.len()).find(|&start| is_wanted(&lines[start..])) {
        end = start + paragraph(&lines[start..]).len();
        found.push((start, join(&lines[start..end])));
    }
    found
}

pub fn join(lines: &[&Line]) -> String {
    lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
}

/// The best guess at why something failed, from the ordinary output: its two ends, and what sounds like trouble.
pub fn sample(lines: &[&Line]) -> String {
    let ordinary: Vec<&Line> = lines
        .iter()
        .copied()
        .filter(|line| matches!(line.level, Level::Info | Level::Plain) && !line.text.is_empty())
        .collect();
    let all = 0..ordinary.len();
    let printed = all.clone().filter(|&index| ordinary[index].level == Level::Plain);
    let troubling = all.clone().filter(|&index| ordinary[index].sounds_like_trouble());
    let mut chosen = BTreeSet::from_iter(all.rev().take(3));
    chosen.extend(printed.clone().take(3).chain(printed.rev().take(6)));
    for start in troubling.clone().take(4).chain(troubling.rev().take(4)) {
        chosen.extend(start..start + paragraph(&ordinary[start..]).len());
    }
    let mut text = String::new();
    for &index in &chosen {
        if text.is_empty() {
            text += "From the output:\n";
        } else if !chosen.contains(&(index - 1)) {
            text += "...\n";
        }
        text += &join(&ordinary[index..=index]);
    }
    text
}
