//! Measures what a schema's references add up to, before anything compiles it.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::Unusable;
use crate::text::clip;

const MAX_SUBSCHEMAS: usize = 50_000;
/// Subschemas on one path from the root, through references too.
const MAX_CHAIN: usize = 300;
/// Subschemas applied to one part of a value.
const MAX_APPLICATIONS: u64 = 100_000;
/// Subschemas open at once while the deepest value is checked.
const MAX_HEIGHT: u64 = 1200;
/// References that only the compiler can resolve. Each may double the cost unseen.
const MAX_OPAQUE_REFERENCES: usize = 12;
/// The deepest value that serde_json reads.
const MAX_VALUE_DEPTH: usize = 128;

/// Keywords that hold subschemas: whether they hold them by name, and whether those apply to
/// parts of the value instead of the value itself.
const APPLICATORS: [(&str, bool, bool); 19] = [
    ("allOf", false, false),
    ("anyOf", false, false),
    ("oneOf", false, false),
    ("not", false, false),
    ("if", false, false),
    ("then", false, false),
    ("else", false, false),
    ("dependentSchemas", true, false),
    ("dependencies", true, false),
    ("properties", true, true),
    ("patternProperties", true, true),
    ("additionalProperties", false, true),
    ("unevaluatedProperties", false, true),
    ("propertyNames", false, true),
    ("items", false, true),
    ("prefixItems", false, true),
    ("additionalItems", false, true),
    ("unevaluatedItems", false, true),
    ("contains", false, true),
];

/// Refuses a schema that is too costly, or else gives the depth of value up to which a mismatch
/// can be explained: an explanation tries every branch, where a verdict need not.
pub(crate) fn check(schema: &Value) -> Result<usize, Unusable> {
    let mut graph = Graph {
        root: schema,
        nodes: Vec::new(),
        positions: HashMap::new(),
        references: 0,
        opaque: Vec::new(),
    };
    graph.visit(schema, 0)?;
    if graph.opaque.len() > MAX_OPAQUE_REFERENCES {
        return Err(Unusable::ExternalRef {
            reference: clip(graph.opaque[0], 200).into_owned(),
        });
    }
    match graph.references {
        0 => Ok(MAX_VALUE_DEPTH),
        _ => explainable_depth(&graph.nodes),
    }
}

/// The target of a reference by pointer or anchor within `root`.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy();
    if fragment.is_empty() || fragment.starts_with('/') {
        return root.pointer(&fragment);
    }
    let is_target = |part: &Value| {
        part["$anchor"] == *fragment
            || part["$dynamicAnchor"] == *fragment
            || part["$id"] == reference
    };
    root.pointer(&locate(root, &is_target)?)
}

/// The pointer to the first part of `value` that passes `test`.
fn locate(value: &Value, test: &dyn Fn(&Value) -> bool) -> Option<String> {
    match value {
        _ if test(value) => Some(String::new()),
        Value::Array(items) => (items.iter().enumerate())
            .find_map(|(index, item)| Some(format!("/{index}{}", locate(item, test)?))),
        Value::Object(members) => members.iter().find_map(|(key, member)| {
            let rest = locate(member, test)?;
            let key = key.replace('~', "~0").replace('/', "~1");
            Some(format!("/{key}{rest}"))
        }),
        _ => None,
    }
}

#[derive(Default)]
struct Node {
    on_value: Vec<usize>,
    on_parts: Vec<usize>,
}

struct Graph<'a> {
    root: &'a Value,
    nodes: Vec<Node>,
    positions: HashMap<*const Value, usize>,
    references: usize,
    opaque: Vec<&'a str>,
}

impl<'a> Graph<'a> {
    fn visit(&mut self, schema: &'a Value, chain: usize) -> Result<usize, Unusable> {
        let position = self.nodes.len();
        let known = *self.positions.entry(schema).or_insert(position);
        if known != position {
            return Ok(known);
        }
        if position == MAX_SUBSCHEMAS {
            return beyond(format!("it has over {MAX_SUBSCHEMAS} subschemas"));
        }
        if chain == MAX_CHAIN {
            return beyond(format!("its references nest over {MAX_CHAIN} deep"));
        }
        self.nodes.push(Node::default());
        for (keyword, held) in schema.as_object().into_iter().flatten() {
            let applicator = APPLICATORS.iter().find(|(name, ..)| name == keyword);
            let children: Vec<&Value> = match (applicator, held) {
                (Some((_, true, _)), Value::Object(named)) => named.values().collect(),
                (Some(_), Value::Array(listed)) => listed.iter().collect(),
                (Some(_), single) => vec![single],
                (None, Value::String(reference))
                    if matches!(&**keyword, "$ref" | "$dynamicRef" | "$recursiveRef") =>
                {
                    self.follow(reference, held)?.into_iter().collect()
                }
                _ => continue,
            };
            for child in children {
                let child = self.visit(child, chain + 1)?;
                match applicator {
                    Some((.., true)) => self.nodes[position].on_parts.push(child),
                    _ => self.nodes[position].on_value.push(child),
                }
            }
        }
        Ok(position)
    }

    fn follow(&mut self, reference: &'a str, site: &Value) -> Result<Option<&'a Value>, Unusable> {
        self.references += 1;
        if self.opaque.len() > MAX_OPAQUE_REFERENCES {
            return Ok(None);
        }
        let target = resolve(self.root, reference);
        if target.is_none() {
            // An inner `$id` starts a document of its own, in which the reference may resolve.
            let embeds = |part: &Value| part["$id"].is_string() && !std::ptr::eq(part, self.root);
            if reference.starts_with('#') && locate(self.root, &embeds).is_none() {
                let pointer = locate(self.root, &|part| std::ptr::eq(part, site));
                return Err(Unusable::DanglingRef {
                    pointer: pointer.unwrap_or_default(),
                    reference: clip(reference, 200).into_owned(),
                });
            }
            self.opaque.push(reference);
        }
        Ok(target)
    }
}

fn beyond<T>(reason: String) -> Result<T, Unusable> {
    Err(Unusable::Beyond(reason))
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Cost {
    applications: u64,
    height: u64,
}

/// Works out each subschema's cost on ever deeper values, until it stops growing.
fn explainable_depth(nodes: &[Node]) -> Result<usize, Unusable> {
    let order = innermost_first(nodes)?;
    let mut shallower = vec![Cost::default(); nodes.len()];
    let mut explainable = MAX_VALUE_DEPTH;
    for depth in 0..=MAX_VALUE_DEPTH {
        let mut costs = shallower.clone();
        for &position in &order {
            let mut cost = Cost::default();
            for part in nodes[position].on_parts.iter().map(|&at| shallower[at]) {
                cost.applications = cost.applications.max(part.applications);
                cost.height = cost.height.max(part.height);
            }
            for branch in nodes[position].on_value.iter().map(|&at| costs[at]) {
                cost.applications = cost.applications.saturating_add(branch.applications);
                cost.height = cost.height.max(branch.height);
            }
            costs[position] = Cost {
                applications: cost.applications.saturating_add(1),
                height: cost.height + 1,
            };
        }
        let is_costly = |cost: &Cost| cost.applications > MAX_APPLICATIONS;
        if depth == 0 && costs.iter().any(is_costly) {
            return beyond(format!(
                "its references expand to over {MAX_APPLICATIONS} subschemas"
            ));
        }
        if costs[0].height > MAX_HEIGHT {
            return beyond(format!("its references recurse over {MAX_HEIGHT} deep"));
        }
        if is_costly(&costs[0]) {
            explainable = explainable.min(depth - 1);
        }
        if costs == shallower {
            break;
        }
        shallower = costs;
    }
    Ok(explainable)
}

/// Each subschema after those that it applies to the same value.
fn innermost_first(nodes: &[Node]) -> Result<Vec<usize>, Unusable> {
    let mut appliers = vec![0_usize; nodes.len()];
    for &branch in nodes.iter().flat_map(|node| &node.on_value) {
        appliers[branch] += 1;
    }
    let mut order: Vec<usize> = (0..nodes.len()).filter(|&at| appliers[at] == 0).collect();
    let mut next = 0;
    while let Some(&position) = order.get(next) {
        for &branch in &nodes[position].on_value {
            appliers[branch] -= 1;
            if appliers[branch] == 0 {
                order.push(branch);
            }
        }
        next += 1;
    }
    if order.len() < nodes.len() {
        return beyond("its references form a loop".to_owned());
    }
    order.reverse();
    Ok(order)
}
