//! Reads the host's messages, runs its calls side by side, and answers or cancels them.

use std::{
    future::ready,
    io,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::{
    spawn,
    task::{AbortHandle, JoinHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{
    protocol::{self, Cancel, Directive, Protocol, ToolCall},
    stdio::{self, Output},
};
use crate::{
    engine::Engine,
    process::supervisor::termination,
    run::Run,
    tools::{self, Pending},
    wire::mcp::{Id, Response},
};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
/// The TypeScript SDK 1.x reports an error when a result follows a progress message at once.
const GAP_AFTER_PROGRESS: Duration = Duration::from_millis(50);
/// No host has a shorter limit on all its calls. A call that times out sooner says nothing about later ones.
const SHORTEST_HOST_LIMIT: Duration = Duration::from_secs(10);

struct Server<'a> {
    engine: &'a Arc<Engine>,
    protocol: Protocol,
    output: Output,
    open_calls: Vec<OpenCall>,
    /// Just under the time after which this host last gave up on a call.
    seen_patience: Option<Duration>,
    /// One task for each line that is still to be answered.
    replies: JoinSet<()>,
}

struct OpenCall {
    id: Id,
    began: Instant,
    answer: AbortHandle,
    /// The run that this call started.
    own_run: Option<Arc<Run>>,
}

/// Serves until stdin ends, a signal comes, or stdout is beyond use.
pub async fn serve(engine: &Arc<Engine>) -> io::Result<()> {
    let mut terminated = pin!(termination()?);
    let mut input = stdio::input();
    let mut server = Server {
        engine,
        protocol: Protocol::default(),
        output: Output::start(),
        open_calls: Vec::new(),
        seen_patience: None,
        replies: JoinSet::new(),
    };
    let mut warm_up = Some(engine.clone().warm_up());
    while !server.output.is_broken() {
        tokio::select! {
            line = input.recv() => match line {
                Some(line) => {
                    warm_up.take().map(spawn);
                    server.on_line(&line).await;
                }
                None => break,
            },
            () = &mut terminated => break,
            Some(_) = server.replies.join_next() => server.open_calls.retain(|call| !call.answer.is_finished()),
        }
    }
    engine.shut_down().await;
    let last_replies = async {
        while server.replies.join_next().await.is_some() {}
        server.output.drain().await;
    };
    let _ = timeout(Duration::from_millis(500), last_replies).await;
    Ok(())
}

impl Server<'_> {
    async fn on_line(&mut self, line: &[u8]) {
        let (messages, is_batch) = match protocol::parse_line(line) {
            Ok(Value::Array(messages)) if !messages.is_empty() => (messages, true),
            Ok(message) => (vec![message], false),
            Err(response) => return self.output.send(response),
        };
        let mut answers = Vec::new();
        for message in messages {
            answers.extend(self.on_message(message).await);
        }
        let output = self.output.clone();
        self.replies.spawn(async move {
            let mut responses = Vec::new();
            for answer in answers {
                // A call that was cancelled has none.
                responses.extend(answer.await);
            }
            match &responses[..] {
                [] => {}
                [response] if !is_batch => output.send(response),
                _ => output.send(responses),
            }
        });
    }

    async fn on_message(&mut self, message: Value) -> Option<JoinHandle<Response>> {
        let response = match self.protocol.handle(message)? {
            Directive::Respond(response) => response,
            Directive::Call(mut request) => {
                match tools::begin(self.engine, request.name.clone(), request.arguments.take()).await {
                    Some(call) => return Some(self.attend(request, call)),
                    None => request.unknown_tool(),
                }
            }
            Directive::Cancel(id, why) => {
                // opencode cancels each call that has been answered, whose run may well go on.
                let call = self.open_calls.iter().rfind(|call| call.id == id && !call.answer.is_finished())?;
                call.answer.abort();
                let waited = call.began.elapsed();
                match why {
                    Cancel::Stop => call.own_run.as_ref()?.cancel(),
                    Cancel::TimedOut if waited >= SHORTEST_HOST_LIMIT => self.seen_patience = Some(waited * 4 / 5),
                    Cancel::TimedOut => {}
                }
                return None;
            }
        };
        Some(spawn(ready(response)))
    }

    /// Waits for the call's result on a task of its own, and reports progress meanwhile.
    fn attend(&mut self, request: ToolCall, mut call: Pending) -> JoinHandle<Response> {
        let config = &self.engine.config;
        let limits = request.limits;
        let host_waits = self.seen_patience.unwrap_or(Duration::from_secs(limits.seconds));
        let reply_within = config.reply_within.map_or(host_waits, Duration::from_secs);
        // A user who sets a limit may have raised the host's, but no host has a setting for the size of an error.
        call.fit(config.max_output.unwrap_or(limits.bytes), limits.error_bytes);
        let (run, owns_run) = match &call {
            Pending::Waiting(wait) => (Some(wait.run.clone()), wait.owns_run),
            Pending::Refused(_) => (None, false),
        };
        let own_run = if owns_run { run.clone() } else { None };
        let id = request.id.clone();
        let output = self.output.clone();
        let answer = spawn(async move {
            let mut result = pin!(call.result(reply_within));
            let mut progress = 0;
            loop {
                if let Ok(result) = timeout(PROGRESS_INTERVAL, &mut result).await {
                    return request.respond(&result);
                }
                progress += 1;
                if output.is_idle()
                    && let Some(run) = &run
                    && let Some(notification) = request.progress(progress, run.activity())
                {
                    output.send(notification);
                    sleep(GAP_AFTER_PROGRESS).await;
                }
            }
        });
        self.open_calls.push(OpenCall { id, began: Instant::now(), answer: answer.abort_handle(), own_run });
        answer
    }
}
