//! One exec on a live connection, with a watch for what no message tells: a frozen server, or a prompt in its terminal.

use std::{
    pin::Pin,
    time::{Duration, Instant},
};

use super::{
    client::Client,
    exec::{Action, Exec, Kind, Outcome, Request},
    logs::ExecLog,
    message::Event,
    orphan::OrphanGuard,
    pump::Pump,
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
    request: Request,
    pump: Pump,
    has_started: bool,
    saw_errors: bool,
    look_due: Option<Instant>,
    /// Completes with whether the server answers requests at all.
    ping: Option<Pin<Box<dyn Future<Output = bool>>>>,
    guard_due: Option<Instant>,
    _guard: Option<OrphanGuard>,
}

impl<'a> Execution<'a> {
    pub fn start(client: &'a Client, line: &str, kind: Kind) -> Self {
        let request = Request::new(line, kind, client.dialect);
        Self {
            pump: Pump::new(&client.connection, Exec::start(&request, line)),
            client,
            request,
            has_started: false,
            saw_errors: false,
            look_due: after(FIRST_LOOK),
            ping: None,
            guard_due: None,
            _guard: None,
        }
    }

    pub fn exec(&mut self) -> &mut Exec {
        &mut self.pump.exec
    }

    pub fn log(&self) -> Option<ExecLog> {
        self.client.logs.of_exec(&self.request.command_id())
    }

    /// The next actions, of which the very last is `Finished`. It can be dropped without loss.
    pub async fn advance(&mut self) -> Vec<Action> {
        loop {
            tokio::select! {
                biased;
                () = until(self.guard_due) => {
                    self.guard_due = None;
                    self._guard = OrphanGuard::start(&self.client.connection, &self.request);
                }
                actions = self.pump.advance(&self.client.connection) => return self.review(actions),
                () = until(self.look_due) => {
                    self.look_due = after(LOOK_INTERVAL);
                    if let Some(actions) = self.look_around() {
                        return actions;
                    }
                }
                answers = async { self.ping.as_mut().unwrap().await }, if self.ping.is_some() => {
                    self.ping = None;
                    if !answers {
                        self.client.connection.hang_up();
                        return vec![Action::Finished(Outcome::Unresponsive)];
                    }
                }
            }
        }
    }

    fn review(&mut self, mut actions: Vec<Action>) -> Vec<Action> {
        for action in &actions {
            match action {
                Action::Started => self.on_start(),
                Action::Output(piece) => self.saw_errors |= piece.text.starts_with("[error]"),
                _ => {}
            }
        }
        if let Some(Action::Finished(outcome)) = actions.pop_if(|last| matches!(last, Action::Finished(_))) {
            actions.extend(self.finish(outcome));
        }
        actions
    }

    fn on_start(&mut self) {
        self.has_started = true;
        self.ping = None;
        // A server of our own ends with us, and so needs no guard.
        if !self.client.is_ours && !self.client.dialect.is_legacy() && self.request.kind != Kind::Leaving {
            self.guard_due = after(GUARD_DELAY);
            if self.request.kind == Kind::Load {
                self.guard_due = None;
                self._guard = OrphanGuard::start(&self.client.connection, &self.request);
            }
        }
    }

    fn finish(&mut self, mut outcome: Outcome) -> Vec<Action> {
        if self.pump.exec.used_input() {
            self.client.connection.hang_up();
        }
        if outcome == Outcome::AnsweredByReload {
            outcome = if self.is_complete() { Outcome::Succeeded } else { Outcome::Failed };
        }
        let has_failed = matches!(outcome, Outcome::Failed | Outcome::LoadFailed);
        self.end_with(if has_failed { self.log() } else { None }, outcome)
    }

    fn look_around(&mut self) -> Option<Vec<Action>> {
        if !self.has_started && self.ping.is_none() {
            self.ping = Some(Box::pin(self.client.ping()));
        }
        if self.pump.exec.used_input() {
            return None;
        }
        if let Some(log) = self.client.logs.open_load_prompt() {
            // The prompt is on the user's terminal, so leaving harms nobody, and withdraws a command that waits.
            self.client.connection.hang_up();
            let succeeded = self.has_started.then(|| self.is_complete());
            return Some(self.end_with(Some(log), Outcome::AtLoadPrompt { succeeded }));
        }
        if !self.has_started {
            self.pump.exec.handle_event(Event::Queued(self.client.logs.current_command()?), Instant::now());
        }
        None
    }

    fn is_complete(&self) -> bool {
        self.log().is_some_and(|log| log.is_complete(&self.request.command_id()))
    }

    /// sbt reports a command's exception after it has let go of the client's console, so that comes from its log.
    fn end_with(&self, log: Option<ExecLog>, outcome: Outcome) -> Vec<Action> {
        let errors = log.map(|log| log.errors(self.saw_errors)).unwrap_or_default();
        errors.into_iter().map(|line| Action::Output(Piece::line(line))).chain([Action::Finished(outcome)]).collect()
    }
}
