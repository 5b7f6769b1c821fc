//! One command's state, shared between the task that runs it and the calls that wait for it or read it.

mod findings;
mod journal;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use tokio::sync::{oneshot, watch};

pub use self::findings::Findings;
use self::journal::Journal;
use crate::{
    digest::{Summary, scala_switch},
    log::{
        clip,
        file::{LogFile, LogView},
        lines::Piece,
        pattern::Pattern,
        store::RUN_ID_LENGTH,
    },
    wire::tool::{RunResult, Status},
};

const COMMAND_ECHO_BYTES: usize = 300;
const NOTE_BYTES: usize = 600;

pub struct Run {
    pub id: String,
    pub command: String,
    pub root: PathBuf,
    pub findings: Arc<Findings>,
    began: Instant,
    state: Mutex<State>,
    cancelled: watch::Sender<bool>,
    ended: watch::Sender<bool>,
}

struct State {
    log: LogFile,
    journal: Option<Journal>,
    notes: Vec<String>,
    /// What it does or waits for, if the command itself is not running.
    waiting: Option<String>,
    deadline: Option<Instant>,
    /// The command has gone to sbt, so only sbt can say how it ends.
    sent: bool,
    watchers: Vec<(Pattern, oneshot::Sender<()>)>,
    end: Option<(Status, Duration, Summary)>,
}

/// A run at one moment.
pub struct Snapshot {
    /// All but `output`, `lines` and `log`.
    pub result: RunResult,
    pub omitted_problems: u64,
    pub clipped_problems: bool,
    pub log: LogView,
    pub waiting: Option<String>,
    pub deadline: Option<Instant>,
}

impl Run {
    pub fn new(root: &Path, command: &str, problem_budget: usize) -> Self {
        let id: String = (0..RUN_ID_LENGTH).map(|_| fastrand::digit(36)).collect();
        let state = State {
            log: LogFile::create(root, &id),
            journal: Journal::create(root, &id),
            notes: Vec::new(),
            waiting: Some("connecting to sbt".into()),
            deadline: None,
            sent: false,
            watchers: Vec::new(),
            end: None,
        };
        let run = Self {
            id,
            command: clip(command.trim(), COMMAND_ECHO_BYTES),
            root: root.to_owned(),
            findings: Arc::new(Findings::new(root, problem_budget)),
            began: Instant::now(),
            state: Mutex::new(state),
            cancelled: watch::Sender::new(false),
            ended: watch::Sender::new(false),
        };
        run.state().journal.iter_mut().for_each(|journal| journal.append(&run.heading(Status::Running)));
        run
    }

    /// Adds output. A run that has been answered takes no more.
    pub async fn append(&self, piece: Piece) {
        let line = {
            let mut state = self.state();
            if state.end.is_some() {
                return;
            }
            let matches = |(pattern, _): &mut (Pattern, _)| pattern.matches(piece.text.as_bytes());
            state.watchers.extract_if(.., matches).for_each(|(_, watcher)| watcher.send(()).unwrap_or_default());
            state.log.append(piece)
        };
        let Some(line) = line else { return };
        if let Some(version) = scala_switch(&line) {
            self.findings.switch_scala(version).await;
        }
        self.findings.digest(|digest| digest.line(&line));
    }

    pub fn flush(&self) {
        self.state().log.flush();
    }

    pub fn note(&self, note: impl AsRef<str>) {
        let (mut state, note) = (self.state(), clip(note.as_ref(), NOTE_BYTES));
        if state.end.is_none() && !state.notes.contains(&note) {
            state.notes.push(note);
        }
    }

    pub fn set_waiting(&self, what: impl Into<String>, deadline: Option<Instant>) {
        let mut state = self.state();
        (state.waiting, state.deadline) = (Some(what.into()), deadline);
    }

    pub fn set_sent(&self) {
        self.state().sent = true;
    }

    pub fn set_running(&self, deadline: Option<Instant>) {
        let mut state = self.state();
        (state.waiting, state.deadline) = (None, deadline);
    }

    /// What is going on, in a few words.
    pub fn activity(&self) -> String {
        let state = self.state();
        clip(state.waiting.as_deref().or(state.log.last_line()).unwrap_or("running"), 200)
    }

    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
        if !self.state().sent {
            self.note("The command never started.");
            self.finish(Status::Cancelled);
        }
    }

    /// Gives the verdict. The first one stands.
    pub fn finish(&self, status: Status) {
        if self.has_ended() {
            return;
        }
        let summary = self.findings.conclude(status);
        let journal = {
            let mut state = self.state();
            state.log.close();
            state.watchers.clear();
            state.end = Some((status, self.began.elapsed(), summary));
            state.journal.take()
        };
        journal.into_iter().for_each(|mut journal| journal.append(&self.snapshot().result));
        self.ended.send_replace(true);
    }

    pub fn is_cancelled(&self) -> bool {
        *self.cancelled.borrow()
    }

    pub fn has_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub async fn cancelled(&self) {
        let _ = self.cancelled.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    pub async fn ended(&self) {
        let _ = self.ended.subscribe().wait_for(|ended| *ended).await;
    }

    /// Completes when a line after those in the returned view matches, or the run ends.
    pub fn watch_for(&self, pattern: Pattern) -> (oneshot::Receiver<()>, LogView) {
        let (mut state, (sender, receiver)) = (self.state(), oneshot::channel());
        state.watchers.retain(|(_, watcher)| !watcher.is_closed());
        state.watchers.push((pattern, sender));
        (receiver, state.log.view())
    }

    pub fn snapshot(&self) -> Snapshot {
        let end = self.state().end.clone();
        let so_far = || (Status::Running, self.began.elapsed(), self.findings.summary(Status::Running));
        let (status, elapsed, summary) = end.unwrap_or_else(so_far);
        let mut state = self.state();
        let result = RunResult {
            seconds: Some((elapsed.as_secs_f64() * 100.0).round() / 100.0),
            tests: summary.tests,
            problems: summary.problems,
            notes: state.notes.iter().cloned().chain(self.findings.note()).collect(),
            ..self.heading(status)
        };
        Snapshot {
            result,
            omitted_problems: summary.omitted,
            clipped_problems: summary.clipped,
            log: state.log.view(),
            waiting: state.waiting.clone(),
            deadline: state.deadline,
        }
    }

    fn heading(&self, status: Status) -> RunResult {
        let (run, command) = (Some(self.id.clone()), Some(self.command.clone()));
        RunResult { run, command, directory: Some(self.root.display().to_string()), ..RunResult::bare(status) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl RunResult {
    pub fn bare(status: Status) -> Self {
        Self {
            status,
            run: None,
            command: None,
            directory: None,
            seconds: None,
            tests: None,
            problems: Vec::new(),
            output: None,
            lines: None,
            log: None,
            notes: Vec::new(),
        }
    }

    /// A call that was turned down before it became a run.
    pub fn refusal(command: Option<&str>, why: impl ToString) -> Self {
        let command = command.filter(|command| !command.is_empty()).map(|command| clip(command, COMMAND_ECHO_BYTES));
        Self { command, notes: vec![clip(&why.to_string(), NOTE_BYTES)], ..Self::bare(Status::NotRun) }
    }
}
