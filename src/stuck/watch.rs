//! The watch over one step: two dumps at a long silence or a timeout, and a look at what the step has left behind.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    jcmd::thread_dump,
    threads::{self, Dump},
};
use crate::{
    call::{
        Call,
        step::{Ended, Hooks},
        stop_of,
        verdict::Verdict,
    },
    digest::StuckThread,
    log::{clip, lines::Piece},
    process::scan::{self, ProcessInfo},
    run::{Run, RunState},
    sbt::{
        client::Client,
        exec::Stop,
        step::{Role, Step},
    },
};

/// No command forks this soon, and the quickest are over by then.
const BEFORE_ANY_FORK: Duration = Duration::from_millis(40);
/// Each dump costs a fifth of a second of a processor. These put the second at 20 s of silence.
const FIRST_LOOK: Duration = Duration::from_secs(4);
const LOOK_INTERVAL: Duration = Duration::from_secs(16);
/// Between the two dumps at a timeout, and for stopped threads and forks to end.
const MOMENT: Duration = Duration::from_secs(1);
/// How long the dumps at a timeout may put off the stop.
const LAST_LOOKS: Duration = Duration::from_secs(8);
const MAX_FORKS: usize = 8;
const MAX_PROBLEMS: usize = 3;

pub struct Watch<'a> {
    run: &'a Run,
    client: Arc<Client>,
    step: &'a Step,
    /// sbt's process.
    server: Option<i32>,
    began: Cell<Instant>,
    /// The processes below sbt that are not this step's. `None` until it has started.
    others: RefCell<Option<HashSet<i32>>>,
    /// The step's own JVMs when we stopped it.
    stopped_forks: RefCell<Vec<ProcessInfo>>,
    has_forked_program: Cell<bool>,
    output: Notify,
}

impl<'a> Watch<'a> {
    pub fn new<'call: 'a>(call: &Call<'call>, step: &'a Step) -> Self {
        Self {
            run: call.run,
            client: call.client.clone(),
            step,
            server: call.client.connection.peer.or_else(|| Some(call.workspace.link.process(&call.client)?.pid)),
            began: Instant::now().into(),
            others: None.into(),
            stopped_forks: Vec::new().into(),
            has_forked_program: false.into(),
            output: Notify::new(),
        }
    }

    pub fn hooks(&self) -> Hooks<'_> {
        let hear = |piece: &Piece| {
            self.has_forked_program.update(|has| has || piece.text.to_lowercase().starts_with("[info] running (fork)"));
            // sbt keeps saying this while a loop fills its heap.
            if !piece.text.contains(" were spent in GC. ") {
                self.output.notify_one();
            }
            true
        };
        Hooks { on_output: Some(Box::new(hear)), stop: Some(Box::pin(self.until_stop())), ..Hooks::default() }
    }

    /// After the step.
    pub async fn conclude(self, call: &mut Call<'_>, ended: &Ended) {
        self.run.update(|state| state.remark = None);
        if self.run.digest(|digest| digest.was_cut_short()) == Some(true) {
            self.unfinished_suites().await;
        }
        self.end_forks().await;
        let is_stopped = ended.result.as_ref().is_err_and(Verdict::is_stop);
        let ran_inside_sbt = self.step.role == Role::Program && !self.has_forked_program.get() && ended.jobs.is_empty();
        if ran_inside_sbt
            && (is_stopped || ended.result.is_ok())
            && self.others.borrow().is_some()
            && self.client.connection.is_open()
        {
            self.note_leftovers(call, is_stopped).await;
        }
    }

    async fn until_stop(&self) -> Stop {
        let mut stop = tokio::select! {
            stop = stop_of(self.run) => stop,
            () = self.until_fork_dies() => Stop::Hopeless,
        };
        if stop == Stop::TimedOut && self.others.borrow().is_some() {
            stop = timeout(LAST_LOOKS, self.explain_timeout()).await.unwrap_or(stop);
        }
        if stop == Stop::Hopeless {
            self.run.digest(|digest| digest.fork_died());
            self.run.note("The forked JVM died while sbt waited for it, so the command was stopped.");
        }
        self.stopped_forks.replace(self.forks());
        stop
    }

    /// Meanwhile it says where the step is whenever that has long been silent.
    async fn until_fork_dies(&self) {
        self.run.wait_until(|state| state.waiting.is_none()).await;
        self.began.set(Instant::now());
        sleep(BEFORE_ANY_FORK).await;
        self.others
            .replace(Some(self.server.into_iter().flat_map(scan::descendants).map(|process| process.pid).collect()));
        let mut earlier = None;
        loop {
            let silence = if earlier.is_some() { LOOK_INTERVAL } else { FIRST_LOOK };
            if timeout(silence, self.output.notified()).await.is_ok() || self.run.state().is_server {
                if earlier.take().is_some() {
                    self.run.digest(|digest| digest.set_stuck(Vec::new()));
                }
                continue;
            }
            let dump = self.dump().await;
            if dump.awaits_dead_fork() {
                return;
            }
            if let Some(earlier) = &earlier {
                let stuck = self.report(earlier, &dump, true).await;
                // A test that has stayed in the build's code for this long is worth the caller's attention.
                if stuck && self.step.runs_tests() {
                    self.run.update(RunState::raise_alert);
                }
            }
            earlier = Some(dump);
        }
    }

    async fn explain_timeout(&self) -> Stop {
        let recently = self.run.timeout.unwrap_or_default() / 4;
        let last_progress = self.run.digest(|digest| digest.last_progress()).flatten();
        let mut is_getting_on = last_progress.is_some_and(|time| time.elapsed().unwrap_or_default() < recently);
        let first = self.dump().await;
        if first.awaits_dead_fork() {
            return Stop::Hopeless;
        }
        sleep(MOMENT).await;
        let second = self.dump().await;
        is_getting_on |= !self.report(&first, &second, false).await && second.is_compiling();
        if is_getting_on {
            self.run
                .note("Compiles or suites were still finishing. To let it end, call again with a larger `timeout`.");
        }
        Stop::TimedOut
    }

    /// Gives the run its `stuck` problems, and returns whether any is in the build's own code.
    async fn report(&self, earlier: &Dump, now: &Dump, only_if_stayed: bool) -> bool {
        let is_own = |frame: &str| self.is_own(frame);
        let mut stuck = now.stuck_threads(earlier, only_if_stayed, &is_own);
        let is_in_own_code = !stuck.is_empty();
        let mut unfinished = self.unfinished_suites().await;
        if !is_in_own_code && !now.is_compiling() && (!only_if_stayed || now.is_idle()) {
            // Suites that have not begun are unfinished too. ScalaTest names a thread after the one that it runs.
            if unfinished.iter().any(|suite| now.names_a_thread_after(suite)) {
                unfinished.retain(|suite| now.names_a_thread_after(suite));
            }
            let mut suites: Vec<_> = unfinished.iter().cloned().map(Some).collect();
            if suites.is_empty() && self.step.runs_tests() && !only_if_stayed {
                // sbt lists a suite only after the command that compiled it. The digest may know it from our cancel.
                suites.push(None);
            } else if suites.len() > MAX_PROBLEMS {
                let note = format!("These suites have not finished: {}.", clip(&unfinished.join(", "), 400));
                if only_if_stayed {
                    self.run.update(|state| state.remark = Some(note))
                } else {
                    self.run.note(note)
                }
                suites.clear();
            }
            let message = if now.threads.is_empty() {
                "It has not finished, and its threads could not be read."
            } else {
                "It has not finished, and no thread is in the build's own code."
            };
            let without_frames = |suite| StuckThread { message: message.into(), frames: Vec::new(), suite };
            stuck.extend(suites.into_iter().map(without_frames));
        }
        stuck.truncate(MAX_PROBLEMS);
        self.run.digest(|digest| digest.set_stuck(stuck));
        is_in_own_code
    }

    /// Tells the run which suites the step was to run, and returns those that have given no result. It is not known
    /// which of them `testQuick` skips, or sbt 2's `test`.
    async fn unfinished_suites(&self) -> Vec<String> {
        let may_skip = |label: &str| label == "testQuick" || (label == "test" && self.client.dialect.is_two());
        let mut suites = Vec::new();
        for key in self.step.test_keys().filter(|key| !may_skip(&key.label)) {
            suites.extend(timeout(MOMENT, self.client.suites(&key.scope)).await.unwrap_or_default());
        }
        suites.retain(|suite| self.step.selects(suite));
        self.run.digest(|digest| digest.expect_suites(suites)).unwrap_or_default()
    }

    /// sbt sends a fork SIGTERM and does not wait, so one whose shutdown hook hangs would stay for good.
    async fn end_forks(&self) {
        let deadline = Instant::now() + MOMENT;
        for fork in self.stopped_forks.take() {
            let is_alive = || scan::describe(fork.pid).is_some_and(|now| now.command == fork.command);
            while is_alive() && Instant::now() < deadline {
                sleep(MOMENT / 50).await;
            }
            if is_alive() {
                let _ = kill(Pid::from_raw(fork.pid), Signal::SIGKILL);
            }
        }
    }

    /// A program's other threads outlive its `main`, and a cancel too. Only sbt's end will stop them.
    async fn note_leftovers(&self, call: &mut Call<'_>, is_stopped: bool) {
        for pause in [Duration::ZERO, MOMENT] {
            sleep(pause).await;
            let dump = self.dump().await;
            if dump.threads.is_empty() && is_stopped {
                return self
                    .run
                    .note("sbt's threads could not be read. Those of the program may live on until sbt restarts.");
            } else if !dump.threads.iter().any(|thread| thread.is_leftover(&|frame| self.is_own(frame))) {
                return;
            }
        }
        if is_stopped && self.client.is_ours {
            call.workspace.link.end_own(true).await;
            self.run.note("The program lived on inside sbt, so sbt was ended, and a new one is starting. `run` with `wait_for` avoids that.");
        } else {
            self.run.note(
                "The program is still running inside sbt, with its ports and its old code: only its `main` has ended. \
                 Only a restart of sbt stops it. `run` with `wait_for` avoids that.",
            );
        }
    }

    /// The threads of sbt and of the step's forks. A JVM that cannot be read adds none.
    async fn dump(&self) -> Dump {
        let forks = self.forks();
        let mut dump = Dump { threads: Vec::new(), has_forks: !forks.is_empty(), taken: Instant::now() };
        for jvm in self.server.and_then(scan::describe).iter().chain(forks.iter().take(MAX_FORKS)) {
            let text = thread_dump(jvm).await.unwrap_or_default();
            // The time is taken after the dump, which takes seconds on a busy machine.
            dump.threads.extend(threads::parse(&text, jvm.pid, self.began.get().elapsed()));
        }
        dump
    }

    /// The JVMs that the step has started.
    fn forks(&self) -> Vec<ProcessInfo> {
        let (Some(server), Some(others)) = (self.server, &*self.others.borrow()) else { return Vec::new() };
        let mut forks = scan::descendants(server);
        forks.retain(|process| process.java().is_some() && !others.contains(&process.pid));
        forks
    }

    fn is_own(&self, frame: &str) -> bool {
        self.run.digest(|digest| digest.is_own_frame(frame)) == Some(true)
    }
}
