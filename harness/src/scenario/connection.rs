//! A scenario's session, with what the eras need done before notifications flow.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, timeout};

use super::matcher::is_subset;
use crate::protocol::{self, meta};
use crate::session::{Intent, Lost, Pending, Reply, Session};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const PROGRESS: &str = "notifications/progress";
const LOG: &str = "notifications/message";
/// Each notification that a modern server sends only if the filter of a subscription has its key.
const LIST_CHANGES: [(&str, &str); 3] = [
    ("notifications/tools/list_changed", "toolsListChanged"),
    ("notifications/prompts/list_changed", "promptsListChanged"),
    (
        "notifications/resources/list_changed",
        "resourcesListChanged",
    ),
];
const MAX_BACKLOG: usize = 10_000;
/// How often a wait looks whether the server still lives.
const LOOK: Duration = Duration::from_millis(100);

pub(super) struct Connection<'s> {
    pub(super) session: Session,
    /// The methods of the scenario's `wait` steps.
    awaited: HashSet<&'s str>,
    feed: Receiver<Value>,
    /// Notifications that came, and that no step has taken.
    backlog: VecDeque<Value>,
    subscriptions: Vec<Pending>,
}

impl<'s> Connection<'s> {
    pub(super) fn new(session: Session, awaited: HashSet<&'s str>) -> Self {
        let feed = session.notifications();
        Self {
            session,
            awaited,
            feed,
            backlog: VecDeque::new(),
            subscriptions: Vec::new(),
        }
    }

    /// Asks for the notifications that the scenario waits for. If the server refuses, the wait fails.
    pub(super) async fn tune_in(&mut self, patience: Duration) {
        if self.session.revision().is_modern() {
            let wanted = LIST_CHANGES
                .iter()
                .filter(|(method, _)| self.awaited.contains(method));
            let filter: serde_json::Map<_, _> = wanted
                .map(|(_, key)| (key.to_string(), true.into()))
                .collect();
            if !filter.is_empty() {
                self.listen(filter.into(), patience).await;
            }
        } else if self.awaited.contains(LOG) && !self.session.capabilities()["logging"].is_null() {
            self.session
                .request("logging/setLevel", json!({"level": "debug"}))
                .await;
        }
    }

    /// Writes a request at once. It asks for progress and logs if the scenario waits for them.
    pub(super) fn start(&self, method: &str, params: Value) -> Pending {
        let mut request = self.session.envelope(method, params);
        let logs = self.awaited.contains(LOG) && self.session.revision().is_modern();
        let progress = self
            .awaited
            .contains(PROGRESS)
            .then(|| ("progressToken", request["id"].clone()));
        for (key, value) in progress
            .into_iter()
            .chain(logs.then(|| (meta::LOG_LEVEL, "debug".into())))
        {
            let members = request["params"]
                .as_object_mut()
                .map(|params| params.entry("_meta").or_insert(json!({})));
            if let Some(Value::Object(members)) = members {
                members.entry(key).or_insert(value);
            }
        }
        self.session.send(request, Intent::Proper)
    }

    pub(super) async fn subscribe(&mut self, uri: &str, patience: Duration) -> Reply {
        match self.session.revision().is_modern() {
            true => {
                self.listen(json!({"resourceSubscriptions": [uri]}), patience)
                    .await
            }
            false => {
                self.session
                    .request("resources/subscribe", json!({"uri": uri}))
                    .await
            }
        }
    }

    /// The acknowledgement, or the answer that came in its place.
    async fn listen(&mut self, filter: Value, patience: Duration) -> Reply {
        let mut pending = self
            .session
            .start("subscriptions/listen", json!({"notifications": filter}));
        let mine = json!({"_meta": {meta::SUBSCRIPTION_ID: pending.request()["id"]}});
        let reply = tokio::select! {
            biased;
            Some(refusal) = pending.within(patience) => return refusal,
            acknowledged = self.next(ACKNOWLEDGED, &mine, patience) => acknowledged,
        };
        self.subscriptions.push(pending);
        reply.map_or_else(Reply::Lost, Reply::Result)
    }

    /// The params of the earliest such notification that no step has taken, even one that has already come.
    pub(super) async fn next(
        &mut self,
        method: &str,
        params: &Value,
        patience: Duration,
    ) -> Result<Value, Lost> {
        let params_of = |message: &Value| message.get("params").cloned().unwrap_or(json!({}));
        let fits = |message: &Value| {
            protocol::method(message) == method && is_subset(params, &params_of(message))
        };
        let deadline = Instant::now() + patience;
        self.drain();
        let early = self
            .backlog
            .iter()
            .position(fits)
            .and_then(|position| self.backlog.remove(position));
        if let Some(message) = early {
            return Ok(params_of(&message));
        }
        while Instant::now() < deadline {
            match timeout(LOOK, self.feed.recv()).await {
                Ok(Some(message)) if fits(&message) => return Ok(params_of(&message)),
                Ok(Some(message)) => self.keep(message),
                Ok(None) => break,
                Err(_) if !self.session.is_alive() => break,
                Err(_) => {}
            }
        }
        Err(self.session.ending().unwrap_or(Lost::TimedOut))
    }

    /// Empties the session's feed, which drops what does not fit.
    pub(super) fn drain(&mut self) {
        while let Ok(message) = self.feed.try_recv() {
            self.keep(message);
        }
    }

    fn keep(&mut self, message: Value) {
        let method = protocol::method(&message);
        if (method == ACKNOWLEDGED || self.awaited.contains(method))
            && self.backlog.len() < MAX_BACKLOG
        {
            self.backlog.push_back(message);
        }
    }

    /// The latest notification of this method that no step has taken.
    pub(super) fn latest(&self, method: &str) -> Option<&Value> {
        self.backlog
            .iter()
            .rfind(|message| protocol::method(message) == method)
    }

    pub(super) async fn close(self) {
        self.subscriptions.iter().for_each(Pending::cancel);
        self.session.close().await;
    }
}
