//! One message of the server with all that is known around it, and the way to report on it.

use std::ops::Deref;

use serde_json::Value;

use super::Context;
use super::ledger::Exchange;
use crate::finding::Finding;
use crate::protocol::{self, Revision};

const EVIDENCE_CHARACTERS: usize = 300;
/// Enough to hold whole any secret that begins in the evidence.
const MASKED_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    context: &'a Context,
    pub(super) raw: &'a [u8],
    /// The exchange that the message ends, if it is a response.
    exchange: Option<&'a Exchange>,
    /// `None` until the wire shows which era the connection is in.
    pub(super) known_revision: Option<Revision>,
    /// Findings are about the server, whichever request is answered.
    general: bool,
}

impl Deref for Scene<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.context
    }
}

impl<'a> Scene<'a> {
    pub(super) fn new(context: &'a Context, raw: &'a [u8], exchange: Option<&'a Exchange>) -> Self {
        let modern = exchange.is_some_and(|exchange| exchange.modern) && context.terms.modern;
        let known_revision = modern.then_some(Revision::MODERN);
        Self {
            context,
            raw,
            exchange,
            known_revision: known_revision.or(context.terms.revision()),
            general: false,
        }
    }

    pub(super) fn about_server(self) -> Self {
        Self {
            general: true,
            ..self
        }
    }

    /// The revision to judge by.
    pub(super) fn revision(&self) -> Revision {
        self.known_revision.unwrap_or(Revision::LATEST_LEGACY)
    }

    pub(super) fn is_modern(&self) -> bool {
        self.revision().is_modern()
    }

    /// The request that the message answers, or null.
    pub(super) fn request(&self) -> &'a Value {
        self.exchange
            .map_or(&Value::Null, |exchange| &exchange.request)
    }

    pub(super) fn method(&self) -> &'a str {
        protocol::method(self.request())
    }

    /// The start of `text`, masked before it is cut.
    pub(super) fn excerpt(&self, text: &[u8]) -> String {
        let start = String::from_utf8_lossy(&text[..text.len().min(MASKED_BYTES)]);
        let masked = self.secrets.mask(start.trim());
        match masked.char_indices().nth(EVIDENCE_CHARACTERS) {
            Some((end, _)) => format!("{}… ({} bytes)", &masked[..end], text.len()),
            None => masked.into_owned(),
        }
    }

    /// Reports a fault of the server as a whole.
    pub(super) fn report(&self, mut finding: Finding) {
        if finding.evidence.is_none() {
            finding = finding.evidence(self.excerpt(self.raw));
        }
        finding.revisions.extend(self.known_revision);
        if let Some(exchange) = self.exchange.or_else(|| self.ledger.only_awaited()) {
            finding = finding.during(&exchange.request);
        }
        self.findings.add(finding);
    }

    /// Reports a fault of the tool, prompt or method that answered.
    pub(super) fn report_about(&self, finding: Finding) {
        self.report(match self.method() {
            _ if self.general => finding,
            "" | "initialize" | "server/discover" => finding,
            // One handler serves endless URIs.
            method @ "resources/read" => finding.subject(method),
            _ => finding.subject(protocol::subject(self.request())),
        });
    }
}
