//! `changed_since`: turns a command for the whole build into one for the projects that a change can reach.
//!
//! Where anything is in doubt, the command runs as it was typed. `docs/edits.md` has the rules.

mod git;
mod graph;
mod narrowing;
mod references;

pub use narrowing::Narrowing;
