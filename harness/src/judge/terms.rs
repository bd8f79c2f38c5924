//! What the two sides have settled so far: the era, the revision and the capabilities.

use serde_json::Value;

use super::ledger::Exchange;
use super::{Intent, any_scalar, members};
use crate::protocol::{self, Revision, meta};

/// Arguments this large excuse a large number or a large message in return.
const HUGE_NUMBER: f64 = 1e6;
const HUGE_TEXT: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Terms {
    pub(super) handshake: Option<Handshake>,
    /// The connection carries modern requests.
    pub(super) modern: bool,
    /// We have sent `notifications/initialized`.
    pub(super) initialized: bool,
    /// What we declared in `initialize`.
    pub(super) client_capabilities: Value,
    pub(super) batched: bool,
    /// We have asked for a task of 2025-11-25, whose progress outlives its request.
    pub(super) legacy_tasks: bool,
    /// We have sent extreme values, which the server may store and hand back.
    pub(super) provoked: bool,
    /// We have sent an object as an argument, which a lax tool may turn into text.
    pub(super) sent_objects: bool,
    pub(super) closing: bool,
}

pub(super) struct Handshake {
    pub(super) revision: Revision,

    pub(super) capabilities: Value,
}

impl Terms {
    /// The revision of messages that answer no request.
    pub(super) fn revision(&self) -> Option<Revision> {
        let agreed = self.handshake.as_ref().map(|handshake| handshake.revision);
        agreed.or(self.modern.then_some(Revision::MODERN))
    }

    /// Returns the intent to judge by: a legacy server owes nothing to a modern request.
    pub(super) fn sent(&mut self, message: &Value, intent: Intent) -> Intent {
        let (method, params) = (protocol::method(message), &message["params"]);
        match method {
            "initialize" => self.client_capabilities = params["capabilities"].clone(),
            "notifications/initialized" => self.initialized = true,
            _ => {}
        }
        self.legacy_tasks |= params.get("task").is_some();
        self.provoked = self.provoked || any_scalar(&params["arguments"], &is_huge);
        let is_object = |value: &Value| {
            value.is_object()
                || value[0].is_object()
                || value
                    .as_str()
                    .is_some_and(|text| text.starts_with("[object "))
        };
        self.sent_objects |= members(&params["arguments"]).any(|(_, value)| is_object(value));
        let Some(version) = params["_meta"].get(meta::PROTOCOL_VERSION) else {
            return intent;
        };
        let in_doubt = self.handshake.is_some() || (method == "server/discover" && !self.modern);
        match intent {
            Intent::Proper if version != Revision::MODERN.as_str() => Intent::Improper,
            Intent::Proper if in_doubt => Intent::Optional,
            Intent::Proper => {
                self.modern = true;
                intent
            }
            _ => intent,
        }
    }

    /// Returns the intent to judge by: an optional request binds a server that takes it up.
    pub(super) fn answered(&mut self, exchange: &Exchange, result: &Value) -> Intent {
        let request = &exchange.request;
        if protocol::method(request) == "initialize" && result.is_object() {
            let agreed = result["protocolVersion"]
                .as_str()
                .and_then(|text| text.parse().ok());
            let revision = agreed.unwrap_or(Revision::LATEST_LEGACY);
            self.handshake = Some(Handshake {
                revision: revision.min(Revision::LATEST_LEGACY),

                capabilities: result["capabilities"].clone(),
            });
            return Intent::Proper;
        }
        let evident = || {
            result
                .get("resultType")
                .or(result.get("supportedVersions"))
                .is_some()
        };
        if exchange.intent == Intent::Optional && exchange.modern && evident() {
            self.modern = true;
            return Intent::Proper;
        }
        exchange.intent
    }
}

fn is_huge(scalar: &Value) -> bool {
    match scalar {
        Value::String(text) => {
            let mut numbers = text.as_bytes().split(|byte| !byte.is_ascii_digit());
            text.len() >= HUGE_TEXT || numbers.any(|digits| digits.len() >= 16)
        }
        other => other.as_f64().is_some_and(|n| n.abs() >= HUGE_NUMBER),
    }
}
