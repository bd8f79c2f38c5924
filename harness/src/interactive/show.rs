//! Lists, answers and notifications as text for people. The caller makes it safe to print.

use std::fmt::Write;

use serde_json::Value;

use crate::protocol::{self, ListKind, Surface};
use crate::text::{clip, counted};

const SUMMARY_LENGTH: usize = 100;

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `notes 1.0.0 (2026-07-28)`.
pub(super) fn identity(surface: &Surface) -> String {
    let name = surface.info["name"].as_str().unwrap_or("server");
    let named = format!("{name} {}", text(&surface.info["version"]));
    format!("{} ({})", named.trim_end(), surface.revision)
}

/// A heading, then each item's signature and the first line of its description.
pub(super) fn list(surface: &Surface, kind: ListKind) -> String {
    let mut out = counted(surface.items(kind).len(), kind.noun());
    for item in surface.items(kind) {
        let _ = write!(out, "\n  {}", signature(kind, item));
        if let Some(summary) = text(&item["description"]).trim().lines().next() {
            let short: String = summary.chars().take(SUMMARY_LENGTH).collect();
            let cut = if short.len() < summary.len() {
                "…"
            } else {
                ""
            };
            let _ = write!(out, "\n      {short}{cut}");
        }
    }
    out
}

/// `save_note title=string [tags=string[]]  (destructive)`, the required arguments first.
fn signature(kind: ListKind, item: &Value) -> String {
    let schema = input_schema(kind, item);
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut arguments: Vec<_> = properties
        .map(|(name, property)| {
            let place = items(&schema["required"]).position(|required| required == name);
            let argument = format!("{name}={}", clip(&type_name(property), 60));
            place.map_or((usize::MAX, format!(" [{argument}]")), |place| {
                (place, format!(" {argument}"))
            })
        })
        .collect();
    arguments.sort();
    let mut line = text(&item[kind.key()]).to_owned();
    line.extend(arguments.into_iter().map(|(_, argument)| argument));
    if item["annotations"]["readOnlyHint"] == true {
        line += "  (read-only)";
    } else if item["annotations"]["destructiveHint"] == true {
        line += "  (destructive)";
    }
    line
}

/// A tool's schema, or one made of a prompt's arguments, which are all strings.
pub(super) fn input_schema(kind: ListKind, item: &Value) -> Value {
    if kind != ListKind::Prompts {
        return item["inputSchema"].clone();
    }
    let arguments = || items(&item["arguments"]);
    let string = serde_json::json!({"type": "string"});
    let properties = arguments().map(|argument| (text(&argument["name"]), string.clone()));
    let required = arguments().filter(|argument| argument["required"] == true);
    serde_json::json!({
        "type": "object",
        "properties": Value::from_iter(properties),
        "required": Value::from_iter(required.map(|argument| argument["name"].clone())),
    })
}

fn type_name(schema: &Value) -> String {
    let mut names: Vec<_> = items(&schema["enum"]).map(plain).collect();
    if names.is_empty() {
        let alternatives = items(&schema["anyOf"]).chain(items(&schema["oneOf"]));
        names.extend(alternatives.map(type_name));
        names.extend(items(&schema["type"]).map(plain));
    }
    match (schema["type"].as_str(), schema["$ref"].as_str()) {
        _ if !names.is_empty() => names.join("|"),
        (Some("array"), _) => format!("{}[]", type_name(&schema["items"])),
        (Some(name), _) => name.to_owned(),
        (_, Some(reference)) => reference.rsplit('/').next().unwrap_or_default().to_owned(),
        _ => schema.get("const").map_or("any".to_owned(), plain),
    }
}

/// A string without its quotes, anything else as JSON.
pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The content of a tool, resource or prompt result. Any other is shown as JSON.
pub(super) fn result(result: &Value) -> String {
    let blocks = items(&result["content"]).chain(items(&result["contents"]));
    let mut parts: Vec<_> = blocks.map(block).collect();
    parts.extend(
        items(&result["messages"])
            .map(|message| format!("{}: {}", text(&message["role"]), block(&message["content"]))),
    );
    match result.get("structuredContent") {
        _ if !parts.is_empty() => parts.join("\n"),
        Some(structured) => format!("{structured:#}"),
        None if result["content"].is_array() => String::new(),
        None => format!("{:#}", crate::snapshot::without_plumbing(result)),
    }
}

fn block(block: &Value) -> String {
    let body = block.get("resource").unwrap_or(block);
    if let Some(text) = body["text"].as_str() {
        return text.to_owned();
    }
    let encoded = body["data"].as_str().or(body["blob"].as_str());
    let size = encoded.map(|data| counted(data.trim_end_matches('=').len() * 3 / 4, "byte"));
    let details = [&block["type"], &body["uri"], &body["mimeType"]].map(Value::as_str);
    let details: Vec<_> = details
        .into_iter()
        .chain([size.as_deref()])
        .flatten()
        .collect();
    format!("[{}]", details.join(", "))
}

/// A protocol error, on one line.
pub(super) fn error(error: &Value) -> String {
    let data = error.get("data").map(|data| format!(" {data}"));
    let (code, message) = (&error["code"], text(&error["message"]));
    format!("error {code}: {message}{}", data.unwrap_or_default())
}

/// `None` for one that only concerns the protocol.
pub(super) fn notification(message: &Value) -> Option<String> {
    let (method, params) = (protocol::method(message), &message["params"]);
    let line = match method.strip_prefix("notifications/").unwrap_or(method) {
        "subscriptions/acknowledged" => return None,
        "message" => format!("log {}: {}", text(&params["level"]), plain(&params["data"])),
        "progress" => {
            let total = params["total"].as_f64().map(|total| format!("/{total}"));
            let done = params["progress"].as_f64().unwrap_or_default();
            let note = text(&params["message"]);
            format!("progress {done}{} {note}", total.unwrap_or_default())
        }
        other => format!("{other} {}", text(&params["uri"])),
    };
    Some(clip(line.trim_end(), 2000).into_owned())
}
