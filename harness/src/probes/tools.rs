//! Calls that name no listed tool. They run in the sandbox, in case the server ignores the name.

use serde_json::{Value, json};

use super::prober::{Answer, MISSING, Prober, Refusal};
use crate::finding::{Finding, Severity};
use crate::protocol::{ListKind, Revision, code};
use crate::registry::{Rule, rule};

rule!(UNKNOWN_TOOL = "tools/unknown-not-refused", Warning, ["tools/unknown-tool-error", "tools/name-case-sensitive"],
    what: "A call of a tool that does not exist is not refused with error -32602.",
    why: "If it looks like a success, the model believes that the work was done. `isError`, which most SDKs give, and other codes are notes.",
    fix: "compare names exactly, and answer an unknown one with error -32602");
rule!(MALFORMED_CALL = "tools/malformed-call-accepted", Warning, ["tools/malformed-call-error", "jsonrpc/invalid-params-code"],
    what: "A tools/call without a name is not refused with error -32602.",
    why: "The client cannot tell that the mistake is its own. Any kind of refusal is a note.",
    fix: "check the request's params first, and answer with error -32602");

pub(super) async fn probe(p: &mut Prober<'_>) -> Option<()> {
    if !p.surface.declares("tools") {
        return None;
    }
    let answer = p
        .ask("tools/call", json!({"name": MISSING, "arguments": {}}))
        .await?;
    p.quirks.answers_unknown_tools = true;
    p.quirks.refuses_unknown_tools = answer.reply.failed();
    let text = answer.reply.text();
    p.quirks.declares_changes_unasked = text.ends_with(&format!("Tool {MISSING} not found"))
        || (!answer.is_error() && text.starts_with("Unknown tool: "));
    p.report(unrefused(
        &answer,
        &UNKNOWN_TOOL,
        "a call of an unknown tool",
    ));
    if !answer.reply.failed() {
        return None;
    }
    for params in [json!({"arguments": {}}), json!({"name": 42}), Value::Null] {
        let answer = p.misuse("tools/call", params).await?;
        p.report(unrefused(
            &answer,
            &MALFORMED_CALL,
            "a call without a tool's name",
        ));
    }
    Some(())
}

/// `params` are those of a call that succeeded.
pub(super) async fn probe_case(p: &mut Prober<'_>, mut params: Value) -> Option<()> {
    let name = params["name"].as_str()?.to_ascii_uppercase();
    let is_listed = p
        .surface
        .keys(ListKind::Tools)
        .filter(|listed| listed.eq_ignore_ascii_case(&name))
        .count()
        > 1;
    if params["name"] == name
        || is_listed
        || !p.quirks.refuses_unknown_tools
        || p.session.revision() < Revision::V2025_11_25
    {
        return None;
    }
    params["name"] = name.as_str().into();
    let answer = p
        .ask("tools/call", params)
        .await
        .filter(|answer| !answer.reply.failed())?;
    let message = format!("a call of {name:?} ran the tool whose name differs in case");
    p.report(answer.finding(&UNKNOWN_TOOL, message).cause("case"));
    Some(())
}

fn unrefused(answer: &Answer, rule: &'static Rule, of: &str) -> Option<Finding> {
    let codes = &[code::INVALID_PARAMS, code::HEADER_MISMATCH];
    let finding = answer.unlike(&Refusal {
        rule,
        of,
        codes,
        sdk_codes: &[],
    })?;
    Some(if answer.reply.failed() {
        finding.severity(Severity::Note)
    } else {
        finding
    })
}
