//! Runs the tests with an sbt at hand.

mod plan;
mod version;

use anyhow::Result;
use harness::toolchain;

/// Each test may have an sbt of its own, and some have two.
const TESTS_AT_ONCE: usize = 2;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests that hold on every sbt, on this version, such as 2.0.0, and print a table of what held
    #[arg(long, value_name = "VERSION")]
    sbt_version: Option<String>,
    /// Also run the slow tests, such as sbt 1.1.6 on JDK 8, and the soak
    #[arg(long)]
    slow: bool,
    /// Run only the tests whose names contain one of these
    filters: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    println!("Using {}", toolchain::sbt()?.display());
    // Builds that tests share outlive the test process, so their folder is ours to remove. Socket paths must be short.
    let scratch = tempfile::Builder::new().prefix("sbt-mcp").tempdir_in("/tmp")?;
    if let Some(sbt_version) = &options.sbt_version {
        return version::run(sbt_version, options, scratch.path());
    }
    let mut cargo = crate::cargo();
    cargo.args(["test", "--locked", "--no-fail-fast", "--"]).arg(format!("--test-threads={TESTS_AT_ONCE}"));
    cargo.args(options.slow.then_some("--include-ignored")).args(&options.filters).env("TMPDIR", scratch.path());
    crate::succeed(&mut cargo)
}
