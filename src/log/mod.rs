//! A run's text: console bytes into lines, lines into a file, and the file into what a filter asks for.

pub mod file;
pub mod lines;
pub mod pattern;
pub mod select;
pub mod store;

/// Shortens `text` to about `limit` bytes. Both ends stay, since long lines often end with the cause.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.to_owned() } else { join_ends(text, text, text.len(), limit) }
}

/// The start of `head` and the end of `tail`, which are the two ends of a text of `length` bytes.
fn join_ends(head: &str, tail: &str, length: usize, limit: usize) -> String {
    let head = &head[..head.floor_char_boundary(limit * 2 / 3)];
    let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(limit / 3))..];
    format!("{head} …[{} bytes cut]… {tail}", length.saturating_sub(head.len() + tail.len()))
}

/// How many bytes `text` takes inside a JSON string.
pub fn json_length(text: &str) -> usize {
    let width = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\t' | b'\r' => 2,
        ..0x20 => 6,
        _ => 1,
    };
    text.bytes().map(width).sum()
}
