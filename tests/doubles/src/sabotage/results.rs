//! Faults in results and their content.

use serde_json::{Value, json};

use super::Sabotage;
use super::script::FAILING_CALL;
use crate::{LATEST_LEGACY, MODERN, SERVER_INFO, failure, remove};

const JPEG: &str = "/9j/4AAQSkZJRgABAQAAAQABAAD/2w==";
const READ: &str = "{read: 'notes://help'}";
const PROMPT: [&str; 2] = [
    "{call: save_note, with: {title: a, body: b}}",
    "{prompt: summarize_note, with: {title: a}}",
];
const COMPLETE: &str = "{complete: {prompt: summarize_note, argument: title}}";

pub fn table() -> Vec<Sabotage> {
    [shapes(), modern(), content(), output()]
        .into_iter()
        .flatten()
        .collect()
}

/// Sets the member at a JSON pointer in each result of `method`, where its holder exists.
fn set(
    name: &'static str,
    rule: &'static str,
    method: &'static str,
    pointer: &'static str,
    value: Value,
) -> Sabotage {
    let (holder, key) = pointer.rsplit_once('/').expect("a pointer");
    Sabotage::new(name, rule).result(method, move |result| {
        if let Some(holder) = result.pointer_mut(holder) {
            holder[key] = value.clone();
        }
    })
}

fn shapes() -> Vec<Sabotage> {
    vec![
        set(
            "capability-is-true",
            "result/bad-introduction",
            "*",
            "/capabilities/tools",
            json!(true),
        )
        .without_calls()
        .says("capabilities.tools: expected an object, found true"),
        Sabotage::new("no-server-version", "result/bad-introduction")
            .result("initialize", |result| {
                remove(&mut result["serverInfo"], "version")
            })
            .legacy_call()
            .says("serverInfo.version is missing: expected a string"),
        set(
            "null-description",
            "result/bad-list",
            "tools/list",
            "/tools/0/description",
            Value::Null,
        )
        .legacy_call()
        .says("tools[0].description: expected a string, found null (in \""),
        set(
            "null-later-member",
            "result/bad-list",
            "tools/list",
            "/tools/0/title",
            Value::Null,
        )
        .steps("2024-11-05", &[READ])
        .severity("warning"),
        set(
            "arguments-as-schema",
            "result/bad-list",
            "prompts/list",
            "/prompts/0/arguments",
            json!({}),
        )
        .modern_call(),
        set(
            "priority-out-of-range",
            "result/bad-list",
            "resources/list",
            "/resources/0/annotations",
            json!({"priority": 5}),
        )
        .modern_call()
        .says("expected a number from 0 to 1, found 5"),
        Sabotage::new("number-as-text", "result/bad-tool-result")
            .result("tools/call", |result| {
                if result["structuredContent"].get("words").is_some() {
                    result["content"][0]["text"] = 0.into();
                }
            })
            .legacy_call()
            .says("content[0].text: expected a string, found 0"),
        set(
            "snake-case-flag",
            "result/misspelt-member",
            "tools/call",
            "/is_error",
            json!(true),
        )
        .modern_call()
        .says("clients ignore is_error: the protocol spells it `isError`"),
        Sabotage::new("snake-case-schema", "result/bad-list")
            .respelling("inputSchema", "input_schema")
            .legacy_call()
            .says("tools[0].inputSchema is missing: it is spelt `input_schema` here"),
        Sabotage::new("json-block", "result/bad-tool-result")
            .block(json!({"type": "json", "json": {}}))
            .modern_call()
            .says("\"resource\" or \"resource_link\", found \"json\""),
        set(
            "array-as-structured",
            "result/bad-tool-result",
            "tools/call",
            "/structuredContent",
            json!([1]),
        )
        .legacy_call(),
        Sabotage::new("empty-contents-item", "result/bad-resource")
            .result("resources/read", |result| {
                remove(&mut result["contents"][0], "text")
            })
            .steps(MODERN, &[READ])
            .says("expected an object with `text` or `blob`"),
        set(
            "system-role",
            "result/bad-prompt",
            "prompts/get",
            "/messages/0/role",
            json!("system"),
        )
        .steps(MODERN, &PROMPT),
        set(
            "too-many-completions",
            "result/bad-completion",
            "completion/complete",
            "/completion/values",
            json!(vec!["a"; 101]),
        )
        .steps(LATEST_LEGACY, &[COMPLETE])
        .severity("warning"),
        set(
            "meta-is-list",
            "result/bad-meta",
            "ping",
            "/_meta",
            json!([]),
        )
        .steps(LATEST_LEGACY, &["{request: ping}"]),
        Sabotage::new("link-in-chosen-revision", "lifecycle/later-revision")
            .request("initialize", |request, _| {
                request["params"]["protocolVersion"] = "2025-03-26".into()
            })
            .block(json!({"type": "resource_link", "uri": "notes://help", "name": "help"}))
            .scripted(&["{call: list_notes}"])
            .severity("warning")
            .says("exists only from 2025-06-18, but 2025-03-26 was agreed"),
        Sabotage::new("audio-in-asked-revision", "lifecycle/later-revision")
            .block(json!({"type": "audio", "data": "", "mimeType": "audio/mpeg"}))
            .steps("2024-11-05", &["{call: list_notes}"])
            .severity("note"),
    ]
}

fn modern() -> Vec<Sabotage> {
    let with_meta =
        |name, rule, meta: Value| set(name, rule, "tools/call", "/_meta", meta).modern_call();
    vec![
        Sabotage::new("no-result-type", "result/bad-type")
            .result("*", |result| remove(result, "resultType"))
            .without_calls()
            .says("is missing"),
        set(
            "unknown-result-type",
            "result/bad-type",
            "tools/call",
            "/resultType",
            json!("done"),
        )
        .modern_call(),
        set(
            "task-for-plain-client",
            "result/bad-type",
            "tools/call",
            "/resultType",
            json!("task"),
        )
        .modern_call()
        .says("did not declare the tasks extension"),
        Sabotage::new("no-caching-hints", "caching/bad-hints")
            .result("*", |result| {
                remove(result, "ttlMs");
                remove(result, "cacheScope");
            })
            .modern_call(),
        set(
            "negative-ttl",
            "caching/bad-hints",
            "tools/list",
            "/ttlMs",
            json!(-1),
        )
        .modern_call(),
        Sabotage::new("scope-changes-by-page", "caching/mixed-scopes")
            .request("prompts/list", |request, wire| {
                wire.reply(match request["params"].get("cursor") {
                    None => json!({"prompts": [], "cacheScope": "public", "nextCursor": "2"}),
                    Some(_) => json!({"prompts": [], "cacheScope": "private"}),
                });
            })
            .modern_call(),
        Sabotage::new("anonymous-results", "meta/no-server-info")
            .result("*", |result| remove(&mut result["_meta"], SERVER_INFO))
            .modern_call()
            .says("does not name the server"),
        with_meta("bad-meta-key", "meta/bad-key", json!({"my key!": 1})),
        with_meta(
            "odd-meta-prefixes",
            "meta/odd-prefix",
            json!({"example.org/a": 1, "dev.mcp/b": 2}),
        )
        .says("not reversed")
        .says("reserved for MCP"),
        with_meta(
            "bad-traceparent",
            "meta/bad-trace-context",
            json!({"traceparent": "12345"}),
        ),
        Sabotage::new("bare-extension-name", "meta/bad-key")
            .declaring("extensions", json!({"widgets": {}}))
            .modern_call(),
    ]
}

fn image(name: &'static str, rule: &'static str, data: &str, mime_type: &str) -> Sabotage {
    let block = json!({"type": "image", "data": data, "mimeType": mime_type});
    Sabotage::new(name, rule).block(block).legacy_call()
}

fn content() -> Vec<Sabotage> {
    let listed = |name, rule, pointer, value| {
        set(name, rule, "resources/list", pointer, value).legacy_call()
    };
    let template = |name, text: &str| {
        let pointer = "/resourceTemplates/0/uriTemplate";
        set(
            name,
            "content/bad-uri-template",
            "resources/templates/list",
            pointer,
            json!(text),
        )
        .legacy_call()
    };
    let embedded = json!({"type": "resource", "resource": {"uri": "notes://help", "text": "a"}});
    vec![
        image(
            "data-url",
            "content/bad-base64",
            "data:image/png;base64,AAAA",
            "image/png",
        )
        .says("is a data: URL"),
        image(
            "unpadded-base64",
            "content/bad-base64",
            JPEG.trim_end_matches('='),
            "image/jpeg",
        )
        .severity("warning"),
        set(
            "url-safe-blob",
            "content/bad-base64",
            "resources/read",
            "/contents",
            json!([{"uri": "a:b", "blob": "_-8A"}]),
        )
        .steps(MODERN, &[READ])
        .says("URL-safe"),
        image("jpeg-as-png", "content/wrong-mime-type", JPEG, "image/png")
            .severity("error")
            .says("the data is image/jpeg"),
        image("bare-mime-type", "content/wrong-mime-type", JPEG, "jpeg").says("type/subtype"),
        listed(
            "uri-without-scheme",
            "content/bad-uri",
            "/resources/0/uri",
            json!("help.txt"),
        )
        .severity("error"),
        listed(
            "space-in-uri",
            "content/bad-uri",
            "/resources/0/uri",
            json!("notes://a/b c"),
        )
        .severity("warning"),
        listed(
            "time-without-zone",
            "content/bad-timestamp",
            "/resources/0/annotations",
            json!({"lastModified": "2026-01-31T12:00:00"}),
        ),
        listed(
            "file-icon",
            "content/unsafe-icon",
            "/resources/0/icons",
            json!([{"src": "file:///icon.png"}]),
        ),
        template("unclosed-template", "notes://notes/{title").severity("error"),
        template("hyphen-in-template", "notes://notes/{note-title}").severity("warning"),
        set(
            "embedding-without-type",
            "content/incomplete-embedding",
            "prompts/get",
            "/messages/0/content",
            embedded.clone(),
        )
        .steps(MODERN, &PROMPT),
        Sabotage::new(
            "embedding-without-resources",
            "content/incomplete-embedding",
        )
        .result("initialize", |result| {
            remove(&mut result["capabilities"], "resources")
        })
        .block(embedded)
        .legacy_call(),
    ]
}

fn output() -> Vec<Sabotage> {
    let refusal = |name, text: &'static str| {
        Sabotage::new(name, "output/schema-mismatch")
            .request("tools/call", move |_, wire| wire.reply(failure(text)))
            .steps(LATEST_LEGACY, &[FAILING_CALL])
            .says("own SDK refused")
    };
    vec![
        Sabotage::new("output-off-schema", "output/schema-mismatch")
            .result("tools/call", |result| {
                if let Some(words) = result.pointer_mut("/structuredContent/words") {
                    *words = "two".into();
                }
            })
            .says("words: expected an integer, found \"two\""),
        Sabotage::new("promise-as-text", "output/stringified-object")
            .block(json!({"type": "text", "text": "Words: [object Promise]"}))
            .legacy_call(),
        Sabotage::new("output-missing", "output/schema-mismatch")
            .result("tools/call", |result| remove(result, "structuredContent"))
            .modern_call(),
        Sabotage::new("error-off-schema", "output/schema-mismatch")
            .result("tools/call", |result| {
                result["isError"] = true.into();
                result["structuredContent"] = json!({"error": "no"});
            })
            .steps(MODERN, &["{call: list_notes, expect: {error: true}}"])
            .severity("warning"),
        refusal(
            "typescript-refuses-output",
            "MCP error -32602: Output validation error: Invalid structured content",
        ),
        refusal(
            "python-refuses-output",
            "Error executing tool read_note: 1 validation error for read_noteOutput\nresult",
        ),
        set(
            "structured-only",
            "output/no-text-copy",
            "tools/call",
            "/content",
            json!([]),
        )
        .modern_call(),
    ]
}
