//! Looks at the threads of sbt and its forks: where a silent or late command is, whether it waits for a JVM that has
//! died, and what it has left running. `docs/problems.md` has the rules.

mod jcmd;
mod threads;
mod watch;

pub use jcmd::thread_dump;
pub use watch::Watch;
