//! Cancellations that come too late, too early, or for nothing. `slow` cancels a running call.

use serde_json::{Value, json};

use super::prober::{MISSING, Prober};
use crate::finding::{Finding, Severity};
use crate::registry::rule;
use crate::session::Intent;

rule!(FATAL = "cancel/fatal", Error, ["cancel/invalid-ignored", "cancel/race-tolerated"],
    what: "The server dies or freezes after notifications/cancelled.",
    why: "Clients cancel whenever the user stops a reply or a request times out, and the request may be over by then. For a malformed cancellation this is a warning.",
    fix: "ignore a cancellation whose request is unknown or finished; on Python SDK 1, upgrade to mcp 1.12.3 or later");

const METHOD: &str = "notifications/cancelled";

/// The blame for a server that does not live through the cancellation of `what`.
pub(super) fn fatal(what: &str) -> Finding {
    let message = format!("the server did not survive the cancellation of {what}");
    FATAL.finding(message).subject(METHOD)
}

pub(super) async fn probe(p: &mut Prober<'_>) {
    if !p.can_notify() {
        return;
    }
    let Some(finished) = p.send(p.cheap_request(), Intent::Optional).await else {
        return;
    };
    let stale = [
        ("a finished request", finished.request["id"].clone()),
        ("an unknown request", json!(999)),
        ("an unknown request", json!(MISSING)),
    ];
    for (what, id) in stale {
        let params = json!({"requestId": id, "reason": "mcp-check is testing cancellation"});
        if !p
            .survives(fatal(what), |session| session.notify(METHOD, params))
            .await
        {
            return;
        }
    }
    if p.quirks.python_sdk_1 {
        let why = "Python SDK 1 itself can die of it";
        p.run.skip("a cancellation race", why);
    } else {
        let request = p.session.envelope(p.plain_method(), Value::Null);
        let blame = fatal("a request that it had just been sent");
        if !p
            .survives(blame, |session| {
                session.send(request, Intent::Optional).cancel()
            })
            .await
        {
            return;
        }
    }
    let malformed = json!({"jsonrpc": "2.0", "method": METHOD, "params": {}});
    let blame = fatal("nothing, with no requestId").severity(Severity::Warning);
    p.survives(blame, |session| {
        drop(session.send(malformed, Intent::Improper))
    })
    .await;
}
