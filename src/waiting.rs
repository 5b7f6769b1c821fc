//! Ways to wait: for a deadline that may be absent, and on a thread that may block.

use std::time::{Duration, Instant};

use tokio::{
    runtime::Handle,
    task::{JoinHandle, spawn_blocking},
};

/// `None` if there is no limit, or it is too far off to tell from none.
pub fn after(limit: impl Into<Option<Duration>>) -> Option<Instant> {
    Instant::now().checked_add(limit.into()?)
}

pub async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// For work that may wait on the disk. The runtime's thread goes on serving its sockets and timers.
pub fn on_own_thread<T: Send + 'static>(work: impl AsyncFnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    spawn_blocking(move || Handle::current().block_on(work()))
}
