//! Records the traffic with a real sbt, validates it against `schema/sbt`, and pins it.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::support::*;

/// Each message, and whether we sent it.
type Tape = Arc<Mutex<Vec<(bool, Value)>>>;

#[test]
fn real_traffic_fits_the_schemas() {
    let served = shared();
    let port_file = served.build.read("project/target/active.json");
    assert_valid("PortFile", &serde_json::from_str(&port_file).unwrap());
    let tape = record(&served, &port_file);
    served.build.write("empty/Bad.scala", "object Bad { val n: Int = \"one\" }\n");
    let mut client = served.client();
    for command in ["reload", "empty/compile", "ask", "confirm", "core/testOnly Nope"] {
        client.sbt(command);
    }
    drop(client);
    let earlier = tape.lock().unwrap().len();
    let mut client = served.client();
    assert_has(&client.sbt("chatty; project /; nothingg"), "failed", &[]);
    let tape = tape.lock().unwrap().clone();
    served.build.remove("empty/Bad.scala");
    served.build.write("project/target/active.json", port_file);

    for (_, message) in &tape {
        assert_valid("", message);
        let request = tape.iter().find(|(_, other)| other["id"] == message["id"] && other["method"].is_string());
        let result_type = match request.and_then(|(_, request)| request["method"].as_str()) {
            Some("sbt/exec" | "sbt/cancelRequest") => "ExecStatus",
            Some("sbt/setting") => "SettingResult",
            Some("sbt/completion") => "CompletionResult",
            Some("sbt/terminalPropertiesQuery") => "TerminalProperties",
            Some("sbt/terminalCapabilities") => "TerminalCapabilities",
            _ => continue,
        };
        message.get("result").inspect(|result| assert_valid(result_type, result));
    }
    for method in ["build/publishDiagnostics", "sbt/systemErr", "sbt/systemIn", "sbt/cancelRequest", "sbt/completion"] {
        assert!(tape.iter().any(|(_, message)| message["method"] == method), "no {method} was recorded");
    }
    // The pinned conversation is that of the example's version.
    if std::env::var_os("SBT_MCP_TEST_VERSION").is_none() {
        insta::assert_snapshot!("to_sbt", readable(&tape[earlier..], true));
        insta::assert_snapshot!("from_sbt", readable(&tape[earlier..], false));
    }
}

/// Against one definition of `schema/sbt/messages.json`, or with no name against its root.
pub fn assert_valid(definition: &str, value: &Value) {
    static VALIDATORS: Mutex<Vec<(String, jsonschema::Validator)>> = Mutex::new(Vec::new());
    let mut validators = VALIDATORS.lock().unwrap();
    if !validators.iter().any(|(name, _)| name == definition) {
        let mut schema: Value = serde_json::from_str(include_str!("../../schema/sbt/messages.json")).unwrap();
        if !definition.is_empty() {
            schema["allOf"] = json!([{"$ref": format!("#/$defs/{definition}")}]);
        }
        validators.push((definition.into(), jsonschema::validator_for(&schema).unwrap()));
    }
    let fault =
        validators.iter().find(|(name, _)| name == definition).unwrap().1.validate(value).err().map(|e| e.to_string());
    drop(validators);
    assert_eq!(fault, None, "{value}");
}

/// Points `active.json` at a proxy to the real server.
fn record(served: &Served, port_file: &str) -> Tape {
    let uri = serde_json::from_str::<Value>(port_file).unwrap()["uri"].as_str().unwrap().replace("local://", "");
    let socket = served.build.root.with_file_name("proxy");
    let (listener, tape) = (UnixListener::bind(&socket).unwrap(), Tape::default());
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
                let (tape, mut from) = (shared_tape.clone(), BufReader::new(from));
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
        // sbt's terminal requests come on a timer, and its goodbye belongs to the client before.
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
        messages.push(message);
    }
    messages.iter().map(|message| format!("{message}\n")).collect()
}
