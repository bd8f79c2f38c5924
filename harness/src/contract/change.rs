//! One difference between two contracts, and whom it affects.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::text::clip;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Impact {
    /// What worked for a client may now fail.
    Breaking,
    /// Calls work as before, but the model or the user is told something else.
    Behavioural,
    Additive,
}

impl fmt::Display for Impact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Breaking => "breaking",
            Self::Behavioural => "behavioural",
            Self::Additive => "additive",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Change {
    pub(crate) impact: Impact,
    /// `tool add`, or `server`.
    pub(crate) subject: String,
    /// What changed, then who is affected.
    pub(crate) sentence: String,
    /// The old and the new wording.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) diff: Option<String>,
}

/// Collects the changes of one subject.
pub(super) struct Changes<'a> {
    pub(super) subject: String,
    pub(super) all: &'a mut Vec<Change>,
}

impl Changes<'_> {
    pub(super) fn add(&mut self, impact: Impact, sentence: impl Into<String>) {
        let subject = self.subject.clone();
        self.all.push(Change {
            impact,
            subject,
            sentence: sentence.into(),
            diff: None,
        });
    }

    /// Something new, shown with every description in it, as the model will read those.
    pub(super) fn introduce(&mut self, impact: Impact, sentence: impl Into<String>, new: &Value) {
        let mut texts = Vec::new();
        descriptions(new, &mut texts);
        let diff =
            (!texts.is_empty()).then(|| crate::snapshot::diff("", &by_sentence(&texts.join("\n"))));
        self.all.push(Change {
            impact,
            subject: self.subject.clone(),
            sentence: sentence.into(),
            diff,
        });
    }

    /// A behavioural change that the reviewer has to read. `what` names the text.
    pub(super) fn reworded(&mut self, what: &str, old: &Value, new: &Value, effect: &str) {
        let verb = match (old, new) {
            (Value::Null, _) => "was added",
            (_, Value::Null) => "was removed",
            _ => "changed",
        };
        let lines = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) => by_sentence(text),
            other => crate::snapshot::json(other.clone()),
        };
        let mut diff = crate::snapshot::diff(&lines(old), &lines(new));
        if diff.is_empty() {
            diff = format!("- {old}\n+ {new}");
        }
        self.all.push(Change {
            impact: Impact::Behavioural,
            subject: self.subject.clone(),
            sentence: format!("{what} {verb}; {effect}"),
            diff: Some(diff),
        });
    }
}

/// One sentence a line, so that the diff of a long paragraph shows what changed in it.
fn by_sentence(text: &str) -> String {
    text.replace(". ", ".\n")
}

fn descriptions<'v>(value: &'v Value, found: &mut Vec<&'v str>) {
    found.extend(value["description"].as_str());
    let members = value
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    for inner in members.chain(value.as_array().into_iter().flatten()) {
        descriptions(inner, found);
    }
}

/// The keys of either object, sorted.
pub(super) fn keys_of<'v>(old: &'v Value, new: &'v Value) -> BTreeSet<&'v str> {
    let objects = [old, new].into_iter().filter_map(Value::as_object);
    objects
        .flat_map(|object| object.keys().map(String::as_str))
        .collect()
}

/// A value inside a sentence.
pub(super) fn brief(value: &Value) -> String {
    clip(&value.to_string(), 80).into_owned()
}
