//! Reads the lines of a file that another process or task is still writing.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use crate::files::inode;

pub struct Follower {
    path: PathBuf,
    inode: Option<u64>,
    file: io::Result<BufReader<File>>,
    /// The part of a line that has been written so far.
    line: Vec<u8>,
}

impl Follower {
    /// A file that cannot be opened has no lines.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), inode: inode(path), file: File::open(path).map(BufReader::new), line: Vec::new() }
    }

    /// Passes over all but about the last `bytes`, up to a line's start.
    pub fn skip_to_last(&mut self, bytes: i64) {
        if let Ok(file) = &mut self.file
            && file.seek(SeekFrom::End(-bytes)).is_ok()
        {
            let _ = file.skip_until(b'\n');
        }
    }

    /// Hands over the lines that are new since the last call.
    pub fn read(&mut self, mut each: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let has_rolled_over = inode(&self.path) != self.inode;
        while let Ok(file) = &mut self.file
            && file.read_until(b'\n', &mut self.line).is_ok()
            && let Some(line) = self.line.strip_suffix(b"\n")
        {
            each(&String::from_utf8_lossy(line))?;
            self.line.clear();
        }
        if has_rolled_over && self.path.exists() {
            *self = Self::new(&self.path);
        }
        Ok(())
    }
}
