//! Finds the tools of a running JVM's own JDK.

use std::{path::Path, process::Stdio};

use tokio::process::Command;

/// A tool of the JDK that `java` belongs to, or else the one on PATH.
pub fn tool(java: &Path, name: &str) -> Option<Command> {
    // JDK 8 has `java` in `jre/bin`.
    let places = [java.with_file_name(name), java.with_file_name("../../bin").join(name), name.into()];
    let mut command = Command::new(places.iter().find_map(|path| which::which(path).ok())?);
    // These may hold an agent that takes a port.
    command.env_remove("JAVA_TOOL_OPTIONS").env_remove("_JAVA_OPTIONS");
    command.arg("-J-XX:TieredStopAtLevel=1").stdin(Stdio::null()).kill_on_drop(true);
    Some(command)
}
