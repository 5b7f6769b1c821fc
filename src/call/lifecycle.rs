//! `reload`, `reboot` and `shutdown`, whose replies from sbt are missing or cannot be trusted.

use std::sync::Arc;

use super::{
    Call,
    driver::Subject,
    note::Note,
    prepare,
    readiness::{Policy, Readiness, is_stale, readiness},
    state::Observation,
    verdict::Ending,
};
use crate::{
    project::fingerprint::Fingerprint,
    sbt::{
        client::Client,
        exec::{Kind, Outcome},
    },
};

/// The caller's own `reload`, which drops `set` and `++` as it does in the shell.
pub async fn reload(call: &mut Call<'_>, client: &Arc<Client>, target: &str) -> Result<(), Ending> {
    let (files, _) = files_to_load(call, client).await?;
    call.observe(Observation::LoadSent { files: files.clone(), keeps_settings: false });
    call.run.findings.plan_step(crate::digest::StepContext { is_load: true, ..Default::default() });
    let line = call.workspace.safe_line(client, &client.dialect.load_command(target));
    let (result, _) = call.driver.command(client, line, Kind::Load, Subject::default()).await;
    if !result.as_ref().is_err_and(Ending::is_stop) {
        call.run.findings.end_step(result.is_ok());
    }
    if let Err(Ending::Exec(Outcome::Failed | Outcome::LoadFailed)) = result {
        call.observe(Observation::LoadFailed(files));
        return Err(Ending::Fault(Note::DoesNotLoad { hides_errors: !client.dialect.has_console() }));
    }
    result?;
    call.observe(Observation::LoadSucceeded);
    if let Some(note) = prepare::version_conflict(call, client) {
        call.run.note(note);
    }
    // The load succeeded even if the server goes before we have asked it about the new build.
    let _ = prepare::refresh(call, client, true).await;
    Ok(())
}

pub async fn reboot(call: &mut Call<'_>, client: &Arc<Client>, line: String) -> Result<(), Ending> {
    // A reboot into a broken build ends at a prompt that no client can reach. A new sbt version cannot be tried out.
    if !client.is_ours && prepare::version_conflict(call, client).is_none() {
        let (files, is_stale) = files_to_load(call, client).await.map_err(died_first)?;
        if is_stale && !prepare::load(call, client, files).await.map_err(died_first)? {
            return Err(Ending::Fault(Note::RebootWouldPrompt));
        }
    }
    call.workspace.link.forget_output();
    send_farewell(call, client, line).await?;
    call.run.set_waiting("waiting for sbt to come back from `reboot`", call.driver.deadline);
    let limit = call.workspace.link.config.boot_timeout();
    let rebooted = match call.driver.within(limit, call.workspace.link.await_reboot(client)).await {
        Ok(Ok(rebooted)) => rebooted,
        Ok(Err(error)) => return Err(call.explain_link_error(error).await),
        Err(stop) => return Err(Ending::Stopped(stop, Note::RebootPending)),
    };
    call.run.note(Note::Rebooted(rebooted.version.clone()));
    let _ = prepare::refresh(call, &rebooted, false).await;
    Ok(())
}

pub async fn shut_down(call: &mut Call<'_>, client: &Arc<Client>) -> Result<(), Ending> {
    send_farewell(call, client, client.dialect.shutdown_command().into()).await?;
    if !call.workspace.link.await_shutdown(client).await {
        return Err(Ending::Fault(Note::StillUp));
    }
    call.run.note(Note::ShutDown);
    Ok(())
}

/// The definition as it is now, and whether sbt has another.
async fn files_to_load(call: &mut Call<'_>, client: &Client) -> Result<(Fingerprint, bool), Ending> {
    prepare::refresh(call, client, false).await?;
    let (definition, disk) = call.workspace.scan();
    match readiness(call.workspace.state(), &disk, client.dialect, Policy::Reload) {
        Readiness::Refuse(note) => Err(Ending::Obstacle(note)),
        _ => Ok((definition.fingerprint, is_stale(call.workspace.state(), &disk))),
    }
}

/// Sends a command that sbt answers by closing the connection.
async fn send_farewell(call: &mut Call<'_>, client: &Arc<Client>, line: String) -> Result<(), Ending> {
    match call.driver.command(client, line, Kind::Leaving, Subject::default()).await.0 {
        Ok(()) | Err(Ending::Exec(Outcome::Disconnected { started: true })) => {}
        Err(ending) => return Err(died_first(ending)),
    }
    call.project = None;
    call.observe(Observation::SettingsCleared);
    Ok(())
}

fn died_first(ending: Ending) -> Ending {
    match ending {
        Ending::Exec(Outcome::Disconnected { started: false }) => Ending::Fault(Note::DiedFirst),
        other => other,
    }
}
