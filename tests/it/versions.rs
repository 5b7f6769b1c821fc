//! The same promises on older real servers.

use harness::{Build, toolchain, wait_until};
use sbt_mcp::{files::matching, sbt::dialect::Dialect};
use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "takes a minute: cargo xtask test --slow"]
fn sbt_1_9_9() {
    keeps_the_promises(workbench("v1.9"), "1.9.9");
}

#[test]
fn sbt_1_4_9() {
    keeps_the_promises(workbench("v1.4"), "1.4.9");
}

#[test]
fn sbt_1_3_13() {
    keeps_the_promises(workbench("v1.3"), "1.3.13");
}

#[test]
#[ignore = "needs JDK 8: cargo xtask test --slow"]
fn sbt_1_1_6() {
    let (mut build, home) = (workbench("v1.1"), toolchain::jdk(8).unwrap());
    let (_, path) = build.environment.iter_mut().find(|(name, _)| *name == "PATH").unwrap();
    *path = std::env::join_paths([home.join("bin")].into_iter().chain(std::env::split_paths(path))).unwrap();
    build.environment.push(("JAVA_HOME", home.into()));
    // An old JDK's own certificates may not cover today's repositories.
    let system_certificates = "/etc/ssl/certs/java/cacerts";
    if std::path::Path::new(system_certificates).exists() {
        build.add_jvm_options(&format!("-Djavax.net.ssl.trustStore={system_certificates}"));
    }
    keeps_the_promises(build, "1.1.6");
}

fn keeps_the_promises(build: Build, version: &str) {
    let dialect = Dialect::of(version);
    set_version(&build, version);
    let mut client = client(&build, &["--autostart", "--autostart-timeout", "280"]);
    let first = client.sbt("chatty");
    assert_has(
        &first,
        "succeeded",
        &["[warn] via task logger, as a warning", if !dialect.is_legacy() { "via stdout" } else { "println" }],
    );
    assert_eq!(output_lines(&first).iter().filter(|line| line.contains("as a warning")).count(), 1);

    let typo = if !dialect.is_legacy() { "Not a valid" } else { "mistyped command" };
    for (command, status, text) in [
        ("fine; say both", "succeeded", "both"),
        ("nothing; complain only words", "succeeded", "only words"),
        ("say a}b", "succeeded", "a}b"),
        ("nothing; lastWords; touch never", "failed", "it broke"),
        ("nothingg", "failed", typo),
        ("typo", "failed", typo),
        ("core/testOnly Nope", "no_tests_ran", "ran no test"),
        ("empty/test", "no_tests_ran", "ran no test"),
        ("say noise; empty/test", "no_tests_ran", "`empty/test` ran no test"),
        ("hollow", "no_tests_ran", "`core/testOnly` ran no test"),
        ("vacant", "no_tests_ran", "`empty/test` ran no test"),
        ("full", "succeeded", "All tests passed"),
        ("core/testQuick", "succeeded", "passed before"),
        ("empty/testQuick", "no_tests_ran", "ran no test"),
    ] {
        assert_has(&client.sbt(command), status, &[text]);
    }
    let program = client.complete(json!({"command": "run 0 3", "wait_for": "never"}));
    assert_has(&program, "failed", &["forked stderr", "(run) nonzero exit code returned from runner: 3"]);
    assert_has(&client.complete(json!({"command": "empty/console", "input": "6 * 7"})), "succeeded", &["42"]);
    for command in ["init -q", "add -- . :!target :!*/target/*", "commit -qm first"] {
        git(&build, command);
    }
    build.write("core/src/test/scala/Added.scala", "class Added");
    let narrowed = client.complete(json!({"command": "Test/compile", "changed_since": "HEAD"}));
    assert_has(&narrowed, "succeeded", &[if dialect > Dialect::Early { "reach: core." } else { "Ran in all" }]);
    if !dialect.is_legacy() {
        assert_has(&client.sbt("core/Test/compile"), "succeeded", &[]);
        build.write("core/src/test/scala/Ahead.scala", "class Ahead");
        let is_compiled = || matching(&build.root, "core/target/*/test-classes/Ahead.class").count() == 1;
        wait_until("the edit is compiled with no call", SOON, is_compiled);
    }
    let tests = client.sbt("check");
    assert_has(&tests, "failed", &["-15 did not equal 10", "src/test/scala/AccountSpec.scala:7"]);
    assert_eq!(tests["tests"], json!({"passed": 42, "failed": 1, "skipped": 0}));
    build.write("empty/Bad.scala", "object Bad { val n: Int = \"one\" }\n");
    let problem = &client.sbt("empty/compile")["problems"][0];
    assert!(problem["at"] == "empty/Bad.scala:1:27" && mentions(problem, "type mismatch"), "{problem}");

    let edition = |body: &str| {
        build.write("edition.sbt", format!("nothing := {body}\n").replace("nothing", "TaskKey[Unit](\"edition\")"))
    };
    edition("streams.value.log.info(\"second edition\")");
    assert_has(&client.sbt("edition"), "succeeded", &["second edition", "Reloaded"]);
    edition("oops");
    assert_has(
        &client.sbt("touch never"),
        "not_run",
        &["does not load", if !dialect.is_legacy() { "oops" } else { "only in its own terminal" }],
    );
    assert_has(&client.sbt("reload"), "failed", &[]);
    build.remove("edition.sbt");

    let stopped = if dialect > Dialect::Early { "Stopped after" } else { "would not stop" };
    assert_has(&client.sbt("nothing"), "succeeded", &[]);
    assert_has(&client.complete(json!({"command": "slow 600", "timeout": 2})), "timed_out", &[stopped]);
    assert_has(&client.sbt("say next"), "succeeded", &["next"]);
    if !dialect.is_legacy() {
        assert_has(&client.sbt("ask"), "failed", &["What is your name?"]);
        let hidden = client.sbt("touch broken.sbt; sneakyReload");
        assert_has(&hidden, "failed", &["does not load"]);
        build.remove("broken.sbt");
    }
    if dialect > Dialect::Early {
        build.write("policy.sbt", "Global / onChangedBuildSource := ReloadOnSourceChanges\n");
        assert_has(&client.sbt("nothing"), "succeeded", &[]);
        assert_has(&client.sbt("nothing"), "succeeded", &[]);
        edition("oops");
        assert_has(
            &client.sbt("touch never"),
            "not_run",
            &[if !dialect.is_legacy() { "oops" } else { "`reload` in the sbt shell" }],
        );
        ["policy.sbt", "edition.sbt"].iter().for_each(|file| drop(std::fs::remove_file(build.root.join(file))));
    }
    if dialect != Dialect::Cancelling {
        assert_has(&crate::support::client(&build, &[]).sbt("say still serving"), "succeeded", &["still serving"]);
    }
    assert!(!build.root.join("never").exists());
    assert_has(&client.sbt("shutdown"), "succeeded", &[]);
    assert_eq!(jvms(&build), [0; 0]);
}
