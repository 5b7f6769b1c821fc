//! Packs the release binary, with its docs, schemas and shell completions, for this platform.

use std::{
    env::consts::{ARCH, OS},
    fs::{self, File},
    process::Command,
};

use anyhow::Result;
use harness::repository;

use crate::succeed;

pub fn run() -> Result<()> {
    let binary = crate::binary("release")?;
    let version = String::from_utf8(Command::new(&binary).arg("--version").output()?.stdout)?;
    let name = format!("{}-{ARCH}-{OS}", version.trim().replace(' ', "-"));
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path().join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    let contents = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "schema"].map(repository);
    succeed(Command::new("cp").arg("-R").arg(&binary).args(contents).arg(&folder))?;
    for (shell, file) in [("bash", "sbt-mcp.bash"), ("zsh", "_sbt-mcp"), ("fish", "sbt-mcp.fish")] {
        succeed(
            Command::new(&binary)
                .args(["completions", shell])
                .stdout(File::create(folder.join("completions").join(file))?),
        )?;
    }
    fs::create_dir_all(repository("target/dist"))?;
    let archive = repository(&format!("target/dist/{name}.tar.gz"));
    succeed(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(scratch.path()).arg(&name))?;
    println!("{}", archive.display());
    Ok(())
}
