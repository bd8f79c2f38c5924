//! Schemas that are legal, but that a named client or model API refuses.
//!
//! A rule warns if we ran the client or read its source or manual, and is a note if only users report it.

use serde_json::Value;

use super::pattern::{self, Flaw};
use super::walk::{Node, types, within};
use super::{Schema, Side, quoted};
use crate::finding::Severity;
use crate::registry::{Rule, rule};
use crate::schema::Dialect;

rule!(BOOLEAN_PROPERTY = "portability/boolean-property", Warning, [],
    what: "A top-level property has true or false as its schema.",
    why: "TypeScript SDK 1 refuses the whole tool list. Users report the same of Claude Desktop and Claude Code.",
    fix: "write {} for true, or better, give the property a type");
rule!(ROOT_COMBINATOR = "portability/root-combinator", Warning, [],
    what: "The root of an input schema has anyOf, oneOf, allOf, not, if or enum.",
    why: "The Anthropic API refuses the first three, and VS Code deletes all but enum. Users report that the OpenAI API refuses all but if. They are fine inside a property.",
    fix: "list every argument under `properties`, and check their combinations in the tool");
rule!(ARRAY_WITHOUT_ITEMS = "portability/array-without-items", Warning, [],
    what: "An array in an input schema has no `items`.",
    why: "VS Code throws, and the chat request fails. Users report that the OpenAI API refuses it too, which is all that is known where VS Code does not look: in $defs and in type lists. There it is a note.",
    fix: "add `items` with the type of the elements, or \"items\": {} for any");
rule!(PROPERTY_KEY = "portability/property-key", Warning, [],
    what: "An argument's name does not match ^[a-zA-Z0-9_.-]{1,64}$.",
    why: "The Anthropic API refuses the request, and Claude Code drops the tool.",
    fix: "rename the argument, and map it to the original name inside the tool");
rule!(OTHER_DIALECT = "portability/dialect", Warning, [],
    what: "An input schema is valid in its own dialect, but not in the one that a client checks it against.",
    why: "The Anthropic API demands 2020-12, and VS Code draft-07, whatever the schema declares. The usual cause is a tuple with a list under `items`.",
    fix: "use only what both dialects share; for a tuple, an object, or one `items` schema with minItems and maxItems");
rule!(NO_PROPERTIES = "portability/no-properties", Note, [],
    what: "The root of an input schema has no `properties`.",
    why: "Users report that the OpenAI API refuses it. VS Code repairs it.",
    fix: "add \"properties\": {}");
rule!(OUTPUT_TUPLE = "portability/output-tuple", Note, [],
    what: "An output schema has prefixItems with \"items\": false.",
    why: "Users report that Cursor reads it as draft-07, which allows no element at all, and refuses the results.",
    fix: "replace \"items\": false with maxItems");
rule!(LOOKAROUND = "portability/pattern-lookaround", Note, [],
    what: "A pattern in an input schema has a lookahead or lookbehind, as zod 4's e-mail pattern does.",
    why: "Users report that the OpenAI API refuses it. Whether only in strict mode is unconfirmed.",
    fix: "simplify the pattern, or leave it out and check the value in the tool");
rule!(GEMINI_SUBSET = "portability/gemini-subset", Note, [],
    what: "An input schema has a type list, an enum of other than strings, const, oneOf, allOf, exclusiveMinimum, or an argument whose name is not an identifier.",
    why: "Gemini's older `parameters` field has no place for them. The limits of its newer field are unconfirmed, and the SDKs emit these by themselves.",
    fix: "if the server must work with Gemini's `parameters`, keep to one type per value, string enums and plain names");
rule!(LOCAL_REF = "portability/local-ref", Note, [],
    what: "An input schema uses $ref.",
    why: "Users report that some versions of Copilot mishandle it. Whether they still do is unconfirmed.",
    fix: "inline the definition if the server must work with those versions");
rule!(UNKNOWN_FORMAT = "portability/unknown-format", Note, [],
    what: "An output schema has a format such as uint32, which comes from Rust's types.",
    why: "The TypeScript clients log a warning for each one.",
    fix: "leave the format out, and state the range with minimum and maximum");
rule!(LONG_DESCRIPTION = "portability/long-description", Note, [],
    what: "A description inside an input schema is longer than 1,024 characters.",
    why: "VS Code cuts it short for GPT-4 models. The tool still works.",
    fix: "put what matters most in the first 1,024 characters");

const ROOT_KEYWORDS: [(&str, &str); 6] = [
    ("anyOf", "the Anthropic API refuses"),
    ("oneOf", "the Anthropic API refuses"),
    ("allOf", "the Anthropic API refuses"),
    ("not", "VS Code deletes"),
    ("if", "VS Code deletes"),
    ("enum", "the OpenAI API is reported to refuse"),
];
const VS_CODE_DESCRIPTION: usize = 1024;

pub(super) fn check(schema: &Schema) {
    check_top_properties(schema);
    match schema.side {
        Side::Input => {
            check_input_root(schema);
            schema.walk(|node| check_input(schema, node));
        }
        Side::Output => schema.walk(|node| check_output(schema, node)),
    }
}

fn check_top_properties(schema: &Schema) {
    let mut pointer = schema.pointer("/properties");
    for (key, property) in schema.root["properties"].as_object().into_iter().flatten() {
        within(&mut pointer, key, |pointer| {
            let flag = |rule, problem: &str| schema.tool.flag(rule, pointer, problem);
            if property.is_boolean() {
                let problem = "TypeScript SDK 1 refuses a tool list with true or false here";
                flag(&BOOLEAN_PROPERTY, problem);
            }
            if schema.side == Side::Output {
                return;
            }
            let made_of = |extra: &str| {
                key.chars()
                    .all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
            };
            if !made_of("_.-") || !(1..=64).contains(&key.len()) {
                let problem = "the Anthropic API takes only 1 to 64 of a-z A-Z 0-9 _ . - as a name";
                flag(&PROPERTY_KEY, problem);
            } else if !made_of("_") || key.starts_with(|c: char| c.is_ascii_digit()) {
                flag(&GEMINI_SUBSET, "Gemini documents only identifiers as names");
            }
        });
    }
}

fn check_input_root(schema: &Schema) {
    let flag = |rule, rest: &str, problem: &str| {
        schema.tool.flag(rule, &schema.pointer(rest), problem);
    };
    let has = |keyword: &str| schema.root.get(keyword).is_some();
    if let Some((keyword, who)) = ROOT_KEYWORDS.into_iter().find(|(keyword, _)| has(keyword)) {
        let problem = format!("{who} {keyword} at the root");
        flag(&ROOT_COMBINATOR, &format!("/{keyword}"), &problem);
    } else if !has("properties") {
        let problem = "the OpenAI API is reported to refuse an object without `properties`";
        flag(&NO_PROPERTIES, "", problem);
    }
    let demands = [
        (Dialect::Draft2020, "the Anthropic API demands 2020-12"),
        (Dialect::Draft7, "VS Code demands draft-07"),
    ];
    let refusal = demands.into_iter().find_map(|(dialect, demand)| {
        let (pointer, problem) = super::schemas::violation(schema.root, dialect)?;
        Some((pointer, format!("{demand}, where {problem}")))
    });
    if let Some((pointer, problem)) = refusal {
        flag(&OTHER_DIALECT, &pointer, &problem);
    }
}

fn check_input(schema: &Schema, node: &Node) {
    let flag = |rule, keyword, problem: &str| flag_keyword(schema, node, rule, keyword, problem);
    check_array(schema, node);
    if node.schema["pattern"].as_str().and_then(pattern::flaw) == Some(Flaw::Lookaround) {
        let problem = "the OpenAI API is reported to refuse lookahead and lookbehind";
        flag(&LOOKAROUND, "pattern", problem);
    }
    if let Some(keyword) = beyond_gemini(node.schema) {
        let problem = "Gemini's older `parameters` field cannot express this";
        flag(&GEMINI_SUBSET, keyword, problem);
    }
    if node.schema["$ref"]
        .as_str()
        .is_some_and(|r| r.starts_with('#'))
    {
        let problem = "some versions of Copilot are reported to mishandle references";
        flag(&LOCAL_REF, "$ref", problem);
    }
    let description = node.schema["description"].as_str().unwrap_or_default();
    if description.chars().count() > VS_CODE_DESCRIPTION {
        let problem = "VS Code cuts this to 1,024 characters for GPT-4 models";
        flag(&LONG_DESCRIPTION, "description", problem);
    }
}

fn check_array(schema: &Schema, node: &Node) {
    if !types(node.schema).any(|kind| kind == "array") || node.schema.get("items").is_some() {
        return;
    }
    let confirmed = node.schema["type"] == "array"
        && !matches!(node.route.detour, Some("$defs" | "definitions"));
    let (severity, who) = match confirmed {
        true => (Severity::Warning, "VS Code refuses"),
        false => (Severity::Note, "the OpenAI API is reported to refuse"),
    };
    let problem = format!("{who} an array without `items`");
    if let Some(finding) = schema.tool.at(&ARRAY_WITHOUT_ITEMS, node.pointer, &problem) {
        schema.tool.report(finding.severity(severity));
    }
}

fn beyond_gemini(schema: &Value) -> Option<&'static str> {
    let mut allowed = schema["enum"].as_array().into_iter().flatten();
    if schema["type"].is_array() {
        Some("type")
    } else if !allowed.all(Value::is_string) {
        Some("enum")
    } else {
        let unknown = ["const", "oneOf", "allOf", "exclusiveMinimum"];
        unknown.into_iter().find(|key| schema.get(key).is_some())
    }
}

fn check_output(schema: &Schema, node: &Node) {
    let flag = |rule, keyword, problem: &str| flag_keyword(schema, node, rule, keyword, problem);
    if node.schema["prefixItems"].is_array() && node.schema["items"] == false {
        let problem = "Cursor is reported to refuse every result of such a tuple";
        flag(&OUTPUT_TUPLE, "items", problem);
    }
    let format = &node.schema["format"];
    let is_unknown =
        |name: &str| name.starts_with("uint") || ["int", "int8", "int16"].contains(&name);
    if format.as_str().is_some_and(is_unknown) {
        let problem = format!("the TypeScript clients warn of {}", quoted(format));
        flag(&UNKNOWN_FORMAT, "format", &problem);
    }
}

fn flag_keyword(schema: &Schema, node: &Node, rule: &Rule, keyword: &str, problem: &str) {
    let pointer = format!("{}/{keyword}", node.pointer);
    schema.tool.flag(rule, &pointer, problem);
}
