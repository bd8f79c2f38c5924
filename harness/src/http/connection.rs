//! The state of one session over HTTP: its headers, and the requests that await an answer.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use url::Url;

use super::ledger::Ledger;
use super::site::Site;
use crate::finding::Finding;
use crate::judge::Intent;
use crate::lock;
use crate::protocol::{self, Id, Revision};
use crate::run::Run;
use crate::session::Inbox;
use crate::transport::http::{Request, headers};

/// How long the server gets to take our last messages, and then the end of the session.
pub(super) const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// One message on its way, with the requests in it: none, one, or those of a batch.
pub(super) struct Post {
    /// Null for raw bytes.
    pub(super) message: Arc<Value>,
    pub(super) intent: Intent,
    pub(super) ids: Vec<Id>,
    pub(super) modern: bool,
    /// Wakes its task when nobody waits for the answer any more.
    pub(super) stop: Notify,
    pub(super) cancelled: AtomicBool,
}

impl Post {
    pub(super) fn method(&self) -> &str {
        protocol::method(&self.message)
    }

    pub(super) fn is_proper(&self) -> bool {
        // The search for the eras marks `initialize` as optional, yet any server must cope with it.
        let is_opening = self.intent == Intent::Optional && self.method() == "initialize";
        (self.intent == Intent::Proper || is_opening) && !self.cancelled.load(Ordering::Relaxed)
    }
}

pub(super) struct Connection {
    pub(super) run: Run,
    pub(super) site: Arc<Site>,
    pub(super) inbox: Inbox,
    /// The session id and the agreed version, once the handshake has given them.
    pub(super) session: Mutex<HeaderMap>,
    /// Where messages go under HTTP+SSE.
    pub(super) old_endpoint: OnceLock<Url>,
    pub(super) awaited: Mutex<HashMap<Id, Arc<Post>>>,
    pub(super) ledger: Mutex<Ledger>,
    /// A request has been answered.
    pub(super) has_heard: AtomicBool,
    /// `None` once the wire is closed.
    tasks: Mutex<Option<JoinSet<()>>>,
}

impl Connection {
    pub(super) fn new(run: &Run, site: Arc<Site>, inbox: Inbox) -> Self {
        Self {
            run: run.clone(),
            site,
            inbox,
            session: Mutex::default(),
            old_endpoint: OnceLock::new(),
            awaited: Mutex::default(),
            ledger: Mutex::default(),
            has_heard: AtomicBool::new(false),
            tasks: Mutex::new(Some(JoinSet::new())),
        }
    }

    pub(super) fn end_tasks(&self) {
        let tasks = lock(&self.tasks).take();
        drop(tasks);
    }

    pub(super) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(tasks) = &mut *lock(&self.tasks) {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(task);
        }
    }

    /// The revision that the handshake agreed on.
    pub(super) fn agreed(&self) -> Option<Revision> {
        let session = lock(&self.session);
        session.get(headers::VERSION)?.to_str().ok()?.parse().ok()
    }

    pub(super) fn report(&self, mut finding: Finding, post: Option<&Post>) {
        let modern = post.filter(|post| post.modern).map(|_| Revision::MODERN);
        finding.revisions.extend(modern.or(self.agreed()));
        if let Some(post) = post.filter(|post| !post.method().is_empty()) {
            finding = finding.during(&post.message);
        }
        self.inbox.findings().add(finding);
    }

    /// The requests of `post` that still wait, which from now on do not.
    pub(super) fn settle(&self, post: &Post) -> Vec<Id> {
        let mut awaited = lock(&self.awaited);
        let ids = post.ids.iter().filter(|id| awaited.remove(id).is_some());
        ids.cloned().collect()
    }

    pub(super) fn is_answered(&self, post: &Post) -> bool {
        let awaited = lock(&self.awaited);
        !post.ids.iter().any(|id| awaited.contains_key(id))
    }

    pub(super) fn undelivered(&self, post: &Post, why: &str) {
        for id in self.settle(post) {
            self.inbox.undelivered(&id, why.to_owned());
        }
    }

    pub(super) fn refuse(&self, post: &Post, error: &Value) {
        for id in self.settle(post) {
            self.inbox.refused(&id, error.clone());
        }
    }

    /// Gives `post` no answer because of a fault, which counts only if the message was proper.
    pub(super) fn spoil(&self, post: &Post, finding: Finding) {
        let why = finding.message.clone();
        if post.is_proper() {
            self.report(finding, Some(post));
        }
        self.undelivered(post, &why);
    }

    /// Keeps a wait of ours out of the server's time limit.
    pub(super) fn postpone(&self, pause: Duration) {
        let ids: Vec<Id> = lock(&self.awaited).keys().cloned().collect();
        ids.iter().for_each(|id| self.inbox.postpone(id, pause));
    }

    pub(super) fn request(&self, post: &Post, body: Vec<u8>) -> Request {
        let old_endpoint = self.old_endpoint.get().cloned();
        let headers = match post.modern && old_endpoint.is_none() {
            true => self.site.modern_headers(&post.message),
            false => lock(&self.session).clone(),
        };
        let request = Request {
            url: old_endpoint,
            harmless: !matches!(post.method(), "tools/call" | ""),
            timeout: post.ids.is_empty().then_some(self.run.settings.timeout),
            ..Request::post(headers, body)
        };
        match post.intent {
            Intent::Proper => request,
            _ => request.closing(),
        }
    }

    pub(super) async fn delete(&self, session: HeaderMap) {
        if session.contains_key(headers::SESSION) {
            let request = Request::new(Method::DELETE, session);
            let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.site.send(&request, &|_| {})).await;
        }
    }

    /// Notes what later requests need from an answer.
    pub(super) fn learn(&self, post: &Post, answer: &[u8]) {
        let result = || serde_json::from_slice::<Value>(answer).unwrap_or_default();
        self.has_heard.store(true, Ordering::Relaxed);
        match post.method() {
            "initialize" => {
                let version = result()["result"]["protocolVersion"]
                    .as_str()
                    .and_then(|version| HeaderValue::from_str(version).ok());
                if let Some(version) = version {
                    lock(&self.session).insert(headers::VERSION, version);
                    let asked = &post.message["params"]["protocolVersion"];
                    self.site.opened_with.get_or_init(|| asked.clone());
                }
            }
            "server/discover" if result()["result"]["supportedVersions"].is_array() => {
                self.site.is_modern.store(true, Ordering::Relaxed);
            }
            "tools/list" if post.modern => {
                if let Some(tools) = result()["result"]["tools"].as_array() {
                    lock(&self.site.mirrors).learn(tools);
                }
            }
            _ => {}
        }
    }
}
