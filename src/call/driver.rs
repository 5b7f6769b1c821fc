//! Runs a call's execs under its deadline and its cancel, and sends their output where it belongs.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    note::Note,
    silence::{Finding, LAST_LOOKS, Silence},
    verdict::{Ending, Phase, Recovery, recover},
};
use crate::{
    clock::{after, until},
    log::{
        clip,
        lines::{Piece, plain},
        pattern::Pattern,
    },
    project::Project,
    run::Run,
    sbt::{
        client::Client,
        command::TestTask,
        discovery::file_path,
        disk::log::{ExecLog, LogLine},
        exec::{Action, Kind, Outcome, Request, Stop},
        execution::Execution,
        values,
    },
    wire::sbt::{ClientJob, PublishDiagnostics},
};

const NOTEWORTHY_WAIT: Duration = Duration::from_secs(2);
const BEHIND_OTHERS: &str = "waiting behind another client's command or the user's sbt shell";
const MAX_ANSWER_BYTES: usize = 4 << 20;
const MAX_DIAGNOSTICS: usize = 2000;
const TIDY_LIMIT: Duration = Duration::from_secs(30);

pub struct Driver<'a> {
    pub run: &'a Run,
    pub phase: Phase,
    /// For the command to start, and once it has, for it to end.
    pub deadline: Option<Instant>,
    pub timeout: Option<Duration>,
    /// The id under which sbt logged our latest exec.
    pub last_exec: Option<String>,
    /// An exec that was told to stop and goes on.
    pub unstopped: Option<(Execution, Recovery)>,
}

/// How an exec ended.
#[derive(Default)]
pub struct Ended {
    pub had_output: bool,
    pub jobs: Vec<ClientJob>,
    pub log: Option<ExecLog>,
    /// The lines with the values that the subject shows.
    pub shown: Answer,
    pub fork_died: bool,
    has_stalled: bool,
    pub has_compiled: bool,
    /// Those of the subject's files whose warnings the run now has.
    pub reported_warnings: BTreeSet<String>,
}

/// The output of an exec of our own, which the run shows only if it explains a failure.
#[derive(Default)]
pub struct Answer {
    pub succeeded: bool,
    lines: VecDeque<String>,
    bytes: usize,
    is_mid_line: bool,
    diagnostics: Vec<PublishDiagnostics>,
}

/// What the caller's own command works on.
#[derive(Clone, Copy, Default)]
pub struct Subject<'a> {
    pub projects: &'a [Project],
    pub tests: Option<&'a TestTask>,
    /// The files whose warnings came while compiling ahead.
    pub unreported_warnings: Option<&'a BTreeSet<String>>,
    /// The server's process, if its threads are to be looked at when the command is silent.
    pub server: Option<i32>,
    /// A program has no time limit once a line has matched this.
    pub wait_for: Option<&'a Pattern>,
    pub shows: &'a [&'a str],
}

enum Purpose<'a> {
    Command(Subject<'a>),
    Query(&'a mut Answer),
}

impl<'a> Driver<'a> {
    pub fn new(run: &'a Run, timeout: Option<Duration>, deadline: Option<Instant>) -> Self {
        Self { run, phase: Phase::Waiting, deadline, timeout, last_exec: None, unstopped: None }
    }

    /// A boot and a load each have a limit of their own, so they do not use up the wait for our turn.
    pub fn renew_wait(&mut self) {
        if self.phase == Phase::Waiting {
            self.deadline = after(self.timeout);
        }
    }

    /// For a wait that can be dropped.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Ending> {
        tokio::select! {
            biased;
            () = self.run.cancelled() => Err(Ending::Exec(Outcome::Withdrawn(Stop::Cancelled))),
            result = work => Ok(result),
        }
    }

    /// The same, and only until `deadline` or the call's own.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            biased;
            () = self.run.cancelled() => Err(Stop::Cancelled),
            result = work => Ok(result),
            () = until(self.deadline.into_iter().chain(after(Some(limit))).min()) => Err(Stop::TimedOut),
        }
    }

    /// Sends part of the caller's command. Its output and its time are the run's.
    pub async fn command(
        &mut self,
        client: &Arc<Client>,
        line: String,
        kind: Kind,
        subject: Subject<'_>,
    ) -> (Result<(), Ending>, Ended) {
        let mut ended = Ended::default();
        let result = match self.drive(client, line, kind, Purpose::Command(subject), &mut ended).await {
            Ok(Outcome::Succeeded) => Ok(()),
            Ok(Outcome::AtLoadPrompt { succeeded: Some(true) }) => {
                self.run.note(Note::AtLoadPrompt);
                Ok(())
            }
            Ok(Outcome::Stopped(_)) if ended.fork_died => Err(Ending::Fault(Note::ForkDied)),
            Ok(Outcome::Stopped(Stop::TimedOut)) if ended.has_stalled => {
                Err(Ending::Stopped(Stop::TimedOut, Note::Stalled(self.timeout.unwrap_or_default().as_secs())))
            }
            Ok(Outcome::Stopped(stop)) => Err(Ending::stopped(stop, self.timeout)),
            Ok(outcome) => Err(Ending::Exec(outcome)),
            Err(ending) => Err(ending),
        };
        (result, ended)
    }

    /// Sends a command of our own.
    pub async fn query(&mut self, client: &Arc<Client>, line: String, kind: Kind) -> Result<Answer, Ending> {
        let (mut answer, mut ended) = (Answer::default(), Ended::default());
        match self.drive(client, line, kind, Purpose::Query(&mut answer), &mut ended).await? {
            Outcome::Succeeded => answer.succeeded = true,
            Outcome::Failed | Outcome::LoadFailed => return Ok(answer),
            Outcome::Disconnected { .. } => return Err(Ending::Exec(Outcome::Disconnected { started: false })),
            Outcome::AtLoadPrompt { .. } => {
                answer.show_as_failed_load(self.run);
                return Err(Ending::Exec(Outcome::AtLoadPrompt { succeeded: None }));
            }
            Outcome::Stopped(stop) | Outcome::Abandoned(stop) => return Err(Ending::Exec(Outcome::Withdrawn(stop))),
            other => return Err(Ending::Exec(other)),
        }
        if kind != Kind::Load {
            answer.add_logged(ended.log.as_ref());
        }
        Ok(answer)
    }

    /// Sends a command that puts sbt back in order, even after the call was stopped.
    pub async fn tidy(&mut self, client: &Arc<Client>, line: String) {
        let request = Request { turn_deadline: after(Some(TIDY_LIMIT)), ..Request::new(line, Kind::Load) };
        self.last_exec = Some(request.command_id());
        let _ = tokio::time::timeout(TIDY_LIMIT * 2, client.exec(request).see_out()).await;
    }

    async fn drive(
        &mut self,
        client: &Arc<Client>,
        line: String,
        kind: Kind,
        mut purpose: Purpose<'_>,
        ended: &mut Ended,
    ) -> Result<Outcome, Ending> {
        if self.run.is_cancelled() {
            return Ok(Outcome::Withdrawn(Stop::Cancelled));
        }
        let time_left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let time_limit = if self.phase == Phase::Started { time_left } else { self.timeout };
        // For the caller's command this is only a backstop, since its threads are looked at before it is stopped.
        let allowance = if let Purpose::Command(_) = purpose { LAST_LOOKS } else { Duration::ZERO };
        let time_limit = time_limit.map(|limit| limit.saturating_add(allowance)).filter(|_| kind != Kind::DevServer);
        let request = Request { turn_deadline: self.deadline, time_limit, ..Request::new(line, kind) };
        self.last_exec = Some(request.command_id());
        let mut execution = client.exec(request);
        let (sent, mut waiting, mut is_cancelled) = (Instant::now(), BEHIND_OTHERS.to_owned(), false);
        self.run.set_waiting(&waiting, self.deadline);
        let mut silence = None::<Silence>;
        let outcome = 'exec: loop {
            let actions = tokio::select! {
                actions = execution.advance() => actions,
                () = self.run.cancelled(), if !is_cancelled => {
                    is_cancelled = true;
                    silence = None;
                    execution.stop(Stop::Cancelled);
                    continue;
                }
                finding = async { silence.as_mut().unwrap().watch(self.deadline).await }, if silence.is_some() => {
                    self.on_finding(finding, &mut silence, &mut execution, ended).await;
                    continue;
                }
            };
            let mut ignored_stop = None;
            for action in actions {
                match (action, &mut purpose) {
                    (Action::Behind(command), _) => {
                        waiting = format!("{BEHIND_OTHERS} (`{}`)", clip(&command, 60));
                        self.run.set_waiting(&waiting, self.deadline);
                    }
                    (Action::Started, _) => {
                        self.on_start(&purpose, kind, sent.elapsed());
                        if let Purpose::Command(subject) = purpose
                            && !is_cancelled
                        {
                            silence = Some(Silence::new(self.run, client, subject));
                        }
                    }
                    (Action::Output(piece), Purpose::Query(answer)) => answer.add(piece),
                    (Action::Output(piece), Purpose::Command(subject))
                        if ended.shown.bytes > 0 || values::heading(&piece.text, subject.shows).is_some() =>
                    {
                        ended.shown.add(piece);
                    }
                    (Action::Output(piece), Purpose::Command(subject)) => {
                        if subject.wait_for.take_if(|pattern| pattern.matches(piece.text.as_bytes())).is_some() {
                            self.deadline = None;
                            self.run.begin_serving();
                        }
                        ended.had_output = true;
                        ended.has_compiled |= piece.text.starts_with("[info] compiling ");
                        // sbt keeps saying this while a loop fills its heap.
                        if let Some(silence) = silence.as_mut().filter(|_| !piece.text.contains(" were spent in GC. "))
                        {
                            silence.hear();
                        }
                        self.run.append(piece);
                    }
                    (Action::Diagnostics(published), Purpose::Query(answer)) => answer.add_diagnostics(published),
                    (Action::Diagnostics(mut published), Purpose::Command(subject)) => {
                        self.replay_warnings(&mut published, subject, ended);
                        self.run.findings.digest(|digest| digest.diagnostics(&published));
                    }
                    (Action::Logged(message), Purpose::Command(_)) => {
                        self.run.findings.digest(|digest| digest.logged(&message));
                    }
                    (Action::Job(job), _) => ended.jobs.push(*job),
                    (Action::StillRunning(stop), _) => ignored_stop = Some(stop),
                    (Action::Finished(outcome), _) => break 'exec outcome,
                    (Action::Send(_) | Action::HangUp | Action::Compiled(_) | Action::Logged(_), _) => {}
                }
            }
            self.run.flush();
            if let Some(stop) = ignored_stop {
                ended.log = execution.log();
                let recovery = recover(kind, client.is_ours);
                self.unstopped = Some((execution, recovery));
                return Err(Ending::Stopped(stop, self.explain_recovery(client, kind, recovery)));
            }
        };
        // It ended by itself after all.
        if let Some(silence) = &mut silence {
            silence.hear();
        }
        ended.log = execution.log();
        self.deadline = self.deadline.or(after(self.timeout));
        self.run.set_running(self.deadline);
        if outcome == Outcome::Withdrawn(Stop::TimedOut) && self.phase == Phase::Waiting {
            return Err(Ending::Stopped(Stop::TimedOut, Note::WaitedInVain(waiting)));
        }
        Ok(outcome)
    }

    /// sbt only repeats the warnings of a file that was compiled ahead. The run gets them as from the compiler.
    fn replay_warnings(&self, published: &mut PublishDiagnostics, subject: &Subject, ended: &mut Ended) {
        let Some(uri) = published.text_document.as_ref().map(|document| &document.uri) else { return };
        let is_owed = subject.unreported_warnings.is_some_and(|files| files.contains(uri));
        if is_owed && ended.reported_warnings.insert(uri.clone()) && published.reset == Some(true) {
            published.reset = Some(false);
            let path = file_path(uri).unwrap_or_default();
            for warning in published.diagnostics.iter().filter(|found| found.severity == Some(2)) {
                let start = &warning.range.start;
                let text =
                    format!("{}:{}:{}: {}", path.display(), start.line + 1, start.character + 1, warning.message);
                for line in text.lines() {
                    self.run.append(Piece::line(format!("[warn] {}", plain(line))));
                }
            }
        }
    }

    async fn on_finding(
        &self,
        finding: Finding,
        silence: &mut Option<Silence<'_>>,
        execution: &mut Execution,
        ended: &mut Ended,
    ) {
        match (finding, &*silence) {
            (Finding::Stalled, Some(silence)) => return silence.report_stall().await,
            (Finding::ForkDied, _) => {
                self.run.findings.digest(|digest| digest.fork_died());
                ended.fork_died = true;
                execution.stop(Stop::Cancelled);
            }
            _ => {
                self.run.findings.digest(|digest| digest.interrupt());
                execution.stop(Stop::TimedOut);
            }
        }
        ended.has_stalled = silence.take().is_some_and(|silence| silence.has_stalled);
    }

    fn on_start(&mut self, purpose: &Purpose, kind: Kind, waited: Duration) {
        if waited >= NOTEWORTHY_WAIT {
            self.run.note(Note::Waited(waited.as_secs(), BEHIND_OTHERS));
        }
        let Purpose::Command(subject) = purpose else {
            return self
                .run
                .set_waiting(if kind == Kind::Load { "reloading the build" } else { "preparing sbt" }, None);
        };
        self.renew_wait();
        self.phase = Phase::Started;
        self.run.set_running(self.deadline);
        self.run.findings.begin_step(subject.projects);
    }

    fn explain_recovery(&self, client: &Client, kind: Kind, recovery: Recovery) -> Note {
        match recovery {
            Recovery::Wait if kind == Kind::Repl => Note::ReplGoesOn,
            Recovery::Wait if self.phase == Phase::Waiting => Note::StillLoading,
            Recovery::Wait => Note::LoadGoesOn,
            Recovery::ReplaceOurServer => Note::RestartedSbt,
            Recovery::AskUser if client.dialect.can_cancel() => Note::WouldNotStop,
            Recovery::AskUser => Note::CannotCancel,
        }
    }
}

/// Runs a command of our own outside any call. `None` unless it succeeds at once.
pub async fn ask_quietly(client: &Arc<Client>, line: String) -> Option<Answer> {
    let limits = Request {
        turn_deadline: after(Some(NOTEWORTHY_WAIT)),
        time_limit: Some(TIDY_LIMIT),
        ..Request::new(line, Kind::Task)
    };
    let (mut execution, mut answer) = (client.exec(limits), Answer::default());
    loop {
        for action in execution.advance().await {
            match action {
                Action::Output(piece) => answer.add(piece),
                Action::Finished(Outcome::Succeeded) => {
                    answer.add_logged(execution.log().as_ref());
                    return Some(answer);
                }
                Action::Finished(_) => return None,
                _ => {}
            }
        }
    }
}

impl Answer {
    pub fn of(lines: Vec<String>) -> Self {
        Self { lines: lines.into(), ..Self::default() }
    }

    pub fn lines(&mut self) -> &[String] {
        self.lines.make_contiguous()
    }

    /// Makes this the run's output, with its errors as those of a failed load.
    pub fn show_as_failed_load(self, run: &Run) {
        run.findings.digest(|digest| {
            digest.begin_step(crate::digest::StepContext { is_load: true, ..Default::default() });
            for published in &self.diagnostics {
                digest.diagnostics(published);
            }
        });
        for line in self.lines {
            run.append(Piece::line(line));
        }
        run.findings.end_step(false);
    }

    fn add(&mut self, piece: Piece) {
        self.bytes += piece.text.len() + 1;
        match self.lines.back_mut().filter(|_| self.is_mid_line) {
            Some(line) => line.push_str(&piece.text),
            None => self.lines.push_back(piece.text),
        }
        self.is_mid_line = !piece.ends_line;
        while self.bytes > MAX_ANSWER_BYTES {
            self.bytes = self.lines.pop_front().map_or(0, |line| self.bytes - line.len() - 1);
        }
    }

    /// An old server, or one under CI=true, shows a value only in its log.
    pub fn add_logged(&mut self, log: Option<&ExecLog>) {
        if self.lines.iter().all(|line| !line.starts_with("[info]") || line.starts_with("[info] compiling")) {
            for line in log.into_iter().flat_map(ExecLog::lines) {
                if let LogLine::Text(text) = line {
                    self.add(Piece::line(text));
                }
            }
        }
    }

    fn add_diagnostics(&mut self, published: PublishDiagnostics) {
        if !published.diagnostics.is_empty() && self.diagnostics.len() < MAX_DIAGNOSTICS {
            self.diagnostics.push(published);
        }
    }
}
