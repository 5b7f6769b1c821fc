//! Tries each feature with the packaged binary, whose C library and profile differ from those that the tests have.

use std::{
    fs,
    path::Path,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use harness::{Build, Client, repository};
use serde_json::{Value, json};

use crate::succeed;

const DEFINITION: &str = r#"
ThisBuild / scalaVersion := "2.12.20"
ThisBuild / libraryDependencies += "org.scalatest" %% "scalatest" % "3.2.19" % Test
lazy val shop = project
lazy val other = project
"#;
const SERVER: &str = r#"
object Server { def main(args: Array[String]): Unit = { println("Listening at " + Price.amount); Thread.sleep(600000) } }
"#;
const PRICE_CLASS: &str = "shop/target/scala-2.12/classes/Price$.class";
/// For a compile of one line, on a slow machine.
const COMPILE_LIMIT: Duration = Duration::from_secs(60);

/// `build` is an empty folder. Each step goes on from the state that the one before has left.
pub fn run(binary: &Path, build: &Build) -> Result<()> {
    write_project(build)?;
    succeed(build.command(binary).args(["setup", "claude-code", "--autostart"]).stdout(Stdio::null()))?;
    let mut client = Client::start(build.command(binary).arg("--autostart"));
    expect(&client.sbt("Test/compile"), "succeeded")?;

    compiles_ahead(build, &mut client)?;
    println!("ok  an edit is compiled ahead");
    narrows_a_test(&mut client)?;
    println!("ok  changed_since narrows a test");
    starts_a_program(&mut client)?;
    println!("ok  a program runs beside the build");
    evaluates_an_expression(&mut client)?;
    println!("ok  an expression is evaluated");

    drop(client);
    crate::await_no_process_in(&build.root);
    Ok(())
}

/// Two projects in one commit. The test of `other` always fails.
fn write_project(build: &Build) -> Result<()> {
    build.write("project/build.properties", fs::read(repository("examples/bank/project/build.properties"))?);
    build.write("build.sbt", DEFINITION);
    build.write(".gitignore", "target\n.bsp\n");
    build.write("shop/src/main/scala/Server.scala", SERVER);
    set_price(build, 1);
    for (project, condition) in [("shop", "Price.amount == 42"), ("other", "false")] {
        let suite =
            format!(r#"class Suite extends org.scalatest.funsuite.AnyFunSuite {{ test("it")(assert({condition})) }}"#);
        build.write(format!("{project}/src/test/scala/Suite.scala"), suite);
    }
    crate::commit_all(build)
}

fn set_price(build: &Build, amount: u32) {
    build.write("shop/src/main/scala/Price.scala", format!("object Price {{ def amount = {amount} }}\n"));
}

/// The proof is a class file that changes with no call, and a next call that has nothing to compile.
fn compiles_ahead(build: &Build, client: &mut Client) -> Result<()> {
    let before = fs::read(build.root.join(PRICE_CLASS))?;
    let has_changed = || fs::read(build.root.join(PRICE_CLASS)).is_ok_and(|class| !class.is_empty() && class != before);
    let began = Instant::now();
    let mut saved: Option<Instant> = None;
    while !has_changed() {
        ensure!(began.elapsed() < COMPILE_LIMIT, "the edit was not compiled ahead:\n{}", client.stderr());
        // Watching begins a moment after the first call, so the first save may go unseen.
        if saved.is_none_or(|saved| saved.elapsed() > COMPILE_LIMIT / 6) {
            set_price(build, 42);
            saved = Some(Instant::now());
        }
        sleep(Duration::from_millis(100));
    }
    // Any narrower command would cancel a compile ahead that is still finishing.
    let result = client.sbt("Test/compile");
    expect(&result, "succeeded")?;
    ensure!(!output(&result).contains("compiling"), "the call compiled the edit again: {result}");
    Ok(())
}

fn narrows_a_test(client: &mut Client) -> Result<()> {
    let narrowed = client.complete(json!({"command": "test", "changed_since": "HEAD"}));
    expect(&narrowed, "succeeded")?;
    ensure!(narrowed["tests"]["passed"] == 1, "{narrowed}");
    expect(&client.sbt("test"), "failed")
}

fn starts_a_program(client: &mut Client) -> Result<()> {
    let started = client.call("sbt", json!({"command": "shop/run", "wait_for": "Listening"}));
    expect(&started, "running")?;
    ensure!(output(&started).contains("Listening at 42"), "{started}");
    expect(&client.call("sbt", json!({"command": "shop/compile"})), "succeeded")?;
    expect(&client.call("sbt_cancel", json!({"run": started["run"]})), "cancelled")
}

fn evaluates_an_expression(client: &mut Client) -> Result<()> {
    let result = client.complete(json!({"command": "shop/console", "input": "Price.amount * 2"}));
    expect(&result, "succeeded")?;
    ensure!(output(&result).contains("Int = 84"), "{result}");
    Ok(())
}

fn expect(result: &Value, status: &str) -> Result<()> {
    ensure!(result["status"] == status, "expected the status {status}: {result}");
    Ok(())
}

fn output(result: &Value) -> &str {
    result["output"].as_str().unwrap_or_default()
}
