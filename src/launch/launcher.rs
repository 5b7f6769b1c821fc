//! Which program starts sbt, and which processes are an sbt already.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use crate::{
    config::Config,
    process::scan::{self, ProcessInfo},
};

/// `--sbt`, else the build's own script, else `sbt` on PATH.
pub fn launcher(config: &Config, root: &Path) -> anyhow::Result<PathBuf> {
    let own =
        || ["sbt", "sbtx", "build/sbt"].iter().map(|name| root.join(name)).find(|path| which::which(path).is_ok());
    let name = config.sbt.clone().or_else(own).unwrap_or("sbt".into());
    which::which(&name).map_err(|_| {
        anyhow!("Cannot start sbt: {} is not an executable file or not on PATH. Install sbt, or name its launcher with --sbt.", name.display())
    })
}

/// The shell line with which a person starts sbt for this build.
pub fn start_line(config: &Config, root: &Path) -> String {
    let launcher = launcher(config, root).unwrap_or("sbt".into());
    let program = match launcher.strip_prefix(root) {
        Ok(own) => Path::new(".").join(own),
        Err(_) if config.sbt.is_none() => "sbt".into(),
        Err(_) => launcher,
    };
    let quote = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    format!("cd {} && {}", quote(root), quote(&program))
}

/// An sbt that works in `root` and so is, or is about to be, its server.
pub fn sbt_in(root: &Path) -> Option<ProcessInfo> {
    scan::working_in(root)
        .into_iter()
        .find(|process| process.directory.as_deref() == Some(root) && is_sbt_server(&process.command))
}

fn is_sbt_server(command: &[String]) -> bool {
    let names: Vec<&str> = command.iter().filter_map(|word| word.rsplit('/').next()).collect();
    let is_launcher = |name: &&str| name.starts_with("sbt-launch") || *name == "xsbt.boot.Boot";
    let is_sbt = match names[..] {
        ["java", ..] => names.iter().any(is_launcher),
        // The script, in the moment before it becomes the JVM.
        ["sh" | "bash" | "dash" | "zsh", "sbt" | "sbtx", ..] => true,
        _ => false,
    };
    is_sbt && !names.iter().any(|name| matches!(name.trim_start_matches('-'), "client" | "jvm-client" | "bsp"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn servers_are_told_from_clients_and_bystanders() {
        let is_server = |line: &str| is_sbt_server(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert!(is_server("/jdk/bin/java -Xmx1g -jar /opt/sbt-launch.jar") && is_server("bash /usr/bin/sbt test"));
        for line in ["java -jar sbt-launch.jar -bsp", "bash sbt --client", "sbt-mcp --sbt sbt", "less sbt-launch.txt"] {
            assert!(!is_server(line), "{line}");
        }
    }
}
