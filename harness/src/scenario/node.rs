//! YAML and JSON as a tree that keeps each value's line and spelling.
//!
//! A bare word gets its type from its use: `1.10` is text where only text makes sense, and is
//! refused where it could be either.

use std::sync::Arc;

use serde_json::{Number, Value};

use crate::text::{clip, did_you_mean};

const NODE_SIZE: usize = 64;

/// What is wrong with a line of a scenario file.
#[derive(Debug)]
pub(super) struct Mistake {
    pub(super) line: usize,
    pub(super) message: String,
}

pub(super) type Parsed<T> = Result<T, Mistake>;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) line: usize,
    pub(super) shape: Arc<Shape>,
    /// Its size and depth with every alias written out.
    pub(super) size: usize,
    pub(super) depth: usize,
}

#[derive(Debug)]
pub(super) enum Shape {
    Quoted(String),
    Bare(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) value: Node,
}

impl Node {
    pub(super) fn new(line: usize, shape: Shape) -> Self {
        let measure = |(size, depth): (usize, usize), node: &Node| {
            (size + node.size, depth.max(node.depth + 1))
        };
        let (size, depth) = match &shape {
            Shape::Quoted(text) | Shape::Bare(text) => (text.len(), 0),
            Shape::List(items) => items.iter().fold((0, 1), measure),
            Shape::Map(entries) => {
                let keys = entries.iter().map(|entry| entry.key.len()).sum();
                let values = entries.iter().map(|entry| &entry.value);
                values.fold((keys, 1), measure)
            }
        };
        Self {
            line,
            shape: Arc::new(shape),
            size: size + NODE_SIZE,
            depth,
        }
    }

    pub(super) fn mistake(&self, message: impl Into<String>) -> Mistake {
        mistake(self.line, message)
    }

    fn wrong_shape(&self, wanted: &str) -> Mistake {
        let found = match &*self.shape {
            _ if self.is_null() => "nothing".to_owned(),
            Shape::Quoted(text) | Shape::Bare(text) => format!("{:?}", clip(text, 60)),
            Shape::List(_) => "a list".to_owned(),
            Shape::Map(_) => "keys and values".to_owned(),
        };
        self.mistake(format!("expected {wanted}, found {found}"))
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(&*self.shape, Shape::Bare(word) if is_null(word))
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(*self.shape, Shape::Map(_))
    }

    pub(super) fn as_flag(&self) -> Option<bool> {
        match &*self.shape {
            Shape::Bare(word) => flag(word),
            _ => None,
        }
    }

    /// A scalar as it was spelled.
    pub(super) fn text(&self) -> Parsed<&str> {
        match &*self.shape {
            Shape::Quoted(text) => Ok(text),
            Shape::Bare(word) if !is_null(word) => Ok(word),
            _ => Err(self.wrong_shape("text")),
        }
    }

    pub(super) fn list(&self) -> Parsed<&[Node]> {
        match &*self.shape {
            Shape::List(items) => Ok(items),
            _ => Err(self.wrong_shape("a list")),
        }
    }

    pub(super) fn one_or_many(&self) -> &[Node] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    pub(super) fn entries(&self) -> Parsed<&[Entry]> {
        match &*self.shape {
            Shape::Map(entries) => Ok(entries),
            _ => Err(self.wrong_shape("keys and values")),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Node> {
        let found = self.entries().ok()?.iter().find(|entry| entry.key == key);
        found.map(|entry| &entry.value)
    }

    /// Refuses a key that is not `known`. `owner` completes "a key of ...".
    pub(super) fn only_keys(&self, owner: &str, known: &[&str]) -> Parsed<()> {
        let mut entries = self.entries()?.iter();
        match entries.find(|entry| !known.contains(&entry.key.as_str())) {
            Some(entry) => {
                Err(entry
                    .value
                    .unknown(&entry.key, &format!("a key of {owner}"), known))
            }
            None => Ok(()),
        }
    }

    /// The scalar, which must be one of the `known` words.
    pub(super) fn one_of(&self, what: &str, known: &[&str]) -> Parsed<&str> {
        let word = self.text()?;
        if known.contains(&word) {
            Ok(word)
        } else {
            Err(self.unknown(word, what, known))
        }
    }

    pub(super) fn unknown(&self, typed: &str, what: &str, known: &[&str]) -> Mistake {
        let mut hint = did_you_mean(typed, known.iter().copied());
        if hint.is_empty() {
            hint = format!("; the choices are {}", known.join(", "));
        }
        self.mistake(format!("{:?} is not {what}{hint}", clip(typed, 60)))
    }

    /// The JSON value, each string of which has passed `check`.
    pub(super) fn value(&self, check: &impl Fn(&str) -> Result<(), String>) -> Parsed<Value> {
        let value = match &*self.shape {
            Shape::Quoted(text) => Value::from(text.as_str()),
            Shape::Bare(word) => typed(word).map_err(|message| self.mistake(message))?,
            Shape::List(items) => {
                let items = items.iter().map(|item| item.value(check));
                items.collect::<Parsed<_>>()?
            }
            Shape::Map(entries) => {
                let member = |entry: &Entry| Ok((entry.key.clone(), entry.value.value(check)?));
                Value::Object(entries.iter().map(member).collect::<Parsed<_>>()?)
            }
        };
        if let Value::String(text) = &value {
            check(text).map_err(|message| self.mistake(message))?;
        }
        Ok(value)
    }
}

pub(super) fn mistake(line: usize, message: impl Into<String>) -> Mistake {
    Mistake {
        line,
        message: message.into(),
    }
}

fn is_null(word: &str) -> bool {
    matches!(word, "" | "~" | "null" | "Null" | "NULL")
}

fn flag(word: &str) -> Option<bool> {
    match word {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Only what JSON would take for a number is one, so `no`, `010` and `0x1F` stay text.
fn typed(word: &str) -> Result<Value, String> {
    if is_null(word) {
        return Ok(Value::Null);
    }
    let Ok(number) = word.parse::<Number>() else {
        return Ok(flag(word).map_or_else(|| word.into(), Value::Bool));
    };
    let loses_digits = match word.split_once('.') {
        _ if word.contains(['e', 'E']) => false,
        Some((_, fraction)) => fraction.len() > 1 && fraction.ends_with('0'),
        None => number.is_f64(),
    };
    if loses_digits {
        return Err(format!(
            "{word} could be text or a number: write \"{word}\" or {number}"
        ));
    }
    Ok(number.into())
}
