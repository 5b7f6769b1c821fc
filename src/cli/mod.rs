//! The command line: thin commands over the same engine as the tools.

#![allow(clippy::print_stdout, reason = "these commands are not the MCP server")]

mod doctor;
mod follow;
mod render;
mod run;
mod watch;

use std::{
    ffi::OsString,
    io::{self, IsTerminal, Write},
};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    config::Config,
    engine::Engine,
    hosts::{self, Host, Setup},
    mcp,
    process::supervisor,
    project::root,
    sbt::orphan,
};

const EXAMPLES: &str = "\
Examples:
  sbt-mcp setup claude-code --autostart    Add the server to a host, for this project
  sbt-mcp doctor                           Check that a call would work
  sbt-mcp run 'core/testOnly *CartSuite'   Make one call from a shell
  sbt-mcp watch                            See what assistants run";

/// Compiles and tests Scala projects on a running sbt server. With no command, serves MCP on stdio.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    config: Config,
}

#[derive(Subcommand)]
enum Command {
    /// Run one sbt command, as the tool `sbt` does
    #[command(after_help = run::AFTER_HELP)]
    Run(run::Arguments),
    /// Show, live, every command that assistants run in this build
    Watch,
    /// Add sbt-mcp to a host's configuration, with the shared options given here
    Setup {
        /// Without one, lists those that are on this machine
        host: Option<Host>,
        /// Show the entry and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Check the build, the server, the launcher, the JDK and the hosts' files
    Doctor,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Supervise {
        #[arg(long)]
        hold_stdin: bool,
        program: OsString,
        arguments: Vec<OsString>,
    },
    #[command(hide = true)]
    Guard { exec: String },
}

impl Cli {
    /// Returns the exit code.
    pub async fn execute(self) -> anyhow::Result<u8> {
        let Self { command, mut config } = self;
        match command {
            None => {
                if io::stdin().is_terminal() {
                    eprintln!("Serving MCP on stdio, which is meant for a host. `sbt-mcp --help` lists the commands.");
                }
                hosts::anchor(&mut config)?;
                mcp::serve(&Engine::new(config)).await?;
            }
            Some(Command::Run(arguments)) => return run::run(&Engine::new(config), arguments).await,
            Some(Command::Watch) => watch::watch(&root::find(&config.directory())?)?,
            Some(Command::Setup { host: None, .. }) => writeln!(io::stdout(), "{}", hosts::list()?)?,
            Some(Command::Setup { host: Some(host), print }) => {
                let setup = Setup { root: root::find(&config.directory())?, server_args: config.server_flags() };
                writeln!(io::stdout(), "{}", hosts::setup(host, &setup, print)?.trim_end())?;
            }
            Some(Command::Doctor) => return doctor::doctor(&Engine::new(config)).await,
            Some(Command::Completions { shell }) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), env!("CARGO_PKG_NAME"), &mut script);
                io::stdout().write_all(&script)?;
            }
            Some(Command::Supervise { hold_stdin, program, arguments }) => {
                return Ok(supervisor::supervise(program, arguments, hold_stdin).await?);
            }
            Some(Command::Guard { exec }) => orphan::guard(&exec).await?,
        }
        Ok(0)
    }
}
