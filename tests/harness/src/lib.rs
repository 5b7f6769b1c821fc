//! What the tests, the demo and the benchmark share: an sbt to run, a build to run it on, and an MCP client.

mod bare;
mod build;
mod client;
pub mod toolchain;

use std::{
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub use bare::Bare;
pub use build::{Build, UserSbt};
pub use client::Client;

/// Long enough for sbt to download itself on a slow machine.
pub const DEADLINE: Duration = Duration::from_secs(300);

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("tests/harness").join(path)
}

/// Panics if `condition` does not come to hold.
#[track_caller]
pub fn wait_until(what: &str, limit: Duration, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// Adds up the lines such as `compiling 3 Scala sources and 1 Java source to ...` in sbt's output.
pub fn compiled_sources(output: &str) -> u32 {
    let counts = output.lines().filter_map(|line| line.split_once("compiling ")?.1.split_once(" to "));
    counts.flat_map(|(counts, _)| counts.split(' ')).flat_map(str::parse::<u32>).sum()
}
