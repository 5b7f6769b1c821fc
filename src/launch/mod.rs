//! The way to a build's server: attach to it, or start one if asked to, and never a second.

pub mod launcher;
pub mod link;
pub mod own;
