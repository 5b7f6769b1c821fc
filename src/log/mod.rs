//! A run's text: console bytes into lines, lines into a file, and the file into what a filter asks for.

pub mod file;
pub mod lines;
pub mod pattern;
pub mod select;
pub mod store;
mod text;

pub use text::{clip, json_size};
