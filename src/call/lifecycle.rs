//! `reload`, `reboot` and `shutdown`, whose replies from sbt are missing or cannot be trusted.

use tokio::time::timeout;

use super::{
    prepare,
    session::{Call, explain_link_error, stop_of},
    step::{self, Hooks},
    verdict::Verdict,
};
use crate::sbt::{
    exec::{Kind, Outcome, Stop},
    step::Step,
};

/// The caller's own `reload`, which drops `set` and `++` as it does in the shell.
pub async fn reload(call: &mut Call<'_>, step: &Step, target: &str) -> Result<(), Verdict> {
    let (files, _) = prepare::files_to_load(call).await?;
    call.workspace.update(|build| build.on_load_sent(files, false));
    let step = Step { line: call.client.dialect.load_command(target), ..step.clone() };
    let succeeded = match step::send(call, &step, Hooks { kind: Kind::Load, ..Hooks::default() }).await.outcome {
        Outcome::Succeeded => true,
        Outcome::Failed | Outcome::LoadFailed => false,
        other => return Err(Verdict::of(other)),
    };
    call.run.digest(|digest| digest.end_step(succeeded));
    // The load has ended even if the server goes before we have asked it about the new build.
    let _ = prepare::record_load(call, succeeded).await;
    prepare::version_conflict(call).inspect(|note| call.run.note(note));
    if succeeded { Ok(()) } else { Err(Verdict::failed(prepare::does_not_load(call))) }
}

pub async fn reboot(call: &mut Call<'_>, step: &Step) -> Result<(), Verdict> {
    // A reboot into a broken build ends at a prompt that no client can reach. A new sbt version cannot be tried out.
    if !call.client.is_ours && prepare::version_conflict(call).is_none() {
        let (files, is_stale) = prepare::files_to_load(call).await.map_err(or_died_first)?;
        if is_stale && !prepare::load(call, files).await.map_err(or_died_first)? {
            return Err(Verdict::failed(
                "The build does not load, so a reboot would leave sbt at a prompt. Mend it first.",
            ));
        }
    }
    call.workspace.link.own.forget_output();
    send_farewell(call, step.line.clone()).await?;
    call.run.set_waiting("waiting for sbt to come back from `reboot`");
    let link = &mut call.workspace.link;
    let rebooted = tokio::select! {
        rebooted = timeout(link.config.boot_timeout(), link.await_reboot(&call.client)) => {
            rebooted.or(Err(Stop::TimedOut))
        }
        stop = stop_of(call.run) => Err(stop),
    };
    call.client = match rebooted {
        Ok(Ok(client)) => client,
        Ok(Err(error)) => return Err(explain_link_error(call.workspace, call.run, error).await),
        Err(stop) => {
            call.run.note("sbt has not come back from the reboot yet. Its terminal may show why.");
            return Err(stop.into());
        }
    };
    call.run.note(format!("sbt {} is up again.", call.client.version));
    let _ = prepare::refresh(call).await;
    Ok(())
}

pub async fn shut_down(call: &mut Call<'_>) -> Result<(), Verdict> {
    send_farewell(call, call.client.dialect.shutdown_command().into()).await?;
    if !call.workspace.link.await_shutdown(&call.client).await {
        return Err(Verdict::failed("sbt closed the connection but is still running."));
    }
    call.run.note("sbt has shut down.");
    Ok(())
}

/// Sends a command that sbt answers by closing the connection.
async fn send_farewell(call: &mut Call<'_>, line: String) -> Result<(), Verdict> {
    let hooks = Hooks { kind: Kind::Leaving, ..Hooks::default() };
    match step::send(call, &Step { line, ..Step::default() }, hooks).await.outcome {
        Outcome::Succeeded | Outcome::Disconnected { started: true } => {}
        other => return Err(or_died_first(Verdict::of(other))),
    }
    call.project = None;
    call.workspace.update(|build| build.settings.clear());
    Ok(())
}

fn or_died_first(verdict: Verdict) -> Verdict {
    if verdict.blames_server { Verdict::failed("sbt went away before it came to this command.") } else { verdict }
}
