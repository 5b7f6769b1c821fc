//! Small helpers for text.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use regex::regex;

use crate::log::{clip, lines::plain};

const MAX_LINE: usize = 900;

/// Clips a long line. A comparison keeps the place where its sides part, which a plain cut would nearly always lose.
pub fn clip_line(line: &str) -> String {
    if line.len() <= MAX_LINE {
        return line.to_owned();
    }
    let verb = regex!(" did not equal | (was|is) not equal to | but was: ?| but got | != ");
    let Some(verb) = verb.find(line) else { return clip(line, MAX_LINE) };
    let left = &line[..verb.start()];
    let right = &line[verb.end()..];
    // The left side may follow a label, such as "expected:".
    let label = left.find(&right[..right.floor_char_boundary(6)]).filter(|length| *length < 300).unwrap_or(0);
    let same = left[label..].bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count();
    clip_around(left, label + same) + verb.as_str() + &clip_around(right, same)
}

/// The start of `text`, what surrounds byte `at`, and the end.
fn clip_around(text: &str, at: usize) -> String {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    clip(before, 150) + &clip(after, 150)
}

/// Removes a line's colour codes, even where XML has lost their escape bytes.
pub fn without_colours(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') {
        plain(line).into()
    } else if line.contains("[0m") || line.contains("[39m") {
        regex!(r"\[[0-9;]+m").replace_all(line, "")
    } else {
        // Without a reset in the line, "[5m" is more likely five minutes.
        line.into()
    }
}

pub fn indent(line: &str) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// Whether `text` holds `words`, and not only as a part of longer ones.
pub fn has_words(text: &str, words: &str) -> bool {
    text.match_indices(words).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + words.len()..].starts_with(char::is_alphanumeric)
    })
}

/// A fixed-size stand-in for a key of any length.
pub fn fingerprint(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}
