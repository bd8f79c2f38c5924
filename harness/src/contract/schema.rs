//! The changes between two schemas. A narrower input breaks callers; a wider output breaks readers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::branch::{self, Branch, covers};
use super::change::Impact::{Additive, Breaking};
use super::change::{Changes, brief};

const MAX_DEPTH: usize = 64;
const MAX_PAIRS: usize = 100_000;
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
    changes.add(impact, format!("the input schema was empty and now {what}"));
}

struct Walk<'s, 'c, 'a> {
    side: Side,
    roots: (&'s Value, &'s Value),
    /// Each pair of schemas is compared once, which also ends reference loops.
    seen: HashSet<(*const Value, *const Value)>,
    changes: &'c mut Changes<'a>,
}

impl<'s> Walk<'s, '_, '_> {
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

    fn schemas(&mut self, path: &str, old: &'s Value, new: &'s Value, depth: usize) {
        let both_absent = old.is_null() && new.is_null();
        if both_absent || !self.seen.insert((old, new)) {
            return;
        }
        let within_limits = depth < MAX_DEPTH && self.seen.len() < MAX_PAIRS;
        let both = within_limits
            .then(|| branch::branches(old, self.roots.0).zip(branch::branches(new, self.roots.1)));
        let Some((before, after)) = both.flatten() else {
            if old != new {
                self.note(
                    path,
                    Drift::Unknown,
                    "changed, and is too intricate to compare",
                );
            }
            return;
        };
        let kinds = |branches: &[Branch<'s>]| {
            branches
                .iter()
                .map(|branch| branch.kind)
                .collect::<BTreeSet<_>>()
        };
        let (old_kinds, new_kinds) = (kinds(&before), kinds(&after));
        let exceeds = |some: &BTreeSet<&str>, others: &BTreeSet<&str>| {
            some.iter()
                .any(|kind| !others.iter().any(|other| covers(other, kind)))
        };
        if let Some(drift) = drift(
            exceeds(&old_kinds, &new_kinds),
            exceeds(&new_kinds, &old_kinds),
        ) {
            let listed = |kinds: &BTreeSet<&str>| match kinds.is_empty() {
                true => "nothing".to_owned(),
                false => Vec::from_iter(kinds.iter().copied()).join(" or "),
            };
            self.note(
                path,
                drift,
                &format!(
                    "was {} and is now {}",
                    listed(&old_kinds),
                    listed(&new_kinds)
                ),
            );
        }
        self.choices(path, &before, &after);
        self.alternatives(path, &before, &after, depth);
    }

    /// Fixed values are compared across alternatives, as `enum` is often written as `oneOf`.
    fn choices(&mut self, path: &str, before: &[Branch<'s>], after: &[Branch<'s>]) {
        let missing = |from: &[Branch<'s>], to: &[Branch<'s>]| -> Vec<String> {
            let listed: HashSet<&Value> = to.iter().filter_map(Branch::choices).flatten().collect();
            let fixed = |value: &Value| {
                let mut of_its_type = to
                    .iter()
                    .filter(|other| covers(other.kind, branch::kind_of(value)))
                    .peekable();
                of_its_type.peek().is_some() && of_its_type.all(|other| other.choices().is_some())
            };
            let values = from.iter().filter_map(Branch::choices).flatten();
            let values = values.filter(|value| !listed.contains(value) && fixed(value));
            Vec::from_iter(values.map(brief).collect::<BTreeSet<_>>())
        };
        for (values, drift, verb) in [
            (missing(before, after), Drift::Narrower, "can no longer be"),
            (missing(after, before), Drift::Wider, "can now also be"),
        ] {
            if !values.is_empty() {
                self.note(
                    path,
                    drift,
                    &format!("{verb} {}", crate::text::clip(&values.join(", "), 200)),
                );
            }
        }
    }

    /// Pairs each old alternative with the new one that is most like it.
    fn alternatives(
        &mut self,
        path: &str,
        before: &[Branch<'s>],
        after: &[Branch<'s>],
        depth: usize,
    ) {
        let related =
            |a: &Branch<'_>, b: &Branch<'_>| covers(a.kind, b.kind) || covers(b.kind, a.kind);
        let likeness: [&dyn Fn(&Branch<'_>, &Branch<'_>) -> bool; 4] = [
            &|a, b| {
                a.kind == b.kind
                    && a.tag() == b.tag()
                    && a.get("required") == b.get("required")
                    && a.get("$ref") == b.get("$ref")
            },
            &|a, b| a.kind == b.kind && a.tag() == b.tag(),
            &|a, b| {
                a.kind == b.kind && (before.len() == 1 || a.tag().is_none() || b.tag().is_none())
            },
            &|a, b| a.kind != b.kind && related(a, b),
        ];
        let (mut lost, mut gained) = (Vec::from_iter(before), Vec::from_iter(after));
        for alike in likeness {
            lost.retain(|old| {
                let position = gained.iter().position(|new| alike(old, new));
                position
                    .map(|position| self.branches(path, old, gained.remove(position), depth))
                    .is_none()
            });
        }
        for (left, others, drift, verb) in [
            (lost, after, Drift::Narrower, "lost"),
            (gained, before, Drift::Wider, "gained"),
        ] {
            // A whole type or a fixed value has been reported already.
            let mut left = left.into_iter().filter(|branch| branch.choices().is_none());
            if let Some(branch) =
                left.find(|branch| others.iter().any(|other| other.kind == branch.kind))
            {
                let tag = branch
                    .tag()
                    .map(|tag| format!(" ({})", brief(tag)))
                    .unwrap_or_default();
                self.note(
                    path,
                    drift,
                    &format!("{verb} an alternative of type {}{tag}", branch.kind),
                );
            }
        }
    }

    fn branches(&mut self, path: &str, old: &Branch<'s>, new: &Branch<'s>, depth: usize) {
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

    fn members(&mut self, path: &str, old: &Branch<'s>, new: &Branch<'s>, depth: usize) {
        let (before, after) = (Members::of(old), Members::of(new));
        let names = [&before, &after]
            .into_iter()
            .flat_map(|members| members.schemas.keys().chain(&members.required));
        for name in names.collect::<BTreeSet<_>>() {
            let path = if path.is_empty() {
                (*name).to_owned()
            } else {
                format!("{path}.{name}")
            };
            let required = (
                before.required.contains(name),
                after.required.contains(name),
            );
            let schemas = (before.schemas.get(name), after.schemas.get(name));
            let verdict = match (self.side, schemas, required) {
                (Side::Input, (Some(_), None), _) => Some((
                    Breaking,
                    "was removed; calls that pass it are refused, or it is ignored",
                )),
                (Side::Output, (Some(_), None), _) => {
                    Some((Breaking, "was removed; clients that read it get nothing"))
                }
                (Side::Input, (None, Some(_)), (false, true)) => Some((
                    Breaking,
                    "is new and required; calls that lack it are refused",
                )),
                (Side::Input, (None, Some(_)), _) => {
                    Some((Additive, "is new and optional; existing calls stay valid"))
                }
                (Side::Output, (None, Some(_)), _) => {
                    Some((Additive, "is new; existing readers keep working"))
                }
                (Side::Input, _, (false, true)) => Some((
                    Breaking,
                    "is now required; calls that leave it out are refused",
                )),
                (Side::Input, _, (true, false)) => {
                    Some((Additive, "is now optional; existing calls stay valid"))
                }
                (Side::Output, _, (false, true)) => Some((
                    Additive,
                    "is now always present; existing readers keep working",
                )),
                (Side::Output, _, (true, false)) => Some((
                    Breaking,
                    "is now optional; clients that read it may get nothing",
                )),
                _ => None,
            };
            if let Some((impact, what)) = verdict {
                self.changes
                    .add(impact, format!("{} {what}", self.name(&path)));
            }
            if let (Some(before), Some(after)) = schemas {
                self.schemas(&path, before, after, depth + 1);
            }
        }
        let (before, after) = (
            old.get("additionalProperties"),
            new.get("additionalProperties"),
        );
        match (*before == false, *after == false) {
            (false, true) => self.note(path, Drift::Narrower, "no longer allows unlisted members"),
            // Readers ignore members that they do not know.
            (true, false) => self.changes.add(
                Additive,
                format!(
                    "{} now allows unlisted members; existing clients keep working",
                    self.name(path)
                ),
            ),
            (false, false) => self.schemas(
                format!("{path}.*").trim_start_matches('.'),
                before,
                after,
                depth + 1,
            ),
            (true, true) => {}
        }
    }
}

fn drift(lost: bool, gained: bool) -> Option<Drift> {
    match (lost, gained) {
        (true, true) => Some(Drift::Unknown),
        (true, false) => Some(Drift::Narrower),
        (false, true) => Some(Drift::Wider),
        (false, false) => None,
    }
}

struct Members<'s> {
    schemas: BTreeMap<&'s str, &'s Value>,
    required: BTreeSet<&'s str>,
}

impl<'s> Members<'s> {
    fn of(branch: &Branch<'s>) -> Self {
        let schemas = branch
            .each("properties")
            .filter_map(Value::as_object)
            .flatten();
        let required = branch
            .each("required")
            .filter_map(Value::as_array)
            .flatten();
        Self {
            schemas: schemas
                .map(|(name, schema)| (name.as_str(), schema))
                .collect(),
            required: required.filter_map(Value::as_str).collect(),
        }
    }
}
