//! Faults in reading stdin and in plain JSON-RPC.

use serde_json::{Value, json};

use super::{always, die, legacy, modern, uncalled};
use crate::sabotage::Sabotage;
use crate::{error, response};

const UNKNOWN_METHOD: &str = "mcp-check/no-such-method";

pub fn table() -> Vec<Sabotage> {
    vec![
        fragile(),
        careless(),
        cut_up(),
        one_line_per_read(),
        code_page(),
        bad_batches(),
        legal(),
    ]
}

fn fragile() -> Sabotage {
    legacy("dies-of-anything")
        .also("jsonrpc/unknown-method-mishandled")
        .dying_of(|message| message["method"] == UNKNOWN_METHOD && message["id"].is_number())
        .says("did not survive a request for an unknown method: it exited with status 1")
        .also("jsonrpc/fatal-notification")
        .dying_of(|message| message["method"] == "notifications/roots/list_changed")
        .also("cancel/fatal")
        .dying_of(|message| message["params"]["requestId"] == 999)
        .says("cancellation of an unknown request")
        .also("jsonrpc/faulty-params-mishandled")
        .dying_of(|message| message["method"] == "tools/call" && message["params"].is_null())
        .also("jsonrpc/fatal-malformed-input")
        .unparsed(|line, _| {
            if line.starts_with(b"{") {
                die();
            }
        })
        .says("did not survive a line that is not JSON")
        .also("stdin/large-message-lost")
        .dying_of(|message| message.to_string().len() > 64 << 10)
        .says("100 KiB")
        .also("lifecycle/fatal-early-ping")
        .client_message(|message, wire| match message["method"].as_str() {
            Some("notifications/initialized") => wire.memory = true.into(),
            Some("ping") if wire.memory.is_null() => die(),
            _ => {}
        })
}

fn careless() -> Sabotage {
    legacy("careless-json-rpc")
        .also("jsonrpc/id-not-served")
        .request("ping", |request, wire| {
            if request["id"] == 0 {
                wire.refuse(-32600, "no id");
            }
        })
        .says("the id 0 was refused")
        .also("ping/bad-answer")
        .result("ping", |result| *result = json!({"pong": true}))
        .also("jsonrpc/unknown-method-mishandled")
        .when(UNKNOWN_METHOD, always, |wire| wire.reply(json!({})))
        .says("got a result, not error -32601")
        .also("jsonrpc/malformed-input-misanswered")
        .unparsed(|_, wire| wire.refuse(-32603, "internal error"))
        .says("not JSON got error -32603, not error -32700")
        .request("tools/list", |request, wire| {
            if request.get("id").is_none() {
                wire.reply(json!({"tools": []}));
            }
        })
        .says("which is a notification, was answered")
        .also("stdin/legal-spelling-refused")
        .request("ping", |request, wire| {
            if request.to_string().contains('\u{2028}') {
                wire.refuse(-32700, "parse error");
            }
        })
        .says("U+2028")
}

/// Decodes each read by itself. The cut is made here, since the pipe may have joined the two writes.
fn cut_up() -> Sabotage {
    modern("decodes-each-read")
        .also("stdin/split-message-lost")
        .also("jsonrpc/wrong-id")
        .client_message(|message, _| {
            if message["id"] == "mcp-check-é日😀" {
                message["id"] = "mcp-check-é\u{fffd}😀".into();
            }
        })
        .says("written in two parts")
}

fn one_line_per_read() -> Sabotage {
    legacy("loses-pipelined-requests")
        .also("stdin/pipelined-request-lost")
        .options(&["--timeout", "5s"])
        .chunk(|chunk, _| {
            let lines: Vec<_> = chunk.split_inclusive(|&byte| byte == b'\n').collect();
            if lines.len() > 8 {
                *chunk = lines[1..].concat();
            }
        })
        .says("1 of 32 requests in one write")
}

fn code_page() -> Sabotage {
    legacy("reads-latin-1")
        .also("stdin/not-read-as-utf8")
        .when("tools/call", always, |wire| {
            let name = wire.request["params"]["name"].as_str().unwrap_or_default();
            let garbled: String = name.bytes().map(char::from).collect();
            wire.refuse(-32602, &format!("Unknown tool: {garbled}"));
        })
        .says("came back as \"Ã©")
}

fn batching(row: Sabotage, answer: fn(&[Value]) -> Option<Value>) -> Sabotage {
    row.options(&["--revision", "2025-03-26"])
        .client_message(move |message, wire| {
            if let Some(batch) = message.as_array() {
                wire.drop_message();
                answer(batch)
                    .into_iter()
                    .for_each(|answer| wire.send(answer));
            }
        })
}

fn pongs(batch: &[Value]) -> Vec<Value> {
    let ids = batch.iter().filter_map(|request| request.get("id"));
    ids.map(|id| response(id, json!({}))).collect()
}

fn bad_batches() -> Sabotage {
    let row = uncalled("answers-half-a-batch").also("batch/mishandled");
    batching(row, |batch| {
        Some(pongs(batch).into_iter().take(1).collect())
    })
    .says("only one of the two")
    .says("a batch of notifications was answered with an array")
}

fn legal() -> Sabotage {
    batching(uncalled("serves-batches"), |batch| match pongs(batch) {
        _ if batch.is_empty() => Some(error(&Value::Null, -32600, "empty batch")),
        answers => (!answers.is_empty()).then(|| answers.into_iter().rev().collect()),
    })
    .unparsed(|_, wire| wire.refuse(-32700, "parse error"))
    .when(
        "ping",
        |params| params.to_string().len() > 500_000,
        |wire| wire.refuse(-32600, "too large"),
    )
}
