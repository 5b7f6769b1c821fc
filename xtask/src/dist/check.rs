//! Installs each package outside the checkout, with no Rust on PATH, and runs a failing test through it.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use harness::{Build, Client};
use serde_json::Value;

use super::{
    features,
    pack::{Packages, mcpb},
};
use crate::succeed;

pub fn run(packages: &Packages) -> Result<()> {
    let mut build = Build::new("bank", &["examples/bank"]).with_sbt();
    let (_, path) = build.environment.iter_mut().find(|(name, _)| *name == "PATH").context("sbt's PATH")?;
    let has_rust = |folder: &PathBuf| ["cargo", "rustc", "sbt-mcp"].iter().any(|name| folder.join(name).exists());
    *path = env::join_paths(env::split_paths(path).filter(|folder| !has_rust(folder)))?;
    let place = build.root.with_file_name("my programs");
    fs::create_dir(&place)?;
    let npm = |action: &str| {
        let mut npm = build.command("npm");
        npm.args([action, "--offline", "--silent", "--cache"]).arg(place.join("cache"));
        npm
    };

    succeed(build.command("tar").arg("-xzf").arg(&packages.archive).arg("--strip-components=1").current_dir(&place))?;
    fails_a_test(&build, build.command(place.join("sbt-mcp")).arg("--autostart"), None)?;

    succeed(npm("install").args(["--global", "--prefix"]).arg(&place).args(&packages.npm))?;
    for signal in [None, Some("-TERM"), Some("-KILL")] {
        fails_a_test(&build, build.command(place.join("bin/sbt-mcp")).arg("--autostart"), signal)?;
    }

    let mut npx = npm("exec");
    npx.args(packages.npm.iter().map(|file| format!("--package={}", file.display())));
    npx.env("XDG_DATA_HOME", place.join("data"));
    succeed(npx.args(["--yes", "--", "sbt-mcp", "setup", "zed", "--autostart"]))?;
    fs::remove_dir_all(place.join("cache"))?;
    let settings: Value = build.read(".zed/settings.json").parse()?;
    fails_a_test(&build, &mut start(&build, &settings["context_servers"]["sbt"])?, None)?;

    let bundle = place.join("bundle");
    succeed(mcpb("unpack").args([&packages.bundle, &bundle]))?;
    succeed(mcpb("validate").arg(bundle.join("manifest.json")))?;
    // Claude Desktop is reported to unpack a bundle so.
    for file in fs::read_dir(&bundle)? {
        fs::set_permissions(file?.path(), Permissions::from_mode(0o600))?;
    }
    let mut manifest =
        fs::read_to_string(bundle.join("manifest.json"))?.replace("${__dirname}", &bundle.to_string_lossy());
    for (name, value) in
        [("directory", &*build.root.to_string_lossy()), ("autostart", "true"), ("sbt", ""), ("java_home", "")]
    {
        manifest = manifest.replace(&format!("${{user_config.{name}}}"), value);
    }
    fails_a_test(&build, start(&build, &manifest.parse::<Value>()?["server"]["mcp_config"])?.current_dir("/"), None)?;

    let mut shop = Build::new("my shop", &[]);
    shop.environment = build.environment.clone();
    features::run(&place.join("sbt-mcp"), &shop)
}

/// The command of a host's entry.
fn start(build: &Build, entry: &Value) -> Result<Command> {
    let mut command = build.command(entry["command"].as_str().context("the entry has no command")?);
    command.args(entry["args"].as_array().into_iter().flatten().flat_map(Value::as_str));
    command
        .envs(entry["env"].as_object().into_iter().flatten().flat_map(|(name, value)| Some((name, value.as_str()?))));
    Ok(command)
}

/// Then ends the server with a signal, or else with the end of its stdin, and sees sbt end too.
fn fails_a_test(build: &Build, command: &mut Command, signal: Option<&str>) -> Result<()> {
    let mut client = Client::start(command);
    let result = client.sbt("test");
    ensure!(result["status"] == "failed" && result["problems"][0]["message"] == "-15 did not equal 10", "{result}");
    match signal {
        Some(signal) => succeed(Command::new("kill").arg(signal).arg(client.pid().to_string()))?,
        None => client.close_stdin(),
    }
    crate::await_no_process_in(&build.root);
    println!("ok  {}, ended by {}", command.get_program().display(), signal.unwrap_or("its stdin"));
    Ok(())
}
