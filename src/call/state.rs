//! What we know of one server's loaded build. `apply` is the only way to change it, and does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    path::PathBuf,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use super::note::Note;
use crate::{
    project::Project,
    project::fingerprint::Fingerprint,
    sbt::{disk::Evaluation, survey::Survey},
};

/// Each project's Scala version.
pub type ScalaVersions = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BuildState {
    /// Counts the changes, so that the newer of two processes' copies wins.
    pub revision: u64,
    /// When the server that this is about announced itself.
    pub server: Option<SystemTime>,
    /// The folders of its global settings and plugins.
    pub globals: Vec<PathBuf>,
    pub load: Load,
    pub load_id: Option<String>,
    /// The `set` and `++` commands of ours that are in force.
    pub settings: Vec<Setting>,
    /// What the fields below describe.
    pub evaluation: Option<Evaluation>,
    pub projects: Vec<Project>,
    pub survey: Option<Survey>,
    pub scala: ScalaVersions,
    pub default_scala: DefaultScala,
    /// The URIs of files whose warnings came while compiling ahead, and that no call has reported.
    pub unreported_warnings: BTreeSet<String>,
}

/// Which files sbt's build came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Load {
    /// Someone else loaded it, at some time after this fingerprint.
    Unknown(Fingerprint),
    /// We sent a load and have not seen it end. `settings` are to be sent again after it.
    Loading {
        files: Fingerprint,
        settings: Vec<Setting>,
    },
    Replaying {
        files: Fingerprint,
        left: Vec<Setting>,
    },
    Loaded(Fingerprint),
    /// The load of these files failed, so sbt has an older build.
    Broken(Fingerprint),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DefaultScala {
    Unknown,
    Known(ScalaVersions),
    /// We have only seen the build after a `++` to this version.
    HiddenBy(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub line: String,
    /// The project that was current, which `set` applies to.
    pub project: Option<String>,
}

pub enum Observation {
    /// It read the build's files after `booted`.
    NewServer {
        announced: SystemTime,
        booted: SystemTime,
        globals: Vec<PathBuf>,
    },
    /// sbt has evaluated its settings anew. `by_us` rules out someone else's load.
    Evaluated {
        evaluation: Evaluation,
        projects: Vec<Project>,
        scala: ScalaVersions,
        by_us: bool,
    },
    SameEvaluation(Evaluation),
    /// sbt's log shows a good load that began then.
    LoadLogged(SystemTime),
    Surveyed(Survey),
    SurveyOutdated,
    /// The version that a `++` put in force, if any.
    ScalaInspected(Option<String>),
    LoadSent {
        files: Fingerprint,
        keeps_settings: bool,
    },
    LoadSucceeded,
    LoadFailed(Fingerprint),
    /// These files are the ones in force.
    Confirmed(Fingerprint),
    SettingApplied(Setting),
    /// The next setting that was to be sent again.
    Replayed {
        succeeded: bool,
    },
    SettingsCleared,
    WarnedAhead(BTreeSet<String>),
    WarningsReported(BTreeSet<String>),
}

impl Default for BuildState {
    fn default() -> Self {
        Self {
            revision: 0,
            server: None,
            globals: Vec::new(),
            load: Load::Unknown(Fingerprint::empty(SystemTime::UNIX_EPOCH)),
            load_id: None,
            settings: Vec::new(),
            evaluation: None,
            projects: Vec::new(),
            survey: None,
            scala: ScalaVersions::new(),
            default_scala: DefaultScala::Unknown,
            unreported_warnings: BTreeSet::new(),
        }
    }
}

impl BuildState {
    pub fn apply(&mut self, observation: Observation) -> Option<Note> {
        self.revision += 1;
        let mut dropped = Vec::new();
        match observation {
            Observation::NewServer { announced, booted, globals } => {
                dropped = self.wanted_settings();
                let load = Load::Unknown(Fingerprint::empty(booted));
                *self = Self { revision: self.revision, server: Some(announced), globals, load, ..Self::default() };
            }
            Observation::Evaluated { evaluation, projects, scala, by_us } => {
                // Without an id, anyone else's `set` has to be taken for a load.
                if !by_us && self.load_id.is_none() && self.evaluation.is_some() {
                    dropped = self.on_unseen_load();
                }
                let is_untouched = matches!(self.load, Load::Replaying { .. }) && self.settings.is_empty();
                if is_untouched && self.default_scala == DefaultScala::Unknown {
                    self.default_scala = DefaultScala::Known(scala.clone());
                } else if matches!(self.default_scala, DefaultScala::HiddenBy(_)) {
                    self.default_scala = DefaultScala::Unknown;
                }
                self.evaluation = Some(evaluation);
                self.projects = projects;
                self.scala = scala;
                self.survey = None;
            }
            Observation::SameEvaluation(evaluation) => self.evaluation = Some(evaluation),
            Observation::LoadLogged(began) => {
                if let Load::Unknown(files) | Load::Loaded(files) | Load::Broken(files) = &self.load
                    && began > files.taken
                {
                    self.load = Load::Unknown(Fingerprint { taken: began, ..files.clone() });
                }
            }
            Observation::Surveyed(survey) => {
                if let Some(id) = &survey.load_id
                    && self.load_id.replace(id.clone()).is_some_and(|earlier| earlier != *id)
                {
                    dropped = self.on_unseen_load();
                }
                self.survey = Some(survey);
            }
            Observation::SurveyOutdated => self.survey = None,
            Observation::ScalaInspected(Some(version)) => self.default_scala = DefaultScala::HiddenBy(version),
            Observation::ScalaInspected(None) => self.default_scala = DefaultScala::Known(self.scala.clone()),
            Observation::LoadSent { files, keeps_settings } => {
                let settings = if keeps_settings { self.wanted_settings() } else { Vec::new() };
                self.load = Load::Loading { files, settings };
                self.survey = None;
            }
            Observation::LoadSucceeded => {
                self.on_unseen_load();
                self.load_id = None;
            }
            Observation::LoadFailed(files) => {
                if let Load::Loading { settings, .. } = &self.load
                    && !settings.is_empty()
                {
                    self.settings = settings.clone();
                }
                self.load = Load::Broken(files);
            }
            Observation::Confirmed(files) => self.load = Load::Loaded(files),
            Observation::SettingApplied(setting) => {
                self.settings.retain(|earlier| *earlier != setting || !setting.line.starts_with("++"));
                self.settings.push(setting);
            }
            Observation::Replayed { succeeded } => {
                if let Load::Replaying { left, .. } = &mut self.load {
                    self.settings.extend(left.drain(..1).filter(|_| succeeded));
                }
            }
            Observation::WarnedAhead(files) => self.unreported_warnings.extend(files),
            Observation::WarningsReported(files) => self.unreported_warnings.retain(|file| !files.contains(file)),
            Observation::SettingsCleared => self.settings.clear(),
        }
        (!dropped.is_empty()).then_some(Note::SettingsDropped(dropped))
    }

    /// The Scala version that some project is on, though the build's is another.
    pub fn switched_scala(&self) -> Option<&String> {
        match &self.default_scala {
            DefaultScala::Unknown => None,
            DefaultScala::HiddenBy(version) => Some(version),
            DefaultScala::Known(defaults) => {
                let is_switched =
                    |(id, version): &(&String, &String)| defaults.get(*id).is_some_and(|own| own != *version);
                self.scala.iter().find(is_switched).map(|(_, version)| version)
            }
        }
    }

    /// The version that the build as a whole is on: the one switched to, or else the commonest.
    pub fn scala_in_force(&self) -> &str {
        let projects_on = |version: &&String| self.scala.values().filter(|other| other == version).count();
        let versions: BTreeSet<_> = self.scala.values().collect();
        self.switched_scala().or(versions.into_iter().max_by_key(projects_on)).map_or("", String::as_str)
    }

    /// Those in force, and those that a load or a replay which was cut short still owes.
    fn wanted_settings(&self) -> Vec<Setting> {
        match &self.load {
            Load::Loading { settings, .. } => settings.clone(),
            Load::Replaying { left, .. } => [&self.settings[..], left].concat(),
            _ => self.settings.clone(),
        }
    }

    /// A load has ended well. Returns the settings that it dropped for good, which are none if the load was ours.
    fn on_unseen_load(&mut self) -> Vec<Setting> {
        let wanted = self.wanted_settings();
        let files = self.load.files().clone();
        self.settings.clear();
        self.evaluation = None;
        self.default_scala = DefaultScala::Unknown;
        if let Load::Loading { .. } = mem::replace(&mut self.load, Load::Unknown(files.clone())) {
            self.load = Load::Replaying { files, left: wanted };
            return Vec::new();
        }
        wanted
    }
}

impl Load {
    pub fn files(&self) -> &Fingerprint {
        match self {
            Self::Unknown(files) | Self::Loaded(files) | Self::Broken(files) => files,
            Self::Loading { files, .. } | Self::Replaying { files, .. } => files,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Observation::*, *};

    fn at(seconds: u64) -> Fingerprint {
        Fingerprint::empty(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
    }

    fn switch() -> Vec<Setting> {
        vec![Setting { line: "++2.12.20".into(), project: None }]
    }

    fn surveyed(id: &str) -> Observation {
        Surveyed(Survey { load_id: Some(id.into()), ..Survey::default() })
    }

    #[test]
    fn each_history_ends_in_its_load_and_keeps_or_drops_our_switch() {
        let sent = |keeps_settings| LoadSent { files: at(2), keeps_settings };
        let replaying = |left| Load::Replaying { files: at(2), left };
        let new_server = NewServer { announced: at(9).taken, booted: at(8).taken, globals: vec![] };
        // Each row has the load at the end, whether our `++` is then in force, and whether we said that it is gone.
        let rows = [
            ("someone's set", vec![surveyed("first")], Load::Loaded(at(1)), true, false),
            ("someone's reload", vec![surveyed("second")], Load::Unknown(at(1)), false, true),
            ("a logged one", vec![LoadLogged(at(5).taken), surveyed("second")], Load::Unknown(at(5)), false, true),
            ("a restart", vec![new_server], Load::Unknown(at(8)), false, true),
            ("our reload", vec![sent(true), LoadSucceeded, surveyed("second")], replaying(switch()), false, false),
            (
                "its replay",
                vec![sent(true), LoadSucceeded, Replayed { succeeded: true }],
                replaying(vec![]),
                true,
                false,
            ),
            ("cut short", vec![sent(true), surveyed("second")], replaying(switch()), false, false),
            ("twice", vec![sent(true), LoadSucceeded, sent(true), LoadSucceeded], replaying(switch()), false, false),
            ("the caller's", vec![sent(false), LoadSucceeded], replaying(vec![]), false, false),
            ("a failure", vec![sent(false), LoadFailed(at(3)), surveyed("first")], Load::Broken(at(3)), true, false),
        ];
        for (history, observations, load, is_in_force, is_noted) in rows {
            let mut state = BuildState::default();
            let start = [surveyed("first"), Confirmed(at(1)), SettingApplied(switch().remove(0))];
            let notes = start.into_iter().chain(observations).filter_map(|seen| state.apply(seen)).count();
            assert_eq!((state.load, state.settings == switch(), notes > 0), (load, is_in_force, is_noted), "{history}");
        }
    }
}
