//! Random values for a shape, nearly all of them valid.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Map, Value};

use super::{Kind, List, Object, Range, Role, Shape, Text};

/// Optional members and items in one value.
const ROOM: usize = 40;
const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFXYZ0123456789   _-";
/// No character here lets a random text run a command, redirect output or climb a path.
const ODD_LETTERS: [char; 24] = [
    '\'', '"', '\\', '%', '{', '}', '[', ']', '(', ')', ',', ':', '=', '+', '#', '^', '\t', 'é',
    'ß', 'İ', '日', '😀', '\u{301}', '\u{202e}',
];

/// A seeded source of choices.
pub(crate) struct Dice(TestRng);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        // Neighbouring seeds must not start alike.
        let spread = (u128::from(seed) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        Self(TestRng::from_seed(
            RngAlgorithm::XorShift,
            &spread.to_le_bytes(),
        ))
    }

    /// A number under `limit`, or 0 if that is 0.
    pub(crate) fn below(&mut self, limit: usize) -> usize {
        ((u128::from(self.0.next_u64()) * limit as u128) >> 64) as usize
    }

    pub(crate) fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub(crate) fn pick<'a, T>(&mut self, options: &'a [T]) -> Option<&'a T> {
        options.get(self.below(options.len()))
    }

    fn fraction(&mut self) -> f64 {
        f64::from(self.0.next_u32()) / f64::from(u32::MAX)
    }
}

impl Shape {
    pub(crate) fn draw(&self, dice: &mut Dice) -> Option<Value> {
        Drawing { dice, room: ROOM }.value(self)
    }
}

struct Drawing<'a> {
    dice: &'a mut Dice,
    room: usize,
}

impl Drawing<'_> {
    fn value(&mut self, shape: &Shape) -> Option<Value> {
        let kind = self.dice.pick(&shape.kinds)?;
        if let Some(seed) = self.dice.pick(&shape.seeds)
            && self.dice.one_in(4)
            && kind.takes_scalar(seed)
        {
            return Some(seed.clone());
        }
        Some(match kind {
            Kind::Null => Value::Null,
            Kind::Boolean => self.dice.one_in(2).into(),
            Kind::Choice(options) => self.dice.pick(options)?.clone(),
            Kind::Number(range) => Range::json(self.number(range, shape.role)),
            Kind::Text(text) => self.text(text, shape.role)?.into(),
            Kind::List(list) => self.list(list).into(),
            Kind::Object(object) => self.object(object)?.into(),
        })
    }

    fn number(&mut self, range: &Range, role: Role) -> f64 {
        let fraction = self.dice.fraction();
        let sign = if self.dice.one_in(4) { -1.0 } else { 1.0 };
        range.nearest(match (self.dice.below(8), range.min, range.max) {
            _ if role == Role::Duration => fraction / 100.0,
            (0..4, Some(min), Some(max)) => min * (1.0 - fraction) + max * fraction,
            (0..2, min, _) => min.unwrap_or(0.0) + (fraction * 8.0).floor(),
            (2..5, ..) => sign * (fraction * 130.0).floor(),
            (5 | 6, ..) => sign * (fraction * 100_000.0).round() / 100.0,
            _ => sign * (fraction * 1e6).floor(),
        })
    }

    fn text(&mut self, text: &Text, role: Role) -> Option<String> {
        if role.is_address() || role != Role::Other && self.dice.one_in(2) {
            return text.plain(role, self.dice.below(3));
        }
        if let Some(pattern) = &text.pattern {
            let samples = (0..4).filter_map(|_| pattern.sample(8 + text.min, Some(self.dice)));
            let matching = { samples }.find(|sample| text.takes(sample));
            return matching.or_else(|| text.plain(role, 0));
        }
        let spread = if self.dice.one_in(16) { 300 } else { 12 };
        let length = (text.min + self.dice.below(spread)).min(text.max.unwrap_or(usize::MAX));
        let is_odd = self.dice.one_in(3);
        let letter = |_| match is_odd && self.dice.one_in(3) {
            true => ODD_LETTERS[self.dice.below(ODD_LETTERS.len())],
            false => char::from(LETTERS[self.dice.below(LETTERS.len())]),
        };
        Some((0..length).map(letter).collect())
    }

    /// Takes up to `wanted` of the room that is left.
    fn take(&mut self, wanted: usize) -> usize {
        let taken = wanted.min(self.room);
        self.room -= taken;
        taken
    }

    fn list(&mut self, list: &List) -> Vec<Value> {
        let extra = self.dice.below(5);
        let wanted = list.min.max(list.prefix.len()) + self.take(extra);
        let length = wanted.min(list.max.unwrap_or(usize::MAX));
        let mut items = Vec::with_capacity(length);
        for _ in 0..length * 4 {
            match self.value(list.item(items.len())) {
                Some(item)
                    if list.unique && items.iter().rev().take(64).any(|kept| *kept == item) => {}
                Some(item) => items.push(item),
                None => break,
            }
            if items.len() == length {
                break;
            }
        }
        items
    }

    fn object(&mut self, object: &Object) -> Option<Map<String, Value>> {
        let mut members = Map::new();
        let rarity = 2 + object.fields.len() / 8;
        for field in &object.fields {
            if field.is_needed() {
                members.insert(field.name.clone(), self.value(&field.shape)?);
            } else if members.len() < object.min || self.dice.one_in(rarity) && self.take(1) == 1 {
                members.extend(
                    self.value(&field.shape)
                        .map(|value| (field.name.clone(), value)),
                );
            }
        }
        if !object.others.kinds.is_empty() {
            let extra = self.dice.below(3);
            for index in members.len()..object.min.max(members.len() + self.take(extra)) {
                members.insert(object.other_name(index), self.value(&object.others)?);
            }
        }
        Some(members)
    }
}
