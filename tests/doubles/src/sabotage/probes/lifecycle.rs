//! Faults in agreeing on a revision, and in the statelessness of 2026-07-28.

use serde_json::json;

use super::{TASKS, always, modern, uncalled};
use crate::sabotage::Sabotage;
use crate::{CLIENT_CAPABILITIES, LATEST_LEGACY, MODERN, PROTOCOL_VERSION, is_modern};

const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";

pub fn table() -> Vec<Sabotage> {
    let echoing = agreeing("echoes-any-version", |asked| Some(asked))
        .also("version/invented-echoed")
        .says("1999-01-01");
    let refusing = agreeing("refuses-unknown-versions", |asked| {
        asked.starts_with("202").then_some(asked)
    })
    .also("version/no-counter-offer")
    .severity("warning");
    let confused = agreeing("confuses-versions", |asked| match asked {
        "1999-01-01" => Some("2025-03-26"),
        "2024-11-05" => Some("2025-06-18"),
        "2025-03-26" => Some(asked),
        _ => Some(LATEST_LEGACY),
    });
    let confused = confused
        .also("version/not-echoed")
        .also("version/old-counter-offer");
    vec![
        echoing,
        refusing,
        confused,
        lax(),
        stateful(),
        modern_only(),
        tasks(),
    ]
}

/// `choose` gives the version to answer with, or `None` to refuse.
fn agreeing(name: &'static str, choose: fn(&str) -> Option<&str>) -> Sabotage {
    uncalled(name).answer("initialize", move |response, wire| {
        let asked = wire.request["params"]["protocolVersion"]
            .as_str()
            .unwrap_or_default();
        match choose(asked) {
            Some(version) if response["result"].is_object() => {
                response["result"]["protocolVersion"] = version.into()
            }
            Some(_) => {}
            None => wire.refuse(-32602, "Unsupported protocol version"),
        }
    })
}

fn lax() -> Sabotage {
    modern("ignores-meta")
        .also("meta/incomplete-accepted")
        .also("version/unsupported-not-refused")
        .request("*", |request, _| {
            if is_modern(request) {
                let meta = &mut request["params"]["_meta"];
                meta[PROTOCOL_VERSION] = MODERN.into();
                if meta[CLIENT_CAPABILITIES].is_null() {
                    meta[CLIENT_CAPABILITIES] = json!({});
                }
            }
        })
        .also("meta/legal-request-refused")
        .when(
            "tools/list",
            |params| params["_meta"][CLIENT_INFO].is_null(),
            |wire| wire.refuse(-32602, "who are you?"),
        )
        .says("without clientInfo")
}

fn stateful() -> Sabotage {
    modern("depends-on-connection")
        .also("stateless/needs-discovery")
        .when(
            "server/discover",
            |params| params["_meta"][PROTOCOL_VERSION] == MODERN,
            |wire| wire.memory = true.into(),
        )
        .when(
            "tools/list",
            |params| params["_meta"][PROTOCOL_VERSION] == MODERN,
            |wire| {
                if wire.memory.is_null() {
                    wire.refuse(-32600, "discover first");
                }
            },
        )
        .also("lists/depends-on-connection")
        .result("prompts/list", |result| {
            result["prompts"][0]["name"] = format!("prompt_{}", std::process::id()).into();
        })
        .says("another connection gets another list")
        .answer("resources/list", |response, wire| {
            if wire.request["params"]["_meta"][CLIENT_INFO]["name"] == "another-client" {
                response["result"]["resources"] = json!([]);
            }
        })
        .says("a client of another name")
        .also("lists/unstable-order")
        .result("tools/list", {
            let mut turns = 0;
            move |result| {
                turns ^= 1;
                result["tools"]
                    .as_array_mut()
                    .into_iter()
                    .for_each(|tools| tools.rotate_left(turns));
            }
        })
}

fn modern_only() -> Sabotage {
    uncalled("refuses-initialize-silently")
        .also("version/initialize-refused-silently")
        .when("initialize", always, |wire| {
            wire.refuse(-32601, "Method not found")
        })
        .also("version/not-echoed")
        .says("server/discover lists 2025-11-25")
}

fn tasks() -> Sabotage {
    modern("serves-unknown-tasks")
        .also("tasks/bad-request-accepted")
        .declaring("extensions", json!({TASKS: {}}))
        .request("*", |request, wire| match request["method"].as_str() {
            Some("tasks/get") => wire.refuse(-32603, "no such task"),
            Some("tasks/update" | "tasks/cancel") => wire.reply(json!({})),
            _ => {}
        })
        .says("an unknown task got a result")
}
