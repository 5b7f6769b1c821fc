//! An MCP server for a running sbt. `docs/architecture.md` maps the modules.
//!
//! The library exists for the binary, its tests and `xtask`; it is not a stable API.

pub mod digest;
pub mod hosts;
pub mod reports;
pub mod wire;
