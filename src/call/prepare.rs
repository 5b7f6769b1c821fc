//! Does what `readiness` asks for, until sbt has the build that is on disk.

use std::{collections::BTreeMap, time::Duration};

use super::{
    build::{DefaultScala, Load, Setting},
    readiness::{Comparison, Policy, Readiness, readiness},
    session::Call,
    verdict::Verdict,
    workspace::Workspace,
};
use crate::{
    files::{born_at, changed_at},
    log::clip,
    project::{self, fingerprint::Fingerprint},
    run::Run,
    sbt::{
        dialect::Dialect,
        disk,
        exec::Kind,
        plan::Plan,
        step::Key,
        survey::{self, Survey},
    },
};

const UNSAFE_LOAD: &str = "The build has changed, and with ReloadOnSourceChanges sbt 1.3 would stop at a prompt that only \
    its own terminal can answer if the load failed. Ask the user to run `reload` in the sbt shell, then call again.";
const TIDY_LIMIT: Duration = Duration::from_secs(60);

/// Afterwards the build is current, `call.project` is known if it matters, and `plan` has its aliases spelled out.
pub async fn for_plan(call: &mut Call<'_>, plan: &mut Plan) -> Result<(), Verdict> {
    if let Some(note) = version_conflict(call) {
        return Err(Verdict::unable(note));
    }
    // An alias can be redefined without a trace.
    if call.workspace.build().survey.as_ref().is_some_and(|survey| plan.uses_alias(&survey.aliases)) {
        call.workspace.update(|build| build.survey = None);
    }
    make_ready(call).await?;
    if call.workspace.build().default_scala == DefaultScala::Unknown {
        inspect_scala(call).await?;
    }
    if let Some(survey) = &call.workspace.build().survey {
        plan.expand(&survey.aliases).map_err(Verdict::unable)?;
    }
    // Asking takes a whole exec, which a command that names its projects need not wait for.
    let is_scoped = |key: &Key| key.split_scope(call.projects()).0.is_some();
    if call.projects().len() == 1 || plan.preview().any(|step| step.keys.is_empty() || !step.keys.iter().all(is_scoped))
    {
        find_current_project(call).await?;
    }
    call.workspace.link.own.forget_output();
    Ok(())
}

/// Whether sbt has the build that is on disk, with the settings that we last saw. It sends no command.
pub async fn is_current(call: &mut Call<'_>) -> Result<bool, Verdict> {
    call.workspace.read_shared_state(call.client.endpoint.announced);
    let evaluation = call.unless_stopped(call.client.evaluation()).await??;
    let next = readiness(call.workspace.build(), &call.read_definition()?, call.client.dialect, Policy::Reload);
    Ok(evaluation.is_some() && evaluation == call.evaluation() && next == Readiness::Ready)
}

/// Does the reload that we have kept the user's sbt from doing by itself.
pub async fn make_up_for_reload(workspace: &mut Workspace) {
    if let Some(client) = workspace.link.open_client().filter(|client| workspace.owes_reload(client)) {
        let run = Run::background(&workspace.link.root, "a reload", TIDY_LIMIT);
        let _ = make_ready(&mut Call::new(workspace, &run, client)).await;
    }
}

/// Sends a command that puts sbt back in order, even after the call was stopped.
pub(super) async fn tidy(call: &mut Call<'_>, line: &str) {
    let run = Run::background(&call.run.root, line, TIDY_LIMIT);
    let _ = Call::new(call.workspace, &run, call.client.clone()).ask_as(line, Kind::Load).await;
}

pub async fn make_ready(call: &mut Call<'_>) -> Result<(), Verdict> {
    let mut policy = if call.workspace.link.config.no_reload { Policy::OnlyNote } else { Policy::Reload };
    let mut repeated = Vec::new();
    refresh(call).await?;
    loop {
        let disk = call.read_definition()?;
        match readiness(call.workspace.build(), &disk, call.client.dialect, policy) {
            Readiness::Unsafe => return Err(Verdict::unable(UNSAFE_LOAD)),
            Readiness::Survey => take_survey(call).await?,
            Readiness::Reload => {
                let change = describe_change(call, &disk);
                if !load(call, disk.definition.fingerprint).await? {
                    return Err(Verdict::unable(does_not_load(call)));
                }
                let cost = " A reload drops anyone else's `set` and `++`, and ends a `~` watch in the user's shell.";
                call.run.note(format!(
                    "Reloaded the build first: {change}.{}",
                    if call.client.is_ours { "" } else { cost }
                ));
                policy = Policy::Reloaded;
            }
            Readiness::RepeatSetting => repeated.push(repeat_setting(call).await?),
            Readiness::RunStale => {
                let change = describe_change(call, &disk);
                call.run.note(format!(
                    "{change}, but this ran on the build as sbt last loaded it (--no-reload). Send `reload`."
                ));
                break;
            }
            Readiness::Ready => {
                if disk.changed.is_empty() && call.workspace.build().load != Load::Confirmed {
                    call.workspace.update(|build| {
                        build.load = Load::Confirmed;
                        build.files = disk.definition.fingerprint;
                    });
                }
                break;
            }
        }
    }
    if !repeated.is_empty() {
        call.run.note(format!("Repeated {} after the reload.", list(&repeated)));
    }
    let lost = &call.workspace.build().lost;
    if !lost.is_empty() && !call.run.is_background {
        call.run.note(format!("sbt was reloaded or restarted since our last command, which dropped {}.", list(lost)));
        call.workspace.update(|build| build.lost.clear());
    }
    Ok(())
}

/// Asks sbt whether it has evaluated its settings anew, and if so what its projects are. It sends no command.
pub(super) async fn refresh(call: &mut Call<'_>) -> Result<bool, Verdict> {
    let client = call.client.clone();
    let announced = client.endpoint.announced;
    call.workspace.read_shared_state(announced);
    if call.workspace.build().server != Some(announced) {
        let booted =
            disk::last_load_attempt(&call.run.root, client.dialect).map_or(announced, |load| load.min(announced));
        let jvm_arguments = call.workspace.link.process(&client).map(|process| process.command).unwrap_or_default();
        let globals = disk::global_folders(&client.endpoint, client.dialect, &jvm_arguments);
        call.workspace.update(|build| build.on_new_server(announced, booted, globals));
    }
    let evaluation = client.evaluation().await?;
    if evaluation.is_some() && evaluation == call.evaluation() {
        return Ok(false);
    }
    let projects = client.projects().await?;
    if projects.is_empty() && client.dialect != Dialect::Early {
        note_unanswered(call, "the build's projects");
    }
    let logged_load = evaluation.as_deref().and_then(born_at).and_then(|began| client.logs.good_load_around(began));
    call.workspace.update(|build| build.on_evaluation(evaluation, projects, logged_load));
    Ok(true)
}

/// The definition that a load would read, and whether sbt has another.
pub(super) async fn files_to_load(call: &mut Call<'_>) -> Result<(Fingerprint, bool), Verdict> {
    refresh(call).await?;
    let disk = call.read_definition()?;
    if readiness(call.workspace.build(), &disk, call.client.dialect, Policy::Reload) == Readiness::Unsafe {
        return Err(Verdict::unable(UNSAFE_LOAD));
    }
    let is_stale = disk.is_stale(call.workspace.build());
    Ok((disk.definition.fingerprint, is_stale))
}

/// Loads the build on our own account, and says whether that worked. If not, the run has the errors.
pub(super) async fn load(call: &mut Call<'_>, files: Fingerprint) -> Result<bool, Verdict> {
    call.workspace.update(|build| build.on_load_sent(files, true));
    let succeeded = call.ask_as(&call.client.dialect.load_command(""), Kind::Load).await?.succeeded;
    record_load(call, succeeded).await?;
    Ok(succeeded)
}

pub(super) async fn record_load(call: &mut Call<'_>, succeeded: bool) -> Result<bool, Verdict> {
    call.workspace.update(|build| if succeeded { build.on_good_load() } else { build.load = Load::Failed });
    refresh(call).await
}

pub(super) fn does_not_load(call: &Call) -> String {
    let hidden = " This server shows the load's errors only in its own terminal.";
    let hidden = if call.client.dialect.is_legacy() { hidden } else { "" };
    format!("The build does not load. Mend it and call again: every call tries the load anew.{hidden}")
}

/// A server that was started on another version on purpose, as with `--sbt-version`, is no conflict.
pub(super) fn version_conflict(call: &Call) -> Option<String> {
    let running = &call.client.version;
    changed_at(&project::properties_file(&call.run.root)).filter(|edited| *edited >= call.client.endpoint.announced)?;
    let declared = project::declared_version(&call.run.root).filter(|declared| declared != running)?;
    Some(format!(
        "project/build.properties now asks for sbt {declared}, but the server is {running}. Send `reboot` first."
    ))
}

/// The user's shell shares the current project with us, and no setting shows it.
pub async fn find_current_project(call: &mut Call<'_>) -> Result<(), Verdict> {
    call.project = match call.projects() {
        [] => None,
        [only] => Some(only.id.clone()),
        _ => survey::current_project(&call.ask("project").await?),
    };
    Ok(())
}

async fn take_survey(call: &mut Call<'_>) -> Result<(), Verdict> {
    let survey = Survey::read(&call.ask(Survey::command(call.client.dialect)).await?, &call.client.version);
    if survey.load_id.is_none() && !call.client.dialect.is_legacy() {
        note_unanswered(call, "its aliases and reloads");
    }
    let is_told = call.evaluation().is_some();
    call.workspace.update(|build| build.on_survey(survey));
    // Someone's load or `++` may have ended while the survey waited for its turn.
    if is_told {
        refresh(call).await?;
    }
    Ok(())
}

/// Looks for a `++` that we did not see. `inspect` is slow, so it is asked once for each version in use, and not at
/// all if the settings are as sbt booted with them.
async fn inspect_scala(call: &mut Call<'_>) -> Result<(), Verdict> {
    let evaluated = call.evaluation().as_deref().and_then(born_at);
    let mut switched = None;
    if evaluated.is_none_or(|evaluated| evaluated > call.client.endpoint.announced) {
        let samples = call.projects().iter().map(|project| (project.scala.clone(), project.id.clone()));
        for (version, project) in BTreeMap::from_iter(samples) {
            if switched.is_none() && survey::is_switched(&call.ask(&format!("inspect {project}/scalaHome")).await?) {
                switched = Some(version);
            }
        }
    }
    call.workspace.update(|build| build.on_scala_inspected(switched));
    Ok(())
}

/// Sends the first `set` or `++` that we owe again, in the project that was current for it.
async fn repeat_setting(call: &mut Call<'_>) -> Result<Setting, Verdict> {
    let setting = call.workspace.build().owed[0].clone();
    find_current_project(call).await?;
    let detour = setting.project.clone().zip(call.project.clone()).filter(|(there, here)| there != here);
    let line = detour.iter().fold(setting.line.clone(), |line, (there, _)| format!("project {there}; {line}"));
    call.workspace.update(|build| build.is_repeating = true);
    let answer = call.ask_as(&line, Kind::Load).await;
    call.workspace.update(|build| match &answer {
        Ok(answer) => build.on_repeated(answer.succeeded),
        Err(_) => build.is_repeating = false,
    });
    let succeeded = answer?.succeeded;
    if let Some((_, here)) = detour {
        tidy(call, &format!("project {here}")).await;
    }
    refresh(call).await?;
    if !succeeded {
        let line = setting.line;
        return Err(Verdict::unable(format!(
            "Reloaded the build, but `{line}` fails on it now. Call again to go without."
        )));
    }
    Ok(setting)
}

fn describe_change(call: &Call, disk: &Comparison) -> String {
    let [first, rest @ ..] = &disk.changed[..] else { return "its last load failed or was cut short".into() };
    if first.is_dir() {
        return "a build file may have been deleted".into();
    }
    let first = first.strip_prefix(&call.run.root).unwrap_or(first).display();
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    format!(
        "{first}{more} {}",
        if call.workspace.build().load == Load::Unseen { "may have changed" } else { "changed" }
    )
}

fn note_unanswered(call: &Call, topic: &str) {
    call.run.note(format!(
        "sbt did not answer a question about {topic} in a form that sbt-mcp knows, so the command ran without that."
    ));
}

fn list(settings: &[Setting]) -> String {
    settings.iter().map(|setting| format!("`{}`", clip(&setting.line, 80))).collect::<Vec<_>>().join(", ")
}
