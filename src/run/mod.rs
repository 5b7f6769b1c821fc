//! One command's life, shared between the call that runs it and the calls that wait for it or read it.

mod record;
mod replied;
mod state;

pub use record::{Run, Snapshot};
pub use replied::Skip;
pub use state::RunState;
