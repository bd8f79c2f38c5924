//! YAML and JSON as a tree that keeps each value's line and spelling.
//!
//! A bare word gets its type from its use: `1.10` is text where only text makes sense, and is
//! refused where it could be either.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use crate::text::{clip, did_you_mean};

const MAX_DEPTH: usize = 200;
/// What aliases may add to a file, in bytes of memory.
const MAX_ALIASED: usize = 8 << 20;
const MAX_VALUES: usize = 1_000_000;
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
    shape: Arc<Shape>,
    /// Its size and depth with every alias written out.
    size: usize,
    depth: usize,
}

#[derive(Debug)]
enum Shape {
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
    fn new(line: usize, shape: Shape) -> Self {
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

fn mistake(line: usize, message: impl Into<String>) -> Mistake {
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

/// A list or map whose end is still to come.
struct Open {
    line: usize,
    anchor: usize,
    children: Vec<Node>,
}

/// The documents of a file, without the empty ones. In `json`, a number is never meant as text.
pub(super) fn documents(source: &str, json: bool) -> Parsed<Vec<Node>> {
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Node> = HashMap::new();
    let (mut aliased, mut values) = (0, 0);
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| syntax(&error, source))?;
        let line = span.start.line();
        let is_text = is_tagged_text(event.tag(), line)?;
        let (node, anchor) = match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                ..
            } => {
                let shape = match value.parse::<Number>() {
                    _ if is_text || !matches!(style, ScalarStyle::Plain { .. }) => {
                        Shape::Quoted(value.into_owned())
                    }
                    _ if value.starts_with(['“', '‘']) => {
                        return Err(mistake(
                            line,
                            "YAML needs straight quotes, also around curly ones",
                        ));
                    }
                    Ok(number) if json => Shape::Bare(number.to_string()),
                    _ => Shape::Bare(value.into_owned()),
                };
                (Node::new(line, shape), anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = anchors.get(&anchor_id).cloned();
                let node =
                    node.ok_or_else(|| mistake(line, "an alias is inside its own anchor"))?;
                aliased += node.size;
                (Node { line, ..node }, 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push(Open {
                    line,
                    anchor: anchor_id,
                    children: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open {
                    line,
                    anchor,
                    children,
                }) = open.pop()
                else {
                    continue;
                };
                let shape = match event {
                    Event::SequenceEnd { .. } => Shape::List(children),
                    _ => Shape::Map(pair_up(children)?),
                };
                (Node::new(line, shape), anchor)
            }
            _ => continue,
        };
        values += 1;
        let excess = if aliased > MAX_ALIASED {
            Some("aliases expand to more than 8 MiB")
        } else if values > MAX_VALUES {
            Some("the file holds more than a million values")
        } else {
            (node.depth + open.len() > MAX_DEPTH).then_some("values are nested more than 200 deep")
        };
        if let Some(excess) = excess {
            return Err(mistake(line, excess));
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_null() => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

fn is_tagged_text(tag: Option<&Tag>, line: usize) -> Parsed<bool> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema_tag("str") => Err(mistake(
            line,
            format!(
                "{} is a YAML tag; put text that starts with ! in quotes",
                tag.original()
            ),
        )),
        _ => Ok(tag.is_some()),
    }
}

/// A value takes the line of its key, which is the line that a message should show.
fn pair_up(children: Vec<Node>) -> Parsed<Vec<Entry>> {
    let mut seen = HashSet::new();
    let mut entries = Vec::with_capacity(children.len() / 2);
    for pair in children.chunks_exact(2) {
        let line = pair[0].line;
        let key = match &*pair[0].shape {
            Shape::Bare(key) if key == "<<" => {
                return Err(mistake(
                    line,
                    "merge keys are not supported; alias a whole value",
                ));
            }
            Shape::Bare(key) if pair[1].is_null() && key.contains(':') => {
                return Err(mistake(
                    line,
                    format!("{key:?} needs a space after its colon"),
                ));
            }
            Shape::Bare(key) | Shape::Quoted(key) => key,
            _ => return Err(mistake(line, "put a value that starts with {{ in quotes")),
        };
        if !seen.insert(key) {
            return Err(mistake(line, format!("the key {key:?} is given twice")));
        }
        entries.push(Entry {
            key: key.clone(),
            value: Node {
                line,
                ..pair[1].clone()
            },
        });
    }
    Ok(entries)
}

fn syntax(error: &ScanError, source: &str) -> Mistake {
    let line = error.marker().line();
    let text = source
        .lines()
        .nth(line.saturating_sub(1))
        .unwrap_or_default();
    let indentation = &text[..text.len() - text.trim_start().len()];
    let cause = error.info();
    let hint = if indentation.contains('\t') {
        "; YAML is indented with spaces, not tabs"
    } else if text.contains(['“', '”', '‘', '’']) {
        "; YAML needs straight quotes"
    } else if source.contains('\u{a0}') && cause.contains("mapping") {
        "; the file has a no-break space, which YAML does not take for a space"
    } else if cause.contains("recursion") {
        "; values may be nested 200 deep"
    } else if cause.contains("escape") {
        "; put text with backslashes in single quotes"
    } else if text.contains("{{") || text.contains("$.") || text.matches(": ").count() > 1 {
        "; put a value that holds braces, brackets or \": \" in quotes"
    } else {
        ""
    };
    mistake(line, format!("{cause}{hint}"))
}
