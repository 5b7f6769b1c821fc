//! Makes a command's lines from console bytes and log messages, each line once.

use super::{dialect::Dialect, message::Stream};
use crate::{
    log::lines::{LineSplitter, Piece, plain},
    wire::sbt::LogMessage,
};

const LIBRARY_PACKAGES: [&str; 7] = ["sbt.", "xsbt.", "lmcoursier.", "scala.", "java.", "jdk.", "sun."];

const CANCELLING: &str = "[warn] Canceling execution...";

#[derive(Default)]
pub struct Transcript {
    out: LineSplitter,
    err: LineSplitter,
    /// Stack traces that the console announced and left out. They come as log messages alone.
    suppressed_traces: u32,
    /// sbt asks what to do about a failed load.
    pub at_load_prompt: bool,
    pub saw_error: bool,
    pub saw_cancel: bool,
    pub saw_repl: bool,
}

impl Transcript {
    pub fn console(&mut self, stream: Stream, bytes: &[u8]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let splitter = if stream == Stream::Out { &mut self.out } else { &mut self.err };
        splitter.feed(bytes, |piece| pieces.push(piece));
        self.observe(pieces)
    }

    /// From 1.4 on, the console has the same text, but for the traces that it suppressed.
    pub fn log(&mut self, LogMessage { type_, message }: &LogMessage, dialect: Dialect) -> Vec<Piece> {
        let label = match type_ {
            1 => "error",
            2 => "warn",
            _ => "info",
        };
        let is_trace = label == "error" && message.contains("\n\tat ");
        if !dialect.is_legacy() {
            if !is_trace || self.suppressed_traces == 0 {
                return Vec::new();
            }
            self.suppressed_traces -= 1;
        }
        let lines = message.lines().filter(|line| !(is_trace && is_library_frame(line)));
        self.observe(lines.map(|line| Piece::line(format!("[{label}] {}", plain(line)))).collect())
    }

    /// What has been printed since the last line break.
    pub fn unfinished(&self) -> String {
        self.out.unfinished() + &self.err.unfinished()
    }

    /// Ends both streams' unfinished lines.
    pub fn flush(&mut self) -> Vec<Piece> {
        let pieces = self.out.flush().into_iter().chain(self.err.flush()).collect();
        self.observe(pieces)
    }

    fn observe(&mut self, mut pieces: Vec<Piece>) -> Vec<Piece> {
        // sbt says this for each of our repeated cancels, which would push all else out of the last lines.
        pieces.retain(|piece| !self.saw_cancel || !piece.ends_line || !matches!(&*piece.text, "" | CANCELLING));
        for Piece { text, .. } in &pieces {
            self.suppressed_traces += u32::from(text.starts_with("[error] stack trace is suppressed"));
            self.at_load_prompt |= text.contains("Project loading failed: (r)etry");
            self.saw_error |= text.starts_with("[error]");
            self.saw_cancel |= text.ends_with(CANCELLING);
            self.saw_repl |= text.starts_with("Welcome to Scala ") || text.starts_with("scala> ");
        }
        pieces
    }
}

/// A frame of sbt or the runtime. In a trace that sbt held back, these would only crowd out the output.
pub fn is_library_frame(line: &str) -> bool {
    line.strip_prefix("\tat ").is_some_and(|frame| LIBRARY_PACKAGES.iter().any(|package| frame.starts_with(package)))
}
