//! Records the traffic with a real sbt, validates it against the schemas, and pins it.

use std::{
    collections::{BTreeSet, HashMap},
    io::{BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, LazyLock, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

/// Each message, and whether we sent it.
type Tape = Arc<Mutex<Vec<(bool, Value)>>>;

pub static SBT: LazyLock<Schema> = LazyLock::new(|| Schema::new(include_str!("../../schema/sbt/messages.json")));
pub static MCP: LazyLock<Schema> = LazyLock::new(|| Schema::new(include_str!("../../schema/mcp/messages.json")));

#[test]
fn real_traffic_fits_the_schemas() {
    let served = shared();
    let port_file = served.build.read("project/target/active.json");
    assert!(SBT.part(&json!({"$ref": "#/$defs/PortFile"})).is_valid(&serde_json::from_str(&port_file).unwrap()));
    let tape = record(&served, &port_file);
    served.build.write("empty/Bad.scala", "object Bad { val n: Int = \"one\" }\n");
    let mut client = served.client();
    for command in ["empty/compile", "confirm", "core/testOnly Nope", "reload", "nothing"] {
        client.sbt(command);
    }
    drop(client);
    let mut client = served.client();
    let mut scene = |status: &str, arguments: Value| {
        let earlier = tape.lock().unwrap().len();
        assert_has(&client.complete(arguments), status, &[]);
        tape.lock().unwrap()[earlier..].to_vec()
    };
    let plain = scene("failed", json!({"command": "chatty; project /; nothingg"}));
    let reload = scene("succeeded", json!({"command": "reload; nothing"}));
    let cancel = scene("timed_out", json!({"command": "nap n 600000", "timeout": 1}));
    let input = scene("failed", json!({"command": "confirm"}));
    served.build.remove("empty/Bad.scala");
    served.build.write("project/target/active.json", port_file);

    let tape = tape.lock().unwrap().clone();
    for (_, message) in &tape {
        SBT.assert_message(message);
        let request = tape.iter().find(|(_, other)| other["id"] == message["id"] && other["method"].is_string());
        if let Some((_, request)) = request {
            SBT.assert_result(request, message);
        }
    }
    for method in [
        "build/publishDiagnostics",
        "build/taskFinish",
        "sbt/systemErr",
        "sbt/systemIn",
        "sbt/cancelRequest",
        "sbt/completion",
    ] {
        assert!(tape.iter().any(|(_, message)| message["method"] == method), "no {method} was recorded");
    }
    insta::assert_snapshot!("terminal", terminal_exchanges(&tape));
    insta::assert_snapshot!("to_sbt", readable(&plain, true));
    insta::assert_snapshot!("from_sbt", readable(&plain, false));
    for (name, scene) in [("reload", reload), ("cancel", cancel), ("input", input)] {
        insta::assert_snapshot!(name, readable(&scene, true));
    }
}

/// One wire's schema, compiled.
pub struct Schema {
    source: Value,
    message: jsonschema::Validator,
    results: HashMap<String, jsonschema::Validator>,
}

impl Schema {
    fn new(text: &str) -> Self {
        let source: Value = serde_json::from_str(text).unwrap();
        let mut schema = Self { message: jsonschema::validator_for(&source).unwrap(), source, results: HashMap::new() };
        for pair in schema.source["allOf"].as_array().unwrap().iter().filter(|pair| pair["x-result"].is_object()) {
            let method = pair["if"]["properties"]["method"]["const"].as_str().unwrap();
            schema.results.insert(method.into(), schema.part(&pair["x-result"]));
        }
        schema
    }

    fn part(&self, reference: &Value) -> jsonschema::Validator {
        jsonschema::validator_for(&json!({"allOf": [reference], "$defs": self.source["$defs"]})).unwrap()
    }

    #[track_caller]
    pub fn assert_message(&self, message: &Value) {
        self.message.validate(message).unwrap_or_else(|fault| panic!("{fault} in {message}"));
    }

    /// If `response` has a result, it has the type that the request's method promises.
    #[track_caller]
    pub fn assert_result(&self, request: &Value, response: &Value) {
        let validator = request["method"].as_str().and_then(|method| self.results.get(method));
        if let Some((validator, result)) = validator.zip(response.get("result")) {
            validator.validate(result).unwrap_or_else(|fault| panic!("{fault} in {response}"));
        }
    }
}

/// Points `active.json` at a proxy to the real server.
fn record(served: &Served, port_file: &str) -> Tape {
    let uri = serde_json::from_str::<Value>(port_file).unwrap()["uri"].as_str().unwrap().replace("local://", "");
    let socket = served.build.root.with_file_name("proxy");
    let listener = UnixListener::bind(&socket).unwrap();
    let tape = Tape::default();
    served
        .build
        .write("project/target/active.json", json!({"uri": format!("local://{}", socket.display())}).to_string());
    let shared_tape = tape.clone();
    thread::spawn(move || {
        for ours in listener.incoming().flatten() {
            let theirs = UnixStream::connect(&uri).unwrap();
            for (from, mut to, sent) in
                [(ours.try_clone().unwrap(), theirs.try_clone().unwrap(), true), (theirs, ours, false)]
            {
                let tape = shared_tape.clone();
                let mut from = BufReader::new(from);
                thread::spawn(move || {
                    while let Some(message) = read_frame(&mut from) {
                        tape.lock().unwrap().push((sent, message.clone()));
                        let _ = to.write_all(&frame(&message));
                    }
                    to.shutdown(Shutdown::Write)
                });
            }
        }
    });
    tape
}

pub fn frame(message: &Value) -> Vec<u8> {
    let body = message.to_string();
    format!("Content-Length: {}\r\nContent-Type: application/vscode-jsonrpc; charset=utf-8\r\n\r\n{body}", body.len())
        .into()
}

pub fn read_frame(stream: &mut impl BufRead) -> Option<Value> {
    let headers: Vec<_> = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?;
    serde_json::from_reader(stream.take(length)).ok()
}

/// One direction, a message a line, without what differs from run to run: ids, paths, and where console text is cut.
fn readable(tape: &[(bool, Value)], sent: bool) -> String {
    let mut messages: Vec<Value> = Vec::new();
    for mut message in tape.iter().filter(|(ours, _)| *ours == sent).map(|(_, message)| message.clone()) {
        let is_ours = message["id"].as_str().is_none_or(|id| id.starts_with("sbtMcp"));
        // `terminal_exchanges` pins sbt's requests. Its goodbye belongs to the client before.
        if !is_ours || message["method"] == "shutdown" {
            continue;
        }
        for (pointer, text) in [("/id", "ID"), ("/result/execId", "ID"), ("/result/channelName", "network-1")] {
            message.pointer_mut(pointer).into_iter().for_each(|field| *field = text.into());
        }
        if message["result"]["contentType"] == "java.io.File" {
            message["result"]["value"] = "file:///build".into();
        }
        if let Some(bytes) = message["params"].as_array() {
            let mut text =
                String::from_utf8_lossy(&bytes.iter().map(|b| b.as_i64().unwrap() as u8).collect::<Vec<_>>())
                    .into_owned();
            if let Some(last) = messages.pop_if(|last| last["method"] == message["method"]) {
                text.insert_str(0, last["params"].as_str().unwrap());
            }
            message["params"] = text.replace("\x1b[0J", "").split(" (in build ").next().unwrap().into();
        }
        // A cancel is repeated until the command ends.
        if message["method"] != "sbt/cancelRequest" || !messages.contains(&message) {
            messages.push(message);
        }
    }
    messages.iter().map(|message| format!("{message}\n")).collect()
}

/// Each different request of sbt's with our answer, sorted, because they come on a timer.
fn terminal_exchanges(tape: &[(bool, Value)]) -> String {
    let mut exchanges = BTreeSet::new();
    for (_, answer) in tape.iter().filter(|(ours, message)| *ours && message["method"].is_null()) {
        let (_, request) = tape.iter().find(|(ours, request)| !ours && request["id"] == answer["id"]).unwrap();
        let [request, answer] = [request, answer].map(|message| {
            let mut message = message.clone();
            message["id"] = "ID".into();
            message
        });
        exchanges.insert(format!("{request}\n{answer}\n"));
    }
    // One request may go unanswered as a connection closes, but not every one of its kind.
    for (_, request) in tape.iter().filter(|(ours, message)| !ours && !message["id"].is_null()) {
        let is_answered = |method: &str| exchanges.iter().any(|exchange| exchange.contains(method));
        assert!(request["method"].as_str().is_none_or(is_answered), "no answer to {request}");
    }
    exchanges.into_iter().collect()
}
