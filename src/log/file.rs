//! Streams one run's lines to its file, and keeps the last few in memory for when the disk fails.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Seek, Write},
    mem,
    path::{Path, PathBuf},
};

use super::{
    lines::{PIECE_BYTES, Piece},
    store,
    text::clip,
};

const MAX_LOG_BYTES: u64 = 1 << 30;
/// A longer line is broken here. So any line fits in memory, and output without line breaks rolls over too.
const MAX_LINE_BYTES: usize = 4 << 20;
/// A log that rolls over is kept in two files of this size, the older as `ID.old`.
const ROLLING_BYTES: u64 = 8 << 20;
const RECENT_LINES: usize = 200;
const RECENT_LINE_BYTES: usize = 1000;

#[derive(Default)]
pub struct LogFile {
    path: PathBuf,
    writer: Option<BufWriter<File>>,
    /// Why the file lacks some lines.
    fault: Option<String>,
    /// The pieces of a line that has not ended. The file gets only whole lines.
    unfinished: String,
    recent: VecDeque<String>,
    total_lines: u64,
    /// It keeps only its newest lines.
    pub rolls_over: bool,
    lines_before_older_file: u64,
    lines_before_newer_file: u64,
    bytes_in_newer_file: u64,
}

/// A log as it was at one moment. It can be read while the run goes on.
pub struct LogView {
    pub path: PathBuf,
    pub fault: Option<String>,
    /// How many lines have rolled out of it.
    pub dropped: u64,
    /// Oldest first, each with its length then. They are open, since the log may roll over.
    files: Vec<(File, u64)>,
    recent: VecDeque<String>,
    total_lines: u64,
}

impl LogFile {
    pub fn create(root: &Path, run: &str) -> Self {
        let name = format!("{run}.log");
        let mut log = Self { path: store::folder(root).join(&name), ..Self::default() };
        match store::create(root, &name) {
            Ok(file) => log.writer = Some(BufWriter::new(file)),
            Err(error) => log.fault = Some(error.to_string()),
        }
        log
    }

    /// Returns the line when this piece ends one, with only the two ends of a very long one.
    pub fn append(&mut self, piece: Piece) -> Option<String> {
        self.unfinished += &piece.text;
        if !piece.ends_line && self.unfinished.len() < MAX_LINE_BYTES {
            return None;
        }
        let line = mem::take(&mut self.unfinished);
        self.total_lines += 1;
        self.bytes_in_newer_file += line.len() as u64 + 1;
        if self.bytes_in_newer_file > MAX_LOG_BYTES {
            self.write(|_| Err(io::Error::other("it passed 1 GiB")));
        }
        self.write(|writer| writeln!(writer, "{line}"));
        if self.rolls_over && self.bytes_in_newer_file >= ROLLING_BYTES {
            self.roll_over();
        }
        if self.recent.len() == RECENT_LINES {
            self.recent.pop_front();
        }
        self.recent.push_back(clip(&line, RECENT_LINE_BYTES));
        Some(clip(&line, PIECE_BYTES))
    }

    fn roll_over(&mut self) {
        let path = self.path.clone();
        self.write(|writer| {
            writer.flush()?;
            fs::rename(&path, path.with_extension("old"))?;
            *writer = BufWriter::new(store::create_at(&path)?);
            Ok(())
        });
        self.lines_before_older_file = self.lines_before_newer_file;
        self.lines_before_newer_file = self.total_lines;
        self.bytes_in_newer_file = 0;
    }

    pub fn flush(&mut self) {
        self.write(BufWriter::flush);
    }

    /// Frees all that a finished run does not need.
    pub fn close(&mut self) {
        if !self.unfinished.is_empty() {
            self.append(Piece::line(""));
        }
        self.flush();
        self.writer = None;
        if self.fault.is_none() && self.path.exists() {
            self.recent = VecDeque::new();
        }
    }

    /// The first failure ends all writing.
    fn write(&mut self, action: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(error)) = self.writer.as_mut().map(action) {
            self.fault = Some(error.to_string());
            self.writer = None;
        }
    }

    pub fn last_line(&self) -> Option<&str> {
        self.recent.iter().map(|line| line.trim()).rfind(|line| !line.is_empty())
    }

    pub fn view(&mut self) -> LogView {
        self.flush();
        let mut view = LogView {
            path: self.path.clone(),
            fault: self.fault.clone(),
            dropped: self.lines_before_newer_file,
            files: Vec::new(),
            recent: self.recent.clone(),
            total_lines: self.total_lines,
        };
        if let Ok(older) = File::open(self.path.with_extension("old")) {
            view.dropped = self.lines_before_older_file;
            view.files.push((older, u64::MAX));
        }
        match File::open(&self.path) {
            Ok(newer) => view.files.push((newer, self.bytes_in_newer_file)),
            Err(_) => view.fault = view.fault.or(Some("it was pruned or deleted".into())),
        }
        view
    }
}

impl LogView {
    pub fn total_lines(&self) -> u64 {
        self.total_lines
    }

    /// The lines that can still be had, and how many came before them.
    pub fn open(&self) -> io::Result<(Box<dyn BufRead + '_>, u64)> {
        if self.fault.is_some() {
            let text: String = self.recent.iter().flat_map(|line| [line, "\n"]).collect();
            return Ok((Box::new(Cursor::new(text)), self.total_lines - self.recent.len() as u64));
        }
        let mut text: Box<dyn Read> = Box::new(io::empty());
        for (file, length) in &self.files {
            (&*file).rewind()?;
            text = Box::new(text.chain(file.take(*length)));
        }
        Ok((Box::new(BufReader::new(text)), self.dropped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_without_a_line_break_rolls_over_and_its_end_can_be_read() {
        let root = tempfile::tempdir().unwrap();
        let mut log = LogFile::create(root.path(), "run");
        log.rolls_over = true;
        let piece = Piece { text: "x".repeat(PIECE_BYTES), ends_line: false };
        for _ in 0..5 * ROLLING_BYTES / PIECE_BYTES as u64 {
            log.append(piece.clone());
        }
        log.append(Piece { text: "the end".into(), ends_line: false });
        log.close();

        let files = fs::read_dir(store::folder(root.path())).unwrap();
        assert!(files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>() <= 2 * ROLLING_BYTES);
        let view = log.view();
        let (text, dropped) = view.open().unwrap();
        let lines: Vec<_> = text.lines().map(Result::unwrap).collect();
        assert!(dropped > 0 && lines.last().unwrap() == "the end");
        assert_eq!(dropped + lines.len() as u64, view.total_lines());
    }
}
