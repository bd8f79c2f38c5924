//! Writes JSON values as YAML. It is our own so that stored files never change with a library.

use std::fmt::Write;

use serde_json::{Map, Value};

use crate::text::is_invisible;

/// YAML allows no longer key on the line of its value.
const MAX_SIMPLE_KEY: usize = 1000;

/// `key: value` at this indentation, with its line break.
pub(crate) fn entry(out: &mut String, indent: usize, key: &str, value: &Value) {
    let key = word(key);
    let _ = match key.len() {
        ..MAX_SIMPLE_KEY => write!(out, "{:indent$}{key}:", ""),
        _ => write!(out, "{0:indent$}? {key}\n{0:indent$}:", ""),
    };
    after_marker(out, indent + 2, value);
}

pub(super) fn members(out: &mut String, indent: usize, members: &Map<String, Value>) {
    // Sorted here, since another crate of a user's build may make maps keep their order.
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by_key(|(key, _)| (*key != "type", *key));
    for (key, value) in members {
        entry(out, indent, key, value);
    }
}

/// What follows a colon or a dash. Further lines get `indent`.
fn after_marker(out: &mut String, indent: usize, value: &Value) {
    match value {
        Value::Object(object) if !object.is_empty() => {
            out.push('\n');
            members(out, indent, object);
        }
        Value::Array(items) if !items.is_empty() => {
            out.push('\n');
            items.iter().for_each(|value| item(out, indent, value));
        }
        Value::String(text) if fits_block(text) => {
            out.push_str(if text.ends_with('\n') {
                " |\n"
            } else {
                " |-\n"
            });
            for line in text.lines() {
                let indent = if line.is_empty() { 0 } else { indent };
                let _ = writeln!(out, "{:indent$}{line}", "");
            }
        }
        Value::String(text) => *out += &format!(" {}\n", word(text)),
        other => *out += &format!(" {other}\n"),
    }
}

fn item(out: &mut String, indent: usize, value: &Value) {
    let dash = out.len() + indent;
    match value {
        Value::Object(object) if !object.is_empty() => {
            members(out, indent + 2, object);
            out.replace_range(dash..=dash, "-");
        }
        _ => {
            let _ = write!(out, "{:indent$}-", "");
            after_marker(out, indent + 2, value);
        }
    }
}

fn is_hidden(c: char) -> bool {
    c.is_control() || is_invisible(c)
}

/// Whether the lines can stand as they are. White space at either end would be lost.
fn fits_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    body.contains('\n')
        && body.trim() == body
        && !body.contains(|c| is_hidden(c) && c != '\n' && c != '\t')
}

/// Bare if no YAML reader could take it for anything but text.
pub(super) fn word(text: &str) -> String {
    const SPECIAL: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_safe =
        |c: char| (c.is_alphanumeric() && !is_hidden(c)) || " _-./,()'?!:@$=+".contains(c);
    let is_bare = text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '/' || c == '$')
        && text.chars().all(is_safe)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !SPECIAL
            .iter()
            .any(|special| text.eq_ignore_ascii_case(special));
    if is_bare {
        text.to_owned()
    } else {
        quoted(text)
    }
}

fn quoted(text: &str) -> String {
    let escape = |out: &mut String, c: char| match u32::from(c) {
        code @ ..=0xffff => write!(out, "\\u{code:04x}"),
        code => write!(out, "\\U{code:08x}"),
    };
    reveal(&Value::from(text).to_string(), escape)
}

/// Indented JSON with sorted keys, in which no character is hidden from a reviewer.
pub(crate) fn json(mut value: Value) -> String {
    value.sort_all_objects();
    reveal(&format!("{value:#}"), |out, c| {
        let mut units = [0; 2];
        let mut units = c.encode_utf16(&mut units).iter();
        units.try_for_each(|unit| write!(out, "\\u{unit:04x}"))
    })
}

fn reveal(json: &str, escape: impl Fn(&mut String, char) -> std::fmt::Result) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if is_hidden(c) && c != '\n' {
            let _ = escape(&mut out, c);
        } else {
            out.push(c);
        }
    }
    out
}
