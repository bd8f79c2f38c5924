//! What `mcp-check fuzz` adds to the boundary pass: sequences, races and random values.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::callee::{Callee, Reach, Verb};
use super::edges::{BULKY, Edge, Family, edges, mistyped};
use super::fuzzer::{Flow, Fuzzer};
use super::slots::{Slots, is_harmless, weight};
use super::step::{Manner, Step};
use crate::schema::{Dice, Role};

const WINDOW: usize = 256;
/// Cases for each callee in the first round, and in the longest.
const FIRST_VOLLEY: usize = 16;
const LONGEST_VOLLEY: usize = 4096;
/// What a slow callee may take of one round.
const ROUND_BUDGET: Duration = Duration::from_millis(500);
const SEQUENCE_STEPS: usize = 40;
/// Callees in one sequence. Those listed together tend to share their state.
const NEIGHBOURS: usize = 8;
const BURST: usize = 24;
/// A burst of calls this quick ends well within our patience.
const QUICK: Duration = Duration::from_millis(40);

impl Fuzzer<'_> {
    /// Runs rounds of growing size until a limit is reached. `callees` are in their listed order.
    pub(super) async fn fuzz(&mut self, callees: &[Rc<Callee>], seed: u64) {
        let (began, mut seeds) = (Instant::now(), Dice::new(seed));
        let keeps_state = callees
            .iter()
            .any(|callee| matches!(callee.verb, Verb::Create | Verb::Delete));
        self.budget = ROUND_BUDGET;
        let mut volley = FIRST_VOLLEY;
        while !self.is_over() {
            let is_open = |callee: &&Rc<Callee>| {
                let record = callee.record.borrow();
                callee.reach != Reach::Ordinary && record.base.is_some() && !record.is_retired()
            };
            let open: Vec<_> = callees.iter().filter(is_open).cloned().collect();
            if open.is_empty() {
                return;
            }
            // Each part has dice of its own, so one that is cut short changes no other.
            let mut dice = || Dice::new(seeds.below(usize::MAX) as u64);
            let refill = || {
                open.iter()
                    .for_each(|callee| callee.record.borrow_mut().spent = Duration::ZERO)
            };
            refill();
            if keeps_state && self.rig.has_run_long() {
                self.rig.kill().await;
            }
            let sequences = if keeps_state { 4.max(volley / 256) } else { 1 };
            for _ in 0..sequences {
                self.run_sequence(&open, &mut dice()).await;
            }
            refill();
            self.race(&open, &mut dice()).await;
            refill();
            for callee in &open {
                let (Some(base), mut dice) = (self.base(callee), dice()) else {
                    continue;
                };
                let inputs = Inputs::new(callee);
                let steps = (0..volley).filter_map(|_| inputs.draw(&base, &mut dice));
                self.send(steps, Flow::Window(WINDOW), |_, _| {}).await;
                let (calls, seconds) = (self.rig.calls, began.elapsed().as_secs());
                let found = self.triage.proofs.len();
                self.rig.run.progress(format!(
                    "seed {seed}: {calls} calls in {seconds}s, {found} found"
                ));
            }
            volley = LONGEST_VOLLEY.min(volley * 2);
        }
    }

    /// Calls in a random order, with few distinct values and with those that earlier calls gave.
    async fn run_sequence(&mut self, callees: &[Rc<Callee>], dice: &mut Dice) {
        let group: Vec<_> = neighbours(callees, dice).iter().map(Inputs::new).collect();
        let mut last: Option<Step> = None;
        for _ in 0..SEQUENCE_STEPS {
            let inputs = &group[dice.below(group.len())];
            let step = match last.take().filter(|_| dice.one_in(3)) {
                Some(again) => Some(again),
                None => self.related_step(inputs, dice),
            };
            if let Some(step) = step {
                last = Some(step.clone());
                self.call(step).await;
            }
        }
    }

    fn related_step(&self, inputs: &Inputs<'_>, dice: &mut Dice) -> Option<Step> {
        let mut arguments = self.base(inputs.callee)?;
        let slot = dice.pick(inputs.slots.inner());
        if inputs.callee.verb != Verb::Create || dice.one_in(3) {
            self.memory.feed(&inputs.slots, &mut arguments, Some(dice));
        }
        match (dice.below(6), slot) {
            (0, _) => return inputs.mutate(arguments, dice).filter(Step::is_valid),
            (1, Some(slot)) => {
                inputs
                    .slots
                    .change(&mut arguments, slot, Some(slot.shape.draw(dice)?))?
            }
            (2, Some(slot)) => inputs.slots.change(
                &mut arguments,
                slot,
                Some(slot.shape.plain(false, dice.below(3))?),
            )?,
            _ => {}
        }
        Some(Step::new(inputs.callee, arguments))
    }

    /// Different calls in one write, and then calls that are each cancelled in that same write.
    async fn race(&mut self, callees: &[Rc<Callee>], dice: &mut Dice) {
        let is_quick = |callee: &Callee| callee.record.borrow().answers_within(QUICK);
        let call = |callee: &Rc<Callee>| Some(Step::new(callee, self.base(callee)?));
        let quick: Vec<_> = callees.iter().filter(|callee| is_quick(callee)).collect();
        let mut bursts: Vec<Vec<Step>> = vec![
            (0..BURST)
                .filter_map(|_| call(dice.pick(&quick)?))
                .collect(),
        ];
        for callee in neighbours(callees, dice) {
            let cancelled = call(callee).map(|step| step.sent(Manner::Cancelled));
            bursts
                .extend(cancelled.map(|step| vec![step; if is_quick(callee) { BURST } else { 1 }]));
        }
        for burst in bursts {
            if !self.triage.has_lost_a_race() {
                self.send(burst, Flow::Burst, |_, _| {}).await;
            }
        }
    }
}

fn neighbours<'a>(callees: &'a [Rc<Callee>], dice: &mut Dice) -> &'a [Rc<Callee>] {
    let count = callees.len().min(NEIGHBOURS);
    &callees[dice.below(callees.len() - count + 1)..][..count]
}

/// The source of one callee's random cases.
pub(super) struct Inputs<'a> {
    callee: &'a Rc<Callee>,
    slots: Slots<'a>,
    /// For each slot, made when it is first drawn.
    edges: Vec<OnceCell<Vec<Edge>>>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(callee: &'a Rc<Callee>) -> Self {
        let slots = Slots::of(callee);
        Self {
            callee,
            edges: vec![OnceCell::new(); slots.inner().len()],
            slots,
        }
    }

    /// A valid value with edge values in some slots or, for depth, the base with those.
    pub(super) fn draw(&self, base: &Value, dice: &mut Dice) -> Option<Step> {
        let choice = dice.below(4);
        let mut arguments = match choice {
            0 => base.clone(),
            _ => self.callee.shape.draw(dice)?,
        };
        if choice > 0
            && self.callee.reach != Reach::Confined
            && !is_harmless(&arguments, Role::Other)
        {
            return None;
        }
        if choice > 1 || self.edges.is_empty() {
            return Some(Step::new(self.callee, arguments));
        }
        if dice.one_in(2) {
            arguments = self.mutate(arguments, dice)?.arguments;
        }
        self.mutate(arguments, dice)
    }

    fn mutate(&self, mut arguments: Value, dice: &mut Dice) -> Option<Step> {
        let position = dice.below(self.edges.len());
        let slot = self.slots.inner().get(position)?;
        let pool = self.edges[position].get_or_init(|| {
            let wrong = mistyped(slot.shape)
                .into_iter()
                .filter(|_| self.callee.is_tool());
            edges(self.callee, slot).into_iter().chain(wrong).collect()
        });

        let (family, edge) = dice
            .pick(pool)
            .filter(|(_, edge)| dice.one_in(64) || weight(edge) < BULKY)?;
        let value = match (edge, arguments.pointer(&slot.pointer)) {
            (Value::String(edge), Some(Value::String(text)))
                if *family != Family::Empty && slot.shape.role == Role::Other && dice.one_in(2) =>
            {
                let cut = text
                    .char_indices()
                    .nth(dice.below(text.len() + 1))
                    .map_or(text.len(), |(cut, _)| cut);
                [&text[..cut], edge, &text[cut..]].concat().into()
            }
            _ => edge.clone(),
        };
        self.slots.change(&mut arguments, slot, Some(value))?;
        Some(Step::new(self.callee, arguments).varying(&slot.pointer, *family))
    }
}
