//! What sbt 2 hands over in `sbt/clientJob`: a program, or the makings of a REPL.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{evaluator::Repl, java::Java, values::ForkOptions};
use crate::{
    process::tree::Launch,
    sbt::discovery::file_path,
    wire::sbt::{ClientJob, ConsoleRequest, JvmRunInfo},
};

const IS_REPL: &str = "it is a Scala REPL, which needs a person's terminal. Send `console` with `input` instead";
const IS_UNKNOWN: &str = "sbt handed it over in a form that sbt-mcp does not know. `fgRun` runs it inside sbt instead";

pub fn launch(job: ClientJob, java: Java, scratch: &Path) -> io::Result<Launch> {
    let unknown = || io::Error::other(IS_UNKNOWN);
    let path = |uri: &String| file_path(uri).ok_or_else(unknown);
    let info = job.run_info.ok_or_else(unknown)?;
    match (info.jvm_run_info, info.native_run_info) {
        (Some(jvm), _) if repl_file(&jvm).is_some() => Err(io::Error::other(IS_REPL)),
        (Some(jvm), _) => {
            let classpath = jvm.classpath.iter().map(|entry| path(&entry.path)).collect::<io::Result<Vec<_>>>()?;
            let fork = ForkOptions {
                java_home: jvm.java_home.as_ref().map(path).transpose()?,
                directory: jvm.working_directory.as_ref().map(path).transpose()?,
                options: jvm.jvm_options,
                variables: jvm.environment_variables.into_iter().collect(),
            };
            java.forked(fork).running(&classpath, [vec![jvm.main_class], jvm.args].concat(), scratch)
        }
        (_, Some(native)) => {
            let fork = ForkOptions {
                java_home: None,
                directory: native.working_directory.as_ref().map(path).transpose()?,
                options: native.args,
                variables: native.environment_variables.into_iter().collect(),
            };
            Ok(Launch { program: native.cmd.into(), ..java.forked(fork).0 })
        }
        (None, None) => Err(unknown()),
    }
}

pub fn repl(job: ClientJob) -> Option<Repl> {
    let text = fs::read(repl_file(&job.run_info?.jvm_run_info?)?).ok()?;
    let info = serde_json::from_slice::<ConsoleRequest>(&text).ok()?.params;
    let paths = |uris: &[String]| uris.iter().map(|uri| file_path(uri)).collect::<Option<Vec<PathBuf>>>();
    Some(Repl {
        compiler: paths(&info.tools_jars)?,
        classpath: paths(&[info.products, info.classpath_jars].concat())?,
        options: info.scalac_options,
        initial_commands: info.initial_commands,
    })
}

fn repl_file(jvm: &JvmRunInfo) -> Option<&str> {
    jvm.args.first()?.strip_prefix('@').filter(|_| jvm.main_class.starts_with("sbt.internal."))
}
