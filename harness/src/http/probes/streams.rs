//! How streams begin, end and resume.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::prober::Prober;
use crate::protocol::Revision;
use crate::registry::rule;
use crate::transport::http::{Request, headers};

/// Only a server that keeps quiet makes us wait this long.
const GRACE: Duration = Duration::from_millis(500);

rule!(LEFT_OPEN = "http/stream-left-open", Warning, ["http/sse-ends-after-response"],
    what: "A request's stream stays open after its response.",
    why: "Each request then holds a connection, and clients that read to the end never return.",
    fix: "end the HTTP response after writing the JSON-RPC response");
rule!(BAD_GET = "http/get-neither-stream-nor-405", Warning, ["http/get-sse-or-405", "http/single-endpoint-legacy"],
    what: "GET on the endpoint neither opens an SSE stream nor gets status 405.",
    why: "Clients send it after the handshake. On any other answer they report an error, or retry again and again.",
    fix: "answer GET with 405 if you have nothing to send unasked");
rule!(WRONG_REPLAY = "http/replay-of-other-stream", Error, ["http/replay-same-stream"],
    what: "Resuming one stream replays the messages of another.",
    why: "The client gets responses twice, or those of somebody else.",
    fix: "store each event with its stream, and replay only the stream that Last-Event-ID belongs to");
rule!(NOT_PRIMED = "http/stream-not-primed", Note, ["http/sse-priming-event"],
    what: "A stream whose events have ids does not open with an id and empty data.",
    why: "If the connection drops during a slow call, the client has no id to resume from.",
    fix: "begin each stream with an event that has an id and an empty data field");

pub(super) async fn ending(prober: &Prober<'_>) {
    let answer = prober.ask(prober.ordinary()).await;
    let Some(mut answer) = answer.filter(|answer| answer.response.is_stream()) else {
        return;
    };
    let first = answer.first_event.take().unwrap_or_default();
    if prober.revision == Revision::V2025_11_25 && first.id.is_some() && first.is_message() {
        prober.report(NOT_PRIMED.finding("a resumable stream has no priming event"));
    }
    let end = async { while let Ok(Some(_)) = answer.response.next().await {} };
    if prober.within(GRACE, end).await.is_none() {
        prober.report(LEFT_OPEN.finding("a stream was still open well after its response"));
    }
}

pub(super) async fn legacy(prober: &Prober<'_>) {
    replay(prober).await;
    let answer = prober.within(GRACE, prober.ask(get(prober))).await;
    // 409 says that the stream of the probe before has not been seen to close yet.
    if let Some(answer) = answer.flatten()
        && !(answer.response.is_stream() && answer.is_served())
        && !matches!(answer.status(), 405 | 409)
    {
        prober.report(answer.finding(&BAD_GET, "GET with `Accept: text/event-stream`"));
    }
}

fn get(prober: &Prober<'_>) -> Request {
    Request::new(Method::GET, prober.session.clone())
}

/// Resumes the first of two finished streams, which must not bring back the second's response.
async fn replay(prober: &Prober<'_>) {
    let first = prober.ask(prober.ordinary()).await;
    let Some(event) = first.and_then(|answer| answer.first_event?.id) else {
        return;
    };
    let other = prober.ordinary_message();
    prober.ask(prober.request(&other)).await;
    let resumed = prober.head(get(prober).with(headers::LAST_EVENT, event));
    let resumed = prober.within(GRACE, resumed).await.flatten();
    let Some(mut resumed) = resumed.filter(|response| response.is_stream()) else {
        return;
    };
    let stray = async {
        while let Ok(Some(event)) = resumed.next().await {
            let message: Value = serde_json::from_slice(&event.data).unwrap_or_default();
            if message["id"] == other["id"] && message["method"].is_null() {
                return Some(message);
            }
        }
        None
    };
    if let Some(stray) = prober.within(Duration::ZERO, stray).await.flatten() {
        let message = "resuming a request's stream replayed the response to a later request";
        prober.report(WRONG_REPLAY.finding(message).evidence(stray.to_string()));
    }
}
