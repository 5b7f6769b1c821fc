//! The command line of a JVM that stands in for sbt's own, or for one that sbt would fork.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use super::values::ForkOptions;
use crate::{
    call::Call,
    process::{scan, tree::Launch},
};

/// Linux takes no argument over 128 KiB.
const MAX_ARGUMENT_BYTES: usize = 100_000;
/// Options that are about sbt, or that take a port or a file which sbt already has.
const NOT_INHERITED: [&str; 8] =
    ["-Dsbt.", "-Dcom.sun.management.", "-Xms", "-Xrun", "-Xdebug", "-Xlog", "-XX:StartFlight", "-XX:SharedArchive"];

pub struct Java(pub Launch);

impl Java {
    /// As code that is not forked finds it: with sbt's JDK, folder, options and environment. A host may have stripped
    /// our own environment.
    pub fn like_sbt(call: &Call) -> Self {
        let server = call.workspace.link.process(&call.client);
        let variables = server.as_ref().map(|server| scan::environment(server.pid)).unwrap_or_default();
        let mut launch = Launch { program: "java".into(), directory: call.run.root.clone(), ..Launch::default() };
        if !variables.is_empty() {
            launch.environment.extend(env::vars_os().filter_map(|(name, _)| Some((name.into_string().ok()?, None))));
        }
        launch.environment.extend(variables.into_iter().map(|(name, value)| (name, Some(value))));
        if let Some(server) = server
            && let Some(java) = server.java()
        {
            launch.program = java.into();
            launch.arguments = inherited(server.command);
        }
        Self(launch)
    }

    pub fn forked(mut self, fork: ForkOptions) -> Self {
        let Self(launch) = &mut self;
        launch.arguments = fork.options;
        launch.environment.extend(fork.variables.into_iter().map(|(name, value)| (name, Some(value))));
        if let Some(home) = fork.java_home {
            launch.program = home.join("bin/java");
        }
        if let Some(directory) = fork.directory {
            launch.directory = directory;
        }
        self
    }

    /// `main` is the class and its arguments. A long classpath goes to a file in `scratch`.
    pub fn running(self, classpath: &[PathBuf], main: Vec<String>, scratch: &Path) -> io::Result<Launch> {
        let Self(mut launch) = self;
        let mut classpath = joined(classpath);
        if classpath.len() > MAX_ARGUMENT_BYTES {
            let file = scratch.join("classpath");
            fs::write(&file, serde_json::to_string(&classpath)?)?;
            classpath = format!("@{}", file.display());
        }
        launch.arguments.extend(["-classpath".into(), classpath].into_iter().chain(main));
        Ok(launch)
    }
}

pub fn joined(classpath: &[PathBuf]) -> String {
    classpath.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(":")
}

fn inherited(command: Vec<String>) -> Vec<String> {
    let mut options = Vec::new();
    let mut words = command.into_iter();
    while let Some(word) = words.next() {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
        if word.starts_with("--add-") && !word.contains('=') {
            options.extend(words.next().map(|value| format!("{word}={value}")));
        } else if starts_with_any(&["-D", "-X", "-ea", "--add-", "--enable-"]) && !starts_with_any(&NOT_INHERITED) {
            options.push(word);
        }
    }
    options
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_program_gets_sbts_options_but_not_its_ports() {
        let command =
            "java -Xms1g -Xmx1g -agentlib:jdwp=x --add-opens a/b=C -Dsbt.script=s -jar l.jar -Denv=dev --server";
        let options = super::inherited(command.split(' ').map(String::from).collect());
        assert_eq!(options, ["-Xmx1g", "--add-opens=a/b=C", "-Denv=dev"]);
    }
}
