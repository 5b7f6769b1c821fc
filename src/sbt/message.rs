//! What sbt's messages mean, and the messages that we send.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::wire::{
    Method,
    sbt::{method::*, *},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Reply(String, Reply),
    /// sbt is at a command of this client.
    Processing,
    /// sbt 2 names what our command waits for.
    Queued(String),
    /// An error, a warning or information, from anyone's command.
    Log(LogMessage),
    Console(Stream, Vec<u8>),
    Diagnostics(PublishDiagnostics),
    InputWanted,
    Job(Box<ClientJob>),
    /// sbt asked about our terminal, and this is the answer. A late one can freeze all its clients.
    AnswerDue(Box<Message>),
    Closed,
}

pub type Reply = Result<Value, ResponseError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// Console text can be long, and a `Value` would take dozens of bytes for each of its own, so it is read on its own.
#[derive(Deserialize)]
struct ConsoleMessage {
    method: String,
    params: ConsoleBytes,
}

/// Takes a frame's body. Garbage and unknown notifications mean nothing.
pub fn interpret(body: &[u8]) -> Option<Event> {
    let body = String::from_utf8_lossy(body);
    if let Some(console) = console(&body) {
        return Some(console);
    }
    let message: Message = serde_json::from_str(&body).ok()?;
    match (message.id, message.method) {
        (Some(id), Some(method)) => Some(Event::AnswerDue(answer(id, &method).into())),
        (None, Some(method)) => notification(&method, message.params.unwrap_or_default()),
        (Some(Value::String(id)), None) => {
            Some(Event::Reply(id, message.error.map_or(Ok(message.result.unwrap_or_default()), Err)))
        }
        _ => None,
    }
}

fn console(body: &str) -> Option<Event> {
    let ConsoleMessage { method, params } = serde_json::from_str(body).ok()?;
    let stream = match &*method {
        SystemOut::NAME => Stream::Out,
        SystemErr::NAME => Stream::Err,
        _ => return None,
    };
    Some(Event::Console(stream, params.iter().map(|byte| byte.cast_unsigned()).collect()))
}

fn notification(method: &str, params: Value) -> Option<Event> {
    Some(match method {
        Log::NAME | OldLog::NAME => match Log::params(params).ok()? {
            log @ LogMessage { type_: 1..=3, .. } => Event::Log(log),
            log if matches!(&*log.message, "Processing" | "Processing sbt/exec") => Event::Processing,
            _ => return None,
        },
        Diagnostics::NAME | OldDiagnostics::NAME => Event::Diagnostics(Diagnostics::params(params).ok()?),
        ReadSystemIn::NAME => Event::InputWanted,
        Job::NAME => Event::Job(Job::params(params).ok()?.into()),
        Queued::NAME => Event::Queued(Queued::params(params).ok()?.message?.strip_prefix("waiting for: ")?.to_owned()),
        Shutdown::NAME => Event::Closed,
        _ => return None,
    })
}

/// Describes a terminal with no size, colour or echo.
fn answer(id: Value, method: &str) -> Message {
    let none = String::new;
    let result = match method {
        GetProperties::NAME => json!(TerminalProperties {
            width: 0,
            height: 0,
            is_ansi_supported: false,
            is_color_enabled: false,
            is_supershell_enabled: false,
            is_echo_enabled: false,
        }),
        GetCapabilities::NAME => json!(TerminalCapabilities { boolean: false, numeric: -1, string: "null".into() }),
        GetAttributes::NAME => {
            json!(TerminalAttributes { iflag: none(), oflag: none(), cflag: none(), lflag: none(), cchars: none() })
        }
        GetSize::NAME => json!(TerminalSize { width: 0, height: 0 }),
        _ => json!({}),
    };
    Message { id: Some(id), result: Some(result), ..envelope() }
}

pub fn request<M: Method>(id: &str, params: M::Params) -> Message {
    Message { id: Some(id.into()), ..notify::<M>(params) }
}

fn notify<M: Method>(params: M::Params) -> Message {
    Message { method: Some(M::NAME.into()), params: Some(json!(params)), ..envelope() }
}

pub fn exec(id: &str, command_line: &str) -> Message {
    request::<Exec>(id, ExecParams { command_line: command_line.into() })
}

pub fn input(byte: i8) -> Message {
    notify::<SystemIn>(InputByte(byte))
}

/// Random, because some servers match an id against other clients' commands too.
pub fn new_id() -> String {
    format!("sbtMcp{:016x}", fastrand::u64(..))
}

pub fn parse<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}

fn envelope() -> Message {
    Message { jsonrpc: "2.0".into(), id: None, method: None, params: None, result: None, error: None }
}
