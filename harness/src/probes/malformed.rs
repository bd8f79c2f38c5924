//! Lines that no proper client sends. Only JSON-RPC says what to do with them, so nothing here is an error.

use serde_json::{Value, json};

use super::prober::{Prober, drain};
use crate::finding::{Finding, Severity};
use crate::protocol::code::{INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR};
use crate::registry::rule;
use crate::session::Intent;
use crate::text::clip;

rule!(pub(super) FATAL = "jsonrpc/fatal-malformed-input", Warning, [],
    what: "The server dies or freezes on a line that is not a valid message.",
    why: "MCP forbids clients to send one, so this is a warning. But one stray byte from a wrapper or a proxy then ends the session.",
    fix: "catch the failure, answer with error -32700 or -32600, and go on to the next line");
rule!(MISANSWERED = "jsonrpc/malformed-input-misanswered", Warning, ["jsonrpc/parse-error-stdio", "jsonrpc/invalid-request"],
    what: "A line that is not JSON does not get error -32700, an invalid request does not get -32600, or one without an id gets a result.",
    why: "JSON-RPC asks for these, so that the sender learns of its mistake. Silence, which is what the official SDKs give, is a note, and so is serving the request all the same.",
    fix: "answer with error -32700 or -32600, and a null id if it cannot be read");

/// A line, and the error codes that fit it. Without any, the server only has to live.
struct Case {
    what: &'static str,
    line: Vec<u8>,
    codes: &'static [i64],
    /// The request that the line was made from, if its id can still be read.
    request: Option<Value>,
}

fn cases(p: &Prober) -> Vec<Case> {
    let raw = |what, line: &[u8], codes| Case {
        what,
        line: line.to_vec(),
        codes,
        request: None,
    };
    let altered = |what, key: &str, value: Option<Value>, codes| {
        let request = p.cheap_request();
        let mut members = request.as_object().cloned().unwrap_or_default();
        members.remove(key);
        members.extend(value.map(|value| (key.to_owned(), value)));
        let line = Value::from(members).to_string().into_bytes();
        Case {
            what,
            line,
            codes,
            request: Some(request),
        }
    };
    let no_method = &[INVALID_REQUEST, METHOD_NOT_FOUND];
    let mut cases = vec![
        raw(
            "a line that is not JSON",
            b"{\"jsonrpc\": this is not JSON}",
            &[PARSE_ERROR],
        ),
        raw("a line that is not UTF-8", b"\xff\xfe\xfd", &[]),
        raw("an empty line", b"", &[]),
        raw("the JSON value 42", b"42", &[INVALID_REQUEST, PARSE_ERROR]),
        raw("the JSON value null", b"null", &[]),
        raw("an empty array", b"[]", &[]),
        altered("a request without a method", "method", None, no_method),
        altered(
            "a request whose method is a number",
            "method",
            Some(json!(42)),
            no_method,
        ),
        altered(
            "a request of JSON-RPC 1.0",
            "jsonrpc",
            Some(json!("1.0")),
            &[INVALID_REQUEST, INVALID_PARAMS],
        ),
        altered(
            "a request whose params are a string",
            "params",
            Some(json!("x")),
            &[],
        ),
        altered(
            "a request whose id is an object",
            "id",
            Some(json!({"a": 1})),
            &[],
        ),
    ];
    if !p.is_modern() {
        let response = br#"{"jsonrpc":"2.0","id":"unasked","result":{}}"#;
        cases.push(raw("a response to no request", response, &[]));
    }
    cases
}

pub(super) async fn probe(p: &mut Prober<'_>) {
    // Until a request other than server/discover has come, rmcp exits on whatever is no request.
    if p.is_modern() && p.plain_method() == p.session.fence_method() {
        let list = p.session.envelope("tools/list", Value::Null);
        if p.send(list, Intent::Optional).await.is_none() {
            // It hangs or dies without our help, and no line would be to blame.
            return p.session.kill().await;
        }
    }
    let mut deaths = 0;
    // Made anew for each line, since a relaunched server's ids start again.
    for index in 0..cases(p).len() {
        let Case {
            what,
            mut line,
            codes,
            request,
        } = cases(p).swap_remove(index);
        line.push(b'\n');
        let mut feed = p.session.messages();
        let _expected = request
            .as_ref()
            .map(|request| p.session.expect(request, Intent::Improper));
        let sent = format!("sent: {}", String::from_utf8_lossy(&line));
        let blame = FATAL
            .finding(format!("the server did not survive {what}"))
            .cause(what);
        if !p.survives(blame, |session| session.write_raw(&line)).await {
            deaths += 1;
            // The remaining lines would only say the same again.
            if deaths == 2 {
                return;
            }
        } else if !codes.is_empty() {
            let own_id = request.as_ref().map(|request| &request["id"]);
            let is_answer = |message: &&Value| match own_id {
                Some(id) if message["id"] == *id => true,
                _ => message["id"].is_null() && message.get("error").is_some(),
            };
            let received = drain(&mut feed);
            p.report(misanswered(
                what,
                codes,
                received.iter().find(is_answer),
                &sent,
            ));
        }
    }
    without_id(p).await;
}

/// Without its id, even a method that the server knows is a notification.
async fn without_id(p: &mut Prober<'_>) {
    let mut request = p.session.envelope(p.plain_method(), json!({}));
    request
        .as_object_mut()
        .and_then(|members| members.remove("id"));
    let (line, mut feed) = (format!("{request}\n"), p.session.messages());
    let what = "a request without an id";
    let blame = FATAL
        .finding(format!("the server did not survive {what}"))
        .cause(what);
    p.survives(blame, |session| session.write_raw(line.as_bytes()))
        .await;
    let is_answer = |message: &&Value| message["id"].is_null() && message.get("result").is_some();
    if let Some(answer) = drain(&mut feed).iter().find(is_answer) {
        let finding = MISANSWERED.finding(format!("{what}, which is a notification, was answered"));
        p.report(finding.cause(what).evidence(format!(
            "sent: {line}received: {}",
            clip(&answer.to_string(), 200)
        )));
    }
}

fn misanswered(what: &str, codes: &[i64], answer: Option<&Value>, sent: &str) -> Option<Finding> {
    let finding = |outcome: &str| {
        MISANSWERED.finding(format!("{what} got {outcome}, not error {}", codes[0]))
    };
    let Some(answer) = answer else {
        return Some(
            finding("no answer")
                .cause("silence")
                .evidence(sent)
                .severity(Severity::Note),
        );
    };
    let (outcome, severity) = match answer["error"]["code"].as_i64() {
        Some(code) if codes.contains(&code) => return None,
        Some(code) => (format!("error {code}"), Severity::Warning),
        None => (
            answer.get("result").map(|_| "a result".to_owned())?,
            Severity::Note,
        ),
    };
    Some(
        finding(&outcome)
            .severity(severity)
            .cause(what)
            .evidence(format!("{sent}received: {answer}")),
    )
}
