//! What we know of one server's loaded build, and how each event changes that. No I/O.

use std::{collections::BTreeMap, mem::take, path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize};

use crate::{
    project::{Project, fingerprint::Fingerprint},
    sbt::survey::Survey,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BuildState {
    /// Counts the changes, so that the newer of two processes' copies wins.
    pub revision: u64,
    /// When the server that this is about announced itself.
    pub server: Option<SystemTime>,
    /// The folders of its global settings and plugins.
    pub globals: Vec<PathBuf>,

    pub load: Load,
    /// The definition that `load` is about.
    pub files: Fingerprint,
    pub load_id: Option<String>,

    /// The `set` and `++` commands of ours that are in force.
    pub settings: Vec<Setting>,
    /// Those that a reload of ours has dropped, and that are to be sent again.
    pub owed: Vec<Setting>,
    /// The first of `owed` has been sent, and we have not seen how it ended.
    pub is_repeating: bool,
    /// Those that someone else's reload has dropped, until a result has said so.
    pub lost: Vec<Setting>,

    /// The evaluation of the settings that the fields below describe.
    pub evaluation: Option<PathBuf>,
    pub projects: Vec<Project>,
    pub survey: Option<Survey>,
    pub default_scala: DefaultScala,
}

/// How sbt's latest load went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Load {
    /// Someone else loaded the build, at some time after `files` was taken.
    #[default]
    Unseen,
    /// We sent a load, and have not seen it end.
    Sent { keeps_settings: bool },
    /// `files` are from just before it, and so lack those of any project that it added.
    Succeeded,
    /// `files` are exactly those in force.
    Confirmed,
    /// sbt has an older build.
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum DefaultScala {
    #[default]
    Unknown,
    /// By project.
    Known(BTreeMap<String, String>),
    /// We have only seen the build after a `++` to this version.
    HiddenBy(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub line: String,
    /// The project that was current, which `set` applies to.
    pub project: Option<String>,
}

impl BuildState {
    /// The server read the build's files after `booted`.
    pub fn on_new_server(&mut self, announced: SystemTime, booted: SystemTime, globals: Vec<PathBuf>) {
        let Self { revision, lost, settings, owed, .. } = take(self);
        let lost = [lost, settings, owed].concat();
        let files = Fingerprint::empty(booted);
        *self = Self { revision, server: Some(announced), globals, files, lost, ..Self::default() };
    }

    /// sbt has evaluated its settings anew. `logged_load` is when a good load began, if sbt's log shows one.
    pub fn on_evaluation(
        &mut self,
        evaluation: Option<PathBuf>,
        projects: Vec<Project>,
        logged_load: Option<SystemTime>,
    ) {
        if self.is_repeating {
            self.on_repeated(true);
        }
        self.evaluation = evaluation;
        self.projects = projects;
        self.survey = None;
        if self.load == Load::Succeeded && self.settings.is_empty() && self.default_scala == DefaultScala::Unknown {
            self.on_scala_inspected(None);
        } else if let DefaultScala::HiddenBy(_) = self.default_scala {
            self.default_scala = DefaultScala::Unknown;
        }
        let is_ours = matches!(self.load, Load::Sent { .. } | Load::Succeeded);
        if let Some(began) = logged_load.filter(|began| *began > self.files.taken && !is_ours) {
            self.load = Load::Unseen;
            self.files.taken = began;
        }
    }

    pub fn on_survey(&mut self, survey: Survey) {
        if self.load_id.is_some() && survey.load_id.is_some() && self.load_id != survey.load_id {
            self.on_good_load();
        }
        self.load_id = survey.load_id.clone().or(self.load_id.take());
        self.survey = Some(survey);
    }

    /// `switched` is the version that a `++` has put in force, if any.
    pub fn on_scala_inspected(&mut self, switched: Option<String>) {
        let versions = self.projects.iter().map(|project| (project.id.clone(), project.scala.clone()));
        self.default_scala = switched.map_or(DefaultScala::Known(versions.collect()), DefaultScala::HiddenBy);
    }

    pub fn on_load_sent(&mut self, files: Fingerprint, keeps_settings: bool) {
        self.load = Load::Sent { keeps_settings };
        self.files = files;
        // If we never see its end, the next survey tells.
        self.survey = None;
    }

    /// A load has ended well, whoever sent it.
    pub fn on_good_load(&mut self) {
        let dropped = [take(&mut self.settings), take(&mut self.owed)].concat();
        match self.load {
            Load::Sent { keeps_settings: true } => self.owed = dropped,
            Load::Sent { keeps_settings: false } => {}
            _ => self.lost.extend(dropped),
        }
        self.load = if let Load::Sent { .. } = self.load { Load::Succeeded } else { Load::Unseen };
        self.load_id = None;
        self.evaluation = None;
        self.default_scala = DefaultScala::Unknown;
    }

    pub fn on_setting(&mut self, setting: Setting) {
        self.settings.retain(|earlier| *earlier != setting || !setting.line.starts_with("++"));
        self.settings.push(setting);
    }

    /// The first of `owed` has been sent again.
    pub fn on_repeated(&mut self, succeeded: bool) {
        self.is_repeating = false;
        if !self.owed.is_empty() {
            let setting = self.owed.remove(0);
            self.settings.extend(succeeded.then_some(setting));
        }
    }

    /// The Scala version that some project is on, though the build's is another.
    pub fn switched_scala(&self) -> Option<&String> {
        match &self.default_scala {
            DefaultScala::Unknown => None,
            DefaultScala::HiddenBy(version) => Some(version),
            DefaultScala::Known(defaults) => {
                let is_switched =
                    |project: &&Project| defaults.get(&project.id).is_some_and(|own| *own != project.scala);
                Some(&self.projects.iter().find(is_switched)?.scala)
            }
        }
    }

    /// The version that the build as a whole is on: the one switched to, or else the commonest.
    pub fn scala_in_force(&self) -> String {
        let versions = || self.projects.iter().map(|project| &project.scala);
        let commonest = versions().max_by_key(|version| versions().filter(|other| other == version).count());
        self.switched_scala().or(commonest).cloned().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn happen(state: &mut BuildState, event: &str) {
        match event {
            "first" | "second" => state.on_survey(Survey { load_id: Some(event.into()), ..Survey::default() }),
            "logged" => state.on_evaluation(None, Vec::new(), Some(at(5))),
            "evaluated" => state.on_evaluation(None, Vec::new(), None),
            "restart" => state.on_new_server(at(9), at(8), Vec::new()),
            "ours" | "callers" => state.on_load_sent(Fingerprint::empty(at(2)), event == "ours"),
            "good" => state.on_good_load(),
            "bad" => state.load = Load::Failed,
            "repeating" => state.is_repeating = true,
            "repeated" => state.on_repeated(true),
            _ => panic!("{event}"),
        }
    }

    #[test]
    fn each_history_ends_in_its_load_and_keeps_owes_or_loses_our_switch() {
        for (history, load, taken, switch) in [
            ("evaluated first", Load::Confirmed, 1, "in force"),
            ("evaluated second", Load::Unseen, 1, "lost"),
            ("logged second", Load::Unseen, 5, "lost"),
            ("restart", Load::Unseen, 8, "lost"),
            ("ours good second", Load::Succeeded, 2, "owed"),
            ("ours good repeating repeated", Load::Succeeded, 2, "in force"),
            // The process that sent the load, or the switch, has gone before its end.
            ("ours logged second", Load::Succeeded, 2, "owed"),
            ("ours good repeating evaluated", Load::Succeeded, 2, "in force"),
            ("ours good ours good", Load::Succeeded, 2, "owed"),
            ("callers good", Load::Succeeded, 2, ""),
            ("callers bad first", Load::Failed, 2, "in force"),
        ] {
            let mut state =
                BuildState { load: Load::Confirmed, files: Fingerprint::empty(at(1)), ..Default::default() };
            happen(&mut state, "first");
            state.on_setting(Setting { line: "++2.12.20".into(), project: None });
            history.split(' ').for_each(|event| happen(&mut state, event));
            let lists = [(&state.settings, "in force"), (&state.owed, "owed"), (&state.lost, "lost")];
            let places: String = lists.iter().flat_map(|(list, name)| list.iter().map(|_| *name)).collect();
            assert_eq!((state.load, state.files.taken, &*places), (load, at(taken), switch), "{history}");
        }
    }
}
