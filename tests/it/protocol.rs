//! MCP itself, in both eras, and the tools' arguments.

use std::{
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use harness::{Build, Client};
use serde_json::{Value, json};

use crate::{
    standin::{Peer, StandIn},
    support::*,
    wire::MCP,
};

fn newer(mut params: Value) -> Value {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    params
}

/// Sends each line, and returns both sides of the conversation without what differs from run to run.
fn conversation(lines: &[Value]) -> String {
    let sbt = StandIn::start("1.13.0", |peer, _| peer.start().print("[info] done\n").end(true));
    let mut client = Client::spawn(&mut sbt.build.command(binary()));
    let exchange = |line: &Value| {
        client.send_line(line.as_str().map_or(line.to_string(), String::from));
        let answer = client.claim(|_| true);
        let each = |value: &Value| value.as_array().cloned().unwrap_or(vec![value.clone()]);
        for response in each(&answer) {
            MCP.assert_message(&response);
        }
        for (request, response) in each(line).iter().filter(|sent| !sent["id"].is_null()).zip(each(&answer)) {
            MCP.assert_result(request, &response);
        }
        format!("> {line}\n< {answer}\n\n")
    };
    let text = lines.iter().map(exchange).collect::<String>().replace(sbt.build.root.to_str().unwrap(), "/build");
    let text = regex::Regex::new(r#"(\\?"(?:run|seconds)\\?":\\?"?)[0-9a-z.]+"#).unwrap().replace_all(&text, "${1}0");
    text.replace(env!("CARGO_PKG_VERSION"), "VERSION")
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

#[test]
fn the_older_era() {
    let initialize = |version| {
        request("initialize", json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t"}}))
    };
    let call = request("tools/call", json!({"name": "sbt", "arguments": {"command": "compile"}}));
    let batch = json!([request("ping", json!({})), {"jsonrpc": "2.0", "method": "notifications/initialized"}, call]);
    insta::assert_snapshot!(conversation(&[initialize("1999-01-01"), call.clone(), initialize("2025-03-26"), batch]));
}

#[test]
fn the_newer_era() {
    insta::assert_snapshot!(conversation(&[
        request("server/discover", newer(json!({}))),
        request("tools/call", newer(json!({"name": "sbt", "arguments": {"command": "compile"}}))),
        request("tools/list", json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}})),
        request("tools/list", json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}})),
    ]));
}

#[test]
fn bad_messages_get_the_protocols_errors_and_the_server_goes_on() {
    insta::assert_snapshot!(conversation(&[
        json!("{not json"),
        json!([]),
        json!({"jsonrpc": "2.0", "id": null, "method": "ping"}),
        json!({"id": "a", "method": "ping"}),
        request("resources/list", json!({})),
        request("tools/call", json!({})),
        request("tools/call", json!({"name": "mill"})),
        request("ping", Value::Null),
    ]));
}

#[test]
fn long_lines_large_batches_and_bad_bytes_are_refused() {
    let build = Build::new("none", &[]);
    let mut client = client(&build, &[]);
    let batch = json!(vec![request("tools/list", json!({})); 101]).to_string().into_bytes();
    for (line, code) in
        [(vec![b' '; 3 << 20], -32600), (batch, -32600), (b"\"\xff\"".to_vec(), -32700), (vec![b'['; 100_000], -32700)]
    {
        client.send_line(line);
        assert_eq!(client.claim(|_| true)["error"]["code"], code);
    }
    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    client.close_stdin();
    assert!(client.wait_for_exit().success());
}

#[test]
fn the_tool_list_is_small_flat_and_true() {
    let sbt = StandIn::start("1.13.0", |peer, _| peer.start().print("[error] (run) no\n").end(false));
    let mut client = sbt.client();
    let list = client.request("tools/list", newer(json!({})));
    MCP.assert_result(&request("tools/list", json!({})), &list);
    let tools = list["result"]["tools"].as_array().unwrap().iter();
    let read_by_a_model =
        tools.flat_map(|tool| ["name", "description", "inputSchema"].map(|part| tool[part].to_string()));
    assert!(read_by_a_model.collect::<String>().len() < 4500 && list["result"]["ttlMs"].is_u64());
    for keyword in ["anyOf", "oneOf", "allOf", "$ref", "$schema", "\"format\"", "\"type\":["] {
        assert!(!list.to_string().contains(keyword), "{keyword}");
    }
    let source: Value = serde_json::from_str(include_str!("../../schema/tool/result.json")).unwrap();
    for result in [client.sbt("run"), client.sbt(""), client.call("sbt_output", json!({"grep_pattern": "no"}))] {
        jsonschema::validate(&source, &result).unwrap();
        jsonschema::validate(&list["result"]["tools"][0]["outputSchema"], &result).unwrap();
    }
}

#[test]
fn bad_arguments_are_named_with_what_would_work() {
    let sbt = StandIn::start("1.13.0", |peer, _| peer.start().end(true));
    let mut client = sbt.client();
    let calls = [
        ("sbt", json!({})),
        ("sbt", json!({"command": " "})),
        ("sbt", json!({"command": ["compile"], "tail": 3})),
        ("sbt", json!({"command": "compile", "tail_lines": -1, "timeout": "soon"})),
        ("sbt", json!({"command": "compile", "grep_pattern": "(a"})),
        ("sbt", json!({"command": "compile", "wait_for": "a".repeat(5000)})),
        ("sbt", json!({"command": "compile", "directory": "/no/such/folder"})),
        ("sbt_output", json!({})),
        ("sbt_cancel", json!({"run": "zzzzz"})),
    ];
    let notes = calls.map(|(tool, arguments)| {
        let result = client.call(tool, arguments);
        assert_eq!(result["status"], "not_run");
        result["notes"][0].as_str().unwrap().to_owned()
    });
    insta::assert_snapshot!(notes.join("\n"));
    assert!(sbt.received("initialize").is_empty(), "a refused call does not touch sbt");
    let lenient = json!({"command": "compile", "tail_lines": "20", "timeout": 1e30, "head_lines": 0.0, "directory": null, "grep_pattern": ""});
    assert_has(&client.call("sbt", lenient), "succeeded", &[]);
}

#[test]
fn every_tool_takes_the_argument_that_gemini_adds() {
    let sbt = StandIn::start("1.13.0", |peer, _| peer.start().end(true));
    let mut client = sbt.client();
    assert_has(&client.call("sbt", json!({"command": "compile", "wait_for_previous": true})), "succeeded", &[]);
    for tool in ["sbt_output", "sbt_cancel"] {
        assert_has(&client.call(tool, json!({"wait_for_previous": false})), "succeeded", &[]);
        assert_has(&client.call(tool, json!({"wait_for_prev": true})), "not_run", &["Unknown argument"]);
    }
}

#[test]
fn the_start_of_the_instructions_stands_alone() {
    let start = sbt_mcp::tools::catalog::INSTRUCTIONS[..250].rsplit_once(". ").unwrap().0;
    assert!(["`sbt`", "`status`", "`problems`", "`running`", "`sbt_output`"].iter().all(|name| start.contains(name)));
}

#[test]
fn a_result_fits_what_its_host_passes_on() {
    let sbt =
        StandIn::start("1.13.0", |peer, _| peer.start().print(&"[error] a \"quoted\" line\n".repeat(3000)).end(false));
    for (host, flags, error_bytes, page_bytes) in [
        ("claude-code", &[][..], 9_900, 40_000),
        ("gemini-cli-mcp-client", &[], 19_000, 39_000),
        ("copilot-cli", &[], 20_000, 20_000),
        ("copilot-cli", &["--max-output=30000"], 30_000, 30_000),
    ] {
        let mut client = client(&sbt.build, flags);
        client.request("initialize", json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": host}}));
        for (tool, arguments, bytes) in [
            ("sbt", json!({"command": "run", "tail_lines": 0}), error_bytes),
            ("sbt_output", json!({"from_line": 1, "tail_lines": 0}), page_bytes),
        ] {
            let result = &client.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"];
            let text = result["content"][0]["text"].as_str().unwrap();
            assert!(
                (bytes - 1000..=bytes).contains(&text.len()) && text.contains("`from_line`"),
                "{host}: {}",
                text.len()
            );
            assert_eq!(result["isError"], tool == "sbt");
            let is_once = result["structuredContent"] == json!({"status": "failed"});
            assert_eq!(is_once, tool == "sbt" && host.starts_with("gemini"));
        }
    }
}

/// A client whose host has given up on a command after `limit`, and an sbt on which that command goes on.
fn after_a_hosts_timeout(flags: &[&str], limit: Duration) -> (Client, StandIn) {
    let sbt =
        StandIn::start("1.13.0", |peer, _| peer.start().print("working\n").expect("sbt/cancelRequest").end(false));
    let mut client = client(&sbt.build, flags);
    let id = client.begin_call("sbt", json!({"command": "test"}));
    assert_has(&client.call("sbt_output", json!({"wait_for": "working"})), "running", &[]);
    thread::sleep(limit);
    client.notify("notifications/cancelled", json!({"requestId": id, "reason": "McpError: Request timed out"}));
    (client, sbt)
}

#[test]
fn a_hosts_time_limit_ends_only_the_waiting_and_later_calls_answer_sooner() {
    // Each row: the flags, the host's limit, the most seconds that the next call asks to wait, and how long it does.
    let rows = [(&[][..], 10, 40, 8.0..30.0), (&["--reply-within=3600"], 10, 12, 12.0..40.0), (&[], 0, 3, 3.0..40.0)];
    thread::scope(|scope| {
        for (flags, limit, wait, expected) in rows {
            scope.spawn(move || {
                let (mut client, sbt) = after_a_hosts_timeout(flags, Duration::from_secs(limit));
                let began = Instant::now();
                assert_has(&client.call("sbt_output", json!({"wait": wait})), "running", &[]);
                let seconds = began.elapsed().as_secs_f64();
                assert!(expected.contains(&seconds), "{seconds} s with {flags:?}, after a limit of {limit} s");
                assert!(sbt.received("sbt/cancelRequest").is_empty());
                drop(client);
            });
        }
    });
}

#[test]
fn a_cancel_after_the_answer_leaves_the_run_alone() {
    let sbt =
        StandIn::start("1.13.0", |peer, _| peer.start().print("working\n").expect("sbt/cancelRequest").end(false));
    let mut client = sbt.client();
    let id = client.begin_call("sbt", json!({"command": "test", "wait_for": "working"}));
    assert_has(&client.result(id), "running", &[]);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    assert_has(&client.call("sbt_output", json!({"wait": 1})), "running", &[]);
    assert!(sbt.received("sbt/cancelRequest").is_empty());
}

const ERROR: u8 = 1;
const WARNING: u8 = 2;

fn diagnose(peer: &mut Peer, file: &str, severity: u8, message: &str) {
    let start = json!({"line": 0, "character": 0});
    let diagnostic = json!({"range": {"start": start, "end": start}, "severity": severity, "message": message});
    let document = json!({"uri": format!("file:///src/{file}.scala")});
    peer.notify("build/publishDiagnostics", json!({"textDocument": document, "diagnostics": [diagnostic]}));
}

#[test]
fn a_wait_says_only_what_is_new_and_the_last_reply_is_whole() {
    let (gate, opened) = mpsc::channel();
    let opened = Mutex::new(opened);
    let sbt = StandIn::start("1.13.0", move |peer, _| {
        peer.start();
        for name in ["First", "Second"] {
            diagnose(peer, name, ERROR, &format!("no {name}"));
            peer.print(&format!("{name} begins\n{name} goes on\n{name} is done\n"));
            opened.lock().unwrap().recv_timeout(SOON).unwrap();
        }
        peer.end(false);
    });
    let mut client = sbt.client();
    let places = |result: &Value| problems(result).iter().map(|problem| problem["at"].clone()).collect::<Vec<_>>();

    let first = client.call("sbt", json!({"command": format!("say {}", "long ".repeat(60)), "wait_for": "First is"}));
    assert_has(&first, "running", &["First is done"]);
    assert_eq!(places(&first), ["/src/First.scala:1:1"]);
    for _ in 0..2 {
        let idle = client.call("sbt_output", json!({"wait": 0}));
        assert!(idle.to_string().len() < 400 && !mentions(&idle, "First"), "{idle}");
        assert_has(&idle, "running", &["sbt_output"]);
        assert_eq!(idle["lines"], json!({"shown": 0, "total": 3}));
    }
    let asked_for = client.call("sbt_output", json!({"wait": 0, "tail_lines": 1}));
    assert_eq!((output_lines(&asked_for), places(&asked_for)), (vec!["First is done"], places(&first)));

    gate.send(()).unwrap();
    let second = client.call("sbt_output", json!({"wait_for": "Second is"}));
    assert!(output_lines(&second).len() == 3 && !mentions(&second, "First"), "{second}");
    assert_eq!(places(&second), ["/src/Second.scala:1:1"]);

    gate.send(()).unwrap();
    let last = wait_for_end(&mut client);
    assert_eq!((output_lines(&last).len(), &last["command"]), (6, &first["command"]));
    assert_eq!(places(&last), ["/src/First.scala:1:1", "/src/Second.scala:1:1"]);
}

#[test]
fn the_note_on_what_did_not_fit_says_when_it_is_only_warnings() {
    let sbt = StandIn::start("1.13.0", |peer, line| {
        let severity = if line.contains("warn") { WARNING } else { ERROR };
        peer.start();
        for letter in 'a'..='z' {
            diagnose(peer, "A", severity, &letter.to_string().repeat(300));
        }
        peer.end(severity == WARNING);
    });
    let mut client = sbt.client();
    assert_has(&client.sbt("warn"), "succeeded", &["more warnings did not fit"]);
    assert_has(&client.sbt("fail"), "failed", &["more problems did not fit"]);
}
