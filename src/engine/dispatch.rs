//! Hands each order to the task that owns its build, and remembers the runs.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot},
    task::spawn_blocking,
    time::timeout,
};

use super::{
    owner::{Message, Owner},
    perform::Order,
};
use crate::{call::verdict::answer, config::Config, project::root, run::Run, wire::tool::Status};

const REMEMBERED_RUNS: usize = 100;
/// How long our exit waits for a program to end.
const PROGRAM_GRACE: Duration = Duration::from_millis(2400);

pub struct Engine {
    pub config: Arc<Config>,
    owners: Mutex<HashMap<PathBuf, mpsc::UnboundedSender<Message>>>,
    runs: Mutex<Vec<Arc<Run>>>,
}

impl Engine {
    pub fn new(config: Config) -> Arc<Self> {
        Arc::new(Self { config: Arc::new(config), owners: Mutex::default(), runs: Mutex::default() })
    }

    /// Queues the order. It goes on whether or not anyone waits for it.
    pub fn submit(&self, order: Order) {
        let run = order.run.clone();
        let mut runs = self.runs.lock().unwrap();
        if runs.len() >= REMEMBERED_RUNS
            && let Some(oldest) = runs.iter().position(|run| run.state().has_ended)
        {
            runs.remove(oldest);
        }
        runs.push(run.clone());
        let mut owners = self.owners.lock().unwrap();
        let spawn = || Owner::spawn(&run.root, self.config.clone(), false);
        let owner = owners.entry(run.root.clone()).or_insert_with(spawn);
        let _ = owner.send(Message::Order(order.into()));
        let owner = owner.clone();
        tokio::spawn(async move {
            run.wait_until(|state| state.is_stopped()).await;
            let _ = owner.send(Message::Stopped);
        });
    }

    /// Gets the default build ready for its first call, if the user has asked for that and none has come yet.
    pub async fn warm_up(self: Arc<Self>) {
        let directory = self.config.directory();
        if self.config.warm
            && self.config.autostart
            && let Ok(Ok(root)) = spawn_blocking(move || root::find(&directory)).await
        {
            let spawn = |root: &PathBuf| Owner::spawn(root, self.config.clone(), true);
            self.owners.lock().unwrap().entry(root).or_insert_with_key(spawn);
        }
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Arc<Run>> {
        self.runs.lock().unwrap().clone()
    }

    /// Cancels every run, leaves the user's servers in order, and ends our own.
    pub async fn shut_down(&self) {
        let runs = self.runs();
        runs.iter().for_each(|run| run.cancel());
        let tell = |owner: &mpsc::UnboundedSender<_>| {
            let (done, exit) = oneshot::channel();
            let _ = owner.send(Message::Exit(done));
            exit
        };
        let exits: Vec<_> = self.owners.lock().unwrap().values().map(tell).collect();
        for exit in exits {
            let _ = exit.await;
        }
        for run in runs {
            if run.state().is_server {
                let _ = timeout(PROGRAM_GRACE, run.wait_until(|state| state.has_ended)).await;
            }
            if !run.state().has_ended {
                let _ = spawn_blocking(move || answer(&run, Status::Cancelled.into())).await;
            }
        }
    }
}
