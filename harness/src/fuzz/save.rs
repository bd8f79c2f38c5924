//! Writes what was found as scenarios that fail until it is fixed.

use serde_json::{Value, json};

use super::hunt::Proof;
use super::memory::{Learnt, spelling};
use super::oracles::{
    BROKEN_CHARACTER, ENVIRONMENT_SHOWN, ERROR_AS_SUCCESS, INTERNAL_ERROR, REQUIRED_NOT_ENFORCED,
    SQL_INJECTION, STACK_TRACE_SHOWN, UNHANDLED_EXCEPTION,
};
use super::signs::{DIVISION_BY_ZERO, PROGRAMMING_ERROR, SQL_SYNTAX_ERROR, STACK_TRACE};
use super::slots::any_leaf;
use super::step::Manner;
use crate::error::Result;
use crate::finding::Finding;
use crate::protocol::{Surface, code};
use crate::run::Run;
use crate::scenario::{Draft, DraftStep, Sandboxing};

/// A race need not be lost every time.
const RACES: usize = 12;

pub(super) fn save(run: &Run, surface: &Surface, proofs: &[Proof]) -> Result<()> {
    let named = run
        .settings
        .scenarios
        .clone()
        .filter(|path| !path.is_file());
    let folder = named.unwrap_or_else(|| run.settings.root.join("scenarios"));
    let mut paths = Vec::new();
    for proof in proofs {
        let finding = &proof.finding;
        let draft = Draft {
            name: format!(
                "{} {}",
                finding.subject,
                finding.rule.replace(['/', '-'], " ")
            ),
            comment: format!("Found by mcp-check fuzz: {}", finding.message),
            server: surface.info["name"].as_str().map(str::to_owned),
            sandbox: if run.sandbox().is_some() {
                Sandboxing::Required
            } else {
                Sandboxing::Auto
            },
            steps: steps(proof),
            ..Draft::default()
        };
        paths.push(draft.save_in(&folder, &run.secrets)?.display().to_string());
    }
    paths.sort();
    paths.dedup();
    run.checked(
        "saved",
        if paths.is_empty() {
            "nothing".to_owned()
        } else {
            paths.join(", ")
        },
    );
    Ok(())
}

fn steps(proof: &Proof) -> Vec<DraftStep> {
    let steps = proof.steps.iter().enumerate().map(|(position, step)| {
        let (method, params) = step.request(&[]);
        let draft = captures(proof, position).fold(
            DraftStep::request(method, &params),
            |draft, (name, source, id)| draft.capturing(&name, source, id),
        );
        match step.manner {
            Manner::Cancelled => draft.cancelled(),
            _ if proof.at_once || position + 1 == proof.steps.len() => {
                draft.expect(expectation(&proof.finding))
            }
            _ => draft.expect("any".into()),
        }
    });
    match proof.at_once {
        // The last step gives a server that dies of the race the time to do so.
        true => (0..RACES)
            .map(|_| DraftStep::parallel(steps.clone().collect()))
            .chain([DraftStep::request("tools/list", &Value::Null)])
            .collect(),
        false => steps.collect(),
    }
}

/// The ids that the step at `position` gave and a later one takes: a name, where to find it, and its value.
fn captures(proof: &Proof, position: usize) -> impl Iterator<Item = (String, Value, Value)> {
    let (step, later) = (&proof.steps[position], &proof.steps[position + 1..]);
    let is_taken = |(_, id): &(usize, &Learnt)| {
        later.iter().any(|step| {
            any_leaf(&step.arguments, &mut |leaf| {
                spelling(leaf) == spelling(&id.value)
            })
        })
    };
    let taken = step
        .yielded
        .get()
        .into_iter()
        .flatten()
        .enumerate()
        .filter(is_taken);
    taken.map(move |(index, id)| {
        (
            format!("id_{position}_{index}"),
            id.source.clone(),
            id.value.clone(),
        )
    })
}

/// What a fixed server answers. A scenario fails on the findings of the wire's rules by itself.
fn expectation(finding: &Finding) -> Value {
    let is = |rules: &[&crate::registry::Rule]| rules.iter().any(|rule| rule.id == finding.rule);
    let evidence = finding.evidence.as_deref().unwrap_or_default();
    let signs = [
        &STACK_TRACE,
        &SQL_SYNTAX_ERROR,
        &PROGRAMMING_ERROR,
        &DIVISION_BY_ZERO,
    ];
    let sign = signs
        .iter()
        .find_map(|sign| sign.find(evidence))
        .filter(|_| is(&[&STACK_TRACE_SHOWN, &SQL_INJECTION, &UNHANDLED_EXCEPTION]));
    let unwanted = sign
        .or(is(&[&BROKEN_CHARACTER]).then_some("\u{fffd}"))
        .or(is(&[&ENVIRONMENT_SHOWN]).then_some("PATH"));
    let no_internal_error = json!({"not": code::INTERNAL_ERROR});
    match unwanted {
        Some(text) => json!({"code": no_internal_error, "text": {"not": {"contains": text}}}),
        None if is(&[&INTERNAL_ERROR]) => json!({"code": no_internal_error}),
        None if is(&[&ERROR_AS_SUCCESS, &REQUIRED_NOT_ENFORCED]) => json!({"error": true}),
        None => "any".into(),
    }
}
