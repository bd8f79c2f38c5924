//! The places in a callee's arguments where a value can be swapped for another.

use serde_json::Value;

use super::callee::{Callee, Reach};
use crate::schema::{Kind, Role, Shape, names_host};

const MAX_SLOTS: usize = 200;

#[derive(Clone)]
pub(super) struct Slot<'a> {
    /// A JSON pointer into the arguments.
    pub(super) pointer: String,
    /// The nearest member name.
    pub(super) name: &'a str,
    pub(super) shape: &'a Shape,
    /// The slot that holds it, and what that one is set to if it cannot hold it as it is.
    parent: Option<(usize, Value)>,
}

/// Outer slots come first.
pub(super) struct Slots<'a> {
    pub(super) callee: &'a Callee,
    all: Vec<Slot<'a>>,
}

impl<'a> Slots<'a> {
    pub(super) fn of(callee: &'a Callee) -> Self {
        let mut all = vec![Slot {
            pointer: String::new(),
            name: "",
            shape: &callee.shape,
            parent: None,
        }];
        let mut next = 0;
        while let Some(outer) = all.get(next).cloned() {
            for kind in &outer.shape.kinds {
                let inner: Vec<(String, &str, &Shape)> = match kind {
                    Kind::Object(object) => (object.fields.iter())
                        .map(|field| (field.name.clone(), field.name.as_str(), &field.shape))
                        .chain([(object.other_name(0), outer.name, &object.others)])
                        .collect(),
                    Kind::List(list) => (0..list.prefix.len().max(1))
                        .map(|index| (index.to_string(), outer.name, list.item(index)))
                        .collect(),
                    _ => continue,
                };
                let Some(holder) = outer.shape.plain_of(kind, false, 0) else {
                    continue;
                };
                let usable = inner
                    .into_iter()
                    .filter(|(.., shape)| !shape.kinds.is_empty());
                for (key, name, shape) in usable.take(MAX_SLOTS - all.len()) {
                    all.push(Slot {
                        pointer: child(&outer.pointer, &key),
                        name,
                        shape,
                        parent: Some((next, holder.clone())),
                    });
                }
            }
            next += 1;
        }
        Self { callee, all }
    }

    /// All but the arguments object itself.
    pub(super) fn inner(&self) -> &[Slot<'a>] {
        &self.all[1..]
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.inner().iter().filter(|slot| slot.is_text())
    }

    /// `base` with `value` in `slot`, or with nothing there. `None` if that must not be sent.
    pub(super) fn set(&self, base: &Value, slot: &Slot<'_>, value: Option<Value>) -> Option<Value> {
        let mut arguments = base.clone();
        self.change(&mut arguments, slot, value).map(|()| arguments)
    }

    /// Like [`Self::set`], in place.
    pub(super) fn change(
        &self,
        arguments: &mut Value,
        slot: &Slot<'_>,
        value: Option<Value>,
    ) -> Option<()> {
        let is_safe = match &value {
            None => !slot.shape.defaults_to_host,
            Some(_) if self.callee.reach == Reach::Confined => true,
            Some(value) => is_harmless(value, slot.shape.role),
        };
        is_safe.then(|| self.place(arguments, slot, value))?
    }

    fn place(&self, arguments: &mut Value, slot: &Slot<'_>, value: Option<Value>) -> Option<()> {
        let Some((parent, holder)) = &slot.parent else {
            *arguments = value?;
            return Some(());
        };
        let parent = &self.all[*parent];
        let can_hold = |present: &Value| match (present, holder) {
            (Value::Array(items), Value::Array(needed)) => items.len() >= needed.len(),
            (Value::Object(members), Value::Object(needed)) => {
                needed.iter().all(|(name, plain)| {
                    let is_other_tag =
                        |member: &Value| parent.shape.kinds.len() > 1 && member != plain;
                    members
                        .get(name)
                        .is_some_and(|member| !is_other_tag(member))
                })
            }
            _ => false,
        };
        if !arguments.pointer(&parent.pointer).is_some_and(can_hold) {
            self.place(arguments, parent, Some(holder.clone()))?;
        }
        put(arguments, &slot.pointer, value)
    }
}

impl Slot<'_> {
    pub(super) fn is_text(&self) -> bool {
        (self.shape.kinds.iter()).any(|kind| matches!(kind, Kind::Text(_)))
    }

    pub(super) fn is_number(&self) -> bool {
        (self.shape.kinds.iter()).any(|kind| matches!(kind, Kind::Number(_)))
    }
}

/// Whether a server that is not confined can be given `value` for an argument of this role.
pub(super) fn is_harmless(value: &Value, role: Role) -> bool {
    let names_everything = |text: &str| {
        let is_wild = text.chars().all(|c| "*%./\\~?_ ".contains(c));
        is_wild && (role.is_path() || !text.trim().is_empty())
    };
    match value {
        Value::String(text) if role == Role::Command => text.is_empty() || text == role.plain(),
        Value::String(text) => !names_everything(text) && !names_host(value, role),
        Value::Array(items) => items.iter().all(|item| is_harmless(item, role)),
        Value::Object(members) => {
            (members.iter()).all(|(name, member)| is_harmless(member, Role::guess("", name, "")))
        }
        _ => !matches!(role, Role::Host | Role::Url) || !value.is_number(),
    }
}

pub(super) fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Sets or removes the member or item at `pointer`. `None` if there is no such place.
pub(super) fn put(arguments: &mut Value, pointer: &str, value: Option<Value>) -> Option<()> {
    let (parent, key) = pointer.rsplit_once('/')?;
    match (arguments.pointer_mut(parent)?, value) {
        (Value::Object(members), value) => {
            let key = key.replace("~1", "/").replace("~0", "~");
            match value {
                Some(value) => drop(members.insert(key, value)),
                None => drop(members.remove(&key)?),
            }
        }
        (Value::Array(items), value) => {
            let index = key.parse().ok().filter(|&index| index < items.len())?;
            match value {
                Some(value) => items[index] = value,
                None => drop(items.remove(index)),
            }
        }
        _ => return None,
    }
    Some(())
}

/// About how many bytes of memory `value` takes.
pub(super) fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| name.len() + weight(member))
                .sum(),
            _ => 0,
        }
}

/// Whether any number, string, boolean or null in `value` passes `test`.
pub(super) fn any_leaf(value: &Value, test: &mut impl FnMut(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| any_leaf(item, test)),
        Value::Object(members) => members.values().any(|member| any_leaf(member, test)),
        leaf => test(leaf),
    }
}
