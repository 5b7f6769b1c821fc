//! One exec on a live connection, with a watch for what no message tells: a frozen server, or a prompt in its terminal.

use std::{
    pin::Pin,
    time::{Duration, Instant},
};

use tokio::process::Child;

use super::{
    client::Client,
    exec::{Action, Exec, Kind, Outcome},
    logs::ExecLog,
    message::Event,
    orphan,
    pump::Pump,
    script::Script,
};
use crate::{
    log::lines::Piece,
    waiting::{after, until},
};

/// Shorter commands are over before a guard could matter.
const GUARD_DELAY: Duration = Duration::from_millis(300);
const FIRST_LOOK: Duration = Duration::from_millis(500);
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

pub struct Execution<'a> {
    client: &'a Client,
    pump: Pump<'a>,
    look_due: Option<Instant>,
    /// Completes when the server has left a request unanswered.
    frozen: Pin<Box<dyn Future<Output = ()> + 'a>>,
    guard_due: Option<Instant>,
    _guard: Option<Child>,
}

impl<'a> Execution<'a> {
    pub fn start(client: &'a Client, line: &str, kind: Kind) -> Self {
        let script = Script::new(line, client.dialect, kind == Kind::Leaving);
        Self {
            client,
            pump: Pump::new(&client.connection, Exec::start(script, kind)),
            look_due: after(FIRST_LOOK),
            frozen: Box::pin(client.until_frozen()),
            guard_due: None,
            _guard: None,
        }
    }

    pub fn exec(&mut self) -> &mut Exec {
        &mut self.pump.exec
    }

    pub fn log(&self) -> Option<ExecLog> {
        self.client.logs.of_exec(&self.pump.exec.script.command_id())
    }

    /// The next actions, of which the very last is `Finished`. It can be dropped without loss.
    pub async fn advance(&mut self) -> Vec<Action> {
        loop {
            let is_waiting = !self.pump.exec.has_started();
            tokio::select! {
                biased;
                () = until(self.guard_due) => {
                    self.guard_due = None;
                    self._guard = orphan::start_guard(&self.client.connection, &self.pump.exec);
                }
                actions = self.pump.advance() => return self.review(actions),
                () = until(self.look_due) => {
                    self.look_due = after(LOOK_INTERVAL);
                    if let Some(actions) = self.look_around() {
                        return actions;
                    }
                }
                () = &mut self.frozen, if is_waiting => {
                    self.client.connection.hang_up();
                    return vec![Action::Finished(Outcome::Unresponsive)];
                }
            }
        }
    }

    fn review(&mut self, mut actions: Vec<Action>) -> Vec<Action> {
        // A server of our own ends with us, and so needs no guard.
        if actions.contains(&Action::Started) && !self.client.is_ours && !self.client.dialect.is_legacy() {
            self.guard_due = after(match self.pump.exec.kind {
                Kind::Leaving => None,
                // A load can come to its prompt at any moment.
                Kind::Load => Some(Duration::ZERO),
                _ => Some(GUARD_DELAY),
            });
        }
        if let Some(Action::Finished(outcome)) = actions.pop_if(|last| matches!(last, Action::Finished(_))) {
            actions.extend(self.finish(outcome));
        }
        actions
    }

    fn finish(&self, mut outcome: Outcome) -> Vec<Action> {
        if self.pump.exec.used_input {
            self.client.connection.hang_up();
        }
        if outcome == Outcome::AnsweredByReload {
            outcome = if self.is_complete() { Outcome::Succeeded } else { Outcome::Failed };
        }
        let has_failed = matches!(outcome, Outcome::Failed | Outcome::LoadFailed);
        self.end_with(if has_failed { self.log() } else { None }, outcome)
    }

    /// Looks in sbt's logs for a prompt on its own terminal, and for the command that ours waits behind.
    fn look_around(&mut self) -> Option<Vec<Action>> {
        if self.pump.exec.used_input {
            return None;
        }
        let has_started = self.pump.exec.has_started();
        if let Some(log) = self.client.logs.open_load_prompt() {
            // The prompt is on the user's terminal, so leaving harms nobody, and withdraws a command that waits.
            self.client.connection.hang_up();
            let succeeded = has_started.then(|| self.is_complete());
            return Some(self.end_with(Some(log), Outcome::AtLoadPrompt { succeeded }));
        }
        if !has_started {
            self.pump.exec.handle_event(Event::Queued(self.client.logs.current_command()?), Instant::now());
        }
        None
    }

    fn is_complete(&self) -> bool {
        self.log().is_some_and(|log| log.is_complete(&self.pump.exec.script.command_id()))
    }

    /// sbt reports a command's exception after it has let go of the client's console, so that comes from its log.
    fn end_with(&self, log: Option<ExecLog>, outcome: Outcome) -> Vec<Action> {
        let errors = log.map(|log| log.errors(self.pump.exec.transcript.saw_error)).unwrap_or_default();
        errors.into_iter().map(|line| Action::Output(Piece::line(line))).chain([Action::Finished(outcome)]).collect()
    }
}
