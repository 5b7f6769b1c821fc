//! Measures sbt-mcp beside a bare socket client and sbt's own clients, taking turns on one server.

mod corpus;
mod edits;
mod failures;
mod programs;
mod speed;
mod subject;
mod timing;
mod warm;

use anyhow::Result;
use clap::ValueEnum;

use self::{
    edits::Rhythm,
    timing::{mebibytes, race},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    Edits,
    Large,
    Warm,
    Programs,
    Startup,
    Noop,
    Flood,
    Failures,
    Corpus,
}

#[derive(clap::Args)]
pub struct Options {
    /// Only these parts
    parts: Vec<Part>,
    /// Time the loop of editing and asking only in these rhythms [default: all]
    #[arg(long, value_delimiter = ',')]
    rhythm: Vec<Rhythm>,
    /// Time `warm` only on the generated builds with these numbers of projects
    #[arg(long, value_delimiter = ',', default_value = "1,16,100")]
    projects: Vec<usize>,
    #[command(flatten)]
    own: Option<subject::OwnBuild>,
}

pub fn run(Options { parts, rhythm, projects, own }: &Options) -> Result<()> {
    harness::toolchain::sbt()?;
    let binary = crate::released_binary()?;
    let rhythms = if rhythm.is_empty() { Rhythm::value_variants() } else { rhythm };
    if let Some(own) = own {
        return if parts.contains(&Part::Warm) { warm::own(&binary, own) } else { edits::own(&binary, rhythms, own) };
    }
    for part in Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part)) {
        match part {
            Part::Edits => edits::small(&binary, rhythms)?,
            Part::Large => edits::large(&binary, rhythms)?,
            Part::Warm => warm::generated(&binary, projects)?,
            Part::Programs => programs::run(&binary),
            Part::Startup => speed::startup(&binary),
            Part::Noop => speed::noop(&binary),
            Part::Flood => speed::flood(&binary),
            Part::Failures => failures::run(&binary),
            Part::Corpus => corpus::run(&binary)?,
        }
    }
    Ok(())
}
