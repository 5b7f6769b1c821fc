//! The one way to run a step of the caller's command: send it, gather what happened, and have that judged.

use std::{pin::Pin, time::SystemTime};

use super::{
    advice,
    build::{Load, Setting},
    prepare,
    session::{Call, stop_of},
    verdict::{StepFacts, Suites, TestCommand, Verdict, judge_step},
};
use crate::{
    digest::{StepContext, TestActivity, TestScope, activity_of},
    log::lines::Piece,
    project::fingerprint::FILE_CLOCK_TICK,
    sbt::{
        dialect::Dialect,
        disk,
        exec::{Action, Kind, Outcome, Stop},
        logs::{ExecLog, LogLine},
        step::{Key, Role, Step},
    },
    wire::{sbt::ClientJob, tool::Status},
};

/// Goes back to the Scala version from before the last `+`, which sbt does by itself only after a success.
const UNDO_CROSS_BUILD: &str = "+-";

type OutputFilter<'a> = Box<dyn FnMut(&Piece) -> bool + 'a>;

/// How a feature takes part in a step.
#[derive(Default)]
pub struct Hooks<'a> {
    pub kind: Kind,
    /// Sees each line first, and returns whether the run is to have it.
    pub on_output: Option<OutputFilter<'a>>,
    /// Completes when the step is to be stopped. It stands in for `stop_of`, and so must heed that.
    pub stop: Option<Pin<Box<dyn Future<Output = Stop> + 'a>>>,
}

/// How a step ended, and what it left.
pub struct Ended {
    /// An error if the rest of the command is not to run.
    pub result: Result<(), Verdict>,
    pub log: Option<ExecLog>,
    /// The programs that sbt 2 has handed over.
    pub jobs: Vec<ClientJob>,
}

/// What sbt sent for a step.
pub(super) struct Sent {
    pub outcome: Outcome,
    log: Option<ExecLog>,
    jobs: Vec<ClientJob>,
    /// When sbt started it, by the clock of file times.
    began: SystemTime,
    had_output: bool,
}

pub async fn run(call: &mut Call<'_>, step: &Step, hooks: Hooks<'_>) -> Ended {
    let sent = send(call, step, hooks).await;
    let facts = gather(call, step, &sent).await;
    follow_settings(call, step, sent.outcome).await;
    let full_test_task = if call.client.dialect.is_two() { "testFull" } else { "test" };
    let mut verdict = judge_step(&facts, &step.line, full_test_task);
    if matches!(verdict.status, Status::Succeeded | Status::NoTestsRan) {
        verdict.note.take().inspect(|note| call.run.note(note));
    }
    let result = match verdict.status {
        Status::Succeeded => Ok(()),
        // sbt itself would go on with the chain.
        Status::NoTestsRan => {
            call.run.update(|state| state.ran_no_tests = true);
            advice::suggest_suites(call, facts.test_commands.first().map_or(step, |command| &command.step)).await;
            Ok(())
        }
        _ => Err(verdict),
    };
    if sent.outcome == Outcome::Failed {
        advice::explain_failure(call, step, sent.had_output);
    }
    Ended { result, log: sent.log, jobs: sent.jobs }
}

/// Its output and its time are the run's. The digest's step is left open.
pub(super) async fn send(call: &mut Call<'_>, step: &Step, mut hooks: Hooks<'_>) -> Sent {
    let run = call.run;
    let stop = async {
        let reason = hooks.stop.unwrap_or(Box::pin(stop_of(run))).await;
        run.digest(|digest| digest.interrupt());
        reason
    };
    let mut began = SystemTime::now();
    let mut jobs = Vec::new();
    let mut had_output = false;
    let take = |call: &mut Call, action| match action {
        Action::Started => {
            began = SystemTime::now() - FILE_CLOCK_TICK;
            run.update(|state| {
                state.has_started = true;
                state.waiting = None;
            });
            run.digest(|digest| digest.begin_step(context(call, step)));
        }
        Action::Output(piece) if hooks.on_output.as_mut().is_none_or(|on_output| on_output(&piece)) => {
            had_output = true;
            run.append(piece);
        }
        Action::Diagnostics(mut published) => {
            (call.on_diagnostics)(&mut published);
            run.digest(|digest| digest.diagnostics(&published));
        }
        Action::Logged(message) => drop(run.digest(|digest| digest.logged(&message))),
        Action::Job(job) => jobs.push(*job),
        _ => {}
    };
    let (outcome, log) = call.send(&step.line, hooks.kind, stop, take).await;
    if outcome == Outcome::CancelledBySomeoneElse {
        run.digest(|digest| digest.interrupt());
    }
    if outcome == (Outcome::Disconnected { started: true }) && hooks.kind != Kind::Leaving {
        call.workspace.link.own.last_words().await.into_iter().for_each(|line| run.append(Piece::line(line)));
    }
    Sent { outcome, log, jobs, began, had_output }
}

fn context(call: &Call, step: &Step) -> StepContext {
    let scope = |key: &Key| {
        let (project, configuration) = key.split_scope(call.projects());
        let configuration = Some(configuration.to_owned()).filter(|name| !name.is_empty());
        TestScope { project: project.map(String::from), configuration }
    };
    StepContext {
        projects: call.projects().into(),
        current_project: call.project.clone(),
        scala: call.workspace.build().scala_in_force(),
        failing: call.workspace.failing_tests.clone(),
        is_cross: step.is_cross,
        is_load: matches!(step.role, Role::Load(_)),
        test_scopes: step.test_keys().map(scope).collect(),
    }
}

/// Ends the digest's step, and finds out what its test commands did.
async fn gather(call: &mut Call<'_>, step: &Step, sent: &Sent) -> StepFacts {
    let dialect = call.client.dialect;
    let has_sought_suites = |call: &Call| disk::may_have_sought_suites(call.projects(), dialect, sent.began);
    let mut commands = match &sent.log {
        _ if step.runs_tests() => vec![(step.clone(), TestActivity::Unknown)],
        Some(log) => test_commands_in(log, dialect),
        None => Vec::new(),
    };
    // A program can print anything, and any task can touch old reports. Neither is evidence unless sbt ran tests.
    if !commands.is_empty() || (sent.had_output && step.role != Role::Program && has_sought_suites(call)) {
        call.run.digest(|digest| digest.expect_tests());
    }
    let succeeded = Verdict::of(sent.outcome).status == Status::Succeeded;
    let activity = call.run.digest(|digest| digest.end_step(succeeded)).unwrap_or(TestActivity::Unknown);
    if let [(_, only)] = &mut commands[..] {
        *only = activity;
    }
    let mut test_commands = Vec::new();
    for (step, activity) in commands {
        if step.filters_tests() {
            disk::forget_passes(call.projects(), &step, sent.began);
        }
        let suites = if !succeeded || !matches!(activity, TestActivity::Unknown | TestActivity::Unchanged) {
            Suites::Unknown
        } else if has_sought_suites(call) {
            ask_for_suites(call, &step).await.map_or(Suites::Unknown, Suites::Known)
        } else {
            Suites::NotUsed
        };
        test_commands.push(TestCommand { step, activity, suites });
    }
    // sbt 1 fails such a run by itself.
    let may_hide_a_cut = succeeded && dialect.is_two() && (activity > TestActivity::Unknown || step.runs_tests());
    let suite_of_cut_fork = if may_hide_a_cut { disk::suite_of_cut_fork(call.projects(), sent.began) } else { None };
    StepFacts { outcome: sent.outcome, activity, test_commands, suite_of_cut_fork }
}

/// The test commands that sbt ran for an alias that we cannot see or a build's own command, and what each logged.
fn test_commands_in(log: &ExecLog, dialect: Dialect) -> Vec<(Step, TestActivity)> {
    let mut found = Vec::new();
    let mut step = Step::default();
    let mut lines = log.lines().peekable();
    while let Some(line) = lines.next() {
        match line {
            LogLine::Command(command) => step = Step::parse(&command, dialect),
            // A command such as `+test` evaluates nothing. It only queues others.
            LogLine::Evaluating(keys) if step.runs_tests() && keys.iter().any(Key::is_test) => {
                let mut texts = Vec::new();
                while let Some(LogLine::Text(text)) = lines.next_if(|line| matches!(line, LogLine::Text(_))) {
                    texts.push(text);
                }
                // Silence proves nothing here, since the log lacks what tests print.
                let activity = activity_of(texts.iter().map(String::as_str)).max(TestActivity::Unknown);
                found.push((step.clone(), activity));
            }
            _ => {}
        }
    }
    found
}

/// The question aggregates as the test task does.
pub async fn ask_for_suites(call: &mut Call<'_>, step: &Step) -> Option<Vec<String>> {
    let keys: String = step.test_keys().map(|key| format!(" {}definedTestNames", key.scope)).collect();
    call.ask(&format!("show{keys}")).await.ok().filter(|answer| answer.succeeded)?.items()
}

/// Keeps what we know of the build true after a step that may have changed it. A failure here changes no verdict.
async fn follow_settings(call: &mut Call<'_>, step: &Step, outcome: Outcome) {
    let succeeded = outcome == Outcome::Succeeded;
    if outcome == Outcome::LoadFailed {
        call.workspace.update(|build| build.load = Load::Failed);
    }
    if !call.client.connection.is_open() {
        return;
    }
    let is_evaluated_anew = prepare::refresh(call).await.unwrap_or(false) && call.evaluation().is_some();
    let project = call.project.clone();
    match &step.role {
        Role::Set if succeeded => {
            call.workspace.update(|build| build.on_setting(Setting { line: step.line.clone(), project }));
        }
        // `++x test` stays on x although its tests fail.
        Role::SwitchScala(switch) if succeeded || is_evaluated_anew => {
            call.workspace.update(|build| build.on_setting(Setting { line: switch.clone(), project: None }));
        }
        Role::ClearSettings if succeeded => call.workspace.update(|build| build.settings.clear()),
        Role::DefineAlias => call.workspace.update(|build| build.survey = None),
        Role::Navigate(_) => drop(prepare::find_current_project(call).await),
        Role::Plain | Role::Program if !succeeded && is_evaluated_anew => {
            prepare::tidy(call, UNDO_CROSS_BUILD).await;
            let _ = prepare::refresh(call).await;
        }
        _ => {}
    }
}
