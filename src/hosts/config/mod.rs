//! A host's configuration file, read as plain values and edited in place.

pub mod disk;
mod file;
mod json;
#[cfg(test)]
mod tests;
mod toml;

pub use file::HostFile;
