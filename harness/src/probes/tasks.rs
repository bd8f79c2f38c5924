//! The tasks extension of 2026-07-28, for servers that advertise it.

use serde_json::{Value, json};

use super::prober::{MISSING, Prober, Refusal};
use crate::finding::Severity;
use crate::protocol::{code, meta};
use crate::registry::rule;
use crate::session::Intent;

rule!(NOT_REFUSED = "tasks/bad-request-accepted", Error,
    ["tasksext/get-unknown-id", "tasksext/update-cancel-unknown-id", "tasksext/undeclared-client-error", "tasksext/result-method-removed"],
    what: "A request about an unknown task, from a client without the extension, or for the removed tasks/result, is not refused as it must be.",
    why: "A client polls for ever for a task that has expired. Only a result for tasks/get is an error.",
    fix: "answer an unknown task with -32602, a client without the extension with -32021, and tasks/result with -32601");
rule!(UNUSABLE = "tasks/handle-unusable", Error,
    ["tasksext/durable-on-return", "tasksext/empty-acks", "tasksext/stale-responses-ignored"],
    what: "A task cannot be fetched as soon as its handle is returned, or an update or cancellation is not acknowledged with an empty result.",
    why: "The client loses the call's outcome. Refusing an answer that was not asked for is a warning.",
    fix: "store the task before returning its handle, and acknowledge tasks/update and tasks/cancel with an empty result");

const EXTENSION: &str = "io.modelcontextprotocol/tasks";

pub(super) fn are_advertised(p: &Prober) -> bool {
    p.is_modern() && p.surface.capabilities["extensions"][EXTENSION].is_object()
}

fn declaring(mut params: Value) -> Value {
    params["_meta"][meta::CLIENT_CAPABILITIES] = json!({"extensions": {EXTENSION: {}}});
    params
}

fn about(task: &str, method: &str) -> Value {
    let mut params = declaring(json!({"taskId": task}));
    if method == "tasks/update" {
        params["inputResponses"] = json!({MISSING: {"action": "decline"}});
    }
    params
}

pub(super) async fn probe_methods(p: &mut Prober<'_>) {
    if !are_advertised(p) {
        return;
    }
    let unknown = |method| {
        (
            method,
            about(MISSING, method),
            "a request about an unknown task",
            &[code::INVALID_PARAMS][..],
        )
    };
    let probes = [
        unknown("tasks/get"),
        unknown("tasks/update"),
        unknown("tasks/cancel"),
        (
            "tasks/result",
            about(MISSING, ""),
            "the removed method",
            &[code::METHOD_NOT_FOUND],
        ),
        (
            "tasks/get",
            json!({"taskId": MISSING}),
            "a client without the extension",
            &[code::MISSING_CAPABILITY, code::INVALID_PARAMS],
        ),
    ];
    for (method, params, of, codes) in probes {
        if let Some(answer) = p.misuse(method, params).await
            && let Some(finding) = answer.unlike(&Refusal {
                rule: &NOT_REFUSED,
                of,
                codes,
                sdk_codes: &[],
            })
        {
            p.report(if method == "tasks/get" {
                finding
            } else {
                finding.severity(Severity::Warning)
            });
        }
    }
}

/// Calls a tool as a client with the extension, and tries the task if it starts one.
pub(super) async fn probe_call(p: &mut Prober<'_>, params: Value) -> Option<()> {
    let created = p
        .send(
            p.session.envelope("tools/call", declaring(params)),
            Intent::Proper,
        )
        .await?;
    let task = created.result()["taskId"]
        .as_str()
        .filter(|_| created.result()["resultType"] == "task")?;
    let fetched = p.ask("tasks/get", about(task, "")).await?;
    if fetched.is_error() {
        p.report(fetched.finding(&UNUSABLE, "a task that was just returned cannot be fetched"));
        return None;
    }
    for method in ["tasks/update", "tasks/cancel"] {
        let answer = p.ask(method, about(task, method)).await?;
        if answer.has_payload() {
            p.report(
                answer
                    .finding(&UNUSABLE, "the acknowledgement is not empty")
                    .severity(Severity::Warning),
            );
        }
        // A task that has ended meanwhile may refuse either.
        if answer.is_error()
            && p.ask("tasks/get", about(task, "")).await?.result()["status"] == "working"
        {
            p.report(
                answer
                    .finding(&UNUSABLE, format!("a running task refuses {method}"))
                    .severity(Severity::Warning),
            );
        }
    }
    Some(())
}
