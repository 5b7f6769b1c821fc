//! `sbt-mcp doctor`: each thing that a call needs, with the fix where it is missing.

use std::{env, path::Path, process::Stdio, time::Duration};

use anstream::println;
use tokio::{process::Command, time::timeout};

use super::{
    render::{self, GREEN, RED, YELLOW},
    run::until_terminated,
};
use crate::{
    ahead,
    call::Workspace,
    engine::Engine,
    hosts,
    launch::{
        launcher::{launcher, start_line},
        link::Link,
    },
    project::{declared_version, root},
    sbt::{client::Client, discovery::AttachError},
    tools,
    wire::tool::{SbtArguments, Status},
};

/// Prints the checks as they are made.
#[derive(Default)]
struct Checks {
    failed: bool,
}

/// Returns 1 if a call would fail.
pub async fn doctor(engine: &Engine) -> anyhow::Result<u8> {
    let config = &engine.config;
    let mut checks = Checks::default();
    let root = match root::find(&config.directory()) {
        Ok(root) => root,
        Err(error) => {
            checks.fault("build", true, &error.to_string(), "Run this in the build's folder, or pass --directory.");
            return Ok(1);
        }
    };
    let declared = declared_version(&root).map_or("no sbt.version".into(), |version| format!("sbt {version}"));
    checks.ok("build", &format!("{} ({declared})", root.display()));

    let server = Client::attach(&root).await;
    let is_absent = server.as_ref().is_err_and(AttachError::means_no_server);
    match &server {
        Ok(server) if !server.dialect.is_legacy() => checks.ok("server", &format!("sbt {}", server.version)),
        Ok(server) => {
            let what = format!("sbt {} does not send println output to clients.", server.version);
            checks.fault("server", false, &what, "For all output, set sbt.version to 1.4 or later.");
        }
        Err(_) if is_absent && config.autostart => checks.ok("server", "none yet; --autostart will start one"),
        Err(error) if is_absent => {
            let fix = format!("Run `{}` and leave it open, or use --autostart.", start_line(config, &root));
            checks.fault("server", true, &format!("{error}."), &fix);
        }
        Err(error) => checks.fault("server", true, &error.to_string(), ""),
    }

    let must_start = is_absent && config.autostart;
    match launcher(config, &root) {
        Ok(launcher) => checks.ok("launcher", &launcher.display().to_string()),
        Err(error) => checks.fault("launcher", must_start, &error.to_string(), ""),
    }
    match java_version().await {
        Some(version) => checks.ok("JDK", &version),
        None => checks.fault(
            "JDK",
            must_start,
            "No working `java` was found.",
            "Install JDK 17 or later, or correct JAVA_HOME.",
        ),
    }
    if !checks.failed {
        let on_sbt = async {
            checks.round_trip(engine).await;
            checks.ahead(engine, &root, is_absent).await;
        };
        until_terminated(on_sbt).await?;
        engine.shut_down().await;
    }
    checks.hosts(&root);
    Ok(checks.failed.into())
}

impl Checks {
    /// A real call, so it also finds a build that does not load and an edited `sbt.version`.
    async fn round_trip(&mut self, engine: &Engine) {
        let arguments =
            SbtArguments { directory: Some(".".into()), timeout: 30, ..SbtArguments::new("Global/sbtVersion") };
        let result = tools::begin_sbt(engine, arguments, None).result(Duration::MAX).await;
        if result.status == Status::Succeeded {
            self.ok("round trip", &format!("{} s", result.seconds.unwrap_or_default()));
            result.notes.iter().for_each(|note| println!("{:17}{}", "", render::note(note)));
        } else {
            self.fault("round trip", true, "A call did not succeed:", "");
            render::result(&result, result.problems.is_empty())
                .trim()
                .lines()
                .for_each(|line| println!("{:17}{line}", ""));
        }
    }

    async fn ahead(&mut self, engine: &Engine, root: &Path, is_ours: bool) {
        let config = engine.config.clone();
        if config.no_compile_ahead {
            return self.ok("ahead", "switched off");
        }
        match ahead::diagnose(&mut Workspace::new(Link::new(root, config, Default::default(), |_| None))).await {
            Some(why) => self.fault("ahead", false, &format!("{why} Commands work without it."), ""),
            None if is_ours || engine.config.compile_ahead => self.ok("ahead", "this build allows it"),
            None => self.ok("ahead", "off on an sbt that sbt-mcp did not start, unless you pass --compile-ahead"),
        }
    }

    fn hosts(&mut self, root: &Path) {
        let findings = hosts::inspect(root);
        if findings.is_empty() {
            self.fault("hosts", false, "No host is set up for this build.", "`sbt-mcp setup` lists the hosts.");
        }
        for finding in findings {
            let place = format!("{}: {}", finding.host, finding.file.display());
            match finding.fault {
                Some(fault) => self.fault("host", fault.is_fatal, &format!("{place}: {}", fault.what), &fault.fix),
                None => self.ok("host", &place),
            }
        }
    }

    fn ok(&self, name: &str, what: &str) {
        println!("{GREEN}ok{GREEN:#}    {name:11}{what}");
    }

    fn fault(&mut self, name: &str, is_fatal: bool, what: &str, fix: &str) {
        self.failed |= is_fatal;
        let (style, label) = if is_fatal { (RED, "FAIL") } else { (YELLOW, "warn") };
        println!("{style}{label}{style:#}  {name:11}{what}");
        if !fix.is_empty() {
            println!("{:17}fix: {fix}", "");
        }
    }
}

/// The JDK that sbt's launcher would take.
async fn java_version() -> Option<String> {
    let from_home = env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/java")).filter(|java| java.exists());
    let mut command = Command::new(from_home.unwrap_or("java".into()));
    let running = command.arg("-version").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(Duration::from_secs(20), running).await.ok()?.ok().filter(|output| output.status.success())?;
    String::from_utf8_lossy(&output.stderr).lines().find(|line| line.contains("version")).map(String::from)
}
