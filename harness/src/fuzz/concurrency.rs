//! Calls that are right one at a time and wrong when they overlap. Each carries a name of its own,
//! by which we follow it.

use std::rc::Rc;
use std::time::Duration;

use super::callee::{Callee, Reach, Verb};
use super::fuzzer::{Flow, Fuzzer};
use super::slots::Slots;
use super::step::Step;
use crate::registry::rule;
use crate::schema::Role;
use crate::session::Reply;

rule!(LOST_UPDATE = "tools/lost-update", Warning, [],
    what: "Calls sent at once all succeed, but only some of what they stored is there afterwards.",
    why: "Models make calls in parallel, and data is lost in silence. The same calls are also made one at a time, and must then all show.",
    fix: "hold a lock from reading the data until it is written back");
rule!(MIXED_UP = "tools/mixed-up-answers", Warning, [],
    what: "Of calls sent at once, one is answered with the arguments of another.",
    why: "Models make calls in parallel, and get wrong results with no error. The same calls are also made one at a time, and must then each get their own.",
    fix: "keep a call's data in local variables, and none in the module or the server object");

const AT_ONCE: usize = 6;
const AFFORDABLE: Duration = Duration::from_millis(400);
const MAX_PAIRED: usize = 4;
const IN_TURN: Flow = Flow::Window(1);

/// Calls to one tool, each with its name in every free text.
struct Named {
    names: Vec<String>,
    steps: Vec<Step>,
}

impl Named {
    fn shown_in(&self, reply: &Reply) -> Vec<usize> {
        let shown = reply.to_string();
        (0..AT_ONCE)
            .filter(|&index| shown.contains(&self.names[index]))
            .collect()
    }
}

fn is_usable(callee: &Callee) -> bool {
    callee.is_tool() && callee.reach != Reach::Ordinary && callee.record.borrow().has_worked
}

impl Fuzzer<'_> {
    pub(super) async fn look_for_lost_updates(&mut self, callees: &[Rc<Callee>]) {
        let usable = |verb| {
            callees
                .iter()
                .filter(move |callee| callee.verb == verb && is_usable(callee))
        };
        let lists_all = |reader: &&Rc<Callee>| reader.shape.fields().all(|field| !field.required);
        let readers: Vec<_> = usable(Verb::Read)
            .filter(lists_all)
            .take(MAX_PAIRED)
            .collect();
        for creator in usable(Verb::Create)
            .filter(|_| !readers.is_empty())
            .take(MAX_PAIRED)
        {
            if let Some((1..AT_ONCE, step)) =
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

    /// How many of the stored names a reader shows. `None` unless all calls worked.
    async fn store_and_count(
        &mut self,
        creator: &Rc<Callee>,
        readers: &[&Rc<Callee>],
        flow: Flow,
    ) -> Option<(usize, Step)> {
        let named = self.named(creator)?;
        let (launch, mut stored, mut kept) = (self.rig.launches, 0, 0);
        self.send(named.steps.clone(), flow, |step, _| {
            stored += usize::from(step.worked.get())
        })
        .await;
        for reader in readers.iter().filter(|_| stored == AT_ONCE) {
            let read = Step::new(reader, self.base(reader)?);
            self.send([read], IN_TURN, |_, reply| {
                kept = kept.max(named.shown_in(reply).len())
            })
            .await;
        }
        (stored == AT_ONCE && launch == self.rig.launches).then(|| (kept, named.steps[0].clone()))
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
            let Some((step, reply)) = self.mix_up(callee).await else {
                continue;
            };
            let Some(named) = self.named(callee) else {
                continue;
            };
            let mut own = 0;
            self.send(named.steps.clone(), IN_TURN, |_, reply| {
                own += usize::from(named.shown_in(reply) == [own])
            })
            .await;
            if own == AT_ONCE {
                let finding = MIXED_UP.finding(
                    "a call sent at once with others got the answer to another's arguments",
                );
                self.report_effect(finding.evidence(reply), &step);
            }
        }
    }

    /// A call whose answer has another's name and not its own.
    async fn mix_up(&mut self, callee: &Rc<Callee>) -> Option<(Step, String)> {
        let (named, mut found) = (self.named(callee)?, None);
        let observe = |step: &Step, reply: &Reply| {
            let shown = named.shown_in(reply);
            if !shown.is_empty()
                && shown
                    .iter()
                    .all(|&index| named.steps[index].arguments != step.arguments)
            {
                found.get_or_insert_with(|| (step.clone(), reply.text()));
            }
        };
        self.send(named.steps.clone(), Flow::Burst, observe).await;
        found
    }

    fn named(&self, callee: &Rc<Callee>) -> Option<Named> {
        let (slots, base) = (Slots::of(callee), self.base(callee)?);
        let names: Vec<String> = (0..AT_ONCE)
            .map(|index| format!("call{}x{index}", self.rig.calls))
            .collect();
        let step = |name: &String| {
            let mut free = slots.texts().filter(|slot| {
                slot.shape.role == Role::Other && base.pointer(&slot.pointer).is_some()
            });
            let arguments = free.try_fold(base.clone(), |so_far, slot| {
                slots.set(&so_far, slot, Some(name.as_str().into()))
            })?;
            (arguments != base)
                .then(|| Step::new(callee, arguments))
                .filter(Step::is_valid)
        };
        Some(Named {
            steps: names.iter().map(step).collect::<Option<_>>()?,
            names,
        })
    }
}
