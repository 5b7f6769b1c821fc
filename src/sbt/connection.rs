//! One socket to sbt. A task reads it at all times, answers terminal requests at once, and routes the rest.

use std::{
    collections::HashMap,
    io, mem,
    net::Shutdown,
    os::{fd::OwnedFd, unix::net},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::json;
use tokio::{
    io::{AsyncWriteExt, BufReader},
    net::{TcpStream, UnixStream, unix::OwnedReadHalf},
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{Instant, sleep, timeout_at},
};

use super::{
    discovery::Address,
    framing,
    message::{self, Event, Reply},
};
use crate::wire::{
    Method,
    sbt::{Message, ResponseError},
};

/// Requests other than `sbt/exec` bypass the command queue, so only a frozen or starved server takes this long.
pub const REQUEST_DEADLINE: Duration = Duration::from_secs(20);

/// This many reads, with no longer gap between any two, are a flood.
const FLOOD_READS: u64 = 500;
const BURST_GAP: Duration = Duration::from_millis(5);
/// Half of what a socket holds on macOS. When sbt writes this much between two reads, a pause could hold it up.
const LARGE_READ_BYTES: usize = 4 << 10;

/// Dropping it disconnects.
pub struct Connection {
    /// A second handle on the socket that the tasks read and write, to shut it down or to share it with a process.
    pub(super) socket: net::UnixStream,
    outgoing: mpsc::UnboundedSender<Message>,
    routes: Arc<Mutex<Routes>>,
    /// The server's process, where the socket tells.
    pub peer: Option<i32>,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Routes {
    requests: HashMap<String, oneshot::Sender<Reply>>,
    listener: Option<mpsc::UnboundedSender<Event>>,
    closed: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error("it closed the connection")]
    Closed,
    #[error("it did not answer in time")]
    Silent,
    #[error("it answered \"{}\"", .0.message)]
    Rejected(ResponseError),
    #[error("its answer has an unknown form")]
    Unreadable,
}

impl Connection {
    pub async fn connect(address: &Address) -> io::Result<Self> {
        match address {
            Address::Unix(path) => Self::over(UnixStream::connect(path).await?.into_std()?.into()),
            Address::Loopback(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                Self::over(stream.into_std()?.into())
            }
        }
    }

    /// Takes any connected stream socket: reading, writing and shutting down are the same calls for TCP.
    pub fn over(socket: OwnedFd) -> io::Result<Self> {
        let socket = net::UnixStream::from(socket);
        socket.set_nonblocking(true)?;
        let stream = UnixStream::from_std(socket.try_clone()?)?;
        let peer = stream.peer_cred().ok().and_then(|peer| peer.pid()).filter(|pid| *pid > 0);
        let (reader, mut writer) = stream.into_split();
        let (outgoing, mut queue) = mpsc::unbounded_channel::<Message>();
        let routes = Arc::<Mutex<Routes>>::default();
        let mut tasks = JoinSet::new();
        tasks.spawn(read(reader, outgoing.clone(), routes.clone()));
        tasks.spawn(async move {
            let mut batch = Vec::new();
            // One write for all that is ready keeps another client's command from coming between ours.
            while queue.recv_many(&mut batch, usize::MAX).await > 0 {
                let frames: String =
                    batch.drain(..).map(|message| framing::encode(&json!(message).to_string())).collect();
                let _ = writer.write_all(frames.as_bytes()).await;
            }
        });
        Ok(Self { socket, outgoing, routes, peer, _tasks: tasks })
    }

    pub fn send(&self, message: Message) {
        let _ = self.outgoing.send(message);
    }

    /// Sends at once, so several requests can be under way before the first is awaited.
    pub fn request<M: Method>(
        &self,
        params: M::Params,
    ) -> impl Future<Output = Result<M::Result, RequestError>> + use<M> {
        let id = message::new_id();
        let (sender, receiver) = oneshot::channel();
        let mut routes = self.routes.lock().unwrap();
        routes.requests.retain(|_, waiting| !waiting.is_closed());
        if !routes.closed {
            self.send(message::request::<M>(&id, params));
            routes.requests.insert(id, sender);
        }
        let deadline = Instant::now() + REQUEST_DEADLINE;
        async move {
            let reply = timeout_at(deadline, receiver).await.map_err(|_| RequestError::Silent)?;
            let result = reply.map_err(|_| RequestError::Closed)?.map_err(RequestError::Rejected)?;
            message::parse(result).ok_or(RequestError::Unreadable)
        }
    }

    /// All further events but the replies to `request`, until the receiver is dropped. It ends with the connection.
    /// The queue has no bound, since a reader that waited for the listener would leave sbt's requests unanswered.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<Event> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut routes = self.routes.lock().unwrap();
        routes.listener = (!routes.closed).then_some(sender);
        receiver
    }

    /// Makes sbt drop our waiting command, while we can still hear whether it started after all.
    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        self.routes.lock().unwrap().closed = true;
    }

    pub fn is_open(&self) -> bool {
        !self.routes.lock().unwrap().closed
    }
}

async fn read(socket: OwnedReadHalf, outgoing: mpsc::UnboundedSender<Message>, routes: Arc<Mutex<Routes>>) {
    let mut socket = BufReader::with_capacity(64 << 10, socket);
    let mut flood = Flood { last_read: Instant::now(), reads_in_burst: 0 };
    let mut bytes_in_read = 0;
    while let Some(body) = framing::read(&mut socket).await {
        match message::interpret(&body) {
            Some(Event::AnswerDue(answer)) => drop(outgoing.send(*answer)),
            Some(event) => routes.lock().unwrap().route(event),
            None => {}
        }
        bytes_in_read += body.len();
        if socket.buffer().is_empty() && flood.calls_for_a_pause(mem::take(&mut bytes_in_read), Instant::now()) {
            sleep(Duration::from_millis(1)).await;
        }
    }
    *routes.lock().unwrap() = Routes { closed: true, ..Routes::default() };
}

/// Waking for each line of a flood takes processor time from sbt, so lines are left to gather.
struct Flood {
    last_read: Instant,
    reads_in_burst: u64,
}

impl Flood {
    fn calls_for_a_pause(&mut self, bytes_in_read: usize, now: Instant) -> bool {
        self.reads_in_burst = if now - self.last_read < BURST_GAP { self.reads_in_burst + 1 } else { 0 };
        self.last_read = now;
        self.reads_in_burst > FLOOD_READS && bytes_in_read < LARGE_READ_BYTES
    }
}

impl Routes {
    fn route(&mut self, event: Event) {
        self.closed |= event == Event::Closed;
        if let Event::Reply(id, reply) = &event
            && let Some(waiting) = self.requests.remove(id)
        {
            let _ = waiting.send(reply.clone());
        } else if let Some(listener) = &self.listener {
            let _ = listener.send(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_left_to_gather_only_while_the_socket_has_room() {
        for (bytes_in_read, pauses) in [(8 << 10, false), (300, true)] {
            let now = Instant::now();
            let mut flood = Flood { last_read: now, reads_in_burst: 0 };
            assert!(!(0..FLOOD_READS).any(|_| flood.calls_for_a_pause(bytes_in_read, now)));
            assert_eq!(flood.calls_for_a_pause(bytes_in_read, now), pauses, "{bytes_in_read}");
        }
    }
}
