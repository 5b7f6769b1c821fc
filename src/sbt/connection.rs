//! One socket to sbt. A task reads it at all times, answers terminal requests at once, and routes the rest.

use std::{
    collections::HashMap,
    io,
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net,
    },
    sync::{Arc, Mutex},
    time::Duration,
};

use nix::sys::socket::{getsockopt, sockopt::RcvBuf};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UnixStream, unix::OwnedReadHalf},
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::{Instant, sleep, timeout_at},
};

use super::{
    discovery::Address,
    framing::{self, Decoder},
    message::{self, Event, Incoming, Reply},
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

/// Dropping it disconnects.
pub struct Connection {
    socket: net::UnixStream,
    outgoing: mpsc::UnboundedSender<Message>,
    routes: Arc<Mutex<Routes>>,
    /// The server's process, where the socket tells.
    pub peer: Option<i32>,
    _tasks: JoinSet<()>,
}

#[derive(Default)]
struct Routes {
    requests: HashMap<String, oneshot::Sender<Reply>>,
    listener: Option<mpsc::UnboundedSender<Vec<Event>>>,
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
                let bodies = batch.drain(..).filter_map(|message| serde_json::to_vec(&message).ok());
                let bytes: Vec<u8> = bodies.flat_map(|body| framing::encode(&body)).collect();
                let _ = writer.write_all(&bytes).await;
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
    pub fn listen(&self) -> mpsc::UnboundedReceiver<Vec<Event>> {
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

    /// A second handle on the socket, for another process.
    pub fn share(&self) -> io::Result<OwnedFd> {
        Ok(self.socket.try_clone()?.into())
    }
}

async fn read(mut socket: OwnedReadHalf, outgoing: mpsc::UnboundedSender<Message>, routes: Arc<Mutex<Routes>>) {
    let mut decoder = Decoder::default();
    let mut buffer = vec![0; 64 << 10];
    let mut frames = Vec::new();
    let mut flood = Flood::on(socket.as_ref(), buffer.len());
    while let Ok(length @ 1..) = socket.read(&mut buffer).await {
        let intact = decoder.feed(&buffer[..length], &mut frames).is_ok();
        let mut events = Vec::new();
        for incoming in frames.drain(..).filter_map(message::interpret) {
            match incoming {
                Incoming::Answer(answer) => drop(outgoing.send(answer)),
                Incoming::Event(event) => events.extend(routes.lock().unwrap().route(event)),
            }
        }
        if let Some(listener) = &routes.lock().unwrap().listener {
            let _ = listener.send(events);
        }
        if !intact {
            break;
        }
        if flood.calls_for_a_pause(length, Instant::now()) {
            sleep(Duration::from_millis(1)).await;
        }
    }
    *routes.lock().unwrap() = Routes { closed: true, ..Routes::default() };
}

/// Waking for each line of a flood takes processor time from sbt, so lines are left to gather.
struct Flood {
    /// The most that one read can bring. A socket holds 8 KiB on macOS.
    full_read: usize,
    last_read: Instant,
    reads_in_burst: u64,
}

impl Flood {
    fn on(socket: &impl AsFd, buffer: usize) -> Self {
        Self {
            full_read: getsockopt(socket, RcvBuf).unwrap_or(0).min(buffer),
            last_read: Instant::now(),
            reads_in_burst: 0,
        }
    }

    /// Never once the socket is half full, since a pause would then hold sbt up.
    fn calls_for_a_pause(&mut self, length: usize, now: Instant) -> bool {
        self.reads_in_burst = if now - self.last_read < BURST_GAP { self.reads_in_burst + 1 } else { 0 };
        self.last_read = now;
        self.reads_in_burst > FLOOD_READS && length < self.full_read / 2
    }
}

impl Routes {
    /// Returns the event if it is for the listener.
    fn route(&mut self, event: Event) -> Option<Event> {
        self.closed |= matches!(event, Event::Closed);
        let Event::Reply(id, reply) = event else { return Some(event) };
        let Some(waiting) = self.requests.remove(&id) else { return Some(Event::Reply(id, reply)) };
        let _ = waiting.send(reply);
        None
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::socket::setsockopt;

    use super::*;

    #[test]
    fn a_flood_is_left_to_gather_only_while_the_socket_has_room() {
        for (socket_bytes, length, pauses) in
            [(8 << 10, 8 << 10, false), (8 << 10, 300, true), (64 << 10, 8 << 10, true)]
        {
            let (socket, _peer) = net::UnixStream::pair().unwrap();
            setsockopt(&socket, RcvBuf, &socket_bytes).unwrap();
            let mut flood = Flood::on(&socket, 64 << 10);
            let now = flood.last_read;
            assert!(!(0..FLOOD_READS).any(|_| flood.calls_for_a_pause(length, now)));
            assert_eq!(flood.calls_for_a_pause(length, now), pauses, "{length} of {socket_bytes}");
        }
    }
}
