//! Crashes and stalls: which call cost the server, and whether its cause is a new one.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Value;

use super::{Case, MAX_STEPS_SHOWN, Triage, count, is_stall};
use crate::finding::Finding;
use crate::fuzz::edges::Family;
use crate::fuzz::hunt::{Hunt, Proof, crash_site};
use crate::fuzz::rig::{Rig, STALL};
use crate::fuzz::signs::CONFINEMENT;
use crate::fuzz::slots::any_leaf;
use crate::fuzz::step::Step;
use crate::session::death::{CRASH, UNANSWERED};

impl Triage {
    pub(super) async fn explain_loss(
        &mut self,
        rig: &mut Rig<'_>,
        case: Case<'_>,
    ) -> Option<Rc<Step>> {
        let Case {
            sighting,
            history,
            suspect,
            incident,
        } = case;
        let (run, confined, step) = (rig.run, rig.setting.confined, &history[suspect]);
        let as_seen = loss_key(
            sighting,
            std::slice::from_ref(step),
            crash_site(sighting, &incident.log),
            false,
        );
        if let Some(identity) = self.losses.get(&as_seen) {
            count(run, sighting, identity);
            return None;
        }
        if is_stall(sighting) && step.callee.runs_code {
            return None;
        }
        // Behind a rate limiter, only a call that stalls by itself is news.
        let (history, suspect, window) = match is_stall(sighting) && self.is_throttled {
            true => (&history[suspect..=suspect], 0, 1),
            false => (history, suspect, incident.window),
        };
        let mut hunt = Hunt::new(rig, sighting);
        let found = match self.has_time() {
            true => hunt.reproduce(history, suspect, window).await,
            false => None,
        };
        let Some(mut proof) = found else {
            if sighting.rule == CRASH.id
                && !(confined && follows_from_confinement(sighting, &incident.log, step))
            {
                let mut finding = sighting.clone();
                if self.has_time() {
                    finding.message += "; the same calls did not end a fresh server";
                }
                self.losses.insert(as_seen, Some(finding.identity()));
                run.report(finding);
            }
            return None;
        };
        let last = proof.steps.last()?.clone();
        let is_last = |step: &&Rc<Step>| {
            Rc::ptr_eq(&step.callee, &last.callee) && step.arguments == last.arguments
        };
        let culprit = history.iter().rfind(is_last).cloned();
        if confined && follows_from_confinement(&proof.finding, &proof.log, &last) {
            last.callee.record.borrow_mut().needs_outside = true;
            self.losses.insert(as_seen, None);
            return culprit;
        }
        let key_of = |proof: &Proof| {
            loss_key(
                &proof.finding,
                &proof.steps,
                proof.site.clone(),
                proof.at_once,
            )
        };
        if is_stall(sighting) && !self.losses.contains_key(&key_of(&proof)) {
            if let Some(pointer) = hunt.wait_slot(&last).await {
                last.callee.record.borrow_mut().waits.push(pointer);
                return culprit;
            }
            match sighting.rule == STALL {
                true => proof = hunt.wait_out(&proof).await?,
                false => proof.finding = sighting.clone(),
            }
        }
        let unshrunk = key_of(&proof);
        if !self.losses.contains_key(&unshrunk) {
            proof = hunt.shrink(proof).await;
        }
        if proof.finding.rule == UNANSWERED.id
            && !proof.at_once
            && proof.steps.len() > MAX_STEPS_SHOWN
        {
            self.is_throttled = true;
            run.skip("some inputs", "after many calls the server stops answering them for a while, as a rate limiter would");
            return culprit;
        }
        let shrunk = key_of(&proof);
        let identity = match self.losses.get(&shrunk) {
            Some(identity) => {
                count(run, sighting, identity);
                identity.clone()
            }
            None => {
                proof.finding.subject.clone_from(&shrunk.0);
                self.tell_apart(&mut proof.finding);
                Some(self.report(run, proof))
            }
        };
        self.losses
            .extend([unshrunk, shrunk].map(|key| (key, identity.clone())));
        culprit
    }

    /// Numbers a further cause that the session describes in the same words as an earlier one.
    /// A line number would serve, but would not last in a baseline.
    fn tell_apart(&self, finding: &mut Finding) {
        let plain = finding.cause.clone();
        for number in 2.. {
            if !self
                .losses
                .values()
                .flatten()
                .any(|taken| *taken == finding.identity())
            {
                break;
            }
            finding.cause = format!("{plain} #{number}");
        }
    }
}

fn follows_from_confinement(finding: &Finding, log: &str, step: &Step) -> bool {
    if !is_stall(finding) {
        return finding.evidence.as_ref().is_some_and(|tail| {
            CONFINEMENT
                .find(tail)
                .is_some_and(|sign| log.contains(sign))
        });
    }
    let callee = &step.callee;
    let may_connect = callee.open_world
        || callee
            .shape
            .fields()
            .any(|field| field.shape.role.is_address());
    CONFINEMENT.is_in(log) || may_connect && step.variation.is_none()
}

/// The subject, and what tells this loss from its others: the line that it died in or, failing
/// that, what is odd about the input.
fn loss_key(
    finding: &Finding,
    steps: &[impl std::borrow::Borrow<Step>],
    site: Option<String>,
    at_once: bool,
) -> (String, String) {
    let kind = if is_stall(finding) {
        STALL
    } else {
        &finding.rule
    };
    match steps.last().map(std::borrow::Borrow::borrow) {
        Some(last) if !at_once => {
            let mark = site.unwrap_or_else(|| oddities(last));
            (last.callee.subject(), format!("{kind} {mark}"))
        }
        _ => ("tools/call".to_owned(), format!("{kind} at once")),
    }
}

fn oddities(step: &Step) -> String {
    if !step.is_valid() || step.arguments.is_null() {
        let is_absent = matches!(step.family(), Some(Family::Omitted | Family::NoArguments));
        return if is_absent { "absent" } else { "invalid" }.to_owned();
    }
    let mut odd = BTreeSet::new();
    any_leaf(&step.arguments, &mut |leaf| {
        odd.extend(match (leaf, leaf.as_f64()) {
            (Value::Null, _) => Some("null"),
            (Value::String(text), _) if text.trim().is_empty() => Some("blank"),
            (Value::String(text), _) if text.len() > 40 => Some("long"),
            (Value::String(text), _) if !text.is_ascii() => Some("unicode"),
            (_, Some(0.0)) => Some("zero"),
            (_, Some(..0.0)) => Some("negative"),
            (_, Some(10.0..)) => Some("large"),
            _ => None,
        });
        false
    });
    Vec::from_iter(odd).join(" ")
}
