//! The server at a URL, and what the sessions of a run have learnt about it.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use reqwest::header::{HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use serde_json::{Value, json};

use super::server::{Lease, Server};
use super::shown_body;
use crate::lock;
use crate::protocol::Revision;
use crate::run::Run;
use crate::target::Target;
use crate::transport::http::headers::{self, Mirrors};
use crate::transport::http::{Client, Failure, Request, Response, Waiting, shown};

pub(super) struct Site {
    pub(super) client: Client,
    pub(super) server: Server,
    pub(super) mirrors: Mutex<Mirrors>,
    pub(super) was_reached: AtomicBool,
    /// It has answered `server/discover`.
    pub(super) is_modern: AtomicBool,
    /// It speaks HTTP+SSE.
    pub(super) is_old: AtomicBool,
    pub(super) holds_back_get: AtomicBool,
    /// A session ended while it still owed answers.
    pub(super) may_be_frozen: AtomicBool,
    /// The version that the first successful `initialize` asked for.
    pub(super) opened_with: OnceLock<Value>,
    /// The first request that lacked access.
    pub(super) denied: OnceLock<Request>,
    /// A bit for each era whose opening was turned away by something that is not MCP.
    turned_away: AtomicU8,
    frozen: OnceLock<String>,
}

impl Site {
    pub(super) fn of(run: &Run) -> Result<Arc<Self>, String> {
        let site = run.http.0.get_or_init(|| {
            let Target::Url(endpoint) = &run.target else {
                return Err("the server has no URL".to_owned());
            };
            let client =
                Client::new(endpoint, run.settings.timeout).map_err(|error| error.to_string());
            Ok(Arc::new(Self {
                client: client.inspect_err(|why| run.give_up(why))?,
                server: Server::default(),
                mirrors: Mutex::default(),
                was_reached: false.into(),
                is_modern: false.into(),
                is_old: false.into(),
                holds_back_get: false.into(),
                may_be_frozen: false.into(),
                opened_with: OnceLock::new(),
                denied: OnceLock::new(),
                turned_away: 0.into(),
                frozen: OnceLock::new(),
            }))
        });
        site.clone()
    }

    /// Makes sure that there is a server to talk to. An error has been reported.
    pub(super) async fn lease(&self, run: &Run, fresh: bool) -> Result<Lease, String> {
        let is_suspect = || self.may_be_frozen.swap(false, Ordering::Relaxed);
        if let Some(command) = run.target.command() {
            return self
                .server
                .lease(run, command, &self.client, is_suspect, fresh)
                .await;
        }
        if is_suspect() {
            // Otherwise each later session would wait out the whole start timeout.
            let ping = json!({"jsonrpc": "2.0", "id": 0, "method": "ping"});
            let request = Request {
                timeout: Some(run.settings.timeout),
                ..Request::post(HeaderMap::new(), ping.to_string())
            };
            if let Err(Failure::TimedOut) = self.send(&request, &|_| {}).await {
                let why = self
                    .frozen
                    .get_or_init(|| "the server answers nothing any more".to_owned());
                run.skip("the remaining checks", why);
            }
        }
        self.frozen.get().map_or(Ok(None), |why| Err(why.clone()))
    }

    pub(super) async fn send(
        &self,
        request: &Request,
        waiting: Waiting<'_>,
    ) -> Result<Response, Failure> {
        let response = self.client.send(request, waiting).await?;
        self.was_reached.store(true, Ordering::Relaxed);
        Ok(response)
    }

    pub(super) fn modern_headers(&self, message: &Value) -> HeaderMap {
        let mut fields = lock(&self.mirrors).headers(message);
        let modern = HeaderValue::from_static(Revision::MODERN.as_str());
        fields.entry(headers::VERSION).or_insert(modern);
        fields
    }

    /// Gives up once the opening of every era has been turned away, as at a mistyped URL.
    pub(super) fn turn_away(&self, run: &Run, is_modern: bool, why: String) {
        let era = 1 << u8::from(is_modern);
        let eras = self.turned_away.fetch_or(era, Ordering::Relaxed) | era;
        let has_opened = self.opened_with.get().is_some() || self.is_modern.load(Ordering::Relaxed);
        if !has_opened && (eras == 0b11 || run.settings.revision.is_some()) {
            run.give_up(why);
        }
    }

    pub(super) fn no_endpoint(&self, response: &Response) -> String {
        format!(
            "{} answers with status {}, and not as an MCP server; the endpoint's path is often /mcp or /sse",
            shown(&self.client.url),
            response.describe()
        )
    }

    pub(super) fn access_wanted(&self, response: &Response, body: &[u8]) -> String {
        let said = response.header(WWW_AUTHENTICATE).map(String::into_bytes);
        let said = shown_body(said.as_deref().unwrap_or(body));
        let said = if said.is_empty() {
            said
        } else {
            format!(": {said}")
        };
        let status = response.status.as_u16();
        match self.client.has_credentials() {
            true => format!("the server refuses the credentials that were passed ({status}{said})"),
            false => format!(
                "the server wants credentials ({status}{said}); put a bearer token in MCP_CHECK_TOKEN, or pass --header"
            ),
        }
    }
}
