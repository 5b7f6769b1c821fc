//! Keeps a step's console, and reads from it what neither diagnostics nor reports give.
//!
//! A test can print anything, so nothing here decides what to believe.

pub mod errors;
pub mod scrollback;
pub mod tally;
