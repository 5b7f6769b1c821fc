//! Packs the release binary for this platform: an archive, npm tarballs and an MCPB bundle, each with a checksum.

use std::{
    env::consts::{ARCH, OS},
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use harness::repository;
use serde_json::{Value, json};

use crate::succeed;

const MCPB_TOOL: &str = "@anthropic-ai/mcpb@2.1.2";
const NPM_PLATFORMS: [&str; 4] = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

/// The files in `target/dist`.
pub struct Packages {
    pub archive: PathBuf,
    pub npm: [PathBuf; 2],
    pub bundle: PathBuf,
}

/// What goes into every package.
struct Release {
    binary: PathBuf,
    version: String,
    /// The fields that npm's and MCPB's manifests share.
    about: Value,
    /// The stem of the archive and the bundle, as cargo-binstall looks for it.
    stem: String,
    scratch: tempfile::TempDir,
    out: PathBuf,
}

pub fn run() -> Result<Packages> {
    let release = Release::new()?;
    let packages = Packages { archive: release.archive()?, npm: release.npm()?, bundle: release.bundle()? };
    for file in [&packages.archive, &packages.bundle].into_iter().chain(&packages.npm) {
        let mut shasum = Command::new("shasum");
        shasum.args(["-a", "256"]).args(file.file_name()).current_dir(&release.out);
        succeed(shasum.stdout(File::create(file.with_added_extension("sha256"))?))?;
        println!("{}", file.display());
    }
    Ok(packages)
}

impl Release {
    fn new() -> Result<Self> {
        let metadata = crate::cargo().args(["metadata", "--no-deps", "--format-version=1"]).output()?;
        let metadata: Value = serde_json::from_slice(&metadata.stdout)?;
        let mut packages = metadata["packages"].as_array().into_iter().flatten();
        let package = packages.find(|package| package["name"] == "sbt-mcp").context("cargo named no sbt-mcp")?;
        let version = package["version"].as_str().context("cargo named no version")?.to_owned();
        let about = ["name", "version", "description", "license", "keywords"].map(|key| (key, package[key].clone()));
        let binary = crate::released_binary()?;
        let out = repository("target/dist");
        let _ = fs::remove_dir_all(&out);
        fs::create_dir_all(&out)?;
        let stem = format!("sbt-mcp-{version}-{}", crate::release_target());
        Ok(Self { binary, version, about: about.into_iter().collect(), stem, scratch: tempfile::tempdir()?, out })
    }

    fn archive(&self) -> Result<PathBuf> {
        let folder = self.folder(&self.stem, &self.binary, &["README.md", "CHANGELOG.md", "docs", "schema"])?;
        fs::create_dir(folder.join("completions"))?;
        for (shell, file) in [("bash", "sbt-mcp.bash"), ("zsh", "_sbt-mcp"), ("fish", "sbt-mcp.fish")] {
            let script = File::create(folder.join("completions").join(file))?;
            succeed(Command::new(&self.binary).args(["completions", shell]).stdout(script))?;
        }
        let archive = self.out.join(format!("{}.tar.gz", self.stem));
        succeed(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(self.scratch.path()).arg(&self.stem))?;
        Ok(archive)
    }

    /// The main package and this platform's.
    fn npm(&self) -> Result<[PathBuf; 2]> {
        let pack = |name: &str, program: &Path, mut fields: Value| -> Result<PathBuf> {
            let folder = self.folder(name, program, &["README.md"])?;
            fields["name"] = name.into();
            self.write_manifest(&folder.join("package.json"), fields)?;
            succeed(Command::new("npm").args(["pack", "--silent"]).arg(folder).current_dir(&self.out))?;
            Ok(self.out.join(format!("{name}-{}.tgz", self.version)))
        };
        let binaries: Value = NPM_PLATFORMS.iter().map(|name| (format!("sbt-mcp-{name}"), &*self.version)).collect();
        let main = json!({"bin": {"sbt-mcp": "sbt-mcp"}, "os": ["linux", "darwin"], "optionalDependencies": binaries});
        let os = node_platform();
        let cpu = if ARCH == "aarch64" { "arm64" } else { "x64" };
        Ok([
            pack("sbt-mcp", &repository("packaging/npm/sbt-mcp"), main)?,
            pack(&format!("sbt-mcp-{os}-{cpu}"), &self.binary, json!({"os": [os], "cpu": [cpu]}))?,
        ])
    }

    fn bundle(&self) -> Result<PathBuf> {
        let folder = self.folder("bundle", &self.binary, &[])?;
        let mut fields: Value = fs::read_to_string(repository("packaging/mcpb/manifest.json"))?.parse()?;
        fields["compatibility"] = json!({"platforms": [node_platform()]});
        self.write_manifest(&folder.join("manifest.json"), fields)?;
        let bundle = self.out.join(format!("{}.mcpb", self.stem));
        // It validates the manifest first.
        succeed(mcpb("pack").args([&folder, &bundle]))?;
        Ok(bundle)
    }

    /// A new folder with the program, the licence and these files of the repository.
    fn folder(&self, name: &str, program: &Path, files: &[&str]) -> Result<PathBuf> {
        let folder = self.scratch.path().join(name);
        fs::create_dir(&folder)?;
        let files = files.iter().copied().chain(["LICENSE"]).map(repository);
        succeed(Command::new("cp").arg("-R").arg(program).args(files).arg(&folder))?;
        Ok(folder)
    }

    fn write_manifest(&self, file: &Path, fields: Value) -> Result<()> {
        let manifest: Value =
            [&self.about, &fields].into_iter().flat_map(Value::as_object).flat_map(Clone::clone).collect();
        Ok(fs::write(file, format!("{manifest:#}\n"))?)
    }
}

fn node_platform() -> &'static str {
    if OS == "macos" { "darwin" } else { OS }
}

/// The official tool for bundles.
pub fn mcpb(action: &str) -> Command {
    let mut command = Command::new("npm");
    command.args(["exec", "--yes", "--ignore-scripts", "--", MCPB_TOOL, action]);
    command
}
