//! Completing the arguments of prompts and templates.

use serde_json::{Value, json};

use super::capabilities::{UNDECLARED, not_implemented, undeclared_served};
use super::prober::{MISSING, Prober, Refusal, elements};
use crate::finding::Severity;
use crate::protocol::uri_template::UriTemplate;
use crate::protocol::{ListKind, Revision, Surface, code};
use crate::registry::rule;
use crate::session::Intent;

rule!(BAD_REQUEST = "completion/bad-request-accepted", Warning,
    ["completion/invalid-params-code", "completion/validates-input"],
    what: "A completion without a `ref`, or for an unknown prompt, does not get error -32602.",
    why: "The client cannot tell its mistake from having no suggestions. The SDKs leave unknown prompts to the handler, so an empty list for one is a note.",
    fix: "check `ref` first, and answer with error -32602");
rule!(FAILS = "completion/fails", Warning, [],
    what: "Completing a listed argument gives an internal error.",
    why: "Clients ask for completions of every argument while the user types.",
    fix: "answer with an empty list where there is nothing to suggest");

const METHOD: &str = "completion/complete";
const MAX_ARGUMENTS: usize = 20;

pub(super) async fn probe(p: &mut Prober<'_>) {
    let declared = p.surface.declares("completions");
    let can_declare = p.session.revision() >= Revision::V2025_03_26;
    if !declared && !p.quirks.answers_unknown_methods {
        return;
    }
    let intent = if declared {
        Intent::Proper
    } else {
        Intent::Optional
    };
    for params in listed_arguments(p.surface).take(MAX_ARGUMENTS) {
        let Some(answer) = p.send(p.session.envelope(METHOD, params), intent).await else {
            return;
        };
        let suggests = !elements(&answer.result()["completion"]["values"]).is_empty();
        if declared {
            if let Some(finding) = not_implemented(&answer, "completions") {
                return p.report(finding);
            } else if answer.reply.code() == Some(code::INTERNAL_ERROR) {
                p.report(answer.finding(
                    &FAILS,
                    "completing a listed argument gives an internal error",
                ));
            }
        } else if can_declare && suggests {
            let message = "the server suggests values but does not declare `completions`";
            return p.report(answer.finding(&UNDECLARED, message));
        } else if answer.is_error() {
            return p.report(undeclared_served(&answer).filter(|_| can_declare));
        }
    }
    if declared {
        probe_refusals(p).await;
    }
}

/// An empty prefix gives the most values.
fn params(reference: &Value, argument: &str) -> Value {
    json!({"ref": reference, "argument": {"name": argument, "value": ""}})
}

fn listed_arguments(surface: &Surface) -> impl Iterator<Item = Value> {
    let of_prompts = surface
        .prompts
        .iter()
        .filter(|prompt| prompt["name"].is_string())
        .flat_map(|prompt| {
            let reference = json!({"type": "ref/prompt", "name": prompt["name"]});
            let names = elements(&prompt["arguments"])
                .iter()
                .filter_map(|argument| argument["name"].as_str());
            names.map(move |name| params(&reference, name))
        });
    let of_templates = surface.keys(ListKind::Templates).filter_map(|pattern| {
        let reference = json!({"type": "ref/resource", "uri": pattern});
        Some(params(
            &reference,
            UriTemplate::parse(pattern).ok()?.variables().next()?,
        ))
    });
    of_prompts.take(MAX_ARGUMENTS / 2).chain(of_templates)
}

async fn probe_refusals(p: &mut Prober<'_>) -> Option<()> {
    let refusal = |of| Refusal {
        rule: &BAD_REQUEST,
        of,
        codes: &[code::INVALID_PARAMS, code::INVALID_REQUEST],
        sdk_codes: &[code::METHOD_NOT_FOUND],
    };
    let answer = p
        .ask(
            METHOD,
            params(&json!({"type": "ref/prompt", "name": MISSING}), "a"),
        )
        .await?;
    if let Some(finding) = answer.unlike(&refusal("a completion for an unknown prompt")) {
        let is_empty = answer.result()["completion"]["values"] == json!([]);
        p.report(if is_empty {
            finding.severity(Severity::Note)
        } else {
            finding
        });
    }
    let answer = p
        .misuse(METHOD, json!({"argument": {"name": "a", "value": ""}}))
        .await?;
    p.report(answer.unlike(&refusal("a completion without `ref`")));
    Some(())
}
