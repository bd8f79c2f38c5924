//! Faults in the JSON-RPC envelope, in errors and in the JSON text itself.

use std::env;

use serde_json::{Value, json};

use super::Sabotage;
use super::script::{CALL, FAILING_CALL, log};
use crate::{LATEST_LEGACY, MODERN, error, notification, remove, response};

pub fn table() -> Vec<Sabotage> {
    [ids(), members(), errors(), spelling()]
        .into_iter()
        .flatten()
        .collect()
}

fn answering_notifications(name: &'static str, answer: Value) -> Sabotage {
    Sabotage::new(name, "jsonrpc/notification-answered").request("*", move |message, wire| {
        if message.get("id").is_none() {
            wire.send(answer.clone());
        }
    })
}

fn ids() -> Vec<Sabotage> {
    vec![
        Sabotage::new("ids-become-strings", "jsonrpc/wrong-id")
            .answer("*", |answer, _| {
                if answer["id"].is_number() {
                    answer["id"] = answer["id"].to_string().into();
                }
            })
            .without_calls()
            .says("has the id \""),
        Sabotage::new("id-zero-is-lost", "jsonrpc/wrong-id")
            .answer("*", |answer, _| {
                if answer["id"] == 0 {
                    answer["id"] = Value::Null;
                }
            })
            .without_calls()
            .says("request 0 has the id null"),
        Sabotage::new("no-id-on-results", "jsonrpc/wrong-id")
            .answer("*", |answer, _| remove(answer, "id"))
            .legacy_call()
            .says("has no id"),
        Sabotage::new("foreign-id", "jsonrpc/wrong-id")
            .answer("tools/call", |answer, _| answer["id"] = 4_000_000.into())
            .modern_call(),
        Sabotage::new("answered-twice", "jsonrpc/stray-response")
            .answer("*", |answer, wire| wire.send(answer.clone()))
            .without_calls()
            .says("answered twice"),
        Sabotage::new("answer-to-nothing", "jsonrpc/stray-response")
            .during_call([response(&json!("nobody"), json!({}))])
            .legacy_call()
            .says("\"nobody\""),
        answering_notifications(
            "error-for-notifications",
            error(&Value::Null, -32601, "Unknown"),
        )
        .without_calls(),
        answering_notifications(
            "result-for-notifications",
            json!({"jsonrpc": "2.0", "result": {}}),
        )
        .legacy_call(),
        answering_notifications(
            "id-0-for-notifications",
            error(&json!(0), -32601, "Unknown"),
        )
        .legacy_call(),
        Sabotage::new("invented-id", "jsonrpc/invented-id")
            .unparsed(|_, wire| wire.send(error(&json!("error"), -32700, "Parse error")))
            .steps(LATEST_LEGACY, &["{raw: '{oops'}", CALL]),
    ]
}

fn members() -> Vec<Sabotage> {
    let changed = "notifications/resources/list_changed";
    vec![
        Sabotage::new("no-jsonrpc", "jsonrpc/bad-version")
            .answer("*", |answer, _| remove(answer, "jsonrpc"))
            .modern_call()
            .says("`jsonrpc` is missing"),
        Sabotage::new("numeric-jsonrpc", "jsonrpc/bad-version")
            .answer("tools/call", |answer, _| answer["jsonrpc"] = json!(2.0))
            .modern_call(),
        Sabotage::new("null-error-beside-result", "jsonrpc/bad-outcome")
            .answer("*", |answer, _| answer["error"] = answer["error"].take())
            .legacy_call()
            .says("both `result` and `error`"),
        Sabotage::new("null-result", "jsonrpc/bad-outcome")
            .result("ping", |result| *result = Value::Null)
            .steps(LATEST_LEGACY, &["{request: ping}"])
            .says("`result` is null"),
        Sabotage::new("error-is-text", "jsonrpc/bad-error")
            .call_error(LATEST_LEGACY, json!("oops")),
        Sabotage::new("error-code-is-text", "jsonrpc/bad-error")
            .call_error(MODERN, json!({"code": "ENOENT", "message": "No such note"}))
            .says("`error.code` is \"ENOENT\""),
        Sabotage::new("null-params", "jsonrpc/bad-method-or-params")
            .during_call([
                notification(changed, Value::Null),
                notification("rpc.hello", json!({})),
            ])
            .legacy_call()
            .says("is null")
            .says("reserved name"),
        Sabotage::new("notification-with-id", "jsonrpc/notification-with-id")
            .during_call([json!({"jsonrpc": "2.0", "id": null, "method": changed})])
            .legacy_call(),
        Sabotage::new("answers-in-arrays", "jsonrpc/unexpected-batch")
            .answer("tools/call", |answer, _| *answer = json!([answer]))
            .legacy_call(),
        Sabotage::new("extra-member", "jsonrpc/extra-member")
            .answer("tools/call", |answer, _| answer["took"] = 3.into())
            .legacy_call(),
    ]
}

fn coded(name: &'static str, rule: &'static str, code: i64, data: Value) -> Sabotage {
    Sabotage::new(name, rule)
        .call_error(MODERN, json!({"code": code, "message": "No", "data": data}))
}

fn errors() -> Vec<Sabotage> {
    let secret = || env::var("API_KEY").unwrap_or_default();
    let key = ["-e", "API_KEY=sk-4f9c2e71b0d3"];
    vec![
        coded("json-rpc-code", "errors/reserved-code", -32500, json!({})).severity("warning"),
        coded("retired-code", "errors/reserved-code", -32042, json!({})).severity("error"),
        coded("future-code", "errors/reserved-code", -32050, json!({})).severity("error"),
        coded("legacy-code", "errors/reserved-code", -32000, json!({})).severity("note"),
        coded(
            "header-code-on-stdio",
            "errors/misused-code",
            -32020,
            json!({}),
        ),
        coded(
            "supported-version-refused",
            "errors/misused-code",
            -32022,
            json!({"supported": [MODERN]}),
        ),
        coded(
            "capabilities-as-list",
            "errors/bad-data",
            -32021,
            json!({"requiredCapabilities": ["roots"]}),
        )
        .says("error.data.requiredCapabilities: expected an object, found an array"),
        Sabotage::new("no-pending-links", "errors/bad-data").call_error(
            LATEST_LEGACY,
            json!({"code": -32042, "message": "Sign in", "data": {}}),
        ),
        Sabotage::new("dump-in-message", "errors/long-message")
            .call_error(MODERN, json!({"code": 1, "message": "a\nb\nc\nd\ne"})),
        Sabotage::new("secret-in-log", "secrets/leaked")
            .declaring("logging", json!({}))
            .during_call([log("info", &format!("GET /?key={}", secret()))])
            .legacy_call()
            .options(&key)
            .severity("error")
            .says("key=[secret API_KEY]"),
        Sabotage::new("secret-in-error", "secrets/leaked")
            .block(json!({"type": "text", "text": secret()}))
            .steps(MODERN, &[FAILING_CALL])
            .options(&key)
            .says("an error holds the value of API_KEY"),
    ]
}

fn spelling() -> Vec<Sabotage> {
    let marked = |name, rule| {
        Sabotage::new(name, rule).result("tools/call", |result| result["x"] = "@".into())
    };
    vec![
        marked("duplicate-key", "json/duplicate-key")
            .respelling(r#""@""#, r#"{"a":{"b":1},"b":2,"\u0061":3}"#)
            .legacy_call()
            .says("the key \"a\" twice"),
        marked("lone-surrogate", "json/lone-surrogate")
            .respelling("@", r"\ud83d\ude00\\ud800 \ud83d")
            .legacy_call()
            .says(r"holds \ud83d"),
        marked("unsafe-integer", "json/unsafe-integer")
            .respelling(
                r#""@""#,
                "[100000000000000000000,0.12345678901234567,9007199254740993]",
            )
            .legacy_call()
            .says("9007199254740993 as 9007199254740992"),
        Sabotage::new("oversized-result", "json/oversized-message")
            .also("output/long-text")
            .result("tools/call", |result| {
                result["content"][0]["text"] = "a".repeat(11 << 20).into()
            })
            .legacy_call(),
    ]
}
