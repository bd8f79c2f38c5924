//! Error statuses: which are the server's right, which its fault, and which our lack of access.

use std::sync::Arc;

use reqwest::StatusCode;
use reqwest::header::WWW_AUTHENTICATE;
use serde_json::{Value, json};

use super::connection::{Connection, Post};
use super::ledger::Stream;
use super::shown_body;
use crate::finding::{Finding, Severity};
use crate::lock;
use crate::protocol::{self, Id, Revision, code};
use crate::registry::rule;
use crate::transport::http::{Challenge, Failure, Request, Response, headers};

rule!(SERVER_ERROR = "http/server-error", Error, [],
    what: "A message gets a 5xx status instead of a JSON-RPC answer.",
    why: "Clients raise a transport error, so the model never learns what went wrong, and some drop the session.",
    fix: "catch the exception, and answer 200 with a JSON-RPC error or an isError result");
rule!(REFUSED = "http/message-refused", Error, ["http/single-endpoint", "http/single-endpoint-legacy"],
    what: "A valid message gets an HTTP error status without a JSON-RPC error.",
    why: "Every message goes to the one endpoint, and clients treat such a refusal as a broken connection.",
    fix: "accept every POST at this URL, and refuse a request with a JSON-RPC error");
rule!(SESSION_LOST = "http/session-lost", Error, [],
    what: "The server does not know the session id that it gave out moments ago.",
    why: "Clients lose their state and must start again. Often each request gets a new transport, or reaches another worker.",
    fix: "keep each session's transport by its id, in a store that all workers share, or give out no session ids");
rule!(WRONG_STATUS = "http/wrong-status", Error,
    ["http/unsupported-version-400", "http/unknown-method-404", "meta/required-fields-400", "capability/missing-client-400"],
    what: "A JSON-RPC response comes with the wrong HTTP status.",
    why: "Clients drop a result that has an error status. From 2026-07-28, clients and gateways also go by the status of some errors.",
    fix: "send results with 200; from 2026-07-28, send -32601 with 404, and -32020 to -32022 and a missing _meta field with 400");
rule!(SCOPE_STATUS = "auth/scope-wrong-status", Warning, ["auth/insufficient-scope-403"],
    what: "A token with too few rights gets a status other than 403.",
    why: "Clients take 401 for an expired token and fetch the same one again. Only 403 makes them ask for more.",
    fix: "answer insufficient_scope with status 403");
rule!(SCOPE_CHALLENGE = "auth/scope-not-named", Note, ["auth/insufficient-scope-challenge"],
    what: "A refusal for lack of scope does not name the scopes that are needed, or the metadata.",
    why: "Clients cannot ask the user for the right permission.",
    fix: "send WWW-Authenticate: Bearer error=\"insufficient_scope\", scope=\"...\", resource_metadata=\"...\"");

rule!(pub(super) ONE_SESSION = "http/second-session-refused", Error, [],
    what: "The server refuses `initialize` once it has had a session.",
    why: "A second client cannot connect, and often not even the first one after a restart.",
    fix: "make a new transport for each initialize, and keep them by session id");

/// What a driver gets in place of a JSON-RPC error that the server did not send.
pub(super) fn error(refusal: &str) -> Value {
    json!({"code": code::INVALID_REQUEST, "message": refusal})
}

fn is_opening(post: &Post) -> bool {
    matches!(post.method(), "initialize" | "server/discover")
}

/// A modern error that does not have the status which goes with it.
pub(super) fn wrong_status(error: i64, status: StatusCode, wanted: StatusCode) -> Option<Finding> {
    (status != wanted).then(|| {
        let (status, wanted) = (status.as_u16(), wanted.as_u16());
        WRONG_STATUS
            .finding(format!(
                "error {error} came with status {status}, not {wanted}"
            ))
            .cause(error.to_string())
            .severity(Severity::Warning)
    })
}

pub(super) fn modern_status(error: i64) -> Option<StatusCode> {
    match error {
        code::METHOD_NOT_FOUND => Some(StatusCode::NOT_FOUND),
        code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH => Some(StatusCode::BAD_REQUEST),
        _ => None,
    }
}

impl Connection {
    pub(super) async fn refused(
        self: &Arc<Self>,
        post: &Arc<Post>,
        request: &Request,
        response: &mut Response,
    ) -> Result<(), Failure> {
        let body = response.first_data().await;
        let mut parsed: Value = serde_json::from_slice(&body).unwrap_or_default();
        let status = response.status.as_u16();
        let refusal = format!("status {}", response.describe());
        let is_error = parsed["error"]["code"].is_i64() && parsed["error"]["message"].is_string();
        let is_answer = Id::of(&parsed["id"]).is_some_and(|id| post.ids.contains(&id))
            && (is_error || parsed.get("result").is_some());
        if matches!(status, 401 | 403) {
            self.denied(post, request, response, &body);
        } else if is_answer {
            if !is_error {
                let finding = WRONG_STATUS.finding(format!("a result came with {refusal}"));
                self.report(finding.cause("result"), Some(post));
            }
            self.receive(&mut Stream::of(Some(post), response), &body);
            return Ok(());
        } else if request.url.is_none() && is_opening(post) && status < 500 {
            if !post.modern
                && matches!(status, 400 | 404 | 405)
                && self.fall_back(post, request).await?
            {
                return Ok(());
            }
            self.opening_refused(post, response, &body, !parsed["jsonrpc"].is_null());
        } else if let Some(finding) = self.fault(post, request, response, is_error) {
            self.spoil(post, finding.evidence(shown_body(&body)));
        }
        let error = match is_error {
            true => parsed["error"].take(),
            false => error(&refusal),
        };
        self.refuse(post, &error);
        Ok(())
    }

    fn opening_refused(&self, post: &Post, response: &Response, body: &[u8], is_json_rpc: bool) {
        let is_further = !post.modern && lock(&self.session).is_empty();
        let message = format!(
            "a further client's initialize got status {}",
            response.describe()
        );
        let body = shown_body(body);
        match self.site.opened_with.get().filter(|_| is_further) {
            Some(version) if *version == post.message["params"]["protocolVersion"] => {
                self.spoil(post, ONE_SESSION.finding(message).evidence(body));
            }
            // It may have refused any version, so this says nothing about the one asked for.
            Some(_) if !body.to_lowercase().contains("version") => self.undelivered(post, &message),
            _ if is_json_rpc => {}
            _ => self
                .site
                .turn_away(&self.run, post.modern, self.site.no_endpoint(response)),
        }
    }

    fn fault(
        &self,
        post: &Post,
        request: &Request,
        response: &Response,
        has_error: bool,
    ) -> Option<Finding> {
        let what = match post.method() {
            "" => "a message",
            method => method,
        };
        let message = format!("{what} got status {}", response.describe());
        // A server may refuse other notifications, and a response that comes too late.
        let is_essential = !post.ids.is_empty() || post.method() == "notifications/initialized";
        match response.status.as_u16() {
            _ if !post.is_proper() => None,
            502..=504 if !self.site.client.is_local => {
                let finding = SERVER_ERROR.finding(message).severity(Severity::Warning);
                Some(finding.help("a gateway got no answer from the server; read the logs of both"))
            }
            500.. => Some(SERVER_ERROR.finding(message).about(&post.message)),
            413 | 414 | 431 => None,
            _ if !is_essential => None,
            404 if request.headers.contains_key(headers::SESSION) => Some(
                SESSION_LOST.finding(format!("{message}, which says that its session has ended")),
            ),
            _ if has_error && !post.ids.is_empty() => None,
            _ if request.url.is_some() => Some(super::old_transport::refusal(&message)),
            _ => Some(REFUSED.finding(message)),
        }
    }

    /// Lack of access is no fault. It ends the check, unless it concerns one tool.
    fn denied(&self, post: &Post, request: &Request, response: &Response, body: &[u8]) {
        let challenge = Challenge::bearer(&response.headers).unwrap_or_default();
        let lacks_scope = challenge.get("error") == Some("insufficient_scope");
        let header = response.header(WWW_AUTHENTICATE).unwrap_or_default();
        let is_forbidden = response.status == StatusCode::FORBIDDEN;
        if lacks_scope && !is_forbidden {
            let finding = SCOPE_STATUS.finding("insufficient_scope came with status 401");
            self.report(finding.evidence(&header), Some(post));
        }
        let names_all = challenge
            .get("scope")
            .and(challenge.get("resource_metadata"));
        let is_asked = post.modern || self.agreed() >= Some(Revision::V2025_11_25);
        if lacks_scope && names_all.is_none() && is_asked {
            let finding = SCOPE_CHALLENGE.finding("the challenge lacks scope or resource_metadata");
            self.report(finding.evidence(&header), Some(post));
        }

        if (is_forbidden || lacks_scope) && !is_opening(post) {
            if post.is_proper() && !post.ids.is_empty() {
                let why = "the server forbids it; pass credentials with more rights";
                self.run.skip(protocol::subject(&post.message), why);
            }
            return;
        }
        // Some servers guard every method that they do not know.
        let is_only_era = is_opening(post) && self.run.settings.revision.is_some();
        if post.is_proper() || is_only_era {
            self.run.give_up(self.site.access_wanted(response, body));
            self.site.denied.get_or_init(|| request.clone());
        }
    }
}
