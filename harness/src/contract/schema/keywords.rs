//! Comparing the limits and wording of two alternatives of one type.

use std::collections::BTreeSet;

use serde_json::Value;

use super::branch::{Branch, covers};
use super::{Drift, Side, Walk};
use crate::contract::change::brief;

/// Each limit, the types it binds, and whether a higher value allows less.
const BOUNDS: [(&str, &str, bool); 10] = [
    ("minimum", "number", true),
    ("exclusiveMinimum", "number", true),
    ("maximum", "number", false),
    ("exclusiveMaximum", "number", false),
    ("minLength", "string", true),
    ("maxLength", "string", false),
    ("minItems", "array", true),
    ("maxItems", "array", false),
    ("minProperties", "object", true),
    ("maxProperties", "object", false),
];
/// Constraints that we can only tell to be added, removed or different.
const OPAQUE: [&str; 19] = [
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "minContains",
    "maxContains",
    "prefixItems",
    "patternProperties",
    "propertyNames",
    "dependentRequired",
    "dependentSchemas",
    "dependencies",
    "unevaluatedProperties",
    "unevaluatedItems",
];
/// Keywords that are compared by what they mean.
const STRUCTURAL: [&str; 14] = [
    "type",
    "enum",
    "const",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "$ref",
    "$defs",
    "definitions",
    "anyOf",
    "oneOf",
    "allOf",
    "$schema",
];

impl<'s> Walk<'s, '_, '_> {
    pub(super) fn branches(
        &mut self,
        path: &str,
        old: &Branch<'s>,
        new: &Branch<'s>,
        depth: usize,
    ) {
        match (old.choices(), new.choices()) {
            (None, Some(_)) if new.kind != "null" => {
                self.note(path, Drift::Narrower, "is now limited to fixed values")
            }
            (Some(_), None) if old.kind != "null" => {
                self.note(path, Drift::Wider, "is no longer limited to fixed values")
            }
            _ => {}
        }
        let binds = |kind: &str| {
            [old.kind, new.kind]
                .iter()
                .all(|own| covers(own, kind) || covers(kind, own))
        };
        for keyword in old
            .keywords()
            .chain(new.keywords())
            .collect::<BTreeSet<_>>()
        {
            let (before, after) = (old.get(keyword), new.get(keyword));
            let bound = BOUNDS.iter().find(|(name, ..)| *name == keyword);
            let is_same =
                before == after || (before.is_number() && before.as_f64() == after.as_f64());
            if is_same
                || STRUCTURAL.contains(&keyword)
                || bound.is_some_and(|(_, kind, _)| !binds(kind))
            {
                continue;
            }
            if bound.is_some() || OPAQUE.contains(&keyword) {
                self.constraint(path, keyword, before, after, bound.map(|bound| bound.2));
            } else {
                let effect = match keyword {
                    "default" if self.side == Side::Input => {
                        "calls that leave it out may act differently"
                    }
                    _ => "the model reads it, and may act differently",
                };
                self.changes.reworded(
                    &format!("the {keyword} of {}", self.name(path)),
                    before,
                    after,
                    effect,
                );
            }
        }
        if binds("object") {
            self.members(path, old, new, depth);
        }
        if binds("array") {
            match (old.get("items"), new.get("items")) {
                (before, after) if !before.is_array() && !after.is_array() => {
                    self.schemas(&format!("{path}[]"), before, after, depth + 1);
                }
                (before, after) if before != after => {
                    self.constraint(path, "items", before, after, None)
                }
                _ => {}
            }
        }
    }

    fn constraint(
        &mut self,
        path: &str,
        keyword: &str,
        old: &Value,
        new: &Value,
        is_lower: Option<bool>,
    ) {
        let is_count = keyword.starts_with("min") && keyword != "minimum";
        let is_void = |value: &Value| {
            value.is_null()
                || (is_count && *value == 0)
                || (keyword == "uniqueItems" && *value == false)
        };
        let (drift, what) = match (is_void(old), is_void(new)) {
            (true, true) => return,
            (true, false) => (Drift::Narrower, format!("now has {keyword} {}", brief(new))),
            (false, true) => (
                Drift::Wider,
                format!("no longer has {keyword} {}", brief(old)),
            ),
            (false, false) => {
                let rose = old.as_f64().zip(new.as_f64()).map(|(old, new)| new > old);
                let drift = match rose.zip(is_lower) {
                    Some((rose, is_lower)) if rose == is_lower => Drift::Narrower,
                    Some(_) => Drift::Wider,
                    None => Drift::Unknown,
                };
                (
                    drift,
                    format!("had {keyword} {} and now has {}", brief(old), brief(new)),
                )
            }
        };
        self.note(path, drift, &what);
    }
}
