//! Makes a command's lines from console bytes and log messages, each line once.

use std::mem;

use super::{dialect::Dialect, framing::Stream, message::Level};
use crate::log::lines::{LineSplitter, Piece, plain};

const LIBRARY_PACKAGES: [&str; 7] = ["sbt.", "xsbt.", "lmcoursier.", "scala.", "java.", "jdk.", "sun."];

const CANCELLING: &str = "[warn] Canceling execution...";

pub struct Transcript {
    is_legacy: bool,
    out: LineSplitter,
    err: LineSplitter,
    /// Stack traces that the console announced and left out. They come as log messages alone.
    suppressed_traces: u32,
    /// sbt asks what to do about a failed load.
    at_load_prompt: bool,
    pub saw_cancel: bool,
    pub saw_repl: bool,
}

impl Transcript {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            is_legacy: dialect.is_legacy(),
            out: LineSplitter::default(),
            err: LineSplitter::default(),
            suppressed_traces: 0,
            at_load_prompt: false,
            saw_cancel: false,
            saw_repl: false,
        }
    }

    pub fn console(&mut self, stream: Stream, bytes: &[u8]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let splitter = if stream == Stream::Out { &mut self.out } else { &mut self.err };
        splitter.feed(bytes, |piece| pieces.push(piece));
        self.observe(pieces)
    }

    pub fn log(&mut self, level: Level, message: &str) -> Vec<Piece> {
        let is_trace = level == Level::Error && message.contains("\n\tat ");
        if !self.is_legacy {
            if !is_trace || self.suppressed_traces == 0 {
                return Vec::new();
            }
            self.suppressed_traces -= 1;
        }
        let label = match level {
            Level::Error => "error",
            Level::Warn => "warn",
            Level::Info => "info",
        };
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

    /// Whether a load prompt is open, which it no longer is afterwards.
    pub fn take_load_prompt(&mut self) -> bool {
        mem::take(&mut self.at_load_prompt)
    }

    fn observe(&mut self, mut pieces: Vec<Piece>) -> Vec<Piece> {
        // sbt says this for each of our repeated cancels, which would push all else out of the last lines.
        pieces.retain(|piece| !self.saw_cancel || !piece.ends_line || !matches!(&*piece.text, "" | CANCELLING));
        for Piece { text, .. } in &pieces {
            self.suppressed_traces += u32::from(text.starts_with("[error] stack trace is suppressed"));
            self.at_load_prompt |= text.contains("Project loading failed: (r)etry");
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
