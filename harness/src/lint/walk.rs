//! Visiting each subschema once. References are not followed, so a walk is linear in the text.

use serde_json::Value;

/// How a keyword holds its subschemas, and what they describe.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// A schema, or a list of them, for a part of the value.
    Parts,
    /// A map of schemas for parts of the value.
    NamedParts,
    /// A schema, or a list of them, for the same value.
    Branches,
    /// A map of schemas that may apply to the same value.
    NamedBranches,
}

fn holds(keyword: &str) -> Option<Holds> {
    Some(match keyword {
        "items"
        | "prefixItems"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames" => Holds::Parts,
        "properties" | "patternProperties" => Holds::NamedParts,
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => Holds::Branches,
        "$defs" | "definitions" | "dependentSchemas" | "dependencies" => Holds::NamedBranches,
        _ => return None,
    })
}

/// A subschema that is a JSON object, and how it was reached.
pub(super) struct Node<'a, 'p> {
    pub(super) schema: &'a Value,
    pub(super) pointer: &'p str,
    pub(super) route: Route<'a>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Route<'a> {
    pub(super) depth: usize,
    /// The key under which the parent's map holds it.
    pub(super) name: Option<&'a str>,
    /// The first keyword on the way that was not `properties`.
    pub(super) detour: Option<&'a str>,
    /// Whether other schemas may describe the same value, as for a branch of `anyOf`.
    pub(super) partial: bool,
}

pub(super) fn subschemas<'a>(
    root: &'a Value,
    mut pointer: String,
    visit: &mut dyn FnMut(&Node<'a, '_>),
) {
    descend(root, &mut pointer, Route::default(), visit);
}

/// The JSON parser bounds the depth.
fn descend<'a>(
    schema: &'a Value,
    pointer: &mut String,
    route: Route<'a>,
    visit: &mut dyn FnMut(&Node<'a, '_>),
) {
    let Some(keywords) = schema.as_object() else {
        return;
    };
    visit(&Node {
        schema,
        pointer,
        route,
    });
    for (keyword, held) in keywords {
        let Some(holds) = holds(keyword) else {
            continue;
        };
        let detour = Some(keyword.as_str()).filter(|keyword| *keyword != "properties");
        let route = Route {
            depth: route.depth + 1,
            name: None,
            detour: route.detour.or(detour),
            partial: matches!(holds, Holds::Branches | Holds::NamedBranches),
        };
        within(pointer, keyword, |pointer| match (holds, held) {
            (Holds::NamedParts | Holds::NamedBranches, Value::Object(members)) => {
                for (key, member) in members {
                    let name = Some(key.as_str());
                    within(pointer, key, |pointer| {
                        descend(member, pointer, Route { name, ..route }, visit);
                    });
                }
            }
            (_, Value::Array(members)) => {
                for (index, member) in members.iter().enumerate() {
                    within(pointer, &index.to_string(), |pointer| {
                        descend(member, pointer, route, visit);
                    });
                }
            }
            _ => descend(held, pointer, route, visit),
        });
    }
}

/// Runs `inside` with one more step on a JSON pointer.
pub(super) fn within(pointer: &mut String, step: &str, inside: impl FnOnce(&mut String)) {
    let length = pointer.len();
    pointer.push('/');
    for c in step.chars() {
        match c {
            '~' => pointer.push_str("~0"),
            '/' => pointer.push_str("~1"),
            c => pointer.push(c),
        }
    }
    inside(pointer);
    pointer.truncate(length);
}

/// The types that a schema's own `type` keyword names.
pub(super) fn types(schema: &Value) -> impl Iterator<Item = &str> {
    let listed = schema["type"].as_array().into_iter().flatten();
    listed.chain([&schema["type"]]).filter_map(Value::as_str)
}
