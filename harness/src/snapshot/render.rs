//! An answer as the text of a snapshot: the same in every run, era and transport.

use base64::Engine;
use serde_json::{Map, Value};

use super::redact::{Redactor, Uuids};
use super::{digest, yaml};

/// A result without what only its era or the moment put there.
pub(crate) fn without_plumbing(result: &Value) -> Value {
    let mut result = result.clone();
    if let Some(members) = result.as_object_mut() {
        if let Some(Value::Object(meta)) = members.get_mut("_meta") {
            meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
        }
        members.retain(|key, value| match key.as_str() {
            "resultType" | "ttlMs" | "cacheScope" | "progressToken" => false,
            "isError" => *value != false,
            "_meta" => value.as_object().is_some_and(|meta| !meta.is_empty()),
            _ => true,
        });
    }
    result
}

/// `patterns` are the user's own redactions.
pub(crate) fn render(
    result: &Value,
    redactor: &Redactor<'_>,
    patterns: &[&regex::Regex],
) -> String {
    let mut renderer = Renderer {
        redactor,
        patterns,
        uuids: Uuids::default(),
        readable: true,
    };
    let mut out = String::new();
    match renderer.value(without_plumbing(result)) {
        Value::Object(members) if !members.is_empty() => yaml::members(&mut out, 0, &members),
        other => out = yaml::json(other),
    }
    out
}

/// `value` with the default redactions, and its form kept.
pub(crate) fn redacted(value: &Value, redactor: &Redactor<'_>) -> Value {
    Renderer {
        redactor,
        patterns: &[],
        uuids: Uuids::default(),
        readable: false,
    }
    .value(value.clone())
}

struct Renderer<'r> {
    redactor: &'r Redactor<'r>,
    patterns: &'r [&'r regex::Regex],
    uuids: Uuids,
    /// Lay out JSON inside text, and summarise binary data.
    readable: bool,
}

impl Renderer<'_> {
    fn value(&mut self, value: Value) -> Value {
        match value {
            Value::String(text) => self.string(&text).into(),
            Value::Number(number) => {
                // A secret or a timestamp may be all digits.
                let digits = number.to_string();
                let redacted = self.redactor.text(&digits, &[], &mut self.uuids);
                if redacted == digits {
                    number.into()
                } else {
                    redacted.into()
                }
            }
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => self.object(members).into(),
            other => other,
        }
    }

    fn object(&mut self, mut members: Map<String, Value>) -> Map<String, Value> {
        let binary_key = match members.get("type").and_then(Value::as_str) {
            Some("image" | "audio") => Some("data"),
            _ => members.contains_key("uri").then_some("blob"),
        };
        members.sort_keys();
        let mut rendered = Map::new();
        for (key, value) in members {
            let binary = value
                .as_str()
                .filter(|_| self.readable && binary_key == Some(&key));
            let value = binary
                .and_then(summarise)
                .map_or_else(|| self.value(value), Value::from);
            let base = self.redactor.text(&key, self.patterns, &mut self.uuids);
            // Two keys that redact alike must both stay.
            let key = match rendered.contains_key(&base) {
                true => format!("{base} ({})", rendered.len()),
                false => base,
            };
            rendered.insert(key, value);
        }
        rendered
    }

    fn string(&mut self, text: &str) -> String {
        let may_be_json = self.readable && text.trim_start().starts_with(['{', '[']);
        match may_be_json.then(|| serde_json::from_str::<Value>(text)) {
            Some(Ok(json)) if keeps_digits(text) => {
                // The user's patterns see the text as it is shown, keys and all.
                let patterns = std::mem::take(&mut self.patterns);
                let shown = yaml::json(self.value(json));
                self.patterns = patterns;
                super::redact::blank(&shown, patterns)
            }
            _ => self.redactor.text(text, self.patterns, &mut self.uuids),
        }
    }
}

/// Reading JSON rounds an integer of twenty digits, which would hide a change to it.
fn keeps_digits(json: &str) -> bool {
    let words = json.split(|c: char| c.is_whitespace() || ",:[]{}-".contains(c));
    let mut words = words.filter(|word| word.len() >= 20);
    !words.any(|word| word.bytes().all(|byte| byte.is_ascii_digit()))
}

fn summarise(base64: &str) -> Option<String> {
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(base64)
        .ok()?;
    let size = crate::text::counted(bytes.len(), "byte");
    Some(format!("[{size}, sha256 {}]", digest(&bytes, 8)))
}
