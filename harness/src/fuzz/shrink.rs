//! Makes a failing case smaller for as long as it still fails.
//!
//! It works on the JSON itself, so boundary cases, random ones and sequences all shrink alike.

use std::rc::Rc;

use proptest::num::i64::BinarySearch;
use proptest::strategy::ValueTree;
use serde_json::Value;

use super::callee::Reach;
use super::slots::{Slots, child, is_harmless, put};
use super::step::Step;
use crate::schema::{Range, Role};

/// Past this, a string or an array is only cut from its ends.
const MAX_PICKED_APART: usize = 16;

pub(super) trait Test {
    /// Whether `steps` still show the fault. `None` once the budget is spent.
    async fn fails(&mut self, steps: &[Step]) -> Option<bool>;
}

pub(super) struct Shrinker<'t, T> {
    pub(super) steps: Vec<Step>,
    pub(super) test: &'t mut T,
}

impl<T: Test> Shrinker<'_, T> {
    /// Drops steps. With `keep_last`, the last one is known to be needed.
    pub(super) async fn drop_steps(&mut self, keep_last: bool) -> Option<()> {
        let droppable = |steps: &[Step]| steps.len() - usize::from(keep_last);
        let mut callees: Vec<_> = self
            .steps
            .iter()
            .map(|step| Rc::clone(&step.callee))
            .collect();
        callees.sort_by(|a, b| a.name.cmp(&b.name));
        callees.dedup_by(|a, b| Rc::ptr_eq(a, b));
        // Most callees have nothing to do with it, and their calls are spread all through.
        for callee in callees
            .iter()
            .filter(|_| (2..=MAX_PICKED_APART).contains(&callees.len()))
        {
            let (earlier, last) = self.steps.split_at(droppable(&self.steps));
            let others = earlier
                .iter()
                .filter(|step| !Rc::ptr_eq(&step.callee, callee));
            let fewer: Vec<Step> = others.chain(last).cloned().collect();
            if (1..self.steps.len()).contains(&fewer.len()) {
                self.attempt(fewer).await?;
            }
        }
        let mut chunk = droppable(&self.steps).div_ceil(2);
        while chunk > 0 {
            let mut start = 0;
            while start < droppable(&self.steps) {
                let mut fewer = self.steps.clone();
                fewer.drain(start..droppable(&self.steps).min(start + chunk));
                if fewer.is_empty() || !self.attempt(fewer).await? {
                    start += chunk;
                }
            }
            chunk = if chunk == 1 {
                0
            } else {
                chunk.min(self.steps.len()).div_ceil(2)
            };
        }
        Some(())
    }

    /// Simplifies the arguments of each step, the last first. Without `by_degrees`, values are only
    /// dropped or made plain: half of what never ends may be merely slow.
    pub(super) async fn simplify(&mut self, by_degrees: bool) -> Option<()> {
        for index in (0..self.steps.len()).rev() {
            let callee = Rc::clone(&self.steps[index].callee);
            let slots = Slots::of(&callee);
            let mut unvisited = children("", &self.steps[index].arguments);
            while let Some(pointer) = unvisited.pop() {
                let slot = slots.inner().iter().find(|slot| slot.pointer == pointer);
                let place = Place {
                    index,
                    pointer: &pointer,
                    role: slot.map_or(Role::Other, |slot| slot.shape.role),
                };
                let may_go = slot.is_none_or(|slot| !slot.shape.defaults_to_host);
                if may_go && self.replace(place, None).await? {
                    continue;
                }
                let plain = slot.and_then(|slot| slot.shape.plain(false, 0));
                let is_plain = plain.is_some() && self.value(place) == plain;
                if is_plain || plain.is_some() && self.replace(place, plain).await? {
                    continue;
                }
                if by_degrees {
                    self.reduce(place).await?;
                }
                unvisited.extend(children(&pointer, &self.value(place)?));
            }
        }
        Some(())
    }

    async fn reduce(&mut self, place: Place<'_>) -> Option<()> {
        match self.value(place)? {
            Value::Number(number) => {
                let number = number.as_f64()?;
                let whole = |size: i64| Range::json(size as f64 * number.signum());
                self.least(place, number.abs().ceil() as i64, whole).await
            }
            // A piece of an address may be the address of something real.
            Value::String(_) if place.role.is_address() => Some(()),
            Value::String(text) => {
                let chars: Vec<char> = text.chars().collect();
                self.cut(place, chars, |part| String::from_iter(part).into())
                    .await?;
                let length = self.value(place)?.as_str()?.len();
                if self.replace(place, Some("a".repeat(length).into())).await? {
                    self.least(place, length as i64, |length| {
                        "a".repeat(length as usize).into()
                    })
                    .await?;
                }
                Some(())
            }
            Value::Array(items) if items.len() > 2 => {
                self.cut(place, items, |part| part.into()).await
            }
            _ => Some(()),
        }
    }

    /// Keeps the shortest start that fails, and then drops single parts of it.
    async fn cut<P: Clone>(
        &mut self,
        place: Place<'_>,
        mut parts: Vec<P>,
        join: impl Fn(&[P]) -> Value,
    ) -> Option<()> {
        self.least(place, parts.len() as i64, |length| {
            join(&parts[..length as usize])
        })
        .await?;
        parts.truncate(match self.value(place)? {
            Value::String(text) => text.chars().count(),
            other => other.as_array()?.len(),
        });
        for start in [parts.len().saturating_sub(1), parts.len() / 2] {
            if start > 0 && self.replace(place, Some(join(&parts[start..]))).await? {
                parts.drain(..start);
                break;
            }
        }
        if parts.len() <= MAX_PICKED_APART {
            for position in (0..parts.len().saturating_sub(1)).rev() {
                let mut fewer = parts.clone();
                fewer.remove(position);
                if self.replace(place, Some(join(&fewer))).await? {
                    parts = fewer;
                }
            }
        }
        Some(())
    }

    /// Looks for the least size under `failing` that fails. It climbs from below, since a case
    /// that passes is cheap and one that fails may cost a restart.
    async fn least(
        &mut self,
        place: Place<'_>,
        mut failing: i64,
        sized: impl Fn(i64) -> Value,
    ) -> Option<()> {
        let mut passing = -1;
        let ladder = [0, 1, 2]
            .into_iter()
            .chain((1..19).map(|power| 10_i64.pow(power)));
        for size in ladder.take_while(move |&size| size < failing) {
            if self.replace(place, Some(sized(size))).await? {
                failing = size;
                break;
            }
            passing = size;
        }
        // The exact edge of an overflow says no more than the round number does.
        if failing > 1 << 20 {
            return Some(());
        }
        let mut search = BinarySearch::new(failing - passing - 1);
        let mut moved = search.simplify();
        while moved {
            let size = passing + 1 + search.current();
            let fails = size == failing || self.replace(place, Some(sized(size))).await?;
            if fails {
                failing = size;
            }
            moved = if fails {
                search.simplify()
            } else {
                search.complicate()
            };
        }
        Some(())
    }

    fn value(&self, place: Place<'_>) -> Option<Value> {
        self.steps[place.index]
            .arguments
            .pointer(place.pointer)
            .cloned()
    }

    /// Valid arguments stay valid, or a fault on them could turn into a lesser one.
    async fn replace(&mut self, place: Place<'_>, value: Option<Value>) -> Option<bool> {
        let step = &self.steps[place.index];
        let is_safe = value.as_ref().is_none_or(|value| match step.callee.reach {
            Reach::Confined => true,
            Reach::Harmless => is_harmless(value, place.role),
            Reach::Ordinary => false,
        });
        let mut arguments = step.arguments.clone();
        let is_changed =
            put(&mut arguments, place.pointer, value).is_some() && arguments != step.arguments;
        if !is_safe || !is_changed || step.is_valid() && !step.callee.accepts(&arguments) {
            return Some(false);
        }
        let mut steps = self.steps.clone();
        steps[place.index] = step.with(arguments);
        self.attempt(steps).await
    }

    async fn attempt(&mut self, steps: Vec<Step>) -> Option<bool> {
        let fails = self.test.fails(&steps).await?;
        if fails {
            self.steps = steps;
        }
        Some(fails)
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    index: usize,
    pointer: &'a str,
    role: Role,
}

/// Later items are last, so that taking one away moves none that is still to be visited.
fn children(pointer: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Object(members) => members.keys().map(|key| child(pointer, key)).collect(),
        Value::Array(items) if items.len() <= MAX_PICKED_APART => (0..items.len())
            .map(|index| format!("{pointer}/{index}"))
            .collect(),
        _ => Vec::new(),
    }
}
