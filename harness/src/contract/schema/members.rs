//! Comparing the members of two object schemas: arguments, or the fields of a result.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::branch::Branch;
use super::{Drift, Side, Walk};
use crate::contract::change::Impact::{Additive, Breaking};

impl<'s> Walk<'s, '_, '_> {
    pub(super) fn members(&mut self, path: &str, old: &Branch<'s>, new: &Branch<'s>, depth: usize) {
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
                let sentence = format!("{} {what}", self.name(&path));
                match schemas {
                    (None, Some(new)) => self.changes.introduce(impact, sentence, new),
                    _ => self.changes.add(impact, sentence),
                }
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
