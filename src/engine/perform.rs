//! One order from start to verdict, with each feature in its place.

use std::sync::Arc;

use crate::{
    affected::Narrowing,
    ahead::Ahead,
    call::{
        Call, Workspace, advice, lifecycle, prepare,
        step::{self, Ended, Hooks},
        verdict::{Verdict, answer},
    },
    log::pattern::Pattern,
    programs::{self, Expressions, Programs},
    run::Run,
    sbt::{
        plan::Plan,
        step::{Role, Step},
    },
    stuck,
    wire::tool::Status,
};

/// A command to run.
pub struct Order {
    pub run: Arc<Run>,
    pub plan: Plan,
    pub wait_for: Option<Pattern>,
    /// Scala code for a last `console`.
    pub input: Option<String>,
    pub narrowing: Option<Narrowing>,
    /// More calls are likely, as from an assistant and unlike from a shell.
    pub expects_more: bool,
}

/// What the features keep between the calls to one build.
#[derive(Default)]
pub struct Features {
    pub ahead: Ahead,
    programs: Programs,
    pub expressions: Expressions,
}

impl Order {
    pub fn new(run: Arc<Run>, plan: Plan) -> Self {
        Self { run, plan, wait_for: None, input: None, narrowing: None, expects_more: false }
    }

    /// Gives the run its verdict, or leaves that to its program. Returns when sbt can take the next order.
    pub async fn perform(&self, workspace: &mut Workspace, features: &mut Features) {
        let run = &self.run;
        if run.is_background {
            return features.ahead.work(workspace, run).await;
        }
        run.await_line(self.wait_for.clone(), false);
        let mut result = self.run_plan(workspace, features).await;
        if result.as_ref().is_err_and(|verdict| verdict.blames_server)
            && !run.state().has_started
            && workspace.link.is_ours()
        {
            workspace.link.end_own(false).await;
            run.note("The sbt that we had started no longer answered, so it was replaced.");
            result = self.run_plan(workspace, features).await;
        }
        if result.is_ok() && self.wait_for.is_some() {
            programs::note_missing_line(run);
        }
        match result.err().unwrap_or(Status::Succeeded.into()) {
            Verdict { status: Status::Running, .. } => {}
            verdict => answer(run, verdict),
        }
        prepare::make_up_for_reload(workspace).await;
        features.ahead.resume();
    }

    async fn run_plan(&self, workspace: &mut Workspace, features: &mut Features) -> Result<(), Verdict> {
        let mut plan = self.plan.clone();
        while let Some(first) = { plan.preview().next() } {
            let mut call = Call::connect(workspace, &self.run, first.role != Role::Shutdown).await?;
            call.on_diagnostics = features.ahead.follow_warnings(&self.run);
            if !first.role.is_lifecycle() {
                prepare::for_plan(&mut call, &mut plan).await?;
            }
            let result = self.run_round(&mut call, features, &mut plan).await;
            if result.is_err() || plan.is_done() {
                advice::note_server_state(&call);
            }
            result?;
        }
        Ok(())
    }

    /// Runs steps until one may have changed what the rest of the line means: a load, a new server or an alias.
    async fn run_round(&self, call: &mut Call<'_>, features: &mut Features, plan: &mut Plan) -> Result<(), Verdict> {
        if let Some(narrowing) = &self.narrowing
            && let Some(selection) = narrowing.select(call, plan).await?
        {
            let ended = self.run_in_sbt(call, features, &selection.step).await;
            if selection.has_run(call, &ended) {
                plan.next_step(call.client.dialect);
                return ended.result;
            }
        }
        while let Some(step) = plan.next_step(call.client.dialect) {
            match &step.role {
                Role::Load(target) => return lifecycle::reload(call, &step, target).await,
                Role::Reboot => return lifecycle::reboot(call, &step).await,
                Role::Shutdown => {
                    features.expressions.end_spare().await;
                    return lifecycle::shut_down(call).await;
                }
                Role::Repl => {
                    features.ahead.note_step(call, &step, self.expects_more);
                    let input = self.input.as_deref().unwrap_or_default();
                    return features.expressions.evaluate(call, &step, input, self.expects_more).await;
                }
                Role::Program if plan.is_done() && self.wait_for.is_some() => {
                    features.ahead.note_step(call, &step, self.expects_more);
                    features.programs.start_server(call, &step, &self.wait_for).await?;
                }
                _ => {}
            }
            let Ended { result, jobs, .. } = self.run_in_sbt(call, features, &step).await;
            result?;
            features.programs.run_jobs(call, &step, jobs, &self.wait_for, plan.is_done()).await?;
            if step.role == Role::DefineAlias || !call.client.connection.is_open() {
                break;
            }
        }
        Ok(())
    }

    async fn run_in_sbt(&self, call: &mut Call<'_>, features: &mut Features, step: &Step) -> Ended {
        features.ahead.note_step(call, step, self.expects_more);
        let kind = programs::kind_in_sbt(call, step, &self.wait_for);
        let watch = stuck::Watch::new(call, step);
        let ended = step::run(call, step, Hooks { kind, ..watch.hooks() }).await;
        watch.conclude(call, &ended).await;
        ended
    }
}
