//! Where all that a server sends arrives: it is judged, then routed to whoever waits for it.

use std::process::ExitStatus;
use std::sync::{Arc, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Inbox, State};
use crate::protocol::{self, Id, code};
use crate::run::Direction;
use crate::session::stdout::Moment;
use crate::session::{Exit, Intent, Lost, Reply, death};
use crate::transport::framing::{self, Fault, Sink};
use crate::transport::json;
use crate::transport::stdio::Reader;

const UNREADABLE: &str = "the server's answer could not be read";
/// Messages and stray lines in a row with no answer among them.
const MAX_UNASKED: usize = 250_000;
/// Requests of the server in a row that we answer. Over HTTP each answer takes a connection.
const MAX_QUESTIONS: usize = 500;
/// What looks like a wrecked answer may be a logged copy, with the real one this close behind.
const WRECK_GRACE: Duration = Duration::from_millis(400);

impl Inbox {
    /// One JSON text that came over HTTP.
    pub(crate) fn payload(&self, bytes: &[u8]) {
        let (text, mut sink) = (String::from_utf8_lossy(bytes), self.clone());
        if matches!(text, std::borrow::Cow::Owned(_)) {
            sink.fault(Fault::InvalidUtf8, bytes);
        }
        framing::deliver(json::parse(&text), &text, &mut sink);
    }

    /// An answer came that cannot be matched with its request. That has been reported, so the
    /// requests before it are given up soon, and their silence is no further finding.
    fn wrecked(&self, state: &mut State) {
        if state.wreck.replace(Instant::now()).is_some() {
            return;
        }
        let shared = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            tokio::time::sleep(WRECK_GRACE).await;
            let Some(inbox) = shared.upgrade().map(Self) else {
                return;
            };
            let mut state = inbox.state();
            let wreck = state.wreck.take();
            let owed = state
                .in_flight()
                .into_iter()
                .filter(|waiter| Some(waiter.sent) <= wreck);
            let ids: Vec<_> = owed
                .filter_map(|waiter| Id::of(&waiter.request["id"]))
                .collect();
            drop(state);
            for id in ids {
                inbox.undelivered(&id, UNREADABLE.to_owned());
            }
        });
    }

    fn route(&self, state: &mut State, message: Value, answers: Option<Id>) {
        state.feeds.retain(|(wanted, feed)| {
            !wanted(&message)
                || feed
                    .try_reserve()
                    .map(|slot| slot.send(message.clone()))
                    .is_ok()
                || !feed.is_closed()
        });
        if let Some(waiter) = answers.and_then(|id| state.waiting.remove(&id)) {
            let (now, reply) = (Instant::now(), Reply::of(message));
            state.last_answer = Some((now, waiter.sent));
            (state.unasked, state.questions) = (0, 0);
            self.run()
                .count_answer(&waiter.request, &reply, now - waiter.sent);
            let _ = waiter.reply.send(reply);
        } else {
            let is_question = message.get("id").is_some() && message.get("method").is_some();
            if is_question && state.questions < MAX_QUESTIONS {
                state.questions += 1;
                self.answer(state, &message);
            }
            self.count_unasked(state, || message.to_string());
        }
    }

    fn answer(&self, state: &mut State, question: &Value) {
        let method = protocol::method(question);
        if method.starts_with("notifications/") {
            return;
        }
        let response = Arc::new(match state.client.answer(method, &question["params"]) {
            Some(result) => json!({"jsonrpc": "2.0", "id": question["id"], "result": result}),
            None => {
                json!({"jsonrpc": "2.0", "id": question["id"], "error": {"code": code::METHOD_NOT_FOUND, "message": "Method not found"}})
            }
        });
        self.run()
            .show_wire(self.0.number, Direction::Sent, || response.to_string());
        state.judge.sent(&response, Intent::Proper);
        if let Some(wire) = self.0.wire.get().and_then(Weak::upgrade) {
            // A transport may call back into the inbox, whose lock we hold.
            tokio::spawn(async move { wire.send(&response, Intent::Proper) });
        }
    }

    fn count_unasked(&self, state: &mut State, sample: impl FnOnce() -> String) {
        state.unasked += 1;
        if state.unasked == MAX_UNASKED && !state.closing {
            self.findings()
                .add(death::flood(state, MAX_UNASKED, &sample()));
            state.end(Lost::Other("the server flooded its output".to_owned()));
        }
    }
}

impl Sink for Inbox {
    fn message(&mut self, message: Value, raw: &[u8]) {
        let mut state = self.state();
        if state.stdout.is_echo(&message) {
            drop(state);
            return self.fault(Fault::Text, raw);
        }
        self.run()
            .show_wire(self.0.number, Direction::Received, || {
                String::from_utf8_lossy(raw).into_owned()
            });
        if state.ending.is_some() || state.stdout.is_repeat(&message) {
            return;
        }
        let Value::Array(batch) = message else {
            let answers = state.judge.received(&message, raw);
            if answers.is_none()
                && message["id"].is_number()
                && message.get("result").is_some()
                && !state.judge.is_garbled()
            {
                self.wrecked(&mut state);
            }
            return self.route(&mut state, message, answers);
        };
        let answered = state.judge.received_batch(&batch, raw);
        state
            .feeds
            .iter()
            .filter(|(wanted, _)| wanted(&Value::Null))
            .for_each(|(_, feed)| _ = feed.try_send(batch.clone().into()));
        for (message, answers) in batch.into_iter().zip(answered) {
            self.route(&mut state, message, answers);
        }
    }

    fn fault(&mut self, fault: Fault, bytes: &[u8]) {
        let text = || String::from_utf8_lossy(bytes).into_owned();
        let mut state = self.state();
        if state.ending.is_some() {
            return;
        }
        if matches!(
            fault,
            Fault::Text | Fault::JsonLog | Fault::Glued | Fault::Malformed(_)
        ) {
            self.run().show_wire(self.0.number, Direction::Stray, text);
        }
        let unreadable = matches!(fault, Fault::Malformed(_) | Fault::TooComplex);
        let named = unreadable
            .then(|| {
                json::guess_ids(&text())
                    .into_iter()
                    .find(|id| state.waiting.contains_key(id))
            })
            .flatten();
        if !state.stdout.continues(&fault, bytes) {
            let moment = match &named {
                Some(id) => Moment::During {
                    request: Arc::clone(&state.waiting[id].request),
                    alone: true,
                },
                None => state.moment(),
            };
            state.stdout.fault(&fault, bytes, moment);
        }
        if named.is_none() && state.last_answer.is_some() && fault.may_be_an_answer(bytes) {
            self.wrecked(&mut state);
        }
        self.count_unasked(&mut state, text);
        if fault == Fault::TooLong {
            state.end(Lost::Other(
                "the server's message was too long to read".to_owned(),
            ));
        }
        drop(state);
        if let Some(id) = named {
            self.undelivered(&id, UNREADABLE.to_owned());
        }
    }
}

impl Reader for Inbox {
    fn ended(&mut self, status: Option<ExitStatus>, log: String) {
        self.exited(Exit { status, log });
    }

    fn wants_more(&self) -> bool {
        self.state().ending.is_none()
    }
}
