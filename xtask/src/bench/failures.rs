//! What a result costs when very many tests fail or very many lines do not compile.

use std::path::Path;

use harness::{Bare, Build, Client};

use serde_json::{Value, json};

use super::{mebibytes, race};

const DEFINITION: &str = r#"
ThisBuild / scalaVersion := "2.13.16"
lazy val tests = project.settings(libraryDependencies += "org.scalatest" %% "scalatest" % "3.2.19" % Test)
lazy val errors = project.settings(scalacOptions ++= Seq("-Xmaxerrs", "10000"))
"#;

/// The messages differ in a word, so that no two are grouped. Short traces keep sbt's share small.
const ROWS: &str = r#"
abstract class Rows extends org.scalatest.funsuite.AnyFunSuite {
  for (row <- 1 to 500) test(s"row $row") {
    val error = new IllegalStateException(s"no ${(suiteName + row).map(c => if (c.isDigit) (c + 49).toChar else c)}")
    error.setStackTrace(error.getStackTrace.take(8))
    throw error
  }
}"#;

pub fn run(binary: &Path) {
    let mut build = Build::new("failures", &[]).with_sbt();
    build.add_jvm_options("-Xmx4g");
    build.write("project/build.properties", "sbt.version=1.13.0\n");
    build.write("build.sbt", DEFINITION);
    let suites: String = (0..100).map(|suite| format!("\nclass Suite{suite} extends Rows")).collect();
    build.write("tests/src/test/scala/Rows.scala", format!("package rows{ROWS}{suites}"));
    for file in 0..50 {
        let lines: String = (0..100).map(|line| format!("  val a{line} = missing{file}x{line}\n")).collect();
        build.write(format!("errors/src/main/scala/File{file}.scala"), format!("object File{file} {{\n{lines}}}"));
    }
    let _sbt = build.start_sbt(binary);
    compare(&build, binary, "5,000 compile errors", "errors/compile", 5000, 9);
    compare(&build, binary, "50,000 failed tests", "tests/test", 50_000, 3);
}

/// `failures` is what `total` must find in each result.
fn compare(build: &Build, binary: &Path, title: &str, command: &str, failures: u64, rounds: usize) {
    let mut bare = Bare::connect(build);
    let mut mcp = Client::start(&mut build.command(binary));
    let mut call = || assert_eq!(total(&mcp.complete(json!({"command": command, "timeout": 0}))), failures);
    call();
    let [floor, ours] = race(rounds, [&mut || assert!(!bare.run(&format!("; {command}")).0), &mut call]);
    println!(
        "{title}: bare socket {floor:.0} ms, MCP {ours:.0} ms: {:.3} times bare, peak {} (target 32)",
        ours / floor,
        mebibytes(mcp.memory("VmHWM"))
    );
}

/// The failed tests, or else the compile errors, which are all of one shape.
fn total(result: &Value) -> u64 {
    result["tests"]["failed"].as_u64().or(result["problems"][0]["count"].as_u64()).unwrap_or(0)
}
