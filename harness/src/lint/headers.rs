//! `x-mcp-header`, which asks HTTP clients to copy an argument into a header.

use std::collections::HashSet;

use super::walk::{Node, types};
use super::{Schema, Side, quoted};
use crate::registry::rule;

rule!(BAD_HEADER = "tools/bad-header-annotation", Error,
    ["tools/header-name-syntax", "tools/header-name-unique", "tools/header-primitive-type", "tools/header-reachable"],
    what: "An x-mcp-header annotation has a bad or repeated name, or sits where it is not allowed.",
    why: "An HTTP client must drop such a tool from its list.",
    fix: "give each x-mcp-header its own HTTP token, on a string, boolean or integer reached through `properties` alone");
rule!(SECRET_HEADER = "tools/secret-in-header", Warning, ["tools/header-not-sensitive"],
    what: "An argument named like a secret is mirrored into an HTTP header.",
    why: "Proxies and load balancers see and log headers.",
    fix: "remove x-mcp-header from this argument");

const KEYWORD: &str = "x-mcp-header";
const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
const SECRET_ENDINGS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "secretkey",
    "apikey",
    "apitoken",
    "privatekey",
    "accesstoken",
    "authtoken",
    "credentials",
    "cardnumber",
];

pub(super) fn check(schema: &Schema) {
    if schema.side == Side::Output || !schema.tool.revision.is_modern() {
        return;
    }
    let mut names = HashSet::new();
    schema.walk(|node| {
        if node.schema.get(KEYWORD).is_none() {
            return;
        }
        let pointer = format!("{}/{KEYWORD}", node.pointer);
        if let Some(problem) = problem(node, &mut names) {
            schema.tool.flag(&BAD_HEADER, &pointer, &problem);
        } else if node.route.name.is_some_and(looks_secret) {
            let problem = "this argument is named like a secret, and goes into a header";
            schema.tool.flag(&SECRET_HEADER, &pointer, problem);
        }
    });
}

fn problem(node: &Node, names: &mut HashSet<String>) -> Option<String> {
    let value = &node.schema[KEYWORD];
    let is_tchar = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    let is_token = |name: &&str| !name.is_empty() && name.chars().all(is_tchar);
    let Some(name) = value.as_str().filter(is_token) else {
        return Some(format!("{} is not an HTTP header name", quoted(value)));
    };
    if let Some(keyword) = node.route.detour {
        return Some(format!("the annotation sits under `{keyword}`"));
    }
    if !names.insert(name.to_ascii_lowercase()) {
        return Some(format!("the header {} is named twice", quoted(value)));
    }
    if let Some(kind) = types(node.schema).find(|t| ["number", "array", "object"].contains(t)) {
        return Some(format!("a value of type {kind} cannot go into a header"));
    }
    let lowest = node.schema["minimum"].as_f64().unwrap_or_default();
    let highest = node.schema["maximum"].as_f64().unwrap_or_default();
    (lowest > MAX_SAFE_INTEGER || highest < -MAX_SAFE_INTEGER)
        .then(|| "every allowed value is past 2^53, which a header cannot carry".to_owned())
}

fn looks_secret(name: &str) -> bool {
    let mut letters = name.to_ascii_lowercase();
    letters.retain(|c| c.is_ascii_alphabetic());
    ["token", "ssn"].contains(&letters.as_str())
        || SECRET_ENDINGS.iter().any(|word| letters.ends_with(word))
}
