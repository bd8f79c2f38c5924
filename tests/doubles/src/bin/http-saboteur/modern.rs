//! Streamable HTTP as of 2026-07-28.

use std::io;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::exchange::{Exchange, event};
use crate::{SERVER, answers, has};

/// The id of the one `subscriptions/listen` that is served.
static SUBSCRIPTION: OnceLock<Value> = OnceLock::new();

pub fn serve(exchange: &mut Exchange) -> io::Result<()> {
    if exchange.method != "POST" {
        return exchange.status(if has("get-404") { 404 } else { 405 });
    }
    let has_legacy_header = exchange
        .header("mcp-session-id")
        .or(exchange.header("last-event-id"));
    if has("minds-legacy-headers") && has_legacy_header.is_some() {
        return exchange.status(404);
    }
    if has("changes-on-calls") && exchange.calls("subscriptions/listen") {
        let id = SUBSCRIPTION.get_or_init(|| exchange.message["id"].clone());
        let honoured = json!({"notifications": {"toolsListChanged": true}});
        exchange.begin_stream(&subscribed(
            "notifications/subscriptions/acknowledged",
            id,
            honoured,
        ))?;
        return exchange.hold();
    }
    let Some(mut answer) = SERVER.answer(&exchange.message) else {
        return exchange.status(202);
    };
    if let Some(header) = mismatch(exchange).filter(|_| doubles::is_modern(&exchange.message)) {
        answer = doubles::error(
            &answer["id"],
            -32020,
            &format!("{header} does not match the body"),
        );
    }
    let lacks_meta = !exchange.message["params"]["_meta"][doubles::CLIENT_CAPABILITIES].is_object();
    let status = match answer["error"]["code"].as_i64() {
        Some(-32601 | -32602 | -32022) if has("errors-200") => 200,
        Some(-32601) => 404,
        Some(-32022..=-32020 | -32600) => 400,
        Some(-32602) if lacks_meta => 400,
        _ => 200,
    };
    if let Some(spoilt) = answers::spoil(exchange, &answer) {
        return spoilt;
    }
    if status != 200 || has("json") {
        return exchange.json(status, &answer);
    }
    if !has("buffered") {
        exchange.set("X-Accel-Buffering", "no");
    }
    let mut events = event(&answer);
    if exchange.calls("tools/call")
        && let Some(id) = SUBSCRIPTION.get()
    {
        events.insert_str(
            0,
            &subscribed("notifications/tools/list_changed", id, json!({})),
        );
    }
    answers::stream(exchange, &events)
}

fn subscribed(method: &str, id: &Value, mut params: Value) -> String {
    params["_meta"] = json!({doubles::SUBSCRIPTION_ID: id});
    event(&doubles::notification(method, params))
}

/// The first header that does not mirror the body.
fn mismatch(exchange: &Exchange) -> Option<&'static str> {
    let (message, params) = (&exchange.message, &exchange.message["params"]);
    let mut mirrors = vec![
        (
            "mcp-protocol-version",
            &params["_meta"][doubles::PROTOCOL_VERSION],
        ),
        ("mcp-method", &message["method"]),
    ];
    if exchange.calls("tools/call") {
        mirrors.push(("mcp-name", &params["name"]));
    }
    if exchange.calls("tools/call") && params["name"] == "echo" {
        mirrors.push(("mcp-param-region", &params["arguments"]["region"]));
        mirrors.push(("mcp-param-count", &params["arguments"]["count"]));
    }
    let wrong = mirrors.into_iter().find(|(name, value)| {
        let is_lower_case = exchange.headers.iter().any(|(written, _)| written == name);
        let header = exchange
            .header(name)
            .filter(|_| is_lower_case || !has("case-sensitive"));
        let is_excused = has(&format!(
            "{}-{name}",
            if header.is_some() { "any" } else { "optional" }
        ));
        !is_excused && !agrees(header, value)
    });
    wrong.map(|(name, _)| name)
}

fn agrees(header: Option<&str>, value: &Value) -> bool {
    let Some(header) = header else {
        let is_mirrored = value.is_string() || value.is_number() || value.is_boolean();
        return !is_mirrored && !has("demands-absent-argument");
    };
    let wrapped = header
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="));
    let decoded = match wrapped.filter(|_| !has("no-base64")) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap_or_default(),
        None if header.is_ascii() || has("raw-bytes") => header.into(),
        None => return false,
    };
    match value {
        Value::String(text) => decoded == text.as_bytes(),
        Value::Number(number) if !has("numbers-as-text") => header.parse().ok() == number.as_f64(),
        other => decoded == other.to_string().as_bytes(),
    }
}
