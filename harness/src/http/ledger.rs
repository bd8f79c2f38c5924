//! Which message may come on which stream, and that nothing comes twice.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::connection::{Connection, Post};
use super::{refusals, shown_body};
use crate::finding::{Finding, Severity};
use crate::lock;
use crate::protocol::{Id, meta};
use crate::registry::rule;
use crate::transport::http::{Event, Response};

/// Entries kept. A server that repeats itself does so long before.
const MEMORY: usize = 10_000;

rule!(WRONG_STREAM = "http/wrong-stream", Error,
    ["http/get-no-responses", "http/sse-related", "http/sse-related-legacy", "http/get-unrelated"],
    what: "A response or a notification comes on a stream that it does not belong to.",
    why: "Clients wait for a response on its own stream, and gateways route by stream. Often all requests share one transport object.",
    fix: "send a request's progress and response on the stream of its own POST");
rule!(BROADCAST = "http/broadcast", Error, ["http/no-broadcast"],
    what: "One message is sent on several streams.",
    why: "Clients act on each copy, so a user is asked twice.",
    fix: "pick one stream for each message");
rule!(REPEATED_ID = "http/repeated-event-id", Warning, ["http/event-id-unique"],
    what: "Two SSE events of one session have the same id.",
    why: "A client that resumes from that id may get the wrong stream, or miss messages.",
    fix: "build event ids from the stream's id and a counter, or send none");
rule!(WRONG_EVENT_TYPE = "http/wrong-event-type", Error, ["httpsse/message-events"],
    what: "A JSON-RPC message comes in an SSE event whose type is not `message`.",
    why: "Clients skip events of other types, so the message is lost.",
    fix: "write `event: message`, or no event line");

/// On which stream each event id, server request and progress step was first seen.
#[derive(Default)]
pub(super) struct Ledger(HashMap<u64, u64>);

impl Ledger {
    fn earlier(&mut self, item: impl Hash, stream: u64) -> Option<u64> {
        if self.0.len() == MEMORY {
            self.0.clear();
        }
        self.0.insert(self.0.hasher().hash_one(item), stream)
    }
}

/// What is known of the body being read.
pub(super) struct Stream<'a> {
    /// `None` for a stream that GET opened.
    pub(super) post: Option<&'a Post>,
    number: u64,
    status: StatusCode,
    pub(super) last_event: Option<String>,
    pub(super) retry: Option<Duration>,
    /// The next pause before resuming, if the stream names none.
    pub(super) backoff: Duration,
    pub(super) is_resumed: bool,
    /// It had something unreadable or with a strange id, which the judge reports.
    pub(super) had_unusable_answer: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn of(post: Option<&'a Post>, response: &Response) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            post,
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            status: response.status,
            last_event: None,
            retry: None,
            backoff: Duration::ZERO,
            is_resumed: false,
            had_unusable_answer: false,
        }
    }
}

/// A message without its result, which may be large and is the judge's to read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    id: Value,
    method: Option<String>,
    params: Value,
    error: Value,
}

impl Connection {
    pub(super) fn receive_event(&self, stream: &mut Stream, event: Event) {
        let is_legacy = stream.post.is_none_or(|post| !post.modern);
        if let Some(id) = &event.id {
            let is_checked = is_legacy && !stream.is_resumed && self.has_session();
            let earlier = || lock(&self.ledger).earlier(("event", id), stream.number);
            if is_checked && !id.is_empty() && earlier().is_some() {
                let finding = REPEATED_ID.finding("an SSE event id was used twice in one session");
                // The Rust SDK primes two streams with the id 0, and that loses no message.
                let severity = if event.is_message() {
                    Severity::Warning
                } else {
                    Severity::Note
                };
                self.report(
                    finding.severity(severity).evidence(format!("id: {id}")),
                    stream.post,
                );
            }
            stream.last_event = Some(id.clone()).filter(|id| !id.is_empty());
        }
        stream.retry = event.retry.or(stream.retry);
        if !event.is_message() {
            let parsed: Value = serde_json::from_slice(&event.data).unwrap_or_default();
            // Keep-alives may be of any type and content.
            if parsed["jsonrpc"].is_null() || parsed["id"].is_null() {
                return;
            }
            let message = format!("a message came in an event of type {:?}", event.name);
            self.report(WRONG_EVENT_TYPE.finding(message), stream.post);
        }
        self.receive(stream, &event.data);
    }

    /// Hands one JSON text to the session.
    pub(super) fn receive(&self, stream: &mut Stream, text: &[u8]) {
        let outlines: Result<Vec<Outline>, _> = match text.trim_ascii_start().first() {
            Some(b'[') => serde_json::from_slice(text),
            _ => serde_json::from_slice(text).map(|outline| vec![outline]),
        };
        stream.had_unusable_answer |= outlines.is_err();
        for outline in outlines.unwrap_or_default() {
            let finding = match &outline.method {
                Some(method) => self.check_origination(stream, method, &outline),
                None => self.check_response(stream, &outline, text),
            };
            if let Some(finding) = finding {
                let is_copy = finding.rule == BROADCAST.id;
                self.report(finding.evidence(shown_body(text)), stream.post);
                if is_copy {
                    return;
                }
            }
        }
        self.inbox.payload(text);
    }

    fn check_response(
        &self,
        stream: &mut Stream,
        outline: &Outline,
        text: &[u8],
    ) -> Option<Finding> {
        let answered = Id::of(&outline.id).and_then(|id| lock(&self.awaited).remove(&id));
        let Some(answered) = answered else {
            stream.had_unusable_answer = true;
            return None;
        };
        self.learn(&answered, text);
        let place = match stream.post {
            Some(post) if post.ids == answered.ids => {
                let is_bound = post.modern && self.site.is_modern.load(Ordering::Relaxed);
                let error = outline.error["code"].as_i64().filter(|_| is_bound)?;
                return refusals::wrong_status(
                    error,
                    stream.status,
                    refusals::modern_status(error)?,
                );
            }
            Some(_) => "the stream of another request",
            None if stream.is_resumed || self.old_endpoint.get().is_some() => return None,
            None => "the GET stream",
        };
        let finding = WRONG_STREAM.finding(format!("a response came on {place}"));
        Some(finding.cause("response"))
    }

    /// Judges a request or a notification of the server's.
    fn check_origination(
        &self,
        stream: &Stream,
        method: &str,
        outline: &Outline,
    ) -> Option<Finding> {
        let token = &outline.params["progressToken"];
        let is_progress = method == "notifications/progress";
        let identity = match Id::of(&outline.id) {
            Some(id) => Some(format!("{id:?}")),
            None => is_progress.then(|| format!("{token} {}", outline.params["progress"])),
        };
        if let Some(identity) = identity.filter(|_| !stream.is_resumed && self.has_session()) {
            let earlier = lock(&self.ledger).earlier((method, identity), stream.number);
            if earlier.is_some_and(|earlier| earlier != stream.number) {
                return Some(BROADCAST.finding(format!("one {method} came on two streams")));
            }
        }
        let owns = |post: &Post| post.message["params"]["_meta"]["progressToken"] == *token;
        let is_astray = is_progress
            && self.old_endpoint.get().is_none()
            && !stream.post.is_some_and(owns)
            && lock(&self.awaited).values().any(|post| owns(post));
        let subscription = Id::of(&outline.params["_meta"][meta::SUBSCRIPTION_ID]);
        let subscription = subscription.filter(|id| lock(&self.awaited).contains_key(id));
        let (message, severity) = match stream.post {
            Some(post) if subscription.is_some_and(|id| !post.ids.contains(&id)) => (
                "a subscription's notification came on the stream of another request",
                Severity::Warning,
            ),
            Some(_) if is_astray => (
                "progress came on the stream of another request",
                Severity::Warning,
            ),
            // A server that answers in plain JSON has no other stream for it.
            None if is_astray => (
                "a request's progress came on the GET stream",
                Severity::Note,
            ),
            _ => return None,
        };
        Some(
            WRONG_STREAM
                .finding(message)
                .cause(method)
                .severity(severity),
        )
    }

    /// Without a session, a server cannot tell that two streams are one client's.
    fn has_session(&self) -> bool {
        lock(&self.session).contains_key(crate::transport::http::headers::SESSION)
    }
}
