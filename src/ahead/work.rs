//! When to compile ahead, and one round of doing so.

use std::{
    mem::{replace, take},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use notify::RecommendedWatcher;
use tokio::sync::watch;

use super::{
    event::{last_event, publish},
    scope::{command_line, compile_keys},
    vetting::{Halt, Vetted, vet},
    warm::give_the_compiler_work,
    warnings::Unreported,
    watcher::{saved_since, watch},
};
use crate::{
    call::{
        Call, Workspace, prepare,
        step::{self, Hooks},
        stop_of,
    },
    log::clip,
    process::scan,
    project::root::checkout,
    run::Run,
    sbt::{
        answer::Answer,
        exec::Stop,
        plan::Plan,
        step::{Key, Step},
    },
    waiting::{after, until},
    wire::sbt::PublishDiagnostics,
};

/// An assistant's edits come in bursts, with shorter gaps than this.
const QUIET: Duration = Duration::from_millis(250);
/// A host that starts us only to list the tools has gone by then.
const BEFORE_WARM_START: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);
const COMPILE_LIMIT: Duration = Duration::from_secs(600);
const DIAGNOSIS_LIMIT: Duration = Duration::from_secs(30);
/// Something that we cannot see may write a source at each compile, which would keep this going for ever.
const MAX_DISTURBED_ROUNDS: u32 = 10;

#[derive(Default)]
pub struct Ahead {
    /// What the last call that compiled anything did compile, and that call's run.
    keys: Vec<Key>,
    keys_run: String,
    /// When the last compile of `keys` began.
    compiled_at: Option<SystemTime>,
    /// The next round is a warm start, and may boot sbt.
    may_boot: bool,
    /// When the next round is due. Each edit puts it off.
    due: watch::Sender<Option<Instant>>,
    /// The source folders of `keys`, once a round since the last call has found them.
    folders: Vec<PathBuf>,
    watcher: Option<RecommendedWatcher>,
    unreported: Unreported,
    /// The load for which it has turned itself off.
    off_for: Option<Option<String>>,
    /// How many rounds in a row a source was saved during the compile.
    disturbed_rounds: u32,
    /// A source has been saved once while only a plugin's generators ran.
    suspects_plugin: bool,
}

impl Ahead {
    /// Acts as if a call had compiled everything.
    pub fn start_warm(&mut self) {
        self.keys = vec![Key::parse("Test/compile")];
        self.may_boot = true;
        self.due.send_replace(after(BEFORE_WARM_START));
    }

    /// Takes a step of a call, which does the work for the edits so far.
    pub fn note_step(&mut self, call: &Call, step: &Step, expects_more: bool) {
        let mut keys = compile_keys(step, call.projects());
        if !is_allowed(call) || !expects_more || self.off_for == Some(call.load_id()) {
            self.rest();
        } else if !keys.is_empty() {
            if self.keys_run != call.run.id {
                self.keys_run.clone_from(&call.run.id);
                self.keys.clear();
            }
            keys.retain(|key| !self.keys.contains(key));
            self.keys.extend(keys);
            self.compiled_at = Some(SystemTime::now());
        }
    }

    pub fn follow_warnings<'a>(&self, run: &'a Run) -> Box<dyn FnMut(&mut PublishDiagnostics) + 'a> {
        let unreported = self.unreported.clone();
        Box::new(move |published| unreported.follow(run, published))
    }

    /// After a call. The pause keeps a round from holding up a call that follows at once.
    pub fn resume(&mut self) {
        self.may_boot = false;
        self.disturbed_rounds = 0;
        self.folders.clear();
        self.due.send_replace(after(QUIET));
    }

    /// Stops until a call compiles again.
    pub fn rest(&mut self) {
        self.keys.clear();
        self.watcher = None;
    }

    /// Completes when a round is due, or at once if none can be. It never uses the disk.
    pub async fn next_order(&self, root: &Path) -> Option<(Arc<Run>, Plan)> {
        let plan = Plan::new(&command_line(&self.keys), false).ok()?;
        let mut changes = self.due.subscribe();
        loop {
            let due = *changes.borrow_and_update();
            tokio::select! {
                () = until(due) => return Some((Run::background(root, "a compile of the latest edits", COMPILE_LIMIT), plan)),
                _ = changes.changed() => {}
            }
        }
    }

    pub async fn work(&mut self, workspace: &mut Workspace, run: &Arc<Run>) {
        self.due.send_replace(None);
        let may_boot = take(&mut self.may_boot);
        let Ok(mut call) = Call::connect(workspace, run, may_boot).await else { return };
        if may_boot {
            // A server that was there already is someone else's, and so are the classes that warming would delete.
            if !call.client.is_ours {
                return self.rest();
            }
            // The first call meets any failure again, and reports it.
            let _ = prepare::make_ready(&mut call).await;
        }
        call.on_diagnostics = self.follow_warnings(run);
        match self.round(&mut call).await {
            Ok(()) | Err(Halt::Stopped) => {}
            Err(Halt::Busy) => self.due.send_modify(|due| *due = after(RETRY)),
            Err(Halt::Off(reason)) => {
                self.off_for = Some(call.load_id());
                self.rest();
                publish(&run.root, format!("Compiling ahead is off: {reason}."), true);
            }
        }
    }

    async fn round(&mut self, call: &mut Call<'_>) -> Result<(), Halt> {
        if !is_allowed(call) {
            return Err(Halt::Stopped);
        }
        // With nothing saved, even a question would make files that `git clean` has just removed.
        if !self.folders.is_empty() && !self.look_for_saves()? {
            return Ok(());
        }
        if call.client.logs.is_busy() || is_being_cleaned(&call.run.root) {
            return Err(Halt::Busy);
        }
        if self.disturbed_rounds >= MAX_DISTURBED_ROUNDS || !prepare::is_current(call).await? {
            return Err(Halt::Stopped);
        }
        prepare::find_current_project(call).await?;
        let vetted = vet(call, &self.keys).await?;
        let began = SystemTime::now();
        self.folders.clone_from(&vetted.source_folders);
        if !self.look_for_saves()? {
            return Ok(());
        }
        if vetted.has_generators {
            self.check_generators(call, &vetted).await?;
        }
        // sbt 2 would fetch the classes from its cache.
        if self.compiled_at.is_none() && !call.client.dialect.is_two() {
            give_the_compiler_work(call, &vetted.projects).await;
        }
        let line = command_line(&self.keys);
        let result = self.run_until_edit(call, &line, &mut Answer::default()).await;
        let is_disturbed = saved_since(&self.folders, began).is_some();
        self.disturbed_rounds = if is_disturbed { self.disturbed_rounds + 1 } else { 0 };
        let errors = if result? { "" } else { ", with errors" };
        self.compiled_at = Some(began);
        let seconds = began.elapsed().unwrap_or_default().as_secs_f64();
        publish(&call.run.root, format!("Compiled ahead in {seconds:.1} s: `{}`{errors}.", clip(&line, 200)), false);
        Ok(())
    }

    /// Returns whether a source was saved since the last compile. A folder that has been deleted and made again is no
    /// longer watched, so this first watches them all anew.
    fn look_for_saves(&mut self) -> Result<bool, Halt> {
        let due = self.due.clone();
        self.watcher = None;
        self.watcher =
            Some(watch(&self.folders, move || due.send_modify(|due| *due = after(QUIET))).map_err(Halt::Off)?);
        Ok(saved_since(&self.folders, self.compiled_at.unwrap_or(SystemTime::UNIX_EPOCH)).is_some())
    }

    /// Nothing tells who wrote a file. So the generators run by themselves first, which is too short for most edits to
    /// fall into, and a save in that time is taken for theirs. A plugin's generator gets the benefit of one doubt.
    async fn check_generators(&mut self, call: &mut Call<'_>, vetted: &Vetted) -> Result<(), Halt> {
        let scopes =
            self.keys.iter().map(|key| key.scope.clone()).chain(vetted.projects.iter().map(|id| format!("{id}/")));
        let line = scopes
            .fold("show".into(), |line, scope| format!("{line} {}managedSources", scope.trim_end_matches("run/")));
        let began = SystemTime::now();
        let mut outputs = Answer::default();
        let result = self.run_until_edit(call, &line, &mut outputs).await;
        let holds_output = |folder: &&PathBuf| outputs.text.contains(&format!("{}/", folder.display()));
        let mut written =
            vetted.source_folders.iter().find(|folder| matches!(result, Ok(true)) && holds_output(folder)).cloned();
        if let Some(file) = saved_since(&self.folders, began)
            && (vetted.has_own_generators || replace(&mut self.suspects_plugin, true))
        {
            written = Some(file);
        }
        match written {
            Some(path) => Err(Halt::Off(format!("a generator wrote {}", path.display()))),
            None => result.map(drop),
        }
    }

    /// Returns whether the command succeeded. A new edit makes its work useless.
    async fn run_until_edit(&self, call: &mut Call<'_>, line: &str, output: &mut Answer) -> Result<bool, Halt> {
        let run = call.run;
        let mut edits = self.due.subscribe();
        let stop = async move {
            tokio::select! {
                stop = stop_of(run) => stop,
                _ = edits.wait_for(Option::is_some) => Stop::Cancelled,
            }
        };
        let keep = |piece: &_| {
            output.add(piece);
            false
        };
        let hooks = Hooks { on_output: Some(Box::new(keep)), stop: Some(Box::pin(stop)), ..Hooks::default() };
        let result = step::run(call, &Step::parse(line, call.client.dialect), hooks).await.result;
        match result {
            Ok(()) => Ok(true),
            // It asked for input, or sbt was ended because it would not stop.
            Err(verdict) if !call.client.connection.is_open() && !verdict.blames_server && run.state().has_started => {
                Err(Halt::Off(format!("`{}` asked for input or would not stop", clip(line, 200))))
            }
            Err(verdict) if verdict.is_stop() => Err(Halt::Stopped),
            Err(_) => Ok(false),
        }
    }
}

/// For `doctor`: what stands against compiling all of this build ahead, if anything.
pub async fn diagnose(workspace: &mut Workspace) -> Option<String> {
    let run = Run::background(&workspace.link.root, "", DIAGNOSIS_LIMIT);
    let mut call = Call::connect(workspace, &run, false).await.ok()?;
    if call.client.dialect.is_legacy() {
        return Some("Compiling ahead needs sbt 1.4.".into());
    }
    let event = last_event(&run.root).filter(|event| event.is_off && event.time > call.client.endpoint.announced);
    prepare::is_current(&mut call).await.ok()?;
    let reason = match vet(&mut call, &[Key::parse("Test/compile")]).await {
        Ok(vetted) => watch(&vetted.source_folders, || {}).err(),
        Err(Halt::Off(reason)) => Some(reason),
        Err(_) => None,
    };
    reason.map(|reason| format!("Compiling ahead is off: {reason}.")).or(event.map(|event| event.text))
}

fn is_allowed(call: &Call) -> bool {
    let config = &call.workspace.link.config;
    !config.no_compile_ahead && (call.client.is_ours || config.compile_ahead) && !call.client.dialect.is_legacy()
}

/// A file that sbt makes meanwhile would survive `git clean`, or make it fail.
fn is_being_cleaned(root: &Path) -> bool {
    let is_cleaning = |command: &[String]| {
        command.first().is_some_and(|name| name.ends_with("git")) && command.contains(&"clean".into())
    };
    checkout(root).is_some_and(|top| scan::working_in(top).iter().any(|process| is_cleaning(&process.command)))
}
