//! Every change between two contracts, but for the inside of schemas.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::change::Impact::{Additive, Behavioural, Breaking};
use super::change::{Change, Changes, brief, keys_of};
use super::document::{Contract, View};
use super::schema::{self, Side};
use crate::protocol::ListKind;

const MODEL_READS: &str = "the model reads it, and may act differently";

/// The changes, the breaking ones first.
pub(crate) fn changes(old: &Contract, new: &Contract) -> Vec<Change> {
    let mut all = Vec::new();
    let mut server = Changes {
        subject: "server".to_owned(),
        all: &mut all,
    };
    if old.server != new.server {
        let (old, new) = (&old.server, &new.server);
        server.add(
            Behavioural,
            format!("the name changed from {old:?} to {new:?}; users see it"),
        );
    }
    let mut shared = Vec::new();
    for (modern, era) in [(true, "modern"), (false, "legacy")] {
        match (old.revision_of_era(modern), new.revision_of_era(modern)) {
            (Some(old), None) => server.add(
                Breaking,
                format!("{old} is no longer spoken; clients of the {era} era cannot connect"),
            ),
            (None, Some(new)) => server.add(
                Additive,
                format!("{new} is now spoken; clients of the {era} era can connect"),
            ),
            (Some(_), Some(_)) => shared.push(modern),
            (None, None) => {}
        }
    }
    if shared.is_empty() {
        shared.push(true);
    }
    for modern in shared {
        views(old.view(modern), new.view(modern), &mut all);
    }
    let mut seen = HashSet::new();
    all.retain(|change| seen.insert(change.clone()));
    all.sort_by_key(|change| change.impact);
    all
}

fn views(old: View<'_>, new: View<'_>, all: &mut Vec<Change>) {
    let mut server = Changes {
        subject: "server".to_owned(),
        all,
    };
    let both = |name| (old.part(name), new.part(name));
    let (before, after) = both("instructions");
    if before != after {
        server.reworded("the text of the instructions", before, after, MODEL_READS);
    }
    let (before, after) = both("capabilities");
    capabilities("", before, after, &mut server);
    for kind in ListKind::ALL {
        let (before, after) = both(kind.field());
        for name in keys_of(before, after) {
            if before.get(name) != after.get(name) {
                let mut changes = Changes {
                    subject: format!("{} {name}", kind.noun()),
                    all,
                };
                item(kind, before.get(name), after.get(name), &mut changes);
            }
        }
    }
}

/// SDKs differ in whether they spell out what is off, so that is no change.
fn capabilities(prefix: &str, old: &Value, new: &Value, changes: &mut Changes<'_>) {
    for key in keys_of(old, new) {
        let (name, old, new) = (format!("{prefix}{key}"), &old[key], &new[key]);
        let is_on = |value: &Value| !value.is_null() && *value != false;
        if (old.is_object() && new.is_object()) || ["experimental", "extensions"].contains(&&*name)
        {
            capabilities(&format!("{name}."), old, new, changes);
        } else if is_on(old) && !is_on(new) {
            let sentence = format!("the capability {name} is gone; clients that use it lose it");
            changes.add(Breaking, sentence);
        } else if is_on(new) && !is_on(old) {
            changes.add(
                Additive,
                format!("the capability {name} is new; clients may use it"),
            );
        } else if is_on(old) && old != new {
            changes.reworded(
                &format!("the capability {name}"),
                old,
                new,
                "clients read it",
            );
        }
    }
}

fn item(kind: ListKind, old: Option<&Value>, new: Option<&Value>, changes: &mut Changes<'_>) {
    let noun = kind.noun();
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) => (old, new),
        (_, None) => {
            return changes.add(
                Breaking,
                format!("the {noun} was removed; clients that use it fail"),
            );
        }
        (None, Some(new)) => {
            return changes.introduce(
                Additive,
                format!("the {noun} is new; it is offered to every client"),
                new,
            );
        }
    };
    for key in keys_of(old, new)
        .into_iter()
        .filter(|key| old[key] != new[key])
    {
        let (old, new) = (&old[key], &new[key]);
        match (kind, key) {
            (ListKind::Tools, "inputSchema") => schema::compare(Side::Input, old, new, changes),
            (ListKind::Tools, "outputSchema") => output_schema(old, new, changes),
            (ListKind::Tools, "annotations") => annotations(old, new, changes),
            (ListKind::Tools, "execution") => execution(old, new, changes),
            (ListKind::Prompts, "arguments") => {
                schema::compare(
                    Side::Input,
                    &arguments_as_schema(old),
                    &arguments_as_schema(new),
                    changes,
                );
            }
            (_, "mimeType") if !old.is_null() => {
                let (old, new) = (brief(old), brief(new));
                let effect = "clients that parse the content may fail";
                changes.add(
                    Breaking,
                    format!("the MIME type changed from {old} to {new}; {effect}"),
                );
            }
            (_, "description") => changes.reworded("the description", old, new, MODEL_READS),
            (_, "title" | "name" | "icons") => {
                changes.reworded(&format!("the {key}"), old, new, "users see it");
            }
            _ => changes.reworded(
                &format!("the member {key}"),
                old,
                new,
                "clients may read it",
            ),
        }
    }
}

fn output_schema(old: &Value, new: &Value, changes: &mut Changes<'_>) {
    match (old, new) {
        (Value::Null, _) => {
            changes.introduce(
                Additive,
                "an output schema was added; clients may rely on structured results",
                new,
            );
        }
        (_, Value::Null) => changes.add(
            Breaking,
            "the output schema was removed; clients that read structured results may get none",
        ),
        _ => schema::compare(Side::Output, old, new, changes),
    }
}

fn annotations(old: &Value, new: &Value, changes: &mut Changes<'_>) {
    let shown = |value: &Value| {
        if value.is_null() {
            "unset".to_owned()
        } else {
            brief(value)
        }
    };
    let differing = keys_of(old, new)
        .into_iter()
        .filter(|key| old[key] != new[key]);
    let each = differing.map(|key| format!("{key} {} → {}", shown(&old[key]), shown(&new[key])));
    let each = each.collect::<Vec<_>>().join(", ");
    if !each.is_empty() {
        let effect = "clients decide by them when to ask the user first";
        changes.add(
            Behavioural,
            format!("the annotations changed ({each}); {effect}"),
        );
    }
}

fn execution(old: &Value, new: &Value, changes: &mut Changes<'_>) {
    let support = |execution: &Value| {
        execution["taskSupport"]
            .as_str()
            .unwrap_or("forbidden")
            .to_owned()
    };
    let (old, new) = (support(old), support(new));
    let (impact, effect) = match new.as_str() {
        _ if old == new => return,
        "optional" => (Additive, "clients may call it either way"),
        "required" => (Breaking, "plain calls fail"),
        _ => (Breaking, "calls as a task fail"),
    };
    changes.add(
        impact,
        format!("task support changed from {old} to {new}; {effect}"),
    );
}

/// A prompt's arguments as the input schema that they amount to.
pub(crate) fn arguments_as_schema(arguments: &Value) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in arguments.as_array().into_iter().flatten() {
        let name = argument["name"].as_str().unwrap_or_default();
        if argument["required"] == true {
            required.push(name);
        }
        let mut rest = argument.as_object().cloned().unwrap_or_default();
        rest.retain(|key, _| key != "name" && key != "required");
        properties.insert(name.to_owned(), rest.into());
    }
    required.sort_unstable();
    serde_json::json!({"type": "object", "properties": properties, "required": required})
}
