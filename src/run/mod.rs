//! One command's state, shared between the task that runs it and the calls that wait for it or read it.
//!
//! `state` and `findings` are held while the disk is used, so the runtime's thread takes neither.

mod findings;
mod journal;

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use tokio::sync::{oneshot, watch};

pub use self::findings::Findings;
use self::journal::Journal;
use crate::{
    digest::{Summary, fingerprint},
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
    pub findings: Findings,
    began: Instant,
    state: Mutex<State>,
    activity: Mutex<Activity>,
    cancelled: watch::Sender<bool>,
    ended: watch::Sender<bool>,
    alert: watch::Sender<Alert>,
    /// Its program has matched `wait_for`, and has no time limit.
    serving: watch::Sender<bool>,
}

struct State {
    log: LogFile,
    journal: Option<Journal>,
    notes: Vec<String>,
    watchers: Vec<(Pattern, oneshot::Sender<()>)>,
    end: Option<(Status, Duration, Summary)>,
    /// The fingerprints of what some reply has listed.
    listed: HashSet<u64>,
}

/// A reason to answer `running` early, which is used once.
#[derive(PartialEq)]
enum Alert {
    None,
    Raised,
    Used,
}

#[derive(Clone, Default)]
struct Activity {
    /// A note that holds only until the command moves on.
    remark: Option<String>,
    /// What it does or waits for, if the command itself is not running.
    waiting: Option<String>,
    deadline: Option<Instant>,
    last_line: Option<String>,
    /// It has been answered, but its command would not stop and holds sbt.
    is_blocking: bool,
}

/// A run at one moment.
pub struct Snapshot {
    /// All but `output`, `lines` and `log`.
    pub result: RunResult,
    pub omitted_problems: u64,
    /// The `from_problem` that lists more.
    pub next_problem: Option<usize>,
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
            watchers: Vec::new(),
            end: None,
            listed: HashSet::new(),
        };
        let run = Self {
            findings: Findings::new(root, problem_budget),
            id,
            command: clip(command.trim(), COMMAND_ECHO_BYTES),
            root: root.to_owned(),
            began: Instant::now(),
            state: Mutex::new(state),
            activity: Mutex::new(Activity { waiting: Some("connecting to sbt".into()), ..Activity::default() }),
            cancelled: watch::Sender::new(false),
            ended: watch::Sender::new(false),
            alert: watch::Sender::new(Alert::None),
            serving: watch::Sender::new(false),
        };
        if let Some(journal) = &mut run.state().journal {
            journal.append(&run.heading(Status::Running));
        }
        run
    }

    /// Adds output. A run that has been answered takes no more.
    pub fn append(&self, piece: Piece) {
        let line = {
            let mut state = self.state();
            if state.end.is_some() {
                return;
            }
            let matches = |(pattern, _): &mut (Pattern, _)| pattern.matches(piece.text.as_bytes());
            for (_, watcher) in state.watchers.extract_if(.., matches) {
                let _ = watcher.send(());
            }
            state.log.append(piece)
        };
        let Some(line) = line else { return };
        self.findings.digest(|digest| digest.line(&line));
    }

    /// Lets `watch` and progress messages see the output so far.
    pub fn flush(&self) {
        let mut state = self.state();
        state.log.flush();
        self.activity.lock().unwrap().last_line = state.log.last_line().map(String::from);
    }

    pub fn note(&self, note: impl ToString) {
        let note = clip(&note.to_string(), NOTE_BYTES);
        let mut state = self.state();
        if state.end.is_none() && !state.notes.contains(&note) {
            state.notes.push(note);
        }
    }

    pub fn set_waiting(&self, what: impl Into<String>, deadline: Option<Instant>) {
        let mut activity = self.activity.lock().unwrap();
        activity.waiting = Some(what.into());
        activity.deadline = deadline;
    }

    pub fn set_running(&self, deadline: Option<Instant>) {
        let mut activity = self.activity.lock().unwrap();
        activity.waiting = None;
        activity.deadline = deadline;
    }

    pub fn set_remark(&self, remark: Option<String>) {
        self.activity.lock().unwrap().remark = remark;
    }

    pub fn alert(&self) {
        if self.can_alert() {
            self.alert.send_replace(Alert::Raised);
        }
    }

    pub fn can_alert(&self) -> bool {
        *self.alert.borrow() == Alert::None
    }

    pub async fn use_alert(&self) {
        let _ = self.alert.subscribe().wait_for(|alert| *alert == Alert::Raised).await;
        self.alert.send_replace(Alert::Used);
    }

    pub fn begin_serving(&self) {
        self.set_running(None);
        self.state().log.rolls_over = true;
        self.serving.send_replace(true);
    }

    pub async fn serving(&self) {
        let _ = self.serving.subscribe().wait_for(|serving| *serving).await;
    }

    pub fn set_blocking(&self, is_blocking: bool) {
        self.activity.lock().unwrap().is_blocking = is_blocking;
    }

    pub fn waiting(&self) -> Option<String> {
        self.activity.lock().unwrap().waiting.clone()
    }

    /// What is going on, in a few words.
    pub fn activity(&self) -> String {
        let activity = self.activity.lock().unwrap();
        clip(activity.waiting.as_deref().or(activity.last_line.as_deref()).unwrap_or("running"), 200)
    }

    /// For a run that waits behind this one.
    pub fn describe_as_obstacle(&self) -> String {
        let remedy = match self.activity.lock().unwrap().is_blocking {
            true => "which would not stop, so sbt needs a restart",
            false if self.has_ended() => "which sbt is still finishing",
            false => "which sbt_cancel can stop",
        };
        format!("run {} (`{}`), {remedy}", self.id, self.command)
    }

    /// Whether its result gave this command as a `rerun`.
    pub fn suggested(&self, command: &str) -> bool {
        let state = self.state();
        let Some((_, _, summary)) = &state.end else { return false };
        let page = summary.page(1, self.findings.budget);
        let reruns = page.problems.iter().map(|problem| &problem.rerun);
        reruns.chain([&summary.rerun]).any(|rerun| rerun.as_deref() == Some(command))
    }

    /// Notes that a reply lists this, and returns whether it is the first to.
    pub fn mark_listed(&self, item: impl Hash) -> bool {
        self.state().listed.insert(fingerprint(item))
    }

    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
    }

    /// Gives the verdict. The first one stands.
    pub fn finish(&self, status: Status) {
        if self.has_ended() {
            return;
        }
        let summary = self.findings.conclude(status);
        let journal = {
            let mut state = self.state();
            if state.end.is_some() {
                return;
            }
            state.log.close();
            state.watchers.clear();
            state.end = Some((status, self.began.elapsed(), summary));
            state.journal.take()
        };
        if let Some(mut journal) = journal {
            journal.append(&self.snapshot().result);
        }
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
        self.snapshot_from(1)
    }

    /// With the problems from number `first_problem` on.
    pub fn snapshot_from(&self, first_problem: usize) -> Snapshot {
        let end = self.state().end.clone();
        let so_far = || (Status::Running, self.began.elapsed(), self.findings.summary(Status::Running));
        let (status, elapsed, summary) = end.unwrap_or_else(so_far);
        let page = summary.page(first_problem, self.findings.budget);
        let activity = self.activity.lock().unwrap().clone();
        let mut state = self.state();
        let result = RunResult {
            seconds: Some((elapsed.as_secs_f64() * 100.0).round() / 100.0),
            tests: summary.tests,
            progress: summary.progress,
            problems: page.problems,
            failed_by_suite: summary.failed_by_suite,
            old_warnings: Some(summary.old_warnings).filter(|count| *count > 0),
            rerun: summary.rerun,
            notes: state.notes.iter().cloned().chain(summary.notes).chain(activity.remark).collect(),
            ..self.heading(status)
        };
        Snapshot {
            result,
            omitted_problems: page.omitted,
            next_problem: page.next,
            clipped_problems: page.clipped,
            log: state.log.view(),
            waiting: activity.waiting,
            deadline: activity.deadline,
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
            progress: None,
            problems: Vec::new(),
            failed_by_suite: HashMap::new(),
            old_warnings: None,
            rerun: None,
            output: None,
            lines: None,
            log: None,
            notes: Vec::new(),
        }
    }

    /// A call that was turned down before it became a run.
    pub fn unstarted(command: Option<&str>, status: Status, why: impl ToString) -> Self {
        let command = command.filter(|command| !command.is_empty()).map(|command| clip(command, COMMAND_ECHO_BYTES));
        Self { command, notes: vec![clip(&why.to_string(), NOTE_BYTES)], ..Self::bare(status) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_answered_after_a_panic_in_its_digest() {
        let root = tempfile::tempdir().unwrap();
        let run = Run::new(root.path(), "test", 1000);
        std::thread::scope(|scope| assert!(scope.spawn(|| run.findings.digest(|_| panic!())).join().is_err()));
        run.append(Piece::line("more"));
        run.finish(Status::Failed);
        let result = run.snapshot().result;
        assert!(run.has_ended() && result.status == Status::Failed && result.notes[0].contains("a bug"));
    }
}
