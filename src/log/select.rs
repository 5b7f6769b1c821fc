//! Tails, pages and greps a log within a byte budget, with one line in memory beside those that it chooses.

use std::{
    collections::VecDeque,
    io::{self, BufRead},
    mem,
};

use super::{
    file::LogView,
    pattern::Pattern,
    text::{clip, json_size},
};

/// What a line shrinks to when the chosen lines do not all fit.
const SHORT_LINE_BYTES: usize = 400;

/// Which lines to show. A `count` of 0 means all that fit.
#[derive(Clone, Debug)]
pub enum Filter {
    Tail { count: u64 },
    Page { from: u64, count: u64 },
    Grep { pattern: Pattern, from: u64, count: u64, context: u64 },
}

#[derive(Debug, Default)]
pub struct Selection {
    lines: VecDeque<Line>,
    bytes: usize,
    pub matched: u64,
    /// Lines that the filter chose and the budget did not allow.
    pub left_out: u64,
}

#[derive(Debug)]
struct Line {
    number: u64,
    text: String,
    is_clipped: bool,
}

/// Selects lines whose text, as a JSON string, takes at most `budget` bytes.
pub fn select(log: &LogView, filter: &Filter, budget: usize) -> io::Result<Selection> {
    let selection = scan(log, filter, budget, budget * 9 / 10)?;
    if selection.left_out > 0 {
        return scan(log, filter, budget, SHORT_LINE_BYTES.min(budget / 2));
    }
    Ok(selection)
}

/// A tail and a page are taken as searches that every line matches.
fn scan(log: &LogView, filter: &Filter, budget: usize, line_limit: usize) -> io::Result<Selection> {
    let (pattern, from, count, context) = match *filter {
        Filter::Tail { count: 0 } => (None, 1, 0, 0),
        Filter::Tail { count } => (None, log.total_lines().saturating_sub(count) + 1, 0, 0),
        Filter::Page { from, count } => (None, from, count, 0),
        Filter::Grep { ref pattern, from, count, context } => (Some(pattern), from, count, context),
    };
    let mut chosen = Selection::default();
    // The context for a match that may come next.
    let mut before = Selection::default();
    let mut show_until = 0;
    let (source, dropped) = log.open()?;
    for (text, number) in source.lines().zip(dropped + 1..) {
        let text = text?;
        if number < from {
            continue;
        }
        let match_start = pattern.map_or(Some(0), |pattern| pattern.find(text.as_bytes()));
        if match_start.is_some() {
            chosen.matched += 1;
            if count == 0 || chosen.matched <= count {
                show_until = number.saturating_add(context);
            }
        }
        let is_clipped = text.len() > line_limit;
        let line = Line { number, text: shorten(&text, match_start.unwrap_or(0), line_limit), is_clipped };
        if let Filter::Tail { .. } = filter {
            chosen.push_keeping_last(line, budget);
        } else if number <= show_until {
            for mut line in mem::take(&mut before).lines.into_iter().chain([line]) {
                if context > 0 && chosen.last_number().is_some_and(|last| last + 1 < line.number) {
                    line.text.insert_str(0, "--\n");
                }
                chosen.push_keeping_first(line, budget);
            }
        } else if context > 0 {
            // Half the budget at most, so that the context never crowds out its match.
            before.push_keeping_last(line, budget / 2);
            if before.shown() > context {
                before.drop_first();
            }
        } else if pattern.is_none() {
            // The page is full. Only a search has to count the rest.
            break;
        }
    }
    Ok(chosen)
}

/// Keeps a long line's two ends, unless that would hide its match.
fn shorten(line: &str, match_start: usize, limit: usize) -> String {
    if line.len() <= limit || match_start <= limit / 3 {
        return clip(line, limit);
    }
    let from = line.floor_char_boundary(match_start - limit / 4);
    let around = &line[from..line.floor_char_boundary(from + limit)];
    format!("…[a match in a line of {} bytes]… {around} …", line.len())
}

impl Selection {
    fn push_keeping_first(&mut self, line: Line, budget: usize) {
        if self.left_out > 0 || self.bytes + line.cost() > budget {
            self.left_out += 1;
        } else {
            self.push_keeping_last(line, budget);
        }
    }

    fn push_keeping_last(&mut self, line: Line, budget: usize) {
        self.bytes += line.cost();
        self.lines.push_back(line);
        while self.bytes > budget {
            self.drop_first();
            self.left_out += 1;
        }
    }

    fn drop_first(&mut self) {
        self.bytes -= self.lines.pop_front().map_or(0, |line| line.cost());
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    pub fn shown(&self) -> u64 {
        self.lines.len() as u64
    }

    pub fn first_number(&self) -> Option<u64> {
        self.lines.front().map(|line| line.number)
    }

    pub fn last_number(&self) -> Option<u64> {
        self.lines.back().map(|line| line.number)
    }

    pub fn has_clipped_line(&self) -> bool {
        self.lines.iter().any(|line| line.is_clipped)
    }
}

impl Line {
    /// In a JSON string, with its line break.
    fn cost(&self) -> usize {
        json_size(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::{file::LogFile, lines::LineSplitter};

    fn run(text: &str, filter: Filter, budget: usize) -> Selection {
        let root = tempfile::tempdir().unwrap();
        let mut log = LogFile::create(root.path(), "run");
        LineSplitter::default().feed(text.as_bytes(), |piece| drop(log.append(piece)));
        select(&log.view(), &filter, budget).unwrap()
    }

    fn grep(pattern: &str, count: u64, context: u64) -> Filter {
        Filter::Grep { pattern: Pattern::new(pattern).unwrap(), from: 1, count, context }
    }

    fn numbers() -> String {
        (1..=30).map(|n| format!("{n}\n")).collect()
    }

    #[test]
    fn tails_and_pages() {
        assert_eq!(run(&numbers(), Filter::Tail { count: 2 }, 999).text(), "29\n30");
        assert_eq!(run("a\n\nb\n", Filter::Tail { count: 0 }, 999).text(), "a\n\nb");
        assert_eq!(run(&numbers(), Filter::Page { from: 9, count: 2 }, 999).text(), "9\n10");
        assert_eq!(run(&numbers(), Filter::Page { from: u64::MAX, count: u64::MAX }, 999).shown(), 0);
    }

    #[test]
    fn greps_with_context_and_counts_every_match() {
        let found = run(&numbers(), grep("5$", 2, 1), 999);
        assert_eq!((found.text().as_str(), found.matched), ("4\n5\n6\n--\n14\n15\n16", 3));
    }

    #[test]
    fn a_tail_keeps_its_end_and_a_grep_its_start() {
        let tail = run(&numbers(), Filter::Tail { count: 0 }, 8);
        assert_eq!((tail.text().as_str(), tail.left_out), ("29\n30", 28));
        let found = run(&numbers(), grep("..", 0, 0), 8);
        assert_eq!((found.text().as_str(), found.left_out), ("10\n11", 19));
    }

    #[test]
    fn a_very_long_line_shows_its_ends_or_its_match() {
        let text = format!("start{0}needle{0}end\nnext\n", "é".repeat(200_000));
        let tail = run(&text, Filter::Tail { count: 20 }, 2000).text();
        assert!(tail.starts_with("start") && tail.ends_with("end\nnext") && tail.contains("bytes cut"), "{tail}");
        assert!(run(&text, grep("needle", 0, 0), 2000).text().contains("éneedleé"));
        assert_eq!(run(&text, grep("^é|é$", 0, 0), 2000).matched, 0);
    }
}
