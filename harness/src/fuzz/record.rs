//! What has been learnt about one callee, and what that rules out sending to it.

use std::time::Duration;

use serde_json::Value;

use super::callee::Reach;
use super::edges::{Family, LARGE, is_a_wait};
use super::step::Step;

/// The wait for an answer from a callee that has always been quick. Past it we look closer.
pub(super) const PATIENCE: Duration = Duration::from_millis(1500);
pub(super) const SLOW: Duration = Duration::from_millis(400);
/// The work that we let queue up, so that no call waits long behind others.
const BACKLOG: Duration = Duration::from_millis(200);
/// Restarts that one callee may cause.
const MAX_LOSSES: usize = 16;
const STALL_WEIGHT: usize = 4;
/// An allocation of this size is refused at once, where a smaller one fills the memory first.
const HOPELESS: f64 = 1e18;

#[derive(Default)]
pub(super) struct Record {
    /// Arguments that work, or else the most plausible ones.
    pub(super) base: Option<Value>,
    /// The ids in the base are not ones that the server gave us.
    pub(super) has_fixed_ids: bool,
    pub(super) answers: u64,
    pub(super) has_worked: bool,
    /// Its failures were those of a server without a network or a disk to write to.
    pub(super) needs_outside: bool,
    /// Slots that say how long to wait.
    pub(super) waits: Vec<String>,
    /// Slots that say how much to produce.
    pub(super) scales: Vec<String>,
    /// Time spent waiting for its answers.
    pub(super) spent: Duration,
    /// Its quickest call that worked, made by itself. A busy machine changes this the least.
    pub(super) round_trip: Option<Duration>,
    slowest: Duration,
    pace: Duration,
    losses: usize,
    /// Variations that cost a server.
    fatal: Vec<(String, Family)>,
}

impl Record {
    pub(super) fn answered(&mut self, waited: Duration, worked: bool) {
        self.pace = if self.answers == 0 {
            waited
        } else {
            (self.pace * 7 + waited) / 8
        };
        self.answers += 1;
        self.has_worked |= worked;
        self.spent += waited;
        self.slowest = self.slowest.max(waited);
    }

    pub(super) fn lost(&mut self, culprit: &Step, stalled: bool) {
        self.losses += match (stalled, &culprit.variation) {
            (true, None) => MAX_LOSSES / 2,
            (true, Some(_)) => STALL_WEIGHT,
            (false, _) => 1,
        };
        self.fatal.extend(culprit.variation.clone());
    }

    pub(super) fn retire(&mut self) {
        self.losses = MAX_LOSSES;
    }

    pub(super) fn has_cost_a_server(&self) -> bool {
        self.losses > 0
    }

    pub(super) fn is_retired(&self) -> bool {
        self.losses >= MAX_LOSSES
    }

    pub(super) fn answers_within(&self, limit: Duration) -> bool {
        self.round_trip.unwrap_or(self.pace) < limit
    }

    /// `None` until it has answered.
    pub(super) fn is_slow(&self) -> Option<bool> {
        (self.answers > 0)
            .then(|| self.slowest >= SLOW && !self.answers_within(SLOW) || self.pace >= SLOW)
    }

    pub(super) fn patience(&self) -> Duration {
        PATIENCE + 2 * self.slowest
    }

    /// How many calls may be in flight. After a loss only one, so that blame needs no replay.
    pub(super) fn window(&self, widest: usize) -> usize {
        let fitting = BACKLOG.as_nanos() / self.pace.as_nanos().max(1);
        if self.has_cost_a_server() {
            1
        } else {
            fitting.clamp(1, widest as u128) as usize
        }
    }

    pub(super) fn admits(&self, step: &Step) -> bool {
        let varied = |pointer: &String| {
            let value = step.arguments.pointer(pointer)?;
            (self.base.as_ref()?.pointer(pointer) != Some(value)).then_some(value)
        };
        let falls_to_default = |pointer: &String| {
            let is_given = |arguments: &Value| {
                arguments
                    .pointer(pointer)
                    .is_some_and(|value| !value.is_null())
            };
            self.base.as_ref().is_some_and(is_given)
                && !is_given(&step.arguments)
                && step.is_valid()
        };
        let floods = |value: &Value| {
            let size = value.as_f64().unwrap_or_default();
            size > LARGE && (size < HOPELESS || step.callee.reach != Reach::Confined)
        };
        !self.is_retired()
            && !self.waits.iter().filter_map(varied).any(is_a_wait)
            && !self.waits.iter().any(falls_to_default)
            && !self.scales.iter().filter_map(varied).any(floods)
            && !step
                .variation
                .as_ref()
                .is_some_and(|variation| self.is_like_fatal(variation))
    }

    /// A family that was fatal in this slot, or in two others, would only show the same again.
    fn is_like_fatal(&self, (pointer, family): &(String, Family)) -> bool {
        let of_family = self.fatal.iter().filter(|(_, fatal)| fatal == family);
        let here = of_family
            .clone()
            .filter(|(fatal, _)| fatal == pointer)
            .count();
        match family {
            Family::Usual => here >= 4,
            _ => here >= 1 || of_family.count() >= 2,
        }
    }
}
