//! Bad files, bad frames, floods and deaf hosts, with a stand-in for sbt.

use std::{
    io::{ErrorKind, Write},
    net::TcpListener,
    process::Stdio,
    sync::mpsc,
};

use harness::Build;
use serde_json::json;

use crate::{
    standin::{Peer, StandIn},
    support::*,
    wire::frame,
};

fn echo(peer: &mut Peer, line: &str) {
    peer.start().print(&format!("{line}\n")).end(true);
}

#[test]
fn an_unusable_port_file_means_no_server() {
    let build = Build::new("it's here", &["examples/bank"]);
    let mut client = client(&build, &[]);
    assert_has(&client.sbt("compile"), "not_run", &["sbt server is not running", "it's here\" && sbt", "--autostart"]);
    for content in [&b""[..], b"{\"uri\":\"loc", b"\xff\xfe", b"[]", b"{\"uri\":\"local:///nonexistent\"}"] {
        build.write("project/target/active.json", content);
        assert_has(&client.sbt("compile"), "not_run", &["sbt server is not running"]);
    }
}

#[test]
fn a_foreign_host_or_token_file_is_refused_without_traffic() {
    let build = Build::new("bank", &["examples/bank"]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut client = client(&build, &["--autostart", "--sbt", "/no/such/sbt"]);
    // Not a loopback address, yet a connection to it would reach our own listener and nothing else.
    build.write("project/target/active.json", json!({"uri": format!("tcp://0.0.0.0:{port}")}).to_string());
    assert_has(&client.sbt("compile"), "not_run", &["not a local socket or a loopback address"]);

    let uri = format!("tcp://127.0.0.1:{port}");
    build.write("secret.json", json!({"uri": uri, "token": "secret"}).to_string());
    build.write("other/token.json", json!({"uri": "tcp://127.0.0.1:1", "token": "secret"}).to_string());
    std::os::unix::fs::symlink("secret.json", build.root.join("token.json")).unwrap();
    for file in ["secret.json", "other/token.json", "token.json"] {
        build.write(
            "project/target/active.json",
            json!({"uri": uri, "tokenfilePath": build.root.join(file)}).to_string(),
        );
        assert_has(&client.sbt("compile"), "not_run", &["not sbt's token file"]);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn garbage_and_unknown_messages_are_passed_over() {
    let sbt = StandIn::start("1.13.0", |peer, _| {
        peer.start().raw(b"noise\r\n\r\nContent-Length: 5\r\n\r\n{oops").raw(&frame(&json!([1])));
        peer.raw(&frame(&json!({"jsonrpc": "2.0", "method": "sbt/systemOut", "params": "not bytes"})));
        peer.send(json!({"id": "someone else's", "result": {"status": "Done"}}));
        peer.send(json!({"id": "q", "method": "sbt/somethingNew"}));
        peer.notify("sbt/unheardOf", json!({}))
            .notify("build/logMessage", json!({"type": 3, "message": "x".repeat(5 << 20)}));
        peer.notify("sbt/systemOut", json!([111, 107, -1, 10])).end(false);
    });
    assert_has(&sbt.client().sbt("compile"), "failed", &["ok\u{fffd}"]);
}

#[test]
fn only_an_explicit_success_is_one() {
    let sbt = StandIn::start("1.13.0", |peer, line| match line {
        "empty" => peer.start().reply(json!({"result": null})),
        "code" => peer.start().reply(json!({"result": {"status": "Done", "exitCode": 1}})),
        "huge" => peer.start().reply(json!({"id": "", "error": {"code": -32603, "message": "x".repeat(5 << 20)}})),
        "absurd" => drop(peer.start().raw(b"Content-Length: 99999999999\r\n\r\n")),
        "die" => peer.start().print("so far").close(),
        "vanish" => peer.close(),
        _ => echo(peer, line),
    });
    let mut client = sbt.client();
    for command in ["empty", "code", "huge", "absurd"] {
        assert_has(&client.sbt(command), "failed", &[]);
    }
    assert_has(&client.sbt("die"), "failed", &["so far", "Lost the sbt server"]);
    assert_has(&client.sbt("vanish"), "not_run", &["closed the connection"]);
    assert_has(&client.sbt("again"), "succeeded", &["again"]);
    assert_eq!((sbt.count_execs("; die"), sbt.count_execs("; vanish")), (1, 1));
}

#[test]
fn a_server_that_died_first_did_not_shut_down_or_reboot() {
    let sbt = StandIn::start("1.13.0", |peer, _| peer.close());
    for command in ["shutdown", "reboot"] {
        assert_has(&sbt.client().sbt(command), "failed", &["went away before"]);
    }
}

#[test]
fn a_rerun_for_another_worktree_needs_its_directory() {
    let fail = |peer: &mut Peer, _: &str| {
        peer.start().await_client();
        let report =
            r#"<testsuite name="a.S"><testcase name="no"><failure message="1 is not 2"/></testcase></testsuite>"#;
        std::fs::create_dir_all(peer.root.join("target/test-reports")).unwrap();
        std::fs::write(peer.root.join("target/test-reports/TEST-a.S.xml"), report).unwrap();
        peer.end(false);
    };
    let [main, tree] = [(); 2].map(|()| StandIn::start("1.13.0", fail));
    let mut client = main.client();
    let failure = client.complete(json!({"command": "test", "directory": tree.build.root}));
    let rerun = failure["problems"][0]["rerun"].as_str().unwrap();
    assert_has(&client.sbt(rerun), "not_run", &["Set `directory`", tree.build.root.to_str().unwrap()]);
    assert_has(&client.complete(json!({"command": rerun, "directory": tree.build.root})), "failed", &["1 is not 2"]);
    assert_eq!(main.received("sbt/exec").len(), 0);
    assert_has(&client.complete(json!({"command": rerun, "directory": "."})), "failed", &["1 is not 2"]);
    // Now the default checkout has given the same text.
    assert_has(&client.sbt(rerun), "failed", &["1 is not 2"]);
}

#[test]
fn the_search_for_a_hint_holds_up_no_verdict() {
    let sbt = StandIn::start("1.13.0", |peer, _| {
        peer.start().print("[info] No tests to run for Test / testOnly\n").end(true)
    });
    sbt.world().hides_suites = true;
    sbt.world().projects.extend(vec![("p", "p", Vec::new()); 40]);
    let mut client = sbt.client();
    assert_has(&client.call("sbt", json!({"command": "testOnly Nope", "timeout": 1})), "no_tests_ran", &[]);
    let asked = sbt.received("sbt/completion").len();
    let id = client.begin_call("sbt", json!({"command": "testOnly Nope"}));
    harness::wait_until("it asks for suites", SOON, || sbt.received("sbt/completion").len() > asked);
    client.call("sbt_cancel", json!({}));
    assert_has(&client.result(id), "no_tests_ran", &[]);
}

#[test]
fn builds_run_side_by_side_on_one_connection_each() {
    let busy = StandIn::start("1.13.0", |peer, _| peer.start().expect("sbt/cancelRequest").end(true));
    let free = StandIn::start("1.13.0", echo);
    let mut client = busy.client();
    let held = client.begin_call("sbt", json!({"command": "hold"}));
    for _ in 0..3 {
        assert_has(&client.complete(json!({"command": "go", "directory": free.build.root})), "succeeded", &["go"]);
    }
    assert_eq!(free.received("initialize").len(), 1);
    client.call("sbt_cancel", json!({}));
    assert_has(&client.result(held), "cancelled", &[]);
}

#[test]
fn a_server_that_never_answers_is_given_up_on() {
    let sbt = StandIn::start("1.13.0", |_, _| ());
    let mut client = sbt.client();
    assert_has(&client.complete(json!({"command": "compile", "timeout": 1})), "timed_out", &["never started"]);
    let ids: Vec<_> = (0..257).map(|_| client.begin_call("sbt", json!({"command": "compile"}))).collect();
    assert_has(&client.result(ids[256]), "not_run", &["256 commands are waiting"]);
}

#[test]
fn a_log_that_cannot_be_written_changes_no_verdict() {
    let sbt = StandIn::start("1.13.0", echo);
    sbt.build.write("project/target/sbt-mcp", "a file in the folder's place");
    assert_has(&sbt.client().sbt("hello"), "succeeded", &["hello", "log file is not whole"]);
}

#[test]
fn logs_are_private_and_results_keep_to_their_size() {
    use std::os::unix::fs::PermissionsExt;
    let sbt = StandIn::start("1.13.0", |peer, _| {
        let lines = (0..300).map(|n| format!("[error] /b/F{n}.scala:1:1: \"値\"\t{n} {}\n", "\\é".repeat(n * 3)));
        peer.start().print(&lines.collect::<String>()).end(false);
    });
    for (flags, tail, limit) in [
        (&[][..], 20, 8000),
        (&[], 0, 40_000),
        (&["--max-output", "1000"], 0, 1000),
        (&["--max-output", "3000"], 20, 3000),
    ] {
        let result = client(&sbt.build, flags).complete(json!({"command": "x ".repeat(2000), "tail_lines": tail}));
        assert!(result.to_string().len() <= limit && result["status"] == "failed", "{result}");
        let mode = std::fs::metadata(result["log"].as_str().unwrap()).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0);
    }
}

#[test]
fn a_host_that_stops_reading_does_not_freeze_sbt() {
    let (answered, answers) = mpsc::channel();
    let sbt = StandIn::start("1.13.0", move |peer, _| {
        peer.start().send(json!({"id": "terminal", "method": "sbt/terminalPropertiesQuery", "params": ""}));
        answered.send(peer.next().unwrap()).unwrap();
        peer.end(true);
    });
    let mut child = sbt.build.command(binary()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    (0..200).for_each(|id| writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": id, "method": "tools/list"})).unwrap());
    let call = json!({"name": "sbt", "arguments": {"command": "compile"}});
    writeln!(stdin, "{}", json!({"jsonrpc": "2.0", "id": "call", "method": "tools/call", "params": call})).unwrap();
    assert_eq!(answers.recv_timeout(SOON).unwrap()["id"], "terminal");
    drop(stdin);
    harness::wait_until("sbt-mcp has exited", SOON, || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_line_of_many_megabytes_in_one_frame_stays_one_readable_line() {
    let sbt = StandIn::start("1.13.0", |peer, _| {
        let body =
            format!(r#"{{"jsonrpc":"2.0","method":"sbt/systemOut","params":[{}-61,-87,10]}}"#, "120,".repeat(3 << 20));
        peer.start().raw(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).end(true);
    });
    let result = sbt.client().sbt("print");
    assert_has(&result, "succeeded", &["bytes cut", "xxé"]);
    assert_eq!(std::fs::metadata(result["log"].as_str().unwrap()).unwrap().len(), (3 << 20) + 3);
}

#[test]
fn no_process_shows_the_text_of_a_command() {
    let sbt = StandIn::start("1.13.0", |peer, _| peer.start().expect("sbt/cancelRequest").end(false));
    let mut client = sbt.client();
    client.begin_call("sbt", json!({"command": "deploy hunter2"}));
    let commands = || sbt_mcp::process::scan::working_in(&sbt.build.root).into_iter().flat_map(|found| found.command);
    harness::wait_until("the guard runs", SOON, || commands().any(|word| word == "guard"));
    assert_eq!(commands().find(|word| word.contains("hunter2")), None);
}
