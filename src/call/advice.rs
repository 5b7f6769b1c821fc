//! Notes that say what a verdict means: a name was mistyped, or sbt is not in its default state.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::timeout;

use super::session::Call;
use crate::{
    digest::nearest,
    sbt::step::{Role, Step, matches},
};

/// Words that sbt accepts where a project's name can stand.
const SCOPES: [&str; 9] =
    ["Compile", "Test", "Runtime", "IntegrationTest", "It", "Global", "ThisBuild", "Zero", "Docker"];
/// The verdict is known, and should not wait long for a hint.
const HINT_LIMIT: Duration = Duration::from_secs(5);

/// Names the suites that a step which ran no test may have meant.
pub(super) async fn suggest_suites(call: &Call<'_>, step: &Step) {
    let patterns = step.suite_patterns();
    if patterns.is_empty() {
        return;
    }
    // An aggregate lists its members' suites too, so a suite's own project is the one with the shortest list.
    let mut homes = BTreeMap::new();
    let lookup = async {
        for project in call.projects() {
            let suites = call.client.suites(&format!("{}/", project.id)).await;
            let rank = (suites.len(), project.base == call.run.root, &project.id);
            for suite in suites {
                homes.entry(suite).and_modify(|home| *home = rank.min(*home)).or_insert(rank);
            }
        }
    };
    let _ = call.unless_stopped(timeout(HINT_LIMIT, lookup)).await;
    let suites = || homes.keys().map(String::as_str);
    let (advice, named) = match patterns.iter().find(|pattern| !suites().any(|suite| matches(pattern, suite))) {
        None => ("Check the project and the test name filter".into(), suites().filter(|s| step.selects(s)).collect()),
        Some(pattern) => match nearest(pattern, suites()) {
            near if near.is_empty() => (format!("No suite matches {pattern}. Some that exist"), suites().collect()),
            near => (format!("No suite matches {pattern}; nearest"), near),
        },
    };
    let named: Vec<_> = named.iter().take(3).map(|suite| format!("{suite} (in {})", homes[*suite].2)).collect();
    if !named.is_empty() {
        call.run.note(format!("{advice}: {}.", named.join(", ")));
    }
}

pub(super) fn explain_failure(call: &Call, step: &Step, had_output: bool) {
    let ids = || call.projects().iter().map(|project| project.id.as_str());
    let mut names: Vec<_> = step.keys.iter().filter_map(|key| Some(key.scope.split_once('/')?.0)).collect();
    if let Role::Navigate(name) = &step.role {
        names.push(name);
    }
    for name in names {
        let near = nearest(name, ids()).join(", ");
        if !near.is_empty() && !SCOPES.contains(&name) && !ids().any(|id| id == name) {
            call.run.note(format!("There is no project {name}; nearest: {near}."));
        }
    }
    if step.line.starts_with("sbt ") {
        call.run.note("Leave out the leading `sbt`: `command` is what one types inside the sbt shell.");
    }
    if !had_output && call.hides_text() {
        call.run.note("sbt gave no reason. On this server a mistyped command is explained only in sbt's own terminal.");
    }
}

pub fn note_server_state(call: &Call) {
    if let Some(version) = call.workspace.build().switched_scala() {
        call.run.note(format!("sbt is on Scala {version}, not the build's default. `reload` goes back."));
    }
    let current = call.projects().iter().find(|project| Some(&project.id) == call.project.as_ref());
    if let Some(project) = current.filter(|project| project.base != call.run.root) {
        call.run.note(format!("sbt's current project is {}, not the root. `project /` goes back.", project.id));
    }
    if call.client.dialect.is_legacy() {
        let version = &call.client.version;
        call.run.note(format!("sbt {version} sends only log messages; println output stays in its terminal."));
    } else if call.hides_text() {
        call.run.note(
            "This sbt keeps println output from its clients, as when started with CI=true. \
             Restart it with -Dsbt.io.virtual=true to get all output.",
        );
    }
}
