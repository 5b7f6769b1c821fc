//! Compiles what edits have reached while sbt is idle, and stops for anything that matters more.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{EVENT_FILE, EVENT_VERSION, Event, wants};
use crate::{
    call::{
        Workspace,
        driver::ask_quietly,
        state::{Load, Observation},
    },
    clock::{after, until},
    files::changed_at,
    log::{clip, store},
    project::{
        graph::{Graph, Part, Unit},
        watcher::{WatchError, Watcher},
    },
    sbt::{
        client::Client,
        command::Step,
        exec::{Action, CANCEL_GRACE, Kind, Outcome, Request, Stop},
        survey,
    },
};

/// How soon to look again when sbt is busy or the build has changed.
const RETRY: Duration = Duration::from_secs(1);
const SETTLE_LIMIT: Duration = Duration::from_millis(100);
const TURN_LIMIT: Duration = Duration::from_secs(1);
const COMPILE_LIMIT: Duration = Duration::from_secs(600);
/// From a cancel until the compile counts as endless. A large file has taken 15 s to heed one.
const STOP_LIMIT: Duration = Duration::from_secs(30);
const QUESTION_LIMIT: Duration = Duration::from_secs(60);
const OTHER_CALLS_POLL: Duration = Duration::from_millis(50);
/// A build that writes a source at each compile would keep this going for ever.
const MAX_DISTURBANCES: u32 = 10;

const REWRITING_SETTINGS: [&str; 4] =
    ["scalafmtOnCompile", "scalafixOnCompile", "javafmtOnCompile", "scalariformAutoformat"];
const REWRITING_OPTIONS: [&str; 2] = ["-rewrite", "-quickfix"];
const REWRITING_PLUGINS: [&str; 3] = ["AutomateHeaderPlugin", "AutomateScalafmtPlugin", "AutomateJavaFormatterPlugin"];
/// These always hook into a compile, and do nothing there unless one of the settings above is on.
const CHECKED_PLUGINS: [&str; 3] = ["ScalafmtPlugin", "ScalafixPlugin", "JavaFormatterPlugin"];

/// What the build's task has in its queue.
#[derive(Default)]
pub enum Arrival {
    #[default]
    None,
    /// A call's first step, or `None` when no call is left that waited, or we exit.
    Call(Option<Step>),
}

/// Why it ends with work left.
enum Pause {
    /// Something else has sbt, or the build is not as sbt loaded it.
    Later,
    /// There is a new edit, which makes it due again.
    Edited(Unit),
    Off(String),
}

struct Session<'a> {
    workspace: &'a mut Workspace,
    client: Arc<Client>,
    arrivals: watch::Receiver<Arrival>,
    /// Set when the user's sbt goes on with a compile that was cancelled.
    is_stuck: watch::Sender<bool>,
    /// Each unit, and whether it compiled.
    done: Vec<(Unit, bool)>,
}

pub async fn work(workspace: &mut Workspace, arrivals: watch::Receiver<Arrival>, is_stuck: watch::Sender<bool>) {
    workspace.ahead.retry = None;
    let is_off = workspace.ahead.off_for.as_ref() == Some(&workspace.state().load_id);
    let Some(client) = workspace.link.open_client().filter(|client| client.dialect.has_console() && !is_off) else {
        workspace.ahead.watcher = None;
        return;
    };
    let began = Instant::now();
    let mut session = Session { workspace, client, arrivals, is_stuck, done: Vec::new() };
    let mut result = session.compile_all().await;
    if let Err(Pause::Edited(unit)) = &result {
        result = session.check_disturbance(&unit.clone()).await;
    }
    let Session { workspace, done, .. } = session;
    let text = match result {
        Err(Pause::Off(reason)) => {
            workspace.ahead.off_for = Some(workspace.state().load_id.clone());
            workspace.ahead.watcher = None;
            format!("Compiling ahead is off: {reason}.")
        }
        _ => {
            if result.is_err() {
                workspace.ahead.take_edits(&workspace.outline.graph);
            }
            workspace.ahead.retry = after(result.is_err().then_some(RETRY));
            let Some((_, succeeded)) = done.last() else { return };
            let units: Vec<_> = done.iter().map(|(unit, _)| unit.to_string()).collect();
            let errors = if *succeeded { "" } else { ", the last with errors" };
            format!(
                "Compiled ahead in {:.1} s: {}{errors}.",
                began.elapsed().as_secs_f64(),
                clip(&units.join(", "), 200)
            )
        }
    };
    let event = Event { time: SystemTime::now(), text, is_off: workspace.ahead.watcher.is_none() };
    let _ = store::replace(&workspace.link.root, EVENT_FILE, EVENT_VERSION, &event);
}

impl Session<'_> {
    async fn compile_all(&mut self) -> Result<(), Pause> {
        let lock = store::create(&self.workspace.link.root, "ahead.lock").map_err(|_| Pause::Later)?;
        let graph = self.watch_sources().await?;
        while let Some(unit) = self.workspace.ahead.next_unit(&graph) {
            lock.try_lock().map_err(|_| Pause::Later)?;
            self.check_harmless(&graph, &unit).await?;
            self.check_free().await?;
            let succeeded = self.compile(&graph, &unit).await?;
            self.workspace.ahead.disturbances = 0;
            // What needs a unit with errors would only compile it again.
            let settled = if succeeded { BTreeSet::from([unit.clone()]) } else { graph.reach([unit.clone()].into()) };
            self.workspace.ahead.dirty.retain(|unit| !settled.contains(unit));
            self.done.push((unit, succeeded));
            if !succeeded {
                break;
            }
        }
        Ok(())
    }

    async fn watch_sources(&mut self) -> Result<Graph, Pause> {
        self.check_free().await?;
        let (root, state) = (self.workspace.link.root.clone(), self.workspace.state().clone());
        let mut outline = std::mem::take(&mut self.workspace.outline);
        outline.update(&root, &state);
        let client = self.client.clone();
        let mut was_free = true;
        let ask = async |line: String| {
            let lines = self.ask(&line).await;
            was_free = lines.is_ok();
            lines.ok()
        };
        let graph = outline.complete(&root, &state, &client, ask).await.cloned();
        self.workspace.outline = outline;
        let graph = graph.ok_or(if was_free {
            Pause::Off("sbt does not list the projects' folders".into())
        } else {
            Pause::Later
        })?;

        let off = |error: WatchError| Pause::Off(error.to_string());
        let watcher = match self.workspace.ahead.watcher.take() {
            Some(watcher) => watcher,
            None => Watcher::new().map_err(off)?,
        };
        let folders = graph.nodes.values().flat_map(|node| node.folders.iter().flatten());
        let sources = folders.filter(|folder| folder.has_sources).map(|folder| folder.path.as_path());
        self.workspace.ahead.watcher.insert(watcher).add(sources).map_err(off)?;
        Ok(graph)
    }

    /// No call waits, sbt is at its prompt and so in no `~` watch, and it has the build that is on disk.
    async fn check_free(&mut self) -> Result<(), Pause> {
        // sbt's log shows its prompt only a moment after its reply.
        let is_at_prompt = || self.client.logs.last_command_ended(SystemTime::UNIX_EPOCH).is_some();
        let settled = Instant::now() + SETTLE_LIMIT;
        while !is_at_prompt() {
            if Instant::now() > settled || !matches!(*self.arrivals.borrow(), Arrival::None) {
                return Err(Pause::Later);
            }
            sleep(SETTLE_LIMIT / 20).await;
        }
        self.workspace.read_shared_state(self.client.endpoint.announced);
        let state = self.workspace.state();
        let is_free = matches!(*self.arrivals.borrow(), Arrival::None)
            && self.workspace.ahead.disturbances < MAX_DISTURBANCES
            && self.client.connection.is_open()
            && state.evaluation.as_ref().is_some_and(|evaluation| evaluation.is_current())
            && matches!(&state.load, Load::Loaded(_))
            && self.workspace.scan().1.changed.is_empty();
        if is_free { Ok(()) } else { Err(Pause::Later) }
    }

    /// Looks for the settings and plugins that make a compile rewrite sources.
    async fn check_harmless(&mut self, graph: &Graph, unit: &Unit) -> Result<(), Pause> {
        let evaluation = self.workspace.state().evaluation.as_ref().and_then(|evaluation| evaluation.folder.clone());
        if self.workspace.ahead.harmless.0 != evaluation {
            self.workspace.ahead.harmless = (evaluation, BTreeSet::new());
        }
        for need in graph.with_needs([unit.clone()]) {
            if !self.workspace.ahead.harmless.1.contains(&need) {
                if let Some(cause) = self.find_rewriter(graph, &need).await? {
                    return Err(Pause::Off(format!("{cause} may rewrite sources when {need} compiles")));
                }
                self.workspace.ahead.harmless.1.insert(need);
            }
        }
        Ok(())
    }

    async fn find_rewriter(&mut self, graph: &Graph, unit: &Unit) -> Result<Option<&'static str>, Pause> {
        for name in REWRITING_SETTINGS {
            if self.client.may_define(unit, name).await.map_err(|_| Pause::Later)? {
                let lines = self.ask(&format!("show {}", graph.key(unit, name))).await?;
                if !lines.iter().any(|line| line == "[info] false") {
                    return Ok(Some(name));
                }
            }
        }
        let options = self.ask(&format!("show {unit}/compile/scalacOptions")).await?.concat();
        if let Some(option) = REWRITING_OPTIONS.into_iter().find(|option| options.contains(option)) {
            return Ok(Some(option));
        }
        let plugins = graph.nodes.get(&unit.project).map_or("", |node| &node.plugins);
        Ok(REWRITING_PLUGINS.into_iter().find(|name| plugins.contains(name)))
    }

    /// A source changed during a compile. Nothing tells who wrote it, so sbt is suspected unless its tasks are its own.
    async fn check_disturbance(&mut self, unit: &Unit) -> Result<(), Pause> {
        self.workspace.ahead.disturbances += 1;
        let main = Unit::new(&unit.project, Part::Main);
        let units: BTreeSet<_> = [main, unit.clone()].into();
        for key in units.iter().flat_map(survey::compile_hooks) {
            let mut lines = self.ask_now(&format!("inspect {key}")).await.unwrap_or_default();
            lines.retain(|line| !CHECKED_PLUGINS.iter().any(|plugin| line.contains(plugin)));
            if !survey::origin(&lines).is_some_and(|origin| origin.is_stock) {
                return Err(Pause::Off(format!("a source changed while the build's own {key} ran")));
            }
        }
        Ok(())
    }

    async fn ask(&mut self, line: &str) -> Result<Vec<String>, Pause> {
        self.check_free().await?;
        let lines = self.ask_now(line).await;
        // A question that always fails must not be asked for ever.
        self.workspace.ahead.disturbances += u32::from(lines.is_none());
        lines.ok_or(Pause::Later)
    }

    async fn ask_now(&mut self, line: &str) -> Option<Vec<String>> {
        let asking = ask_quietly(&self.client, self.workspace.safe_line(&self.client, line));
        let Ok(answer) = timeout(QUESTION_LIMIT, asking).await else {
            self.client.connection.hang_up();
            self.workspace.link.discard().await;
            return None;
        };
        Some(answer?.lines().to_vec())
    }

    /// Returns whether it compiled without errors.
    async fn compile(&mut self, graph: &Graph, unit: &Unit) -> Result<bool, Pause> {
        let line = self.workspace.safe_line(&self.client, &graph.key(unit, "compile"));
        let request = Request {
            turn_deadline: after(Some(TURN_LIMIT)),
            time_limit: Some(COMPILE_LIMIT),
            ..Request::new(line, Kind::Task)
        };
        let last_seen = self.workspace.last_seen.take().filter(|(exec, _)| self.client.logs.kept_project_since(exec));
        self.workspace.last_seen = last_seen.map(|(_, project)| (request.command_id(), project));
        let mut execution = self.client.exec(request);
        let inputs = graph.with_needs([unit.clone()]);
        let mut edits = self.workspace.ahead.watcher.as_ref().ok_or(Pause::Later)?.subscribe();
        let state_folder = store::folder(&self.workspace.link.root);
        let (quiet_since, mut pause, mut warned, mut has_errors) =
            (changed_at(&state_folder), None, BTreeSet::new(), false);
        let mut patience = None;
        let outcome = 'exec: loop {
            tokio::select! {
                actions = execution.advance() => for action in actions {
                    match action {
                        // The compiler's own messages come one by one, and whole lists are repeats.
                        Action::Diagnostics(published) if published.reset != Some(true) => {
                            has_errors |= published.diagnostics.iter().any(|found| found.severity == Some(1));
                            warned.extend(published.text_document.map(|document| document.uri));
                        }
                        Action::StillRunning(_) => patience = after(Some(STOP_LIMIT - CANCEL_GRACE)),
                        Action::Finished(outcome) => break 'exec outcome,
                        _ => {}
                    }
                },
                Ok(()) = edits.changed() => {
                    if edits.borrow().paths.iter().flat_map(|path| graph.holders(path)).any(|edited| inputs.contains(&edited)) {
                        pause = Some(Pause::Edited(unit.clone()));
                    }
                }
                Ok(()) = self.arrivals.changed() => {
                    let wanted = match &*self.arrivals.borrow() {
                        Arrival::Call(Some(step)) => wants(step, &self.workspace.state().projects),
                        // Its own compile would have stopped with it, and not begun again.
                        _ => {
                            self.workspace.ahead.dirty.clear();
                            None
                        }
                    };
                    if !graph.with_needs(wanted.unwrap_or_default()).contains(unit) {
                        pause.get_or_insert(Pause::Later);
                    }
                }
                () = until(patience) => {
                    patience = None;
                    if self.client.is_ours {
                        self.workspace.link.discard().await;
                        return Err(Pause::Off(format!("compiling {unit} would not stop, so sbt was ended")));
                    }
                    // Leaving could wedge the user's sbt. The calls that wait have their own limits.
                    self.is_stuck.send_replace(true);
                }
                // A call in another process begins with a file there.
                () = sleep(OTHER_CALLS_POLL) => {
                    if changed_at(&state_folder) != quiet_since && matches!(*self.arrivals.borrow(), Arrival::None) {
                        pause.get_or_insert(Pause::Later);
                    }
                }
            }
            // The next command compiles anew what has errors, so the rest of this one is of no use.
            if pause.is_some() || has_errors {
                execution.stop(Stop::Cancelled);
            }
        };
        if !warned.is_empty() {
            self.workspace.apply(Observation::WarnedAhead(warned));
        }
        match (pause, outcome) {
            (Some(pause), _) => Err(pause),
            (None, Outcome::Succeeded) => Ok(true),
            (None, Outcome::Stopped(Stop::AskedForInput)) => {
                Err(Pause::Off(format!("compiling {unit} asks for input")))
            }
            (None, Outcome::Failed | Outcome::Stopped(_) | Outcome::CancelledBySomeoneElse) => Ok(false),
            (None, _) => Err(Pause::Later),
        }
    }
}
