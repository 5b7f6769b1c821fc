//! Makes sure, before a command, that sbt has the build that is on disk, and keeps our record of it true.

use std::{collections::BTreeMap, mem, path::PathBuf, time::SystemTime};

use super::{
    Halt,
    definition::{self, Definition},
    record::{Epoch, Record, SessionSetting},
    server::Server,
    traces::changed_at,
    turn::Turn,
};
use crate::sbt::{command::Plan, connection::RequestError, exec::Kind};

impl Turn<'_> {
    pub async fn prepare(&mut self, server: &Server, plan: &mut Plan) -> Result<(), Halt> {
        if let Some(note) = self.version_conflict(server) {
            return Err(Halt::not_run(note));
        }
        // No exec may come before this: it could set off sbt's own reload, which prompts when it fails.
        self.sync_record(server, false).await?;
        self.ensure_loaded(server).await?;

        // An alias can be redefined without a trace, and we are about to spell it out.
        let record = &self.session.record;
        if record.survey.as_ref().is_none_or(|survey| plan.uses_alias(&survey.aliases)) {
            self.survey(server).await?;
        }
        self.find_current_project(server).await?;
        self.session.own_server.behind(server).inspect(|child| child.forget_output());
        let aliases = self.session.record.survey.as_ref().map(|survey| &survey.aliases);
        aliases.map_or(Ok(()), |aliases| plan.expand(aliases).map_err(Halt::not_run))
    }

    /// A server that was started on another version on purpose, as with `--sbt-version`, is no conflict.
    pub fn version_conflict(&self, server: &Server) -> Option<String> {
        let root = &self.session.root;
        changed_at(&definition::properties_file(root)).filter(|edited| *edited >= server.endpoint.announced)?;
        let declared = definition::declared_version(root).filter(|declared| *declared != server.version)?;
        let running = &server.version;
        Some(format!(
            "project/build.properties now asks for sbt {declared}, but the server is {running}. Send `reboot` first."
        ))
    }

    /// Brings the record up to date, and says whether sbt has evaluated its settings anew. `by_us` rules out a load.
    pub async fn sync_record(&mut self, server: &Server, by_us: bool) -> Result<bool, RequestError> {
        let (root, record, announced) = (&self.session.root, &mut self.session.record, server.endpoint.announced);
        if record.server == Some(announced) && record.is_current(root) {
            return Ok(false);
        }
        let mut dropped = Vec::new();
        if record.server != Some(announced) {
            dropped = mem::replace(record, Record { server: Some(announced), ..Record::default() }).settings;
        }
        if let Some(shared) = Record::read(root, announced).filter(|_| !by_us) {
            *record = shared;
        }
        let is_new = !record.is_current(root) && {
            let epoch = Epoch::of(root, server.settings_folder().await?);
            let before = record.epoch.as_ref();
            let is_new = before.is_none_or(|before| before.folder != epoch.folder);
            let same_load =
                before.is_some_and(|before| before.load_attempt.is_some() && before.load_attempt == epoch.load_attempt);
            if is_new {
                if !by_us && !same_load {
                    (record.loaded, record.default_scala) = (None, None);
                    dropped.append(&mut record.settings);
                }
                (record.projects, record.survey) = (server.projects().await?, None);
                record.switched_scala = switched(record.default_scala.as_ref(), server, record).await?;
            }
            record.epoch = Some(epoch);
            record.write(root);
            is_new
        };
        if !dropped.is_empty() {
            self.run.note(format!(
                "sbt was reloaded or restarted since our last command, which dropped {}.",
                list(&dropped)
            ));
        }
        Ok(is_new)
    }

    async fn ensure_loaded(&mut self, server: &Server) -> Result<(), Halt> {
        let definition = self.scan_definition();
        let (root, record) = (&self.session.root, &mut self.session.record);
        let Some(changed) = record.staleness(&definition) else {
            if record.loaded.is_none() {
                record.loaded = Some(definition.fingerprint);
                record.write(root);
            }
            return Ok(());
        };
        let reason = self.describe(&changed);
        let reloads_anyway = server.dialect.reloads_by_default() || self.may_auto_reload;
        if self.session.config.no_reload && !reloads_anyway {
            self.run.note(format!(
                "{reason}, but this ran on the build as sbt last loaded it (--no-reload). Send `reload`."
            ));
            return Ok(());
        }
        self.check_load_is_safe(server, &definition)?;
        let began = SystemTime::now();
        let (loaded, aside) = self.run_aside(server, &server.dialect.load_commands(""), Kind::Load).await?;
        if !loaded {
            self.mark_broken();
            aside.show_as_failed_load(self.run).await;
            return Err(self.load_failure(server));
        }
        self.mark_loaded(server, definition, began).await?;
        self.renew_wait();
        let repeated = self.repeat_settings(server).await?;
        let cost = match self.session.own_server.behind(server) {
            Some(_) => "",
            None => " A reload drops anyone else's `set` and `++`, and ends a `~` watch in the user's shell.",
        };
        self.run.note(format!("Reloaded the build first: {reason}.{repeated}{cost}"));
        Ok(())
    }

    pub fn scan_definition(&mut self) -> Definition {
        let definition = Definition::scan(&self.session.root, &self.session.record.projects);
        self.may_auto_reload = definition.may_auto_reload();
        definition
    }

    fn describe(&self, changed: &[PathBuf]) -> String {
        let name = |path: &PathBuf| path.strip_prefix(&self.session.root).unwrap_or(path).display().to_string();
        let verb = if self.session.record.loaded.is_some() { "changed" } else { "may have changed" };
        match changed {
            [] => "its last load failed".into(),
            [folder, ..] if folder.is_dir() => "a build file may have been deleted".into(),
            [only] => format!("{} {verb}", name(only)),
            [first, rest @ ..] => format!("{} and {} more {verb}", name(first), rest.len()),
        }
    }

    /// Sends our `set` and `++` commands again, and returns a sentence that says so.
    async fn repeat_settings(&mut self, server: &Server) -> Result<String, Halt> {
        let settings = self.session.record.settings.clone();
        if settings.is_empty() {
            return Ok(String::new());
        }
        // Until all are back in force the build counts as not loaded, in case this call is cut short.
        let loaded = self.session.record.loaded.replace(Default::default());
        self.find_current_project(server).await?;
        for setting in &settings {
            let detour = setting.project.clone().zip(self.project.clone()).filter(|(there, here)| there != here);
            let (mut applied, mut aside) = (true, Default::default());
            if let Some((there, _)) = &detour {
                (applied, aside) = self.run_aside(server, &format!("project {there}"), Kind::Task).await?;
            }
            if applied {
                (applied, aside) = self.run_aside(server, &setting.line, Kind::Task).await?;
            }
            if let Some((_, here)) = &detour {
                self.run_aside(server, &format!("project {here}"), Kind::Task).await?;
            }
            self.sync_record(server, true).await?;
            if !applied {
                self.session.record.settings.retain(|kept| kept != setting);
                self.session.record.write(&self.session.root);
                aside.show_as_failed_load(self.run).await;
                let line = &setting.line;
                return Err(Halt::not_run(format!(
                    "Reloaded the build, but `{line}` fails on it now. Call again to go without."
                )));
            }
        }
        self.session.record.loaded = loaded;
        self.session.record.write(&self.session.root);
        Ok(format!(" Repeated {}.", list(&settings)))
    }
}

/// The Scala version that some project is on, though its default is another.
async fn switched(
    defaults: Option<&BTreeMap<String, String>>,
    server: &Server,
    record: &Record,
) -> Result<Option<String>, RequestError> {
    let Some(defaults) = defaults else { return Ok(None) };
    let mut versions = server.scala_versions(&record.projects).await?.into_iter();
    Ok(versions
        .find(|(project, version)| defaults.get(project).is_some_and(|default| default != version))
        .map(|(_, version)| version))
}

fn list(settings: &[SessionSetting]) -> String {
    settings.iter().map(|setting| format!("`{}`", crate::log::clip(&setting.line, 80))).collect::<Vec<_>>().join(", ")
}
