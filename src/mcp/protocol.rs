//! What each MCP message asks of us, in both eras of the protocol. No I/O.
//!
//! In the older era `initialize` settles the version. In the newer one each request names its own in `_meta`.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::stdio::MAX_LINE_BYTES;
use crate::{
    hosts::Limits,
    log::clip,
    tools::{self, catalog},
    wire::{
        Method,
        mcp::{method::*, *},
        tool::RunResult,
    },
};

const NEWER_VERSION: &str = "2026-07-28";
/// Newest first.
const OLDER_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const FIRST_STRUCTURED_VERSION: &str = "2025-06-18";
const LIST_TTL_MS: u64 = 3_600_000;
/// A batch is answered all at once, so its answers have to fit in memory together.
const MAX_BATCH: usize = 100;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;
const UNSUPPORTED_VERSION: i64 = -32022;

/// What `initialize` settled.
#[derive(Default)]
pub struct Protocol {
    version: Option<String>,
    client: Option<Implementation>,
}

pub enum Directive {
    Respond(Response),
    Call(ToolCall),
    Cancel(Id, Cancel),
}

/// Why the host wants no answer to a call.
pub enum Cancel {
    /// Somebody stopped it.
    Stop,
    /// The host's own time limit ran out, which is no reason to lose the work.
    TimedOut,
}

pub struct ToolCall {
    pub id: Id,
    pub name: String,
    pub arguments: Value,
    pub limits: Limits,
    progress_token: Option<Id>,
    era: Era,
}

#[derive(Clone, Copy, PartialEq)]
enum Era {
    Newer,
    Older,
    /// Before structured output.
    TextOnly,
}

pub fn parse_line(line: &[u8]) -> Result<Value, Box<Response>> {
    let fault = match serde_json::from_slice(line) {
        _ if line.len() > MAX_LINE_BYTES => {
            error(INVALID_REQUEST, format!("A message may have {MAX_LINE_BYTES} bytes at most"))
        }
        Ok(Value::Array(batch)) if batch.len() > MAX_BATCH => {
            error(INVALID_REQUEST, format!("A batch may have {MAX_BATCH} messages at most. Send several"))
        }
        Ok(message) => return Ok(message),
        Err(cause) => error(PARSE_ERROR, format!("Not JSON: {cause}")),
    };
    Err(failure(None, fault).into())
}

impl Protocol {
    /// `None` for a message that needs nothing done.
    pub fn handle(&mut self, message: Value) -> Option<Directive> {
        let has = |field| message.get(field).is_some();
        if !has("method") && (has("result") || has("error")) {
            return None;
        }
        let has_id = has("id");
        let id = serde_json::from_value::<Id>(message["id"].clone()).ok();
        let mut fields = to_object(message);
        // Some hosts send `"params": null` for none.
        fields.retain(|_, value| !value.is_null());
        let request = serde_json::from_value::<Request>(fields.into()).ok();
        let Some(request) = request.filter(|request| request.jsonrpc == "2.0" && has_id == id.is_some()) else {
            let why = "A request needs \"jsonrpc\": \"2.0\", a method, an id that is a string or an integer, and an object as params";
            return Some(Directive::Respond(failure(id, error(INVALID_REQUEST, why.into()))));
        };
        match id {
            Some(id) => {
                Some(self.on_request(id.clone(), request).unwrap_or_else(|e| Directive::Respond(failure(Some(id), e))))
            }
            None if request.method == Cancelled::NAME => {
                let CancelledParams { request_id, reason } = Cancelled::params(request.params.into()).ok()?;
                let reason = reason.unwrap_or_default().to_string().to_lowercase();
                let timed_out = ["timed out", "timeout", "deadline"].iter().any(|words| reason.contains(words));
                Some(Directive::Cancel(request_id, if timed_out { Cancel::TimedOut } else { Cancel::Stop }))
            }
            None => None,
        }
    }

    fn on_request(&mut self, id: Id, mut request: Request) -> Result<Directive, ResponseError> {
        let meta = request.params.remove("_meta").unwrap_or_default();
        let meta: RequestMeta = serde_json::from_value::<Option<_>>(meta).map_err(invalid_params)?.unwrap_or_default();
        let era = if request.method == Initialize::NAME { Era::Older } else { self.era(&meta)? };
        let capabilities = ServerCapabilities { tools: Map::new() };
        let instructions = catalog::INSTRUCTIONS.to_owned();
        let response = match request.method.as_str() {
            Initialize::NAME => {
                let params = Initialize::params(request.params.into()).map_err(invalid_params)?;
                let known = OLDER_VERSIONS.into_iter().find(|version| *version == params.protocol_version);
                let protocol_version = known.unwrap_or(OLDER_VERSIONS[0]).to_owned();
                *self = Self { version: Some(protocol_version.clone()), client: params.client_info };
                let result =
                    InitializeResult { protocol_version, capabilities, server_info: server_info(), instructions };
                success::<Initialize>(id, result, era)
            }
            Discover::NAME if era == Era::Newer => {
                let result = DiscoverResult {
                    supported_versions: supported_versions(),
                    capabilities,
                    instructions,
                    ttl_ms: LIST_TTL_MS,
                    cache_scope: CacheScope::Public,
                };
                success::<Discover>(id, result, era)
            }
            Discover::NAME => return Err(missing_meta("protocolVersion")),
            Ping::NAME => success::<Ping>(id, EmptyResult(Map::new()), era),
            ListTools::NAME => {
                let mut result = ListToolsResult { tools: catalog::published(), ttl_ms: None, cache_scope: None };
                match era {
                    Era::Newer => {
                        result.ttl_ms = Some(LIST_TTL_MS);
                        result.cache_scope = Some(CacheScope::Public);
                    }
                    Era::Older => {}
                    Era::TextOnly => result.tools.iter_mut().for_each(|tool| tool.output_schema.clear()),
                }
                success::<ListTools>(id, result, era)
            }
            CallTool::NAME => {
                let CallToolParams { name, arguments } =
                    CallTool::params(request.params.into()).map_err(invalid_params)?;
                // A request of the newer era stands alone, whatever an earlier `initialize` said.
                let client = if era == Era::Newer { &meta.io_modelcontextprotocol_client_info } else { &self.client };
                let (host, version) = client.as_ref().map_or(("", None), |it| (&it.name, it.version.as_deref()));
                return Ok(Directive::Call(ToolCall {
                    id,
                    name,
                    arguments: arguments.unwrap_or_default(),
                    limits: Limits::of(host, version.unwrap_or_default()),
                    progress_token: meta.progress_token,
                    era,
                }));
            }
            method => return Err(error(METHOD_NOT_FOUND, format!("Unknown method: {}", clip(method, 100)))),
        };
        Ok(Directive::Respond(response))
    }

    fn era(&self, meta: &RequestMeta) -> Result<Era, ResponseError> {
        let Some(requested) = &meta.io_modelcontextprotocol_protocol_version else {
            let is_text_only = self.version.as_deref().is_some_and(|version| version < FIRST_STRUCTURED_VERSION);
            return Ok(if is_text_only { Era::TextOnly } else { Era::Older });
        };
        if !supported_versions().contains(requested) {
            let data =
                Some(json!(UnsupportedVersion { supported: supported_versions(), requested: requested.clone() }));
            return Err(ResponseError { data, ..error(UNSUPPORTED_VERSION, "Unsupported protocol version".into()) });
        }
        let has_capabilities = meta.io_modelcontextprotocol_client_capabilities.as_ref().is_some_and(Value::is_object);
        if has_capabilities { Ok(Era::Newer) } else { Err(missing_meta("clientCapabilities")) }
    }
}

impl ToolCall {
    pub fn respond(self, result: &RunResult) -> Response {
        // To read or stop a run that failed is no error.
        let is_error = tools::is_error(result.status) && (self.name == "sbt" || result.run.is_none());
        let whole = tools::to_json(result);
        let content = vec![TextContent { type_: "text".into(), text: whole.to_string() }];
        // Were it left out, Gemini CLI would make it again from the text.
        let structured = if is_error && self.limits.doubles_errors { json!({"status": result.status}) } else { whole };
        let structured_content = (self.era != Era::TextOnly).then_some(structured);
        let result = CallToolResult { content, structured_content, is_error };
        success::<CallTool>(self.id, result, self.era)
    }

    pub fn unknown_tool(self) -> Response {
        let message = format!("Unknown tool: {}. The tools are sbt, sbt_output and sbt_cancel", clip(&self.name, 100));
        failure(Some(self.id), error(INVALID_PARAMS, message))
    }

    /// `None` unless the host asked for progress.
    pub fn progress(&self, progress: u64, message: String) -> Option<Request> {
        let params = to_object(ProgressParams { progress_token: self.progress_token.clone()?, progress, message });
        Some(Request { jsonrpc: "2.0".into(), id: None, method: Progress::NAME.into(), params })
    }
}

fn supported_versions() -> Vec<String> {
    [NEWER_VERSION].into_iter().chain(OLDER_VERSIONS).map(String::from).collect()
}

fn server_info() -> Implementation {
    Implementation { name: env!("CARGO_PKG_NAME").into(), version: Some(env!("CARGO_PKG_VERSION").into()) }
}

fn to_object(value: impl Serialize) -> Map<String, Value> {
    json!(value).as_object().cloned().unwrap_or_default()
}

fn invalid_params(cause: serde_json::Error) -> ResponseError {
    error(INVALID_PARAMS, format!("Invalid params: {}", clip(&cause.to_string(), 200)))
}

fn success<M: Method>(id: Id, result: M::Result, era: Era) -> Response {
    let mut fields = to_object(result);
    if era == Era::Newer {
        let meta = ResultMeta { io_modelcontextprotocol_server_info: server_info() };
        fields.extend(to_object(NewerResult { result_type: NewerResultResultType::Complete, meta }));
    }
    Response { jsonrpc: "2.0".into(), id: Some(id), result: Some(fields.into()), error: None }
}

fn failure(id: Option<Id>, error: ResponseError) -> Response {
    Response { jsonrpc: "2.0".into(), id, result: None, error: Some(error) }
}

fn missing_meta(field: &str) -> ResponseError {
    error(INVALID_PARAMS, format!("_meta needs io.modelcontextprotocol/{field}"))
}

fn error(code: i64, message: String) -> ResponseError {
    ResponseError { code, message, data: None }
}
