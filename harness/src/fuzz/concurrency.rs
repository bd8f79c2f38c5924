//! Calls that are right one at a time and wrong when they overlap. Each carries a name of its own,
//! by which we follow it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use super::callee::{Callee, Verb};
use super::fuzzer::{Flow, Fuzzer};
use super::memory::{Memory, harvest};
use super::slots::{Slot, Slots};
use super::step::Step;
use crate::finding::Severity;
use crate::registry::rule;
use crate::schema::{Range, Role};
use crate::session::Reply;

rule!(LOST_UPDATE = "tools/lost-update", Warning, [],
    what: "Calls sent at once all succeed, but only some of what they stored is there afterwards.",
    why: "Models make calls in parallel, and data is lost in silence. The same calls are also made one at a time, and must then all show.",
    fix: "hold a lock from reading the data until it is written back");
rule!(MIXED_UP = "tools/mixed-up-answers", Error, [],
    what: "Of calls sent at once, one is answered with the arguments of another.",
    why: "Models make calls in parallel, and get wrong results with no error. The same calls are also made one at a time, and must then each get their own. For a tool that may change state this is a warning.",
    fix: "keep a call's data in local variables, and none in the module or the server object");

const AT_ONCE: usize = 6;
const AFFORDABLE: Duration = Duration::from_millis(400);
const MAX_PAIRED: usize = 4;
const IN_TURN: Flow = Flow::Window(1);

/// Calls to one tool that differ: each has its name in every free text or, without such texts, its own numbers.
struct Named {
    names: Vec<String>,
    steps: Vec<Step>,
}

impl Named {
    fn shown_in(&self, reply: &Reply) -> Vec<usize> {
        let shown = reply.to_string();
        (0..self.names.len())
            .filter(|&index| shown.contains(&self.names[index]))
            .collect()
    }

    /// A call whose answer has another's name and not its own.
    fn crossed(&self, replies: &[Reply]) -> Option<usize> {
        (0..replies.len()).find(|index| {
            let shown = self.shown_in(&replies[*index]);
            !shown.is_empty() && !shown.contains(index)
        })
    }
}

fn is_usable(callee: &Callee) -> bool {
    callee.is_tool() && callee.record.borrow().has_worked
}

fn is_free_text(slot: &&Slot<'_>) -> bool {
    slot.is_text() && slot.shape.role == Role::Other
}

impl Fuzzer<'_> {
    pub(super) async fn look_for_lost_updates(&mut self, callees: &[Rc<Callee>]) {
        let usable = |verb| {
            callees
                .iter()
                .filter(move |callee| callee.verb == verb && is_usable(callee))
        };
        for creator in usable(Verb::Create).take(MAX_PAIRED) {
            let mut readers: Vec<_> = usable(Verb::Read).collect();
            readers.sort_by_key(|reader| !reader.is_kin_of(creator));
            readers.truncate(MAX_PAIRED);
            if !readers.is_empty()
                && let Some((1..AT_ONCE, step)) =
                    self.store_and_count(creator, &readers, Flow::Burst).await
                && let Some((AT_ONCE, _)) = self.store_and_count(creator, &readers, IN_TURN).await
            {
                let message = format!(
                    "{AT_ONCE} calls sent at once all succeeded, but not all were stored; one at a time, all are"
                );
                return self.report_effect(LOST_UPDATE.finding(message), &step);
            }
        }
    }

    /// How many of the stored names the readers show. `None` unless all calls worked.
    async fn store_and_count(
        &mut self,
        creator: &Rc<Callee>,
        readers: &[&Rc<Callee>],
        flow: Flow,
    ) -> Option<(usize, Step)> {
        let named = self
            .named(creator)
            .filter(|named| !named.names.is_empty())?;
        let launch = self.rig.launches;
        let receipts = self.answers(&named.steps, flow).await?;
        let mut kept = BTreeSet::new();
        for reader in readers {
            let (base, mut last) = (self.base(reader)?, None);
            for (index, receipt) in receipts.iter().enumerate() {
                let read = read_back(
                    reader,
                    &base,
                    &named.names[index],
                    &named.steps[index],
                    receipt,
                );
                if kept.len() < AT_ONCE && last.replace(read.clone()).as_ref() != Some(&read) {
                    let shown = self.answers(&[Step::new(reader, read)], IN_TURN).await;
                    kept.extend(
                        shown
                            .iter()
                            .flatten()
                            .flat_map(|reply| named.shown_in(reply)),
                    );
                }
            }
        }
        (launch == self.rig.launches).then(|| (kept.len(), named.steps[0].clone()))
    }

    pub(super) async fn look_for_mix_ups(&mut self, callees: &[Rc<Callee>]) {
        let is_quick = |callee: &Callee| {
            let record = callee.record.borrow();
            record.answers_within(AFFORDABLE) && !record.has_cost_a_server()
        };
        // A tool that sets one value may rightly answer with whatever it is by then.
        let fits = |callee: &&Rc<Callee>| {
            is_usable(callee) && is_quick(callee) && !callee.is_named("set update")
        };
        for callee in callees.iter().filter(fits) {
            if let Some((step, reply)) = self.mix_up(callee).await {
                let finding = MIXED_UP.finding(
                    "a call sent at once with others got the answer to another's arguments",
                );
                let severity = match callee.verb {
                    Verb::Read => Severity::Error,
                    _ => Severity::Warning,
                };
                self.report_effect(finding.evidence(reply).severity(severity), &step);
            }
        }
    }

    /// A call that got another's answer, and that answer.
    async fn mix_up(&mut self, callee: &Rc<Callee>) -> Option<(Step, String)> {
        let named = self.named(callee)?;
        let at_once = self.answers(&named.steps, Flow::Burst).await?;
        let wrong = match named.crossed(&at_once) {
            Some(wrong) => {
                let control = self.named(callee)?;
                let in_turn = self.answers(&control.steps, IN_TURN).await?;
                let is_own = |(index, reply)| control.shown_in(reply) == [index];
                in_turn.iter().enumerate().all(is_own).then_some(wrong)?
            }
            None if named.names.is_empty() => self.miscalculated(&named.steps, &at_once).await?,
            None => return None,
        };
        Some((named.steps[wrong].clone(), at_once[wrong].text()))
    }

    /// Numbers are not echoed, so the right answers are those that the calls get in turn, twice over.
    async fn miscalculated(&mut self, steps: &[Step], at_once: &[Reply]) -> Option<usize> {
        let at_once: Vec<_> = at_once.iter().map(Reply::text).collect();
        if BTreeSet::from_iter(&at_once).len() == AT_ONCE {
            return None;
        }
        let mut right = Vec::new();
        for (index, step) in steps.iter().chain(steps).enumerate() {
            let text = self.answers(std::slice::from_ref(step), IN_TURN).await?[0].text();
            let seen_at = right.iter().position(|earlier| *earlier == text);
            if seen_at != index.checked_sub(AT_ONCE) {
                return None;
            }
            right.push(text);
        }
        (0..AT_ONCE)
            .find(|&index| at_once[index] != right[index] && right.contains(&at_once[index]))
    }

    fn named(&self, callee: &Rc<Callee>) -> Option<Named> {
        let (slots, base) = (Slots::of(callee), self.base(callee)?);
        let given = || {
            slots
                .inner()
                .iter()
                .filter(|slot| base.pointer(&slot.pointer).is_some())
        };
        let texts: Vec<_> = given().filter(is_free_text).collect();
        let count = if texts.is_empty() { 0 } else { AT_ONCE };
        let names: Vec<String> = (0..count)
            .map(|index| format!("call{}x{index}", self.rig.calls))
            .collect();
        let is_operand = |slot: &&Slot<'_>| {
            let waits = callee.record.borrow().waits.contains(&slot.pointer);
            slot.is_number()
                && slot.shape.role == Role::Other
                && !waits
                && callee.verb != Verb::Delete
        };
        let step = |index: usize| {
            let arguments = match names.get(index) {
                Some(name) => texts.iter().try_fold(base.clone(), |so_far, slot| {
                    slots.set(&so_far, slot, Some(name.as_str().into()))
                })?,
                None => {
                    let operand = given().find(is_operand)?;
                    let number = base.pointer(&operand.pointer)?.as_f64()? + index as f64;
                    slots.set(&base, operand, Some(Range::json(number)))?
                }
            };
            Some(Step::new(callee, arguments)).filter(Step::is_valid)
        };
        Some(Named {
            steps: (0..AT_ONCE).map(step).collect::<Option<_>>()?,
            names,
        })
    }
}

/// Arguments that ask `reader` for what one call stored: by the id in its receipt, or by its name.
fn read_back(reader: &Callee, base: &Value, name: &str, stored: &Step, receipt: &Reply) -> Value {
    let (slots, mut arguments, mut memory) = (Slots::of(reader), base.clone(), Memory::default());
    let free = slots.inner().iter().filter(is_free_text);
    for slot in free.filter(|slot| base.pointer(&slot.pointer).is_some()) {
        slots.change(&mut arguments, slot, Some(name.into()));
    }
    memory.learn(stored, receipt.result().map(harvest).unwrap_or_default());
    memory.feed(&slots, &mut arguments, None);
    arguments
}
