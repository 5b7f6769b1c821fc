//! Streams one run's lines to its file, and keeps the last few in memory for when the disk fails.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write},
    path::{Path, PathBuf},
};

use super::{
    clip, join_ends,
    lines::{PIECE_BYTES, Piece},
    store,
};

const MAX_LOG_BYTES: u64 = 1 << 30;
const RECENT_LINES: usize = 200;
const RECENT_LINE_BYTES: usize = 1000;

pub struct LogFile {
    path: PathBuf,
    writer: Option<BufWriter<File>>,
    /// Why the file lacks some lines.
    fault: Option<String>,
    bytes: u64,
    extent: Extent,
    recent: VecDeque<String>,
    long_line: Option<LongLine>,
}

/// The lines that have ended so far.
#[derive(Clone, Copy, Default)]
struct Extent {
    lines: u64,
    bytes: u64,
}

struct LongLine {
    head: String,
    tail: String,
    length: usize,
}

/// A log as it was at one moment. It can be read while the run goes on.
pub struct LogView {
    pub path: PathBuf,
    pub fault: Option<String>,
    extent: Extent,
    recent: VecDeque<String>,
}

impl LogFile {
    pub fn create(root: &Path, run: &str) -> Self {
        let name = format!("{run}.log");
        let (writer, fault) = match store::create(root, &name) {
            Ok(file) => (Some(BufWriter::new(file)), None),
            Err(error) => (None, Some(error.to_string())),
        };
        let path = store::folder(root).join(name);
        Self { path, writer, fault, bytes: 0, extent: Extent::default(), recent: VecDeque::new(), long_line: None }
    }

    /// Returns the line when this piece ends one, with only the two ends of a very long one.
    pub fn append(&mut self, piece: Piece) -> Option<String> {
        self.bytes += piece.text.len() as u64 + u64::from(piece.ends_line);
        let too_large = self.bytes > MAX_LOG_BYTES;
        self.write(|writer| match too_large {
            true => Err(io::Error::other("it passed 1 GiB")),
            false => write!(writer, "{}{}", piece.text, if piece.ends_line { "\n" } else { "" }),
        });
        let line = self.assemble(piece)?;
        self.extent = Extent { lines: self.extent.lines + 1, bytes: self.bytes };
        if self.recent.len() == RECENT_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back(clip(&line, RECENT_LINE_BYTES));
        Some(line)
    }

    fn assemble(&mut self, Piece { text, ends_line }: Piece) -> Option<String> {
        if ends_line && self.long_line.is_none() {
            return Some(text);
        }
        let long =
            self.long_line.get_or_insert_with(|| LongLine { head: text.clone(), tail: String::new(), length: 0 });
        long.length += text.len();
        long.tail.drain(..long.tail.floor_char_boundary(long.tail.len().saturating_sub(PIECE_BYTES)));
        long.tail.push_str(&text);
        let long = self.long_line.take_if(|_| ends_line)?;
        Some(join_ends(&long.head, &long.tail, long.length, PIECE_BYTES / 2))
    }

    pub fn flush(&mut self) {
        self.write(BufWriter::flush);
    }

    /// Frees all that a finished run does not need.
    pub fn close(&mut self) {
        if self.long_line.is_some() {
            self.append(Piece::line(""));
        }
        self.flush();
        self.writer = None;
        if self.fault.is_none() && self.path.exists() {
            self.recent = VecDeque::new();
        }
    }

    fn write(&mut self, action: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(error)) = self.writer.as_mut().map(action) {
            self.fault = Some(error.to_string());
            self.writer = None;
        }
    }

    pub fn last_line(&self) -> Option<&str> {
        self.recent.iter().rev().map(|line| line.trim()).find(|line| !line.is_empty())
    }

    pub fn view(&mut self) -> LogView {
        self.flush();
        let missing = || "it was pruned or deleted".to_owned();
        let fault = self.fault.clone().or_else(|| (!self.path.exists()).then(missing));
        let recent = if fault.is_some() { self.recent.clone() } else { VecDeque::new() };
        LogView { path: self.path.clone(), fault, extent: self.extent, recent }
    }
}

impl LogView {
    pub fn total_lines(&self) -> u64 {
        self.extent.lines
    }

    /// The lines that can still be had, and how many came before them.
    pub fn open(&self) -> io::Result<(Box<dyn BufRead>, u64)> {
        if self.fault.is_none() {
            let file = File::open(&self.path)?.take(self.extent.bytes);
            return Ok((Box::new(BufReader::with_capacity(PIECE_BYTES, file)), 0));
        }
        let text: String = self.recent.iter().flat_map(|line| [line, "\n"]).collect();
        Ok((Box::new(Cursor::new(text)), self.extent.lines - self.recent.len() as u64))
    }
}
