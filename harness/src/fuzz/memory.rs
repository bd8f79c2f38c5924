//! Values learnt from the server's own words, to use as later arguments.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::rc::Rc;

use serde_json::{Value, json};

use super::callee::{Callee, Verb};
use super::signs::{IDENTIFIER, LISTED, NUMBER, QUOTED};
use super::slots::{Slot, Slots};
use super::step::Step;
use crate::protocol::result_text;
use crate::schema::{Dice, Kind, Range, Role, names_host, words};

const MAX_REMEMBERED: usize = 200;
const MAX_PER_ANSWER: usize = 24;
const MAX_TEXT_READ: usize = 4000;
const MAX_VALUE_BYTES: usize = 200;
const MAX_MENTIONS: usize = 8;

/// The values that a description or an error message offers: quoted, listed, or numbers.
pub(super) fn mentions(text: &str) -> Vec<String> {
    if !text.contains(|c: char| c.is_ascii_digit() || "'\"`,|".contains(c))
        && !text.contains(" or ")
    {
        return Vec::new();
    }
    let text = head(text);
    let listed = LISTED
        .groups(text)
        .flat_map(|list| list.split([',', '|', ' ']));
    let listed = listed.filter(|word| !word.is_empty() && *word != "or");
    let mut mentions: Vec<String> = Vec::new();
    for word in QUOTED
        .groups(text)
        .chain(listed)
        .chain(NUMBER.groups(text).take(3))
    {
        // A dot or a leading slash may make it a real host or a real file.
        let is_inert = !word.contains('.') && !word.starts_with('/') && word != "localhost";
        if is_inert && mentions.len() < MAX_MENTIONS && !mentions.iter().any(|known| known == word)
        {
            mentions.push(word.to_owned());
        }
    }
    mentions
}

pub(super) fn head(text: &str) -> &str {
    let end = (0..=MAX_TEXT_READ.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// A short value from a call.
#[derive(Clone)]
pub(super) struct Learnt {
    /// The last word of its name.
    topic: String,
    pub(super) value: Value,
    /// How a scenario captures it.
    pub(super) source: Value,
}

pub(super) fn harvest(result: &Value) -> Vec<Learnt> {
    let mut found = Vec::new();
    let text = result_text(result);
    let is_data = |data: &Value| data.is_array() || data.is_object() && !data["result"].is_string();
    if is_data(&result["structuredContent"]) {
        leaves(
            "",
            "$.structuredContent",
            &result["structuredContent"],
            &mut found,
        );
    } else if let Some(data) = serde_json::from_str(&text).ok().filter(is_data) {
        leaves("", "json", &data, &mut found);
    } else {
        let ids = IDENTIFIER
            .groups(head(&text))
            .filter(|id| id.len() <= MAX_VALUE_BYTES);
        found.extend(ids.take(4).map(|id| {
            let before = &text[..id.as_ptr() as usize - text.as_ptr() as usize];
            let lead = before
                .rsplit(|c: char| c.is_ascii_digit() || c == '\n')
                .next();
            let regex = format!(r"{}([\w-]+)", regex::escape(lead.unwrap_or_default()));
            Learnt {
                topic: "id".to_owned(),
                value: id.into(),
                source: json!({"regex": regex}),
            }
        }));
    }
    found
}

pub(super) fn ids(found: &[Learnt]) -> Vec<Learnt> {
    found
        .iter()
        .filter(|learnt| learnt.topic == "id")
        .cloned()
        .collect()
}

fn leaves(name: &str, path: &str, value: &Value, found: &mut Vec<Learnt>) {
    match value {
        _ if found.len() == MAX_PER_ANSWER => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate().rev().take(3) {
                leaves(name, &format!("{path}[{index}]"), item, found);
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                leaves(name, &format!("{path}.{name}"), member, found);
            }
        }
        Value::String(text) if text.len() > MAX_VALUE_BYTES || names_host(value, Role::Other) => {}
        Value::String(_) | Value::Number(_) => {
            found.push(Learnt {
                topic: topic(name),
                value: value.clone(),
                source: path.into(),
            });
        }
        _ => {}
    }
}

/// What successful calls gave and took, the newest first.
#[derive(Default)]
pub(super) struct Memory(VecDeque<(Rc<Callee>, Learnt)>);

impl Memory {
    pub(super) fn learn(&mut self, step: &Step, mut found: Vec<Learnt>) {
        let mut sent = Vec::new();
        leaves("", "", &step.arguments, &mut sent);
        found.append(&mut sent);
        for learnt in found.into_iter().rev() {
            self.0.retain(|(from, old)| {
                old.value != learnt.value
                    || old.topic != learnt.topic
                    || !Rc::ptr_eq(from, &step.callee)
            });
            self.0.push_front((Rc::clone(&step.callee), learnt));
        }
        self.0.truncate(MAX_REMEMBERED);
    }

    /// Replaces the ids and texts in `arguments` by remembered ones of the same name.
    pub(super) fn feed(
        &self,
        slots: &Slots<'_>,
        arguments: &mut Value,
        mut dice: Option<&mut Dice>,
    ) {
        for slot in slots
            .inner()
            .iter()
            .filter(|slot| slot.is_text() || topic(slot.name) == "id")
        {
            if arguments.pointer(&slot.pointer).is_some()
                && let Some(value) = self.recall(slots.callee, slot, dice.as_deref_mut())
            {
                slots.change(arguments, slot, Some(value));
            }
        }
    }

    /// Gives `arguments` the newest ids, since the things behind older ones may be gone.
    pub(super) fn refresh_ids(&self, callee: &Callee, arguments: &mut Value) {
        let is_id = |name: &str| topic(name) == "id" && arguments.get(name).is_some();
        if callee.verb == Verb::Create || !callee.shape.fields().any(|field| is_id(&field.name)) {
            return;
        }
        for slot in Slots::of(callee)
            .inner()
            .iter()
            .filter(|slot| topic(slot.name) == "id")
        {
            if let (Some(old), Some(new)) = (
                arguments.pointer_mut(&slot.pointer),
                self.recall(callee, slot, None),
            ) {
                *old = new;
            }
        }
    }

    /// The likeliest value by the name of `slot`, or with dice, one of the likeliest: that of
    /// a tool that creates such things, and then the newest.
    fn recall(&self, callee: &Callee, slot: &Slot<'_>, dice: Option<&mut Dice>) -> Option<Value> {
        let (wanted, cues) = (topic(slot.name), words(slot.name).join(" "));
        let mut fitting: Vec<_> = self
            .0
            .iter()
            .filter(|(_, learnt)| learnt.topic == wanted)
            .collect();
        fitting.sort_by_cached_key(|(from, _)| {
            Reverse((
                from.verb == Verb::Create,
                from.is_named(&cues),
                from.is_kin_of(callee),
            ))
        });
        let options = fitting
            .into_iter()
            .filter_map(|(_, learnt)| convert(&learnt.value, slot));
        let options: Vec<Value> = options.take(4).collect();
        dice.map_or(options.first(), |dice| dice.pick(&options))
            .cloned()
    }
}

fn topic(name: &str) -> String {
    let last = words(name).pop().unwrap_or_default();
    match last.trim_end_matches('s') {
        "handle" | "token" | "uuid" | "sid" | "session" | "index" => "id".to_owned(),
        singular => singular.to_owned(),
    }
}

/// `value` in the type of `slot`, since an id read from text may be wanted as a number.
fn convert(value: &Value, slot: &Slot<'_>) -> Option<Value> {
    slot.shape.kinds.iter().find_map(|kind| match kind {
        Kind::Number(range) => {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            (range.nearest(number) == number).then(|| Range::json(number))
        }
        Kind::Text(text) => Some(spelling(value))
            .filter(|spelt| text.takes(spelt))
            .map(Value::from),
        _ => None,
    })
}

pub(super) fn spelling(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// Replaces each old id in `arguments` by the one that took its place in a replay.
pub(super) fn substitute(arguments: &mut Value, renamed: &[(Value, Value)]) {
    match arguments {
        Value::Array(items) => items.iter_mut().for_each(|item| substitute(item, renamed)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| substitute(member, renamed)),
        leaf => {
            if let Some((_, new)) = renamed
                .iter()
                .find(|(old, _)| spelling(old) == spelling(leaf))
            {
                *leaf = match leaf {
                    Value::String(_) => spelling(new).into(),
                    _ => serde_json::from_str(&spelling(new)).unwrap_or_else(|_| new.clone()),
                };
            }
        }
    }
}
