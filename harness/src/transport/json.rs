//! Reading one JSON text from a server, and recovering what we can from a faulty one.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::protocol::Id;

/// A parsed value takes 32 bytes or more, so the size of the text alone does not bound memory.
const MAX_VALUES: usize = 2_000_000;

pub(crate) enum Parsed {
    Json(Value),
    /// JSON but for this token, such as `NaN`, which was read as zero.
    NonFinite(Value, String),
    /// JSON that is nested too deeply, or has too many values, for us.
    TooComplex,
    Invalid(serde_json::Error),
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}

pub(crate) fn parse(text: &str) -> Parsed {
    if text.len() > MAX_VALUES && count_values(text) > MAX_VALUES {
        return Parsed::TooComplex;
    }
    let error = match serde_json::from_str(text) {
        Ok(value) => return Parsed::Json(value),
        Err(error) => error,
    };
    if !text.trim_start().starts_with(['{', '[']) {
        return Parsed::Invalid(error);
    }
    let paired = without_lone_surrogates(text);
    let (finite, token) = without_non_finite(&paired);
    match (serde_json::from_str(&finite), token) {
        (Ok(value), Some(token)) => Parsed::NonFinite(value, token),
        (Ok(value), None) => Parsed::Json(value),
        _ if serde_json::from_str::<IgnoredAny>(text).is_ok() => Parsed::TooComplex,
        _ => Parsed::Invalid(error),
    }
}

/// The judge reports them, from the original bytes.
fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\\\\|(?i-u:\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2}))")
    });
    ESCAPE.replace_all(text, |found: &Captures| {
        found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned()
    })
}

fn without_non_finite(text: &str) -> (Cow<'_, str>, Option<String>) {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#""(?:[^"\\]|\\.)*"|([-+]?(?:NaN|nan|Infinity|[iI]nf)(?-u:\b))|(-?[0-9][0-9.eE+-]*)"#,
        )
    });
    let mut first = None;
    let finite = TOKEN.replace_all(text, |found: &Captures| {
        if let Some(token) = found.get(1) {
            first.get_or_insert_with(|| token.as_str().to_owned());
            return "0".to_owned();
        }
        // A number past the range of a double is legal JSON, but serde_json refuses it.
        let overflows = found
            .get(2)
            .is_some_and(|number| number.as_str().parse().is_ok_and(f64::is_infinite));
        if overflows { "1e308" } else { &found[0] }.to_owned()
    });
    (finite, first)
}

fn count_values(text: &str) -> usize {
    if memchr::memchr2_iter(b',', b'{', text.as_bytes()).count() <= MAX_VALUES / 8 {
        return 0;
    }
    let mut scanner = Scanner::default();
    let weight = |byte| match byte {
        b',' | b'[' => 1,
        b'{' => 4,
        _ => 0,
    };
    text.bytes()
        .map(|byte| if scanner.step(byte) { weight(byte) } else { 0 })
        .sum()
}

/// Follows strings and brackets through text that may not be JSON.
#[derive(Default)]
pub(super) struct Scanner {
    pub(super) depth: usize,
    pub(super) in_string: bool,
    escaped: bool,
}

impl Scanner {
    /// Whether the byte stands outside a string.
    pub(super) fn step(&mut self, byte: u8) -> bool {
        match (self.in_string, byte) {
            (true, _) if self.escaped => self.escaped = false,
            (true, b'\\') => self.escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{' | b'[') => self.depth += 1,
            (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        !self.in_string
    }
}

/// Whether this is meant as JSON-RPC, however badly, and is not just a log record in JSON.
pub(crate) fn is_message(value: &Value) -> bool {
    let members = match value {
        Value::Object(members) => members,
        Value::Array(batch) => {
            return batch
                .iter()
                .all(|item| item.is_object() && is_message(item));
        }
        _ => return false,
    };
    let has = |key| members.contains_key(key);
    let only_envelope = || {
        members
            .keys()
            .all(|key| matches!(&**key, "id" | "result" | "error" | "method" | "params"))
    };
    let notifies = || crate::protocol::method(value).starts_with("notifications/");
    has("jsonrpc") || (only_envelope() && ((has("id") && members.len() > 1) || notifies()))
}

/// The id of an answer that cannot be parsed: the first or the last thing that looks like one.
pub(crate) fn guess_ids(text: &str) -> Vec<Id> {
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r#""id" *: *(-?[0-9]+|"[^"\\]*")"#));
    let mut ids = ID
        .captures_iter(text)
        .filter_map(|found| Id::of(&serde_json::from_str(&found[1]).ok()?));
    [ids.next(), ids.last()].into_iter().flatten().collect()
}
