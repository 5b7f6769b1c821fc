//! Turns terminal bytes, cut anywhere, into plain lines.

use std::mem;

/// A longer line is passed on in pieces, so that memory does not grow with it.
pub const PIECE_BYTES: usize = 64 * 1024;

/// Splits one stream. The pieces do not depend on how the bytes were cut.
#[derive(Default)]
pub struct LineSplitter {
    pending: Vec<u8>,
    /// Part of the current line has been passed on.
    mid_line: bool,
}

/// A line, or part of a very long one, without escapes or the line break.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub text: String,
    pub ends_line: bool,
}

impl LineSplitter {
    pub fn feed(&mut self, bytes: &[u8], mut emit: impl FnMut(Piece)) {
        for &byte in bytes {
            if byte == b'\n' {
                emit(self.take(true));
                continue;
            }
            let continues_character = byte & 0xC0 == 0x80 && self.pending.len() < PIECE_BYTES + 3;
            if self.pending.len() >= PIECE_BYTES && !continues_character {
                emit(self.take(false));
            }
            self.pending.push(byte);
        }
    }

    /// Ends an unfinished line, such as a question or a command's last words.
    pub fn flush(&mut self) -> Option<Piece> {
        let was_mid_line = self.mid_line;
        let piece = self.take(true);
        (was_mid_line || !piece.text.is_empty()).then_some(piece)
    }

    /// The plain text of the line so far. Of a very long line, it is the part that has not been passed on.
    pub fn unfinished(&self) -> String {
        plain(&String::from_utf8_lossy(&self.pending))
    }

    fn take(&mut self, ends_line: bool) -> Piece {
        let text = self.unfinished();
        self.pending.clear();
        self.mid_line = !ends_line;
        Piece { text, ends_line }
    }
}

impl Piece {
    pub fn line(text: impl Into<String>) -> Self {
        Self { text: text.into(), ends_line: true }
    }
}

/// One line as a terminal would leave it. Each gets a new parser, so an unclosed escape swallows no later line.
pub fn plain(line: &str) -> String {
    if !line.contains(char::is_control) {
        return line.to_owned();
    }
    let mut screen = ScreenLine::default();
    vte::Parser::new().advance(&mut screen, line.as_bytes());
    screen.text
}

#[derive(Default)]
struct ScreenLine {
    text: String,
    /// After a carriage return, so that the next character begins the line anew.
    at_start: bool,
}

impl vte::Perform for ScreenLine {
    fn print(&mut self, character: char) {
        if mem::take(&mut self.at_start) {
            self.text.clear();
        }
        self.text.push(character);
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\t' => self.print('\t'),
            b'\r' => self.at_start = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: &[u8]) -> Vec<String> {
        let mut splitter = LineSplitter::default();
        let mut pieces = Vec::new();
        splitter.feed(bytes, |piece| pieces.push(piece));
        pieces.into_iter().chain(splitter.flush()).map(|piece| piece.text).collect()
    }

    #[test]
    fn escapes_go_and_tabs_stay() {
        assert_eq!(lines(b"\x1b[0J[\x1b[31merror\x1b[0m]\tx\r\n\n\x1b[0J"), ["[error]\tx", ""]);
    }

    #[test]
    fn a_progress_bar_leaves_its_last_state() {
        assert_eq!(lines(b"10%\r50%\rdone\nno break"), ["done", "no break"]);
    }

    #[test]
    fn an_unclosed_escape_or_bad_byte_costs_no_later_line() {
        assert_eq!(lines(b"\x1b]0;title\nnext \xff\n"), ["", "next \u{fffd}"]);
    }

    #[test]
    fn an_unfinished_line_can_be_read_and_still_ends_whole() {
        let mut splitter = LineSplitter::default();
        splitter.feed(b"first\n\x1b[32mListening", drop);
        assert_eq!(splitter.unfinished(), "Listening");
        assert_eq!(splitter.flush(), Some(Piece::line("Listening")));
        assert_eq!(splitter.unfinished(), "");
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let line = "値".repeat(PIECE_BYTES);
        let pieces = lines(line.as_bytes());
        assert_eq!((pieces.len(), pieces.concat()), (3, line));
    }
}
