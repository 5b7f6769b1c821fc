//! What sbt's messages mean, and the messages that we send.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::framing::{Frame, Stream};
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
    /// From anyone's command.
    Log(Level, String),
    Console(Stream, Vec<u8>),
    Diagnostics(PublishDiagnostics),
    InputWanted,
    Job(Box<ClientJob>),
    /// The start of a message that was too large to read.
    Oversized(String),
    Closed,
}

pub type Reply = Result<Value, ResponseError>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Error,
    Warn,
    Info,
}

pub enum Incoming {
    Event(Event),
    /// sbt asked about our terminal. A late answer can freeze all its clients.
    Answer(Message),
}

/// Garbage and unknown notifications mean nothing.
pub fn interpret(frame: Frame) -> Option<Incoming> {
    let message: Message = match frame {
        Frame::Json(body) => serde_json::from_str(&String::from_utf8_lossy(&body)).ok()?,
        Frame::Console(stream, bytes) => return Some(Incoming::Event(Event::Console(stream, bytes))),
        Frame::Oversized(head) => return Some(Incoming::Event(Event::Oversized(head))),
    };
    match (message.id, message.method) {
        (Some(id), Some(method)) => Some(Incoming::Answer(answer(id, &method))),
        (None, Some(method)) => notification(&method, message.params.unwrap_or_default()).map(Incoming::Event),
        (Some(Value::String(id)), None) => {
            let reply = message.error.map_or(Ok(message.result.unwrap_or_default()), Err);
            Some(Incoming::Event(Event::Reply(id, reply)))
        }
        _ => None,
    }
}

fn notification(method: &str, params: Value) -> Option<Event> {
    let console =
        |stream, bytes: ConsoleBytes| Event::Console(stream, bytes.iter().map(|b| b.cast_unsigned()).collect());
    Some(match method {
        SystemOut::NAME => console(Stream::Out, SystemOut::params(params).ok()?),
        SystemErr::NAME => console(Stream::Err, SystemErr::params(params).ok()?),
        Log::NAME | OldLog::NAME => match Log::params(params).ok()? {
            LogMessage { type_: 1, message } => Event::Log(Level::Error, message),
            LogMessage { type_: 2, message } => Event::Log(Level::Warn, message),
            LogMessage { type_: 3, message } => Event::Log(Level::Info, message),
            LogMessage { message, .. } if matches!(&*message, "Processing" | "Processing sbt/exec") => {
                Event::Processing
            }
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
    fn result<M: Method>(result: M::Result) -> Value {
        json!(result)
    }
    let none = String::new;
    let result = match method {
        GetProperties::NAME => result::<GetProperties>(TerminalProperties {
            width: 0,
            height: 0,
            is_ansi_supported: false,
            is_color_enabled: false,
            is_supershell_enabled: false,
            is_echo_enabled: false,
        }),
        GetCapabilities::NAME => {
            result::<GetCapabilities>(TerminalCapabilities { boolean: false, numeric: -1, string: "null".into() })
        }
        GetAttributes::NAME => result::<GetAttributes>(TerminalAttributes {
            iflag: none(),
            oflag: none(),
            cflag: none(),
            lflag: none(),
            cchars: none(),
        }),
        GetSize::NAME => result::<GetSize>(TerminalSize { width: 0, height: 0 }),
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
