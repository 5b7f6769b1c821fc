//! Checks and runs the clients in other languages: the official MCP SDKs and the Python example, on one real sbt.

use std::process::Command;

use anyhow::Result;
use harness::{Build, repository, toolchain};

use crate::succeed;

const EXAMPLE: &str = "examples/python-client";
const PYTHON_TESTS: &str = "tests/clients/python";
const TYPESCRIPT_TESTS: &str = "tests/clients/typescript";
const VENV: &str = "target/clients/venv";

pub fn run() -> Result<()> {
    toolchain::sbt()?;
    let binary = crate::debug_binary()?;
    prepare_python()?;
    prepare_typescript()?;

    println!("Starting sbt on a copy of examples/bank");
    let build = Build::new("bank", &["examples/bank"]).with_sbt();
    let _sbt = build.start_sbt(&binary);
    // A first compile may download Scala, which would outlast the SDKs' time limits.
    succeed(build.command(&binary).args(["run", "Test/compile"]))?;

    for mut tests in [python(PYTHON_TESTS, "pytest", &["--verbose"]), npm(&["test"])] {
        succeed(tests.env("SBT_MCP_BINARY", &binary).env("BANK_BUILD", &build.root))?;
    }
    Ok(())
}

fn prepare_python() -> Result<()> {
    println!("Installing, linting and type-checking the Python clients");
    if !repository(VENV).join("bin/pip").exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(repository(VENV)))?;
    }
    let install = ["install", "--quiet", "--disable-pip-version-check", "--requirement", "requirements.txt"];
    succeed(&mut python(PYTHON_TESTS, "pip", &install))?;
    succeed(&mut python(EXAMPLE, "datamodel-codegen", &[]))?;
    for folder in [EXAMPLE, PYTHON_TESTS] {
        succeed(&mut python(folder, "ruff", &["format", "--check"]))?;
        succeed(&mut python(folder, "ruff", &["check"]))?;
        succeed(&mut python(folder, "mypy", &["--strict", "."]))?;
    }
    succeed(&mut python("packaging/npm", "shellcheck", &["sbt-mcp"]))
}

fn prepare_typescript() -> Result<()> {
    println!("Installing, linting and compiling the TypeScript clients");
    succeed(&mut npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund"]))?;
    succeed(&mut npm(&["run", "check"]))
}

/// A tool of the virtual environment, with its caches kept out of the source folders.
fn python(folder: &str, tool: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(repository(VENV).join("bin").join(tool));
    for variable in ["PYTHONPYCACHEPREFIX", "MYPY_CACHE_DIR", "RUFF_CACHE_DIR"] {
        command.env(variable, repository("target/clients/cache").join(tool));
    }
    command.current_dir(repository(folder)).args(arguments);
    command
}

fn npm(arguments: &[&str]) -> Command {
    let mut command = Command::new("npm");
    command.current_dir(repository(TYPESCRIPT_TESTS)).args(arguments);
    command
}
