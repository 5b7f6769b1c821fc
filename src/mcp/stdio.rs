//! Lines in and out, each on a thread of its own, so that a host that stops reading blocks nothing else.

use std::{
    io::{self, BufRead, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use tokio::sync::mpsc;

pub const MAX_LINE_BYTES: usize = 1 << 20;
/// A host that sends this much work without reading the answers is gone.
const MAX_UNREAD_BYTES: usize = 64 << 20;

pub enum Line {
    Text(Vec<u8>),
    TooLong,
}

/// The lines of stdin that are not blank.
pub fn input() -> mpsc::Receiver<Line> {
    let (sender, receiver) = mpsc::channel(4);
    thread::spawn(move || -> Option<()> {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            stdin
                .by_ref()
                .take(MAX_LINE_BYTES as u64 + 1)
                .read_until(b'\n', &mut line)
                .ok()
                .filter(|read| *read > 0)?;
            if line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n") {
                sender.blocking_send(Line::TooLong).ok()?;
                stdin.skip_until(b'\n').ok()?;
            } else if !line.trim_ascii().is_empty() {
                sender.blocking_send(Line::Text(line)).ok()?;
            }
        }
    });
    receiver
}

#[derive(Clone)]
pub struct Output {
    lines: std::sync::mpsc::Sender<String>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    unread_bytes: AtomicUsize,
    closed: AtomicBool,
}

impl Output {
    pub fn start() -> Self {
        let ((lines, queue), state) = (std::sync::mpsc::channel::<String>(), Arc::<State>::default());
        let output = Self { lines, state: state.clone() };
        thread::spawn(move || {
            for line in queue {
                state.closed.fetch_or(io::stdout().write_all(line.as_bytes()).is_err(), Relaxed);
                state.unread_bytes.fetch_sub(line.len(), Relaxed);
            }
        });
        output
    }

    pub fn send(&self, message: &serde_json::Value) {
        let line = format!("{message}\n");
        self.state.unread_bytes.fetch_add(line.len(), Relaxed);
        let _ = self.lines.send(line);
    }

    pub fn is_idle(&self) -> bool {
        self.state.unread_bytes.load(Relaxed) == 0
    }

    pub fn is_broken(&self) -> bool {
        self.state.closed.load(Relaxed) || self.state.unread_bytes.load(Relaxed) > MAX_UNREAD_BYTES
    }

    pub async fn drain(&self) {
        while !self.is_idle() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
