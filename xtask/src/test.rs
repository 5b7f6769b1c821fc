//! Runs the tests with an sbt at hand.

use anyhow::Result;
use harness::toolchain;

#[derive(clap::Args)]
pub struct Options {
    /// Run the tests on real sbt with this version, such as 2.0.0, in place of the example's
    #[arg(long, value_name = "VERSION")]
    sbt_version: Option<String>,
    /// Also run the slow tests: sbt 1.1.6 on JDK 8, and the soak
    #[arg(long)]
    slow: bool,
    /// Run only the tests whose names contain one of these
    filters: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    println!("Using {}", toolchain::sbt()?.display());
    // Builds that tests share outlive the test process, so their folder is ours to remove. Socket paths must be short.
    let scratch = tempfile::Builder::new().prefix("sbt-mcp").tempdir_in("/tmp")?;
    let mut cargo = crate::cargo();
    cargo.args(["test", "--locked", "--no-fail-fast", "--", "--test-threads=2"]).env("TMPDIR", scratch.path());
    cargo.args(options.slow.then_some("--include-ignored")).args(&options.filters);
    cargo.envs(options.sbt_version.iter().map(|version| ("SBT_MCP_TEST_VERSION", version)));
    crate::succeed(&mut cargo)
}
