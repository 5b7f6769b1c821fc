//! Compiling ahead: what is due, and when. `work` does it.
//!
//! It goes one unit at a time, since sbt shows no one who waits and a compile can take long to heed a cancel.

mod work;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

pub use self::work::{Arrival, work};
use crate::{
    clock::until,
    log::store,
    project::Project,
    project::{
        graph::{Graph, Part, Unit},
        watcher::Watcher,
    },
    sbt::command::{Step, TaskCall},
};

/// The file with the latest `Event`, which `watch` and `doctor` read.
const EVENT_FILE: &str = "ahead.json";
const EVENT_VERSION: u32 = 1;
/// An assistant's edits come in bursts, with shorter gaps than this.
const QUIET: Duration = Duration::from_millis(250);
/// Tasks that compile.
const COMPILING: [&str; 9] =
    ["compile", "test", "testOnly", "testQuick", "testFull", "run", "runMain", "fullClasspath", "fullClasspathAsJars"];

#[derive(Default)]
pub struct Ahead {
    watcher: Option<Watcher>,
    /// What calls have compiled, the latest first.
    compiled: Vec<Unit>,
    /// What edits have reached, and has not been compiled since.
    dirty: BTreeSet<Unit>,
    /// When there is something to do, even with no new edit.
    retry: Option<Instant>,
    /// The load for which it has turned itself off.
    off_for: Option<Option<String>>,
    /// The units whose compile is known not to write sources, and the evaluation for which that holds.
    harmless: (Option<PathBuf>, BTreeSet<Unit>),
    /// How many compiles in a row an edit has cut short.
    disturbances: u32,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub time: std::time::SystemTime,
    pub text: String,
    pub is_off: bool,
}

pub fn last_event(root: &Path) -> Option<Event> {
    store::read(root, EVENT_FILE, EVENT_VERSION)
}

impl Ahead {
    /// Completes when `work` has something to do. It never uses the disk.
    pub async fn due(&self) {
        let Some(watcher) = &self.watcher else { return until(self.retry).await };
        let mut edits = watcher.subscribe();
        loop {
            let due = {
                let edits = edits.borrow_and_update();
                let quiet = edits.latest.map(|latest| latest + QUIET);
                if edits.paths.is_empty() { self.retry } else { quiet }
            };
            tokio::select! {
                () = until(due) => return,
                _ = edits.changed() => {}
            }
        }
    }

    /// A call that compiles does the work for the edits so far, or as much of it as is wanted.
    pub fn yield_to(&mut self, step: &Step) {
        self.disturbances = 0;
        if wants(step, &[]).is_some() {
            self.dirty.clear();
            self.watcher.iter().for_each(|watcher| drop(watcher.take()));
        }
    }

    /// Takes the keys that a call's command evaluated, such as `core / Test / testOnly`.
    pub fn note_compiled(&mut self, keys: &str, current_project: &str) {
        for key in keys.split(", ") {
            let axes: Vec<_> = key.split(" / ").collect();
            let (project, configuration) = match axes[..] {
                [configuration @ ("Compile" | "Runtime" | "Test"), _, ..] => (current_project, configuration),
                [project, configuration @ ("Compile" | "Runtime" | "Test"), _, ..] => (project, configuration),
                _ => continue,
            };
            if axes.last().is_some_and(|task| COMPILING.contains(task)) {
                let unit = Unit::new(project, if configuration == "Test" { Part::Test } else { Part::Main });
                self.compiled.retain(|earlier| *earlier != unit);
                self.compiled.insert(0, unit);
                // New source folders may have appeared, but looking must not hold up a call that follows at once.
                self.retry = Some(Instant::now() + if self.watcher.is_some() { QUIET } else { Duration::ZERO });
            }
        }
    }

    /// Marks what the edits so far reach. `None` if nothing is watched.
    fn take_edits(&mut self, graph: &Graph) -> Option<()> {
        let edits = self.watcher.as_ref()?.take();
        self.dirty.extend(graph.reach(edits.iter().flat_map(|path| graph.holders(path)).collect()));
        Some(())
    }

    /// The next unit to compile: those of the latest call come first, each after what it needs.
    fn next_unit(&mut self, graph: &Graph) -> Option<Unit> {
        self.take_edits(graph)?;
        graph.with_needs(self.compiled.clone()).into_iter().find(|unit| self.dirty.contains(unit))
    }
}

/// If the step compiles, the units that it does. With no project named, those may be any.
fn wants(step: &Step, projects: &[Project]) -> Option<Vec<Unit>> {
    let key = TaskCall::of(step.line.split(';').next()?)?.key;
    let axes: Vec<_> = key.split(['/', ':']).collect();
    let task = axes.last().filter(|task| COMPILING.contains(task))?;
    let is_test = task.starts_with("test") || axes.iter().rev().skip(1).any(|axis| axis.eq_ignore_ascii_case("test"));
    let named = projects.iter().find(|project| axes.len() > 1 && project.id == axes[0]);
    let projects = named.map_or(projects, std::slice::from_ref);
    Some(projects.iter().map(|project| Unit::new(&project.id, if is_test { Part::Test } else { Part::Main })).collect())
}
