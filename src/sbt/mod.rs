//! sbt's socket protocol. Only `discovery`, `connection` and `global_log` do I/O.

pub mod command;
pub mod connection;
pub mod dialect;
pub mod discovery;
pub mod exec;
pub mod framing;
pub mod global_log;
pub mod job;
pub mod message;
mod script;
mod transcript;
