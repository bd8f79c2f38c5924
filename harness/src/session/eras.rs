//! What differs between the eras: the opening, `_meta`, and rounds of input.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Client, Intent, Lost, Pending, Reply, Session};
use crate::protocol::{self, Revision, meta};
use crate::registry::rule;

const MAX_ROUNDS: usize = 50;

rule!(ENDLESS_ROUNDS = "process/endless-rounds", Warning, [],
    what: "A request still asks for input after 50 rounds.",
    why: "The protocol sets no limit, but clients do, and a user who declines is asked for ever.",
    fix: "end the call when the user declines or cancels");

impl Session {
    /// A whole request with a fresh id and, if modern, the `_meta` members that `params` lacks.
    pub(crate) fn envelope(&self, method: &str, mut params: Value) -> Value {
        let mut state = self.0.inbox.state();
        state.next_id += 1;
        if state.revision.is_modern() && (params.is_null() || params.is_object()) {
            let members = &mut params["_meta"];
            if members.is_null() {
                *members = Map::new().into();
            }
            if let Some(members) = members.as_object_mut() {
                members
                    .entry(meta::PROTOCOL_VERSION)
                    .or_insert_with(|| state.revision.as_str().into());
                members
                    .entry(meta::CLIENT_CAPABILITIES)
                    .or_insert_with(|| state.client.capabilities.clone());
                members
                    .entry(meta::CLIENT_INFO)
                    .or_insert_with(Client::info);
            }
        }
        let mut request = json!({"jsonrpc": "2.0", "id": state.next_id, "method": method});
        if !params.is_null() {
            request["params"] = params;
        }
        request
    }

    /// Writes later requests in this revision, with no opening.
    pub(crate) fn assume(&self, revision: Revision) {
        self.0.inbox.state().revision = revision;
    }

    /// `server/discover`, or the whole handshake.
    pub(crate) async fn greet(&self, revision: Revision, intent: Intent) -> Reply {
        if revision.is_modern() {
            self.assume(revision);
            return self.remember(
                self.send(self.envelope("server/discover", json!({})), intent)
                    .await,
            );
        }
        let reply = self.initialize_as(revision.as_str(), intent).await;
        if reply.result().is_some() {
            self.notify("notifications/initialized", Value::Null);
        }
        reply
    }

    /// `initialize` with any version, and without `notifications/initialized`.
    pub(crate) async fn initialize(&self, version: &str) -> Reply {
        self.initialize_as(version, Intent::Proper).await
    }

    async fn initialize_as(&self, version: &str, intent: Intent) -> Reply {
        let legacy = |text: &str| {
            text.parse()
                .ok()
                .filter(|revision: &Revision| !revision.is_modern())
        };
        self.assume(legacy(version).unwrap_or(Revision::LATEST_LEGACY));
        let capabilities = self.0.inbox.state().client.capabilities.clone();
        let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": Client::info()});
        let reply = self.send(self.envelope("initialize", params), intent).await;
        if let Some(agreed) = reply
            .result()
            .and_then(|result| legacy(result["protocolVersion"].as_str()?))
        {
            self.assume(agreed);
        }
        self.remember(reply)
    }

    fn remember(&self, greeting: Reply) -> Reply {
        if let Some(result) = greeting.result() {
            self.0.inbox.state().greeting = Arc::new(result.clone());
        }
        greeting
    }

    /// The cheapest request that this server is known to answer.
    pub(crate) fn fence_method(&self) -> &'static str {
        match self.revision().is_modern() {
            true => "server/discover",
            false if self.0.inbox.run().has_gone_unanswered("ping") => "tools/list",
            false => "ping",
        }
    }

    /// One round trip. False if the server does not answer.
    pub(crate) async fn fence(&self) -> bool {
        let method = self.fence_method();
        let answered = |method| async move { !self.start(method, Value::Null).await.is_lost() };
        answered(method).await
            || (self.fence_method() != method && answered(self.fence_method()).await)
    }

    /// The params with which to retry after an `input_required` result, if we can answer it.
    pub(crate) fn retry_params(&self, request: &Value, interim: &Value) -> Option<Value> {
        let client = self.0.inbox.state().client.clone();
        let mut params = request["params"].as_object().cloned().unwrap_or_default();
        params.retain(|key, _| key != "requestState" && key != "inputResponses");
        let (questions, state) = (
            interim["inputRequests"].as_object(),
            interim.get("requestState"),
        );
        if let Some(questions) = questions {
            let answer =
                |question: &Value| client.answer(protocol::method(question), &question["params"]);
            let answers = questions
                .iter()
                .map(|(key, question)| Some((key.clone(), answer(question)?)));
            params.insert(
                "inputResponses".to_owned(),
                answers.collect::<Option<Map<_, _>>>()?.into(),
            );
        }
        params.extend(state.map(|state| ("requestState".to_owned(), state.clone())));
        (questions.is_some() || state.is_some()).then(|| params.into())
    }
}

impl Pending {
    /// The final answer, after any rounds of input.
    pub(crate) async fn completed(mut self) -> Reply {
        let first = Arc::clone(self.request());
        let session = self.session().clone();
        for _ in 0..MAX_ROUNDS {
            let reply = self.wait().await;
            let interim = reply
                .result()
                .filter(|result| result["resultType"] == "input_required");
            let Some(interim) = interim.filter(|_| session.revision().is_modern()) else {
                return reply;
            };
            let Some(params) = session.retry_params(&first, interim) else {
                return Reply::Lost(Lost::Other(
                    "the server asked for input that no client can give".to_owned(),
                ));
            };
            self = session.start(protocol::method(&first), params);
        }
        let message = format!("the server still asked for input after {MAX_ROUNDS} rounds");
        session
            .0
            .inbox
            .findings()
            .add(ENDLESS_ROUNDS.finding(&message).about(&first));
        Reply::Lost(Lost::Other(message))
    }
}
