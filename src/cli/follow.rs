//! Reads the lines of a file that another process or task is still writing.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{
    files::inode,
    log::lines::{LineSplitter, Piece},
};

pub struct Follower {
    path: PathBuf,
    file: Option<File>,
    splitter: LineSplitter,
}

impl Follower {
    /// A file that cannot be opened has no lines.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), file: File::open(path).ok(), splitter: LineSplitter::default() }
    }

    /// Passes over all but about the last `bytes`, up to a line's start.
    pub fn skip_to_last(&mut self, bytes: u32) {
        let Some(file) = &mut self.file else { return };
        if file.seek(SeekFrom::End(-i64::from(bytes))).is_ok() {
            let mut byte = [0];
            while file.read_exact(&mut byte).is_ok() && byte != *b"\n" {}
        }
    }

    /// Hands over what is new since the last call.
    pub fn read(&mut self, mut each: impl FnMut(Piece) -> io::Result<()>) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        let mut pieces = Vec::new();
        let open = self.file.as_ref().and_then(|file| file.metadata().ok()).map(|file| file.ino());
        let has_rolled_over = inode(&self.path).is_some_and(|current| Some(current) != open);
        while let Some(Ok(length @ 1..)) = self.file.as_mut().map(|file| file.read(&mut buffer)) {
            self.splitter.feed(&buffer[..length], |piece| pieces.push(piece));
            pieces.drain(..).try_for_each(&mut each)?;
        }
        if has_rolled_over {
            *self = Self::new(&self.path);
        }
        Ok(())
    }
}
