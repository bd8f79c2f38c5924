//! The parts of an answer that a scenario can point at, to expect, capture or redact them.

use std::fmt;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::node::{Node, Parsed};
use crate::protocol::result_text;
use crate::snapshot::without_plumbing;

/// What a step got back.
#[derive(Clone, Debug)]
pub(super) enum Answer {
    /// A result, or the parameters of an awaited notification.
    Result(Value),
    /// A JSON-RPC error object.
    Error(Value),
}

impl Answer {
    pub(super) fn body(&self) -> &Value {
        let (Self::Result(body) | Self::Error(body)) = self;
        body
    }

    /// Whether it is a protocol error or a tool error.
    pub(super) fn failed(&self) -> bool {
        matches!(self, Self::Error(_)) || self.body()["isError"] == true
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::Result(result) => result_text(result),
            Self::Error(error) => error["message"].as_str().unwrap_or_default().to_owned(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Selector {
    spelling: String,
    part: Part,
}

#[derive(Debug)]
enum Part {
    Text,
    Code,
    Result,
    /// A path into the result or error as it was sent.
    Body(JsonPath),
    /// A path into the text, read as JSON.
    Json(JsonPath),
}

impl Selector {
    /// `others` are further words that are legal in this place, for the hint.
    pub(super) fn parse(spelling: &str, at: &Node, others: &[&str]) -> Parsed<Self> {
        let path = |rest: &str| {
            JsonPath::parse(&format!("${rest}"))
                .map_err(|error| at.mistake(format!("{spelling:?} is not a JSONPath: {error}")))
        };
        let in_json = spelling.strip_prefix("json");
        let in_json = in_json.filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        let part = match (spelling, spelling.strip_prefix('$'), in_json) {
            ("text", ..) => Part::Text,
            ("code", ..) => Part::Code,
            ("result", ..) => Part::Result,
            (_, Some(rest), _) => Part::Body(path(rest)?),
            (.., Some(rest)) => Part::Json(path(rest)?),
            _ => {
                let known = [
                    others,
                    &["text", "code", "result", "json", "json.PATH", "$.PATH"],
                ];
                return Err(at.unknown(spelling, "a part of an answer", &known.concat()));
            }
        };
        Ok(Self {
            spelling: spelling.to_owned(),
            part,
        })
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.part, Part::Text)
    }

    pub(super) fn is_code(&self) -> bool {
        matches!(self.part, Part::Code)
    }

    /// Every value that it points at, or why the text cannot be read as JSON.
    pub(super) fn matches(&self, answer: &Answer) -> Result<Vec<Value>, String> {
        let query = |path: &JsonPath, root: &Value| path.query(root).into_iter().cloned().collect();
        Ok(match (&self.part, answer) {
            (Part::Text, _) => vec![answer.text().into()],
            (Part::Code, Answer::Error(error)) => vec![error["code"].clone()],
            (Part::Result, Answer::Result(result)) => vec![without_plumbing(result)],
            (Part::Code | Part::Result, _) => Vec::new(),
            (Part::Body(path), _) => query(path, answer.body()),
            (Part::Json(path), _) => {
                let json = serde_json::from_str(&answer.text());
                match json.map_err(|error| format!("the text is not JSON: {error}"))? {
                    whole if self.spelling == "json" => vec![whole],
                    json => query(path, &json),
                }
            }
        })
    }

    /// The one value of a plain path. A path that can match several gives a list, however many
    /// it does match, so that an expectation means the same for every answer.
    pub(super) fn select(&self, answer: &Answer) -> Result<Option<Value>, String> {
        let mut matches = self.matches(answer)?;
        Ok(if self.can_match_several() {
            Some(matches.into())
        } else {
            matches.pop()
        })
    }

    fn can_match_several(&self) -> bool {
        let (mut quote, mut escaped, mut previous) = (None, false, ' ');
        for c in self.spelling.chars() {
            match (quote, c) {
                _ if escaped => escaped = false,
                (Some(_), '\\') => escaped = true,
                (Some(open), _) if c == open => quote = None,
                (None, '\'' | '"') => quote = Some(c),
                (None, '*' | '?' | ':' | ',') => return true,
                (None, '.') if previous == '.' => return true,
                _ => {}
            }
            previous = c;
        }
        false
    }

    /// Blanks what the path matches. Servers send structured content twice, also as JSON text,
    /// so a path into either copy redacts both.
    pub(super) fn redact(&self, body: &mut Value) {
        const STRUCTURED: &str = "structuredContent";
        let (Part::Body(path) | Part::Json(path)) = &self.part else {
            return;
        };
        let in_json = matches!(self.part, Part::Json(_));
        let structured = body.get(STRUCTURED).cloned();
        if !in_json {
            blank(path, body);
        }
        let mut structured_now = body.get(STRUCTURED).cloned();
        for pointer in locate_texts(body) {
            let Some(text) = body.pointer_mut(&pointer) else {
                continue;
            };
            let Some(Ok(mut json)) = text.as_str().map(serde_json::from_str::<Value>) else {
                continue;
            };
            let is_copy = structured.as_ref() == Some(&json);
            if in_json && blank(path, &mut json) {
                *text = json.to_string().into();
                structured_now = if is_copy { Some(json) } else { structured_now };
            } else if !in_json && is_copy && structured_now != structured {
                *text = structured_now
                    .clone()
                    .unwrap_or_default()
                    .to_string()
                    .into();
            }
        }
        if let (Some(slot), Some(now)) = (body.get_mut(STRUCTURED), structured_now) {
            *slot = now;
        }
    }
}

fn locate_texts(body: &Value) -> Vec<String> {
    let paths = [
        "$.content..text",
        "$.contents..text",
        "$.messages..text",
        "$.message",
    ];
    let paths = paths
        .into_iter()
        .filter_map(|path| JsonPath::parse(path).ok());
    paths.flat_map(|path| locate(&path, body)).collect()
}

fn locate(path: &JsonPath, root: &Value) -> Vec<String> {
    let found = path.query_located(root);
    found
        .locations()
        .map(|location| location.to_json_pointer())
        .collect()
}

/// Whether anything matched.
fn blank(path: &JsonPath, root: &mut Value) -> bool {
    let pointers = locate(path, root);
    for pointer in &pointers {
        if let Some(value) = root.pointer_mut(pointer) {
            *value = crate::snapshot::REDACTED.into();
        }
    }
    !pointers.is_empty()
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}
