//! Compiling ahead: after an edit, compiles what the last call compiled, so that the next call finds it done.
//!
//! It is an order of low priority, which any call may cancel. `docs/edits.md` has its rules. A warm start is
//! its first round, and `docs/autostart.md` has what that adds.

mod event;
mod output;
mod scope;
mod vetting;
mod warm;
mod warnings;
mod watcher;
mod work;
mod worktree;

pub use event::{Event, last_event};
pub use scope::is_part_of;
pub use work::{Ahead, diagnose};
pub use worktree::fill_new_worktree;
