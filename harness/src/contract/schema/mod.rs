//! The changes between two schemas. A narrower input breaks callers; a wider output breaks readers.

mod alternatives;
mod branch;
mod keywords;
mod members;

use std::collections::HashSet;

use serde_json::Value;

use super::change::Changes;
use super::change::Impact::{Additive, Breaking};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Input,
    Output,
}

#[derive(Clone, Copy)]
enum Drift {
    Narrower,
    Wider,
    Unknown,
}

pub(super) fn compare(side: Side, old: &Value, new: &Value, changes: &mut Changes<'_>) {
    if side == Side::Input && says_nothing(old) && !says_nothing(new) {
        return first_described(new, changes);
    }
    let before = changes.all.len();
    let mut walk = Walk {
        side,
        roots: (old, new),
        seen: HashSet::new(),
        changes,
    };
    walk.schemas("", old, new, 0);
    // Text can hide where no value is affected, and the model still reads it.
    if walk.changes.all.len() == before && old != new {
        let what = format!("the wording of {}", walk.name(""));
        changes.reworded(
            &what,
            old,
            new,
            "the same values fit, but the model reads it",
        );
    }
}

fn says_nothing(schema: &Value) -> bool {
    let mut keywords = schema
        .as_object()
        .into_iter()
        .flat_map(|keywords| keywords.keys());
    keywords.all(|keyword| keyword == "$schema")
}

/// Some SDK releases lose a tool's schema. Its return is one change, not one for each argument.
fn first_described(schema: &Value, changes: &mut Changes<'_>) {
    let required = schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let required: Vec<String> = required.map(|name| format!("`{name}`")).collect();
    let (impact, what) = match required.join(", ").as_str() {
        "" => (
            Additive,
            "describes the arguments; none is required".to_owned(),
        ),
        names => (
            Breaking,
            format!("requires {names}; calls that did without are refused"),
        ),
    };
    changes.introduce(
        impact,
        format!("the input schema was empty and now {what}"),
        schema,
    );
}

struct Walk<'s, 'c, 'a> {
    side: Side,
    roots: (&'s Value, &'s Value),
    /// Each pair of schemas is compared once, which also ends reference loops.
    seen: HashSet<(*const Value, *const Value)>,
    changes: &'c mut Changes<'a>,
}

impl Walk<'_, '_, '_> {
    fn name(&self, path: &str) -> String {
        match (self.side, path) {
            (Side::Input, "") => "the input schema".to_owned(),
            (Side::Output, "") => "the output schema".to_owned(),
            (Side::Input, _) => format!("the argument `{path}`"),
            (Side::Output, _) => format!("the result field `{path}`"),
        }
    }

    fn note(&mut self, path: &str, drift: Drift, what: &str) {
        let (impact, effect) = match (self.side, drift) {
            (Side::Input, Drift::Narrower) => (Breaking, "calls that were valid are now refused"),
            (Side::Input, Drift::Unknown) => (Breaking, "calls that were valid may be refused"),
            (Side::Input, Drift::Wider) => (Additive, "existing calls stay valid"),
            (Side::Output, Drift::Narrower) => (Additive, "existing readers keep working"),
            (Side::Output, _) => (Breaking, "clients may get results that they do not expect"),
        };
        let name = self.name(path);
        self.changes.add(impact, format!("{name} {what}; {effect}"));
    }
}
