//! Faults in what a server asks of the client, and in its tasks.

use serde_json::{Value, json};

use super::Sabotage;
use crate::{LATEST_LEGACY, MODERN, failure, notification};

const ELICIT: &str = "elicitation/create";
const SAMPLE: &str = "sampling/createMessage";

pub fn table() -> Vec<Sabotage> {
    [requests(), elicitation(), sampling(), tasks()]
        .into_iter()
        .flatten()
        .collect()
}

fn request(id: Value, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

/// A legacy server that sends this request during a call.
fn asking(name: &'static str, rule: &'static str, method: &str, params: Value) -> Sabotage {
    Sabotage::new(name, rule)
        .during_call([request(json!("ask"), method, params)])
        .legacy_call()
}

/// A modern server whose first answer to a call is an `input_required` result with these members.
fn interim(name: &'static str, rule: &'static str, mut result: Value) -> Sabotage {
    result["resultType"] = "input_required".into();
    let mut unsent = Some(result);
    Sabotage::new(name, rule)
        .result("tools/call", move |answer| {
            if let Some(mut interim) = unsent.take() {
                interim["_meta"] = answer["_meta"].take();
                *answer = interim;
            }
        })
        .modern_call()
}

fn form(properties: Value) -> Value {
    json!({"message": "Sure?", "requestedSchema": {"type": "object", "properties": properties}})
}

fn requests() -> Vec<Sabotage> {
    let ping = |id: Value| request(id, "ping", json!({}));
    let roots = json!({"method": "roots/list"});
    let link = json!({"mode": "url", "message": "Sign in", "url": "https://a.invalid"});
    vec![
        Sabotage::new("ping-in-modern", "lifecycle/request-without-session")
            .during_call([ping(json!(1))])
            .modern_call(),
        Sabotage::new("roots-before-initialized", "lifecycle/request-too-early")
            .answer("initialize", |_, wire| {
                wire.send(request(json!("early"), "roots/list", json!({})))
            })
            .legacy_call(),
        Sabotage::new("faulty-request-ids", "jsonrpc/bad-server-request")
            .during_call([ping(json!(1)), ping(json!(1)), ping(Value::Null)])
            .legacy_call()
            .says("reuses the id 1")
            .says("has null"),
        asking(
            "faulty-request-token",
            "jsonrpc/bad-server-request",
            "ping",
            json!({"_meta": {"progressToken": []}}),
        ),
        interim("asks-for-nothing", "result/bad-input-request", json!({}))
            .also("scenario/step-failed"),
        interim(
            "asks-for-a-ping",
            "result/bad-input-request",
            json!({"inputRequests": {"a": {"method": "ping"}}}),
        ),
        interim(
            "cached-interim",
            "caching/hints-on-interim",
            json!({"requestState": "a", "ttlMs": 5}),
        ),
        interim(
            "same-input-key-twice",
            "json/duplicate-key",
            json!({"inputRequests": {"a": roots, "twin": roots}}),
        )
        .respelling("twin", "a")
        .severity("error"),
        interim(
            "link-for-form-client",
            "capability/not-offered-by-client",
            json!({"inputRequests": {"a": {"method": ELICIT, "params": link}}}),
        )
        .severity("error")
        .says("`elicitation.url`"),
    ]
}

fn elicitation() -> Vec<Sabotage> {
    let link =
        |url: &str| json!({"mode": "url", "message": "Sign in", "url": url, "elicitationId": "e1"});
    let pending =
        |url| json!({"code": -32042, "message": "Sign in", "data": {"elicitations": [link(url)]}});
    vec![
        asking(
            "nested-form",
            "elicitation/bad-request",
            ELICIT,
            form(json!({"address": {"type": "object"}})),
        )
        .says("params.requestedSchema.properties.address.type: expected \"string\""),
        asking(
            "nullable-field",
            "elicitation/bad-request",
            ELICIT,
            form(json!({"note": {"anyOf": [{"type": "string"}, {"type": "null"}]}})),
        )
        .severity("warning")
        .says("note.type is missing"),
        asking(
            "form-without-schema",
            "elicitation/bad-request",
            ELICIT,
            json!({"message": "Sure?"}),
        ),
        asking(
            "password-in-form",
            "elicitation/secret-in-form",
            ELICIT,
            form(json!({"dbPassword": {"type": "string"}})),
        ),
        asking(
            "link-in-form",
            "elicitation/risky-link",
            ELICIT,
            form(json!({"ok": {"type": "boolean", "description": "See https://a.invalid"}})),
        ),
        Sabotage::new("plain-http-link", "elicitation/risky-link")
            .call_error(LATEST_LEGACY, pending("http://a.invalid")),
        Sabotage::new("relative-link", "elicitation/bad-request")
            .call_error(LATEST_LEGACY, pending("/login")),
        Sabotage::new(
            "completes-unknown-elicitation",
            "elicitation/unknown-completion",
        )
        .during_call([notification(
            "notifications/elicitation/complete",
            json!({"elicitationId": "e9"}),
        )])
        .legacy_call(),
    ]
}

fn sampling() -> Vec<Sabotage> {
    let text = json!({"type": "text", "text": "Hello"});
    let tool_use = |id| json!({"type": "tool_use", "id": id, "name": "add", "input": {}});
    let result =
        json!({"type": "tool_result", "toolUseId": "a", "content": [], "structuredContent": {}});
    let history = json!({"maxTokens": 9, "messages": [
        {"role": "assistant", "content": [tool_use("a"), tool_use("b")]},
        {"role": "user", "content": [result, text]},
    ]});
    let mut with_tools = history.clone();
    with_tools["tools"] =
        json!([{"name": "add", "inputSchema": {}, "outputSchema": {"required": ["sum"]}}]);
    vec![
        asking(
            "sampling-without-limit",
            "sampling/bad-request",
            SAMPLE,
            json!({"messages": [{"role": "user", "content": text}]}),
        )
        .says("params.maxTokens is missing"),
        Sabotage::new("argument-passed-to-sampling", "sampling/bad-request")
            .during_call([request(
                json!("ask"),
                SAMPLE,
                json!({"maxTokens": 0.5, "messages": []}),
            )])
            .steps(
                LATEST_LEGACY,
                &["{call: word_count, with: {text: a, limit: 0.5}, expect: {error: true}}"],
            )
            .answer("tools/call", |_, wire| wire.reply(failure("No sample")))
            .severity("warning"),
        asking(
            "unbalanced-tool-history",
            "sampling/bad-tool-history",
            SAMPLE,
            history,
        )
        .says("mixes tool results")
        .says("\"b\" in messages[0] has no result"),
        asking(
            "sampling-tools-undeclared",
            "capability/not-offered-by-client",
            SAMPLE,
            with_tools,
        )
        .also("sampling/bad-tool-history")
        .says("`sampling.tools`")
        .says("does not fit the tool's output schema"),
        asking(
            "sampling-context-undeclared",
            "capability/not-offered-by-client",
            SAMPLE,
            json!({"maxTokens": 9, "messages": [], "includeContext": "allServers"}),
        )
        .severity("warning"),
    ]
}

/// A server that answers a call and then each `tasks/get` with one of these states.
fn task<const N: usize>(name: &'static str, rule: &'static str, states: [Value; N]) -> Sabotage {
    let meta = "_meta: {io.modelcontextprotocol/clientCapabilities: {extensions: {io.modelcontextprotocol/tasks: {}}}}";
    let call = format!("{{request: tools/call, with: {{name: list_notes, {meta}}}}}");
    let get = format!("{{request: tasks/get, with: {{taskId: any, {meta}}}}}");
    let steps: Vec<&str> = (0..N)
        .map(|index| if index == 0 { &*call } else { &*get })
        .collect();
    let mut states = states.into_iter();
    Sabotage::new(name, rule).steps(MODERN, &steps).request("*", move |request, wire| {
        let is_call = request["method"] == "tools/call";
        if !is_call && request["method"] != "tasks/get" {
            return;
        }
        let time = "2026-08-01T00:00:00Z";
        let mut task = json!({
            "resultType": if is_call { "task" } else { "complete" },
            "taskId": "5b0e9c1d7a3f4e62", "status": "working", "createdAt": time, "lastUpdatedAt": time, "ttlMs": null,
        });
        for (key, value) in states.next().iter().filter_map(Value::as_object).flatten() {
            task[key] = value.clone();
        }
        wire.reply(task);
    })
}

fn tasks() -> Vec<Sabotage> {
    let needing =
        |method| json!({"status": "input_required", "inputRequests": {"a": {"method": method}}});
    vec![
        task(
            "task-without-outcome",
            "tasks/bad-task",
            [json!({"status": "pending"}), json!({"status": "completed"})],
        )
        .says("found \"pending\"")
        .says("result is missing"),
        task(
            "tool-error-fails-task",
            "tasks/bad-failure",
            [
                json!({}),
                json!({"status": "failed", "result": {"isError": true}}),
            ],
        ),
        task(
            "unexplained-failure",
            "tasks/bad-failure",
            [json!({}), json!({"status": "failed", "error": {}})],
        )
        .severity("warning"),
        task(
            "input-key-reused",
            "tasks/reused-input-key",
            [json!({}), needing("roots/list"), needing(ELICIT)],
        ),
        task(
            "counted-task-ids",
            "tasks/guessable-id",
            [json!({"taskId": "background-task-1"})],
        ),
    ]
}
