//! Owns a tree of processes and ends it, even after our own SIGKILL. It knows nothing of sbt.

pub mod jdk;
pub mod scan;
pub mod supervisor;
pub mod tree;

use std::{env, path::PathBuf, sync::LazyLock};

/// Read at start-up, because an upgrade that replaces the file spoils the answer.
pub static OWN_EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| env::current_exe().unwrap_or("sbt-mcp".into()));
