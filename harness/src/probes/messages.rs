//! Plain JSON-RPC: pings, unknown methods, ids and notifications.

use serde_json::{Value, json};

use super::prober::{MISSING, Outcome, Prober, Refusal};
use crate::finding::Severity;
use crate::protocol::code;
use crate::registry::rule;
use crate::session::{Intent, Session};

rule!(BAD_PING = "ping/bad-answer", Error, ["ping/empty-result"],
    what: "`ping` gets an error, or a result that is not empty.",
    why: "Clients ping to see whether the server lives, and drop it if the answer is wrong. Every server before 2026-07-28 must answer, whatever it declares.",
    fix: "answer ping with the result {}");
rule!(UNKNOWN_METHOD = "jsonrpc/unknown-method-mishandled", Error,
    ["jsonrpc/unknown-method-is-error", "jsonrpc/method-not-found-code"],
    what: "A request for a method that the server lacks does not get error -32601.",
    why: "Clients try methods of newer revisions, such as server/discover, and need a refusal to fall back on. Another code is a warning, and a note where Python SDK 1 gives it.",
    fix: "answer every unknown method with error -32601; on Python SDK 1, upgrade to mcp 1.9.4 or later");
rule!(ID_NOT_SERVED = "jsonrpc/id-not-served", Error, ["jsonrpc/response-id-matches"],
    what: "A request with a legal but unusual id is ignored or refused, or kills the server.",
    why: "An id is any string or integer. Claude Desktop starts at 0, which a truth test takes for a notification.",
    fix: "tell requests from notifications by whether `id` is present, and send the id back untouched");
rule!(FATAL_NOTIFICATION = "jsonrpc/fatal-notification", Error, [],
    what: "The server dies or freezes on a notification that it does not expect.",
    why: "Clients send notifications of their own and of newer revisions.",
    fix: "ignore any message without an id whose method you do not know");

const UNKNOWN: &str = "mcp-check/no-such-method";

pub(super) async fn probe(p: &mut Prober<'_>) {
    if !p.is_modern() {
        ping(p).await;
    }
    unknown_method(p).await;
    let on_success = [
        json!(0),
        json!("7"),
        json!("abc"),
        json!(-1),
        json!(""),
        json!((1_i64 << 53) - 1),
    ];
    let all_served = ids(p, p.session.fence_method(), on_success).await;
    if all_served && p.quirks.answers_unknown_methods {
        let on_error = [json!("8"), json!("0"), json!("a\"b\\c"), json!(1_i64 << 32)];
        ids(p, UNKNOWN, on_error).await;
    }
    if p.can_notify() {
        notifications(p).await;
    }
}

async fn ping(p: &mut Prober<'_>) {
    let Some(answer) = p.ask("ping", Value::Null).await else {
        return;
    };
    if answer.is_error() {
        p.report(answer.finding(&BAD_PING, "ping got an error"));
    } else if answer.has_payload() {
        p.report(answer.finding(&BAD_PING, "the result of ping is not empty"));
    }
}

async fn unknown_method(p: &mut Prober<'_>) {
    let finding = |message| UNKNOWN_METHOD.finding(message).subject("unknown method");
    let request = p.session.envelope(UNKNOWN, json!({}));
    let blame = finding("the server did not survive a request for an unknown method")
        .during(&request.clone().into());
    let send = async |session: &Session| session.send(request, Intent::Optional);
    match p.provoke(blame, send).await {
        Outcome::Answered(answer) => {
            let python_sdk_1 =
                !p.is_modern() && answer.reply.text() == "Invalid request parameters";
            let refusal = Refusal {
                rule: &UNKNOWN_METHOD,
                of: "a request for an unknown method",
                codes: &[code::METHOD_NOT_FOUND],
                sdk_codes: if python_sdk_1 {
                    &[code::INVALID_PARAMS]
                } else {
                    &[]
                },
            };
            p.report(
                answer
                    .unlike(&refusal)
                    .map(|finding| finding.subject("unknown method")),
            );
            p.quirks.answers_unknown_methods = true;
            p.quirks.python_sdk_1 = python_sdk_1;
        }
        Outcome::Ignored(request) => {
            p.report(finding("a request for an unknown method got no answer").during(&request));
        }
        Outcome::Lost => {}
    }
}

/// Stops at the first id that fails, since the others would fail for the same reason.
async fn ids(p: &mut Prober<'_>, method: &str, ids: impl IntoIterator<Item = Value>) -> bool {
    let usual = p
        .send(p.session.envelope(method, Value::Null), Intent::Optional)
        .await;
    let Some(usual) = usual else {
        return false;
    };
    for id in ids {
        let finding = |fate| ID_NOT_SERVED.finding(format!("a request with the id {id} {fate}"));
        let mut request = p.session.envelope(method, Value::Null);
        request["id"] = id.clone();
        let send = async |session: &Session| session.send(request, Intent::Optional);
        let fault = match p.provoke(finding("brought the server down"), send).await {
            Outcome::Answered(answer) if answer.reply.code() == usual.reply.code() => continue,
            Outcome::Answered(answer) => finding("was refused")
                .during(&answer.request)
                .evidence(answer.reply.to_string()),
            Outcome::Ignored(request) => finding("got no answer under that id").during(&request),
            Outcome::Lost => return false,
        };
        // No client is known to send these two.
        let unheard_of = id == "" || id == -1;
        p.report(fault.severity(if unheard_of {
            Severity::Warning
        } else {
            Severity::Error
        }));
        return false;
    }
    true
}

/// The judge reports any answer to these.
async fn notifications(p: &mut Prober<'_>) {
    let unknown = format!("notifications/{MISSING}");
    let mut notifications = vec![
        (unknown.as_str(), json!({})),
        (UNKNOWN, Value::Null),
        (
            "notifications/progress",
            json!({"progressToken": MISSING, "progress": 1}),
        ),
    ];
    if !p.is_modern() {
        notifications.push(("notifications/roots/list_changed", Value::Null));
    }
    for (method, params) in notifications {
        let blame = FATAL_NOTIFICATION.finding(format!(
            "the server did not survive the notification {method}"
        ));
        if !p
            .survives(blame, |session| session.notify(method, params))
            .await
        {
            return;
        }
    }
}
