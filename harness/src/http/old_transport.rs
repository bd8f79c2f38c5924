//! The deprecated HTTP+SSE transport: one long GET for the server's messages, and POSTs for ours.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use reqwest::Method;
use reqwest::header::HeaderMap;
use serde_json::Value;
use url::Url;

use super::connection::{Connection, Post};
use super::ledger::Stream;
use super::shown_body;
use super::{failures, refusals};
use crate::finding::Finding;
use crate::lock;

use crate::registry::rule;
use crate::transport::http::{Failure, Request, Response};

rule!(DEPRECATED = "httpsse/deprecated", Note, [],
    what: "The server speaks HTTP+SSE.",
    why: "Streamable HTTP replaced it in 2025-03-26, and some clients no longer fall back to it.",
    fix: "serve Streamable HTTP as well");
rule!(BAD_ENDPOINT = "httpsse/bad-endpoint-event", Error, ["httpsse/endpoint-event"],
    what: "The stream does not open with an endpoint event that holds a URI on the server's origin.",
    why: "Clients have nowhere to send their messages. The official ones refuse another origin.",
    fix: "begin with `event: endpoint` and a bare path as its data, such as /messages?session=ID");
rule!(BAD_POST = "httpsse/broken-post-endpoint", Error, ["httpsse/two-endpoints"],
    what: "The POST endpoint refuses a valid message, or answers it in the body.",
    why: "Clients must send there, and read responses only from the stream.",
    fix: "accept each POST with 202, and write the response to the session's stream");

pub(super) fn refusal(message: &str) -> Finding {
    BAD_POST.finding(message)
}

impl Connection {
    /// Sends a refused `initialize` again by the old transport. False if there is none.
    pub(super) async fn fall_back(
        self: &Arc<Self>,
        post: &Arc<Post>,
        refused: &Request,
    ) -> Result<bool, Failure> {
        if self.site.is_modern.load(Ordering::Relaxed) || !lock(&self.session).is_empty() {
            return Ok(false);
        }
        let get = Request::new(Method::GET, HeaderMap::new());
        let waiting = |pause| self.postpone(pause);
        let mut response = self.site.send(&get, &waiting).await?;
        if response.status == 401 {
            return Box::pin(self.refused(post, &get, &mut response))
                .await
                .map(|()| true);
        }
        if !response.status.is_success() || !response.is_stream() {
            return Ok(false);
        }
        let endpoint = match self.read_endpoint(&mut response).await {
            Ok(endpoint) => endpoint,
            Err(finding) => {
                let why = finding.message.clone();
                self.report(finding, None);
                self.undelivered(post, &why);
                return Ok(true);
            }
        };
        self.site.is_old.store(true, Ordering::Relaxed);
        self.report(
            DEPRECATED.finding("the server speaks the old HTTP+SSE transport"),
            None,
        );
        self.old_endpoint.get_or_init(|| endpoint);
        self.spawn(Arc::clone(self).read_old_stream(response));
        let request = self.request(post, refused.body.clone());
        let mut response = self.site.send(&request, &waiting).await?;
        if response.status.is_success() {
            self.accepted_by_old_endpoint(post, &mut response).await;
        } else {
            Box::pin(self.refused(post, &request, &mut response)).await?;
        }
        Ok(true)
    }

    /// Some servers open the old stream for any method, and so also for our POST.
    pub(super) async fn misdirected(
        self: &Arc<Self>,
        post: &Arc<Post>,
        request: &Request,
    ) -> Result<(), Failure> {
        if post.method() != "initialize" || !self.fall_back(post, request).await? {
            self.refuse(post, &refusals::error("an endpoint event"));
        }
        Ok(())
    }

    async fn read_endpoint(&self, response: &mut Response) -> Result<Url, Finding> {
        let announcement = async {
            while let Ok(Some(event)) = response.next().await {
                if event.name == "endpoint" {
                    return Some(event.data);
                }
            }
            None
        };
        let limit = self.run.settings.timeout;
        self.postpone(limit);
        let Ok(Some(data)) = tokio::time::timeout(limit, announcement).await else {
            let message = "POST is refused, and the stream that GET opens has no endpoint event";
            return Err(BAD_ENDPOINT.finding(message));
        };
        let text = String::from_utf8_lossy(&data);
        let base = &self.site.client.url;
        let problem = match base.join(&text) {
            Ok(_) if text.starts_with(['"', '{']) => "JSON instead of a bare URI",
            Ok(url) if url.origin() == base.origin() => return Ok(url),
            Ok(_) => "a URI on another origin",
            Err(_) => "no URI",
        };
        let finding = BAD_ENDPOINT.finding(format!("the endpoint event holds {problem}"));
        Err(finding.evidence(shown_body(&data)))
    }

    pub(super) async fn accepted_by_old_endpoint(&self, post: &Post, response: &mut Response) {
        let body = response.first_data().await;
        let parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let is_answer = parsed["id"] == post.message["id"] && parsed["result"].is_object();
        if !is_answer || post.ids.is_empty() {
            return;
        }
        // A copy in the body is harmless, so the stream gets its time.
        tokio::time::sleep(self.run.settings.timeout / 2).await;
        if !self.is_answered(post) {
            let message = "a response came in the body of the POST, and not on the stream";
            self.spoil(post, BAD_POST.finding(message).evidence(shown_body(&body)));
        }
    }

    /// The session lives as long as this stream.
    async fn read_old_stream(self: Arc<Self>, mut response: Response) {
        let mut stream = Stream::of(None, &response);
        let outcome = self.drain(&mut stream, &mut response).await;
        let failure = outcome.err();
        let failure = failure.unwrap_or(Failure::Broken("the server ended the stream".to_owned()));
        let waiting: Vec<_> = lock(&self.awaited).values().cloned().collect();
        let request = waiting.first().map(|post| Arc::clone(&post.message));
        let request = request.unwrap_or_default();
        if self
            .ends_with(&failure, waiting.first().map(Arc::as_ref))
            .await
        {
            return;
        }
        if waiting.iter().all(|post| post.is_proper()) {
            self.inbox
                .findings()
                .extend(failures::finding(&failure, &request));
        }
        self.inbox.closed(failure.to_string());
    }
}
