//! Faults in lists, resources, prompts, completion, logging and subscriptions.

use serde_json::{Value, json};

use super::{MISSING, always, legacy, modern};
use crate::sabotage::{Sabotage, Wire};
use crate::{remove, text};

pub fn table() -> Vec<Sabotage> {
    vec![
        lenient(),
        broken(),
        undeclared(),
        modern_refusals(),
        paged(),
    ]
}

fn lenient() -> Sabotage {
    let no_values = json!({"completion": {"values": []}});
    legacy("refuses-nothing")
        .also("tools/unknown-not-refused")
        .lenient("tools/call", text("Unknown tool"))
        .also("resources/missing-not-refused")
        .lenient("resources/read", json!({"contents": []}))
        .says("got empty contents")
        .also("prompts/unknown-not-refused")
        .also("prompts/missing-argument-accepted")
        .lenient("prompts/get", json!({"messages": []}))
        .also("completion/bad-request-accepted")
        .lenient("completion/complete", no_values)
        .also("logging/invalid-level-accepted")
        .declaring("logging", json!({}))
        .when("logging/setLevel", always, |wire| wire.reply(json!({})))
}

fn broken() -> Sabotage {
    let fail = |wire: &mut Wire| wire.refuse(-32603, "it broke");
    legacy("listed-but-broken")
        .also("resources/unreadable")
        .when(
            "resources/read",
            |params| params["uri"] == "notes://help",
            fail,
        )
        .also("resources/bad-read-accepted")
        .when(
            "resources/read",
            |params| params["uri"] == "not a URI",
            |wire| wire.reply(json!({"contents": []})),
        )
        .also("prompts/unusable")
        .result("prompts/list", |result| {
            remove(&mut result["prompts"][0], "arguments")
        })
        .also("completion/fails")
        .when(
            "completion/complete",
            |params| params["ref"]["uri"].is_string(),
            fail,
        )
        .also("logging/level-refused")
        .declaring("logging", json!({}))
        .when(
            "logging/setLevel",
            always,
            |wire| match wire.request["params"]["level"].as_str() {
                Some("notice" | "loud") => wire.refuse(-32602, "unknown level"),
                _ => wire.reply(json!({})),
            },
        )
        .says("the level notice")
        .also("subscriptions/refused")
        .when("resources/subscribe", always, fail)
        .also("tools/malformed-call-accepted")
        .when(
            "tools/call",
            |params| params["name"].is_null(),
            |wire| wire.reply(text("done")),
        )
}

fn undeclared() -> Sabotage {
    legacy("declares-the-wrong-things")
        .also("capability/undeclared")
        .result("initialize", |result| {
            remove(&mut result["capabilities"], "prompts");
            remove(&mut result["capabilities"], "completions");
        })
        .says("1 prompt but does not declare `prompts`")
        .when("completion/complete", always, |wire| {
            wire.reply(json!({"completion": {"values": ["a"]}}))
        })
        .says("does not declare `completions`")
        .also("capability/not-implemented")
        .declaring("logging", json!({}))
        .when("logging/setLevel", always, |wire| {
            wire.refuse(-32601, "Method not found")
        })
        .says("has no method logging/setLevel")
}

fn modern_refusals() -> Sabotage {
    modern("legacy-habits")
        .also("resources/missing-not-refused")
        .severity("error")
        .when(
            "resources/read",
            |params| params["uri"].to_string().contains(MISSING),
            |wire| wire.refuse(-32002, "not found"),
        )
        .also("capability/not-implemented")
        .when("subscriptions/listen", always, |wire| {
            wire.refuse(-32601, "Method not found")
        })
        .also("capability/undeclared-not-refused")
        .result("server/discover", |result| {
            remove(&mut result["capabilities"], "prompts")
        })
        .result("prompts/list", |result| result["prompts"] = json!([]))
}

/// The position is kept in the server, so a cursor works once, and any cursor will do.
fn paged() -> Sabotage {
    let page =
        |name: &str| json!([{"name": name, "uriTemplate": format!("notes://{name}/{{id}}")}]);
    legacy("cursor-works-once")
        .also("pagination/invalid-cursor-accepted")
        .also("pagination/unstable-cursor")
        .when("resources/templates/list", always, move |wire| {
            let is_first = wire.request["params"]["cursor"].is_null();
            let is_due = std::mem::replace(&mut wire.memory, is_first.into()) == Value::Bool(true);
            wire.reply(match (is_first, is_due) {
                (true, _) => json!({"resourceTemplates": page("first"), "nextCursor": ""}),
                (_, true) => json!({"resourceTemplates": page("second")}),
                _ => json!({"resourceTemplates": []}),
            });
        })
}
