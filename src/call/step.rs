//! Runs one step of the caller's command, follows what it did to the server, and checks its tests.

use std::{
    sync::Arc,
    time::{Instant, SystemTime},
};

use super::{
    Call, advice,
    driver::Subject,
    note::Note,
    prepare, program, silence,
    state::{Observation, Setting},
    verdict::{Ending, Suites, TestVerdict, judge_tests},
};
use crate::{
    digest::{StepContext, TestActivity, TestScope, activity_of},
    project::fingerprint::FILE_CLOCK_TICK,
    sbt::{
        client::Client,
        command::{Role, Step, TestTask},
        disk::{
            self,
            log::{ExecLog, LogLine},
        },
        exec::{Kind, Outcome},
        survey,
        values::Values,
    },
    wire::sbt::ClientJob,
};

/// What a step left for us to start.
pub struct Handed {
    pub values: Values,
    pub jobs: Vec<ClientJob>,
}

/// Has sbt evaluate `keys` as the caller's own command, since that compiles, and keeps the values out of the output.
pub async fn show(call: &mut Call<'_>, client: &Arc<Client>, keys: &[String]) -> Result<Values, Ending> {
    let labels: Vec<_> = keys.iter().filter_map(|key| key.rsplit('/').next()).collect();
    let step = Step::of(&format!("show {}", keys.join(" ")), client.dialect);
    Ok(run(call, client, &step, &labels).await?.values)
}

/// `shows` are the last words of the keys whose values it prints.
pub async fn run(call: &mut Call<'_>, client: &Arc<Client>, step: &Step, shows: &[&str]) -> Result<Handed, Ending> {
    let wait_for = call.order.wait_for.as_ref().filter(|_| step.role == Role::Program);
    let kind = match step.role {
        Role::Repl => Kind::Repl,
        _ if wait_for.is_some() => Kind::DevServer,
        _ => Kind::Task,
    };
    let (sent, began) = (Instant::now(), SystemTime::now() - FILE_CLOCK_TICK);
    let line = call.workspace.safe_line(client, &step.line);
    call.run.findings.plan_step(StepContext {
        current_project: call.project.clone(),
        scala: call.workspace.state().scala_in_force().to_owned(),
        failing: call.workspace.failing.clone(),
        is_cross: step.line.starts_with('+') && !step.line.starts_with("++"),
        test_scopes: step.tests.iter().flat_map(|task| task.key.split(' ')).map(|key| test_scope(call, key)).collect(),
        ..StepContext::default()
    });
    let server = client.connection.peer.or_else(|| Some(call.workspace.link.process(client)?.pid));
    let state = call.workspace.state();
    let unreported_warnings = Some(&state.unreported_warnings);
    let subject = Subject {
        projects: &state.projects,
        tests: step.tests.as_ref(),
        unreported_warnings,
        server: server.filter(|_| wait_for.is_none()),
        wait_for,
        shows,
    };
    let (result, mut ended) = call.driver.command(client, line, kind, subject).await;
    if !shows.is_empty() {
        ended.shown.add_logged(ended.log.as_ref());
    }
    let tests = match (&step.tests, &ended.log) {
        (Some(task), _) => vec![(task.clone(), TestActivity::Unknown)],
        (None, Some(log)) => hidden_tests(client, log),
        (None, None) => Vec::new(),
    };
    if !tests.is_empty() {
        call.run.findings.digest(|digest| digest.expect_tests());
    }
    if result.as_ref().is_err_and(Ending::is_stop) {
        call.run.findings.digest(|digest| digest.interrupt());
    }
    let activity = call.run.findings.end_step(result.is_ok());
    if call.run.findings.digest(|digest| digest.was_cut_short()) == Some(true) {
        silence::expect_suites(call.run, client, subject.tests).await;
    }
    if !ended.reported_warnings.is_empty() {
        call.observe(Observation::WarningsReported(ended.reported_warnings));
    }
    call.logs.extend(ended.log);
    for (task, _) in tests.iter().filter(|(task, _)| task.is_filtered) {
        disk::forget_passes(&call.workspace.state().projects, task, began);
    }
    if step.role == Role::Program && result.as_ref().is_err_and(Ending::is_stop) && call.driver.unstopped.is_none() {
        program::end_leftovers(call, client, server, sent).await;
    }
    if let Err(Ending::Exec(Outcome::LoadFailed)) = result {
        call.observe(Observation::LoadFailed(call.workspace.scan().0.fingerprint));
    }
    if client.connection.is_open() && call.driver.unstopped.is_none() {
        follow(call, client, step, result.is_ok()).await;
    }
    if let Err(Ending::Exec(Outcome::Failed)) = result {
        advice::explain_failure(call, client, step, ended.had_output);
    }
    result?;

    if activity == TestActivity::Failed {
        return Err(Ending::Fault(Note::FailureIgnored));
    }
    match &tests[..] {
        [] => check_tests(call, client, step, None, activity, began).await?,
        [(only, _)] => check_tests(call, client, step, Some(only), activity, began).await?,
        several => {
            for (task, logged) in several {
                check_tests(call, client, step, Some(task), TestActivity::Unknown.max(*logged), began).await?;
            }
        }
    }
    Ok(Handed { values: Values::read(ended.shown.lines(), shows), jobs: ended.jobs })
}

fn test_scope(call: &Call, key: &str) -> TestScope {
    let scope = &key[..key.rfind(['/', ':']).map_or(0, |at| at + 1)];
    let is_project = |id: &str| call.workspace.state().projects.iter().any(|project| project.id == id);
    let (project, rest) = match scope.split_once('/') {
        Some((id, rest)) if is_project(id) => (Some(id.to_owned()), rest),
        _ => (None, scope),
    };
    TestScope { project, configuration: (!rest.is_empty()).then(|| rest.to_owned()) }
}

/// The test commands that sbt ran for an alias that we cannot see or a build's own command, and what each logged.
fn hidden_tests(client: &Client, log: &ExecLog) -> Vec<(TestTask, TestActivity)> {
    let mut found = Vec::new();
    let (mut task, mut digest) = (None, None::<Vec<String>>);
    for line in log.lines().chain([LogLine::Command(String::new())]) {
        match line {
            LogLine::Command(command) => {
                let ended = task.zip(digest.take());
                found.extend(ended.map(|(task, lines)| (task, activity_of(lines.iter().map(String::as_str)))));
                task = Step::of(&command, client.dialect).tests;
            }
            // A command such as `+test` only queues others.
            LogLine::Evaluating(keys) if task.is_some() && keys.contains("test") => {
                digest.get_or_insert_default();
            }
            LogLine::Evaluating(_) => {}
            LogLine::Text(text) => {
                if let Some(digest) = &mut digest {
                    digest.push(text);
                }
            }
        }
    }
    found
}

/// Keeps the state true after a step that may have changed the server. A failure here changes no verdict.
async fn follow(call: &mut Call<'_>, client: &Arc<Client>, step: &Step, succeeded: bool) {
    let known = call.workspace.state().evaluation.as_ref().and_then(|known| known.folder.clone());
    let is_evaluated_anew = match &call.workspace.state().evaluation {
        Some(evaluation) if evaluation.is_current() => false,
        _ => client.evaluation().await.is_ok_and(|now| now.folder != known),
    };
    match &step.role {
        Role::Set if succeeded => call
            .observe(Observation::SettingApplied(Setting { line: step.line.clone(), project: call.project.clone() })),
        // `++x test` stays on x although its tests fail.
        Role::SwitchScala(switch) if succeeded || is_evaluated_anew => {
            call.observe(Observation::SettingApplied(Setting { line: switch.clone(), project: None }));
        }
        Role::ClearSettings if succeeded => call.observe(Observation::SettingsCleared),
        Role::DefineAlias => call.observe(Observation::SurveyOutdated),
        Role::Navigate if succeeded => {
            let _ = prepare::find_current_project(call, client).await;
        }
        Role::Plain | Role::Program if !succeeded && is_evaluated_anew => {
            call.driver.tidy(client, call.workspace.safe_line(client, survey::UNDO_CROSS_BUILD)).await;
        }
        _ => {}
    }
    if is_evaluated_anew {
        let _ = prepare::refresh(call, client, true).await;
    }
}

async fn check_tests(
    call: &mut Call<'_>,
    client: &Arc<Client>,
    step: &Step,
    task: Option<&TestTask>,
    activity: TestActivity,
    began: SystemTime,
) -> Result<(), Ending> {
    let command = task.map_or(&step.line, |task| &task.key).clone();
    let mut suites = Suites::NotAsked;
    let note = loop {
        match (judge_tests(task, activity, &suites), task) {
            (TestVerdict::AskForSuites, Some(task)) => suites = ask_for_suites(call, client, task, began).await?,
            (TestVerdict::AskForSuites | TestVerdict::Fine, _) => return Ok(()),
            (TestVerdict::Skipped, _) => {
                call.run.note(Note::TestsSkipped(client.dialect.full_test_task()));
                return Ok(());
            }
            (TestVerdict::Unconfirmed, _) => break Note::TestsUnconfirmed(command),
            (TestVerdict::NoneRan, _) => {
                break Note::NoTests { command, hint: advice::suite_hint(call, client, task).await };
            }
        }
    };
    call.ran_no_tests = true;
    call.run.note(note);
    Ok(())
}

async fn ask_for_suites(
    call: &mut Call<'_>,
    client: &Arc<Client>,
    task: &TestTask,
    began: SystemTime,
) -> Result<Suites, Ending> {
    if disk::searched_for_suites(&call.workspace.state().projects, began) == Some(false) {
        return Ok(Suites::NotUsed);
    }
    if !client.connection.is_open() {
        return Ok(Suites::Unknown);
    }
    let mut answer = call.query(client, &survey::suites_command(task)).await?;
    let has_answered = answer.succeeded;
    Ok(survey::suites(answer.lines()).filter(|_| has_answered).map_or(Suites::Unknown, Suites::Known))
}
