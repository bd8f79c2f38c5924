//! Tools that ask the client something: every answer that a user or a client may give.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value, json};

use super::calls::Call;
use super::prober::{Answer, MISSING, Prober};
use crate::finding::{Finding, Severity};
use crate::protocol::{code, meta};
use crate::registry::{Rule, rule};
use crate::schema::{self, Role};
use crate::session::Intent;

rule!(REFUSAL_MISHANDLED = "elicitation/refusal-mishandled", Error,
    ["elicitation/decline-handled", "elicitation/decline-handled-legacy", "mrtr/abandonment-tolerated"],
    what: "The server breaks when the user declines or cancels a question, or when the client never answers it.",
    why: "Users do all three. Dying is an error; an internal error, usually from reading `content` that is not there, is a warning.",
    fix: "look at `action` before `content`, and keep nothing waiting for an answer");
rule!(UNCHECKED_ANSWER = "elicitation/answer-not-checked", Warning, ["elicitation/answer-validated", "mrtr/responses-validated"],
    what: "A call succeeds on an answer that is malformed, or lacks a required field.",
    why: "The answer comes from the client, like any other input. A server may treat it as a refusal, which looks the same if refusals succeed too, so only an outcome unlike a refusal's is reported.",
    fix: "check the answer against the requested schema, and refuse it or ask again");
rule!(RETRY_REFUSED = "input/retry-refused", Warning, ["mrtr/extra-responses-ignored", "mrtr/missing-responses-reasked"],
    what: "A retry fails because inputResponses has an entry too many or too few.",
    why: "The server should ignore what it did not ask for, and ask again for what is missing.",
    fix: "read only the keys that you need, and return input_required again if one is absent");
rule!(STATE_TRUSTED = "input/state-trusted", Warning, ["mrtr/state-integrity", "mrtr/state-replay-bound"],
    what: "A retry succeeds with a requestState that was altered, or that belongs to a call with other arguments.",
    why: "The state passes through the client. If it affects what the tool does, anyone can forge a confirmation. State that is too short to be signed may be harmless, and is a note.",
    fix: "sign the state together with the call's name and arguments, and refuse it if the signature fails");

/// No signature is shorter.
const MIN_SIGNED_LENGTH: usize = 22;

pub(super) async fn probe(p: &mut Prober<'_>, call: &Call<'_>) {
    let client = p.client();
    let answering = |answer: Value| {
        client
            .clone()
            .answering(move |method, _| (method == "elicitation/create").then(|| answer.clone()))
    };
    let mut refusals = Vec::new();
    for action in ["decline", "cancel"] {
        p.session.set_client(answering(json!({"action": action})));
        refusals.extend(refuse(p, call, action).await);
    }
    if p.is_modern() {
        p.session.set_client(client.clone());
        abandon(p, call).await;
    }
    // Accepting may set the tool off for real.
    if call.is_unrestricted {
        p.session.set_client(client.clone().answering(accept));
        let failed_retries = if p.is_modern() {
            spoil_retries(p, call, &refusals).await
        } else {
            Vec::new()
        };
        leave_form_empty(p, call, &refusals).await;
        p.session.set_client(client.clone().answering(accept));
        if p.ask("tools/call", call.params.clone())
            .await
            .is_some_and(|answer| !answer.reply.failed())
        {
            failed_retries
                .into_iter()
                .for_each(|finding| p.report(finding));
        }
    }
    p.session.set_client(client);
}

fn accept(method: &str, params: &Value) -> Option<Value> {
    if method != "elicitation/create" {
        return None;
    }
    let Some(form) = params.get("requestedSchema") else {
        return Some(json!({"action": "accept"}));
    };
    let mut content = schema::ordinary(form).filter(Value::is_object)?;
    let fields = form["properties"].as_object().into_iter().flatten();
    fields
        .filter(|(_, field)| field["type"] == "boolean")
        .for_each(|(name, _)| content[name] = true.into());
    Some(json!({"action": "accept", "content": content}))
}

fn finding(answer: &Answer, rule: &Rule, message: &str) -> Finding {
    answer
        .finding(rule, message)
        .about(&answer.request)
        .cause(message)
}

/// What the tool says to a refusal.
async fn refuse(p: &mut Prober<'_>, call: &Call<'_>, action: &str) -> Option<String> {
    let answer = p.ask("tools/call", call.params.clone()).await?;
    let text = answer.reply.text();
    let signs = [
        "KeyError",
        "NoneType",
        "TypeError",
        "of undefined",
        "of null",
    ];
    let is_internal =
        answer.reply.code() == Some(code::INTERNAL_ERROR) && !text.to_lowercase().contains(action);
    if is_internal || (answer.reply.failed() && signs.iter().any(|sign| text.contains(sign))) {
        let message = format!("the call broke when the user chose to {action}");
        p.report(
            finding(&answer, &REFUSAL_MISHANDLED, &message)
                .cause("")
                .severity(Severity::Warning),
        );
    }
    Some(text)
}

/// Leaves rounds unanswered. Those of plainer clients show the judge whether their capabilities are respected.
async fn abandon(p: &mut Prober<'_>, call: &Call<'_>) {
    let plainer = [json!({}), json!({"elicitation": {}, "sampling": {}})];
    for capabilities in plainer {
        let mut params = call.params.clone();
        params["_meta"][meta::CLIENT_CAPABILITIES] = capabilities;
        one_round(p, params, Intent::Proper).await;
    }
    if let Some(answer) = one_round(p, call.params.clone(), Intent::Proper).await {
        let blame = finding(
            &answer,
            &REFUSAL_MISHANDLED,
            "the server did not survive a question that was left unanswered",
        );
        p.survives(blame, |_| {}).await;
    }
}

async fn one_round(p: &mut Prober<'_>, params: Value, intent: Intent) -> Option<Answer> {
    p.send(p.session.envelope("tools/call", params), intent)
        .await
}

/// Starts the call afresh, since state may be good for one use, and spoils its retry.
async fn retry(
    p: &mut Prober<'_>,
    call: &Call<'_>,
    spoil: impl FnOnce(&mut Value) -> Option<()>,
) -> Option<Answer> {
    let first = one_round(p, call.params.clone(), Intent::Proper)
        .await
        .filter(Answer::asks_for_input)?;
    let mut params = p.session.retry_params(&first.request, first.result())?;
    spoil(&mut params)?;
    one_round(p, params, Intent::Improper).await
}

fn went_ahead(answer: &Answer, refusals: &[String]) -> bool {
    !answer.reply.failed() && !answer.asks_for_input() && !refusals.contains(&answer.reply.text())
}

/// Returns the findings that stand only if a proper retry succeeds.
async fn spoil_retries(p: &mut Prober<'_>, call: &Call<'_>, refusals: &[String]) -> Vec<Finding> {
    let mut failed = Vec::new();
    if let Some(answer) = retry(p, call, |params| responses(params).map(Map::clear))
        .await
        .filter(|answer| answer.reply.failed())
    {
        failed.push(finding(
            &answer,
            &RETRY_REFUSED,
            "a retry without the answer failed, and was not asked again",
        ));
    }
    let garble = |params: &mut Value| {
        responses(params).map(|all| all.values_mut().for_each(|one| *one = json!(42)))
    };
    if let Some(answer) = retry(p, call, garble)
        .await
        .filter(|answer| went_ahead(answer, refusals))
    {
        p.report(finding(
            &answer,
            &UNCHECKED_ANSWER,
            "the call went ahead on the answer 42",
        ));
    }
    let spoilers: [(Spoil, &str); 2] = [
        (
            alter_state,
            "the call went ahead with an altered requestState",
        ),
        (
            alter_arguments,
            "the call went ahead with the requestState of a call with other arguments",
        ),
    ];
    for (spoil, message) in spoilers {
        if let Some(answer) = retry(p, call, spoil)
            .await
            .filter(|answer| went_ahead(answer, refusals))
        {
            let state = answer.request["params"]["requestState"]
                .as_str()
                .unwrap_or_default();
            let severity = if state.len() < MIN_SIGNED_LENGTH {
                Severity::Note
            } else {
                Severity::Warning
            };
            p.report(finding(&answer, &STATE_TRUSTED, message).severity(severity));
            break;
        }
    }
    let add = |params: &mut Value| {
        responses(params)
            .map(|all| all.extend([(MISSING.to_owned(), json!({"action": "decline"}))]))
    };
    if let Some(answer) = retry(p, call, add)
        .await
        .filter(|answer| answer.reply.failed())
    {
        failed.push(finding(
            &answer,
            &RETRY_REFUSED,
            "a retry with one answer too many failed",
        ));
    }
    failed
}

type Spoil = fn(&mut Value) -> Option<()>;

fn responses(params: &mut Value) -> Option<&mut Map<String, Value>> {
    params
        .get_mut("inputResponses")?
        .as_object_mut()
        .filter(|all| !all.is_empty())
}

fn alter_state(params: &mut Value) -> Option<()> {
    let mut state: Vec<char> = params["requestState"].as_str()?.chars().collect();
    let middle = state.len() / 2;
    let c = state
        .iter_mut()
        .skip(middle)
        .find(|c| c.is_ascii_alphanumeric())?;
    *c = if *c == '1' { '2' } else { '1' };
    params["requestState"] = String::from_iter(state).into();
    Some(())
}

fn alter_arguments(params: &mut Value) -> Option<()> {
    params.get("requestState")?;
    let mut arguments = params["arguments"].as_object_mut()?.values_mut();
    *arguments.find(|value| **value == Role::Other.plain())? = "another".into();
    Some(())
}

async fn leave_form_empty(p: &mut Prober<'_>, call: &Call<'_>, refusals: &[String]) {
    let was_asked = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&was_asked);
    // Once only, so that a server that rightly asks again comes to an end.
    p.session.set_client(p.client().answering(move |_, params| {
        let has_required = params["requestedSchema"]["required"].get(0).is_some();
        (has_required && !flag.swap(true, Ordering::Relaxed))
            .then(|| json!({"action": "accept", "content": {}}))
    }));
    if let Some(answer) = p.ask("tools/call", call.params.clone()).await
        && was_asked.load(Ordering::Relaxed)
        && went_ahead(&answer, refusals)
    {
        p.report(finding(
            &answer,
            &UNCHECKED_ANSWER,
            "the call went ahead on a form without its required fields",
        ));
    }
}
