//! Getting each prompt, one that does not exist, and one without its arguments.

use serde_json::{Map, Value, json};

use super::capabilities::not_implemented;
use super::prober::{MISSING, Prober, Refusal, elements};
use super::resources::sample;
use crate::protocol::{ListKind, code};
use crate::registry::rule;
use crate::schema::Role;

rule!(UNKNOWN_PROMPT = "prompts/unknown-not-refused", Warning, ["prompts/unknown-name"],
    what: "Asking for a prompt that does not exist does not get error -32602.",
    why: "The client cannot tell a stale name from a broken server. Python SDK 1's code 0 is a note.",
    fix: "answer an unknown name with error -32602");
rule!(MISSING_ARGUMENT = "prompts/missing-argument-accepted", Warning, ["prompts/missing-argument"],
    what: "A prompt that lacks a required argument does not get error -32602.",
    why: "The model gets a prompt with a hole in it. Python SDK 1's code 0 is a note.",
    fix: "check required arguments first, and answer with error -32602");
rule!(UNUSABLE = "prompts/unusable", Warning, [],
    what: "A listed prompt that requires no argument cannot be got.",
    why: "Users pick it in their client and get an error.",
    fix: "serve every prompt that you list, and mark the arguments that it needs as required");

pub(super) async fn probe(p: &mut Prober<'_>) {
    if p.surface.declares("prompts") && get_each(p).await {
        get_unknown(p).await;
    }
}

/// False if the server cannot get prompts at all.
pub(super) async fn get_each(p: &mut Prober<'_>) -> bool {
    for (name, prompt) in sample(p, ListKind::Prompts) {
        let arguments = required_arguments(prompt);
        let needs_arguments = !arguments.is_empty();
        let mut params = json!({"name": name});
        if needs_arguments {
            params["arguments"] = arguments.into();
        }
        let Some(answer) = p.ask("prompts/get", params).await else {
            continue;
        };
        if let Some(finding) = not_implemented(&answer, "prompts") {
            p.report(finding);
            return false;
        }
        if needs_arguments {
            leave_out_arguments(p, name).await;
        } else if answer.is_error() && answer.reply.code() != Some(code::MISSING_CAPABILITY) {
            let finding = answer.finding(
                &UNUSABLE,
                "the prompt requires no argument, but getting it fails",
            );
            p.report(finding.about(&answer.request));
        }
    }
    true
}

async fn get_unknown(p: &mut Prober<'_>) {
    if let Some(answer) = p.ask("prompts/get", json!({"name": MISSING})).await {
        let has_none = p.surface.prompts.is_empty();
        p.report(answer.unlike(&Refusal {
            rule: &UNKNOWN_PROMPT,
            of: "a request for an unknown prompt",
            codes: &[code::INVALID_PARAMS],
            sdk_codes: if has_none {
                &[code::METHOD_NOT_FOUND]
            } else {
                &[]
            },
        }));
    }
}

fn required_arguments(prompt: &Value) -> Map<String, Value> {
    let required = elements(&prompt["arguments"])
        .iter()
        .filter(|argument| argument["required"] == true);
    let filled = required.filter_map(|argument| {
        let name = argument["name"].as_str()?;
        let role = Role::guess(
            "",
            name,
            argument["description"].as_str().unwrap_or_default(),
        );
        Some((name.to_owned(), role.plain().into()))
    });
    filled.collect()
}

async fn leave_out_arguments(p: &mut Prober<'_>, name: &str) {
    let Some(answer) = p
        .ask("prompts/get", json!({"name": name, "arguments": {}}))
        .await
    else {
        return;
    };
    let finding = answer.unlike(&Refusal {
        rule: &MISSING_ARGUMENT,
        of: "a request without the required arguments",
        codes: &[code::INVALID_PARAMS],
        sdk_codes: &[],
    });
    p.report(finding.map(|finding| finding.about(&answer.request)));
}
