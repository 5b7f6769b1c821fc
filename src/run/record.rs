//! A run, and all that is recorded of it: its output, its digest, its notes and its result.
//!
//! `record` and `digest` are held while the disk is used, so the runtime's thread takes neither.

use std::{
    fs::File,
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use serde_json::json;
use tokio::sync::{oneshot, watch};

use super::{replied::Replied, state::RunState};
use crate::{
    digest::{Digest, Page, Summary},
    log::{
        clip,
        file::{LogFile, LogView},
        lines::Piece,
        pattern::Pattern,
        store,
    },
    waiting::{after, until},
    wire::tool::{RunResult, Status},
};

const COMMAND_ECHO_BYTES: usize = 300;
const NOTE_BYTES: usize = 600;

pub struct Run {
    pub id: String,
    pub command: String,
    pub root: PathBuf,
    pub timeout: Option<Duration>,
    /// Nobody asked for it, and nobody can read it.
    pub is_background: bool,
    pub replied: Mutex<Replied>,
    began: Instant,
    state: watch::Sender<RunState>,
    record: Mutex<Record>,
    /// Gone once the run has ended, to free its memory. Poisoned after a panic in the digest.
    digest: Mutex<Option<Digest>>,
}

struct Record {
    log: LogFile,
    /// It tells other processes of the run: a JSON line at its start and one with its result, under a lock until then.
    journal: Option<File>,
    notes: Vec<String>,
    /// The run's own `wait_for`, until a line matches.
    awaited: Option<Pattern>,
    /// The patterns that calls are waiting for.
    watchers: Vec<(Pattern, oneshot::Sender<()>)>,
    end: Option<(Status, Duration, Summary)>,
}

/// A run at one moment.
pub struct Snapshot {
    /// All but `output`, `lines` and `log`.
    pub result: RunResult,
    /// What was left out of `problems`.
    pub page: Page,
    pub log: LogView,
}

impl Run {
    /// The room for problems in a result of the default size.
    pub const PROBLEM_BYTES: usize = 5000;
    /// How often a line that has no line break yet is tried against the patterns that are waited for.
    pub const GLANCE_INTERVAL: Duration = Duration::from_millis(300);

    pub fn new(root: &Path, command: &str, timeout: Option<Duration>) -> Self {
        let id: String = (0..store::RUN_ID_LENGTH).map(|_| fastrand::digit(36)).collect();
        let log = LogFile::create(root, &id);
        // This cannot wait long: others lock a journal only for a moment, to see whether its run goes on.
        let journal = store::create(root, &format!("{id}.jsonl")).ok().filter(|file| file.lock().is_ok());
        let run = Self {
            id,
            command: clip(command.trim(), COMMAND_ECHO_BYTES),
            root: root.to_owned(),
            timeout,
            is_background: false,
            replied: Mutex::default(),
            began: Instant::now(),
            state: watch::Sender::new(RunState { deadline: after(timeout), ..RunState::default() }),
            record: Record { log, journal, notes: Vec::new(), awaited: None, watchers: Vec::new(), end: None }.into(),
            digest: Some(Digest::new(root)).into(),
        };
        run.set_waiting("connecting to sbt");
        run.record().write_journal(&run.heading(Status::Running));
        run
    }

    /// A run with no files and no digest. `purpose` is what the runs that wait behind it are told.
    pub fn background(root: &Path, purpose: &str, timeout: Duration) -> Arc<Self> {
        // No file can be made below this.
        let run = Self::new("/dev/null".as_ref(), purpose, Some(timeout));
        Arc::new(Self { root: root.to_owned(), is_background: true, digest: None.into(), ..run })
    }

    pub fn state(&self) -> RunState {
        self.state.borrow().clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut RunState)) {
        self.state.send_modify(change);
    }

    pub async fn wait_until(&self, condition: impl FnMut(&RunState) -> bool) {
        let _ = self.state.subscribe().wait_for(condition).await;
    }

    /// Completes when the deadline passes, however it moves meanwhile.
    pub async fn out_of_time(&self) {
        loop {
            let deadline = self.state().deadline;
            tokio::select! {
                () = until(deadline) => return,
                () = self.wait_until(|state| state.deadline != deadline) => {}
            }
        }
    }

    /// A boot and a load each have a limit of their own, so they do not use up the wait for the command's turn.
    pub fn renew_wait(&self) {
        if !self.state().has_started {
            self.update(|state| state.deadline = after(self.timeout));
        }
    }

    pub fn set_waiting(&self, what: impl Into<String>) {
        self.update(|state| state.waiting = Some(what.into()));
    }

    pub fn cancel(&self) {
        self.update(|state| state.is_cancelled = true);
    }

    /// What is going on, in a few words.
    pub fn activity(&self) -> String {
        let state = self.state();
        clip(&state.waiting.unwrap_or(state.last_line), 200)
    }

    /// `None` once the run has ended.
    pub fn digest<T>(&self, action: impl FnOnce(&mut Digest) -> T) -> Option<T> {
        self.digest.lock().ok()?.as_mut().map(action)
    }

    /// Adds output. A run that has been answered takes no more.
    pub fn append(&self, piece: Piece) {
        let mut record = self.record();
        if record.end.is_some() {
            return;
        }
        let matches = |pattern: &Pattern| pattern.matches(piece.text.as_bytes());
        if record.awaited.take_if(|pattern| matches(pattern)).is_some() {
            self.update(|state| {
                state.has_matched = true;
                if state.is_server {
                    state.deadline = None;
                }
            });
            record.log.rolls_over = self.state().is_server;
        }
        for (_, watcher) in record.watchers.extract_if(.., |(pattern, _)| matches(pattern)) {
            let _ = watcher.send(());
        }
        let line = record.log.append(piece);
        drop(record);
        self.digest(|digest| line.map(|line| digest.line(&line)));
    }

    /// Lets `watch` and progress messages see the output so far.
    pub fn flush(&self) {
        let mut record = self.record();
        record.log.flush();
        // Nobody waits for this to change, so nobody is woken.
        self.state.send_if_modified(|state| {
            state.last_line = record.log.last_line().unwrap_or("running").into();
            false
        });
    }

    pub fn note(&self, note: impl ToString) {
        let note = clip(&note.to_string(), NOTE_BYTES);
        let mut record = self.record();
        if record.end.is_none() && !record.notes.contains(&note) {
            record.notes.push(note);
        }
    }

    /// Sets the run's own `wait_for`, for the lines from now on.
    pub fn await_line(&self, pattern: Option<Pattern>, is_server: bool) {
        self.record().awaited = pattern;
        self.update(|state| {
            state.has_matched = false;
            state.is_server = is_server;
        });
    }

    /// Completes when a line after those in the returned view matches, or the run ends.
    pub fn watch_for(&self, pattern: Pattern) -> (oneshot::Receiver<()>, LogView) {
        let (sender, receiver) = oneshot::channel();
        let mut record = self.record();
        record.watchers.retain(|(_, watcher)| !watcher.is_closed());
        record.watchers.push((pattern, sender));
        (receiver, record.log.view())
    }

    /// Whether somebody waits for a line like this.
    pub fn is_awaited(&self, text: &str) -> bool {
        let record = self.record();
        let mut patterns = record.awaited.iter().chain(record.watchers.iter().map(|(pattern, _)| pattern));
        !text.is_empty() && patterns.any(|pattern| pattern.matches(text.as_bytes()))
    }

    /// Gives the verdict. The first one stands.
    pub fn finish(&self, status: Status) {
        let summary = self.summary(status);
        let mut record = self.record();
        record.log.close();
        record.watchers.clear();
        record.end.get_or_insert((status, self.began.elapsed(), summary));
        drop(record);
        if let Ok(mut digest) = self.digest.lock() {
            *digest = None;
        }
        self.update(|state| state.remark = None);
        let result = self.snapshot(1, Self::PROBLEM_BYTES).result;
        let mut record = self.record();
        record.write_journal(&result);
        record.journal = None;
        self.update(|state| state.has_ended = true);
    }

    /// With the problems from number `first_problem` on, as many as fit in `budget` bytes.
    pub fn snapshot(&self, first_problem: usize, budget: usize) -> Snapshot {
        let end = self.record().end.clone();
        let so_far = || (Status::Running, self.began.elapsed(), self.summary(Status::Running));
        let (status, elapsed, summary) = end.unwrap_or_else(so_far);
        let mut page = summary.page(first_problem, budget);
        let mut record = self.record();
        let result = RunResult {
            seconds: Some((elapsed.as_secs_f64() * 100.0).round() / 100.0),
            tests: summary.tests,
            problems: std::mem::take(&mut page.problems),
            progress: summary.progress,
            failed_by_suite: summary.failed_by_suite,
            old_warnings: Some(summary.old_warnings).filter(|count| *count > 0),
            rerun: summary.rerun,
            notes: record.notes.iter().cloned().chain(summary.notes).chain(self.state().remark).collect(),
            ..self.heading(status)
        };
        Snapshot { result, page, log: record.log.view() }
    }

    /// A panic in the digest costs the problems, and never the answer.
    fn summary(&self, status: Status) -> Summary {
        let summarise = || self.digest(|digest| digest.summary(status, Self::PROBLEM_BYTES));
        let mut summary = catch_unwind(AssertUnwindSafe(summarise)).ok().flatten().unwrap_or_default();
        if self.digest.is_poisoned() {
            summary.notes.push("Finding the problems failed, which is a bug in sbt-mcp. Read `output` instead.".into());
        }
        summary
    }

    fn heading(&self, status: Status) -> RunResult {
        RunResult::from_json(json!({
            "status": status, "run": self.id, "command": self.command, "directory": self.root.to_string_lossy(),
        }))
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }
}

impl Record {
    /// A journal that cannot be written fails nothing: only `watch` reads it.
    fn write_journal(&mut self, result: &RunResult) {
        if let Some(journal) = &mut self.journal {
            let _ = journal.write_all(format!("{}\n", json!(result)).as_bytes());
        }
    }
}

impl RunResult {
    /// The generated type has no default, and this spares naming each empty field.
    fn from_json(fields: serde_json::Value) -> Self {
        serde_json::from_value(fields).expect("only `status` is required")
    }

    /// A call that ended before it became a run.
    pub fn unstarted(command: Option<&str>, status: Status, why: &str) -> Self {
        let command = command.filter(|command| !command.is_empty()).map(|command| clip(command, COMMAND_ECHO_BYTES));
        Self::from_json(json!({"status": status, "command": command, "notes": [clip(why, NOTE_BYTES)]}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_answered_after_a_panic_in_its_digest() {
        let root = tempfile::tempdir().unwrap();
        let run = Run::new(root.path(), "test", None);
        std::thread::scope(|scope| assert!(scope.spawn(|| run.digest(|_| panic!())).join().is_err()));
        run.append(Piece::line("more"));
        run.finish(Status::Failed);
        let result = run.snapshot(1, 1000).result;
        assert!(run.state().has_ended && result.status == Status::Failed && result.notes[0].contains("a bug"));
    }
}
