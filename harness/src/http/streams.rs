//! Following SSE streams: a request's own to its response, and the one that GET opens.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::Method;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::connection::{Connection, Post};
use super::failures;
use super::ledger::Stream;
use crate::finding::Severity;
use crate::lock;
use crate::protocol::Revision;
use crate::registry::rule;
use crate::transport::http::{Failure, Request, Response, headers};

/// How long we read on after the response, for the end that lets us use the connection again.
const LINGER: Duration = Duration::from_millis(100);
/// How long the first request waits for the GET stream, whose head an idle server may hold back.
const LISTEN_WAIT: Duration = Duration::from_millis(500);
const MIN_RETRY: Duration = Duration::from_millis(50);
const MAX_RETRY: Duration = Duration::from_secs(5);

rule!(ENDED_EARLY = "http/stream-ended-early", Error, ["http/sse-includes-response", "http/sse-no-early-close"],
    what: "A request's stream ends before its response.",
    why: "Unless the stream can be resumed, the client waits until it times out.",
    fix: "keep the stream open until the response and the blank line after it are written");
rule!(NO_RETRY = "http/closed-without-retry", Note, ["http/sse-retry-before-close"],
    what: "A stream is closed for the client to resume, without a retry field.",
    why: "Each client then picks a delay of its own before it asks for the response.",
    fix: "send `retry: MILLISECONDS` before closing");
rule!(BUFFERED = "http/stream-may-be-buffered", Note, ["http/sse-no-buffering-header"],
    what: "An SSE answer lacks X-Accel-Buffering: no.",
    why: "Behind nginx, progress and change notifications are held back in a buffer.",
    fix: "set X-Accel-Buffering: no on SSE answers");

impl Connection {
    pub(super) async fn follow(
        self: &Arc<Self>,
        post: &Arc<Post>,
        request: &Request,
        response: &mut Response,
    ) -> Result<(), Failure> {
        self.check_head(post, response);
        let mut stream = Stream::of(Some(post), response);
        loop {
            let event = response.next().await;
            if let Ok(Some(event)) = event {
                if event.name == "endpoint" {
                    return self.misdirected(post, request).await;
                }
                self.receive_event(&mut stream, event);
                if self.is_answered(post) {
                    let _ = timeout(LINGER, self.drain(&mut stream, response)).await;
                    return Ok(());
                }
            } else if self.is_answered(post) {
                return Ok(());
            } else if matches!(event, Ok(_) | Err(Failure::Broken(_)))
                && let Some(resumed) = self.resume(post, &mut stream).await
            {
                *response = resumed;
            } else {
                event?;
                self.ended_early(post, &stream, response);
                return Ok(());
            }
        }
    }

    fn check_head(&self, post: &Post, response: &Response) {
        // A proxy consumes the header, so only a direct connection shows its absence.
        let is_direct = self.site.client.is_local && self.site.is_modern.load(Ordering::Relaxed);
        if post.modern && is_direct && !response.headers.contains_key("x-accel-buffering") {
            let finding = BUFFERED.finding("an SSE answer has no X-Accel-Buffering header");
            self.report(finding, Some(post));
        }
    }

    pub(super) async fn drain(
        &self,
        stream: &mut Stream<'_>,
        response: &mut Response,
    ) -> Result<(), Failure> {
        while let Some(event) = response.next().await? {
            self.receive_event(stream, event);
        }
        Ok(())
    }

    async fn resume(&self, post: &Post, stream: &mut Stream<'_>) -> Option<Response> {
        if post.modern || stream.last_event.is_none() || stream.had_unusable_answer {
            return None;
        }
        let resumed = self.reopen(stream).await?;
        if self
            .agreed()
            .is_some_and(|agreed| agreed < Revision::V2025_11_25)
        {
            let message = "a stream was closed before its response, which clients of this revision do not expect";
            let finding = ENDED_EARLY.finding(message).severity(Severity::Warning);
            self.report(finding, Some(post));
        } else if stream.retry.is_none() {
            let finding = NO_RETRY.finding("a stream was closed early without a retry field");
            self.report(finding, Some(post));
        }
        Some(resumed)
    }

    /// Waits as long as the stream asked, and goes on from its last event.
    async fn reopen(&self, stream: &mut Stream<'_>) -> Option<Response> {
        let pause = stream.retry.unwrap_or(stream.backoff);
        stream.backoff = (2 * stream.backoff).clamp(2 * MIN_RETRY, MAX_RETRY);
        sleep(pause.clamp(MIN_RETRY, MAX_RETRY)).await;
        stream.is_resumed = stream.last_event.is_some();
        self.get(stream.last_event.as_deref()).await
    }

    async fn get(&self, last_event: Option<&str>) -> Option<Response> {
        let mut request = Request::new(Method::GET, lock(&self.session).clone());
        if let Some(id) = last_event {
            request = request.with(headers::LAST_EVENT, id);
        }
        let response = self.site.send(&request, &|_| {}).await.ok()?;
        (response.status.is_success() && response.is_stream()).then_some(response)
    }

    fn ended_early(&self, post: &Post, stream: &Stream, response: &Response) {
        let message = if response.unfinished() > 0 {
            "the stream ended inside an event, before the blank line that makes clients read it"
        } else if stream.last_event.is_some() && !post.modern {
            "the stream ended before the response, and could not be resumed"
        } else {
            "the stream ended before the response"
        };
        // A server may end a subscription whenever it likes.
        if stream.had_unusable_answer || post.method() == "subscriptions/listen" {
            self.undelivered(post, message);
        } else {
            self.spoil(post, ENDED_EARLY.finding(message));
        }
    }

    /// Opens the stream for what the server sends unasked. The probes judge a refusal.
    pub(super) async fn listen(self: &Arc<Self>) {
        if self.old_endpoint.get().is_some() {
            return;
        }
        let (opened, opening) = oneshot::channel();
        self.spawn(Arc::clone(self).keep_listening(opened));
        if !self.site.holds_back_get.load(Ordering::Relaxed) {
            self.postpone(LISTEN_WAIT);
            let is_late = timeout(LISTEN_WAIT, opening).await.is_err();
            self.site.holds_back_get.store(is_late, Ordering::Relaxed);
        }
    }

    async fn keep_listening(self: Arc<Self>, opened: oneshot::Sender<()>) {
        let Some(mut response) = self.get(None).await else {
            return;
        };
        self.site.holds_back_get.store(false, Ordering::Relaxed);
        drop(opened);
        let mut stream = Stream::of(None, &response);
        loop {
            if let Err(failure @ (Failure::TooLarge | Failure::Filler | Failure::Compressed(_))) =
                self.drain(&mut stream, &mut response).await
            {
                let finding = failures::finding(&failure, &Arc::default());
                return self.inbox.findings().extend(finding);
            }

            match self.reopen(&mut stream).await {
                Some(reopened) => response = reopened,
                None => return,
            }
        }
    }
}
