//! sbt's socket protocol. Only `discovery` and `connection` do I/O.

pub mod command;
pub mod connection;
pub mod dialect;
pub mod discovery;
pub mod exec;
pub mod framing;
pub mod job;
pub mod message;
mod script;
mod transcript;
