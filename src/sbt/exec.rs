//! One command's life on the socket, as a state machine with no I/O and no clock.
//!
//! Events go in through `handle_*`, actions come out of `poll_action`, and the last action is always one `Finished`.

use std::{
    collections::VecDeque,
    mem,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{
    dialect::Dialect,
    message::{self, Event},
    script::{Progress, Script},
    transcript::Transcript,
};
use crate::{
    log::lines::Piece,
    wire::sbt::{ClientJob, Message, PublishDiagnostics},
};

/// A cancel only reaches a task that is running at that moment, so it is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(200);
/// How long a dev server has to end on Enter, and a cancel has to end a question before its input is closed.
const INPUT_GRACE: Duration = Duration::from_secs(1);
/// Most cancels take a tenth of a second, but five have been seen.
const CANCEL_GRACE: Duration = Duration::from_secs(8);
const WITHDRAW_GRACE: Duration = Duration::from_secs(1);
const END_OF_INPUT: i8 = -1;

pub struct Exec {
    pub(super) script: Script,
    pub(super) kind: Kind,
    pub(super) transcript: Transcript,
    stage: Stage,
    stopping: Option<Stopping>,
    input_wanted: bool,
    /// sbt announces only the first of a connection's unanswered reads, so after one the connection is spent.
    pub(super) used_input: bool,
    load_failed: bool,
    actions: VecDeque<Action>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Task,
    /// May read input for as long as it runs.
    DevServer,
    /// Never cancelled: most of a load cannot be, and it ends by itself.
    Load,
    /// Never cancelled, because cancelling a Scala REPL can take the server down. It is told to quit instead.
    Repl,
    /// `shutdown` or `reboot`.
    Leaving,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Send(Message),
    /// Close our half of the socket, the only way to take back a command that waits.
    HangUp,
    /// The command that ours waits behind.
    Behind(String),
    Started,
    Output(Piece),
    /// A message of sbt's log. `Output` has its text too, where it looks like anything that is printed.
    Logged(String),
    Diagnostics(PublishDiagnostics),
    Job(Box<ClientJob>),
    /// The command was told to stop and goes on. The caller can answer now, but should keep feeding events.
    StillRunning(Stop),
    Finished(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    TimedOut,
    Cancelled,
    AskedForInput,
    /// It waits for something that will never come.
    Hopeless,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Succeeded,
    Failed,
    /// We answered sbt's retry prompt with "ignore", after which it reports success.
    LoadFailed,
    CancelledBySomeoneElse,
    Stopped(Stop),
    Withdrawn(Stop),
    /// It started just as we hung up, so its end is unknown.
    Abandoned(Stop),
    Disconnected {
        started: bool,
    },
    /// Only sbt's log can tell how it ended.
    AnsweredByReload,
    /// It never started, and the server answers no request.
    Unresponsive,
    /// sbt asks in its own terminal what to do about a failed load. `None` if ours never started.
    AtLoadPrompt {
        succeeded: Option<bool>,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Waiting,
    Running,
    Finished,
}

struct Stopping {
    reason: Stop,
    since: Instant,
    next_attempt: Instant,
    hung_up: bool,
    reported: bool,
}

impl Exec {
    pub fn start(script: Script, kind: Kind) -> Self {
        let actions = script.opening().into_iter().map(Action::Send).collect();
        Self { stage: Stage::Waiting, actions, ..Self::resume(script, kind) }
    }

    /// Takes over a command that another process sent and saw start.
    pub fn resume(script: Script, kind: Kind) -> Self {
        Self {
            script,
            kind,
            transcript: Transcript::default(),
            stage: Stage::Running,
            stopping: None,
            input_wanted: false,
            used_input: false,
            load_failed: false,
            actions: VecDeque::new(),
        }
    }

    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// When `handle_timeout` is next due.
    pub fn poll_timeout(&self) -> Option<Instant> {
        if self.stage == Stage::Finished {
            return None;
        }
        Some(self.stopping.as_ref()?.next_attempt)
    }

    /// Ends the line that has no line break yet, if `is_wanted` takes it as it is.
    pub fn end_line_if(&mut self, is_wanted: impl Fn(&str) -> bool) {
        if self.stage == Stage::Running && is_wanted(&self.transcript.unfinished()) {
            self.end_lines();
        }
    }

    pub(super) fn has_started(&self) -> bool {
        self.stage != Stage::Waiting
    }

    pub fn handle_event(&mut self, event: Event, now: Instant) {
        match (self.stage, event) {
            (Stage::Finished, _) => {}
            (_, Event::Closed) => self.disconnect(),
            (_, Event::Reply(id, reply)) => {
                if let Some(progress) = self.script.on_reply(&id, reply) {
                    self.on_progress(progress);
                }
            }
            (Stage::Waiting, Event::Processing) if !self.script.dialect.is_legacy() => self.begin(),
            (Stage::Waiting, Event::Queued(command)) if command != "shell" => {
                self.actions.push_back(Action::Behind(command))
            }
            // Until our command starts, whatever sbt says belongs to someone else.
            (Stage::Waiting, _) => {}
            (Stage::Running, event) => self.on_own_event(event, now),
        }
    }

    fn on_own_event(&mut self, event: Event, now: Instant) {
        match event {
            Event::Console(stream, bytes) => {
                self.actions.extend(self.transcript.console(stream, &bytes).into_iter().map(Action::Output));
            }
            Event::Log(log) => {
                self.actions.extend(self.transcript.log(&log, self.script.dialect).into_iter().map(Action::Output));
                self.actions.push_back(Action::Logged(log.message));
            }
            Event::InputWanted => {
                self.input_wanted = true;
                self.used_input = true;
                self.end_lines();
            }
            Event::Diagnostics(published) => return self.actions.push_back(Action::Diagnostics(published)),
            Event::Job(job) => return self.actions.push_back(Action::Job(job)),
            _ => return,
        }
        if self.input_wanted {
            self.on_question(now);
        }
    }

    /// Runs again as more text comes, because 1.4 can ask for input before it shows the question.
    fn on_question(&mut self, now: Instant) {
        if mem::take(&mut self.transcript.at_load_prompt) || (self.kind == Kind::Load && self.script.dialect.is_two()) {
            self.load_failed = true;
            self.type_in(b"i");
        } else if self.kind == Kind::Repl || self.transcript.saw_repl {
            self.kind = Kind::Repl;
            self.type_in(b":quit\n");
        } else if self.kind == Kind::DevServer {
            return;
        }
        // After a failed load too, since the rest of the command would run on the old build.
        self.handle_stop(Stop::AskedForInput, now);
    }

    fn on_progress(&mut self, progress: Progress) {
        match progress {
            Progress::OurTurn(execs) => {
                if self.stage == Stage::Waiting && self.stopping.is_none() {
                    self.actions.extend(execs.into_iter().map(Action::Send));
                    self.begin();
                }
            }
            // No reply can be to a command that has not been sent.
            _ if self.stage == Stage::Waiting && self.script.dialect.is_legacy() => {}
            Progress::Send(exec) => self.actions.push_back(Action::Send(*exec)),
            Progress::AnsweredByReload => {
                let stopped = self.stopping.as_ref().map(|stopping| Outcome::Stopped(stopping.reason));
                self.finish(stopped.unwrap_or(Outcome::AnsweredByReload));
            }
            Progress::Ended { succeeded } => self.finish(match &self.stopping {
                _ if self.load_failed => Outcome::LoadFailed,
                // A load that was left to end by itself still says whether the build is loaded.
                Some(stopping) if self.kind != Kind::Load => Outcome::Stopped(stopping.reason),
                _ if succeeded => Outcome::Succeeded,
                _ if self.transcript.saw_cancel => Outcome::CancelledBySomeoneElse,
                _ => Outcome::Failed,
            }),
        }
    }

    pub fn handle_stop(&mut self, reason: Stop, now: Instant) {
        if self.stopping.is_some() || self.stage == Stage::Finished {
            return;
        }
        let hung_up = self.stage == Stage::Waiting;
        let mut next_attempt = now;
        if hung_up {
            self.actions.push_back(Action::HangUp);
            next_attempt += WITHDRAW_GRACE;
        } else if self.kind == Kind::DevServer && self.input_wanted {
            self.type_in(b"\n");
            next_attempt += INPUT_GRACE;
        }
        self.stopping = Some(Stopping { reason, since: now, next_attempt, hung_up, reported: false });
        self.handle_timeout(now);
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        if self.poll_timeout().is_none_or(|due| now < due) {
            return;
        }
        let Some(stopping) = &mut self.stopping else { return };
        if stopping.hung_up {
            return self.disconnect();
        }
        let waited = now - stopping.since;
        let cancellable = self.script.dialect != Dialect::Early && matches!(self.kind, Kind::Task | Kind::DevServer);
        let ends_soon = cancellable || stopping.reason == Stop::AskedForInput;
        if !stopping.reported && (!ends_soon || waited >= CANCEL_GRACE) {
            stopping.reported = true;
            self.actions.extend(self.transcript.flush().into_iter().map(Action::Output));
            self.actions.push_back(Action::StillRunning(stopping.reason));
        }
        stopping.next_attempt =
            now + if stopping.reported { CANCEL_GRACE } else { waited.clamp(CANCEL_INTERVAL / 10, CANCEL_INTERVAL) };
        if cancellable {
            self.actions.push_back(Action::Send(self.script.cancel()));
        }
        // A cancel does not reach a command that is not a task. Enter could accept a default, so the input just ends.
        if self.input_wanted && waited >= INPUT_GRACE {
            self.input_wanted = false;
            self.actions.push_back(Action::Send(message::input(END_OF_INPUT)));
        }
    }

    fn begin(&mut self) {
        self.stage = Stage::Running;
        self.actions.push_back(Action::Started);
    }

    fn end_lines(&mut self) {
        self.actions.extend(self.transcript.flush().into_iter().map(Action::Output));
    }

    fn type_in(&mut self, keys: &[u8]) {
        self.input_wanted = false;
        self.actions.extend(keys.iter().map(|key| Action::Send(message::input(key.cast_signed()))));
    }

    fn disconnect(&mut self) {
        let started = self.stage == Stage::Running;
        self.finish(match &self.stopping {
            Some(Stopping { hung_up: true, reason, .. }) if started => Outcome::Abandoned(*reason),
            Some(Stopping { hung_up: true, reason, .. }) => Outcome::Withdrawn(*reason),
            _ => Outcome::Disconnected { started },
        });
    }

    fn finish(&mut self, outcome: Outcome) {
        self.stage = Stage::Finished;
        self.end_lines();
        self.actions.push_back(Action::Finished(outcome));
    }
}
