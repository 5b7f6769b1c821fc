//! The project's own commands: `cargo xtask --help`.

mod bench;
mod clients;
mod demo;
mod dist;
mod hosts;
mod regen;
mod test;

use std::{
    env::consts::{ARCH, OS},
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use harness::{Build, repository, wait_until};
use sbt_mcp::process::scan;

#[derive(Parser)]
enum Task {
    /// Derive the published tool schemas, and write them to schema/generated
    Regen {
        /// Fail if they are out of date, and write nothing
        #[arg(long)]
        check: bool,
    },
    /// Call the server over MCP on examples/bank, cold and warm
    Demo,
    /// Run all tests, those on real sbt included
    Test(test::Options),
    /// Measure speed, memory and result sizes on real sbt, beside other clients
    Bench(bench::Options),
    /// Drive the server with the official Python and TypeScript SDKs, and run the Python example
    Clients,
    /// Run five real hosts against a scripted model, and check what reaches it. Linux on x86-64 only
    Hosts(hosts::Options),
    /// Build this platform's archive, npm tarballs and MCPB bundle in target/dist
    Dist {
        /// Also install each and run a failing test through it, and try each feature with the archive's binary
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Regen { check } => regen::run(check),
        Task::Demo => demo::run(),
        Task::Test(options) => test::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Clients => clients::run(),
        Task::Hosts(options) => hosts::run(&options),
        Task::Dist { check } => dist::run(check),
    }
}

fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository(""));
    cargo
}

/// Builds sbt-mcp as the tests have it, and returns its path.
fn debug_binary() -> Result<PathBuf> {
    build(&[])
}

/// Builds the sbt-mcp that goes into the packages, and returns its path.
fn released_binary() -> Result<PathBuf> {
    let target = release_target();
    if which::which("rustup").is_ok() {
        succeed(Command::new("rustup").args(["--quiet", "target", "add", &target]))?;
    }
    build(&["--release", "--target", &target])
}

/// With musl the binary is static, so it needs no glibc.
fn release_target() -> String {
    format!("{ARCH}-{}", if OS == "macos" { "apple-darwin" } else { "unknown-linux-musl" })
}

fn build(options: &[&str]) -> Result<PathBuf> {
    executable(&[&["build", "--bin", "sbt-mcp"], options].concat(), "sbt-mcp")
}

/// Has cargo build, and returns the path of its target `name`.
fn executable(arguments: &[&str], name: &str) -> Result<PathBuf> {
    let options = ["--locked", "--message-format=json-render-diagnostics"];
    let output = cargo().args(arguments).args(options).stderr(std::process::Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages
        .flatten()
        .filter(|message| message["target"]["name"] == name)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo named no binary")
}

/// Makes the build a git checkout with one commit.
fn commit_all(build: &Build) -> Result<()> {
    let settings = ["-c", "user.name=xtask", "-c", "user.email=xtask@example.invalid", "-c", "commit.gpgsign=false"];
    for arguments in ["init -q", "add .", "commit -q --allow-empty -m first"] {
        succeed(build.command("git").args(settings).args(arguments.split(' ')))?;
    }
    Ok(())
}

fn await_no_process_in(build: &Path) {
    wait_until("no JVM is left", Duration::from_secs(20), || scan::working_in(build).is_empty());
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
