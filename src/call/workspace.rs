//! What lasts between the calls to one build: the way to its server, and what we know of that server.

use std::time::SystemTime;

use super::{
    build::{BuildState, Load},
    readiness::Comparison,
};
use crate::{
    digest::FailingTests,
    launch::link::Link,
    log::store,
    project::definition::Definition,
    sbt::{chain::suppressing_reload, client::Client, dialect::Dialect, orphan},
};

/// Other sbt-mcp processes share it. Losing it costs at most a reload, and the `set` and `++` that it would repeat.
const STATE_FILE: &str = "build.json";
const STATE_VERSION: u32 = 4;

pub struct Workspace {
    pub link: Link,
    pub(super) failing_tests: FailingTests,
    build: BuildState,
}

impl Workspace {
    pub fn new(link: Link) -> Self {
        Self { link, failing_tests: FailingTests::default(), build: BuildState::default() }
    }

    pub(super) fn build(&self) -> &BuildState {
        &self.build
    }

    /// The only way to change what we know, so that other processes learn of each change.
    pub(super) fn update(&mut self, change: impl FnOnce(&mut BuildState)) {
        change(&mut self.build);
        self.build.revision += 1;
        let _ = store::replace(&self.link.root, STATE_FILE, STATE_VERSION, &self.build);
    }

    /// Takes over what another process has learnt since. If that is about an earlier server, it only tells what the
    /// restart dropped.
    pub(super) fn read_shared_state(&mut self, announced: SystemTime) {
        let age = |build: &BuildState| (build.server == Some(announced), build.server.is_some(), build.revision);
        let shared = store::read(&self.link.root, STATE_FILE, STATE_VERSION);
        if let Some(shared) = shared.filter(|shared| age(shared) > age(&self.build)) {
            self.build = shared;
        }
    }

    /// Reads the definition that is on disk. It gives up, with a part of it, once `should_stop` says so.
    pub(super) fn compare(&self, should_stop: &dyn Fn() -> bool) -> Comparison {
        let BuildState { projects, globals, load, files, .. } = &self.build;
        let definition = Definition::scan(&self.link.root, projects, globals, should_stop);
        let changed = match load {
            Load::Unseen => definition.fingerprint.doubts(files, &definition.folders),
            Load::Confirmed | Load::Failed => definition.fingerprint.differences(files),
            Load::Sent { .. } | Load::Succeeded => definition.fingerprint.differences_across_load(files),
        };
        Comparison { definition, changed }
    }

    /// Whether we keep sbt from its automatic reload, whose failure prompts on sbt's own terminal. sbt 2 does not
    /// prompt for a client's command.
    pub(super) fn suppresses_reload(&self, client: &Client) -> bool {
        client.dialect == Dialect::Attached && self.auto_reload() != Some(false)
    }

    /// `line` in a form that does not set off that reload.
    pub(super) fn safe_line(&self, client: &Client, line: &str) -> String {
        if self.suppresses_reload(client) { suppressing_reload(line, client.dialect) } else { line.to_owned() }
    }

    /// Whether the build has changed under an sbt that the user expects to reload by itself.
    pub(super) fn owes_reload(&self, client: &Client) -> bool {
        self.auto_reload() == Some(true)
            && self.suppresses_reload(client)
            && !client.is_ours
            && !self.compare(&|| false).changed.is_empty()
    }

    fn auto_reload(&self) -> Option<bool> {
        self.build.survey.as_ref()?.auto_reload
    }

    /// The last thing that we do with an idle server.
    pub async fn leave(&mut self) {
        // A disconnect sets off sbt's automatic reload, whose failure prompts where nobody looks. Ours does not.
        if let Some(client) = self.link.open_client().filter(|client| self.owes_reload(client)) {
            let line = self.safe_line(&client, &client.dialect.load_command(""));
            let files = self.compare(&|| false).definition.fingerprint;
            self.update(|build| build.on_load_sent(files, true));
            orphan::leave_loading(&client.connection, &line, client.dialect).await;
        }
        self.link.shut_down().await;
    }
}
