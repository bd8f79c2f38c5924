//! Whether a tool's schemas are valid, and mean something.

use std::collections::HashSet;

use serde_json::Value;

use super::pattern::{self, Flaw};
use super::walk::{Node, types};
use super::{Definition, Schema, Side, cost, quoted};
use crate::finding::Severity;
use crate::protocol::{Revision, Surface};
use crate::registry::rule;
use crate::schema::{Dialect, Unusable, resolve};
use crate::text::{counted, did_you_mean};

rule!(ROOT_NOT_OBJECT = "schema/root-not-object", Error, ["tools/input-schema-object", "tools/output-schema-object"],
    what: "The root of a tool's schema lacks \"type\": \"object\".",
    why: "The TypeScript clients refuse the whole tool list, so no tool of the server shows up. From 2026-07-28 an output schema may have any type.",
    fix: "make the root {\"type\": \"object\", \"properties\": {...}}");
rule!(INVALID = "schema/invalid", Error, ["jsonschema/valid-for-dialect", "tools/schema-valid-legacy"],
    what: "A tool's schema is not valid JSON Schema.",
    why: "Model APIs refuse every request that carries it, and VS Code throws. Without $schema the dialect is 2020-12; before 2025-11-25, older drafts pass too.",
    fix: "correct the keyword at this pointer");
rule!(BAD_PATTERN = "schema/bad-pattern", Error, ["jsonschema/valid-for-dialect"],
    what: "A `pattern` is not a JavaScript regular expression.",
    why: "A client that compiles the schema fails on it. Syntax that only Python or PCRE has is a warning.",
    fix: "write the pattern in ECMA-262 syntax");
rule!(DANGLING_REF = "schema/dangling-ref", Error, ["jsonschema/valid-for-dialect"],
    what: "A $ref leads nowhere, or only back to itself.",
    why: "The model never learns the type. In an output schema, the TypeScript clients refuse the list or the call.",
    fix: "put the definition under $defs in the same schema, or inline it");
rule!(EXTERNAL_REF = "schema/external-ref", Warning, [],
    what: "A $ref points outside its schema.",
    why: "Clients do not fetch references, and should refuse a schema that needs one. mcp-check does not fetch it either.",
    fix: "put the definition under $defs in the same schema");
rule!(REQUIRED_ABSENT = "schema/required-not-defined", Warning, [],
    what: "`required` names a property that `properties` does not define.",
    why: "The model is not told what to send. It is usually a typo or a renamed argument.",
    fix: "define the property, or take it out of `required`");
rule!(UNSATISFIABLE = "schema/unsatisfiable", Warning, [],
    what: "No value can satisfy a schema.",
    why: "A client that validates refuses every use of it.",
    fix: "correct the bounds, or the type of the allowed values");
rule!(BAD_DEFAULT = "schema/default-of-wrong-type", Warning, [],
    what: "A `default` does not have the type that its schema asks for.",
    why: "Models and forms copy the default, and the call is then refused. A default of null, which SDKs write for optional arguments, is not judged.",
    fix: "correct the default, or the type");
rule!(OLDER_DIALECT = "schema/older-dialect", Note, ["jsonschema/prefer-2020-12"],
    what: "Tool schemas declare a dialect other than 2020-12.",
    why: "That is legal, and TypeScript SDK 1 does it by itself. Users reported that Claude Desktop and Claude Code refused draft-07 output schemas; whether they still do is unconfirmed.",
    fix: "emit JSON Schema 2020-12; with the TypeScript SDK, move to version 2");

/// A chain of bare references that is longer than this is not followed to its end.
const MAX_HOPS: usize = 8;
/// Spelling suggestions compare against every property, so they are for small objects only.
const MAX_SUGGESTED_AMONG: usize = 50;

/// Reports the faults of a schema, and says whether it is valid JSON Schema with a proper root.
pub(super) fn check(schema: &Schema) -> bool {
    if !has_proper_root(schema) || !is_valid(schema) {
        return false;
    }
    check_references(schema);
    cost::check(schema);
    schema.walk(|node| {
        check_pattern(schema, node);
        check_required(schema, node);
        check_default(schema, node);
        if let Some(problem) = contradiction(node.schema) {
            schema.tool.flag(&UNSATISFIABLE, node.pointer, &problem);
        }
    });
    true
}

pub(super) fn check_dialects(surface: &Surface, server: &Definition) {
    for member in [Side::Input, Side::Output].map(Side::member) {
        let declared = surface.tools.iter().map(|tool| &tool[member]["$schema"]);
        let mut older = declared.filter(|uri| uri.as_str().is_some_and(|u| !u.contains("2020-12")));
        if let Some(first) = older.next() {
            let tools = counted(older.count() + 1, "tool");
            let message = format!("/{member}/$schema is {} in {tools}", quoted(first));
            let finding = OLDER_DIALECT.finding(message);
            server.add(finding.subject("tools/list").cause(member));
        }
    }
}

fn has_proper_root(schema: &Schema) -> bool {
    let revision = schema.tool.revision;
    let must_be_object = schema.side == Side::Input
        || (Revision::V2025_06_18..=Revision::LATEST_LEGACY).contains(&revision);
    if !must_be_object || schema.root["type"] == "object" {
        return true;
    }
    let found = schema.root.get("type").map_or("nothing".to_owned(), quoted);
    let problem = format!("expected \"object\", found {found}");
    let pointer = schema.pointer("/type");
    if let Some(mut finding) = schema.tool.at(&ROOT_NOT_OBJECT, &pointer, &problem) {
        let keywords = schema.root.as_object().map_or(0, serde_json::Map::len);
        if keywords == 1 && schema.root["$schema"].is_string() {
            finding = finding.help("zod-to-json-schema makes this empty schema of a zod 4 type: use z.toJSONSchema(), or pin zod 3");
        }
        schema
            .tool
            .report(finding.evidence(schema.root.to_string()));
    }
    false
}

fn is_valid(schema: &Schema) -> bool {
    let violation = match Dialect::declared(schema.root) {
        Ok(Some(dialect)) => violation(schema.root, dialect),
        Ok(None) => violation(schema.root, Dialect::Draft2020).filter(|_| {
            let fits = |dialect: Dialect| dialect.check(schema.root).is_ok();
            let has_default = schema.tool.revision >= Revision::V2025_11_25;
            has_default || !(fits(Dialect::Draft7) || fits(Dialect::Draft4))
        }),
        // A dialect that we do not know is our limit, and no fault.
        Err(_) => None,
    };
    if let Some((pointer, problem)) = &violation {
        schema
            .tool
            .flag(&INVALID, &schema.pointer(pointer), problem);
    }
    violation.is_none()
}

/// Where and how a schema breaks a dialect's meta-schema.
pub(super) fn violation(root: &Value, dialect: Dialect) -> Option<(String, String)> {
    match dialect.check(root) {
        Err(Unusable::Invalid { pointer, problem }) => Some((pointer, problem)),
        _ => None,
    }
}

fn check_pattern(schema: &Schema, node: &Node) {
    let written = &node.schema["pattern"];
    let (severity, problem) = match written.as_str().and_then(pattern::flaw) {
        Some(Flaw::Broken(problem)) => (Severity::Error, problem),
        Some(Flaw::Foreign(problem)) => (Severity::Warning, problem),
        Some(Flaw::Lookaround) | None => return,
    };
    let problem = format!("JavaScript cannot compile {}: {problem}", quoted(written));
    let pointer = format!("{}/pattern", node.pointer);
    if let Some(finding) = schema.tool.at(&BAD_PATTERN, &pointer, &problem) {
        schema.tool.report(finding.severity(severity));
    }
}

fn check_references(schema: &Schema) {
    let mut anchors = HashSet::new();
    let mut has_inner_ids = false;
    schema.walk(|node| {
        let named = |keyword| node.schema[keyword].as_str();
        anchors.extend(["$anchor", "$dynamicAnchor"].into_iter().filter_map(named));
        match named("$id").map(|id| id.strip_prefix('#')) {
            Some(Some(anchor)) => anchors.extend([anchor]),
            Some(None) => has_inner_ids |= node.route.depth > 0,
            None => {}
        }
    });
    // An inner $id changes what references below it mean, and we would rather not guess.
    if has_inner_ids {
        return;
    }
    let own_id = schema.root["$id"].as_str().unwrap_or_default();
    schema.walk(|node| {
        let Some(reference) = node.schema["$ref"].as_str() else {
            return;
        };
        let (document, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let (rule, problem) = if !own_id.trim_end_matches('#').ends_with(document) {
            if document.contains("://json-schema.org/") {
                return;
            }
            (&EXTERNAL_REF, "is outside the schema")
        } else if anchors.contains(fragment) {
            return;
        } else if resolve(schema.root, &format!("#{fragment}")).is_none() {
            (&DANGLING_REF, "does not exist")
        } else if leads_back(schema.root, node.schema) {
            (&DANGLING_REF, "leads only back to this reference")
        } else {
            return;
        };
        let problem = format!("{} {problem}", quoted(&node.schema["$ref"]));
        let pointer = format!("{}/$ref", node.pointer);
        schema.tool.flag(rule, &pointer, &problem);
    });
}

fn leads_back(root: &Value, start: &Value) -> bool {
    let next = |node: &&Value| resolve(root, node["$ref"].as_str()?);
    let mut chain = std::iter::successors(Some(start), next)
        .skip(1)
        .take(MAX_HOPS);
    chain.any(|node| std::ptr::eq(node, start))
}

fn check_required(schema: &Schema, node: &Node) {
    let Some(required) = node.schema["required"].as_array() else {
        return;
    };
    let elsewhere = ["allOf", "anyOf", "oneOf", "if", "$ref", "patternProperties"];
    let properties = node.schema["properties"].as_object();
    let is_definition = matches!(node.route.detour, Some("$defs" | "definitions"))
        && node.route.depth == 1
        && properties.is_some();
    if (node.route.partial && !is_definition)
        || node.schema["additionalProperties"].is_object()
        || elsewhere.iter().any(|key| node.schema.get(key).is_some())
    {
        return;
    }
    for (index, value) in required.iter().enumerate() {
        let name = value.as_str().unwrap_or_default();
        if properties.is_some_and(|defined| defined.contains_key(name)) {
            continue;
        }
        let pointer = format!("{}/required/{index}", node.pointer);
        let problem = format!("{} is not among the properties", quoted(value));
        let Some(mut finding) = schema.tool.at(&REQUIRED_ABSENT, &pointer, &problem) else {
            return;
        };
        if let Some(defined) = properties.filter(|defined| defined.len() <= MAX_SUGGESTED_AMONG) {
            let short = |name: &&str| name.len() <= 64;
            let candidates = defined.keys().map(String::as_str).filter(short);
            finding.message += &did_you_mean(name, candidates.filter(|_| short(&name)));
        }
        schema.tool.report(finding);
    }
}

fn contradiction(schema: &Value) -> Option<String> {
    let bounds = [
        ("minimum", "maximum"),
        ("minLength", "maxLength"),
        ("minItems", "maxItems"),
    ];
    for (low, high) in bounds {
        if let (Some(least), Some(most)) = (schema[low].as_f64(), schema[high].as_f64())
            && least > most
        {
            return Some(format!("{low} is {least}, but {high} is {most}"));
        }
    }
    let allowed = schema["enum"].as_array()?;
    (!allowed.iter().any(|value| has_its_type(schema, value)))
        .then(|| "`enum` has no value that the type allows".to_owned())
}

fn has_its_type(schema: &Value, value: &Value) -> bool {
    let mut kinds = types(schema).peekable();
    kinds.peek().is_none()
        || kinds.any(|kind| match value {
            Value::Null => kind == "null",
            Value::Bool(_) => kind == "boolean",
            Value::Number(_) => kind == "number" || kind == "integer",
            Value::String(_) => kind == "string",
            Value::Array(_) => kind == "array",
            Value::Object(_) => kind == "object",
        })
}

fn check_default(schema: &Schema, node: &Node) {
    let default = &node.schema["default"];
    if !default.is_null() && !has_its_type(node.schema, default) {
        let problem = format!("{} is not of type {}", quoted(default), node.schema["type"]);
        schema
            .tool
            .flag(&BAD_DEFAULT, &format!("{}/default", node.pointer), &problem);
    }
}
