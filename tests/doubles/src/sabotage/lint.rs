//! Faults in the definitions that a server lists. Each row plants several, to save runs.

use serde_json::{Value, json};

use super::Sabotage;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

pub fn table() -> Vec<Sabotage> {
    let rows = [schemas(), names(), portability(), prose(), legal()];
    // The planted tools exist only in the list.
    let uncalled = |row: Sabotage| row.options(&["--skip", "*"]);
    rows.into_iter().flatten().map(uncalled).collect()
}

fn tool(name: &str, input_schema: Value) -> Value {
    json!({"name": name, "description": "A planted tool", "inputSchema": input_schema})
}

/// A tool with one argument, `x`.
fn taking(name: &str, x: Value) -> Value {
    tool(name, json!({"type": "object", "properties": {"x": x}}))
}

fn with(mut tool: Value, member: &str, value: Value) -> Value {
    tool[member] = value;
    tool
}

fn named(name: &str) -> Value {
    taking(name, json!({"type": "string"}))
}

/// Adds tools to the list, in a run of one revision.
fn listing(row: Sabotage, revision: &'static str, tools: Vec<Value>) -> Sabotage {
    row.options(&["--revision", revision])
        .result("tools/list", move |result| {
            items(result, "tools").extend(tools.clone());
        })
}

fn items<'a>(result: &'a mut Value, field: &str) -> &'a mut Vec<Value> {
    result[field].as_array_mut().expect("the server lists")
}

fn repeat_first(result: &mut Value, field: &str) {
    let items = items(result, field);
    items.push(items[0].clone());
}

fn schemas() -> Vec<Sabotage> {
    let header = |name: &str, kind: &str| json!({"type": kind, "x-mcp-header": name});
    let headers = json!({"type": "object", "properties": {
        "a": header("Two words", "string"),
        "b": header("Region", "string"),
        "c": header("REGION", "string"),
        "d": header("Ratio", "number"),
        "e": {"type": "array", "items": header("Item", "string")},
        "api_key": header("Key", "string"),
    }});
    let faulty = Sabotage::new("faulty-schemas", "schema/root-not-object")
        .says("/inputSchema/type: expected \"object\", found nothing")
        .says("zod 4")
        .says("/outputSchema/type: expected \"object\", found \"array\"")
        .also("schema/invalid")
        .says("/inputSchema/properties/x/type")
        .says("/inputSchema/properties/x/items")
        .also("schema/bad-pattern")
        .says("a `[` is never closed")
        .also("schema/dangling-ref")
        .says("\"#/$defs/Gone\" does not exist")
        .says("leads only back")
        .also("schema/external-ref")
        .also("schema/required-not-defined")
        .says("did you mean \"title\"")
        .also("schema/default-of-wrong-type")
        .also("schema/unsatisfiable");
    let misspelled = json!({"type": "object", "properties": {"title": {}}, "required": ["titel"]});
    let tools = vec![
        tool("empty", json!({"$schema": DRAFT_7})),
        with(named("lists"), "outputSchema", json!({"type": "array"})),
        taking("mistyped", json!({"type": "str"})),
        taking("tuple", json!({"type": "array", "items": [{}]})),
        taking("pattern", json!({"type": "string", "pattern": "[a-"})),
        taking("dangling", json!({"$ref": "#/$defs/Gone"})),
        taking("circular", json!({"$ref": "#/properties/x"})),
        taking("remote", json!({"$ref": "https://schemas.invalid/x.json"})),
        tool("misspelled", misspelled),
        taking("default", json!({"type": "integer", "default": "ten"})),
        taking("bounds", json!({"minimum": 2, "maximum": 1})),
    ];
    let mirrored = Sabotage::new("faulty-headers", "tools/bad-header-annotation")
        .says("\"Two words\" is not an HTTP header name")
        .says("\"REGION\" is named twice")
        .says("type number")
        .says("under `items`")
        .also("tools/secret-in-header");
    vec![
        listing(faulty, "2025-11-25", tools),
        listing(mirrored, "2026-07-28", vec![tool("mirrored", headers)]),
    ]
}

fn names() -> Vec<Sabotage> {
    let faulty = Sabotage::new("faulty-names", "tools/bad-name")
        .says("contains ' '")
        .says("has 129 characters")
        .also("portability/tool-name")
        .says("contains '.'")
        .says("has 65 characters")
        .says("Gemini")
        .also("portability/prefixed-name")
        .also("tools/duplicate-name")
        .also("resources/duplicate-uri")
        .result("resources/list", |result| repeat_first(result, "resources"))
        .also("prompts/duplicate-name")
        .says("\"title\" occurs twice")
        .result("prompts/list", |result| {
            repeat_first(&mut result["prompts"][0], "arguments");
            repeat_first(result, "prompts");
        });
    let odd = ["save note", "notes.save", "2fa", "twin", "twin"].map(named);
    let long = [129, 65, 60].map(|length| named(&"n".repeat(length)));
    let numbered = |count| Vec::from_iter((0..count).map(|n| named(&format!("tool_{n}"))));
    let many = Sabotage::new("many-tools", "portability/many-tools");
    let too_many = Sabotage::new("too-many-tools", "portability/list-too-long");
    vec![
        listing(faulty, "2025-11-25", odd.into_iter().chain(long).collect()),
        listing(many, "2026-07-28", numbered(129)),
        listing(
            too_many.also("tools/context-cost"),
            "2026-07-28",
            numbered(1025),
        ),
    ]
}

fn portability() -> Vec<Sabotage> {
    let refused = Sabotage::new("refused-schemas", "portability/boolean-property")
        .also("portability/root-combinator")
        .says("/inputSchema/anyOf: the Anthropic API")
        .also("portability/array-without-items")
        .says("/inputSchema/properties/x: VS Code")
        .also("portability/property-key")
        .says("/inputSchema/properties/StartTime<")
        .also("portability/dialect")
        .says("demands 2020-12");
    let tools = vec![
        taking("anything", json!(true)),
        tool(
            "either",
            json!({"type": "object", "anyOf": [{"required": ["a"]}]}),
        ),
        taking("list", json!({"type": "array"})),
        tool(
            "calls",
            json!({"type": "object", "properties": {"StartTime<": {}}}),
        ),
        taking("tuple", json!({"type": "array", "items": [{}]})),
    ];
    vec![listing(refused, "2025-06-18", tools)]
}

fn prose() -> Vec<Sabotage> {
    let row = Sabotage::new("misleading-definitions", "definitions/invisible-characters")
        .says("they spell \"hi\"")
        .says("/inputSchema/properties/x/description: 1 invisible character")
        .says("/instructions")
        .result("initialize", |result| {
            result["instructions"] = "Use \u{202e}this".into();
        })
        .also("tools/contradictory-annotations");
    let hints = json!({"readOnlyHint": true, "destructiveHint": true});
    let tools = vec![
        with(
            named("tagged"),
            "description",
            "Adds\u{e0068}\u{e0069}".into(),
        ),
        taking("spaced", json!({"description": "a\u{200b}b"})),
        with(named("torn"), "annotations", hints),
    ];
    vec![listing(row, "2025-11-25", tools)]
}

/// What the SDKs emit by themselves, and what only looks like a fault.
fn legal() -> Vec<Sabotage> {
    let row = Sabotage::new("legal-definitions", "portability/gemini-subset")
        .severity("note")
        .also("portability/no-properties")
        .also("portability/local-ref")
        .also("portability/pattern-lookaround")
        .also("portability/long-description")
        .also("portability/output-tuple")
        .also("portability/unknown-format")
        .also("schema/older-dialect")
        .also("tools/no-description");
    let referring = json!({
        "type": "object",
        "properties": {
            "escaped": {"$ref": "#/$defs/a~1b%20c"},
            "anchored": {"$ref": "#tree"},
            "either": {"properties": {"a": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
            "x-mcp-header": {"type": "string", "default": "$ref"},
            "data": {"default": {"$ref": "#/gone", "type": "array", "x-mcp-header": ""}},
        },
        "$defs": {"a/b c": {"$anchor": "tree", "properties": {"child": {"$ref": "#"}}}},
    });
    let output = json!({"type": "array", "prefixItems": [{"format": "uint32"}], "items": false});
    let scripts = "👩\u{200d}💻 می\u{200c}خواهم \u{200f}שלום 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
    let tools = vec![
        taking(
            "optional",
            json!({"anyOf": [{"type": "string"}, {"type": "null"}], "default": null}),
        ),
        taking("nullable", json!({"type": ["integer", "null"]})),
        tool(
            "bare",
            json!({"type": "object", "additionalProperties": false}),
        ),
        tool(
            "labelled",
            json!({"$schema": DRAFT_7, "type": "object", "properties": {}}),
        ),
        tool("referring", referring),
        taking(
            "mail",
            json!({"pattern": "^(?!\\.)[^\u{0}]+$", "description": "a".repeat(1025)}),
        ),
        with(named("pair"), "outputSchema", output),
        with(named("terse"), "description", "".into()),
        with(named("Terse"), "description", scripts.into()),
    ];
    vec![listing(row, "2026-07-28", tools)]
}
