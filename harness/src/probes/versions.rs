//! Which revision `initialize` agrees on, for each one that we ask for.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::malformed;
use super::prober::{MOMENT, Prober, elements};
use crate::finding::Severity::{Error, Warning};
use crate::protocol::Revision;
use crate::registry::{Rule, rule};
use crate::run::Run;
use crate::session::{Client, Intent, Reply};

rule!(INVENTED_ECHOED = "version/invented-echoed", Error, ["lifecycle/version-counter-offer"],
    what: "`initialize` agrees to a revision that does not exist.",
    why: "The server echoes whatever it is asked for, so a newer client will speak a protocol that the server does not know.",
    fix: "echo the version only if it is in your list, and otherwise answer with your newest");
rule!(pub(super) NO_COUNTER_OFFER = "version/no-counter-offer", Error,
    ["lifecycle/version-counter-offer", "lifecycle/handles-negotiation-failures"],
    what: "A request for a revision that the server lacks gets no offer of another.",
    why: "A client that could have fallen back cannot connect. An error is a warning, since the specification shows one too; silence or death is an error.",
    fix: "answer an unknown version with the newest one that you support");
rule!(NOT_ECHOED = "version/not-echoed", Error, ["lifecycle/version-echo", "discover/versions-truthful"],
    what: "The server offers a revision, but does not agree to it when it is asked for.",
    why: "A client that speaks only that revision cannot connect. If only server/discover lists it, this is a warning.",
    fix: "answer a version that you support with that same version");
rule!(OLD_COUNTER_OFFER = "version/old-counter-offer", Warning, ["lifecycle/counter-offer-latest"],
    what: "The revision that the server offers instead of an unknown one is not its newest.",
    why: "Newer clients lose features that both sides have.",
    fix: "answer an unknown version with the newest one that you support");

rule!(EARLY_PING = "lifecycle/fatal-early-ping", Warning, [],
    what: "The server dies of a ping between `initialize` and notifications/initialized.",
    why: "The specification allows pings there, though few clients send one.",
    fix: "answer ping at any time; on Python SDK 1, upgrade to mcp 1.9.4 or later");

/// Two dates, for servers that take the lower or the higher of theirs and ours.
pub(super) const INVENTED: &str = "1999-01-01";
const INVENTED_LATER: &str = "2099-01-01";

/// A round trip before `initialized` gives the server time to send what it should hold back.
pub(super) async fn finish_handshake(p: &mut Prober<'_>) {
    let blame =
        EARLY_PING.finding("the server did not survive a ping before notifications/initialized");
    p.session.blame(Some(blame));
    let mut ping = p.session.send(p.cheap_request(), Intent::Optional);
    let is_answered = ping
        .within(MOMENT)
        .await
        .is_some_and(|reply| !reply.is_lost());
    if is_answered {
        p.session.blame(None);
    }
    p.session.notify("notifications/initialized", Value::Null);
    if !is_answered {
        p.clear_blame().await;
    }
}

#[derive(Default)]
pub(super) struct Negotiations {
    /// For each version that we asked for, the server's answer, or `None` for a refusal.
    answers: RefCell<BTreeMap<&'static str, Option<String>>>,
    /// The legacy revisions that `server/discover` lists.
    advertised: RefCell<Vec<Revision>>,
}

impl Negotiations {
    pub(super) fn record(&self, asked: &'static str, answer: Option<&str>) {
        self.answers
            .borrow_mut()
            .insert(asked, answer.map(str::to_owned));
    }

    pub(super) fn record_discovery(&self, discovery: &Value) {
        let listed = elements(&discovery["supportedVersions"]).iter();
        let known = listed.filter_map(|version| version.as_str()?.parse::<Revision>().ok());
        self.advertised
            .replace(known.filter(|revision| !revision.is_modern()).collect());
    }

    /// A second `initialize` may rightly be refused, so this comes last on its session.
    pub(super) async fn ask_again(&self, p: &mut Prober<'_>) {
        let params = json!({"protocolVersion": INVENTED_LATER, "capabilities": {}, "clientInfo": Client::info()});
        let request = p.session.envelope("initialize", params);
        let blame = malformed::FATAL.finding("the server did not survive a second initialize");
        let mut pending = None;
        p.survives(blame, |session| {
            pending = Some(session.send(request, Intent::Improper))
        })
        .await;
        if let Some(Reply::Result(result)) = pending.and_then(|mut pending| pending.try_reply())
            && result["protocolVersion"] == INVENTED_LATER
        {
            self.record(INVENTED_LATER, Some(INVENTED_LATER));
        }
    }

    pub(super) fn conclude(self, run: &Run) {
        let answers = self.answers.into_inner();
        let report = |rule: &Rule, severity, message: String| {
            run.report(
                rule.finding(message)
                    .subject("initialize")
                    .severity(severity),
            );
        };
        let is_echoed = |version: &str| {
            answers
                .get(version)
                .map(|answer| answer.as_deref() == Some(version))
        };
        let newest = Revision::ALL
            .map(Revision::as_str)
            .into_iter()
            .rfind(|version| is_echoed(version) == Some(true));
        for (&asked, answer) in &answers {
            match answer.as_deref() {
                None if newest.is_some() => {
                    report(
                        &NO_COUNTER_OFFER,
                        Warning,
                        format!(
                            "a request for {asked} got an error, not an offer of another revision"
                        ),
                    );
                }
                Some(answer) if answer == asked && [INVENTED, INVENTED_LATER].contains(&asked) => {
                    report(
                        &INVENTED_ECHOED,
                        Error,
                        format!("the server agreed to the invented revision {asked}"),
                    );
                }
                Some(offered) if offered != asked => {
                    if is_echoed(offered) == Some(false) {
                        report(
                            &NOT_ECHOED,
                            Error,
                            format!(
                                "the server offers {offered} instead of {asked}, but does not agree to a request for {offered}"
                            ),
                        );
                    } else if let Some(newest) = newest.filter(|newest| offered < *newest) {
                        report(
                            &OLD_COUNTER_OFFER,
                            Warning,
                            format!(
                                "the server offers {offered} instead of {asked}, though it speaks {newest}"
                            ),
                        );
                    }
                }
                _ => {}
            }
        }
        for revision in self.advertised.into_inner() {
            if is_echoed(revision.as_str()) == Some(false) {
                report(
                    &NOT_ECHOED,
                    Warning,
                    format!(
                        "server/discover lists {revision}, but initialize does not agree to it"
                    ),
                );
            }
        }
    }
}
