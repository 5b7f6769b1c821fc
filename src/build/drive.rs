//! Runs one exec to its end: moves events and actions between the connection, the state machine and the run.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{Halt, after, server::Server, turn::Turn, understudy::Understudy, until};
use crate::{
    log::{clip, lines::Piece},
    run::Run,
    sbt::{
        exec::{Action, Exec, Kind, Outcome, Request, Stop},
        global_log,
        message::Event,
    },
    wire::{
        sbt::{ClientJob, PublishDiagnostics},
        tool::Status,
    },
};

/// Shorter commands are over before an understudy could matter.
const UNDERSTUDY_DELAY: Duration = Duration::from_millis(300);
/// When to look at what we are waiting behind.
const LOOK_AHEAD_DELAY: Duration = Duration::from_millis(500);
const NOTEWORTHY_WAIT: Duration = Duration::from_secs(2);
const BEHIND_OTHERS: &str = "waiting behind another client's command or the user's sbt shell";
const AT_LOAD_PROMPT: &str = "sbt is at its \"Project loading failed\" prompt in the user's terminal, and runs nothing \
    until that is answered. Mend the build, and ask the user to press r (retry) or i (ignore) there.";
const ASIDE_LIMIT: usize = 2000;

/// How an exec ended.
pub struct Ended {
    pub outcome: Outcome,
    pub had_output: bool,
    pub jobs: Vec<ClientJob>,
}

/// Where an exec's output goes.
struct Audience<'a> {
    run: &'a Run,
    aside: Option<&'a mut Aside>,
    had_output: bool,
    had_error: bool,
}

/// The output of an exec of our own, which the run shows only if it explains a failure.
#[derive(Default)]
pub struct Aside {
    pub lines: VecDeque<String>,
    diagnostics: Vec<PublishDiagnostics>,
}

impl Turn<'_> {
    /// Sends `line`. Without an `aside` it is the caller's command, and its output and time are the run's.
    pub async fn drive(
        &mut self,
        server: &Server,
        line: &str,
        kind: Kind,
        aside: Option<&mut Aside>,
    ) -> Result<Ended, Halt> {
        if self.run.is_cancelled() || self.run.has_ended() {
            return Err(Status::Cancelled.into());
        }
        let is_command = aside.is_none();
        let mut audience = Audience { run: self.run, aside, had_output: false, had_error: false };
        let request = self.request(line, kind, is_command);
        self.last_exec = Some(request.id.clone());
        let mut events = server.connection.listen();
        let mut exec = Exec::start(server.dialect, request.clone());
        let (sent, mut waiting, mut jobs, mut cancelled) =
            (Instant::now(), BEHIND_OTHERS.to_owned(), Vec::new(), false);
        self.run.set_waiting(&waiting, request.turn_deadline);
        let (mut look_ahead_due, mut understudy_due, mut _understudy) = (after(Some(LOOK_AHEAD_DELAY)), None, None);
        let mut load_prompt = None;
        let outcome = 'exec: loop {
            while let Some(action) = exec.poll_action() {
                match action {
                    Action::Send(message) => server.connection.send(message),
                    Action::HangUp => server.connection.hang_up(),
                    Action::Behind(command) => {
                        waiting = format!("{BEHIND_OTHERS} (`{}`)", clip(&command, 60));
                        self.run.set_waiting(&waiting, request.turn_deadline);
                    }
                    Action::Started => {
                        self.on_start(kind, is_command, sent.elapsed()).await;
                        (look_ahead_due, understudy_due) = (None, after(self.understudy_delay(server, kind)));
                    }
                    Action::Output(piece) => audience.hear(piece).await,
                    Action::Diagnostics(published) => audience.see(published),
                    Action::Job(job) => jobs.push(*job),
                    Action::StillRunning(stop) => self.on_still_running(server, kind, stop).await,
                    Action::Finished(outcome) => break 'exec outcome,
                }
            }
            tokio::select! {
                batch = events.recv() => {
                    let now = Instant::now();
                    batch.unwrap_or(vec![Event::Closed]).into_iter().for_each(|event| exec.handle_event(event, now));
                }
                () = until(exec.poll_timeout()) => exec.handle_timeout(Instant::now()),
                () = self.run.cancelled(), if !cancelled => {
                    cancelled = true;
                    exec.handle_stop(Stop::Cancelled, Instant::now());
                }
                () = until(look_ahead_due), if server.dialect.has_console() => {
                    look_ahead_due = after(Some(LOOK_AHEAD_DELAY * 4));
                    load_prompt = global_log::open_load_prompt(&self.session.root);
                    load_prompt.iter().for_each(|_| exec.handle_stop(Stop::Cancelled, Instant::now()));
                    let ahead = global_log::current_command(&self.session.root);
                    ahead.into_iter().for_each(|command| exec.handle_event(Event::Queued(command), Instant::now()));
                }
                () = until(understudy_due) => (understudy_due, _understudy) = (None, Understudy::engage(server, &request)),
            }
        };
        if matches!(outcome, Outcome::Failed | Outcome::LoadFailed) {
            for line in global_log::unreported_errors(&self.session.root, &request.id, audience.had_error) {
                audience.hear(Piece::line(line)).await;
            }
        }
        if exec.used_input() {
            self.session.server = None;
        }
        self.run.set_running(self.deadline);
        match (outcome, load_prompt) {
            (Outcome::Withdrawn(_), Some(errors)) => {
                Aside { lines: errors.into(), ..Aside::default() }.show_as_failed_load(self.run).await;
                Err(Halt::not_run(AT_LOAD_PROMPT))
            }
            (Outcome::Withdrawn(Stop::TimedOut), _) if !self.has_started => Err(Halt::never_started(&waiting)),
            _ => Ok(Ended { outcome, had_output: audience.had_output, jobs }),
        }
    }

    /// A server of our own needs no understudy, since it ends with us.
    fn understudy_delay(&self, server: &Server, kind: Kind) -> Option<Duration> {
        let is_needed =
            self.session.own_server.behind(server).is_none() && server.dialect.has_console() && kind != Kind::Leaving;
        is_needed.then_some(if kind == Kind::Load { Duration::ZERO } else { UNDERSTUDY_DELAY })
    }

    fn request(&self, line: &str, kind: Kind, is_command: bool) -> Request {
        if is_command {
            self.run.set_sent();
        }
        let time_left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let time_limit = if self.has_started { time_left } else { self.timeout };
        Request { turn_deadline: self.deadline, time_limit, ..Request::new(line.into(), kind) }
    }

    async fn on_start(&mut self, kind: Kind, is_command: bool, waited: Duration) {
        if waited >= NOTEWORTHY_WAIT {
            self.run.note(format!("Spent {} s {BEHIND_OTHERS}.", waited.as_secs()));
        }
        if !is_command {
            let what = if kind == Kind::Load { "reloading the build" } else { "preparing sbt" };
            return self.run.set_waiting(what, None);
        }
        if !self.has_started {
            (self.has_started, self.deadline) = (true, after(self.timeout));
        }
        self.run.set_running(self.deadline);
        self.run.findings.begin_step(&self.session.record.projects).await;
    }

    /// Answers the call now. The exec is still driven to its end, so that sbt is never left at a prompt.
    async fn on_still_running(&mut self, server: &Server, kind: Kind, stop: Stop) {
        let restart = self.session.own_server.behind(server).filter(|_| !matches!(kind, Kind::Load | Kind::Repl));
        let note = match kind {
            Kind::Load if !self.has_started => "The command never started: the build is still loading. Call again.",
            Kind::Load => "The load cannot be stopped and goes on. Further calls wait for it.",
            Kind::Repl => "The Scala REPL is still starting, and will be told to quit.",
            _ if restart.is_some() => "The command would not stop, so sbt was ended. The next call starts it again.",
            _ if !server.dialect.can_cancel() => {
                "sbt before 1.3 cannot cancel, so the command goes on and further calls wait for it. \
                 If it never ends, sbt needs a restart."
            }
            _ => {
                "The command would not stop, and sbt runs nothing else until it does. Unless it ends by itself, \
                 sbt needs a restart: ask the user to end sbt (Ctrl-C, or kill) and start it again."
            }
        };
        if !matches!(kind, Kind::Load | Kind::Repl) {
            let (id, command) = (&self.run.id, &self.run.command);
            self.holder.send_replace(format!("run {id} (`{command}`), which would not stop, so sbt needs a restart"));
        }
        if let Some(child) = restart {
            child.tree.end().await;
        }
        self.run.findings.harvest().await;
        Halt::new(stop.status(), note).end(self.run);
    }
}

impl Audience<'_> {
    async fn hear(&mut self, piece: Piece) {
        self.had_output = true;
        self.had_error |= piece.text.starts_with("[error]");
        let Some(Aside { lines, .. }) = &mut self.aside else { return self.run.append(piece).await };
        if lines.len() == ASIDE_LIMIT {
            lines.pop_front();
        }
        lines.push_back(clip(&piece.text, 4000));
    }

    fn see(&mut self, published: PublishDiagnostics) {
        match &mut self.aside {
            Some(Aside { diagnostics, .. }) if published.diagnostics.is_empty() || diagnostics.len() == ASIDE_LIMIT => {
            }
            Some(aside) => aside.diagnostics.push(published),
            None => self.run.findings.digest(|digest| digest.diagnostics(&published)).unwrap_or_default(),
        }
    }
}

impl Aside {
    /// Makes this the run's output, with its errors as those of a failed load.
    pub async fn show_as_failed_load(self, run: &Run) {
        run.findings.digest(|digest| {
            digest.begin_load();
            self.diagnostics.iter().for_each(|published| digest.diagnostics(published));
        });
        for line in self.lines {
            run.append(Piece::line(line)).await;
        }
        run.findings.end_step(false).await;
    }
}
