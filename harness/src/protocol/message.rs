//! JSON-RPC messages as plain values: ids, error codes, `_meta` keys and short descriptions.

use serde_json::Value;

use crate::text::clip;

pub(crate) mod code {
    pub(crate) const PARSE_ERROR: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL_ERROR: i64 = -32603;
    pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
    pub(crate) const HEADER_MISMATCH: i64 = -32020;
    pub(crate) const MISSING_CAPABILITY: i64 = -32021;
    pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;
    pub(crate) const URL_ELICITATION_REQUIRED: i64 = -32042;
}

pub(crate) mod meta {
    pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
}

/// A request id or a progress token. `7` and `"7"` differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Id {
    Number(i64),
    Text(String),
}

impl Id {
    /// `None` for anything but a string or a whole number.
    pub(crate) fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Text(text.clone())),
            Value::Number(number) => {
                let whole = || {
                    number
                        .as_f64()
                        .filter(|n| n.fract() == 0.0)
                        .map(|n| n as i64)
                };
                number.as_i64().or_else(whole).map(Self::Number)
            }
            _ => None,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Number(number) => Value::from(*number),
            Self::Text(text) => Value::from(text.as_str()),
        }
    }
}

/// The method of a request or notification, or `""`.
pub(crate) fn method(message: &Value) -> &str {
    message["method"].as_str().unwrap_or_default()
}

/// What a request is about, as the subject of a finding: `tool add`, `prompt greet`, `tools/list`.
pub(crate) fn subject(request: &Value) -> String {
    let params = &request["params"];
    match (
        method(request),
        params["name"].as_str(),
        params["uri"].as_str(),
    ) {
        ("tools/call", Some(name), _) => format!("tool {}", clip(name, 130)),
        ("prompts/get", Some(name), _) => format!("prompt {}", clip(name, 130)),
        ("resources/read", _, Some(uri)) => format!("resource {}", clip(uri, 130)),
        (method, ..) => method.to_owned(),
    }
}

/// A request on one line, without its plumbing: `tools/call add {"a":1,"b":2}`.
pub(crate) fn describe(request: &Value) -> String {
    let mut words = vec![method(request).to_owned()];
    let mut params = request["params"].as_object().cloned().unwrap_or_default();
    params.remove("_meta");
    for key in ["name", "uri"] {
        if let Some(Value::String(name)) = params.get(key) {
            words.push(name.clone());
            params.remove(key);
        }
    }
    if method(request) == "initialize" {
        words.extend(
            request["params"]["protocolVersion"]
                .as_str()
                .map(str::to_owned),
        );
    } else if let Some(arguments) = params.get("arguments") {
        words.push(arguments.to_string());
    } else if !params.is_empty() {
        words.push(Value::Object(params).to_string());
    }
    clip(&words.join(" "), 300).into_owned()
}

/// The text blocks of a tool, resource or prompt result, one per line.
pub(crate) fn result_text(result: &Value) -> String {
    let items = |key| result[key].as_array().into_iter().flatten();
    let blocks = items("content")
        .chain(items("contents"))
        .chain(items("messages").map(|message| &message["content"]));
    let texts: Vec<&str> = blocks
        .filter_map(|block| {
            block["text"]
                .as_str()
                .or(block["resource"]["text"].as_str())
        })
        .collect();
    texts.join("\n")
}

/// JSON on one line that a terminal shows as it is, so that it can be pasted back.
pub(crate) fn printable_json(value: &Value) -> String {
    let mut printable = String::new();
    for c in value.to_string().chars() {
        if c.is_control() || crate::text::is_invisible(c) {
            printable.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            printable.push(c);
        }
    }
    printable
}
