//! What lasts between the calls to one build: the way to its server, and what we know of that server.

use std::{path::Path, sync::Arc, time::SystemTime};

use super::{
    ahead::Ahead,
    note::Note,
    outline::Outline,
    program::Program,
    readiness::{DiskFacts, may_auto_reload},
    state::{BuildState, Load, Observation},
};
use crate::{
    config::Config,
    jvm::evaluator::Evaluator,
    launch::{Link, OwnServer},
    log::store,
    project::definition::Definition,
    sbt::{client::Client, command::suppressing_reload, orphan},
};

/// Other sbt-mcp processes share it. Losing it costs at most a reload and the replay of `set` and `++`.
const STATE_FILE: &str = "build.json";
const STATE_VERSION: u32 = 3;

pub struct Workspace {
    pub(super) link: Link,
    state: BuildState,
    pub(super) outline: Outline,
    pub ahead: Ahead,
    /// The program that the last call left running, for the build's task to take.
    pub started: Option<Program>,
    /// It is kept, because a cold compiler takes seconds.
    pub(super) evaluator: Option<Evaluator>,
    pub(super) failing: crate::digest::FailingTests,
    /// The id of our latest exec, and sbt's current project after it.
    pub(super) last_seen: Option<(String, String)>,
}

impl Workspace {
    pub fn new(root: &Path, config: Arc<Config>, own: OwnServer) -> Self {
        Self {
            link: Link::new(root, config, own),
            state: BuildState::default(),
            outline: Outline::default(),
            ahead: Ahead::default(),
            started: None,
            evaluator: None,
            failing: Default::default(),
            last_seen: None,
        }
    }

    pub(super) fn state(&self) -> &BuildState {
        &self.state
    }

    pub(super) fn apply(&mut self, observation: Observation) -> Option<Note> {
        let note = self.state.apply(observation);
        let _ = store::replace(&self.link.root, STATE_FILE, STATE_VERSION, &self.state);
        note
    }

    /// Takes over what another process has learnt since. If that is about an earlier server, it only tells what the
    /// restart dropped.
    pub(super) fn read_shared_state(&mut self, announced: SystemTime) {
        let age = |state: &BuildState| (state.server == Some(announced), state.server.is_some(), state.revision);
        let shared = store::read(&self.link.root, STATE_FILE, STATE_VERSION);
        if let Some(shared) = shared.filter(|shared| age(shared) > age(&self.state)) {
            self.state = shared;
        }
    }

    pub(super) fn scan(&self) -> (Definition, DiskFacts) {
        let bases: Vec<_> = self.state.projects.iter().map(|project| project.base.as_path()).collect();
        let definition = Definition::scan(&self.link.root, &bases, &self.state.globals);
        let changed = match &self.state.load {
            Load::Unknown(known) => definition.doubts(known),
            Load::Loaded(files) | Load::Broken(files) => definition.differences(files),
            Load::Loading { files, .. } | Load::Replaying { files, .. } => definition.differences_across_load(files),
        };
        let facts = DiskFacts { changed, mentions_auto_reload: definition.code.contains("ReloadOnSourceChanges") };
        (definition, facts)
    }

    pub(super) fn suppresses_reload(&self, client: &Client) -> bool {
        client.dialect.can_suppress_reload() && may_auto_reload(&self.state, client.dialect, false)
    }

    /// `line` in a form that does not set off sbt's automatic reload.
    pub(super) fn safe_line(&self, client: &Client, line: &str) -> String {
        if self.suppresses_reload(client) { suppressing_reload(line, client.dialect) } else { line.to_owned() }
    }

    /// Whether the build has changed under an sbt that the user expects to reload by itself.
    pub(super) fn owes_reload(&self, client: &Client) -> bool {
        let auto_reloads = self.state.survey.as_ref().is_some_and(|survey| survey.auto_reload == Some(true));
        auto_reloads && !client.is_ours && client.dialect.can_suppress_reload() && !self.scan().1.changed.is_empty()
    }

    /// Lets go of what only serves an assistant at work.
    pub fn rest(&mut self) {
        self.ahead = Ahead::default();
        self.evaluator = None;
    }

    pub(super) async fn end_evaluator(&mut self) {
        if let Some(evaluator) = self.evaluator.take() {
            evaluator.child.tree.kill().await;
        }
    }

    /// The last thing that we do with an idle server.
    pub async fn leave(&mut self) {
        self.end_evaluator().await;
        // A disconnect sets off sbt's automatic reload, whose failure prompts where nobody looks. Ours does not.
        if let Some(client) = self.link.open_client().filter(|client| self.owes_reload(client)) {
            let line = self.safe_line(&client, &client.dialect.load_command(""));
            self.apply(Observation::LoadSent { files: self.scan().0.fingerprint, keeps_settings: true });
            orphan::leave_loading(&client, line).await;
        }
        self.link.shut_down().await;
    }
}
