//! Lines in and out, each on a thread of its own, so that a host that stops reading blocks nothing else.

use std::{
    io::{self, BufRead, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;

pub const MAX_LINE_BYTES: usize = 1 << 20;
/// A host that sends this much work without reading the answers is gone.
const MAX_UNREAD_BYTES: usize = 64 << 20;

/// The lines of stdin that are not blank. One that is too long comes cut to `MAX_LINE_BYTES` and one byte.
pub fn input() -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(4);
    thread::spawn(move || -> Option<()> {
        let mut stdin = io::stdin().lock();
        loop {
            let line = stdin.by_ref().take(MAX_LINE_BYTES as u64 + 1).split(b'\n').next()?.ok()?;
            if line.len() > MAX_LINE_BYTES {
                sender.blocking_send(line).ok()?;
                stdin.skip_until(b'\n').ok()?;
            } else if !line.trim_ascii().is_empty() {
                sender.blocking_send(line).ok()?;
            }
        }
    });
    receiver
}

#[derive(Clone)]
pub struct Output {
    /// It closes when a write fails.
    lines: mpsc::UnboundedSender<String>,
    unread_bytes: Arc<AtomicUsize>,
}

impl Output {
    pub fn start() -> Self {
        let (lines, mut queue) = mpsc::unbounded_channel();
        let output = Self { lines, unread_bytes: Arc::default() };
        let unread_bytes = output.unread_bytes.clone();
        thread::spawn(move || {
            while let Some(line) = queue.blocking_recv()
                && io::stdout().write_all(line.as_bytes()).is_ok()
            {
                unread_bytes.fetch_sub(line.len(), Relaxed);
            }
        });
        output
    }

    pub fn send(&self, message: impl Serialize) {
        let line = format!("{}\n", json!(message));
        self.unread_bytes.fetch_add(line.len(), Relaxed);
        let _ = self.lines.send(line);
    }

    pub fn is_idle(&self) -> bool {
        self.unread_bytes.load(Relaxed) == 0
    }

    pub fn is_broken(&self) -> bool {
        self.lines.is_closed() || self.unread_bytes.load(Relaxed) > MAX_UNREAD_BYTES
    }

    pub async fn drain(&self) {
        while !self.is_idle() && !self.is_broken() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
