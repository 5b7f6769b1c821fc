//! The engine: one queue and one connection for each build, and the runs that went through them.

mod advice;
pub mod definition;
mod drive;
pub mod launch;
mod lifecycle;
mod prepare;
mod program;
mod record;
pub mod root;
pub mod server;
mod session;
mod survey;
pub mod traces;
mod turn;
pub mod understudy;
mod verdict;

use std::{
    collections::{HashMap, VecDeque},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::{
    sync::watch,
    task::JoinSet,
    time::{interval_at, sleep, sleep_until, timeout},
};

use self::{launch::OwnServer, session::Session, turn::Turn};
use crate::{config::Config, log::store, run::Run, sbt::command::Plan, wire::tool::Status};

const REMEMBERED_RUNS: usize = 100;
/// `watch` sees a line at most this late.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
const PRUNE_DELAY: Duration = Duration::from_millis(5);
/// How long our exit waits for cancelled commands. Some hosts send SIGKILL after half a second.
const EXIT_GRACE: Duration = Duration::from_millis(400);

pub struct Engine {
    pub config: Arc<Config>,
    builds: Mutex<HashMap<PathBuf, Arc<Build>>>,
    runs: Mutex<VecDeque<Arc<Run>>>,
}

/// A command to run.
pub struct Order {
    pub plan: Plan,
    pub timeout: Option<Duration>,
    /// It may be a dev server, so reading input does not end it.
    pub may_serve: bool,
}

struct Build {
    /// The lock is fair, so calls run in the order that they came.
    session: tokio::sync::Mutex<Session>,
    /// Who has the session, for those who wait.
    holder: watch::Sender<String>,
    own_server: OwnServer,
}

/// Why a run ends without success.
struct Halt {
    status: Status,
    note: Option<String>,
}

impl Engine {
    pub fn new(config: Config) -> Self {
        Self { config: Arc::new(config), builds: Mutex::default(), runs: Mutex::default() }
    }

    /// Queues the order. It goes on whether or not anyone waits for it.
    pub fn submit(&self, run: Run, order: Order) -> Arc<Run> {
        let run = Arc::new(run);
        let mut runs = self.runs.lock().unwrap();
        if runs.len() >= REMEMBERED_RUNS
            && let Some(oldest) = runs.iter().position(|run| run.has_ended())
        {
            runs.remove(oldest);
        }
        runs.push_back(run.clone());
        let work = tokio::spawn(self.build(&run.root).perform(run.clone(), order));
        tokio::spawn(attend(run.clone(), work));
        run
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Arc<Run>> {
        self.runs.lock().unwrap().iter().cloned().collect()
    }

    /// Cancels every run, leaves the user's servers in order, and ends our own.
    pub async fn shut_down(&self) {
        self.runs().iter().for_each(|run| run.cancel());
        self.builds.lock().unwrap().keys().for_each(|root| store::prune(root));
        let builds: Vec<_> = self.builds.lock().unwrap().values().cloned().collect();
        let leave = |build: Arc<Build>| async move {
            if let Ok(mut session) = timeout(EXIT_GRACE, build.session.lock()).await {
                session.leave().await;
            }
            build.own_server.end().await;
        };
        builds.into_iter().map(leave).collect::<JoinSet<_>>().join_all().await;
        self.runs().iter().for_each(|run| run.finish(Status::Cancelled));
    }

    fn build(&self, root: &Path) -> Arc<Build> {
        let new = || {
            let own_server = OwnServer::default();
            let session = Session::new(root, self.config.clone(), own_server.clone()).into();
            Arc::new(Build { session, holder: watch::Sender::default(), own_server })
        };
        self.builds.lock().unwrap().entry(root.to_owned()).or_insert_with(new).clone()
    }
}

/// Does a run's housekeeping while sbt works, and answers for it if its task panics.
async fn attend(run: Arc<Run>, mut work: tokio::task::JoinHandle<()>) {
    let mut flushes = interval_at((Instant::now() + FLUSH_INTERVAL).into(), FLUSH_INTERVAL);
    let outcome = loop {
        tokio::select! {
            outcome = &mut work => break outcome,
            _ = flushes.tick(), if !run.has_ended() => run.flush(),
        }
    };
    if let Err(panic) = outcome {
        Halt::new(Status::Failed, format!("sbt-mcp itself failed, which is a bug: {panic}")).end(&run);
    }
    // After the answer has gone out.
    sleep(PRUNE_DELAY).await;
    tokio::task::spawn_blocking(move || store::prune(&run.root));
}

impl Build {
    async fn perform(self: Arc<Self>, run: Arc<Run>, order: Order) {
        let deadline = after(order.timeout);
        let mut holder = self.holder.subscribe();
        let lock = self.session.lock();
        tokio::pin!(lock);
        let mut session = loop {
            let waiting = format!("waiting behind {}", *holder.borrow_and_update());
            tokio::select! {
                biased;
                session = &mut lock => break session,
                () = async { run.set_waiting(&waiting, deadline); run.cancelled().await } => return,
                () = until(deadline) => return Halt::never_started(&waiting).end(&run),
                _ = holder.changed() => {}
            }
        };
        self.holder.send_replace(format!("run {} (`{}`), which sbt_cancel can stop", run.id, run.command));
        run.set_waiting("connecting to sbt", None);
        Turn::new(&mut session, &run, &self.holder, &order, deadline).perform(order.plan).await;
    }
}

impl Halt {
    fn new(status: Status, note: impl ToString) -> Self {
        Self { status, note: Some(note.to_string()) }
    }

    fn not_run(note: impl ToString) -> Self {
        Self::new(Status::NotRun, note)
    }

    fn never_started(waiting: &str) -> Self {
        Self::new(Status::TimedOut, format!("The command never started: `timeout` passed while it was {waiting}."))
    }

    fn end(self, run: &Run) {
        self.note.into_iter().for_each(|note| run.note(note));
        run.finish(self.status);
    }
}

impl From<Status> for Halt {
    fn from(status: Status) -> Self {
        Self { status, note: None }
    }
}

fn after(limit: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(limit?)
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
