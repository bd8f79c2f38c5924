//! Watches every message of one connection, in both directions, and reports what breaks a rule.
//!
//! It does no I/O and learns the revision and the capabilities from the wire alone. Its memory
//! does not grow with the number of calls.

mod asks;
mod caching;
mod capabilities;
mod catalog;
mod content;
mod correlation;
mod elicitation;
mod envelope;
mod errors;
mod inspect;
mod leaks;
mod ledger;
mod logging;
mod media;
mod meta;
mod notifications;
mod output;
mod progress;
mod results;
mod sampling;
mod scene;
mod spelling;
mod subscriptions;
mod tasks;
mod terms;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;

use crate::finding::Findings;
use crate::protocol::{Id, Revision};
use crate::secrets::Secrets;
use ledger::Ledger;
use scene::Scene;
use terms::Terms;

pub(crate) use catalog::Catalog;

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

/// The judge of one connection.
pub(crate) struct Judge {
    context: Context,
    memory: Memory,
}

/// What every rule may read.
struct Context {
    findings: Findings,
    secrets: Secrets,
    catalog: Catalog,
    stdio: bool,
    ledger: Ledger,
    terms: Terms,
}

/// What single groups of rules remember between messages.
#[derive(Default)]
struct Memory {
    asks: asks::Asks,
    logging: logging::Logging,
    pages: caching::Pages,
    resources: subscriptions::Resources,
    tasks: tasks::Tasks,
}

impl Judge {
    pub(crate) fn new(findings: Findings, catalog: Catalog, secrets: Secrets, stdio: bool) -> Self {
        let context = Context {
            findings,
            secrets,
            catalog,
            stdio,
            ledger: Ledger::default(),
            terms: Terms::default(),
        };
        Self {
            context,
            memory: Memory::default(),
        }
    }

    /// A request, notification, response or batch went to the server.
    pub(crate) fn sent(&mut self, message: &Arc<Value>, intent: Intent) {
        let Context { ledger, terms, .. } = &mut self.context;
        if let Value::Array(batch) = &**message {
            terms.batched = true;
            if intent != Intent::Proper {
                ledger.garble(b"[]");
            }
            for one in batch {
                self.sent(&Arc::new(one.clone()), intent);
            }
            return;
        }
        let intent = terms.sent(message, intent);
        ledger.sent(message, intent);
        self.memory.asks.sent(message);
        self.memory.logging.sent(message);
        self.memory.resources.sent(message);
    }

    /// Bytes that may be no message went to the server, so it may refuse them in any way.
    pub(crate) fn sent_raw(&mut self, bytes: &[u8]) {
        self.context.terms.provoked = true;
        self.context.ledger.garble(bytes);
    }

    /// Judges a message from the server, and returns the id of the request that it answers. An
    /// answer with a faulty id counts for the request that it most likely means.
    pub(crate) fn received(&mut self, message: &Value, raw: &[u8]) -> Option<Id> {
        let Value::Array(batch) = message else {
            return self.judge(message, raw);
        };
        self.received_batch(batch, raw);
        None
    }

    /// Judges an array from the server, and returns what each of its messages answers.
    pub(crate) fn received_batch(&mut self, batch: &[Value], raw: &[u8]) -> Vec<Option<Id>> {
        envelope::batch(&Scene::new(&self.context, raw, None));
        let judge = |one: &Value| self.judge(one, one.to_string().as_bytes());
        batch.iter().map(judge).collect()
    }

    /// The revision of the connection, once the wire has shown it.
    pub(crate) fn revision(&self) -> Option<Revision> {
        self.context.terms.revision()
    }

    /// Whether we have sent something malformed, which the server may answer as it likes.
    pub(crate) fn is_garbled(&self) -> bool {
        self.context.ledger.is_garbled()
    }

    /// The request timed out, so a late answer is no stray.
    pub(crate) fn abandoned(&mut self, id: &Id) {
        self.context.ledger.give_up(id);
    }

    /// We are ending the connection, so the server may end what is open as it likes.
    pub(crate) fn closing(&mut self) {
        self.context.terms.closing = true;
    }

    /// The connection has ended.
    pub(crate) fn finish(&mut self) {
        self.memory.logging.finish(&self.context);
    }

    fn judge(&mut self, message: &Value, raw: &[u8]) -> Option<Id> {
        if envelope::is_response(message) {
            return self.response(message, raw);
        }
        let scene = Scene::new(&self.context, raw, None);
        envelope::version(&scene, message);
        spelling::judge(&scene, message);
        leaks::judge(&scene, message);
        let method = envelope::method(&scene, message)?;
        if envelope::is_request(&scene, message, method) {
            self.memory.asks.request(&scene, message, method);
        } else {
            notifications::judge(&scene, method, message.get("params"), &mut self.memory);
        }
        None
    }

    fn response(&mut self, response: &Value, raw: &[u8]) -> Option<Id> {
        let (id, certain) = correlation::find(&Scene::new(&self.context, raw, None), response)?;
        let exchange = self.context.ledger.close(&id, response, certain)?;
        let (result, error) = (&response["result"], &response["error"]);
        let intent = self.context.terms.answered(&exchange, result);
        let scene = Scene::new(&self.context, raw, Some(&exchange));
        envelope::version(&scene, response);
        envelope::outcome(&scene, response, intent);
        spelling::judge(&scene, response);
        leaks::judge(&scene, response);
        self.memory.logging.answered(&exchange.request, result);
        if intent == Intent::Proper && certain {
            if result.is_object() {
                results::judge(&scene, result, &mut self.memory);
                subscriptions::ended(&scene, &exchange, result);
            } else if error.is_object() && !self.context.terms.closing {
                errors::judge(&scene, error, &mut self.memory);
                subscriptions::refused(&scene, &exchange);
            }
        }
        Some(id)
    }
}

/// The items of an array, and none of anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object, and none of anything else.
fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Whether `test` holds for a scalar anywhere in `value`.
fn any_scalar(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| any_scalar(item, test)),
        Value::Object(members) => members.values().any(|member| any_scalar(member, test)),
        scalar => test(scalar),
    }
}
