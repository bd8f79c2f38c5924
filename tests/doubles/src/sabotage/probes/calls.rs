//! Faults that show only around a tool call.

use std::io::{self, Write};
use std::time::Duration;
use std::{mem, thread};

use serde_json::{Value, json};

use super::{TASKS, always, die};
use crate::sabotage::{Sabotage, Wire};
use crate::{
    CLIENT_CAPABILITIES, LATEST_LEGACY, MODERN, SUBSCRIPTION_ID, failure, notification, response,
    text,
};

const STATE: &str = "a-long-state-that-looks-as-if-it-were-signed";

pub fn table() -> Vec<Sabotage> {
    vec![
        unannounced(),
        eats_stdin(),
        ignores_cancellation(),
        dies_of_cancellation(),
        misnamed(),
        trusting(),
        strict(),
        lost_task(),
        endless_subscription(),
    ]
}

/// The server's only tool becomes `planted`, which takes a `word` and is served by `serve`.
fn with_tool(
    name: &'static str,
    revision: &'static str,
    mut serve: impl FnMut(&Value, &mut Wire) + Send + 'static,
) -> Sabotage {
    let schema =
        json!({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]});
    let tool = json!({"name": "planted", "description": "A planted tool", "inputSchema": schema});
    Sabotage::legal(name)
        .options(&["--revision", revision, "--allow", "*"])
        .result("tools/list", move |result| result["tools"] = json!([tool]))
        .when(
            "tools/call",
            |params| params["name"] == "planted",
            move |wire| {
                let params = wire.request["params"].clone();
                match params["arguments"]["word"].is_string() {
                    true => serve(&params, wire),
                    false => wire.reply(failure("word must be a string")),
                }
            },
        )
}

/// Only the probes' calls have a progress token, so the fuzzer's are not held up.
fn holding(name: &'static str) -> Sabotage {
    with_tool(name, LATEST_LEGACY, |params, wire| {
        if params["_meta"]["progressToken"].is_null() {
            return wire.reply(text("done"));
        }
        let answer = response(&wire.request["id"], text("done"));
        wire.memory = format!("{}{answer}\n", wire.memory.as_str().unwrap_or_default()).into();
        wire.drop_message();
    })
}

fn unannounced() -> Sabotage {
    let row = with_tool("changes-in-silence", LATEST_LEGACY, |_, wire| {
        wire.memory = true.into();
        wire.reply(text("done"));
    });
    row.also("subscriptions/list-change-unannounced")
        .declaring("prompts", json!({"listChanged": true}))
        .answer("prompts/list", |response, wire| {
            if wire.memory == true && response["result"].is_object() {
                response["result"]["prompts"] = json!([]);
            }
        })
        .says("\"summarize_note\" is gone")
        .also("subscriptions/update-unannounced")
        .answer("resources/read", |response, wire| {
            if wire.memory == true && response["result"].is_object() {
                response["result"]["contents"][0]["text"] = "changed".into();
            }
        })
}

/// Like a child process that reads one line of the server's stdin and exits.
fn eats_stdin() -> Sabotage {
    holding("child-eats-stdin")
        .also("stdin/lost-during-call")
        .request("ping", |_, wire| {
            if let Value::String(held) = mem::take(&mut wire.memory) {
                wire.drop_message();
                wire.write(held);
            }
        })
}

fn ignores_cancellation() -> Sabotage {
    holding("ignores-cancellation")
        .also("cancel/ignored")
        .request("notifications/cancelled", |_, wire| {
            if let Value::String(held) = mem::take(&mut wire.memory) {
                thread::spawn(move || {
                    thread::sleep(Duration::from_millis(1500));
                    io::stdout().write_all(held.as_bytes())
                });
            }
        })
}

fn dies_of_cancellation() -> Sabotage {
    holding("dies-of-cancellation")
        .also("cancel/fatal")
        .request("notifications/cancelled", |_, wire| {
            if wire.memory.is_string() {
                die();
            }
        })
        .says("a running call of tool planted")
}

fn misnamed() -> Sabotage {
    with_tool("misnames-tools", LATEST_LEGACY, |_, wire| wire.reply(text("done")))
        .also("tools/unknown-not-refused")
        .when("tools/call", |params| params["name"] == "PLANTED", |wire| wire.reply(text("done")))
        .says("differs in case")
        .also("tools/listed-but-unknown")
        .result("tools/list", |result| {
            let ghost = json!({"name": "ghost", "description": "Only listed", "inputSchema": {"type": "object"}});
            result["tools"].as_array_mut().into_iter().for_each(|tools| tools.push(ghost.clone()));
        })
        .when("tools/call", |params| params["name"] == "ghost", |wire| wire.refuse(-32602, "Unknown tool: ghost"))
}

/// A tool that asks for a confirmation, and leaves the retry to `retried`.
fn asking(name: &'static str, retried: fn(&Value, &mut Wire)) -> Sabotage {
    with_tool(name, MODERN, move |params, wire| {
        if params["_meta"][CLIENT_CAPABILITIES]["elicitation"].is_null() {
            return wire.reply(text("nobody to ask"));
        } else if params["requestState"].is_string() {
            return retried(&params["inputResponses"], wire);
        }
        let form = json!({"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]});
        let question = json!({"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": form}});
        wire.reply(json!({"resultType": "input_required", "requestState": STATE, "inputRequests": {"q": question}}));
    })
}

fn trusting() -> Sabotage {
    let row = asking(
        "trusts-any-retry",
        |answers, wire| match answers["q"]["action"].as_str() {
            Some("decline") => wire.reply(text("kept")),
            Some("cancel") => wire.reply(failure("KeyError: 'content'")),
            _ => wire.reply(text("deleted")),
        },
    );
    row.also("input/state-trusted")
        .says("an altered requestState")
        .also("elicitation/answer-not-checked")
        .says("the answer 42")
        .says("without its required fields")
        .also("elicitation/refusal-mishandled")
        .says("chose to cancel")
}

fn strict() -> Sabotage {
    let row = asking("refuses-odd-retries", |answers, wire| {
        let params = &wire.request["params"];
        let is_ours = params["requestState"] == STATE && params["arguments"]["word"] != "another";
        match answers.as_object().map(serde_json::Map::len) {
            Some(1) if is_ours && answers["q"]["content"]["sure"] == true => {
                wire.reply(text("deleted"))
            }
            Some(1) if is_ours => wire.reply(text("kept")),
            _ => wire.refuse(-32602, "unexpected retry"),
        }
    });
    row.also("input/retry-refused")
        .says("without the answer")
        .says("one answer too many")
}

fn endless_subscription() -> Sabotage {
    Sabotage::new("subscription-outlives-cancellation", "cancel/ignored")
        .options(&["--revision", MODERN, "--allow", "*"])
        .request("notifications/cancelled", |_, wire| wire.drop_message())
        .when(
            "tools/call",
            |params| params["name"] == "save_note",
            |wire| {
                if let Some(id) = wire.memory.get("listen") {
                    let params = json!({"_meta": {SUBSCRIPTION_ID: id}});
                    wire.send(notification("notifications/resources/list_changed", params));
                }
            },
        )
        .when(
            "subscriptions/listen",
            |params| params["notifications"] != json!({}),
            |wire| {
                wire.memory["listen"] = wire.request["id"].clone();
            },
        )
        .says("a subscription goes on")
}

fn lost_task() -> Sabotage {
    let row = with_tool("loses-its-task", MODERN, |params, wire| {
        if params["_meta"][CLIENT_CAPABILITIES]["extensions"][TASKS].is_null() {
            return wire.reply(text("done"));
        }
        let now = "2026-07-28T00:00:00Z";
        wire.reply(json!({
            "resultType": "task", "taskId": "5f0c1b9e-7c53-4a8e-9d11-3b7a6e2f4c80", "status": "working",
            "createdAt": now, "lastUpdatedAt": now, "ttlMs": null,
        }));
    });
    let methods = ["tasks/get", "tasks/update", "tasks/cancel"];
    let row = methods.into_iter().fold(row, |row, method| {
        row.when(method, always, |wire| wire.refuse(-32602, "no such task"))
    });
    row.also("tasks/handle-unusable")
        .declaring("extensions", json!({TASKS: {}}))
}
