//! One call's turn at a build: connect, make the build current, run each step, and judge it.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tokio::sync::watch;

use super::{
    Halt, Order, after,
    drive::{Aside, Ended},
    record::SessionSetting,
    server::Server,
    session::Session,
};
use crate::{
    digest::TestActivity,
    run::Run,
    sbt::{
        command::{Plan, Role, Step},
        connection::RequestError,
        exec::{Kind, Outcome, Stop},
        global_log,
    },
    wire::tool::Status,
};

const SETTLE_POLLS: u32 = 200;

pub struct Turn<'a> {
    pub session: &'a mut Session,
    pub run: &'a Run,
    pub holder: &'a watch::Sender<String>,
    pub timeout: Option<Duration>,
    /// For the command to start, and once it has, for it to end.
    pub deadline: Option<Instant>,
    pub has_started: bool,
    /// sbt's current project, in a build that has several.
    pub project: Option<String>,
    pub ran_no_tests: bool,
    pub may_auto_reload: bool,
    pub last_exec: Option<String>,
    pub may_serve: bool,
}

impl<'a> Turn<'a> {
    pub fn new(
        session: &'a mut Session,
        run: &'a Run,
        holder: &'a watch::Sender<String>,
        order: &Order,
        deadline: Option<Instant>,
    ) -> Self {
        let (timeout, may_serve) = (order.timeout, order.may_serve);
        Self {
            session,
            run,
            holder,
            timeout,
            deadline,
            has_started: false,
            project: None,
            ran_no_tests: false,
            may_auto_reload: false,
            last_exec: None,
            may_serve,
        }
    }

    pub async fn perform(mut self, plan: Plan) {
        let mut end = match self.run_plan(plan).await {
            Ok(()) if self.ran_no_tests => Status::NoTestsRan.into(),
            Ok(()) => Status::Succeeded.into(),
            Err(halt) => halt,
        };
        end.note.take().inspect(|note| self.run.note(note));
        if self.has_started {
            self.note_server_state();
            if end.status == Status::NotRun {
                end.status = Status::Failed;
            }
        }
        self.session.last_seen = self.last_exec.clone().zip(self.project.clone());
        self.let_sbt_settle().await;
        end.end(self.run);
    }

    /// sbt looks at the build files once more just after its reply. An edit that the caller made in that moment
    /// would set off the automatic reload, whose failure prompts on sbt's own stdin.
    async fn let_sbt_settle(&self) {
        let Some(exec) = self.last_exec.as_ref().filter(|_| self.may_auto_reload) else { return };
        for _ in 0..SETTLE_POLLS {
            let is_idle = !global_log::is_wrapping_up(&self.session.root, exec);
            tokio::time::sleep(Duration::from_millis(1)).await;
            if is_idle {
                return;
            }
        }
    }

    async fn run_plan(&mut self, mut plan: Plan) -> Result<(), Halt> {
        while let Some(role) = plan.peek() {
            let server = self.connect(role != Role::Shutdown).await?;
            if !role.is_lifecycle() {
                self.prepare(&server, &mut plan).await?;
            }
            // A load or a new server can change what the rest of the line means, so each starts a new round.
            while let Some(step) = plan.next_step() {
                let changes_meaning = step.role.is_lifecycle() || step.role == Role::DefineAlias;
                match step.role {
                    Role::Load(target) => self.reload(&server, &target).await?,
                    Role::Reboot => self.reboot(&server, &step.line).await?,
                    Role::Shutdown => self.shut_down(&server).await?,
                    _ => self.run_step(&server, step).await?,
                }
                if changes_meaning || self.session.server.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// A boot has a limit of its own, so it does not use up the wait for our turn.
    async fn connect(&mut self, may_start: bool) -> Result<Arc<Server>, Halt> {
        if self.run.is_cancelled() {
            return Err(Status::Cancelled.into());
        }
        let was_connected = self.session.server.as_ref().is_some_and(|server| server.connection.is_open());
        let server = self.session.connect(self.run, may_start).await?;
        if !was_connected {
            self.renew_wait();
        }
        Ok(server)
    }

    pub fn renew_wait(&mut self) {
        if !self.has_started {
            self.deadline = after(self.timeout);
        }
    }

    async fn run_step(&mut self, server: &Server, step: Step) -> Result<(), Halt> {
        let kind = match step.role {
            Role::Repl => Kind::Repl,
            _ if self.may_serve => Kind::DevServer,
            _ => Kind::Task,
        };
        let began = SystemTime::now();
        let Ended { outcome, had_output, jobs } = self.drive(server, &step.line, kind, None).await?;
        let mut verdict = self.judge(outcome).await;
        for job in jobs {
            if verdict.is_ok() {
                verdict = self.run_job(job).await;
            }
        }
        // A step that succeeded without a word and names no test task left no reports to look for.
        if verdict.is_ok() && !had_output && step.role == Role::Plain {
            self.run.findings.expect_no_reports().await;
        }
        let activity = match &verdict {
            // A step that was cut short stays open, so that the digest seeks no cause for a failure.
            Err(Halt { status: Status::TimedOut | Status::Cancelled, .. }) => {
                self.run.findings.harvest().await;
                TestActivity::Unknown
            }
            _ => self.run.findings.end_step(verdict.is_ok()).await,
        };
        if outcome == Outcome::LoadFailed {
            self.mark_broken();
        }
        if server.connection.is_open() {
            self.follow_step(server, &step, verdict.is_ok()).await;
        }
        match (&verdict, outcome) {
            (Ok(()), _) => self.check_tests_ran(server, &step, activity, began).await,
            (_, Outcome::Failed) => self.explain_failure(server, &step, had_output),
            _ => {}
        }
        verdict
    }

    /// Keeps the record true after a step that may have changed the server. A failure here changes no verdict.
    async fn follow_step(&mut self, server: &Server, step: &Step, succeeded: bool) {
        let is_setting = matches!(step.role, Role::Set | Role::SwitchScala { .. });
        // `++x test` stays on x although its tests fail.
        let took_effect = self.sync_record(server, is_setting).await.unwrap_or(false) || succeeded;
        let record = &mut self.session.record;
        match &step.role {
            Role::Set if succeeded => {
                record.settings.push(SessionSetting { line: step.line.clone(), project: self.project.clone() })
            }
            Role::SwitchScala { switch, .. } if took_effect => {
                record.settings.retain(|setting| setting.line != *switch);
                record.settings.push(SessionSetting { line: switch.clone(), project: None });
            }
            Role::ClearSettings if succeeded => record.settings.clear(),
            Role::DefineAlias => record.survey = None,
            Role::Navigate if succeeded => return drop(self.find_current_project(server).await),
            _ => return,
        }
        record.write(&self.session.root);
    }

    /// Runs an exec of our own, and returns whether it succeeded and what it printed.
    pub async fn run_aside(&mut self, server: &Server, line: &str, kind: Kind) -> Result<(bool, Aside), Halt> {
        let mut aside = Aside::default();
        match self.drive(server, line, kind, Some(&mut aside)).await?.outcome {
            Outcome::Succeeded => Ok((true, aside)),
            Outcome::Failed | Outcome::LoadFailed => Ok((false, aside)),
            Outcome::Disconnected { .. } => Err(RequestError::Closed.into()),
            Outcome::Abandoned(Stop::TimedOut) | Outcome::Stopped(Stop::TimedOut) if !self.has_started => {
                Err(Halt::never_started("waiting for sbt"))
            }
            other => self.judge(other).await.map(|()| (true, aside)),
        }
    }
}
