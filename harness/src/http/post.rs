//! One POST from start to end, and what an accepted one must be answered with.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::connection::{Connection, Post};
use super::ledger::{Ledger, Stream};
use super::{failures, shown_body};
use crate::finding::Severity;
use crate::lock;

use crate::registry::rule;
use crate::transport::http::{Failure, JSON, Request, Response, headers};

/// Servers hang up on a body that they find too large, and none draws the line below this.
const LARGE_BODY: usize = 64 << 10;

rule!(WRONG_CONTENT_TYPE = "http/wrong-content-type", Error, ["http/request-content-type"],
    what: "A request is answered as neither application/json nor text/event-stream.",
    why: "Clients choose their parser by the content type, and fail on any other.",
    fix: "set Content-Type: application/json, or text/event-stream for a stream");
rule!(NO_ANSWER = "http/no-answer-in-body", Error, ["http/request-content-type"],
    what: "A request is accepted, but the body holds no response to it.",
    why: "Clients look for the response in the body of the POST, and wait until they time out.",
    fix: "answer a request with 200 and its response; 202 is for notifications");
rule!(NOT_202 = "http/notification-not-202", Warning, ["http/notification-202"],
    what: "An accepted notification does not get status 202 and an empty body.",
    why: "Some clients parse the body of any other success status, and fail the handshake.",
    fix: "answer notifications and responses with 202 and no body");
rule!(QUIET_REFUSAL = "http/refusal-with-success-status", Warning, ["http/notification-refused-status"],
    what: "A notification gets an error in the body, but a success status.",
    why: "Clients go by the status, so they believe that the notification was accepted.",
    fix: "accept the notification with 202, or refuse it with a 4xx status");
rule!(BAD_SESSION_ID = "http/bad-session-id", Warning, ["http/session-id-ascii"],
    what: "The session id is empty, or has characters other than visible ASCII.",
    why: "Clients and proxies trim, re-encode or refuse such a header, and lose the session.",
    fix: "use a random UUID as the session id");

impl Connection {
    pub(super) async fn deliver(self: Arc<Self>, post: Arc<Post>, body: Vec<u8>) {
        let request = self.request(&post, body);
        let (mut response, began) = (None, Instant::now());
        let outcome = tokio::select! {
            outcome = self.exchange(&post, &request, &mut response) => outcome,
            () = self.stopped(&post) => return self.left_unanswered(&post, response, began),
        };
        match outcome {
            Ok(()) if post.method() == "notifications/initialized" => self.listen().await,
            Ok(()) => {}
            Err(failure) => self.failed(&post, &request, response, failure).await,
        }
    }

    /// A legacy request must reach the server before its cancellation does, and its answer may
    /// still come, so that one is not dropped at once.
    async fn stopped(&self, post: &Post) {
        post.stop.notified().await;
        if !post.modern && post.cancelled.load(std::sync::atomic::Ordering::Relaxed) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Leaves the response in `slot` while reading it, for whoever interrupts.
    async fn exchange(
        self: &Arc<Self>,
        post: &Arc<Post>,
        request: &Request,
        slot: &mut Option<Response>,
    ) -> Result<(), Failure> {
        let client = &self.site.client;

        let waiting = |pause| match post.ids.is_empty() {
            true => self.postpone(pause),
            false => post
                .ids
                .iter()
                .for_each(|id| self.inbox.postpone(id, pause)),
        };
        let _turn = match post.ids.is_empty() || post.method() == "subscriptions/listen" {
            true => None,
            false => client.turn(&waiting).await,
        };
        let response = slot.insert(self.site.send(request, &waiting).await?);
        if !response.status.is_success() {
            return self.refused(post, request, response).await;
        }
        if request.url.is_some() {
            self.accepted_by_old_endpoint(post, response).await;
            return Ok(());
        }
        if post.method() == "initialize" {
            self.adopt_session(post, &response.headers).await;
        }
        if post.ids.is_empty() {
            self.acknowledged(post, response).await;
            Ok(())
        } else if response.is_stream() {
            self.follow(post, request, response).await
        } else {
            self.read_whole(post, response).await
        }
    }

    async fn adopt_session(&self, post: &Post, fields: &HeaderMap) {
        let Some(id) = fields.get(headers::SESSION) else {
            return;
        };
        if id.is_empty() || !id.as_bytes().iter().all(u8::is_ascii_graphic) {
            let finding = BAD_SESSION_ID.finding("the session id is not made of visible ASCII");
            let evidence = format!("Mcp-Session-Id: {}", id.as_bytes().escape_ascii());
            self.report(finding.evidence(evidence), Some(post));
        }
        let earlier = lock(&self.session).clone();
        lock(&self.session).insert(headers::SESSION, id.clone());
        // A second `initialize` may have begun another session.
        if earlier
            .get(headers::SESSION)
            .is_some_and(|earlier| earlier != id)
        {
            *lock(&self.ledger) = Ledger::default();
            self.delete(earlier).await;
        }
    }

    async fn acknowledged(&self, post: &Post, response: &mut Response) {
        let body = match response.is_stream() {
            true => Vec::new(),
            false => response.first_data().await,
        };
        let status = response.describe();
        let parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let finding = if parsed["error"].is_object() {
            QUIET_REFUSAL.finding(format!("a notification got an error with status {status}"))
        } else if response.status != StatusCode::ACCEPTED {
            NOT_202.finding(format!("a notification got status {status}, not 202"))
        } else if !body.is_empty() {
            // No client reads it, and Express and others put the status text there.
            let finding = NOT_202.finding("the 202 for a notification has a body");
            finding.severity(Severity::Note)
        } else {
            return;
        };
        if post.is_proper() {
            self.report(finding.evidence(shown_body(&body)), Some(post));
        }
    }

    async fn read_whole(&self, post: &Post, response: &mut Response) -> Result<(), Failure> {
        let body = response.next().await?.unwrap_or_default().data;
        let status = response.describe();
        let blank = body.trim_ascii().is_empty() || response.status == StatusCode::ACCEPTED;
        if response.media_type != JSON && !blank {
            let finding = WRONG_CONTENT_TYPE
                .finding(match response.media_type.as_str() {
                    "" => "a request was answered without a content type".to_owned(),
                    other => format!("a request was answered as {other}"),
                })
                .evidence(shown_body(&body));
            if !body.trim_ascii().starts_with(b"{") {
                self.spoil(post, finding);
                return Ok(());
            }
            self.report(finding, Some(post));
        }
        let mut stream = Stream::of(Some(post), response);
        // Clients do not read the body of a 202.
        if !blank {
            self.receive(&mut stream, &body);
        }
        let message = format!("a request got status {status}, and no response in the body");
        if stream.had_unusable_answer {
            self.undelivered(post, &message);
        } else if !self.is_answered(post) {
            self.spoil(post, NO_ANSWER.finding(message).evidence(shown_body(&body)));
        }
        Ok(())
    }

    /// The session reports the timeout. Half a message says why it happened.
    fn left_unanswered(&self, post: &Post, response: Option<Response>, began: Instant) {
        self.settle(post);
        // A call that is cancelled early may well be in the middle of a message.
        let had_time = began.elapsed() > self.run.settings.timeout / 2;
        let Some(response) = response.filter(|response| had_time && response.unfinished() > 0)
        else {
            return;
        };
        let message = match response.is_stream() {
            true => "an SSE event was begun, and the blank line that ends it never came",
            false => "the body of an answer was begun and never finished",
        };
        self.report(failures::ENDLESS.finding(message), Some(post));
    }

    async fn failed(
        &self,
        post: &Post,
        request: &Request,
        response: Option<Response>,
        failure: Failure,
    ) {
        let why = failure.to_string();
        let is_broken = matches!(failure, Failure::Broken(_));
        if self.ends_with(&failure, Some(post)).await {
            return;
        }
        if is_broken && response.is_none() && request.body.len() > LARGE_BODY {
            self.refuse(post, &super::refusals::error(&why));
        } else if matches!(failure, Failure::TimedOut) {
            let finding = NOT_202.finding("the POST of a notification was never answered");
            self.spoil(post, finding);
        } else if let Some(finding) = failures::finding(&failure, &post.message) {
            if !is_broken {
                self.report(finding, Some(post));
                return self.undelivered(post, &why);
            }
            self.spoil(post, finding);
        }
    }
}
