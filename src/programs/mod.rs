//! Code that runs in a JVM of ours, beside sbt: a server started with `wait_for`, a program that sbt 2 hands over, and
//! an expression. `docs/programs.md` has the rules.

mod evaluator;
mod expression;
mod follow;
mod java;
mod job;
mod program;
mod questions;
mod statements;
mod values;

pub use expression::Expressions;
pub use program::{Programs, kind_in_sbt, note_missing_line};
