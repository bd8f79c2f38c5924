//! Exchanges that end without an answer: whose fault each is.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::Value;

use super::connection::{Connection, Post};
use super::server;
use super::site::Site;
use crate::finding::Finding;

use crate::registry::rule;
use crate::run::Run;
use crate::session::{Exit, death};
use crate::transport::http::{Failure, shown};

rule!(CONNECTION_LOST = "http/connection-lost", Error, [],
    what: "The connection breaks before the answer is complete.",
    why: "The client cannot tell whether the call ran. An uncaught exception in the handler is the usual cause.",
    fix: "catch errors in the request handler, and answer with a JSON-RPC error");
rule!(SERVER_GONE = "http/server-gone", Error, [],
    what: "A server that had answered no longer accepts connections.",
    why: "It has most likely crashed, and taken every client's session with it.",
    fix: "read the server's log, or let mcp-check start it and show the crash: --url URL -- COMMAND");
rule!(TOO_LARGE = "http/answer-too-large", Error, [],
    what: "A body or an SSE event goes past the size limit.",
    why: "Clients hold a whole message in memory, so an endless one brings them down.",
    fix: "page or cut the result, and end each SSE event with a blank line");
rule!(pub(super) ENDLESS = "http/answer-never-ends", Error, [],
    what: "An answer keeps arriving, and never adds up to the response.",
    why: "Clients act only on whole messages. An SSE event is whole after a blank line.",
    fix: "write each message at once, and end each SSE event with a blank line");
rule!(COMPRESSED = "http/unasked-compression", Error, [],
    what: "An answer is compressed, though the request says Accept-Encoding: identity.",
    why: "Clients without a decompressor cannot read it. mcp-check unpacks nothing, so no small answer can grow into a huge one.",
    fix: "compress only with an encoding that the request's Accept-Encoding names");

pub(super) enum Outage {
    /// Nobody has reported it yet.
    Crash(Exit),
    /// A server that somebody else started has closed its port.
    Gone,
    Reported(String),
}

impl Outage {
    pub(super) fn finding(&self, run: &Run) -> Option<Finding> {
        match self {
            Self::Crash(exit) => Some(exited(run, exit)),
            Self::Gone => Some(SERVER_GONE.finding("the server stopped accepting connections")),
            Self::Reported(_) => None,
        }
    }
}

/// A crash that no session's request is to blame for.
pub(super) fn exited(run: &Run, exit: &Exit) -> Finding {
    SERVER_GONE
        .finding(format!("the server {exit}"))
        .evidence(death::tail(&run.secrets.mask(&exit.log)))
        .help("catch errors in the request handler, so that one request cannot end the process")
}

/// The fault of a server that is still there.
pub(super) fn finding(failure: &Failure, request: &Arc<Value>) -> Option<Finding> {
    let message = failure.to_string();
    match failure {
        Failure::Broken(_) if request.is_object() => {
            Some(CONNECTION_LOST.finding(message).about(request))
        }
        Failure::Broken(_) => Some(CONNECTION_LOST.finding(message)),
        Failure::TooLarge => Some(TOO_LARGE.finding(message)),
        Failure::Filler => Some(ENDLESS.finding(message)),
        Failure::Compressed(_) => Some(COMPRESSED.finding(message)),
        _ => None,
    }
}

impl Site {
    /// Whether a failure means that no further request will get through.
    pub(super) async fn outage(&self, run: &Run, failure: &Failure) -> Option<Outage> {
        let url = &self.client.url;
        if matches!(failure, Failure::Broken(_) | Failure::Unreachable(_)) {
            match self.server.death(url).await {
                Some((exit, true)) => return Some(Outage::Crash(exit)),
                Some((exit, false)) => return Some(Outage::Reported(format!("the server {exit}"))),
                None => {}
            }
            // A remote host that stops answering may as well be our own network's fault.
            let was_here = self.client.is_local && self.was_reached.load(Ordering::Relaxed);
            if was_here && !server::is_listening(url).await {
                return Some(Outage::Gone);
            }
        }
        let why = format!("{}: {failure}", shown(url));
        let why = match failure {
            Failure::Unreachable(cause) if cause.contains("UnknownIssuer") => {
                format!("{why}; name the certificate's issuer with --ca-cert")
            }
            Failure::Unreachable(_) | Failure::Declined(_) | Failure::Throttled { .. } => why,
            _ => return None,
        };
        run.give_up(&why);
        Some(Outage::Reported(why))
    }
}

impl Connection {
    /// Ends the session if the failure of `post` is an outage.
    pub(super) async fn ends_with(&self, failure: &Failure, post: Option<&Post>) -> bool {
        match self.site.outage(&self.run, failure).await {
            None => return false,
            Some(Outage::Reported(why)) => self.inbox.closed(why),
            // Before its first answer, the session would take a crash for a failure to start.
            Some(Outage::Crash(exit)) if self.has_heard.load(Ordering::Relaxed) => {
                self.inbox.exited(exit)
            }
            Some(outage) => {
                if let Some(finding) = outage.finding(&self.run) {
                    let why = finding.message.clone();
                    self.report(finding, post);
                    self.inbox.closed(why);
                }
            }
        }
        true
    }
}
