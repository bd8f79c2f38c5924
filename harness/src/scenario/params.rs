//! Reading what a step sends: its arguments, a completion, or raw bytes.

use serde_json::{Value, json};

use super::node::{Node, Parsed};
use super::variables::Scope;

/// Keys and values, or a variable that holds them.
pub(super) fn object(with: Option<&Node>, scope: &Scope) -> Parsed<Value> {
    let Some(with) = with else {
        return Ok(json!({}));
    };
    if !with
        .text()
        .is_ok_and(|text| text.starts_with("{{") && text.ends_with("}}"))
    {
        with.entries()?;
    }
    scope.value(with)
}

/// The arguments of prompts and completions are always strings.
pub(super) fn texts(with: Option<&Node>, scope: &Scope) -> Parsed<Value> {
    let entries = with.map(Node::entries).transpose()?.unwrap_or_default();
    let members = entries
        .iter()
        .map(|entry| Ok((entry.key.as_str(), scope.text(&entry.value)?)));
    members.collect()
}

pub(super) fn completion(node: &Node, scope: &Scope) -> Parsed<Value> {
    node.only_keys(
        "complete",
        &["prompt", "template", "argument", "value", "context"],
    )?;
    let text = |key| node.get(key).map(|node| scope.text(node)).transpose();
    let reference = match (text("prompt")?, text("template")?) {
        (Some(name), None) => json!({"type": "ref/prompt", "name": name}),
        (None, Some(uri)) => json!({"type": "ref/resource", "uri": uri}),
        _ => return Err(node.mistake("complete needs either a prompt or a template")),
    };
    let name = text("argument")?.ok_or_else(|| node.mistake("complete needs an argument"))?;
    let argument = json!({"name": name, "value": text("value")?.unwrap_or_default()});
    let mut params = json!({"ref": reference, "argument": argument});
    if let Some(context) = node.get("context") {
        params["context"] = json!({"arguments": texts(Some(context), scope)?});
    }
    Ok(params)
}

pub(super) fn hex(node: &Node) -> Parsed<Vec<u8>> {
    let wrong = || node.mistake("raw takes a line in quotes, or bytes as in {hex: ff fe 0a}");
    let digits = node.get("hex").ok_or_else(wrong)?.text()?;
    node.only_keys("raw", &["hex"])?;
    let digits = digits.chars().filter(|c| !c.is_whitespace());
    let digits: Option<Vec<u32>> = digits.map(|c| c.to_digit(16)).collect();
    let digits = digits
        .filter(|digits| digits.len() % 2 == 0)
        .ok_or_else(wrong)?;
    Ok(digits
        .chunks(2)
        .map(|pair| (pair[0] * 16 + pair[1]) as u8)
        .collect())
}
