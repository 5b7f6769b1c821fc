//! An MCP server for a running sbt. `docs/architecture.md` maps the modules.
//!
//! The library exists for the binary, its tests and `xtask`; it is not a stable API.

pub mod call;
pub mod cli;
mod clock;
pub mod config;
pub mod digest;
pub mod engine;
pub mod files;
pub mod hosts;
pub mod jvm;
pub mod launch;
pub mod log;
pub mod mcp;
pub mod process;
pub mod project;
pub mod run;
pub mod sbt;
pub mod tools;
pub mod wire;
