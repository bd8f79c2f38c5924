//! Turns sightings into findings: one for each cause, with the smallest case that shows it.

mod losses;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::folders::{SAMPLE, SAMPLE_DESCRIPTION};
use super::hunt::{Hunt, Proof};
use super::oracles::{ERROR_AS_SUCCESS, INTERNAL_ERROR, UNHANDLED_EXCEPTION};
use super::rig::{Rig, STALL};
use super::signs::{CONFINEMENT, SDK_1_RACE};
use super::step::{Manner, Step};
use crate::finding::{Finding, Identity, Severity};
use crate::protocol::describe;
use crate::run::Run;
use crate::session::death::{CRASH, is_silence};
use crate::text::clip;

/// All replays of one pass together. After it, faults are reported as they were seen.
const ALLOWANCE: Duration = Duration::from_secs(150);
/// Findings of one rule that get a replay, unless they cost the server anyway.
const MAX_HUNTS_PER_RULE: usize = 10;
const TIME_PER_RULE: Duration = Duration::from_secs(6);
const MAX_STEPS_SHOWN: usize = 8;

/// The state of things when something was sighted.
pub(super) struct Incident {
    pub(super) history: Vec<(i64, Rc<Step>)>,
    pub(super) log: String,
    /// How many calls were in flight at most.
    pub(super) window: usize,
}

pub(super) struct Triage {
    /// For each sighting that was dealt with, the finding that it counts towards, if any.
    known: BTreeMap<(Identity, Severity), Option<Identity>>,
    /// The same for crashes and stalls, by subject and by what tells their causes apart.
    losses: HashMap<(String, String), Option<Identity>>,
    /// For each rule, how many of its findings were replayed, and how long that took.
    hunts: HashMap<String, (usize, Duration)>,
    is_throttled: bool,
    pub(super) spent: Duration,
    pub(super) allowance: Duration,
    /// The command that finds a fault of several calls again.
    pub(super) rerun: String,
    /// What was found, for `--save`.
    pub(super) proofs: Vec<Proof>,
}

pub(super) fn is_stall(finding: &Finding) -> bool {
    finding.rule == STALL || is_silence(finding)
}

fn is_loss(finding: &Finding) -> bool {
    finding.rule == CRASH.id || is_stall(finding)
}

impl Triage {
    pub(super) fn new(rerun: String) -> Self {
        Self {
            known: BTreeMap::new(),
            losses: HashMap::new(),
            hunts: HashMap::new(),
            is_throttled: false,
            spent: Duration::ZERO,
            allowance: ALLOWANCE,
            rerun,
            proofs: Vec::new(),
        }
    }

    pub(super) fn has_time(&self) -> bool {
        self.spent < self.allowance
    }

    pub(super) fn has_found(&self, rule: &str, subject: &str) -> bool {
        let mut findings = self.proofs.iter().map(|proof| &proof.finding);
        findings.any(|finding| finding.rule == rule && finding.subject == subject)
    }

    pub(super) fn has_lost_a_race(&self) -> bool {
        self.proofs
            .iter()
            .any(|proof| proof.at_once && is_loss(&proof.finding))
    }

    /// Whether a call with no `arguments` member has cost a server.
    pub(super) fn needs_arguments(&self) -> bool {
        let lacks_them = |proof: &Proof| {
            proof
                .steps
                .last()
                .is_some_and(|step| step.arguments.is_null())
        };
        self.proofs
            .iter()
            .any(|proof| lacks_them(proof) && is_loss(&proof.finding))
    }

    /// Reports findings that no call of ours caused.
    pub(super) fn pass_on(&mut self, run: &Run, findings: Vec<Finding>) {
        for finding in findings {
            self.known.insert(
                (finding.identity(), finding.severity),
                Some(finding.identity()),
            );
            run.report(finding);
        }
    }

    /// Counts what is known, reports what needs no replay, and gives back the rest.
    pub(super) fn sift(&mut self, run: &Run, mut sightings: Vec<Finding>) -> Vec<Finding> {
        sightings.retain_mut(|sighting| {
            if sighting.subject.starts_with("resource ") {
                "resources/read".clone_into(&mut sighting.subject);
            }
            if is_loss(sighting) {
                return true;
            }
            if sighting.severity == Severity::Note {
                run.report(sighting.clone());
                return false;
            }
            let known = self.known.get(&(sighting.identity(), sighting.severity));
            known
                .inspect(|identity| count(run, sighting, identity))
                .is_none()
        });
        sightings
    }

    /// Gives the call that cost the server, if one did and it can be told.
    pub(super) async fn investigate(
        &mut self,
        rig: &mut Rig<'_>,
        sightings: Vec<Finding>,
        incident: &Incident,
    ) -> Option<Rc<Step>> {
        let began = Instant::now();
        let history: Vec<Rc<Step>> = incident
            .history
            .iter()
            .map(|(_, step)| Rc::clone(step))
            .collect();
        // An answer that cannot be matched with its request is not also a missing one.
        let is_explained = sightings
            .iter()
            .any(|seen| seen.area() == "jsonrpc" && seen.severity == Severity::Error);
        let mut culprit = None;
        for sighting in sightings {
            let id = sighting
                .request
                .as_ref()
                .and_then(|request| request["id"].as_i64());
            let suspect = incident
                .history
                .iter()
                .rposition(|(sent, _)| Some(*sent) == id);
            let Some(suspect) = suspect.or(history.len().checked_sub(1)) else {
                self.pass_on(rig.run, vec![sighting]);
                continue;
            };
            let case = Case {
                sighting: &sighting,
                history: &history,
                suspect,
                incident,
            };
            rig.run.progress(format!(
                "narrowing down a fault of {}",
                history[suspect].callee.subject()
            ));
            if !is_loss(&sighting) {
                self.explain_answer(rig, case).await;
            } else if !(is_explained && is_stall(&sighting)) {
                culprit = self.explain_loss(rig, case).await;
            }
        }
        self.spent += began.elapsed();
        culprit
    }

    async fn explain_answer(&mut self, rig: &mut Rig<'_>, case: Case<'_>) {
        let Case {
            sighting,
            history,
            suspect,
            incident,
        } = case;
        let key = (sighting.identity(), sighting.severity);
        if let Some(identity) = self.known.get(&key) {
            return count(rig.run, sighting, identity);
        }
        let has_time = self.has_time();
        let (hunts, spent) = self.hunts.entry(sighting.rule.clone()).or_default();
        let mut proof = None;
        if *hunts < MAX_HUNTS_PER_RULE && *spent < TIME_PER_RULE && has_time {
            let (mut hunt, began) = (Hunt::new(rig, sighting), Instant::now());
            if let Some(found) = hunt.reproduce(history, suspect, incident.window).await {
                proof = Some(hunt.shrink(found).await);
            }
            (*hunts, *spent) = (*hunts + 1, *spent + began.elapsed());
        }
        let is_of_a_failure = [&INTERNAL_ERROR, &UNHANDLED_EXCEPTION, &ERROR_AS_SUCCESS]
            .iter()
            .any(|rule| rule.id == sighting.rule);
        let log = proof.as_ref().map_or(&incident.log, |proof| &proof.log);
        let identity = match proof {
            _ if is_of_a_failure && rig.setting.confined && CONFINEMENT.is_in(log) => {
                history[suspect].callee.record.borrow_mut().needs_outside = true;
                None
            }
            Some(proof) => Some(self.report(rig.run, proof)),
            None => {
                rig.run.report(sighting.clone());
                Some(sighting.identity())
            }
        };
        self.known.insert(key, identity);
    }

    fn report(&mut self, run: &Run, mut proof: Proof) -> Identity {
        let finding = &mut proof.finding;
        if let Some(last) = proof.steps.last() {
            finding.request = Some(last.message());
            // The server only passed our odd value on, and the client's refusal ends just this call.
            if matches!(finding.area(), "sampling" | "elicitation") && last.variation.is_some() {
                finding.severity = finding.severity.min(Severity::Warning);
            }
            if finding.subject.starts_with("resource ") {
                finding.subject = last.callee.subject();
            }
            if proof.steps.len() > 1 || !last.callee.is_tool() || last.arguments.is_null() {
                finding.reproduce = Some(self.rerun.clone());
            }
            if last.arguments.is_null() {
                finding.message += ", on a call with no \"arguments\" member";
            }
        }
        let is_cancelled = |step: &Step| step.manner == Manner::Cancelled;
        if proof.steps.iter().any(is_cancelled) && SDK_1_RACE.is_in(&proof.log) {
            finding.help = Some("this race is in version 1 of the Python SDK, whatever your code does: move to version 2".to_owned());
        }
        if proof.steps.len() > 1 || proof.at_once {
            finding.during = Some(story(&proof.steps, proof.at_once));
        }
        if proof
            .steps
            .iter()
            .any(|step| step.arguments.to_string().contains(SAMPLE))
        {
            finding.message += &format!(" ({SAMPLE} is ours, and holds {SAMPLE_DESCRIPTION})");
            finding.reproduce = Some(self.rerun.clone());
        }
        finding.count = 1;
        run.report(finding.clone());
        let identity = finding.identity();
        self.proofs.push(proof);
        identity
    }
}

#[derive(Clone, Copy)]
struct Case<'a> {
    sighting: &'a Finding,
    history: &'a [Rc<Step>],
    suspect: usize,
    incident: &'a Incident,
}

fn count(run: &Run, sighting: &Finding, identity: &Option<Identity>) {
    if let Some((rule, subject, cause)) = identity {
        // As a note it adds to the count, and leaves the account of the shrunk case as it is.
        let mut again = Finding::new(rule, Severity::Note, "")
            .subject(subject)
            .cause(cause);
        (again.count, again.revisions) = (sighting.count, sighting.revisions.clone());
        run.report(again);
    }
}

/// Several calls on one line.
fn story(steps: &[Step], at_once: bool) -> String {
    let told = |same: &[Step]| {
        let cancelled = if same[0].manner == Manner::Cancelled {
            " and its cancellation"
        } else {
            ""
        };
        let times = if same.len() > 1 {
            format!(" ({} times)", same.len())
        } else {
            String::new()
        };
        format!(
            "{}{cancelled}{times}",
            clip(&describe(&same[0].message()), 160)
        )
    };
    let is_repeat =
        |a: &Step, b: &Step| Rc::ptr_eq(&a.callee, &b.callee) && a.arguments == b.arguments;
    let mut parts: Vec<String> = steps.chunk_by(is_repeat).map(told).collect();
    if parts.len() > MAX_STEPS_SHOWN {
        let left_out = parts.len() - MAX_STEPS_SHOWN + 1;
        parts.splice(2..2 + left_out, [format!("{left_out} others")]);
    }
    match at_once {
        true => format!("{}, sent at once", parts.join(" and ")),
        false => parts.join(", then "),
    }
}
