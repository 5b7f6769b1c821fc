//! How soon a program starts beside the build, and how long an expression takes.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use harness::{Bare, Build, Client};
use serde_json::json;

use super::{
    edits::succeed,
    timing::{race, take_turns, time},
};

const ROUNDS: usize = 15;
const EXPRESSION_ROUNDS: usize = 3;
const BETWEEN_EXPRESSIONS: Duration = Duration::from_secs(10);

pub fn run(binary: &Path) {
    let build = Build::new("service", &["tests/builds/service"]).with_sbt();
    build.write("fork.sbt", "ThisBuild / fork := true");
    let _sbt = build.start_sbt(binary);
    let mut bare = Bare::connect(&build);
    let mut mcp = Client::start(&mut build.command(binary));

    let command = "forked/runMain shop.Chatter 1";
    let mut first_lines = |rounds| {
        take_turns(rounds, |turn| match turn {
            0 => bare.time_to(command, "1 xxx").as_secs_f64() * 1000.0,
            _ => {
                let wait = time(|| drop(mcp.call("sbt", json!({"command": command, "wait_for": "^1 xxx"}))));
                assert_eq!(mcp.call("sbt_output", json!({}))["status"], "succeeded");
                wait
            }
        })
    };
    first_lines(5);
    let [floor, ours] = first_lines(ROUNDS);
    println!("A program's first line: bare socket {floor:.0} ms, MCP {ours:.0} ms, {:.2} times bare", ours / floor);

    for (project, scala) in [("lib", "2.12"), ("two", "2.13"), ("three", "3.3"), ("newest", "3.8")] {
        let expression = || format!("shop.Cart.total(List({}))", fastrand::u16(..));
        let mut scratch = || {
            let main = format!("object Scratch {{ def main(a: Array[String]): Unit = println({}) }}", expression());
            build.write(format!("{project}/src/main/scala/Scratch.scala"), main);
            assert!(bare.run(&format!("{project}/runMain Scratch")).0);
        };
        let mut evaluate =
            || succeed(&mut mcp, json!({"command": format!("{project}/console"), "input": expression()}));
        assert!(build.command(binary).args(["run", &format!("{project}/compile")]).output().unwrap().status.success());
        let first_floor = time(&mut scratch);
        race(ROUNDS, [&mut scratch]);
        let first = time(&mut evaluate);
        let mut last_expression = Instant::now();
        let [floor, ours] = take_turns(EXPRESSION_ROUNDS, |turn| {
            // The spare JVM warms up meanwhile, which must not slow the scratch file either.
            sleep(BETWEEN_EXPRESSIONS.saturating_sub(last_expression.elapsed()));
            if turn == 0 {
                return time(&mut scratch);
            }
            let wait = time(&mut evaluate);
            last_expression = Instant::now();
            wait
        });
        println!(
            "An expression, Scala {scala}: scratch file {floor:.0} ms, MCP {ours:.0} ms, {:.2} times that (target 3); \
             the first {first_floor:.0} and {first:.0} ms",
            ours / floor
        );
    }
}
