//! Builds valid requests for the probes to alter, and sends them outside any session's wire.

use std::cell::Cell;
use std::pin::pin;

use std::sync::atomic::Ordering;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{ACCEPT, CONNECTION, CONTENT_TYPE, HeaderMap};
use serde_json::{Value, json};

use crate::finding::Finding;

use crate::http::refusals::ONE_SESSION;
use crate::http::shown_body;
use crate::http::site::Site;
use crate::protocol::{self, Revision, meta};
use crate::registry::Rule;
use crate::run::{Permission, Run};
use crate::transport::http::{Event, Failure, Request, Response, headers};

/// After so many, the remaining probes would only add waiting.
const MAX_TIMEOUTS: usize = 1;

pub(super) struct Answer {
    pub(super) response: Response,
    /// The JSON-RPC response, or null.
    pub(super) message: Value,
    pub(super) first_event: Option<Event>,
    body: Vec<u8>,
}

impl Answer {
    pub(super) fn status(&self) -> u16 {
        self.response.status.as_u16()
    }

    pub(super) fn code(&self) -> Option<i64> {
        self.message["error"]["code"].as_i64()
    }

    /// Whether it has a result, or is the stream that a GET asked for.
    pub(super) fn is_served(&self) -> bool {
        let is_open_stream = self.response.is_stream() && self.first_event.is_none();
        self.response.status.is_success() && (is_open_stream || !self.message["result"].is_null())
    }

    /// `WHAT got status 400 Bad Request and error -32600`, with the body unless that is a result.
    pub(super) fn finding(&self, rule: &Rule, what: &str) -> Finding {
        if self.is_served() {
            return rule.finding(format!("{what} was served"));
        }
        let error = self.code().map(|code| format!(" and error {code}"));
        let (status, error) = (self.response.describe(), error.unwrap_or_default());
        rule.finding(format!("{what} got status {status}{error}"))
            .evidence(shown_body(&self.body))
    }
}

pub(super) struct Prober<'a> {
    pub(super) run: &'a Run,
    pub(super) site: &'a Site,
    pub(super) revision: Revision,
    /// The headers of our legacy session.
    pub(super) session: HeaderMap,
    last_id: Cell<u64>,
    sent: Cell<usize>,
    timeouts: Cell<usize>,
}

impl<'a> Prober<'a> {
    pub(super) fn new(run: &'a Run, site: &'a Site, revision: Revision) -> Self {
        Self {
            run,
            site,
            revision,
            session: HeaderMap::new(),
            last_id: Cell::new(0),
            sent: Cell::new(0),
            timeouts: Cell::new(0),
        }
    }

    pub(super) fn sent(&self) -> usize {
        self.sent.get()
    }

    pub(super) fn is_answering(&self) -> bool {
        self.timeouts.get() <= MAX_TIMEOUTS
    }

    pub(super) fn is_old(&self) -> bool {
        self.site.is_old.load(Ordering::Relaxed)
    }

    pub(super) fn report(&self, finding: Finding) {
        self.run.report(finding.revision(self.revision));
    }

    pub(super) fn message(&self, method: &str, mut params: Value) -> Value {
        if self.revision.is_modern() {
            params["_meta"] = json!({
                meta::PROTOCOL_VERSION: self.revision,
                meta::CLIENT_CAPABILITIES: {},
                meta::CLIENT_INFO: client_info(),
            });
        }
        self.last_id.update(|id| id + 1);
        json!({"jsonrpc": "2.0", "id": self.last_id.get(), "method": method, "params": params})
    }

    pub(super) fn request(&self, message: &Value) -> Request {
        let headers = match self.revision.is_modern() {
            true => self.site.modern_headers(message),
            false => self.session.clone(),
        };
        Request {
            harmless: message["method"] != "tools/call",
            ..Request::post(headers, message.to_string())
        }
    }

    pub(super) fn is_permitted(&self, tool: &Value) -> bool {
        !matches!(self.run.permission(tool), Permission::Refused(_))
    }

    /// A tool that has already crashed or hung would only do so again.
    pub(super) fn may_call(&self, tool: &Value) -> bool {
        let subject =
            protocol::subject(&json!({"method": "tools/call", "params": {"name": tool["name"]}}));
        let breaks = |finding: &Finding| {
            finding.subject == subject && matches!(finding.area(), "process" | "http")
        };
        self.is_permitted(tool) && !self.run.findings.any(breaks)
    }

    /// The user's example, or else plain values.
    pub(super) fn arguments(&self, tool: &Value) -> Value {
        let examples = tool["name"]
            .as_str()
            .and_then(|name| self.run.settings.examples.get(name));
        let example = examples.and_then(|examples| examples.first().cloned());
        example
            .or_else(|| crate::schema::ordinary(&tool["inputSchema"]))
            .unwrap_or(json!({}))
    }

    /// A request that every server serves, and that changes nothing.
    pub(super) fn ordinary_message(&self) -> Value {
        let is_modern = self.revision.is_modern();
        self.message(
            if is_modern { "server/discover" } else { "ping" },
            json!({}),
        )
    }

    pub(super) fn ordinary(&self) -> Request {
        self.request(&self.ordinary_message())
    }

    /// What a new client sends first.
    pub(super) fn opening(&self) -> Request {
        if self.is_old() {
            return Request::new(Method::GET, HeaderMap::new());
        } else if self.revision.is_modern() {
            return self.ordinary();
        }
        let params = json!({
            "protocolVersion": self.revision, "capabilities": {}, "clientInfo": client_info(),
        });
        let request = self.request(&self.message("initialize", params));
        request.without(headers::SESSION).without(headers::VERSION)
    }

    /// Goes through the opening of the era. False if the server does not.
    pub(super) async fn open(&mut self) -> bool {
        let Some(answer) = self.ask(self.opening()).await else {
            return false;
        };
        if !answer.is_served() {
            if matches!(answer.status(), 400 | 409) && !self.revision.is_modern() {
                self.report(answer.finding(&ONE_SESSION, "a further client's opening"));
            }
            return false;
        }
        if !self.revision.is_modern() && !self.is_old() {
            self.session = self.session_of(&answer);
            let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
            self.head(self.request(&initialized)).await;
        }
        true
    }

    fn session_of(&self, answer: &Answer) -> HeaderMap {
        let id = answer.response.headers.get(headers::SESSION).cloned();
        let version = headers::encode(&json!(self.revision));
        let fields = [(headers::SESSION, id), (headers::VERSION, version)].into_iter();
        fields
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }

    /// Like [`Self::ask`], and ends the session that the request may have begun.
    pub(super) async fn knock(&self, request: Request) -> Option<Answer> {
        let is_opening = !request.headers.contains_key(headers::SESSION);
        let answer = self.ask(request).await?;
        let session = self.session_of(&answer);
        let id = session.get(headers::SESSION);
        if is_opening && id.is_some() && id != self.session.get(headers::SESSION) {
            self.head(Request::new(Method::DELETE, session)).await;
        }
        Some(answer)
    }

    /// The status and the headers. `None` if there are none, with any crash reported.
    pub(super) async fn head(&self, mut request: Request) -> Option<Response> {
        if !self.is_answering() {
            return None;
        }
        self.sent.update(|sent| sent + 1);
        request = request.closing();
        request.timeout = Some(self.run.settings.timeout);
        let failure = match self.site.send(&request, &|_| {}).await {
            Ok(response) => return Some(response),
            Err(failure) => failure,
        };

        match failure {
            Failure::TimedOut => self.timeouts.update(|count| count + 1),
            // Sending an altered request elsewhere, to a login page say, is a way to refuse it.
            Failure::Declined(_) => {}
            _ => {
                let outage = self.site.outage(self.run, &failure).await?;
                self.timeouts.set(MAX_TIMEOUTS + 1);
                let mut finding = outage.finding(self.run)?;
                finding.during = Some(describe(&request));
                self.report(finding);
            }
        }
        None
    }

    /// Reads up to the response. The stream that a GET opens is left unread.
    pub(super) async fn ask(&self, request: Request) -> Option<Answer> {
        let is_get = request.method == Method::GET;
        let mut answer = Answer {
            response: self.head(request).await?,
            message: Value::Null,
            first_event: None,
            body: Vec::new(),
        };
        if is_get && answer.response.is_stream() {
            return Some(answer);
        }
        loop {
            let event = match answer.response.next().await {
                Ok(Some(event)) => event,
                Ok(None) if answer.response.is_stream() => return None,
                Ok(None) => return Some(answer),
                Err(failure) => {
                    let is_late = matches!(failure, Failure::TimedOut);
                    self.timeouts.update(|count| count + usize::from(is_late));
                    return None;
                }
            };
            let message: Value = serde_json::from_slice(&event.data).unwrap_or_default();
            answer.body.clone_from(&event.data);
            answer.first_event.get_or_insert(event);
            if message.is_object() && message["method"].is_null() {
                answer.message = message;
                return Some(answer);
            }
        }
    }

    /// Waits for something that may never come: until the server has served two more requests,
    /// which shows that it is not merely slow, and then for `grace`.
    pub(super) async fn within<T>(
        &self,
        grace: Duration,
        awaited: impl Future<Output = T>,
    ) -> Option<T> {
        let patience = async {
            for _ in 0..2 {
                self.ask(self.ordinary()).await;
            }
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            outcome = pin!(awaited) => Some(outcome),
            () = patience => None,
        }
    }
}

/// On one line, with the headers that probes alter.
fn describe(request: &Request) -> String {
    let headers = request
        .headers
        .iter()
        .filter(|(name, _)| ![ACCEPT, CONNECTION, CONTENT_TYPE].contains(name));
    let headers =
        headers.map(|(name, value)| format!("[{name}: {}] ", value.as_bytes().escape_ascii()));
    format!(
        "{} {}{}",
        request.method,
        String::from_iter(headers),
        shown_body(&request.body)
    )
}

fn client_info() -> Value {
    json!({"name": "mcp-check", "version": env!("CARGO_PKG_VERSION")})
}
