//! Notes that say what a verdict means: a name was mistyped, or sbt is not in its default state.

use std::{collections::BTreeMap, time::Duration};

use super::{Call, note::Note};
use crate::{
    digest::nearest,
    sbt::{
        client::Client,
        command::{self, Step, TestTask},
    },
};

/// Words that sbt accepts where a project's name can stand.
const SCOPES: [&str; 9] =
    ["Compile", "Test", "Runtime", "IntegrationTest", "It", "Global", "ThisBuild", "Zero", "Docker"];
/// The verdict is known, and should not wait long for a hint.
const HINT_LIMIT: Duration = Duration::from_secs(5);

/// A sentence on the suites that a task which ran no test may have meant.
pub async fn suite_hint(call: &Call<'_>, client: &Client, task: Option<&TestTask>) -> String {
    let Some(task) = task.filter(|task| task.included().next().is_some()) else { return String::new() };
    // An aggregate lists its members' suites too, so a suite's own project is the one with the shortest list.
    let mut homes: BTreeMap<String, (usize, &str)> = BTreeMap::new();
    let asked = command::project_names(&task.key);
    let mut ids: Vec<_> = call.workspace.state().projects.iter().map(|project| &project.id).collect();
    ids.sort_by_key(|id| !asked.contains(id));
    let lookup = async {
        for id in ids {
            let names = client.suites(&format!("{id}/")).await;
            let is_root = call.workspace.state().projects.iter().any(|p| p.id == *id && p.base == call.run.root);
            let rank = (2 * names.len() + usize::from(is_root), id.as_str());
            for name in names {
                homes.entry(name).and_modify(|home| *home = rank.min(*home)).or_insert(rank);
            }
        }
    };
    let _ = call.driver.within(HINT_LIMIT, lookup).await;

    let names = || homes.keys().map(String::as_str);
    let locate = |chosen: Vec<&str>| {
        chosen.iter().take(3).map(|name| format!("{name} (in {})", homes[*name].1)).collect::<Vec<_>>().join(", ")
    };
    let unknown = task.included().find(|pattern| !names().any(|name| command::matches(pattern, name)));
    match unknown.map(|pattern| (pattern, nearest(pattern, names()))) {
        _ if homes.is_empty() => String::new(),
        Some((pattern, near)) if !near.is_empty() => format!(" No suite matches {pattern}; nearest: {}.", locate(near)),
        Some((pattern, _)) => format!(" No suite matches {pattern}. Some that exist: {}.", locate(names().collect())),
        None => {
            let matching = names().filter(|name| task.included().any(|pattern| command::matches(pattern, name)));
            format!(" Check the project and the test name filter: {}.", locate(matching.collect()))
        }
    }
}

pub fn explain_failure(call: &Call, client: &Client, step: &Step, had_output: bool) {
    let ids = || call.workspace.state().projects.iter().map(|project| project.id.as_str());
    for name in command::project_names(&step.line) {
        let near = nearest(&name, ids()).join(", ");
        if !near.is_empty() && !SCOPES.contains(&&*name) && !ids().any(|id| id == name) {
            call.run.note(Note::NoSuchProject(name, near));
        }
    }
    if step.line.starts_with("sbt ") {
        call.run.note(Note::LeadingSbt);
    }
    if !had_output && hides_text(call, client) {
        call.run.note(Note::NoReason);
    }
}

pub fn note_server_state(call: &Call, client: &Client) {
    let state = call.workspace.state();
    if let Some(version) = state.switched_scala() {
        call.run.note(Note::OtherScala(version.clone()));
    }
    let is_root = |id: &String| state.projects.iter().any(|project| project.id == *id && project.base == call.run.root);
    if let Some(project) = call.project.clone().filter(|id| !is_root(id)) {
        call.run.note(Note::OtherProject(project));
    }
    if !client.dialect.has_console() {
        call.run.note(Note::OnlyLogs(client.version.clone()));
    } else if hides_text(call, client) {
        call.run.note(Note::HidesText);
    }
}

fn hides_text(call: &Call, client: &Client) -> bool {
    !client.dialect.has_console() || call.workspace.state().survey.as_ref().is_some_and(|survey| survey.hides_text)
}
