//! Programs in a JVM of their own: a last `run` with `wait_for`, and whatever sbt 2 hands over.

use std::{
    collections::HashMap,
    fs, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    follow::follow,
    java::Java,
    job,
    questions::{self, Origin},
    values::words,
};
use crate::{
    call::{
        Call,
        verdict::{Verdict, answer},
    },
    log::{lines::Piece, pattern::Pattern, store},
    process::tree::{Launch, ProcessTree},
    run::Run,
    sbt::{
        exec::Kind,
        step::{Key, Role, Step},
    },
    waiting::on_own_thread,
    wire::{sbt::ClientJob, tool::Status},
};

/// The runs whose programs go on beside the build, by their commands.
#[derive(Default)]
pub struct Programs(HashMap<String, Arc<Run>>);

impl Programs {
    /// Starts what sbt's own `run` or `runMain` would, and ends the call with the status `Running`. It returns if the
    /// step is anything else, and has to run in sbt.
    pub async fn start_server(
        &mut self,
        call: &mut Call<'_>,
        step: &Step,
        wait_for: &Option<Pattern>,
    ) -> Result<(), Verdict> {
        let (Step { is_bare: true, .. }, Some(arguments), false) =
            (step, words(&step.arguments), call.client.dialect.is_two())
        else {
            return Ok(());
        };
        let Key { scope, label } = &step.keys[0];
        // `run` only waits for `bgRun`, so a build may redefine either.
        let origin =
            questions::origin(call, &[format!("{scope}{label}"), format!("{scope}bgR{}", &label[1..])]).await?;
        let Some(Origin { project, configuration, is_sbts_own: true }) = origin else { return Ok(()) };
        let scope = format!("{project}/{configuration}/run/");
        if call.hides_text()
            && !questions::origin(call, &[format!("{scope}envVars")]).await?.is_none_or(|vars| vars.is_sbts_own)
        {
            return Ok(());
        }

        // The task axis `run` keeps the classpath from aggregating.
        let mut keys = vec![format!("{}fullClasspathAsJars", scope.replace("/Compile/", "/Runtime/"))];
        let labels = ["forkOptions", "runner"].into_iter().chain((label == "run").then_some("mainClass"));
        keys.extend(labels.map(|label| format!("{scope}{label}")));
        let values = questions::evaluate(call, &keys).await?;
        let main = if label == "run" {
            values.main_class().map(|class| [vec![class], arguments].concat())
        } else {
            Some(arguments)
        };
        let (Some(classpath), Some(fork), Some(is_forked), Some(main @ [_, ..])) =
            (values.classpath("fullClasspathAsJars"), values.fork_options(), values.is_forked(), main.as_deref())
        else {
            return Ok(());
        };
        let launch = |java: Java, scratch: &Path| {
            let classpath = copy_products(classpath, &call.run.root, scratch)?;
            if is_forked { java.forked(fork) } else { java }.running(&classpath, main.into(), scratch)
        };
        self.run(call, step, launch, wait_for, true).await
    }

    /// Runs what sbt 2 has handed over for a step. With `is_last`, the last of them ends the call as `Running`.
    pub async fn run_jobs(
        &mut self,
        call: &Call<'_>,
        step: &Step,
        jobs: Vec<ClientJob>,
        wait_for: &Option<Pattern>,
        is_last: bool,
    ) -> Result<(), Verdict> {
        let count = jobs.len();
        for (job, number) in jobs.into_iter().zip(1..) {
            self.run(call, step, |java, scratch| job::launch(job, java, scratch), wait_for, is_last && number == count)
                .await?;
        }
        Ok(())
    }

    /// A program that `goes_on` gets a thread of its own, which answers the run, so that sbt is free meanwhile.
    async fn run(
        &mut self,
        call: &Call<'_>,
        step: &Step,
        launch: impl FnOnce(Java, &Path) -> io::Result<Launch>,
        wait_for: &Option<Pattern>,
        goes_on: bool,
    ) -> Result<(), Verdict> {
        let run = call.run.clone();
        // The new code has compiled by now, and the old must let go of its ports.
        self.0.retain(|_, earlier| !earlier.state().has_ended);
        let command = format!("{:?} {:?} {}", call.project, step.keys, step.arguments);
        if let Some(earlier) = self.0.remove(&command) {
            earlier.note(format!("Run {} has replaced this program.", run.id));
            earlier.cancel();
            call.unless_stopped(earlier.wait_until(|state| state.has_ended)).await?;
            run.note(format!("Stopped run {} first, which had the same command.", earlier.id));
        }
        let scratch = store::scratch(&run.root, &run.id).map_err(cannot_start)?;
        let launch = launch(Java::like_sbt(call), scratch.path()).map_err(cannot_start)?;
        let process = ProcessTree::spawn(Launch { hold_stdin: wait_for.is_some(), ..launch }).map_err(cannot_start)?;
        run.await_line(wait_for.clone(), true);
        let see_out = async move |run: &Run| {
            let _scratch = scratch;
            let take = |piece| {
                run.append(piece);
                ControlFlow::Continue(())
            };
            let code = follow(process, run, take).await?;
            if code != 0 {
                run.append(Piece::line(format!("[error] (run) nonzero exit code returned from runner: {code}")));
                return Err(Status::Failed.into());
            }
            Ok(())
        };
        if !goes_on {
            return see_out(&run).await;
        }
        self.0.insert(command, run.clone());
        let remark = "The program has its own JVM, so sbt is free. sbt_output with `wait` 0 reads its log.";
        run.update(|state| state.remark = Some(remark.into()));
        on_own_thread(async move || answer(&run, see_out(&run).await.err().unwrap_or(Status::Succeeded.into())));
        Err(Status::Running.into())
    }
}

/// A program with `wait_for` that has to run inside sbt, as Play's does, is a dev server.
pub fn kind_in_sbt(call: &Call, step: &Step, wait_for: &Option<Pattern>) -> Kind {
    if step.role != Role::Program || wait_for.is_none() {
        return Kind::Task;
    }
    call.run.await_line(wait_for.clone(), true);
    Kind::DevServer
}

/// For a command with `wait_for` that has succeeded inside sbt.
pub fn note_missing_line(run: &Run) {
    if !run.state().has_matched {
        run.note(
            "The command ended before a line matched `wait_for`. What it left running in the background reaches no \
             log, and sbt_cancel cannot stop it. Start a server with `run` or `runMain` and `wait_for`.",
        );
    }
}

pub(super) fn cannot_start(error: io::Error) -> Verdict {
    Verdict::failed(format!("Cannot start the JVM or program: {error}."))
}

/// A later compile rewrites the build's jars in place, which would break a JVM that has them open.
fn copy_products(mut classpath: Vec<PathBuf>, root: &Path, scratch: &Path) -> io::Result<Vec<PathBuf>> {
    let is_product = |jar: &Path| jar.is_file() && (jar.starts_with(root) || jar.iter().any(|name| name == "target"));
    for (index, jar) in classpath.iter_mut().enumerate().filter(|(_, jar)| is_product(jar)) {
        let copy = scratch.join(format!("{index}-{}", jar.file_name().unwrap_or_default().display()));
        fs::copy(&*jar, &copy)?;
        *jar = copy;
    }
    Ok(classpath)
}
