//! Tests that hang, and forked JVMs that die, on real sbt.

use std::process::Stdio;

use harness::{Build, toolchain, wait_until};
use nix::sys::signal::Signal;
use sbt_mcp::{files::entries, process::scan::describe, stuck::thread_dump};
use serde_json::json;

use crate::support::*;

crate::case::cases!("causes": endless_loop, fork_crashes, suite_in_other_project);
crate::case::cases!("replies": fork_hook_hangs, noisy_endless_loop);

#[test]
fn a_silent_command_says_where_it_is_stuck() {
    let served = Served::new(real_build("hangs", &["tests/builds/hangs"]));
    let mut client = served.client();
    assert_has(&client.sbt("Test/compile"), "succeeded", &[]);
    let mut stop = |command: &str, timeout: u64| client.complete(json!({"command": command, "timeout": timeout}));

    let waiting = stop("inside/testOnly *LatchSuite", 4);
    assert_has(&waiting, "timed_out", &["Waiting here"]);
    let problem = &waiting["problems"][0];
    assert!(problem["kind"] == "stuck" && problem["at"] == "shared/Hangs.scala:7", "{waiting:#}");
    assert!(mentions(&problem["name"], "LatchSuite"), "{waiting:#}");

    let noisy = stop("forked/testOnly *NoisySuite", 5);
    assert_has(&noisy, "timed_out", &["shared/Hangs.scala:24"]);
    assert!(!mentions(&noisy, "larger `timeout`") && noisy["problems"][0]["kind"] == "stuck", "{noisy:#}");
    assert_has(&stop("inside/testOnly *Step*", 6), "timed_out", &["larger `timeout`"]);
    let promised = stop("inside/testOnly *PromiseSuite", 4);
    assert_has(&promised, "timed_out", &["PromiseSuite", "no thread is in the build's own code"]);
    assert_eq!((problems(&promised).len(), &promised["tests"]["failed"]), (1, &json!(0)), "{promised:#}");
    // Its class is new, so sbt has not listed it before.
    let unlisted = "class Unlisted extends hangs.PromiseSuite";
    served.build.write("inside/src/test/scala/Unlisted.scala", unlisted);
    assert_has(&stop("inside/testOnly Unlisted", 8), "timed_out", &["Unlisted", "has not finished"]);
    let unseen = stop("shut/testOnly *LatchSuite", 4);
    assert_has(&unseen, "timed_out", &["LatchSuite", "has not finished"]);
    assert_eq!(unseen["tests"]["unfinished_suites"], 1);
    assert_has(&stop("early/test", 60), "failed", &["forked test JVM died", "Runtime Environment"]);

    // Only the first wait is cut short.
    let running = client.call("sbt", json!({"command": "forked/testOnly *DeadlockSuite"}));
    assert_has(&running, "running", &["Deadlocked here", "shared/Hangs.scala:14", "DeadlockSuite"]);
    assert!(running["seconds"].as_f64().unwrap() < 50.0, "{running:#}");
    let later = client.call("sbt_output", json!({"wait": 2}));
    assert!(later["seconds"].as_f64().unwrap() >= running["seconds"].as_f64().unwrap() + 2.0, "{later:#}");
    assert_has(&client.call("sbt_cancel", json!({})), "cancelled", &[]);

    let mut shell = served.build.command(binary());
    shell.args(["run", "--timeout", "24", "inside/testOnly *LatchSuite"]).stdout(Stdio::null());
    assert_eq!(shell.status().unwrap().code(), Some(124));
}

#[test]
#[ignore = "needs JDK 25: cargo xtask test --slow"]
fn a_busy_virtual_thread_is_busy() {
    let build = real_build("virtual", &["tests/builds/hangs"]);
    let home = toolchain::jdk(25).unwrap();
    build.write("forked/jdk.sbt", format!("javaHome := Some(file({home:?}))\n"));
    let suite = r#"class VirtualSuite extends org.scalatest.funsuite.AnyFunSuite {
      @volatile var turns = 0L
      val spin: Runnable = () => while (true) turns += 1
      val start = classOf[Thread].getMethod("startVirtualThread", classOf[Runnable])
      test("spins")(start.invoke(null, spin).asInstanceOf[Thread].join())
    }"#;
    build.write("forked/src/test/scala/Virtual.scala", suite);
    let mut client = client(&build, &["--autostart"]);
    assert_has(&client.sbt("forked/Test/compile"), "succeeded", &[]);
    let result = client.complete(json!({"command": "forked/testOnly VirtualSuite", "timeout": 6}));
    assert_has(&result, "timed_out", &["Busy here"]);
    assert_eq!(result["problems"][0]["at"], "forked/src/test/scala/Virtual.scala:3", "{result:#}");
}

#[tokio::test]
async fn a_look_that_is_cut_short_leaves_no_file_in_the_build() {
    let build = Build::new("looked-at", &[]);
    let main = "new java.io.File(\"Idle.java\").delete(); System.in.read();";
    build.write(
        "Idle.java",
        format!("class Idle {{ public static void main(String[] a) throws Exception {{ {main} }} }}"),
    );
    let mut java = build.command("java").arg("Idle.java").stdin(Stdio::piped()).spawn().unwrap();
    let files = || entries(&build.root).count();
    wait_until("the JVM runs", SOON, || files() == 0);
    let jvm = || describe(java.id().cast_signed()).unwrap();
    wait_until("it is old enough to be asked", SOON, || jvm().age.as_secs() >= 3);
    // As in a long pause for garbage collection, it does not answer.
    signal(java.id().into(), Signal::SIGSTOP);
    let has_knocked = async {
        while files() == 0 {
            tokio::time::sleep(SOON / 6000).await;
        }
    };
    let jvm = jvm();
    tokio::select! {
        _ = thread_dump(&jvm) => panic!("jcmd never knocked"),
        () = has_knocked => {}
    }
    java.kill().and_then(|()| java.wait()).unwrap();
    assert_eq!(files(), 0);
}
