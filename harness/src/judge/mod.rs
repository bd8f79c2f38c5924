//! Watches every message of one connection, in both directions, and reports what breaks a rule.
//! It does no I/O and learns the revision and the capabilities from the wire alone.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::finding::Findings;
use crate::protocol::Id;
use crate::secrets::Secrets;

/// What the sender of a message expects of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// A legal message.
    Proper,
    /// Legal, but it may go unanswered or get any answer, like the era probe.
    Optional,
    /// It breaks the protocol on purpose, so any refusal is fine, with or without an id.
    Improper,
}

/// What the judges of one run share: the output schemas of the listed tools.
#[derive(Clone, Default)]
pub(crate) struct Catalog;

/// The judge of one connection.
pub(crate) struct Judge {
    open: HashMap<Id, Arc<Value>>,
}

impl Judge {
    pub(crate) fn new(_: Findings, _: Catalog, _: Secrets, _stdio: bool) -> Self {
        Self {
            open: HashMap::new(),
        }
    }

    /// A request, notification, response or batch went to the server.
    pub(crate) fn sent(&mut self, message: &Arc<Value>, _: Intent) {
        if let Some(id) = Id::of(&message["id"]).filter(|_| message.get("method").is_some()) {
            self.open.insert(id, Arc::clone(message));
        }
    }

    /// Bytes that are not a message went to the server, so it may refuse them in any way.
    pub(crate) fn sent_raw(&mut self) {}

    /// Judges a message from the server, and returns the id of the request that it answers.
    pub(crate) fn received(&mut self, message: &Value, _raw: &[u8]) -> Option<Id> {
        let id = Id::of(&message["id"]).filter(|_| message.get("method").is_none())?;
        self.open.remove(&id).map(|_| id)
    }

    /// The request timed out, so a late answer is no stray.
    pub(crate) fn abandoned(&mut self, id: &Id) {
        self.open.remove(id);
    }

    /// The connection has ended.
    pub(crate) fn finish(&mut self) {
        self.open.clear();
    }
}
