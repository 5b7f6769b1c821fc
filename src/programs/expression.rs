//! `console` with `input`: learns from sbt what its REPL would have, and evaluates the code in a JVM of ours.

use std::ops::ControlFlow;

use regex::regex;

use super::{
    evaluator::{Evaluator, Repl, Signal},
    follow::follow,
    java::Java,
    job,
    program::cannot_start,
    questions::{self, Origin},
    statements::statements,
};
use crate::{
    call::{
        Call,
        step::{self, Hooks},
        verdict::Verdict,
    },
    digest::StepContext,
    log::lines::Piece,
    sbt::{answer::Answer, exec::Kind, step::Step},
    wire::tool::Status,
};

/// No JVM evaluates two inputs, since properties, drivers and threads would carry over. But a cold compiler takes
/// seconds, so the next JVM is started early.
#[derive(Default)]
pub struct Expressions {
    spare: Option<Evaluator>,
}

impl Expressions {
    pub async fn evaluate(
        &mut self,
        call: &mut Call<'_>,
        step: &Step,
        input: &str,
        expects_more: bool,
    ) -> Result<(), Verdict> {
        let unknown = "sbt described the REPL in a form that sbt-mcp does not know. Use `runMain` or a test instead.";
        let repl = ask_for_repl(call, step).await?.ok_or(Verdict::failed(unknown))?;
        let start = async || {
            call.unless_stopped(Evaluator::start(Java::like_sbt(call), &repl, &call.run.root))
                .await?
                .map_err(cannot_start)
        };
        let evaluator = match self.spare.take().filter(|spare| spare.serves(&Java::like_sbt(call), &repl)) {
            Some(spare) => spare,
            None => start().await?,
        };
        let result = run_input(call, evaluator, &repl, input).await;
        if expects_more {
            self.spare = start().await.ok();
        }
        result
    }

    pub async fn end_spare(&mut self) {
        if let Some(spare) = self.spare.take() {
            spare.process.0.kill().await;
        }
    }
}

async fn run_input(call: &Call<'_>, evaluator: Evaluator, repl: &Repl, input: &str) -> Result<(), Verdict> {
    // The frames between our JVM's `main` and the caller's code, which would crowd the exception out of the output.
    let repl_frame = regex!(r"^\s+at (java.base/)?(dotty\.tools|scala\.tools|sbtmcp|pprint|\S*\.reflect)\.");
    let run = call.run;
    let statements = statements(input);
    let take_signal = evaluator.submit(repl, &statements);
    // What the build's initial commands print is shown only if they fail.
    let mut setup = Answer::default();
    let mut current = None;
    let mut status = None;
    let take = |mut piece: Piece| {
        let signal = take_signal(&mut piece.text);
        if current.is_none() {
            setup.add(&piece);
        } else if (signal.is_none() || !piece.text.is_empty()) && !repl_frame.is_match(&piece.text) {
            run.append(piece);
        }
        match signal {
            None => {}
            Some(Signal::Setup) => setup.text.clear(),
            Some(Signal::Statement(index)) => {
                current = statements.get(index);
                // What earlier statements printed is no cause of a failure.
                run.digest(|digest| digest.end_step(true));
                run.digest(|digest| {
                    digest.begin_step(StepContext { projects: call.projects().into(), ..Default::default() })
                });
            }
            Some(Signal::Succeeded) => status = Some(Status::Succeeded),
            Some(Signal::Failed) => status = Some(Status::Failed),
        }
        if status.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let code = follow(evaluator.process, run, take).await;
    if status == Some(Status::Succeeded) {
        return Ok(());
    }
    if let Some(statement) = current {
        let line = statement.lines().take_while(|line| line.is_empty()).count() + 1;
        run.note(format!("It ended in the code that starts at line {line} of `input`."));
    } else {
        setup.text.lines().for_each(|line| run.append(Piece::line(line)));
        run.note("`input` was not reached: the REPL did not start, or the build's `initialCommands` did not finish.");
    }
    let exited = format!("The code ended its JVM, with exit code {}, before it was done. sbt is unharmed.", code?);
    Err(status.map_or(Verdict::failed(exited), Verdict::from))
}

async fn ask_for_repl(call: &mut Call<'_>, step: &Step) -> Result<Option<Repl>, Verdict> {
    if call.client.dialect.is_two() {
        let mut ended = step::run(call, step, Hooks { kind: Kind::Repl, ..Hooks::default() }).await;
        return ended.result.map(|()| ended.jobs.pop().and_then(job::repl));
    }
    let key = &step.keys[0];
    let Some(Origin { project, configuration, is_sbts_own }) = questions::origin(call, &[key.to_string()]).await?
    else {
        // This shows what sbt finds wrong with the key.
        let inspect = Step { line: format!("inspect {key}"), keys: step.keys.clone(), ..Step::default() };
        return step::run(call, &inspect, Hooks::default()).await.result.map(|()| None);
    };
    let scope = format!("{project}/{configuration}");
    if !is_sbts_own {
        call.run.note(format!("The build redefines `console`. This used only the classpath and options of {scope}."));
    }
    // With the task axis `console`, no key aggregates.
    let keys = ["fullClasspath", "scalacOptions", "scalaInstance"].map(|label| format!("{scope}/console/{label}"));
    let values = questions::evaluate(call, &keys).await?;
    let initial_commands = call.client.dialect.setting_key(&project, &configuration, "console/initialCommands");
    let initial_commands = call.client.setting(&initial_commands).await?;
    let repl = || {
        Some(Repl {
            compiler: values.compiler_jars()?,
            classpath: values.classpath("fullClasspath")?,
            options: values.compiler_options()?,
            initial_commands: initial_commands?,
        })
    };
    Ok(repl())
}
