//! Adds sbt-mcp to the configuration of the programs that start it, and checks what is there.
//!
//! `host` says what each program expects, `site` applies that to one build on one machine, `entry` decides what the
//! entry holds, and `config` edits the file. Nothing here talks to sbt.

mod anchor;
mod config;
mod entry;
#[cfg(test)]
mod fixture;
mod host;
mod inspect;
mod machine;
mod setup;
mod site;
mod trust;

pub use anchor::anchor;
pub use host::{Host, Limits, project_files};
pub use inspect::{Fault, Finding, inspect};
pub use setup::{Setup, list, setup};
