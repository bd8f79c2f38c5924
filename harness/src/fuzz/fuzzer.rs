//! Sends cases through a window, and goes on after whatever they do to the server.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::callee::Callee;
use super::memory::{Memory, harvest, ids};
use super::rig::{Rig, STALL};
use super::step::Step;
use super::triage::{Incident, Triage};
use crate::finding::Finding;
use crate::session::{Lost, Reply};

/// Calls in flight over HTTP, where each takes a connection.
const HTTP_WINDOW: usize = 4;

/// How cases go out.
#[derive(Clone, Copy)]
pub(super) enum Flow {
    /// At most this many in flight, and fewer for a slow callee.
    Window(usize),
    /// All in one write.
    Burst,
}

pub(super) struct Fuzzer<'a> {
    pub(super) rig: Rig<'a>,
    pub(super) triage: Triage,
    pub(super) memory: Memory,
    /// Calls that give a new server the things that other calls refer to.
    pub(super) prelude: Vec<Rc<Step>>,
    /// The launch that has had the prelude.
    prepared: u64,
    /// How long we wait for one callee's answers, in all.
    pub(super) budget: Duration,
    /// How long we wait for the slow answers of all callees together.
    pub(super) slow_budget: Duration,
    /// Time spent on narrowing faults down is on top of it.
    pub(super) deadline: Option<Instant>,
    pub(super) max_calls: u64,
}

impl<'a> Fuzzer<'a> {
    pub(super) fn new(rig: Rig<'a>, triage: Triage, budget: Duration) -> Self {
        Self {
            rig,
            triage,
            memory: Memory::default(),
            prelude: Vec::new(),
            prepared: 0,
            budget,
            slow_budget: Duration::MAX,
            deadline: None,
            max_calls: u64::MAX,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.rig.cannot_start
            || self.rig.calls >= self.max_calls
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline + self.triage.spent)
    }

    pub(super) fn may_call(&self, callee: &Callee) -> bool {
        let record = callee.record.borrow();
        // Many slow tools, such as those that retry a network that is not there, must not add up.
        let has_time = match record.is_slow() {
            Some(true) => self.rig.slow_time < self.slow_budget / 2,
            None => self.rig.slow_time < self.slow_budget,
            Some(false) => true,
        };
        !record.is_retired() && record.spent < self.budget && has_time
    }

    /// Makes sure of a live server that has had the prelude.
    pub(super) async fn resume(&mut self) -> bool {
        if !self.rig.is_alive() {
            let late = self.rig.take_sightings();
            self.deal_with(late, Vec::new(), 1).await;
        }
        if !self.rig.is_alive() {
            let at_start = self.rig.restart().await;
            self.triage.pass_on(self.rig.run, at_start);
        }
        if std::mem::replace(&mut self.prepared, self.rig.launches) != self.rig.launches {
            for step in self.prelude.clone() {
                if self
                    .rig
                    .exchange(step, false)
                    .await
                    .is_none_or(|reply| reply.is_lost())
                {
                    self.prelude.clear();
                    self.rig.restart().await;
                    break;
                }
            }
            self.rig.take_sightings();
        }
        self.rig.is_alive()
    }

    /// One call by itself, whose answer later arguments may draw on. `None` if it got none.
    pub(super) async fn call(&mut self, step: Step) -> Option<(Rc<Step>, Reply)> {
        let is_admitted = step.callee.record.borrow().admits(&step);
        if !is_admitted || !self.may_call(&step.callee) || self.is_over() || !self.resume().await {
            return None;
        }
        let step = Rc::new(step);
        // Until a callee has answered, we cannot know what is slow for it.
        let patient = {
            let record = step.callee.record.borrow();
            record.answers == 0 && !record.has_cost_a_server() && self.triage.has_time()
        };
        let began = Instant::now();
        let reply = self.rig.exchange(Rc::clone(&step), patient).await?;
        if let Some(result) = reply.result().filter(|_| step.worked.get()) {
            let round_trip = &mut step.callee.record.borrow_mut().round_trip;
            *round_trip = Some(began.elapsed().min(round_trip.unwrap_or(Duration::MAX)));
            let found = harvest(result);
            step.yielded.get_or_init(|| ids(&found));
            self.memory.learn(&step, found);
        }
        let unanswered = is_fatal(&reply).then(|| Rc::clone(&step));
        let sightings = self.rig.take_sightings();
        self.deal_with(sightings, Vec::from_iter(unanswered), 1)
            .await;
        (!reply.is_lost()).then_some((step, reply))
    }

    /// Sends `steps`, and shows each answer to `observe`. False if a limit cut that short.
    pub(super) async fn send(
        &mut self,
        steps: impl IntoIterator<Item = Step>,
        flow: Flow,
        mut observe: impl FnMut(&Step, &Reply),
    ) -> bool {
        let mut steps = steps.into_iter().map(Rc::new).peekable();
        let mut again: VecDeque<Rc<Step>> = VecDeque::new();
        while steps.peek().is_some() || !again.is_empty() {
            if self.is_over() || !self.resume().await {
                return false;
            }
            let mut flights = VecDeque::new();
            let (mut fresh, mut unanswered) = (Vec::new(), Vec::new());
            let (mut window, mut widest, mut is_cut_short) = (1, 1, false);
            loop {
                while flights.len() < window
                    && fresh.is_empty()
                    && unanswered.is_empty()
                    && !is_cut_short
                {
                    let Some(step) = again.pop_front().or_else(|| steps.next()) else {
                        break;
                    };
                    is_cut_short = self.is_over() || !self.may_call(&step.callee);
                    if !is_cut_short && step.callee.record.borrow().admits(&step) {
                        window = self.window(&step.callee, flow);
                        flights.extend(self.rig.send(step));
                        widest = widest.max(flights.len());
                    }
                }
                let Some(flight) = flights.pop_front() else {
                    break;
                };
                let step = Rc::clone(&flight.step);
                let reply = self.rig.receive(flight, false).await;
                if is_fatal(&reply) {
                    unanswered.push(step);
                    unanswered.extend(flights.drain(..).map(|flight| flight.step));
                } else {
                    observe(&step, &reply);
                }
                fresh.extend(self.triage.sift(self.rig.run, self.rig.take_sightings()));
            }
            if matches!(flow, Flow::Burst) && unanswered.is_empty() {
                self.rig.settle().await;
                fresh.extend(self.rig.take_sightings());
            }
            let innocent = self.deal_with(fresh, unanswered, widest).await;
            if is_cut_short || matches!(flow, Flow::Burst) {
                return !is_cut_short;
            }
            innocent
                .into_iter()
                .rev()
                .for_each(|step| again.push_front(step));
        }
        true
    }

    /// The answers to `steps`, in their order. `None` unless all of them worked.
    pub(super) async fn answers(&mut self, steps: &[Step], flow: Flow) -> Option<Vec<Reply>> {
        let mut replies = Vec::new();
        let keep =
            |step: &Step, reply: &Reply| replies.extend(step.worked.get().then(|| reply.clone()));
        self.send(steps.to_vec(), flow, keep).await;
        (replies.len() == steps.len()).then_some(replies)
    }

    fn window(&self, callee: &Callee, flow: Flow) -> usize {
        match flow {
            Flow::Burst => usize::MAX,
            Flow::Window(widest) if self.rig.run.target.is_stdio() => {
                callee.record.borrow().window(widest)
            }
            Flow::Window(_) => callee.record.borrow().window(HTTP_WINDOW),
        }
    }

    /// Gives back the unanswered steps that were not to blame.
    async fn deal_with(
        &mut self,
        sightings: Vec<Finding>,
        mut unanswered: Vec<Rc<Step>>,
        window: usize,
    ) -> Vec<Rc<Step>> {
        let sightings = self.triage.sift(self.rig.run, sightings);
        if sightings.is_empty() && unanswered.is_empty() {
            return unanswered;
        }
        let stalled = sightings.iter().any(super::triage::is_stall);
        let incident = Incident {
            history: self.rig.history.iter().cloned().collect(),
            log: self.rig.log_since_start(),
            window,
        };
        if sightings.iter().any(|sighting| sighting.rule == STALL) {
            self.rig.kill().await;
        }
        let before = (self.rig.calls, self.rig.slow_time);
        let culprit = self
            .triage
            .investigate(&mut self.rig, sightings, &incident)
            .await;
        (self.rig.calls, self.rig.slow_time) = before;
        if !unanswered.is_empty() {
            let blamed = culprit.and_then(|culprit| {
                unanswered
                    .iter()
                    .position(|step| Rc::ptr_eq(step, &culprit))
            });
            let culprit = unanswered.remove(blamed.unwrap_or(0));
            culprit.callee.record.borrow_mut().lost(&culprit, stalled);
        }
        unanswered
    }

    /// The callee's base arguments, with the ids that the server gave last.
    pub(super) fn base(&self, callee: &Callee) -> Option<Value> {
        let record = callee.record.borrow();
        let mut base = record.base.clone()?;
        if !record.has_fixed_ids {
            self.memory.refresh_ids(callee, &mut base);
        }
        Some(base)
    }

    pub(super) async fn finish(&mut self) {
        self.rig.settle().await;
        let late = self.rig.take_sightings();
        self.deal_with(late, Vec::new(), 1).await;
        let at_exit = self.rig.close().await;
        self.triage.pass_on(self.rig.run, at_exit);
    }
}

/// Whether the call died with its server or is still in it.
fn is_fatal(reply: &Reply) -> bool {
    matches!(
        reply,
        Reply::Lost(Lost::Exited(_) | Lost::Frozen | Lost::TimedOut)
    )
}
