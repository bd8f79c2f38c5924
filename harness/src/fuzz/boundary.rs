//! The deterministic cases for one callee: arguments that work, with one or two things changed.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use serde_json::{Value, json};

use super::callee::{Callee, Reach, UNDECLARED, Verb};
use super::edges::{BULKY, Edge, Family, edges, is_duration, mistyped};
use super::memory::mentions;
use super::slots::{Slot, Slots, weight};
use super::step::Step;
use crate::schema::{Kind, Range, Role};

const MAX_CASES: usize = 800;
/// Large base arguments get fewer cases.
const MAX_BYTES: usize = 4 << 20;
const MAX_PAIRS: usize = 150;
/// Slots that are combined with each other.
const MAX_PAIRED_SLOTS: usize = 10;

/// Each slot's first edge, then each slot's second, so that a cut-off costs every slot alike.
pub(super) fn cases(callee: &Rc<Callee>, base: &Value) -> Vec<Step> {
    let slots = Slots::of(callee);
    let whole = |family, arguments| Step::new(callee, arguments).varying("", family);
    let mut cases = Vec::new();
    let needs_nothing = callee.accepts(&json!({}));
    let is_pinned = callee
        .shape
        .fields()
        .any(|field| field.shape.defaults_to_host);
    if !is_pinned && (needs_nothing || callee.is_tool() && callee.reach != Reach::Ordinary) {
        cases.extend([
            whole(Family::Omitted, json!({})),
            whole(Family::NoArguments, Value::Null),
        ]);
    }
    if callee.reach == Reach::Ordinary {
        return cases;
    }
    cases.push(whole(Family::Usual, filled(callee, &slots, base)));

    if let Some(mut members) = base.as_object().filter(|_| callee.is_tool()).cloned() {
        members.insert(UNDECLARED.to_owned(), "a".into());
        cases.push(whole(Family::Mistyped, members.into()));
    }

    let room = MAX_CASES.min(MAX_BYTES / weight(base));
    let depth = 1 + 2 * room / slots.inner().len().max(1);
    let cut = |slot| Vec::from_iter(column(callee, slot).into_iter().take(depth)).into_iter();
    let mut columns: Vec<_> = slots.inner().iter().map(|slot| (slot, cut(slot))).collect();
    let mut seen = HashSet::from([fingerprint(base)]);
    let mut singles: Vec<Step> = Vec::new();
    while !columns.is_empty() && singles.len() < room {
        columns.retain_mut(|(slot, column)| {
            let Some((family, value)) = column.next() else {
                return false;
            };
            let value = (family != Family::Omitted).then_some(value);
            let arguments = slots
                .set(base, slot, value)
                .filter(|new| seen.insert(fingerprint(new)));
            singles.extend(
                arguments
                    .map(|arguments| Step::new(callee, arguments).varying(&slot.pointer, family)),
            );
            true
        });
    }
    cases.retain(|case| {
        case.arguments != *base
            && !singles
                .iter()
                .any(|single| single.arguments == case.arguments)
    });
    cases.splice(0..0, singles);
    cases.extend(
        pairs(callee, &slots, base)
            .into_iter()
            .take(MAX_PAIRS.min(room)),
    );
    if callee.verb == Verb::Create {
        // Once it is stored, a long text slows every later call.
        cases.sort_by_cached_key(|case| weight(&case.arguments) > BULKY);
    }
    cases
}

fn fingerprint(value: &Value) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// `base` with every optional argument.
pub(super) fn filled(callee: &Callee, slots: &Slots<'_>, base: &Value) -> Value {
    slots.inner().iter().fold(base.clone(), |so_far, slot| {
        let is_missing =
            so_far.pointer(&slot.pointer).is_none() && slot.pointer.rfind('/') == Some(0);
        let is_declared = callee.shape.fields().any(|field| field.name == slot.name);
        let plain = (is_missing && is_declared && !is_duration(callee, slot))
            .then(|| slot.shape.plain(true, 0));
        (plain
            .flatten()
            .and_then(|plain| slots.set(&so_far, slot, Some(plain))))
        .unwrap_or(so_far)
    })
}

fn column(callee: &Callee, slot: &Slot<'_>) -> Vec<Edge> {
    let mut column = edges(callee, slot);
    // Prompts and templates carry only text, and what they lack is a matter of protocol.
    if callee.is_tool() {
        let wrong = [(Family::Omitted, Value::Null)]
            .into_iter()
            .chain(mistyped(slot.shape));
        let after_the_likeliest = column.len().min(3);
        column.splice(after_the_likeliest..after_the_likeliest, wrong);
    }
    column
}

/// Faults often hide behind a mode: each choice meets each other choice and the plainest edges
/// of the other slots. Those edges meet each other too, for 0/0, start > end and overflow.
fn pairs(callee: &Rc<Callee>, slots: &Slots<'_>, base: &Value) -> Vec<Step> {
    let mut paired: Vec<_> = (slots.inner().iter())
        .map(|slot| (slot, modes(callee, slot), corners(callee, slot)))
        .collect();
    paired.sort_by_key(|(_, modes, _)| modes.is_empty());
    paired.truncate(MAX_PAIRED_SLOTS);
    let mut ranked = Vec::new();
    for (position, (first, first_modes, first_corners)) in paired.iter().enumerate() {
        for (second, second_modes, second_corners) in &paired[position + 1..] {
            if second.pointer.starts_with(&format!("{}/", first.pointer)) {
                continue;
            }
            let mut add = |rank: usize, one: &Value, other: &Value| {
                let half = slots.set(base, first, Some(one.clone()));
                let arguments = half.and_then(|half| slots.set(&half, second, Some(other.clone())));
                let is_new = |slot: &Slot<'_>, value| base.pointer(&slot.pointer) != Some(value);
                let is_huge = [one, other]
                    .iter()
                    .any(|value| value.as_f64().is_some_and(|n| n > 1e9));
                let family = if is_huge { Family::Huge } else { Family::Usual };
                if is_new(first, one) && is_new(second, other) {
                    let case =
                        |arguments| Step::new(callee, arguments).varying(&second.pointer, family);
                    ranked.extend(arguments.map(|arguments| (rank, case(arguments))));
                }
            };
            for mode in first_modes {
                second_modes.iter().for_each(|other| add(0, mode, other));
                (1..)
                    .zip(second_corners)
                    .for_each(|(rank, corner)| add(rank, mode, corner));
            }
            for (rank, (one, other)) in (1..).zip(first_corners.iter().zip(second_corners)) {
                add(rank, one, other);
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, case)| case).collect()
}

fn modes(callee: &Callee, slot: &Slot<'_>) -> Vec<Value> {
    let of_kind = |kind: &Kind| match kind {
        Kind::Boolean => vec![true.into(), false.into()],
        Kind::Choice(options) => options.iter().take(8).cloned().collect(),
        Kind::Text(_) if slot.shape.role == Role::Other && is_mode_name(slot.name) => {
            let described = [&slot.shape.description, &callee.description];
            described
                .into_iter()
                .flat_map(|text| mentions(text))
                .take(8)
                .map(Value::from)
                .collect()
        }
        _ => Vec::new(),
    };
    slot.shape.kinds.iter().flat_map(of_kind).collect()
}

fn is_mode_name(name: &str) -> bool {
    [
        "op", "mode", "action", "format", "unit", "type", "kind", "method",
    ]
    .iter()
    .any(|cue| name.contains(cue))
}

fn corners(callee: &Callee, slot: &Slot<'_>) -> Vec<Value> {
    match slot.shape.kinds.first() {
        _ if is_duration(callee, slot) => Vec::new(),
        Some(Kind::Number(range)) => {
            let top = if range.integer {
                i64::MAX as f64
            } else {
                f64::MAX
            };
            let corners = [0.0, -1.0, 2.0, top].map(|corner| range.nearest(corner));
            let mut corners = corners.map(Range::json).to_vec();
            corners.dedup();
            corners
                .into_iter()
                .map(|n| {
                    if range.integer && n.is_f64() {
                        i64::MAX.into()
                    } else {
                        n
                    }
                })
                .collect()
        }
        Some(Kind::Text(text)) => ["", "é 😀"]
            .into_iter()
            .filter(|corner| text.takes(corner))
            .map(Value::from)
            .collect(),
        Some(Kind::List(list)) if list.min == 0 => vec![json!([])],
        _ => Vec::new(),
    }
}
