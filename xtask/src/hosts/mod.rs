//! Runs real hosts, each set up by `sbt-mcp setup` alone, and checks what reaches the model.
//!
//! A host has loopback only, a new home folder, a made-up key and none of this machine's settings.

mod model;
mod recipe;

use std::{
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use harness::{Build, repository};
use serde_json::{Value, json};

use self::{model::Model, recipe::Host};
use crate::succeed;

const PACKAGES: &str = "target/hosts";
/// Hidden from the hosts. The relative ones are in the real home folder.
const MACHINE_SETTINGS: [&str; 9] = [
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/opencode",
    ".claude",
    ".codex",
    ".gemini",
    ".copilot",
    ".config",
];

#[derive(clap::Args)]
pub struct Options {
    /// Only these hosts
    hosts: Vec<Host>,
    /// How long the long call takes. Many clients give up after 60 seconds
    #[arg(long, default_value_t = 65, value_name = "SECONDS")]
    long_call: u64,
    /// The sbt-mcp to check. It is given once this task runs in its own namespaces
    #[arg(long, hide = true)]
    isolated: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let hosts = if options.hosts.is_empty() { Host::value_variants() } else { &options.hosts };
    let Some(binary) = &options.isolated else { return prepare_and_isolate(hosts) };
    succeed(Command::new("ip").args(["link", "set", "lo", "up"]))?;
    let home = env::home_dir().context("set HOME")?;
    for folder in MACHINE_SETTINGS.map(|folder| home.join(folder)).iter().filter(|folder| folder.is_dir()) {
        succeed(Command::new("mount").args(["-t", "tmpfs", "none"]).arg(folder))?;
    }
    for &host in hosts {
        check(host, binary, options.long_call)?;
    }
    Ok(())
}

/// Does all that needs the network, and then runs this task again without one.
fn prepare_and_isolate(hosts: &[Host]) -> Result<()> {
    let install = ["install", "--silent", "--ignore-scripts", "--no-audit", "--save-exact", "--prefix"];
    succeed(
        Command::new("npm").args(install).arg(repository(PACKAGES)).args(hosts.iter().map(|host| host.package().0)),
    )?;
    let binary = crate::debug_binary()?;
    let build = bank();
    succeed(build.command(&binary).args(["run", "--autostart", "--autostart-timeout=900", "Test/compile"]))?;
    let mut isolated = Command::new("unshare");
    isolated.args(["--map-root-user", "--net", "--mount"]).arg(env::current_exe()?).args(env::args_os().skip(1));
    succeed(isolated.arg("--isolated").arg(binary))
}

/// A build in a subfolder of a checkout.
fn bank() -> Build {
    let mut build = Build::new("shop/services/bank", &["examples/bank"]).with_sbt();
    // sbt finds its downloads in the real home folder.
    build.add_jvm_options(&format!("-Duser.home={}", env::home_dir().unwrap_or_default().display()));
    build
}

fn check(host: Host, binary: &Path, long_call: u64) -> Result<()> {
    // The last of each is the least size in bytes.
    let calls = [
        ("sbt", json!({"command": "test", "wait_for_previous": true}), "failed", "-15 did not equal 10", 0),
        ("sbt", json!({"command": "flood 3000; lastWords", "tail_lines": 0}), "failed", "it broke", 8_000),
        ("sbt_output", json!({"from_line": 1, "tail_lines": 0}), "failed", "line 1 of the flood", 16_000),
        ("sbt", json!({"command": format!("slow {long_call}"), "timeout": 0}), "succeeded", "tick", 0),
        ("sbt", json!({"command": "slow 100", "wait_for": "tick"}), "running", "tick 1", 0),
        ("sbt_cancel", json!({}), "cancelled", "tick 1", 0),
    ];
    let plan = calls.iter().map(|(tool, arguments, ..)| (*tool, arguments.clone()));
    let model = Model::start(host.search().into_iter().chain(plan).collect());
    let name = host.to_possible_value().context("no host is hidden")?.get_name().to_owned();
    let log = repository(&format!("{PACKAGES}/{name}.log"));
    println!("{name}, whose own output goes to {}", log.display());

    let build = bank();
    let mut command = set_up(host, &name, binary, &build, &model.url)?;
    let output = File::create(&log)?;
    succeed(command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output))?;

    let texts = model.results().split_off(host.search().into_iter().count().min(model.results().len()));
    ensure!(texts.len() == calls.len(), "the model got {} of {} results: {texts:#?}", texts.len(), calls.len());
    for ((tool, arguments, status, words, least), text) in calls.iter().zip(&texts) {
        let copies = results_in(text);
        ensure!(copies.len() == 1, "{tool} {arguments} gave {} whole copies: {text}", copies.len());
        let result = &copies[0];
        let json = result.to_string();
        let lines = result["output"].as_str().unwrap_or_default().lines().count();
        let is_right = result["status"] == *status && json.contains(words) && result["lines"]["shown"] == lines;
        ensure!(is_right && json.len() >= *least, "{tool} {arguments} should be {status} with `{words}`: {text}");
        println!("  {tool} {arguments}: {status}, {} bytes, {} for the model", json.len(), text.len());
    }
    crate::await_no_process_in(&build.root);
    println!("  no JVM is left");
    Ok(())
}

/// Runs `setup`, and returns the headless command line that it names.
fn set_up(host: Host, name: &str, binary: &Path, build: &Build, url: &str) -> Result<Command> {
    let checkout = build.root.ancestors().nth(2).context("the build is in a subfolder")?;
    let home = checkout.with_file_name("home");
    let recipe = host.recipe(url, checkout);
    succeed(Command::new("git").args(["init", "--quiet"]).arg(checkout))?;
    for (file, text) in recipe.files.iter().chain(&[(".profile", String::new())]) {
        build.write(home.join(file), text);
    }
    let mut variables = build.environment.clone();
    let (_, path) = variables.iter_mut().find(|(name, _)| *name == "PATH").context("sbt's PATH")?;
    *path = env::join_paths(binary.parent().map(PathBuf::from).into_iter().chain(env::split_paths(path)))?;
    variables.extend([("HOME", home.into()), ("LANG", "C.UTF-8".into()), ("DO_NOT_TRACK", "1".into())]);
    variables.extend(recipe.variables.into_iter().map(|(name, value)| (name, OsString::from(value))));
    let command = |program: &Path, folder: &Path| {
        let mut command = Command::new(program);
        command.env_clear().envs(variables.clone()).current_dir(folder);
        command
    };

    let report = command(binary, &build.root).args(["setup", name, "--autostart"]).stderr(Stdio::inherit()).output()?;
    let report = String::from_utf8(report.stdout)?;
    let headless = report.lines().find_map(|line| line.strip_prefix("Headless: ")).context("setup named no flags")?;
    // Gemini CLI alone does not look for its file in the folders above.
    let folder = if host == Host::Gemini { checkout.into() } else { checkout.join("services") };
    let mut limited = command(Path::new("timeout"), &folder);
    limited.args(["--kill-after=10", "900"]).arg(repository(PACKAGES).join("node_modules").join(host.package().1));
    limited.args(headless.split(' ').skip(1));
    Ok(limited)
}

/// Every whole result in a host's text, as it is or inside a JSON string.
fn results_in(text: &str) -> Vec<Value> {
    let value_at = |(at, _)| serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next()?.ok();
    let quoted = text.match_indices(r#""{\""#).filter_map(value_at).filter_map(|text| text.as_str()?.parse().ok());
    let plain = text.match_indices(r#"{""#).filter_map(value_at);
    plain.chain(quoted).filter(|value: &Value| value["run"].is_string() && value["status"].is_string()).collect()
}
