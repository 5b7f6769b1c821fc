//! A JVM that evaluates one input with the build's own compiler. `Evaluate.java` is its other half.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use url::form_urlencoded::byte_serialize;

use super::java::{Java, joined};
use crate::{
    digest::fingerprint,
    log::store,
    process::{
        jdk,
        tree::{Launch, Output, ProcessTree},
    },
};

const SOURCE: &str = include_str!("Evaluate.java");
/// sbt's own options come later, and so win. The quick compiler halves the time that scalac takes to warm up.
const OPTIONS: [&str; 3] = ["-Xmx1g", "-XX:+ExitOnOutOfMemoryError", "-XX:TieredStopAtLevel=1"];

/// What sbt's `console` would start with.
pub struct Repl {
    pub compiler: Vec<PathBuf>,
    pub classpath: Vec<PathBuf>,
    pub options: Vec<String>,
    pub initial_commands: String,
}

pub struct Evaluator {
    pub process: (ProcessTree, Output),
    /// What it was started from.
    origin: (Launch, Vec<PathBuf>),
}

/// How far the JVM is.
#[derive(Clone, Copy)]
pub enum Signal {
    /// It has warmed up, and turns to the request.
    Setup,
    /// It begins the statement with this index.
    Statement(usize),
    Succeeded,
    Failed,
}

impl Evaluator {
    pub fn serves(&self, java: &Java, repl: &Repl) -> bool {
        self.origin.0 == java.0 && self.origin.1 == repl.compiler && self.process.0.is_running()
    }

    /// It warms its compiler until the input comes.
    pub async fn start(mut java: Java, repl: &Repl, root: &Path) -> io::Result<Self> {
        let origin = (java.0.clone(), repl.compiler.clone());
        let classes = store::folder(root).join(format!("evaluator-{:x}", fingerprint((SOURCE, &java.0.program))));
        if !classes.exists() {
            let scratch = store::scratch(root, &format!("javac-{}", std::process::id()))?;
            fs::write(scratch.path().join("Evaluate.java"), SOURCE)?;
            let mut javac = jdk::tool(&java.0.program, "javac").ok_or(io::Error::other("sbt's JDK has no javac"))?;
            let compiled = javac.args(["-d", ".", "Evaluate.java"]).current_dir(scratch.path()).output().await?;
            if !compiled.status.success() {
                return Err(io::Error::other(String::from_utf8_lossy(&compiled.stderr)));
            }
            // Its frames would otherwise count as the build's own.
            fs::remove_file(scratch.path().join("Evaluate.java"))?;
            // This fails if another process was quicker.
            let _ = fs::rename(scratch.path(), &classes);
        }
        java.0.arguments.splice(..0, OPTIONS.map(String::from));
        let classpath = [&repl.compiler[..], std::slice::from_ref(&classes)].concat();
        let launch = java.running(&classpath, vec!["sbtmcp.Evaluate".into()], &classes)?;
        Ok(Self { process: ProcessTree::spawn(Launch { hold_stdin: true, ..launch })?, origin })
    }

    /// The code goes through a pipe, and so is in no file. Returns what takes the signal, if any, off a line's end.
    pub fn submit(&self, repl: &Repl, statements: &[String]) -> impl Fn(&mut String) -> Option<Signal> + use<> {
        let marker = format!("sbt-mcp {:x} ", fastrand::u64(..));
        // What the REPL wraps around the code refers to the REPL's own classes.
        let classpath = joined(&[&repl.classpath[..], &repl.compiler].concat());
        let options = [&repl.options[..], &["-classpath".into(), classpath]].concat().join("\0");
        let fields = [&marker, &options, &repl.initial_commands].into_iter().chain(statements);
        let request: Vec<String> = fields.map(|field| byte_serialize(field.as_bytes()).collect()).collect();
        self.process.0.send((request.join(" ") + "\n").as_bytes());
        move |line| {
            Some(match &line.split_off(line.rfind(&marker)?)[marker.len()..] {
                "setup" => Signal::Setup,
                "succeeded" => Signal::Succeeded,
                word => word.parse().map_or(Signal::Failed, Signal::Statement),
            })
        }
    }
}
