//! What the test doubles share: a small correct server, and the faults that `saboteur` plants.

pub mod sabotage;
pub mod server;

use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";
pub const LATEST_LEGACY: &str = "2025-11-25";
pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

/// Whether a request describes itself in `_meta`.
pub fn is_modern(request: &Value) -> bool {
    request["params"]["_meta"].get(PROTOCOL_VERSION).is_some()
}

pub fn response(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn error(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

/// The result of a tool that worked.
pub fn text(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}]})
}

/// The result of a tool that failed.
pub fn failure(message: impl Into<String>) -> Value {
    let mut result = text(message);
    result["isError"] = true.into();
    result
}

/// The result of a tool with structured output.
pub fn structured(value: Value) -> Value {
    let mut result = text(value.to_string());
    result["structuredContent"] = value;
    result
}

/// Takes a member out of an object, if both exist.
pub fn remove(object: &mut Value, key: &str) {
    if let Some(object) = object.as_object_mut() {
        object.remove(key);
    }
}

/// Adds what 2026-07-28 wants of a result, and keeps what is there.
pub fn modernize(result: &mut Value, method: &str, server: &str) {
    let Some(members) = result.as_object_mut() else {
        return;
    };
    let complete = *members.entry("resultType").or_insert("complete".into()) == "complete";
    let cached =
        method.ends_with("/list") || ["server/discover", "resources/read"].contains(&method);
    if complete && cached {
        members.entry("ttlMs").or_insert(0.into());
        members.entry("cacheScope").or_insert("private".into());
    }
    if let Some(meta) = members.entry("_meta").or_insert(json!({})).as_object_mut() {
        meta.entry(SERVER_INFO)
            .or_insert(json!({"name": server, "version": "1.0.0"}));
    }
}
