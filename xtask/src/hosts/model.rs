//! A scripted model on loopback: one tool call a turn, then "DONE". It speaks the four formats that the hosts use.

use std::{
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// A tool's name, without the host's prefix, and its arguments.
pub type Call = (&'static str, Value);

pub struct Model {
    pub url: String,
    results: Arc<Mutex<Vec<String>>>,
}

impl Model {
    pub fn start(plan: Vec<Call>) -> Self {
        let server = Server::http("127.0.0.1:0").expect("a port on loopback");
        let model = Self { url: format!("http://{}", server.server_addr()), results: Arc::default() };
        let results = model.results.clone();
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let seen = tool_results(&body);
                // A side request, as for a title, offers no tools.
                let call = plan.get(seen.len()).and_then(|call| offered(&body, call, seen.len()));
                let mut results = results.lock().unwrap();
                if seen.len() >= results.len() {
                    *results = seen;
                }
                let path = request.url().split('?').next().unwrap_or_default();
                let response = match stream(path.rsplit(['/', ':']).next().unwrap_or_default(), call) {
                    Some(events) => Response::from_string(events)
                        .with_header(Header::from_bytes("content-type", "text/event-stream").unwrap()),
                    None => Response::from_string("{}").with_status_code(404),
                };
                let _ = request.respond(response);
            }
        });
        model
    }

    /// The result of each call so far, as the host worded it.
    pub fn results(&self) -> Vec<String> {
        self.results.lock().unwrap().clone()
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The call under the name that this request gives its tool.
fn offered(body: &Value, (wanted, arguments): &Call, turn: usize) -> Option<Value> {
    let groups = each(&body["tools"]).chain(each(&body["input"]).flat_map(|item| each(&item["tools"])));
    for group in groups {
        let members = each(&group["tools"]).map(|tool| (tool, &group["name"]));
        let others = each(&group["functionDeclarations"]).chain([&group["function"], group]);
        for (tool, namespace) in members.chain(others.map(|tool| (tool, &Value::Null))) {
            let name = tool["name"].as_str().or(tool["type"].as_str()).unwrap_or_default();
            let prefix = name.strip_suffix(wanted).filter(|prefix| prefix.is_empty() || prefix.contains("sbt"));
            if prefix.is_some() {
                return Some(
                    json!({"id": format!("call_{turn}"), "name": name, "namespace": namespace, "args": arguments}),
                );
            }
        }
    }
    None
}

fn tool_results(body: &Value) -> Vec<String> {
    let mut results = Vec::new();
    for message in each(&body["messages"]) {
        let parts = each(&message["content"]).filter(|part| part["type"] == "tool_result");
        results.extend(parts.chain((message["role"] == "tool").then_some(message)).map(|part| &part["content"]));
    }
    let is_output = |item: &&Value| item["type"].as_str().is_some_and(|kind| kind.ends_with("_output"));
    results.extend(each(&body["input"]).filter(is_output).map(|item| &item["output"]));
    for part in each(&body["contents"]).flat_map(|content| each(&content["parts"])) {
        let response = &part["functionResponse"]["response"];
        results.extend(response.get("output").or(response.get("error")));
    }
    let text = |result: &Value| match result.as_str() {
        Some(text) => text.to_owned(),
        None => each(result).filter_map(|part| part["text"].as_str()).collect(),
    };
    results.into_iter().map(text).collect()
}

/// One turn as server-sent events, in the format of this endpoint.
fn stream(endpoint: &str, call: Option<Value>) -> Option<String> {
    let is_call = call.is_some();
    let call = call.unwrap_or_default();
    let [id, name, args] = ["id", "name", "args"].map(|field| &call[field]);
    let either = |for_call: Value, for_text: Value| if is_call { for_call } else { for_text };
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    let events = match endpoint {
        "messages" => {
            let message = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage});
            let block = either(
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                json!({"type": "text", "text": ""}),
            );
            let delta = either(
                json!({"type": "input_json_delta", "partial_json": args.to_string()}),
                json!({"type": "text_delta", "text": "DONE"}),
            );
            let reason = if is_call { "tool_use" } else { "end_turn" };
            vec![
                json!({"type": "message_start", "message": message}),
                json!({"type": "content_block_start", "index": 0, "content_block": block}),
                json!({"type": "content_block_delta", "index": 0, "delta": delta}),
                json!({"type": "content_block_stop", "index": 0}),
                json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
                json!({"type": "message_stop"}),
            ]
        }
        "responses" => {
            let item = match name.as_str() {
                None => {
                    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "DONE"}]})
                }
                Some("tool_search") => {
                    json!({"type": "tool_search_call", "call_id": id, "execution": "client", "arguments": args})
                }
                Some(_) => json!({
                    "type": "function_call", "call_id": id, "name": name, "namespace": call["namespace"],
                    "arguments": args.to_string(),
                }),
            };
            vec![
                json!({"type": "response.created", "response": {"id": "response"}}),
                json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
                json!({"type": "response.completed", "response": {"id": "response", "usage": usage}}),
            ]
        }
        "completions" => {
            let function = json!({"name": name, "arguments": args.to_string()});
            let delta = either(
                json!({"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                json!({"role": "assistant", "content": "DONE"}),
            );
            let choice =
                json!({"index": 0, "delta": delta, "finish_reason": if is_call { "tool_calls" } else { "stop" }});
            vec![
                json!({"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": [choice]}),
            ]
        }
        "streamGenerateContent" => {
            let part = either(json!({"functionCall": {"name": name, "args": args}}), json!({"text": "DONE"}));
            vec![json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]})]
        }
        _ => return None,
    };
    let frame = |event: &Value| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
        format!("{}data: {event}\n\n", name.unwrap_or_default())
    };
    Some(events.iter().map(frame).collect::<String>() + if endpoint == "completions" { "data: [DONE]\n\n" } else { "" })
}
