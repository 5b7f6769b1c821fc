//! Chooses the projects for a command, and checks afterwards that sbt ran them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::{
    git,
    graph::{Graph, Unit},
    references::first_read,
};
use crate::{
    call::{Call, step::Ended, verdict::Verdict},
    log::clip,
    project::root::{checkout, has_extension},
    sbt::{
        description::Description,
        logs::LogLine,
        plan::Plan,
        step::{Key, Step},
    },
    wire::tool::Status,
};

const COMMANDS: [&str; 5] = ["test", "testQuick", "testFull", "compile", "Test/compile"];
const NOT_NARROWABLE: &str = "`changed_since` works with plain `test`, `testQuick`, `testFull`, `compile` and \
    `Test/compile`, and not if the build makes one an alias. Leave it out for anything else.";

/// A command that can be narrowed, and the revision to compare with.
pub struct Narrowing {
    revision: String,
    key: Key,
}

/// The command for some of the projects.
pub struct Selection<'a> {
    pub step: Step,
    narrowing: &'a Narrowing,
    chosen: Vec<String>,
    /// In how many projects the command would run as it was typed.
    total: usize,
}

impl Narrowing {
    pub fn new(plan: &Plan, revision: &str) -> Result<Self, String> {
        match &plan.preview().collect::<Vec<_>>()[..] {
            [Step { keys, arguments, is_bare: true, .. }]
                if arguments.is_empty() && COMMANDS.contains(&keys[0].to_string().as_str()) =>
            {
                Ok(Self { revision: revision.trim().into(), key: keys[0].clone() })
            }
            _ => Err(NOT_NARROWABLE.into()),
        }
    }

    /// `plan` has its aliases spelled out. `None` if it is to run as it is.
    pub async fn select(&self, call: &mut Call<'_>, plan: &Plan) -> Result<Option<Selection<'_>>, Verdict> {
        Self::new(plan, "").ok().filter(|now| now.key == self.key).ok_or(Verdict::unable(NOT_NARROWABLE))?;
        let run = call.run;
        let all_because = |reason: &str| {
            run.note(format!("Ran in all projects, since {reason}."));
            Ok(None)
        };
        let root = run.root.display();
        let no_git =
            format!("`changed_since` needs a git checkout, and {root} is in none. Leave it out to run every project.");
        let checkout = checkout(&run.root).ok_or(Verdict::unable(no_git))?;
        let is_test = self.key.is_test() || !self.key.scope.is_empty();
        let scope = format!("{}/{}/", if is_test { "Test" } else { "Compile" }, self.key.label);

        let folders = call.find_once("source and resource folders", async |call| Ok(folders(call).await)).await?;
        let following = folders.map(|folders| spawn_blocking(|| follow_links(folders)));
        run.set_waiting("listing the changes with git");
        let changed =
            call.unless_stopped(git::changed_since(checkout, &self.revision)).await?.map_err(Verdict::unable)?;
        let (Some(following), Some(typed), Some(projects)) =
            (following, call.describe(&scope).await?, describe_all(call).await?)
        else {
            return all_because("sbt did not describe them all");
        };
        let (inputs, mut units) = call.unless_stopped(following).await?.map_err(Verdict::bug)?;
        let graph = Graph { projects, inputs };

        let definition = call.read_definition()?.definition;
        // A link that leads elsewhere now may be part of the way to any input.
        let is_wide = |file: &&PathBuf| {
            definition.fingerprint.hashes.contains_key(*file) || has_extension(file, "sbt") || file.is_symlink()
        };
        match changed.iter().find(is_wide).map_or(graph.holders(checkout, &changed), Err) {
            Ok(holders) => units.extend(holders),
            Err(file) => {
                let file = file.strip_prefix(&run.root).unwrap_or(file).display();
                return all_because(&format!("{file} has changed, which is no plain source or resource"));
            }
        }
        let units = graph.with_dependants(units);
        let is_reached = |id: &String| units.iter().any(|unit| unit.project == *id);
        let reached: Vec<_> = call.projects().iter().filter(|project| is_reached(&project.id)).collect();
        if let Some(read) = first_read(&definition.code, &run.root, call.projects(), &reached, &changed) {
            return all_because(&format!(
                "the changes reach {}, which the build may use other than by `dependsOn`",
                read.id
            ));
        }

        let chosen: Vec<_> = typed.iter().filter(|project| units.contains(&Unit::new(&project.id, is_test))).collect();
        if chosen.is_empty() {
            let status = if self.key.is_test() { Status::NoTestsRan } else { Status::NotRun };
            let note = format!(
                "No change since {} reaches any project. Leave out `changed_since` to run them all.",
                self.revision
            );
            return Err(Verdict::new(status, note));
        } else if chosen.len() == typed.len() {
            return all_because("the changes reach them all");
        }
        // `all` runs them side by side, and goes on past a failure.
        let mut line = "all".to_owned();
        for project in &chosen {
            // In sbt 1 a key with the task axis `run` does not aggregate. sbt 2 would drop such a key without a word.
            let alone = if project.is_aggregate && !call.client.dialect.is_two() { "run/" } else { "" };
            line += &format!(" {}/{}/{alone}{}", project.id, if is_test { "Test" } else { "Compile" }, self.key.label);
        }
        let chosen = chosen.iter().map(|project| project.id.clone()).collect();
        Ok(Some(Selection {
            step: Step::parse(&line, call.client.dialect),
            narrowing: self,
            chosen,
            total: typed.len(),
        }))
    }
}

impl Selection<'_> {
    /// Says in which projects sbt ran the step. `false` if it passed with no proof that those were all that we chose,
    /// so that the command is still to run as it was typed.
    pub fn has_run(&self, call: &Call, ended: &Ended) -> bool {
        let mut ran = BTreeSet::new();
        for line in ended.log.iter().flat_map(|log| log.lines()) {
            let LogLine::Evaluating(keys) = line else { continue };
            for key in keys.iter().filter(|key| key.label == self.narrowing.key.label) {
                // sbt leaves out the current project.
                ran.extend(key.split_scope(call.projects()).0.or(call.project.as_deref()).map(String::from));
            }
        }
        if ended.result.is_ok() && !self.chosen.iter().all(|project| ran.contains(project)) {
            call.run
                .note("Ran again in all projects, since sbt did not show that it ran those that the changes reach.");
            return false;
        }
        if !ran.is_empty() {
            let others = self.total.saturating_sub(ran.len());
            let ran = clip(&Vec::from_iter(ran).join(", "), 400);
            let revision = &self.narrowing.revision;
            call.run.note(format!(
                "Ran in the projects that changes since {revision} reach: {ran}. Other projects, left out: {others}."
            ));
        }
        true
    }
}

async fn describe_all(call: &mut Call<'_>) -> Result<Option<BTreeMap<String, Description>>, Verdict> {
    let mut described = BTreeMap::new();
    // The root comes first, since the question aggregates.
    let mut projects = call.projects().to_vec();
    projects.sort_by_key(|project| project.base != call.run.root);
    for project in projects {
        if !described.contains_key(&project.id) {
            let Some(found) = call.describe(&format!("{}/", project.id)).await? else { return Ok(None) };
            described.extend(found.into_iter().map(|description| (description.id.clone(), description)));
        }
    }
    Ok(Some(described))
}

/// `None` unless sbt gives them all.
async fn folders(call: &Call<'_>) -> Option<Vec<(PathBuf, Unit)>> {
    let mut folders = Vec::new();
    for project in call.projects() {
        for (configuration, is_test) in [("Compile", false), ("Test", true)] {
            let keys = ["unmanagedSourceDirectories", "unmanagedResourceDirectories"];
            for reply in keys.map(|key| call.client.folders(&project.id, configuration, key)) {
                folders.extend(reply.await?.into_iter().map(|folder| (folder, Unit::new(&project.id, is_test))));
            }
        }
    }
    Some(folders)
}

/// Adds what the folders reach through links. Also returns the units with a link that leads nowhere, since the change
/// may be that its target has gone.
fn follow_links(folders: Vec<(PathBuf, Unit)>) -> (Vec<(PathBuf, Unit)>, BTreeSet<Unit>) {
    let mut inputs = folders.clone();
    let mut broken = BTreeSet::new();
    for (folder, unit) in folders {
        if folder.ancestors().find(|above| above.symlink_metadata().is_ok()).is_some_and(|above| !above.exists()) {
            broken.insert(unit.clone());
        }
        for entry in WalkDir::new(&folder).follow_links(true) {
            match entry {
                Ok(entry) if entry.depth() == 0 || entry.path_is_symlink() => {
                    inputs.extend(entry.path().canonicalize().map(|target| (target, unit.clone())));
                }
                Err(error) if error.depth() > 0 => drop(broken.insert(unit.clone())),
                _ => {}
            }
        }
    }
    (inputs, broken)
}
