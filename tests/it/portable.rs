//! The main promises in terms that hold on every sbt from 1.4 on.

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "takes a minute: cargo xtask test --slow"]
fn the_main_promises_hold_whatever_sbt_prints() {
    let build = real_build("portable", &["tests/builds/portable"]);
    let mut client = client(&build, &["--autostart", "--autostart-timeout", "280"]);
    assert_has(&client.sbt("print core/sbtVersion"), "succeeded", &[&sbt_version()]);
    let failure = client.sbt("testOnly *SumSuite");
    assert_has(&failure, "failed", &["core/src/test/scala/SumSuite.scala:3"]);
    assert_eq!(failure["tests"], json!({"passed": 1, "failed": 1, "skipped": 0}));
    assert!(!mentions(&failure, "did not answer"), "{failure:#}");
    assert_has(&client.sbt(failure["problems"][0]["rerun"].as_str().unwrap()), "failed", &["SumSuite.scala:3"]);
    assert_has(&client.sbt("core/testOnly SumSuite -- -z zero"), "succeeded", &[]);
    assert_has(&client.sbt("core/testQuick"), "failed", &["SumSuite.scala:3"]);

    build.write("core/src/main/scala/Sum.scala", "object Sum { def of(a: Int, b: Int): Int = \"two\" }\n");
    assert_has(&client.sbt("compile"), "failed", &["core/src/main/scala/Sum.scala:1"]);
    build.write("core/src/main/scala/Sum.scala", "object Sum { def of(a: Int, b: Int): Int = a + b }\n");
    for (command, status) in [
        ("test", "succeeded"),
        ("core/testQuick", "succeeded"),
        ("empty/test", "no_tests_ran"),
        ("empty/testQuick", "no_tests_ran"),
        ("core/testOnly Nope", "no_tests_ran"),
        ("hollow", "no_tests_ran"),
        ("nonsense", "failed"),
        ("core/runMain Exit 0", "succeeded"),
        ("core/runMain Exit 3", "failed"),
    ] {
        assert_has(&client.sbt(command), status, &[]);
    }
    assert_has(&client.complete(json!({"command": "core/runMain Exit never", "timeout": 5})), "timed_out", &[]);

    assert_has(&client.sbt("++2.12.19!"), "succeeded", &["on Scala 2.12.19"]);
    build.write("more.sbt", "oops\n");
    assert_has(&client.sbt("compile"), "not_run", &["oops"]);
    build.write("more.sbt", "ThisBuild / version := \"7.7\"\n");
    assert_has(
        &client.sbt("print core/version; print core/scalaVersion"),
        "succeeded",
        &["7.7", "Repeated", "2.12.19"],
    );
    assert_has(&client.sbt("shutdown"), "succeeded", &[]);
    assert_eq!(jvms(&build), [0; 0]);
}
