//! Replays calls to find the fewest and simplest that show one fault on a fresh server.

use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::callee::Verb;
use super::edges::is_a_wait;
use super::rig::{Rig, STALL};
use super::shrink::{Shrinker, Test};
use super::signs::CRASH_SITE;
use super::slots::put;
use super::step::{Manner, Step};
use super::triage::is_stall;
use crate::finding::Finding;
use crate::session::death::CRASH;

/// Shrinking ends after this long, but not before it has had a few tries.
const SHRINK_TIME: Duration = Duration::from_secs(6);
const MIN_TRIES: usize = 20;
const MIN_TRIES_FOR_SEQUENCES: usize = 40;
const MIN_TRIES_FOR_STALLS: usize = 4;
const MAX_TRIES: usize = 400;
/// How long we watch for a server that dies after it has answered.
const LINGER: Duration = Duration::from_millis(120);
/// A race need not be lost every time.
const BURST_TRIES: usize = 4;
const CANCELLATION_REACH: usize = 32;

/// Calls that show a fault.
#[derive(Clone)]
pub(super) struct Proof {
    pub(super) steps: Vec<Step>,
    /// Sent in one write, and not one after the other.
    pub(super) at_once: bool,
    pub(super) finding: Finding,
    /// What the server logged from its start on.
    pub(super) log: String,
    /// Where it died, if it did and said so.
    pub(super) site: Option<String>,
    /// Whether the server had seen no other call.
    is_confirmed: bool,
    /// Whether the last call got its answer before the fault showed.
    was_answered: bool,
}

pub(super) struct Hunt<'r, 'a> {
    rig: &'r mut Rig<'a>,
    sighting: &'r Finding,
    /// The best proof so far, which a smaller one must match.
    best: Option<Proof>,
    /// Whether the server may die only after it has answered.
    lingers: bool,
    shrink_until: Instant,
    tries: usize,
}

impl<'r, 'a> Hunt<'r, 'a> {
    pub(super) fn new(rig: &'r mut Rig<'a>, sighting: &'r Finding) -> Self {
        Self {
            rig,
            sighting,
            best: None,
            lingers: sighting.rule == CRASH.id,
            shrink_until: Instant::now(),
            tries: 0,
        }
    }

    /// Tries the suspect alone, then what was in flight with it, then all that the server had seen.
    pub(super) async fn reproduce(
        &mut self,
        history: &[Rc<Step>],
        suspect: usize,
        window: usize,
    ) -> Option<Proof> {
        let copy = |steps: &[Rc<Step>]| {
            steps
                .iter()
                .map(|step| Step::clone(step))
                .collect::<Vec<_>>()
        };
        let near = &history[suspect.saturating_sub(window)..history.len().min(suspect + window)];
        let (earlier, later) = history.split_at(suspect);
        let is_cancelled = |step: &&Rc<Step>| step.manner == Manner::Cancelled;
        // A server may die of a cancellation a little after it.
        let recent = &history[suspect.saturating_sub(CANCELLATION_REACH)..];
        let cancelled: Vec<Rc<Step>> = recent.iter().filter(is_cancelled).cloned().collect();
        if !cancelled.is_empty()
            && let Some(proof) = self.race(&copy(&cancelled)).await
        {
            return Some(proof);
        }
        let changes = earlier
            .iter()
            .filter(|step| step.worked.get() && step.callee.verb != Verb::Read);
        let changes: Vec<Rc<Step>> = changes.chain(&later[..1]).cloned().collect();
        let mut plans = vec![&later[..1], near, &changes, history];
        plans
            .dedup_by(|a, b| a.len() == b.len() && a.iter().zip(*b).all(|(a, b)| Rc::ptr_eq(a, b)));
        for plan in plans.into_iter().filter(|_| !is_cancelled(&&later[0])) {
            let Some(proof) = self.on_fresh_server(&copy(plan), false, false).await else {
                continue;
            };
            if let [_, .., last] = &proof.steps[..]
                && !Rc::ptr_eq(&plan[proof.steps.len() - 1], &later[0])
                && let Some(alone) = self
                    .on_fresh_server(std::slice::from_ref(last), false, false)
                    .await
            {
                return Some(alone);
            }
            return Some(proof);
        }
        if window > 1 {
            self.race(&copy(near)).await
        } else {
            None
        }
    }

    async fn race(&mut self, steps: &[Step]) -> Option<Proof> {
        for _ in 0..BURST_TRIES {
            if let Some(proof) = self.on_fresh_server(steps, true, false).await {
                return Some(proof);
            }
        }
        None
    }

    /// Gives stalling calls the whole timeout. `None` if they were only slow.
    pub(super) async fn wait_out(&mut self, proof: &Proof) -> Option<Proof> {
        self.on_fresh_server(&proof.steps, proof.at_once, true)
            .await
    }

    /// The slot of `step` that the server waits for as long as it says, in seconds or milliseconds.
    pub(super) async fn wait_slot(&mut self, step: &Step) -> Option<String> {
        let members = step
            .arguments
            .as_object()?
            .iter()
            .filter(|(_, value)| is_a_wait(value));
        for pointer in members
            .map(|(name, _)| super::slots::child("", name))
            .take(3)
        {
            for (amount, at_least) in [(1, 950), (400, 380)] {
                let mut arguments = step.arguments.clone();
                put(&mut arguments, &pointer, Some(Value::from(amount)))?;
                if !self.rig.is_alive() {
                    self.rig.restart().await;
                }
                let began = Instant::now();
                if self
                    .rig
                    .exchange(Rc::new(step.with(arguments)), false)
                    .await?
                    .is_lost()
                {
                    self.rig.kill().await;
                    break;
                }
                if began.elapsed() >= Duration::from_millis(at_least) {
                    return Some(pointer);
                }
            }
        }
        None
    }

    pub(super) async fn shrink(&mut self, mut proof: Proof) -> Proof {
        let mut is_late = proof.was_answered;
        // The call in flight may be a bystander.
        if let [before @ .., _] = &proof.steps[..]
            && self.lingers
            && !is_late
            && !before.is_empty()
            && !proof.at_once
            && let Some(without) = self.on_fresh_server(before, false, false).await
        {
            (proof, is_late) = (without, true);
        }
        self.lingers &= is_late;
        self.best = Some(proof.clone());
        self.shrink_until =
            Instant::now() + SHRINK_TIME * if proof.steps.len() > 1 { 2 } else { 1 };
        let by_degrees = !is_stall(self.sighting);
        let keeps_last = !proof.at_once && !self.lingers;
        let mut shrinker = Shrinker {
            steps: proof.steps.clone(),
            test: self,
        };
        if shrinker.drop_steps(keeps_last).await.is_some() && !proof.at_once {
            shrinker.simplify(by_degrees).await;
        }
        let smallest = match self.best.clone() {
            Some(best) if !best.is_confirmed => {
                self.on_fresh_server(&best.steps, false, false).await
            }
            best => best,
        };
        match smallest {
            // Only the first proof of a stall was given the whole timeout.
            Some(smallest) if !by_degrees => Proof {
                finding: proof.finding,
                ..smallest
            },
            smallest => smallest.unwrap_or(proof),
        }
    }

    async fn on_fresh_server(
        &mut self,
        steps: &[Step],
        at_once: bool,
        patient: bool,
    ) -> Option<Proof> {
        if !self.rig.is_alive() || !self.rig.history.is_empty() {
            self.rig.restart().await;
        }
        self.replay(steps, at_once, patient).await
    }

    /// Stops at the step that shows the fault.
    async fn replay(&mut self, steps: &[Step], at_once: bool, patient: bool) -> Option<Proof> {
        let is_confirmed = self.rig.history.is_empty();
        let (mut sent, mut was_answered, mut sightings) = (0, true, Vec::new());
        self.rig.take_sightings();
        for batch in steps.chunks(if at_once { steps.len() } else { 1 }) {
            let flights: Option<Vec<_>> = batch
                .iter()
                .map(|step| self.rig.send(Rc::new(step.clone())))
                .collect();
            sent += batch.len();
            for flight in flights? {
                was_answered = was_answered && !self.rig.receive(flight, patient).await.is_lost();
            }
            sightings.extend(self.rig.take_sightings());
            if !self.rig.is_alive()
                || sightings
                    .iter()
                    .any(|seen| is_stall(seen) || self.is_quarry(seen))
            {
                break;
            }
            was_answered = true;
        }
        if was_answered && !sightings.iter().any(|seen| self.is_quarry(seen)) {
            self.rig.settle().await;
            if self.lingers && self.rig.is_alive() {
                tokio::time::sleep(LINGER).await;
            }
            sightings.extend(self.rig.take_sightings());
        }
        let (log, recent_log) = (self.rig.log(), self.rig.log_since_start());
        if sightings.iter().any(|seen| seen.rule == STALL) {
            self.rig.kill().await;
        }
        let finding = sightings.into_iter().find(|seen| self.is_quarry(seen))?;
        let site = crash_site(&finding, &recent_log);
        let is_same = self.best.as_ref().is_none_or(|best| best.site == site);
        let log = if finding.rule == CRASH.id {
            recent_log
        } else {
            log
        };
        is_same.then(|| Proof {
            steps: steps[..sent].to_vec(),
            at_once,
            finding,
            log,
            site,
            is_confirmed,
            was_answered,
        })
    }

    fn is_quarry(&self, seen: &Finding) -> bool {
        let wanted = self.sighting;
        match () {
            // A server may take its time to die.
            () if is_stall(wanted) => is_stall(seen) || seen.rule == CRASH.id,
            () if wanted.rule == CRASH.id => seen.rule == CRASH.id,
            () => {
                let is_elsewhere = seen.subject != wanted.subject
                    && [seen, wanted]
                        .iter()
                        .all(|finding| finding.subject.starts_with("tool "));
                !is_elsewhere
                    && (&seen.rule, &seen.cause, seen.severity)
                        == (&wanted.rule, &wanted.cause, wanted.severity)
            }
        }
    }
}

impl Test for Hunt<'_, '_> {
    async fn fails(&mut self, steps: &[Step]) -> Option<bool> {
        self.tries += 1;
        let min_tries = match self.best.as_ref()?.steps.len() {
            _ if is_stall(self.sighting) => MIN_TRIES_FOR_STALLS,
            1 => MIN_TRIES,
            _ => MIN_TRIES_FOR_SEQUENCES,
        };
        let is_late = self.tries > min_tries && Instant::now() > self.shrink_until;
        if is_late || self.tries > MAX_TRIES || self.rig.cannot_start {
            return None;
        }
        let best = self.best.as_ref()?;
        let at_once = best.at_once;
        // Single calls seldom depend on one another, so they share a server while it lives.
        let shares_server = best.steps.len() == 1 && !at_once && self.rig.is_alive();
        let proof = match shares_server {
            true => self.replay(steps, false, false).await,
            false => self.on_fresh_server(steps, at_once, false).await,
        };
        let fails = proof.is_some();
        self.best = proof.or(self.best.take());
        Some(fails)
    }
}

/// The innermost line of the server's own code in the trace that it died with.
pub(super) fn crash_site(finding: &Finding, log: &str) -> Option<String> {
    if finding.rule != CRASH.id {
        return None;
    }
    let python_trace = log
        .rfind("Traceback (most recent call last)")
        .map(|start| &log[start..]);
    let mut frames: Vec<&str> = match python_trace {
        Some(trace) => CRASH_SITE.groups(trace).collect(),
        None => CRASH_SITE.groups(finding.evidence.as_deref()?).collect(),
    };
    if python_trace.is_some() {
        frames.reverse();
    }
    let is_own = |frame: &&&str| {
        !["/lib/python", "node_modules", "/runtime/"]
            .iter()
            .any(|part| frame.contains(part))
    };
    frames
        .iter()
        .find(is_own)
        .or(frames.first())
        .map(|frame| (*frame).to_owned())
}
