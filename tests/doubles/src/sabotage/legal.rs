//! Servers that are odd but legal. Each goes through the whole check, and must come out clean.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::Sabotage;
use super::script::{CALL, log};
use crate::{MODERN, error, failure, is_modern, notification};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAA\nAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII=";

pub fn table() -> Vec<Sabotage> {
    vec![
        legacy_only("legacy-only", |id| {
            error(id, -32002, "Server not initialized")
        }),
        legacy_only("legacy-only-without-id", |_| {
            error(&Value::Null, -32601, "Unknown method")
        })
        .scripted(&[CALL]),
        legacy_only(
            "legacy-only-null-result",
            |id| json!({"jsonrpc": "2.0", "id": id, "result": null}),
        )
        .scripted(&[CALL]),
        Sabotage::legal("modern-only")
            .without_calls()
            .request("initialize", |_, wire| {
                wire.refuse(-32601, "This server speaks 2026-07-28 only")
            })
            .result("server/discover", |result| {
                result["supportedVersions"] = json!([MODERN])
            }),
        Sabotage::legal("no-capabilities")
            .result("*", |result| {
                if let Some(capabilities) = result.get_mut("capabilities") {
                    *capabilities = json!({});
                }
            })
            .request("*", |request, wire| {
                let method = request["method"].as_str().unwrap_or_default();
                let families = [
                    "tools/",
                    "prompts/",
                    "resources/",
                    "completion/",
                    "subscriptions/",
                ];
                if families.iter().any(|family| method.starts_with(family)) {
                    wire.refuse(-32601, "Method not found");
                }
            }),
        Sabotage::legal("slow-loud-and-crlf")
            .without_calls()
            .at_start(|_| thread::sleep(Duration::from_millis(300)))
            .request("*", |_, _| eprintln!("ERROR {}", "chatter ".repeat(500)))
            .respelling("\n", "\r\n"),
        out_of_order(),
        Sabotage::legal("empty-string-cursor")
            .without_calls()
            .request(
                "prompts/list",
                |request, wire| match request["params"]["cursor"].as_str() {
                    None => {
                        wire.reply(json!({"prompts": [], "nextCursor": "", "cacheScope": "public"}))
                    }
                    Some("") => crate::remove(&mut request["params"], "cursor"),
                    Some(_) => {}
                },
            )
            .result("prompts/list", |page| {
                if let Some(scope) = page.get_mut("cacheScope") {
                    *scope = "public".into();
                }
            }),
        Sabotage::legal("unknown-members-and-rich-content")
            .result("tools/list", |result| {
                result["vendor"] = json!({"_meta": {"not a key": null}});
                result["tools"][0]["x-cost"] = Value::Null;
                result["tools"][0]["_meta"] =
                    json!({"ui/resourceUri": "ui://a", "plain": 1, "com.example/": 2});
            })
            .block(json!({"type": "image", "data": PNG, "mimeType": "image/png; x=y"}))
            .block(
                json!({"type": "resource", "resource": {"uri": "x:y", "blob": "", "text": null}}),
            )
            .during_call([notification("vendor/heartbeat", json!({}))]),
        Sabotage::legal("tool-always-fails").answer("tools/call", |_, wire| {
            if wire.request["params"]["name"] == "word_count" {
                wire.reply(failure("The word service is not configured."));
            }
        }),
        talkative(),
    ]
}

/// A server that has never heard of 2026-07-28, and answers the era probe in its own way.
fn legacy_only(name: &'static str, answer: fn(&Value) -> Value) -> Sabotage {
    Sabotage::legal(name).request("*", move |request, wire| {
        if is_modern(request) {
            wire.drop_message();
            wire.send(answer(&request["id"]));
        }
    })
}

/// Holds back each list of tools for a moment, so that later answers overtake it.
fn out_of_order() -> Sabotage {
    Sabotage::legal("out-of-order")
        .without_calls()
        .answer("tools/list", |answer, wire| {
            wire.drop_message();
            let line = answer.to_string();
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(10));
                super::Wire::default().write(line + "\n");
            });
        })
}

/// Logs, pings and announces changes whenever a legacy session allows it.
fn talkative() -> Sabotage {
    let mut pings = (0..).map(|number: u32| format!("ping-{number}"));
    Sabotage::legal("talkative")
        .without_calls()
        .options(&["--revision", "2025-11-25"])
        .declaring("logging", json!({}))
        .at_start(|wire| wire.send(log("emergency", "starting")))
        .request(
            "logging/setLevel",
            |request, wire| match request["params"]["level"].as_str() {
                Some(
                    "debug" | "info" | "notice" | "warning" | "error" | "critical" | "alert"
                    | "emergency",
                ) => wire.reply(json!({})),
                _ => wire.refuse(-32602, "Unknown level"),
            },
        )
        .answer("*", move |_, wire| {
            wire.send(json!({"jsonrpc": "2.0", "id": pings.next(), "method": "ping"}));
            wire.send(log("emergency", "answering"));
        })
}
