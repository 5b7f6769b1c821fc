//! `reload`, `reboot` and `shutdown`, whose replies from sbt are missing or cannot be trusted.

use std::time::{Instant, SystemTime};

use tokio::time::sleep;

use super::{
    Halt, after,
    definition::Definition,
    launch::{POLL_INTERVAL, other_sbt},
    record::Epoch,
    server::{AttachError, Server},
    turn::Turn,
};
use crate::{
    sbt::{
        connection::RequestError,
        discovery,
        exec::{Kind, Outcome},
    },
    wire::tool::Status,
};

impl Turn<'_> {
    /// The caller's own `reload`, which drops `set` and `++` as it does in the shell.
    pub async fn reload(&mut self, server: &Server, target: &str) -> Result<(), Halt> {
        self.sync_record(server, false).await?;
        let definition = self.scan_definition();
        self.check_load_is_safe(server, &definition)?;
        let began = SystemTime::now();
        self.run.findings.digest(|digest| digest.begin_load());
        let outcome = self.drive(server, &server.dialect.load_commands(target), Kind::Load, None).await?.outcome;
        self.run.findings.end_step(outcome == Outcome::Succeeded).await;
        if matches!(outcome, Outcome::Failed | Outcome::LoadFailed) {
            self.mark_broken();
            return Err(Halt { status: Status::Failed, ..self.load_failure(server) });
        }
        self.judge(outcome).await?;
        self.session.record.settings.clear();
        self.version_conflict(server).inspect(|note| self.run.note(note));
        // The load succeeded even if the server goes before we have asked it about the new build.
        let _ = self.mark_loaded(server, definition, began).await;
        Ok(())
    }

    pub fn check_load_is_safe(&self, server: &Server, definition: &Definition) -> Result<(), Halt> {
        let is_stale = || self.session.record.staleness(definition).is_some();
        if server.dialect.can_preempt_reload() || !self.may_auto_reload || !is_stale() {
            return Ok(());
        }
        Err(Halt::not_run(format!(
            "The build has changed, and with ReloadOnSourceChanges sbt {} would stop at a prompt that only its own \
             terminal can answer if the load failed. Ask the user to run `reload` in the sbt shell, then call again.",
            server.version
        )))
    }

    pub fn load_failure(&self, server: &Server) -> Halt {
        let hidden = if !server.dialect.has_console() {
            " This server shows the load's errors only in its own terminal."
        } else {
            ""
        };
        Halt::not_run(format!(
            "The build does not load. Mend it and call again: every call tries the load anew.{hidden}"
        ))
    }

    pub fn mark_broken(&mut self) {
        let (root, record) = (&self.session.root, &mut self.session.record);
        record.broken = Some(Definition::scan(root, &record.projects).fingerprint);
        record.write(root);
    }

    /// `before` holds the files as they were when the load began. One that changed during it counts as not loaded.
    pub async fn mark_loaded(
        &mut self,
        server: &Server,
        before: Definition,
        began: SystemTime,
    ) -> Result<(), RequestError> {
        let (root, record) = (&self.session.root, &mut self.session.record);
        record.projects = server.projects().await?;
        let now = Definition::scan(root, &record.projects);
        let touched = now.touched_since(began);
        let as_loaded = |(path, hash)| match before.fingerprint.get(&path) {
            Some(earlier) => Some((path, *earlier)),
            None => (!touched.contains(&path)).then_some((path, hash)),
        };
        record.default_scala = Some(server.scala_versions(&record.projects).await?);
        record.epoch = Some(Epoch::of(root, server.settings_folder().await?));
        record.loaded = Some(now.fingerprint.into_iter().filter_map(as_loaded).collect());
        (record.broken, record.survey, record.switched_scala) = (None, None, None);
        record.write(root);
        Ok(())
    }

    pub async fn reboot(&mut self, server: &Server, line: &str) -> Result<(), Halt> {
        self.check_reboot_can_load(server).await?;
        let ours = self.session.own_server.behind(server).inspect(|child| child.forget_output());
        self.send_farewell(server, line).await?;
        self.run.set_waiting("waiting for sbt to come back from `reboot`", self.deadline);
        let deadline = self.deadline.into_iter().chain(after(Some(self.session.config.boot_timeout()))).min();
        while deadline.is_some_and(|deadline| Instant::now() < deadline) && !self.run.is_cancelled() {
            sleep(POLL_INTERVAL).await;
            let announced = discovery::discover(&self.session.root).ok().map(|endpoint| endpoint.announced);
            if announced.is_some_and(|announced| announced != server.endpoint.announced) {
                match self.session.attach().await {
                    Ok(rebooted) => {
                        self.run.note(format!("sbt {} is up again.", rebooted.version));
                        self.session.record = Default::default();
                        self.session.server = Some(rebooted.into());
                        return Ok(());
                    }
                    Err(AttachError::NotRunning) => {}
                    Err(error) => return Err(Halt::not_run(error)),
                }
            }
            if let Some(child) = ours.as_ref().filter(|child| child.tree.exit_status().is_some()) {
                return Err(child.failure(self.run, "sbt exited during the reboot.").await);
            }
            if server.connection.peer.is_some_and(|pid| !crate::process::scan::is_running(pid)) && ours.is_none() {
                return Err(Halt::new(Status::Failed, "sbt exited during the reboot. Its terminal shows why."));
            }
        }
        let status = if self.run.is_cancelled() { Status::Cancelled } else { Status::TimedOut };
        Err(Halt::new(status, "sbt has not come back from the reboot yet. Its terminal may show why."))
    }

    /// A reboot into a broken build ends at a prompt that no client can reach. A new sbt version cannot be tried out.
    async fn check_reboot_can_load(&mut self, server: &Server) -> Result<(), Halt> {
        self.sync_record(server, false).await?;
        let definition = self.scan_definition();
        let is_ours = self.session.own_server.behind(server).is_some();
        if is_ours || self.version_conflict(server).is_some() || self.session.record.staleness(&definition).is_none() {
            return Ok(());
        }
        self.check_load_is_safe(server, &definition)?;
        let (loaded, aside) = self.run_aside(server, &server.dialect.load_commands(""), Kind::Load).await?;
        if loaded {
            return Ok(());
        }
        self.mark_broken();
        aside.show_as_failed_load(self.run).await;
        Err(Halt::new(
            Status::Failed,
            "The build does not load, so a reboot would leave sbt at a prompt. Mend it first.",
        ))
    }

    pub async fn shut_down(&mut self, server: &Server) -> Result<(), Halt> {
        let ours = self.session.own_server.behind(server);
        self.send_farewell(server, server.dialect.shutdown_command()).await?;
        // The next call must not take a dying JVM for a server that is booting.
        for _ in 0..100 {
            let is_up = match server.connection.peer {
                Some(pid) => crate::process::scan::is_running(pid),
                None => other_sbt(&self.session.root).await.is_some(),
            };
            if !is_up || ours.is_some() && discovery::discover(&self.session.root).is_err() {
                self.session.own_server.end().await;
                self.run.note("sbt has shut down.");
                return Ok(());
            }
            sleep(POLL_INTERVAL).await;
        }
        match discovery::discover(&self.session.root) {
            Ok(_) => Err(Halt::new(Status::Failed, "sbt closed the connection but is still running.")),
            Err(_) => Ok(()),
        }
    }

    /// Sends a command that sbt answers by closing the connection.
    async fn send_farewell(&mut self, server: &Server, line: &str) -> Result<(), Halt> {
        let outcome = self.drive(server, line, Kind::Leaving, None).await?.outcome;
        self.run.findings.end_step(outcome != Outcome::Failed).await;
        if !matches!(outcome, Outcome::Disconnected { .. }) {
            return self.judge(outcome).await;
        }
        self.has_started = true;
        (self.session.server, self.project, self.session.record.switched_scala) = (None, None, None);
        Ok(())
    }
}
