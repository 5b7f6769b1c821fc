//! Real sbt servers that we start, and servers that go away.

use harness::{Build, Client, wait_until};
use nix::sys::signal::Signal;
use sbt_mcp::process::scan::{ProcessInfo, describe, working_in};
use serde_json::json;

use crate::support::*;

fn autostarting(build: &Build) -> Client {
    Client::start(build.command(binary()).env("SBT_MCP_AUTOSTART", "1").env("CI", "true"))
}

fn assert_no_jvm_is_left(build: &Build) {
    wait_until("no JVM is left", SOON, || jvms(build).is_empty());
}

#[test]
fn racing_processes_start_one_server_and_a_lost_one_is_started_again() {
    let build = workbench("race");
    build.write("project/target/active.json", r#"{"uri":"local:///nonexistent/sock"}"#);
    let mut clients = [autostarting(&build), autostarting(&build)];
    assert!(jvms(&build).is_empty(), "nothing starts before the first call");
    for client in &mut clients {
        client.begin_call("sbt", json!({"command": "chatty"}));
    }
    let mut results = Vec::new();
    for client in &mut clients {
        results.push(wait_for_end(client));
        assert_has(results.last().unwrap(), "succeeded", &["via stdout", "via stderr"]);
    }
    assert_eq!(jvms(&build).len(), 1);
    let owner = results.iter().position(|result| mentions(result, "Started sbt")).unwrap();
    let [mut client, other] = if owner == 0 {
        clients
    } else {
        let [a, b] = clients;
        [b, a]
    };
    assert!(client.stderr().contains("welcome to sbt"));
    drop(other);

    client.call("sbt", json!({"command": "touch once; slow 600", "wait_for": "tick 1"}));
    signal(jvms(&build)[0].into(), Signal::SIGKILL);
    assert_has(&client.call("sbt_output", json!({})), "failed", &["tick 1", "Lost the sbt server"]);
    assert_has(&client.sbt("nothing"), "succeeded", &["Started sbt"]);
    assert_eq!(build.read("once"), "ran\n");

    assert_has(
        &client.complete(json!({"command": "spin", "timeout": 1})),
        "timed_out",
        &["would not stop", "a new one is starting"],
    );
    wait_until("the next sbt boots with no call", SOON, || !jvms(&build).is_empty());
    assert_has(&client.sbt("nothing"), "succeeded", &["Started sbt"]);
    client.close_stdin();
    assert!(client.wait_for_exit().success());
    assert_eq!(jvms(&build), [0; 0]);
    assert!(!build.root.join("project/target/active.json").exists(), "an idle server is shut down politely");
}

#[test]
fn no_jvm_outlives_us_while_booting() {
    let build = workbench("booting");
    for (group, ending) in [
        (false, None),
        (false, Some(Signal::SIGINT)),
        (true, Some(Signal::SIGTERM)),
        (false, Some(Signal::SIGKILL)),
        (true, Some(Signal::SIGKILL)),
    ] {
        let mut client = client(&build, &["--autostart", "--reply-within", "1"]);
        assert_has(&client.call("sbt", json!({"command": "nothing"})), "running", &["booting sbt"]);
        wait_until("a JVM runs", SOON, || !jvms(&build).is_empty());
        match ending {
            Some(ending) => signal(i64::from(client.pid()) * if group { -1 } else { 1 }, ending),
            None => client.close_stdin(),
        }
        client.wait_for_exit();
        assert_no_jvm_is_left(&build);
    }
}

#[test]
fn no_jvm_outlives_us_when_idle_or_busy() {
    let build = workbench("busy");
    let endings = [
        ("say up", "up", Signal::SIGKILL),
        ("run 600 0", "forked stderr", Signal::SIGKILL),
        ("spin", "spinning", Signal::SIGHUP),
    ];
    for (command, sign, ending) in endings {
        let mut client = client(&build, &["--autostart", "--reply-within", "300"]);
        let result = client.call("sbt", json!({"command": command, "wait_for": sign}));
        assert!(mentions(&result["output"], sign), "{result}");
        signal(-i64::from(client.pid()), ending);
        client.wait_for_exit();
        assert_no_jvm_is_left(&build);
    }
}

#[test]
fn a_boot_that_fails_or_takes_too_long_says_why() {
    let build = real_build("broken", &["examples/bank"]);
    build.write("more.sbt", "name := oops\n");
    let result = autostarting(&build).sbt("compile");
    assert_has(&result, "not_run", &["exited while starting"]);
    assert!(result["problems"][0]["kind"] == "load" && mentions(&result["problems"], "more.sbt:1"), "{result:#}");
    assert_has(
        &client(&build, &["--autostart", "--autostart-timeout", "1"]).sbt("compile"),
        "not_run",
        &["within 1 s"],
    );
    assert_has(
        &client(&build, &["--autostart", "--sbt", "/no/such/sbt"]).sbt("compile"),
        "not_run",
        &["/no/such/sbt", "--sbt"],
    );
    assert_no_jvm_is_left(&build);
}

#[test]
fn the_users_server_is_awaited_never_doubled_and_never_signalled() {
    let mut build = workbench("users");
    build.write("tcp.sbt", "Global / serverConnectionType := ConnectionType.Tcp\n");
    build.environment.push(("CI", "true".into()));
    let mut sbt = build.spawn_sbt(binary());
    wait_until("the user's JVM runs", SOON, || !jvms(&build).is_empty());
    let mut client = autostarting(&build);
    let result = client.sbt("chatty");
    assert_has(&result, "succeeded", &["via task logger", "-Dsbt.io.virtual=true"]);
    assert!(build.read("project/target/active.json").contains("tcp://") && !mentions(&result, "Started sbt"));
    assert_has(&autostarting(&build).sbt("say with a new token"), "succeeded", &["with a new token"]);

    assert_has(&client.sbt("nothingg"), "failed", &["Not a valid command"]);
    assert_has(&client.sbt("vacant"), "no_tests_ran", &["`empty/test` ran no test"]);
    assert_has(&client.sbt("hollow"), "no_tests_ran", &["`core/testOnly` ran no test"]);
    assert_has(&client.sbt("full"), "succeeded", &[]);
    assert_has(&client.sbt("core/testQuick"), "succeeded", &["passed before"]);

    assert_has(&client.complete(json!({"command": "spin", "timeout": 1})), "timed_out", &["sbt needs a restart"]);
    assert_has(
        &client.complete(json!({"command": "nothing", "timeout": 1})),
        "timed_out",
        &["never started", "needs a restart"],
    );
    assert_eq!((jvms(&build).len(), sbt.is_running()), (1, true));

    drop(sbt);
    let mut sbt = build.start_sbt(binary());
    assert_has(&client.sbt("say reconnected"), "succeeded", &["reconnected"]);
    signal(client.pid().into(), Signal::SIGKILL);
    client.wait_for_exit();
    assert_has(&crate::support::client(&build, &[]).sbt("nothing"), "succeeded", &[]);
    assert!(sbt.is_running());
    assert_has(&crate::support::client(&build, &[]).sbt("exhaust"), "failed", &["emory"]);
}

#[test]
fn an_sbt_of_ours_that_is_of_no_use_is_replaced_by_the_same_call() {
    let build = real_build("frozen", &["examples/bank"]);
    let mut client = autostarting(&build);
    let call = json!({"command": "nothing", "directory": build.root});
    assert_has(&client.complete(call.clone()), "succeeded", &["Started sbt"]);
    let frozen = jvms(&build)[0];
    signal(frozen.into(), Signal::SIGSTOP);
    assert_has(&client.complete(call.clone()), "succeeded", &["was replaced", "Started sbt"]);
    assert!(describe(frozen).is_none());

    let orphaned = jvms(&build)[0];
    let definition = build.read("build.sbt");
    let properties = build.read("project/build.properties");
    std::fs::remove_dir_all(&build.root).unwrap();
    build.write("build.sbt", definition);
    build.write("project/build.properties", properties);
    assert_has(&client.complete(call), "succeeded", &["Started sbt"]);
    assert!(describe(orphaned).is_none());

    // Only processes of this test: the server, and the supervisor above the JVM.
    let is_named_so = |process: &ProcessInfo| process.command.first().is_some_and(|name| name.ends_with("sbt-mcp"));
    for supervisor in working_in(&build.root).into_iter().filter(is_named_so) {
        signal(supervisor.pid.into(), Signal::SIGKILL);
    }
    signal(client.pid().into(), Signal::SIGKILL);
    assert_no_jvm_is_left(&build);
}

#[test]
fn an_sbt_of_ours_ends_when_idle_or_deleted_unless_it_serves_the_default_build() {
    let [main, idle] = ["main", "idle"].map(|name| real_build(name, &["examples/bank"]));
    let mut client = client(&main, &["--autostart", "--haste", "1800"]);
    for build in [&main, &idle] {
        assert_has(&client.complete(json!({"command": "nothing", "directory": build.root})), "succeeded", &[]);
    }
    assert_no_jvm_is_left(&idle);
    let [jvm] = jvms(&main)[..] else { panic!("the default build's sbt has ended") };
    std::fs::remove_dir_all(&main.root).unwrap();
    wait_until("it has ended", SOON, || describe(jvm).is_none());
    assert!(!main.root.exists());
}
