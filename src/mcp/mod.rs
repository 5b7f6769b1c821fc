//! The MCP server. `protocol` says what each message asks, `server` does it, and `stdio` alone touches stdin and stdout.

mod protocol;
mod server;
mod stdio;

pub use server::serve;
