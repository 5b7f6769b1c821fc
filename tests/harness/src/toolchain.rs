//! Finds sbt and other JDKs, or installs them under `target/` by package name.

use std::{
    env,
    ffi::OsString,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use anyhow::{Context, Result, bail, ensure};

use crate::repository;

const LAUNCHER_JAR: &str = "org.scala-sbt:sbt-launch:1.13.0";
const LAUNCHER_SCRIPT: &str = r#"#!/bin/sh
exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" -Xmx1g -Xss4m -Dfile.encoding=UTF-8 $SBT_OPTS -jar "${0%/*}/sbt-launch.jar" "$@"
"#;

/// The launcher: `sbt` on PATH, else our own copy.
pub fn sbt() -> Result<PathBuf> {
    static FOUND: LazyLock<Result<PathBuf, String>> =
        LazyLock::new(|| find_sbt().map_err(|error| format!("{error:#}")));
    FOUND.clone().map_err(anyhow::Error::msg)
}

fn find_sbt() -> Result<PathBuf> {
    which::which("java").context("sbt needs a JDK: install JDK 17, and put `java` on PATH")?;
    let prefix = repository("target/tools/sbt");
    let own = prefix.join("bin/sbt");
    if let Ok(found) = which::which("sbt").or(which::which(&own)) {
        return Ok(found);
    }
    if conda_install(&prefix, &["--no-deps", "sbt"])? {
        return Ok(own);
    }
    if which::which("mvn").is_err() {
        bail!(
            "no sbt on PATH. Install sbt (`brew install sbt`, `sdk install sbt` or `cs setup`), or micromamba or Maven to fetch it"
        );
    }
    let options = [format!("-Dartifact={LAUNCHER_JAR}"), format!("-DoutputDirectory={}/bin", prefix.display())];
    let status = Command::new("mvn").args(["-q", "dependency:copy", "-Dmdep.stripVersion"]).args(options).status()?;
    ensure!(status.success(), "Maven could not fetch {LAUNCHER_JAR}");
    fs::write(&own, LAUNCHER_SCRIPT)?;
    fs::set_permissions(&own, fs::Permissions::from_mode(0o755))?;
    Ok(own)
}

/// The home of a JDK of this major version: the variable `JDK8_HOME` and so on, else our own copy.
pub fn jdk(version: u32) -> Result<PathBuf> {
    let variable = format!("JDK{version}_HOME");
    let home = env::var_os(&variable).map_or(repository(&format!("target/tools/jdk{version}")), PathBuf::from);
    let is_there = home.join("bin/java").exists() || conda_install(&home, &[&format!("openjdk={version}")])?;
    ensure!(is_there, "this test needs JDK {version}: set {variable}, or install micromamba to fetch it");
    Ok(home)
}

/// `false` if there is no conda client.
fn conda_install(prefix: &Path, packages: &[&str]) -> Result<bool> {
    let Some(conda) = ["micromamba", "mamba", "conda"].iter().find_map(|name| which::which(name).ok()) else {
        return Ok(false);
    };
    eprintln!("Installing {} from conda-forge into {}", packages.join(" "), prefix.display());
    let status = Command::new(conda)
        .args(["create", "-y", "-q", "-c", "conda-forge", "-p"])
        .arg(prefix)
        .args(packages)
        .status()?;
    ensure!(status.success(), "could not install {packages:?}");
    Ok(true)
}

/// The variables under which sbt, or an sbt-mcp that starts it, should run.
pub fn environment() -> Result<Vec<(&'static str, OsString)>> {
    let folder = sbt()?.parent().context("the launcher's folder")?.to_owned();
    let path = env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain([folder]))?;
    let mut options = env::var("SBT_OPTS").unwrap_or_default();
    // Old versions also ask repositories that have closed. A user's own list, as behind a proxy, is kept.
    if !env::home_dir().is_some_and(|home| home.join(".sbt/repositories").exists()) {
        let list = repository("tests/builds/repositories");
        options = format!("-Dsbt.override.build.repos=true -Dsbt.repository.config={} {options}", list.display());
    }
    Ok(vec![("PATH", path), ("SBT_OPTS", options.into())])
}
