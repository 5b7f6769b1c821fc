//! An MCP server for a running sbt. `docs/architecture.md` maps the modules.
//!
//! The library exists for the binary, its tests and `xtask`; it is not a stable API.

pub mod build;
pub mod cli;
pub mod config;
pub mod digest;
pub mod hosts;
pub mod log;
pub mod mcp;
pub mod process;
pub mod reports;
pub mod run;
pub mod sbt;
pub mod tools;
pub mod wire;
