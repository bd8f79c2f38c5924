//! `{{name}}` in a scenario's text: checked when the file is read, filled in when the step runs.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::node::{Node, Parsed};
use crate::text::{clip, did_you_mean};

pub(super) const TMP: &str = "tmp";
pub(super) const ENV: &str = "env.";
const OPEN: &str = "{{";
const LITERAL_OPEN: &str = "{{{{";

enum Piece<'t> {
    Text(&'t str),
    Variable(&'t str),
}

pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

/// `text` as a scenario must spell it to mean just that.
pub(super) fn escape(text: &str) -> String {
    text.replace(OPEN, LITERAL_OPEN)
}

fn pieces(mut rest: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut pieces = Vec::new();
    while let Some(start) = rest.find(OPEN) {
        if start > 0 {
            pieces.push(Piece::Text(&rest[..start]));
        }
        rest = &rest[start..];
        if let Some(after) = rest.strip_prefix(LITERAL_OPEN) {
            pieces.push(Piece::Text(OPEN));
            rest = after;
        } else if rest.starts_with("{{{") {
            pieces.push(Piece::Text("{"));
            rest = &rest[1..];
        } else {
            let variable = rest[OPEN.len()..].split_once("}}");
            let variable = variable.map(|(name, after)| (name.trim(), after));
            let (name, after) = variable
                .filter(|(name, _)| is_name(name.strip_prefix(ENV).unwrap_or(name)))
                .ok_or_else(|| {
                    let start = clip(rest, 30);
                    format!(
                        "{start:?} is not a variable; write {LITERAL_OPEN} for a literal {OPEN}"
                    )
                })?;
            pieces.push(Piece::Variable(name));
            rest = after;
        }
    }
    if !rest.is_empty() {
        pieces.push(Piece::Text(rest));
    }
    Ok(pieces)
}

/// The variables that a scenario may use at the line being read.
#[derive(Default)]
pub(super) struct Scope {
    captured: HashSet<String>,
    /// Each environment variable used so far, with the line of its first use.
    environment: RefCell<BTreeMap<String, usize>>,
}

impl Scope {
    pub(super) fn declare(&mut self, name: &str) {
        self.captured.insert(name.to_owned());
    }

    pub(super) fn into_environment(self) -> BTreeMap<String, usize> {
        self.environment.into_inner()
    }

    pub(super) fn text(&self, node: &Node) -> Parsed<String> {
        let text = node.text()?;
        self.check(text, node.line)
            .map_err(|message| node.mistake(message))?;
        Ok(text.to_owned())
    }

    pub(super) fn value(&self, node: &Node) -> Parsed<Value> {
        node.value(&|text| self.check(text, node.line))
    }

    fn check(&self, text: &str, line: usize) -> Result<(), String> {
        for piece in pieces(text)? {
            let Piece::Variable(name) = piece else {
                continue;
            };
            if let Some(name) = name.strip_prefix(ENV) {
                self.environment
                    .borrow_mut()
                    .entry(name.to_owned())
                    .or_insert(line);
            } else if name != TMP && !self.captured.contains(name) {
                let known = self.captured.iter().map(String::as_str).chain([TMP]);
                let mut hint = did_you_mean(name, known);
                if hint.is_empty() {
                    hint = format!("; write {LITERAL_OPEN} for a literal {OPEN}");
                }
                return Err(format!("no earlier step captures {name:?}{hint}"));
            }
        }
        Ok(())
    }
}

/// The values of a running scenario's variables.
#[derive(Clone, Default)]
pub(super) struct Variables(HashMap<String, Value>);

impl Variables {
    pub(super) fn set(&mut self, name: impl Into<String>, value: Value) {
        self.0.insert(name.into(), value);
    }

    /// A string that is one variable and nothing else becomes its value, of whatever type.
    pub(super) fn fill(&self, template: &Value) -> Value {
        map_strings(template, &|text| match pieces(text).as_deref() {
            Ok([Piece::Variable(name)]) => self.0.get(*name).cloned().unwrap_or_default(),
            _ => self.fill_text(text).into(),
        })
    }

    pub(super) fn fill_text(&self, template: &str) -> String {
        self.join(template, str::to_owned)
    }

    /// In a regular expression, a variable matches its value literally.
    pub(super) fn fill_pattern(&self, template: &str) -> String {
        self.join(template, |text| format!("(?:{})", regex::escape(text)))
    }

    fn join(&self, template: &str, spell: impl Fn(&str) -> String) -> String {
        let piece = |piece| match piece {
            Piece::Text(text) => Cow::Borrowed(text),
            Piece::Variable(name) => {
                spell(&self.0.get(name).map(as_text).unwrap_or_default()).into()
            }
        };
        // The file's reader has refused every template that does not parse.
        pieces(template)
            .unwrap_or_default()
            .into_iter()
            .map(piece)
            .collect()
    }
}

/// A string as it is, and anything else as JSON.
pub(super) fn as_text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// A copy of `value` with each string replaced. Keys stay.
pub(super) fn map_strings(value: &Value, replace: &impl Fn(&str) -> Value) -> Value {
    match value {
        Value::String(text) => replace(text),
        Value::Array(items) => items
            .iter()
            .map(|item| map_strings(item, replace))
            .collect(),
        Value::Object(members) => {
            let members = members.iter();
            members
                .map(|(key, member)| (key.as_str(), map_strings(member, replace)))
                .collect()
        }
        other => other.clone(),
    }
}
