//! Turns one run's console lines, compiler diagnostics and test reports into `problems` and `tests`.
//!
//! `run` is the way in. Each `step` collects `evidence`, which `findings` weighs into `cause`s, which
//! `summary` fits into pages. Memory is bounded whatever is fed. `docs/problems.md` gives the rules.

mod cause;
mod console;
mod context;
mod dependency;
mod diagnostics;
mod evidence;
mod failing;
mod failure;
mod fallback;
mod findings;
mod grouping;
mod junit;
mod nearest;
mod place;
mod reports;
mod rerun;
mod results;
mod run;
mod sources;
mod step;
mod summary;
mod tasks;
#[cfg(test)]
mod tests;
mod text;
mod trace;
mod walk;

pub use context::{StepContext, StuckThread, TestScope};
pub use evidence::{TestActivity, activity_of};
pub use failing::FailingTests;
pub use nearest::nearest;
pub use run::Digest;
pub use summary::{Page, Summary};
pub use text::fingerprint;
pub use walk::walk;
