//! A call on its connection to sbt: the one way to send a line, and the one way to ask a question.

use std::{
    path::PathBuf,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{interval, sleep};

use super::{
    readiness::Comparison,
    verdict::{Verdict, answer},
    workspace::Workspace,
};
use crate::{
    digest::{StepContext, fingerprint},
    launch::link::BootFailure,
    log::{clip, lines::Piece, store},
    project::Project,
    run::Run,
    sbt::{
        answer::Answer,
        client::Client,
        description::Description,
        dialect::Dialect,
        exec::{Action, Kind, Outcome, Stop},
        execution::Execution,
        logs::{ExecLog, LogLine},
    },
    waiting::{after, until},
    wire::sbt::PublishDiagnostics,
};

const BEHIND_OTHERS: &str = "waiting behind another client's command or the user's sbt shell";
const NOTEWORTHY_WAIT: Duration = Duration::from_secs(2);
/// A large file has taken 15 s to heed a cancel, and work that nobody waits for is not worth a restart until then.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(22);
const FACTS_VERSION: u32 = 1;

pub struct Call<'a> {
    pub run: &'a Arc<Run>,
    pub workspace: &'a mut Workspace,
    pub client: Arc<Client>,
    /// sbt's current project, once `prepare` has found it.
    pub project: Option<String>,
    /// Sees the diagnostics of each step before the digest does.
    pub on_diagnostics: Box<dyn FnMut(&mut PublishDiagnostics) + 'a>,
}

impl<'a> Call<'a> {
    /// Attaches to the build's server, or with `may_start` starts one if the user allows that.
    pub async fn connect(workspace: &'a mut Workspace, run: &'a Arc<Run>, may_start: bool) -> Result<Self, Verdict> {
        let on_boot = |doing| {
            run.set_waiting(doing);
            // A boot has a limit of its own.
            if !run.state().has_started {
                run.update(|state| state.deadline = None);
            }
        };
        let connected = tokio::select! {
            biased;
            () = run.wait_until(|state| state.is_cancelled) => return Err(Stop::Cancelled.into()),
            connected = workspace.link.connect(may_start, on_boot) => connected,
        };
        let client = match connected {
            Ok(client) => client,
            Err(error) => return Err(explain_link_error(workspace, run, error).await),
        };
        if let Some(version) = workspace.link.started.take() {
            run.note(format!("Started sbt {version} first."));
        }
        if let Some(note) = workspace.link.warm_note.take_if(|_| !run.is_background) {
            run.note(note);
        }
        run.renew_wait();
        Ok(Self::new(workspace, run, client))
    }

    pub fn new(workspace: &'a mut Workspace, run: &'a Arc<Run>, client: Arc<Client>) -> Self {
        Self { run, workspace, client, project: None, on_diagnostics: Box::new(|_| {}) }
    }

    pub fn projects(&self) -> &[Project] {
        &self.workspace.build().projects
    }

    /// It changes with each load, `set` and `++`.
    pub fn evaluation(&self) -> Option<PathBuf> {
        self.workspace.build().evaluation.clone()
    }

    /// It changes with each load.
    pub fn load_id(&self) -> Option<String> {
        self.workspace.build().load_id.clone()
    }

    /// Whether the server keeps `println` from its clients.
    pub fn hides_text(&self) -> bool {
        self.workspace.build().survey.as_ref().is_some_and(|survey| survey.hides_text)
    }

    /// The build's definition as it is on disk.
    pub fn read_definition(&self) -> Result<Comparison, Verdict> {
        let disk = self.workspace.compare(&|| self.reason_to_stop().is_some());
        self.reason_to_stop().map_or(Ok(disk), |stop| Err(stop.into()))
    }

    /// Runs a command of our own. The run shows nothing of it.
    pub async fn ask(&mut self, line: &str) -> Result<Answer, Verdict> {
        self.ask_as(line, Kind::Task).await
    }

    /// The same for a command whose answer changes only with the settings. `None` if it fails.
    pub async fn ask_once(&mut self, line: &str) -> Result<Option<Answer>, Verdict> {
        self.find_once(line, async |call| Ok(Some(call.ask(line).await?).filter(|answer| answer.succeeded))).await
    }

    /// The projects that a task in `scope`, such as `core/Test/`, runs in. `None` if sbt does not describe them all.
    pub async fn describe(&mut self, scope: &str) -> Result<Option<Vec<Description>>, Verdict> {
        let answer = self.ask_once(&format!("show {scope}thisProject")).await?;
        Ok(answer.and_then(|answer| Description::read_all(&answer, &self.run.root, self.projects())))
    }

    /// Finds something out once for each evaluation of the settings and each current project, and for all processes.
    pub async fn find_once<T: Serialize + DeserializeOwned>(
        &mut self,
        topic: &str,
        find: impl AsyncFnOnce(&mut Self) -> Result<Option<T>, Verdict>,
    ) -> Result<Option<T>, Verdict> {
        let file = format!("fact-{:x}.json", fingerprint((topic, &self.project)));
        let evaluation = self.evaluation();
        match store::read::<(PathBuf, T)>(&self.run.root, &file, FACTS_VERSION) {
            Some((found_for, fact)) if Some(&found_for) == evaluation.as_ref() => Ok(Some(fact)),
            _ => Ok(find(self).await?.inspect(|fact| {
                let _ = store::replace(&self.run.root, &file, FACTS_VERSION, &(evaluation, fact));
            })),
        }
    }

    /// Awaits work that can be dropped, until the call is cancelled or out of time.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Verdict> {
        tokio::select! {
            biased;
            result = work => Ok(result),
            stop = stop_of(self.run) => Err(stop.into()),
        }
    }

    /// With `Kind::Load` it is never cancelled half way, and its output is the run's if it fails.
    pub(super) async fn ask_as(&mut self, line: &str, kind: Kind) -> Result<Answer, Verdict> {
        let run = self.run;
        let mut answer = Answer::default();
        let mut diagnostics = Vec::new();
        let take = |_: &mut Self, action| match action {
            Action::Started => {
                run.set_waiting(if kind == Kind::Load { "reloading the build" } else { "preparing sbt" })
            }
            Action::Output(piece) => answer.add(&piece),
            Action::Diagnostics(published) if kind == Kind::Load => diagnostics.push(published),
            _ => {}
        };
        let (outcome, log) = self.send(line, kind, stop_of(run), take).await;
        answer.succeeded = outcome == Outcome::Succeeded;
        if answer.succeeded {
            complete_from_log(&mut answer, log.as_ref());
        } else if kind == Kind::Load || matches!(outcome, Outcome::AtLoadPrompt { .. }) {
            show_failed_load(run, answer.text.lines(), &diagnostics);
        }
        match outcome {
            Outcome::Succeeded | Outcome::Failed | Outcome::LoadFailed => Ok(answer),
            // What has started, and how it ended, was not the caller's command.
            Outcome::Disconnected { .. } => Err(Verdict::of(Outcome::Disconnected { started: false })),
            Outcome::AtLoadPrompt { .. } => Err(Verdict::of(Outcome::AtLoadPrompt { succeeded: None })),
            Outcome::Abandoned(stop) => Err(stop.into()),
            other => Err(Verdict::of(other)),
        }
    }

    /// Sends a line, gives `take` all that comes of it, and stops it when `stop` completes.
    ///
    /// It returns only when sbt is free again. If that is long after the stop, the run has been answered meanwhile.
    pub(super) async fn send(
        &mut self,
        line: &str,
        kind: Kind,
        stop: impl Future<Output = Stop>,
        mut take: impl FnMut(&mut Self, Action),
    ) -> (Outcome, Option<ExecLog>) {
        if let Some(stop) = self.reason_to_stop() {
            return (Outcome::Withdrawn(stop), None);
        }
        let run = self.run;
        let client = self.client.clone();
        let mut execution = Execution::start(&client, &self.workspace.safe_line(&client, line), kind);
        run.set_waiting(BEHIND_OTHERS);
        let sent = Instant::now();
        let mut stop = pin!(stop);
        let mut reason = None;
        let mut restart_due = None;
        let mut glances = interval(Run::GLANCE_INTERVAL);
        let outcome = 'exec: loop {
            tokio::select! {
                actions = execution.advance() => for action in actions {
                    match action {
                        Action::Finished(outcome) => break 'exec outcome,
                        Action::Behind(command) => run.set_waiting(format!("{BEHIND_OTHERS} (`{}`)", clip(&command, 60))),
                        Action::StillRunning(stop) => {
                            reason = Some(stop);
                            restart_due = self.on_ignored_stop(kind, stop);
                        }
                        Action::Started => {
                            if sent.elapsed() >= NOTEWORTHY_WAIT {
                                run.note(format!("Spent {} s {BEHIND_OTHERS}.", sent.elapsed().as_secs()));
                            }
                            run.renew_wait();
                            take(self, action);
                        }
                        _ => take(self, action),
                    }
                },
                stop = &mut stop, if reason.is_none() => execution.exec().handle_stop(*reason.insert(stop), Instant::now()),
                _ = glances.tick() => execution.exec().end_line_if(|line| run.is_awaited(line)),
                () = until(restart_due) => {
                    self.workspace.link.end_own(!run.is_background).await;
                    run.note("The command would not stop, so sbt was ended, and a new one is starting.");
                    break Outcome::Stopped(reason.unwrap_or(Stop::Cancelled));
                }
            }
            run.flush();
        };
        if reason.is_none() {
            run.renew_wait();
        }
        let log = execution.log();
        self.let_sbt_settle(log.as_ref()).await;
        (outcome, log)
    }

    fn reason_to_stop(&self) -> Option<Stop> {
        let state = self.run.state();
        let is_late = state.deadline.is_some_and(|deadline| deadline <= Instant::now());
        if state.is_stopped() { Some(Stop::Cancelled) } else { is_late.then_some(Stop::TimedOut) }
    }

    /// Answers the run, unless a restart of sbt will soon end the exec. Returns when that restart is due. The user's
    /// sbt gets none, and we stay to the end, since leaving could wedge it.
    fn on_ignored_stop(&self, kind: Kind, stop: Stop) -> Option<Instant> {
        let note = match kind {
            Kind::Load => "The load cannot be stopped and goes on. Further calls wait for it.",
            Kind::Repl => "The Scala REPL is still starting, and will be told to quit.",
            _ if self.client.is_ours => return after(BACKGROUND_PATIENCE * self.run.is_background.into()),
            _ if self.client.dialect == Dialect::Early => {
                "sbt before 1.3 cannot cancel, so the command goes on and further calls wait for it. \
                 If it never ends, sbt needs a restart."
            }
            _ => {
                "The command would not stop, and sbt runs nothing else until it does. Unless it ends by itself, \
                 sbt needs a restart: ask the user to end sbt (Ctrl-C, or kill) and start it again."
            }
        };
        self.run.update(|state| state.is_blocking = !matches!(kind, Kind::Load | Kind::Repl));
        self.run.note(note);
        answer(self.run, stop.into());
        after(self.client.is_ours.then(|| self.workspace.link.config.boot_timeout()))
    }

    /// sbt looks at the build files once more just after its reply. An edit that the caller made in that moment
    /// would set off the automatic reload, whose failure prompts on sbt's own terminal.
    async fn let_sbt_settle(&self, log: Option<&ExecLog>) {
        let mut polls = 0..200;
        let mut is_settled = !self.workspace.suppresses_reload(&self.client);
        while !is_settled && polls.next().is_some() {
            is_settled = !log.is_some_and(ExecLog::is_wrapping_up);
            sleep(Duration::from_millis(1)).await;
        }
    }
}

/// Completes when the run is cancelled or out of time.
pub async fn stop_of(run: &Run) -> Stop {
    tokio::select! {
        () = run.wait_until(|state| state.is_cancelled) => Stop::Cancelled,
        () = run.out_of_time() => Stop::TimedOut,
    }
}

/// An old server, or one under CI=true, shows a value only in its log.
pub fn complete_from_log(answer: &mut Answer, log: Option<&ExecLog>) {
    if answer.shown().all(|line| line.starts_with("compiling")) {
        for line in log.into_iter().flat_map(ExecLog::lines) {
            if let LogLine::Text(text) = line {
                answer.add(&Piece::line(text));
            }
        }
    }
}

pub(super) async fn explain_link_error(workspace: &Workspace, run: &Run, error: anyhow::Error) -> Verdict {
    if error.is::<BootFailure>() {
        show_failed_load(run, workspace.link.own.last_words().await, &[]);
    }
    Verdict::unable(error)
}

/// Makes these lines the run's output, with their errors as those of the build's definition.
fn show_failed_load(run: &Run, lines: impl IntoIterator<Item: Into<String>>, diagnostics: &[PublishDiagnostics]) {
    run.digest(|digest| {
        digest.begin_step(StepContext { is_load: true, ..StepContext::default() });
        diagnostics.iter().for_each(|published| digest.diagnostics(published));
    });
    lines.into_iter().for_each(|line| run.append(Piece::line(line)));
    run.digest(|digest| digest.end_step(false));
}
