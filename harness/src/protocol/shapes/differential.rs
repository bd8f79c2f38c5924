//! Proves the shapes against the official schemas, on the official examples and mutations of them.
//!
//! `MCP_SPEC_DIR` names a folder with `schema/REVISION.json` and `examples/TYPE/*.json`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{INPUT_REQUIRED, Shape, notification, result, server_request};
use crate::protocol::Revision;
use crate::schema::Validator;

const MUTATIONS: usize = 300;

const RESULTS: [(&str, &str); 10] = [
    ("InitializeResult", "initialize"),
    ("DiscoverResult", "server/discover"),
    ("ListToolsResult", "tools/list"),
    ("ListPromptsResult", "prompts/list"),
    ("ListResourcesResult", "resources/list"),
    ("ListResourceTemplatesResult", "resources/templates/list"),
    ("CallToolResult", "tools/call"),
    ("ReadResourceResult", "resources/read"),
    ("GetPromptResult", "prompts/get"),
    ("CompleteResult", "completion/complete"),
];

const MESSAGES: [&str; 9] = [
    "CancelledNotification",
    "CreateMessageRequest",
    "ElicitRequest",
    "LoggingMessageNotification",
    "ProgressNotification",
    "ResourceUpdatedNotification",
    "SubscriptionsAcknowledgedNotification",
    "ToolListChangedNotification",
    "ListRootsRequest",
];

/// Members that other rules judge: schemas, the type of a result and its input requests. Sampling
/// metadata and capability settings are left alone since the generated `JSONValue` is too strict.
const NOT_OURS: [&str; 8] = [
    "/inputSchema/",
    "/outputSchema/",
    "/resultType",
    "/inputRequests/",
    "/metadata/",
    "/logging/",
    "/completions/",
    "/extensions/",
];

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

struct Spec(PathBuf);

impl Spec {
    fn examples(&self, name: &str) -> Vec<Value> {
        let files = fs::read_dir(self.0.join("examples").join(name))
            .into_iter()
            .flatten();
        let paths: BTreeSet<_> = files.map(|file| file.unwrap().path()).collect();
        paths.iter().map(read).collect()
    }

    /// The examples of a type, and those of its parts set in a frame of ours.
    fn samples(&self, name: &str) -> Vec<Value> {
        let framed = |parts: &str, frame: &dyn Fn(Value) -> Value| -> Vec<Value> {
            let parts = parts.split(' ').flat_map(|part| self.examples(part));
            parts.map(frame).collect()
        };
        let page = |key: &str, item| json!({key: [item], "ttlMs": 0, "cacheScope": "public"});
        let asking = |params| json!({"method": "elicitation/create", "params": params});
        let sampling = |params| json!({"method": "sampling/createMessage", "params": params});
        let mut samples = match name {
            "InitializeResult" => framed("ServerCapabilities", &|capabilities| {
                let icon = json!({"src": "https://a.invalid/i", "sizes": ["any"], "theme": "dark"});
                let info = json!({"name": "a", "version": "1", "title": "A", "icons": [icon]});
                json!({"protocolVersion": "x", "capabilities": capabilities, "serverInfo": info})
            }),
            "ListToolsResult" => framed("Tool", &|mut tool| {
                tool["annotations"] = json!({"title": "T", "readOnlyHint": true});
                tool["execution"] = json!({"taskSupport": "optional"});
                page("tools", tool)
            }),
            "ListResourcesResult" => framed("Resource", &|item| page("resources", item)),
            "ReadResourceResult" => framed("BlobResourceContents", &|item| page("contents", item)),
            "CallToolResult" => framed(
                "TextContent ImageContent AudioContent ResourceLink EmbeddedResource",
                &|block| json!({"content": [block]}),
            ),
            "CreateMessageRequest" => framed("CreateMessageRequestParams", &sampling),
            "ElicitRequest" => [
                framed("ElicitRequestFormParams ElicitRequestURLParams", &asking),
                framed(
                    "StringSchema NumberSchema BooleanSchema UntitledSingleSelectEnumSchema \
                     TitledSingleSelectEnumSchema UntitledMultiSelectEnumSchema \
                     TitledMultiSelectEnumSchema",
                    &|input| {
                        let form = json!({"type": "object", "properties": {"a": input}});
                        asking(json!({"message": "?", "requestedSchema": form}))
                    },
                ),
            ]
            .concat(),
            _ => Vec::new(),
        };
        samples.extend(self.examples(name));
        samples
    }

    fn validator(&self, name: &str, revision: Revision) -> Option<Validator> {
        let mut schema = read(self.0.join(format!("schema/{revision}.json")));
        let defined = |key: &&str| schema[*key].get(name).is_some();
        let home = ["$defs", "definitions"].into_iter().find(defined)?;
        schema["$ref"] = format!("#/{home}/{name}").into();
        Some(Validator::new(&schema).unwrap())
    }
}

fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => (0..)
            .map(|index: u32| index.to_string())
            .zip(items)
            .collect(),
        Value::Object(members) => members
            .iter()
            .map(|(k, v)| (k.replace('/', "~1"), v))
            .collect(),
        _ => Vec::new(),
    };
    for (step, child) in children {
        let pointer = format!("{at}/{step}");
        pointers(child, &pointer, found);
        if !NOT_OURS.iter().any(|part| pointer.contains(part)) {
            found.push(pointer);
        }
    }
}

/// The value, then copies with one part replaced or removed.
fn mutations(value: &Value, runner: &mut TestRunner) -> Vec<Value> {
    let mut places = Vec::new();
    pointers(value, "", &mut places);
    let others = json!([
        null,
        true,
        -1,
        0,
        0.5,
        2,
        "",
        "text",
        "image",
        "url",
        [],
        ["a"],
        [1]
    ]);
    let others = select(others.as_array().unwrap().clone());
    let changes = (any::<Index>(), proptest::option::weighted(0.8, others));
    let count = if places.is_empty() { 0 } else { MUTATIONS };
    let mutated = (0..count).map(|_| {
        let (place, replacement) = changes.new_tree(runner).unwrap().current();
        let (mut value, place) = (value.clone(), place.get(&places));
        let (holder, key) = place.rsplit_once('/').unwrap();
        match (replacement, value.pointer_mut(holder).unwrap()) {
            (None, Value::Object(members)) => drop(members.remove(&key.replace("~1", "/"))),
            (other, _) => *value.pointer_mut(place).unwrap() = other.unwrap_or_default(),
        }
        value
    });
    [value.clone()].into_iter().chain(mutated).collect()
}

/// Our shape for a sample, the part of it that the shape describes, and a frame for that part.
fn ours(name: &str, sample: &Value) -> (&'static Shape, Value, Option<Value>) {
    if let Some(method) = sample["method"].as_str() {
        let (_, shape) = notification(method).or(server_request(method)).unwrap();
        let params = sample.get("params").cloned().unwrap_or(json!({}));
        return (
            shape,
            params,
            Some(json!({"jsonrpc": "2.0", "id": 1, "method": method})),
        );
    }
    let method = RESULTS.iter().find(|pair| pair.0 == name);
    let mut sample = sample.clone();
    sample["resultType"] = "complete".into();
    (
        method.map_or(&INPUT_REQUIRED, |pair| result(pair.1)),
        sample,
        None,
    )
}

/// Where we differ on purpose.
fn is_known_difference(value: &Value, revision: Revision) -> bool {
    // The lint of definitions judges the root type of an output schema.
    let output_type = &value["tools"][0]["outputSchema"];
    let foreign_output = output_type.is_object() && output_type["type"] != "object";
    // `mode` is an unknown member in 2025-06-18, but clients go by it in any revision.
    let early_mode = revision == Revision::V2025_06_18 && value.get("mode").is_some();
    // `_meta` is declared on every message, though the first schemas omit it on some.
    let early_meta = revision <= Revision::V2025_06_18 && !value["_meta"].is_object();
    (foreign_output && !revision.is_modern())
        || early_mode
        || (early_meta && value.get("_meta").is_some())
}

#[test]
#[ignore = "needs the official schemas and examples in MCP_SPEC_DIR"]
fn shapes_agree_with_the_official_schemas() {
    let spec = Spec(env::var_os("MCP_SPEC_DIR").expect("MCP_SPEC_DIR").into());
    let names = RESULTS.map(|pair| pair.0).into_iter().chain(MESSAGES);
    let mut runner = TestRunner::deterministic();
    let (mut accepted, mut refused, mut disputed) = (0, 0, BTreeSet::new());
    for name in names.chain(["InputRequiredResult"]) {
        let samples = spec.samples(name);
        assert!(!samples.is_empty(), "no example of {name}");
        let official = Revision::ALL.map(|revision| (revision, spec.validator(name, revision)));
        for (shape, part, frame) in samples.iter().map(|sample| ours(name, sample)) {
            for value in mutations(&part, &mut runner) {
                let whole = frame.clone().map_or(value.clone(), |mut frame| {
                    frame["params"] = value.clone();
                    frame
                });
                for (revision, validator) in &official {
                    let Some(validator) = validator else { continue };
                    match (validator.is_valid(&whole), shape.fits(&value, *revision)) {
                        (true, true) => accepted += 1,
                        (false, false) => refused += 1,
                        _ if is_known_difference(&value, *revision) => {}
                        (valid, _) => drop(
                            disputed.insert(format!("{name} {revision} valid={valid} {value}")),
                        ),
                    }
                }
            }
        }
    }
    let examples = Vec::from_iter(disputed.iter().take(20));
    assert!(
        disputed.is_empty(),
        "{} disputed: {examples:#?}",
        disputed.len()
    );
    println!("both accept {accepted} messages, and both refuse {refused}");
    assert!(accepted > 10_000 && refused > 10_000);
}
