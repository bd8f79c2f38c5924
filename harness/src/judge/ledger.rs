//! The client's requests: those that are open, and a bounded past.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use memchr::memmem;
use serde_json::Value;

use super::Intent;
use crate::protocol::{self, Id, Revision, meta};

/// How many answered requests are remembered, and how many that nobody waits for.
const REMEMBERED: usize = 1024;
/// How much is kept of each end of a malformed message, where its id would be.
const GARBAGE_END: usize = 256;

/// A request that has no answer yet.
pub(super) struct Exchange {
    pub(super) request: Arc<Value>,
    pub(super) intent: Intent,
    pub(super) modern: bool,
    /// It is neither cancelled nor timed out.
    pub(super) wanted: bool,
    /// The last progress reported for it.
    pub(super) progress: Cell<Option<f64>>,
    /// It is a listen request, and the server has acknowledged it.
    pub(super) acknowledged: Cell<bool>,
    /// How many notifications were sent before it.
    notifications: u64,
}

impl Exchange {
    pub(super) fn is_listen(&self) -> bool {
        protocol::method(&self.request) == "subscriptions/listen"
    }

    pub(super) fn meta(&self) -> &Value {
        &self.request["params"]["_meta"]
    }

    fn token(&self) -> Option<Id> {
        Id::of(&self.meta()["progressToken"])
    }
}

/// What is kept of an answered request.
pub(super) struct Closed {
    pub(super) id: Id,
    pub(super) token: Option<Id>,
    pub(super) listen: bool,
    /// The answer had no usable id, so the real one may still come.
    pub(super) guessed: bool,
    pub(super) code: Option<i64>,
}

#[derive(Default)]
pub(super) struct Ledger {
    open: BTreeMap<Id, Exchange>,
    /// The request that each progress token belongs to.
    tokens: BTreeMap<Id, Id>,
    unwanted: VecDeque<Id>,
    closed: VecDeque<Closed>,
    /// Open requests were dropped, so an unknown id or token proves nothing.
    pub(super) forgetful: bool,
    /// The ends of the malformed messages that we sent, without white space.
    garbage: VecDeque<Vec<u8>>,
    /// We have sent a notification with faulty `params`.
    pub(super) faulty_notification: bool,
    pub(super) last_notification: Option<Arc<Value>>,
    notifications: u64,
    /// How many of them came before a request that has been answered.
    settled_notifications: u64,
}

impl Ledger {
    pub(super) fn sent(&mut self, message: &Arc<Value>, intent: Intent) {
        let answers = super::envelope::has_outcome(message);
        let named = message["method"].is_string() && message["jsonrpc"] == "2.0";
        match (message.get("id"), Id::of(&message["id"])) {
            _ if answers && intent == Intent::Proper => {}
            (_, Some(id)) if !answers && !self.open.contains_key(&id) => {
                self.open(id, message, intent)
            }
            (None, _) if named => self.notified(message, intent),
            _ => self.garble(message.to_string().as_bytes()),
        }
    }

    fn open(&mut self, id: Id, request: &Arc<Value>, intent: Intent) {
        let exchange = Exchange {
            request: Arc::clone(request),
            intent,
            modern: request["params"]["_meta"][meta::PROTOCOL_VERSION] == Revision::MODERN.as_str(),
            wanted: true,
            progress: Cell::new(None),
            acknowledged: Cell::new(false),
            notifications: self.notifications,
        };
        if let Some(token) = exchange.token() {
            self.tokens.insert(token, id.clone());
        }
        self.open.insert(id, exchange);
    }

    fn notified(&mut self, notification: &Arc<Value>, intent: Intent) {
        self.faulty_notification |= intent == Intent::Improper;
        self.notifications += 1;
        self.last_notification = Some(Arc::clone(notification));
        if protocol::method(notification) == "notifications/cancelled"
            && let Some(id) = Id::of(&notification["params"]["requestId"])
        {
            self.give_up(&id);
        }
    }

    pub(super) fn garble(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(GARBAGE_END));
        let ends = head
            .iter()
            .chain(&rest[rest.len().saturating_sub(GARBAGE_END)..]);
        let kept = ends.copied().filter(|byte| !byte.is_ascii_whitespace());
        remember(&mut self.garbage, kept.collect());
    }

    pub(super) fn is_garbled(&self) -> bool {
        !self.garbage.is_empty()
    }

    /// Whether a malformed message of ours had this id.
    pub(super) fn was_garbled(&self, id: &Value) -> bool {
        // One message may have gone out in several writes.
        let garbage: Vec<u8> = self.garbage.iter().flatten().copied().collect();
        let member = format!("\"id\":{id}").replace(' ', "");
        memmem::find(&garbage, member.as_bytes()).is_some()
    }

    /// Whether the server may still be dealing with a notification.
    pub(super) fn has_unsettled_notification(&self) -> bool {
        self.settled_notifications < self.notifications
    }

    pub(super) fn give_up(&mut self, id: &Id) {
        let Some(exchange) = self.open.get_mut(id).filter(|exchange| exchange.wanted) else {
            return;
        };
        exchange.wanted = false;
        if let Some(oldest) = remember(&mut self.unwanted, id.clone()) {
            self.forgetful |=
                self.get(&oldest).is_some_and(|old| !old.wanted) && self.take(&oldest).is_some();
        }
    }

    fn take(&mut self, id: &Id) -> Option<Exchange> {
        let exchange = self.open.remove(id)?;
        if let Some(token) = exchange
            .token()
            .filter(|token| self.tokens.get(token) == Some(id))
        {
            self.tokens.remove(&token);
        }
        Some(exchange)
    }

    pub(super) fn close(&mut self, id: &Id, response: &Value, certain: bool) -> Option<Exchange> {
        let exchange = self.take(id)?;
        self.settled_notifications = self.settled_notifications.max(exchange.notifications);
        let closed = Closed {
            id: id.clone(),
            token: exchange.token(),
            listen: exchange.is_listen(),
            guessed: !certain,
            code: response["error"]["code"].as_i64(),
        };
        remember(&mut self.closed, closed);
        Some(exchange)
    }

    pub(super) fn get(&self, id: &Id) -> Option<&Exchange> {
        self.open.get(id)
    }

    pub(super) fn by_token(&self, token: &Id) -> Option<&Exchange> {
        self.open.get(self.tokens.get(token)?)
    }

    pub(super) fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.open.values()
    }

    /// The requests whose answers are due, by id, which is mostly by age.
    pub(super) fn awaited(&self) -> impl Iterator<Item = (&Id, &Exchange)> {
        let open = self.open.iter();
        open.filter(|(_, exchange)| exchange.wanted && !exchange.acknowledged.get())
    }

    pub(super) fn only_awaited(&self) -> Option<&Exchange> {
        let mut awaited = self.awaited();
        let (_, first) = awaited.next()?;
        awaited.next().is_none().then_some(first)
    }

    /// The latest first.
    pub(super) fn closed(&self) -> impl Iterator<Item = &Closed> {
        self.closed.iter().rev()
    }
}

/// Adds to a bounded queue, and returns what falls out of it.
pub(super) fn remember<T>(queue: &mut VecDeque<T>, item: T) -> Option<T> {
    let oldest = (queue.len() == REMEMBERED).then(|| queue.pop_front());
    queue.push_back(item);
    oldest.flatten()
}
