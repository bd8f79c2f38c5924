//! The plain value for a schema: what a careful person would send first.

use serde_json::{Map, Value};

use super::{Dice, Kind, List, Object, Range, Role, Shape, Text, Validator};

/// Random values tried when the plain one breaks a rule that shapes do not model.
const ATTEMPTS: usize = 200;
/// Optional members that cannot be small are left out, since there may be thousands.
const MAX_OPTIONAL_WEIGHT: usize = 500;

/// A plausible value that fits `schema`, has only the required members and names no real host.
/// If the schema cannot be applied, it is our best guess.
pub(crate) fn ordinary(schema: &Value) -> Option<Value> {
    Shape::of(schema).ordinary(Validator::lenient(schema).ok().as_ref())
}

impl Shape {
    pub(crate) fn ordinary(&self, validator: Option<&Validator>) -> Option<Value> {
        let mut dice = Dice::new(0);
        let plain = self.kinds.iter().map(|kind| self.plain_of(kind, false, 0));
        let drawn = std::iter::repeat_with(|| self.draw(&mut dice)).take(ATTEMPTS);
        let mut candidates = plain.chain(drawn).flatten();
        candidates.find(|value| validator.is_none_or(|validator| validator.is_valid(value)))
    }

    /// With `full`, optional members are there too. Values of different `nth` differ if they can.
    pub(crate) fn plain(&self, full: bool, nth: usize) -> Option<Value> {
        (self.kinds.iter()).find_map(|kind| self.plain_of(kind, full, nth))
    }

    pub(crate) fn plain_of(&self, kind: &Kind, full: bool, nth: usize) -> Option<Value> {
        let mut seeds = self
            .seeds
            .iter()
            .filter(|seed| kind.takes_scalar(seed) && *seed != "");
        if let Some(seed) = seeds.nth(nth) {
            return Some(seed.clone());
        }
        Some(match kind {
            Kind::Null => Value::Null,
            Kind::Boolean => Value::Bool(nth % 2 == 1),
            Kind::Choice(options) => options[nth % options.len()].clone(),
            Kind::Number(range) => range.plain(nth),
            Kind::Text(text) => text.plain(self.role, nth)?.into(),
            Kind::List(list) => list.plain(full, nth).into(),
            Kind::Object(object) => object.plain(full, nth)?.into(),
        })
    }
}

impl Kind {
    pub(super) fn takes_scalar(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Boolean, Value::Bool(_)) => true,
            (Self::Choice(options), _) => options.contains(value),
            (Self::Number(range), _) => value.as_f64().is_some_and(|n| range.nearest(n) == n),
            (Self::Text(text), Value::String(candidate)) => text.takes(candidate),
            _ => false,
        }
    }
}

impl Range {
    fn plain(&self, nth: usize) -> Value {
        let start = self.min.map_or(1.0, |min| min.ceil().max(1.0));
        let wanted = start + nth as f64 * self.step.unwrap_or(1.0);
        Self::json(match (self.min, self.max) {
            (Some(min), Some(max)) if wanted > max && nth == 0 => {
                self.nearest(min / 2.0 + max / 2.0)
            }
            (None, Some(max)) if wanted > max => self.nearest(max.floor() - nth as f64),
            _ => self.nearest(wanted),
        })
    }

    /// The allowed number closest to `wanted`.
    pub(crate) fn nearest(&self, wanted: f64) -> f64 {
        let (min, max) = (self.min.unwrap_or(f64::MIN), self.max.unwrap_or(f64::MAX));
        let step = self
            .step
            .filter(|step| !self.integer || step.fract() == 0.0);
        let Some(step) = step.or(self.integer.then_some(1.0)) else {
            return wanted.max(min).min(max);
        };
        let count = (wanted / step)
            .round()
            .max((min / step).ceil())
            .min((max / step).floor());
        // Dividing by 100 gives 0.07, where multiplying by 0.01 gives 0.07000000000000001.
        if step < 1.0 {
            count / step.recip()
        } else {
            count * step
        }
    }

    /// Whole numbers are written without a fraction, which strict servers refuse for an integer.
    pub(crate) fn json(number: f64) -> Value {
        match number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
            true => Value::from(number as i64),
            false => Value::from(number),
        }
    }
}

impl Text {
    pub(crate) fn takes(&self, text: &str) -> bool {
        (self.min..=self.max.unwrap_or(usize::MAX)).contains(&text.chars().count())
            && (self.pattern.as_ref()).is_none_or(|pattern| pattern.accepts(text))
    }

    pub(super) fn plain(&self, role: Role, nth: usize) -> Option<String> {
        let usual = match (self.format.as_str(), role) {
            ("time", _) => "12:30:00Z".to_owned(),
            ("duration", _) => "PT1S".to_owned(),
            // Not an address that any packet can be sent to.
            ("ipv4", _) => "240.0.0.1".to_owned(),
            ("ipv6", _) => "100::1".to_owned(),
            (_, Role::Id) => (nth + 1).to_string(),
            (_, Role::Url) if nth > 0 => format!("{}{nth}", role.plain()),
            (_, Role::Other | Role::File | Role::Folder | Role::Email | Role::Host) if nth > 0 => {
                format!("n{nth}{}", role.plain())
            }
            _ => role.plain().to_owned(),
        };
        if self.takes(&usual) {
            return Some(usual);
        }
        let length = usual
            .len()
            .min(self.max.unwrap_or(usize::MAX))
            .max(self.min);
        let resized: String = usual
            .chars()
            .chain(std::iter::repeat('a'))
            .take(length)
            .collect();
        let Some(pattern) = &self.pattern else {
            return Some(resized);
        };
        let lengths = [3, 1, 0, self.min.saturating_sub(1), self.min / 2, self.min];
        let plainest = (lengths.into_iter().filter(|_| nth == 0)).map(|n| pattern.sample(n, None));
        let mut dice = Dice::new(nth as u64);
        let drawn = (0..40).map(|round| pattern.sample(4 + round / 2 + self.min, Some(&mut dice)));
        let samples = plainest.chain(drawn).flatten().flat_map(|sample| {
            // A pattern may fix only how the text starts, as `^https://` does.
            let completed = format!("{sample}{}", Role::Host.plain());
            let padded = format!("{sample:a<0$}", self.min);
            role.is_address()
                .then_some(completed)
                .into_iter()
                .chain([padded])
        });
        samples.chain([resized]).find(|sample| self.takes(sample))
    }
}

impl List {
    fn plain(&self, full: bool, nth: usize) -> Vec<Value> {
        let wanted = self.prefix.len().max(self.min).max(1);
        let length = wanted.min(self.max.unwrap_or(usize::MAX));
        let item = |index| self.item(index).plain(full && index == 0, nth + index);
        (0..length).map_while(item).collect()
    }
}

impl Object {
    fn plain(&self, full: bool, nth: usize) -> Option<Map<String, Value>> {
        let mut members = Map::new();
        let (needed, optional): (Vec<_>, Vec<_>) =
            self.fields.iter().partition(|field| field.is_needed());
        for field in needed {
            members.insert(field.name.clone(), field.shape.plain(full, nth)?);
        }
        for field in optional {
            if full && field.shape.weight <= MAX_OPTIONAL_WEIGHT || members.len() < self.min {
                members.extend(
                    field
                        .shape
                        .plain(full, nth)
                        .map(|value| (field.name.clone(), value)),
                );
            }
        }
        for index in members.len()..self.min {
            members.insert(self.other_name(index), self.others.plain(false, nth)?);
        }
        Some(members)
    }

    /// A name for a member of a map.
    pub(crate) fn other_name(&self, index: usize) -> String {
        let sample = (self.other_names.as_ref()).and_then(|names| names.sample(index + 1, None));
        sample.unwrap_or_else(|| format!("key{index}"))
    }
}
