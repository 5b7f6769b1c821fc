//! What a call can do with sbt: make the build current, ask a question, and run a step to its verdict.
//!
//! The features reach sbt through `Call` and `step::run`, and this folder knows none of them. A call has a thread of its
//! own, so it may wait on the disk. Its decisions are plain functions in `build`, `readiness` and `verdict`.

pub mod advice;
mod build;
pub mod lifecycle;
pub mod prepare;
mod readiness;
mod session;
pub mod step;
pub mod verdict;
mod workspace;

pub use session::{Call, complete_from_log, stop_of};
pub use workspace::Workspace;
