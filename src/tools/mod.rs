//! The three tools: arguments in, result out.

mod arguments;
mod begin;
pub mod catalog;
mod pending;
mod result;

pub use begin::{begin, begin_sbt};
pub use pending::Pending;
pub use result::{is_error, to_json};
