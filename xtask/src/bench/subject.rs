//! The builds that are timed, and the edit that each turn makes.

use std::{cell::Cell, path::PathBuf};

use anyhow::{Context, Result};
use harness::Build;

#[derive(clap::Args)]
#[group(requires_all = ["build", "edit", "command"])]
pub struct OwnBuild {
    /// Time `edits`, or `warm` if it is named, on a copy of this build
    #[arg(long, required = false, value_name = "DIR")]
    build: PathBuf,
    /// A source file of that build, to which each edit adds a comment
    #[arg(long, value_name = "FILE")]
    edit: Vec<String>,
    /// The command that is asked after the edit
    #[arg(long)]
    pub command: Vec<String>,
}

/// A git checkout with one commit.
pub struct Subject {
    pub build: Build,
    edited: Vec<String>,
    pub edits: Cell<u32>,
}

impl Subject {
    pub fn own(own: &OwnBuild) -> Result<Self> {
        let folder = own.build.canonicalize()?;
        Self::new(Build::new("own", &[folder.to_str().context("the path is not UTF-8")?]), own.edit.clone())
    }

    /// A tree of projects, in which each needs one other. The last is a leaf, and gets the edits.
    pub fn generated(projects: usize, files: usize, scala: &str) -> Result<Self> {
        let build = Build::new("generated", &[]);
        build.write("project/build.properties", "sbt.version=1.13.0\n");
        build.write(".gitignore", "target\n.bsp\n");
        let mut definition = format!("ThisBuild / scalaVersion := \"{scala}\"\n");
        definition += "ThisBuild / libraryDependencies += \"org.scalatest\" %% \"scalatest\" % \"3.2.19\" % Test\n";
        for id in 0..projects {
            let need = if id > 0 { format!(".dependsOn(p{})", (id - 1) / 4) } else { String::new() };
            definition += &format!("lazy val p{id} = project{need}\n");
            for file in 0..files {
                build.write(
                    format!("p{id}/src/main/scala/d{}/C{file}.scala", file % 10),
                    format!("package p{id}\nclass C{file}"),
                );
            }
            // A module of everyday size: some 40 lines, and a dozen tests.
            let mut main = String::new();
            let mut tests = String::new();
            for n in 0..12 {
                main += &format!("case class Item{n}(name: String, price: Int)\nobject Cart{n} {{\n");
                main += &format!(
                    "  def total(items: List[Item{n}]): Int = items.filter(_.name.nonEmpty).map(_.price).sum }}\n"
                );
                tests +=
                    &format!("  test(\"cart {n}\") {{ assert(Cart{n}.total(List(Item{n}(\"a\", {n}))) == {n}) }}\n");
            }
            build.write(format!("p{id}/src/main/scala/Carts.scala"), format!("package p{id}\n{main}"));
            let suite =
                format!("package p{id}\nclass Suite extends org.scalatest.funsuite.AnyFunSuite {{\n{tests}}}\n");
            build.write(format!("p{id}/src/test/scala/Suite.scala"), suite);
        }
        build.write("build.sbt", definition);
        let edited = ["main/scala/Carts", "test/scala/Suite"].map(|file| format!("p{}/src/{file}.scala", projects - 1));
        Self::new(build, edited.into())
    }

    fn new(build: Build, edited: Vec<String>) -> Result<Self> {
        let mut build = build.with_sbt();
        build.add_jvm_options("-Xmx6g -XX:ReservedCodeCacheSize=512m");
        crate::commit_all(&build)?;
        Ok(Self { build, edited, edits: Cell::new(0) })
    }

    pub fn edit(&self) {
        self.edits.update(|edits| edits + 1);
        for file in &self.edited {
            self.build.write(file, format!("{}\n// {}", self.build.read(file), self.edits.get()));
        }
    }
}
