//! Builds the tree of a YAML or JSON file, within limits that stop an alias bomb.

use std::collections::{HashMap, HashSet};

use serde_json::Number;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use super::node::{Entry, Mistake, Node, Parsed, Shape, mistake};

const MAX_DEPTH: usize = 200;
/// What aliases may add to a file, in bytes of memory.
const MAX_ALIASED: usize = 8 << 20;
const MAX_VALUES: usize = 1_000_000;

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
