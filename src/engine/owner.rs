//! The one task that owns a build: its queue, its server, and the state that it lends to one order at a time.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use tokio::{
    sync::{mpsc, oneshot},
    task::{JoinError, JoinHandle, spawn_blocking},
    time::timeout,
};

use super::perform::{Features, Order};
use crate::{
    ahead,
    call::{
        Workspace,
        verdict::{Verdict, answer},
    },
    config::Config,
    launch::{link::Link, own::OwnSlot},
    log::store,
    project::root,
    run::{Run, RunState},
    waiting::{after, on_own_thread, until},
    wire::tool::Status,
};

/// How long our exit waits for a cancelled command. Some hosts send SIGKILL after half a second.
const EXIT_GRACE: Duration = Duration::from_millis(400);
/// How often to look whether a server of ours is still wanted.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);

pub enum Message {
    Order(Box<Order>),
    /// Some run of this build was cancelled, or has ended.
    Stopped,
    /// The sender is dropped when the build has been left in order.
    Exit(oneshot::Sender<()>),
}

/// What an order borrows.
type Lent = (Workspace, Features);

pub struct Owner {
    root: PathBuf,
    config: Arc<Config>,
    own: OwnSlot,
    queue: VecDeque<Order>,
    /// `None` while it is lent, and after a panic.
    idle: Option<Lent>,
    active: Option<(Arc<Order>, JoinHandle<Lent>)>,
    /// `None` until a call has ended.
    last_call_ended: Option<SystemTime>,
    check_due: Option<Instant>,
    /// When the assistant counts as gone.
    rest_due: Option<Instant>,
}

impl Owner {
    pub fn spawn(root: &Path, config: Arc<Config>, starts_warm: bool) -> mpsc::UnboundedSender<Message> {
        let (sender, messages) = mpsc::unbounded_channel();
        let mut owner = Self {
            root: root.to_owned(),
            config,
            own: OwnSlot::default(),
            queue: VecDeque::new(),
            idle: None,
            active: None,
            last_call_ended: None,
            check_due: None,
            rest_due: None,
        };
        if starts_warm {
            let (workspace, mut features) = owner.lend();
            features.ahead.start_warm();
            owner.idle = Some((workspace, features));
            owner.rest_due = after(owner.config.attention_span());
        }
        tokio::spawn(owner.serve(messages));
        sender
    }

    async fn serve(mut self, mut messages: mpsc::UnboundedReceiver<Message>) {
        loop {
            // It is news once, and the calls that wait are then told.
            let obstacle = self.active.as_ref().map(|(order, _)| order.run.clone());
            let turns_endless = async {
                obstacle.filter(|run| !run.state().is_endless())?.wait_until(RunState::is_endless).await;
                Some(())
            };
            tokio::select! {
                biased;
                Some(message) = messages.recv() => match message {
                    Message::Order(order) => self.queue.push_back(*order),
                    Message::Stopped => {}
                    Message::Exit(_done) => return self.exit().await,
                },
                Some(returned) = async { Some((&mut self.active.as_mut()?.1).await) } => self.on_return(returned),
                Some(()) = turns_endless => {}
                () = until(self.queue.iter().filter_map(|order| order.run.state().deadline).min()) => {}
                () = until(self.check_due) => self.retire_unwanted_server().await,
                Some((run, plan)) = async { self.idle.as_ref()?.1.ahead.next_order(&self.root).await } => {
                    self.queue.push_back(Order::new(run, plan));
                }
                () = until(self.rest_due), if self.active.is_none() => {
                    self.rest_due = None;
                    if let Some((_, features)) = &mut self.idle {
                        features.ahead.rest();
                        features.expressions = Default::default();
                    }
                }
            }
            self.review_queue();
            self.start_next();
        }
    }

    /// Answers the orders that were cancelled or waited too long, and tells the others what they wait for.
    fn review_queue(&mut self) {
        let had_orders = !self.queue.is_empty();
        self.queue.retain(|Order { run, .. }| {
            let state = run.state();
            let is_late = state.deadline.is_some_and(|deadline| deadline <= Instant::now());
            if state.is_cancelled || is_late {
                answer_elsewhere(run, if state.is_cancelled { Status::Cancelled } else { Status::TimedOut }.into());
            }
            !state.is_cancelled && !is_late
        });
        let Some((active, _)) = &self.active else { return };
        let state = active.run.state();
        for Order { run, .. } in &self.queue {
            run.set_waiting(format!("waiting behind {}", describe(&active.run)));
            if state.is_endless() {
                run.update(RunState::raise_alert);
            }
        }
        let is_awaited = |next: &Order| state.has_started && ahead::is_part_of(&active.plan, &next.plan);
        if active.run.is_background && had_orders && !self.queue.front().is_some_and(is_awaited) {
            active.run.cancel();
        }
    }

    fn start_next(&mut self) {
        let Some(order) = self.queue.pop_front_if(|_| self.active.is_none()).map(Arc::new) else { return };
        let (mut workspace, mut features) = self.lend();
        let performed = order.clone();
        let thread = on_own_thread(async move || {
            performed.perform(&mut workspace, &mut features).await;
            (workspace, features)
        });
        self.active = Some((order, thread));
        self.check_due = self.check_due.or(after(self.config.autostart.then_some(CHECK_INTERVAL)));
        self.review_queue();
    }

    fn lend(&mut self) -> Lent {
        let link = || Link::new(&self.root, self.config.clone(), self.own.clone(), ahead::fill_new_worktree);
        self.idle.take().unwrap_or_else(|| (Workspace::new(link()), Features::default()))
    }

    fn on_return(&mut self, returned: Result<Lent, JoinError>) {
        let Some((order, _)) = self.active.take() else { return };
        self.idle = returned.map_err(|panic| answer_elsewhere(&order.run, Verdict::bug(panic))).ok();
        if !order.run.is_background {
            self.last_call_ended = Some(SystemTime::now());
            self.rest_due = after(self.config.attention_span());
            self.prune();
        }
    }

    async fn retire_unwanted_server(&mut self) {
        let is_in_use = self.active.is_some();
        self.check_due = after((self.own.running().is_some() || is_in_use).then_some(CHECK_INTERVAL));
        let Some(child) = self.own.running() else { return };
        let Self { root, config, last_call_ended, .. } = self;
        let is_wanted = last_call_ended.is_some() && root::find(&config.directory()).ok().as_ref() == Some(root);
        let is_idle = |since: SystemTime| {
            since.max(last_call_ended.unwrap_or(since)).elapsed().is_ok_and(|idle| idle >= config.idle_limit())
        };
        child.kill_if_folder_is_gone().await;
        if !is_in_use && !is_wanted && child.idle_since().is_some_and(is_idle) {
            child.tree.end().await;
        }
    }

    async fn exit(mut self) {
        self.review_queue();
        if let Some((order, thread)) = self.active.take() {
            order.run.cancel();
            self.idle = timeout(EXIT_GRACE, thread).await.ok().and_then(Result::ok);
        }
        let pruning = self.prune();
        if let Some((mut workspace, mut features)) = self.idle.take() {
            let leave = async move || tokio::join!(features.expressions.end_spare(), workspace.leave());
            let _ = on_own_thread(leave).await;
        }
        self.own.end().await;
        let _ = timeout(EXIT_GRACE, pruning).await;
    }

    fn prune(&self) -> JoinHandle<()> {
        let root = self.root.clone();
        spawn_blocking(move || store::prune(&root))
    }
}

/// For the runs that wait behind it.
fn describe(run: &Run) -> String {
    let remedy = match run.state() {
        RunState { is_blocking: true, .. } => ", which would not stop, so sbt needs a restart",
        _ if run.is_background => "",
        RunState { has_ended: true, .. } => ", which sbt is still finishing",
        _ => ", which sbt_cancel can stop",
    };
    if run.is_background {
        format!("{}{remedy}", run.command)
    } else {
        format!("run {} (`{}`){remedy}", run.id, run.command)
    }
}

/// An answer uses the disk, which this task must not wait for.
fn answer_elsewhere(run: &Arc<Run>, verdict: Verdict) {
    let run = run.clone();
    spawn_blocking(move || answer(&run, verdict));
}
