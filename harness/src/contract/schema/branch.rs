//! A JSON Schema as its alternatives, one type each, so that the ways to write it compare equal.

use serde_json::{Map, Value};

/// Past these, a schema is compared only as a whole.
const MAX_STEPS: usize = 2000;
const MAX_LAYERS: usize = 32;
pub(super) const ANY: &str = "any value";

/// One alternative: the schema objects that all apply to it, the outermost first.
#[derive(Clone)]
pub(super) struct Branch<'s> {
    pub(super) kind: &'s str,
    layers: Vec<&'s Map<String, Value>>,
}

impl<'s> Branch<'s> {
    /// The keyword's value, or null.
    pub(super) fn get(&self, keyword: &str) -> &'s Value {
        self.find(keyword).unwrap_or(&Value::Null)
    }

    fn find(&self, keyword: &str) -> Option<&'s Value> {
        self.layers.iter().find_map(|layer| layer.get(keyword))
    }

    /// The keyword's value in each layer.
    pub(super) fn each(&self, keyword: &'s str) -> impl Iterator<Item = &'s Value> {
        self.layers
            .iter()
            .filter_map(move |layer| layer.get(keyword))
    }

    pub(super) fn keywords(&self) -> impl Iterator<Item = &'s str> {
        self.layers
            .iter()
            .flat_map(|layer| layer.keys().map(String::as_str))
    }

    /// The values that `const` or `enum` limit it to.
    pub(super) fn choices(&self) -> Option<&'s [Value]> {
        let listed = || self.find("enum")?.as_array().map(Vec::as_slice);
        self.find("const").map(std::slice::from_ref).or_else(listed)
    }

    /// What tells it from the other alternatives of its type: its value, or a fixed member.
    pub(super) fn tag(&self) -> Option<&'s Value> {
        let members = self
            .each("properties")
            .filter_map(Value::as_object)
            .flat_map(Map::values);
        self.find("const")
            .or_else(|| members.into_iter().find_map(|member| member.get("const")))
    }
}

/// `None` if `schema` is too tangled. `root` holds its definitions.
pub(super) fn branches<'s>(schema: &'s Value, root: &'s Value) -> Option<Vec<Branch<'s>>> {
    let mut found = Vec::new();
    // Each entry is the layers so far, and the schemas that are still to be added to them.
    let mut open = vec![(Vec::new(), vec![schema])];
    for _ in 0..MAX_STEPS {
        let Some((mut layers, mut waiting)) = open.pop() else {
            return Some(found);
        };
        match waiting.pop() {
            None => found.extend(by_type(layers)),
            Some(Value::Bool(false)) => {}
            Some(Value::Object(layer)) if layers.len() < MAX_LAYERS => {
                layers.push(layer);
                if let Some(reference) = layer.get("$ref") {
                    waiting.push(crate::schema::resolve(root, reference.as_str()?)?);
                }
                waiting.extend(
                    layer
                        .get("allOf")
                        .and_then(Value::as_array)
                        .into_iter()
                        .flatten(),
                );
                match layer
                    .get("anyOf")
                    .or(layer.get("oneOf"))
                    .and_then(Value::as_array)
                {
                    Some(choices) if choices.len() * waiting.len() > MAX_STEPS => return None,
                    Some(choices) => open.extend(
                        choices
                            .iter()
                            .rev()
                            .map(|choice| (layers.clone(), [&waiting[..], &[choice]].concat())),
                    ),
                    None => open.push((layers, waiting)),
                }
            }
            Some(Value::Object(_)) => return None,
            Some(_) => open.push((layers, waiting)),
        }
    }
    None
}

fn by_type(layers: Vec<&Map<String, Value>>) -> Vec<Branch<'_>> {
    let untyped = Branch { kind: ANY, layers };
    let mut kinds: Vec<&str> = match (untyped.get("type"), untyped.choices()) {
        (Value::String(kind), _) => vec![kind],
        (Value::Array(kinds), _) => kinds.iter().filter_map(Value::as_str).collect(),
        (_, Some(choices)) => choices.iter().map(kind_of).collect(),
        _ => vec![ANY],
    };
    kinds.sort_unstable();
    kinds.dedup();
    kinds
        .into_iter()
        .map(|kind| Branch {
            kind,
            ..untyped.clone()
        })
        .collect()
}

pub(super) fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// Whether every value of the type `inner` is also of the type `outer`.
pub(super) fn covers(outer: &str, inner: &str) -> bool {
    outer == inner || outer == ANY || (outer, inner) == ("number", "integer")
}
