//! JSON-RPC batches, which exist only in 2025-03-26.

use serde_json::{Value, json};

use super::prober::{GRACE, MISSING, Prober, drain};
use crate::finding::{Finding, Severity};
use crate::registry::rule;
use crate::session::{Intent, Reply};

rule!(MISHANDLED = "batch/mishandled", Error,
    ["batch/receive", "batch/response-per-request", "batch/no-empty-array", "batch/invalid-batch-single-error"],
    what: "Under 2025-03-26, a batch is not answered request by request.",
    why: "That revision lets clients send one. Dying of it is an error and a wrong answer a warning. No official SDK serves batches on stdio, so ignoring or refusing the whole of one is a note.",
    fix: "answer each request of a batch and nothing else, or stop agreeing to 2025-03-26");

pub(super) async fn probe(p: &mut Prober<'_>) {
    let finding = |message: &str, severity| {
        MISHANDLED
            .finding(message)
            .subject("batch")
            .severity(severity)
    };
    let notification = json!({"jsonrpc": "2.0", "method": format!("notifications/{MISSING}")});
    let requests = [p.cheap_request(), p.cheap_request()];
    let mut pending = requests
        .each_ref()
        .map(|request| p.session.expect(request, Intent::Improper));
    let batch = json!([requests[0], notification, requests[1]]);
    if send(
        p,
        &batch,
        finding("the server did not survive a batch", Severity::Error),
    )
    .await
    .is_none()
    {
        return;
    }
    let [first, second] = &mut pending;
    let served = match (first.try_reply(), second.try_reply()) {
        // One error may be the refusal of the whole batch, after which nothing more comes.
        (None, reply @ Some(Reply::Result(_))) => [first.within(GRACE).await, reply],
        (reply @ Some(Reply::Result(_)), None) => [reply, second.within(GRACE).await],
        (first, second) => [first, second],
    };
    match served
        .iter()
        .flatten()
        .filter(|reply| reply.result().is_some())
        .count()
    {
        0 => p.report(finding(
            "a batch of two pings was not served",
            Severity::Note,
        )),
        1 => p.report(finding(
            "only one of the two requests in a batch was served",
            Severity::Warning,
        )),
        _ => {}
    }
    for (batch, what) in [
        (json!([notification]), "a batch of notifications"),
        (json!([]), "an empty batch"),
    ] {
        let blame = finding(
            &format!("the server did not survive {what}"),
            Severity::Warning,
        )
        .cause(what);
        let Some(answers) = send(p, &batch, blame).await else {
            return;
        };
        if let Some(array) = answers.iter().find(|answer| answer.is_array()) {
            let finding = finding(
                &format!("{what} was answered with an array"),
                Severity::Warning,
            );
            p.report(finding.cause(what).evidence(array.to_string()));
        }
    }
}

/// What came back, unless the server died.
async fn send(p: &mut Prober<'_>, batch: &Value, blame: Finding) -> Option<Vec<Value>> {
    let mut feed = p.session.messages();
    let line = format!("{batch}\n");
    let alive = p
        .survives(blame, |session| session.write_raw(line.as_bytes()))
        .await;
    alive.then(|| drain(&mut feed))
}
