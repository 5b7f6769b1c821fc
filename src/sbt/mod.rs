//! sbt's command language, its socket protocol and its private files. It knows nothing of runs or verdicts.

pub mod answer;
pub mod chain;
pub mod client;
pub mod connection;
pub mod description;
pub mod dialect;
pub mod discovery;
pub mod disk;
pub mod exec;
pub mod execution;
pub mod framing;
pub mod logs;
pub mod message;
pub mod orphan;
pub mod plan;
mod pump;
pub mod script;
pub mod step;
pub mod survey;
mod transcript;
