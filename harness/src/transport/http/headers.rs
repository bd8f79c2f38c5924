//! MCP's headers, and the parts of a modern request that they mirror.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::protocol::{self, meta};

pub(crate) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");
pub(crate) const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");

/// An argument whose schema has `x-mcp-header`.
#[derive(Clone, Debug)]
pub(crate) struct Mirrored {
    pub(crate) header: HeaderName,
    /// The property names that lead to it.
    pub(crate) path: Vec<String>,
    pub(crate) schema: Value,
}

impl Mirrored {
    pub(crate) fn of(tool: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        collect(&tool["inputSchema"], &mut Vec::new(), &mut found);
        found
    }
}

fn collect(schema: &Value, path: &mut Vec<String>, found: &mut Vec<Mirrored>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name.clone());
        let suffix = property["x-mcp-header"].as_str().filter(|s| !s.is_empty());
        if let Some(Ok(header)) = suffix.map(|suffix| format!("mcp-param-{suffix}").parse()) {
            found.push(Mirrored {
                header,
                path: path.clone(),
                schema: property.clone(),
            });
        }
        collect(property, path, found);
        path.pop();
    }
}

/// The mirrored arguments of each listed tool that has some.
#[derive(Default)]
pub(crate) struct Mirrors(HashMap<String, Vec<Mirrored>>);

impl Mirrors {
    pub(crate) fn learn(&mut self, tools: &[Value]) {
        for tool in tools {
            let name = tool["name"].as_str().unwrap_or_default();
            match Mirrored::of(tool) {
                mirrored if mirrored.is_empty() => self.0.remove(name),
                mirrored => self.0.insert(name.to_owned(), mirrored),
            };
        }
    }

    /// The headers that go with a modern request.
    pub(crate) fn headers(&self, request: &Value) -> HeaderMap {
        let params = &request["params"];
        let method = protocol::method(request);
        let name = match method {
            "tools/call" | "prompts/get" => &params["name"],
            "resources/read" => &params["uri"],
            "tasks/get" | "tasks/update" | "tasks/cancel" => &params["taskId"],
            _ => &Value::Null,
        };
        let tool = name.as_str().filter(|_| method == "tools/call");
        let mirrored = tool.and_then(|tool| self.0.get(tool)).into_iter().flatten();
        let arguments = mirrored.map(|Mirrored { header, path, .. }| {
            let value = path.iter().fold(&params["arguments"], |at, key| &at[key]);
            (header.clone(), value)
        });
        let standard = [
            (VERSION, &params["_meta"][meta::PROTOCOL_VERSION]),
            (METHOD, &request["method"]),
            (NAME, name),
        ];
        let fields = standard.into_iter().chain(arguments);
        fields
            .filter_map(|(header, value)| Some((header, encode(value)?)))
            .collect()
    }
}

/// `None` for a value that no header mirrors: null, an array or an object.
pub(crate) fn encode(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::String(text) => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)),
        // Rust prints the float 7.0 as 7, which is how an integer is mirrored.
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return None,
    };
    text.parse().ok()
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with("=?base64?") && text.ends_with("?="))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_encoded_as_in_the_specification() {
        for (value, expected) in [
            (json!("us-west1"), "us-west1"),
            (json!("Hello, 世界"), "=?base64?SGVsbG8sIOS4lueVjA==?="),
            (json!(" padded "), "=?base64?IHBhZGRlZCA=?="),
            (json!("line1\nline2"), "=?base64?bGluZTEKbGluZTI=?="),
            (
                json!("=?base64?literal?="),
                "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=",
            ),
            (json!(-7), "-7"),
            (json!(7.0), "7"),
            (json!(false), "false"),
        ] {
            assert_eq!(encode(&value).unwrap(), expected);
        }
    }

    #[test]
    fn nested_arguments_are_mirrored_unless_null_or_absent() {
        let marked = |name| json!({"type": "string", "x-mcp-header": name});
        let mut mirrors = Mirrors::default();
        mirrors.learn(&[json!({"name": "run", "inputSchema": {"properties": {
            "at": {"properties": {"region": marked("Region")}},
            "null": marked("Null"), "absent": marked("Absent"), "illegal": marked("a b"),
        }}})]);
        let arguments = json!({"at": {"region": "eu"}, "null": null, "illegal": "x"});
        let call =
            json!({"method": "tools/call", "params": {"name": "run", "arguments": arguments}});
        let headers = mirrors.headers(&call);
        assert_eq!(headers["mcp-param-region"], "eu");
        assert_eq!(headers[NAME], "run");
        assert_eq!(headers.len(), 3);
    }
}
