//! Runs orders: one task for each build, and one order at a time on its sbt. The features are wired in here.

mod dispatch;
mod owner;
mod perform;

pub use dispatch::Engine;
pub use perform::Order;
