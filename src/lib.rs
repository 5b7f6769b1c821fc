//! An MCP server for a running sbt. `docs/architecture.md` maps the modules.
//!
//! The library exists for the binary, its tests and `xtask`; it is not a stable API.

// The runtime.
pub mod call;
pub mod config;
pub mod engine;
pub mod files;
pub mod launch;
pub mod log;
pub mod mcp;
pub mod process;
pub mod project;
pub mod run;
pub mod sbt;
pub mod tools;
mod waiting;
pub mod wire;

// The features.
pub mod affected;
pub mod ahead;
pub mod programs;
pub mod stuck;

// Beside them.
pub mod cli;
pub mod digest;
pub mod hosts;
