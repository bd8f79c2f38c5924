//! 2026-07-28: each request describes itself, and none depends on an earlier one.

use std::cell::RefCell;

use serde_json::{Value, json};

use super::lists::{self, DEPENDENT, UNSTABLE_CURSOR};
use super::prober::{Answer, Prober, Refusal, elements, keys_of};
use crate::finding::{Finding, Severity};
use crate::protocol::{ListKind, Revision, code, meta};
use crate::registry::rule;
use crate::session::{Client, Intent, Reply};

rule!(INCOMPLETE_META = "meta/incomplete-accepted", Warning, ["meta/required-fields-rejected", "stateless/no-prior-context"],
    what: "A request whose _meta lacks the client's capabilities or the version does not get error -32602.",
    why: "The server is guessing, or is using what an earlier request said.",
    fix: "read the version and the capabilities from each request, and refuse one that lacks them");
rule!(META_REFUSED = "meta/legal-request-refused", Error, ["meta/client-info-optional", "stateless/interleaved-conversations"],
    what: "A request is refused although its _meta has all that is required.",
    why: "clientInfo is optional, capabilities may be empty, unknown keys are legal, and all may differ from one request to the next.",
    fix: "require only protocolVersion and clientCapabilities, and ignore keys that you do not know");
rule!(NEEDS_DISCOVERY = "stateless/needs-discovery", Error, ["stateless/no-prior-context"],
    what: "A request is refused unless server/discover came before it.",
    why: "Clients need not call server/discover, and over HTTP each request may reach another replica.",
    fix: "serve each request from its own _meta");
rule!(UNSUPPORTED = "version/unsupported-not-refused", Error, ["version/unsupported-error"],
    what: "A request in a revision that the server lacks does not get error -32022 with data.supported and data.requested.",
    why: "That error is how a newer client finds a revision to fall back on. Checking only a connection's first request, as TypeScript SDK 2 does, is a note.",
    fix: "answer with error -32022 and data: {supported: [...], requested: ...}");
rule!(VERSIONS_UNNAMED = "version/initialize-refused-silently", Warning, ["version/initialize-names-versions"],
    what: "A server that speaks only 2026-07-28 refuses `initialize` without naming its revisions.",
    why: "The error is all that the user of an older client gets to see.",
    fix: "name the supported revisions in the error's message or data");

const FUTURE: &str = "2099-01-01";

pub(super) async fn probe_meta(p: &mut Prober<'_>) -> Option<()> {
    let method = p.plain_method();
    let mut anonymous = without(p, meta::CLIENT_INFO);
    anonymous["params"]["_meta"][meta::CLIENT_CAPABILITIES] = json!({});
    let extended = json!({"_meta": {
        "invalid.mcp-check/unknown": {"a": [1]},
        meta::CLIENT_CAPABILITIES: {"extensions": {"invalid.mcp-check/unknown": {}}, "experimental": {"unknown": {}}},
    }});
    let variants = [
        ("without clientInfo or capabilities", anonymous),
        (
            "with unknown keys and extensions",
            p.session.envelope(method, extended),
        ),
    ];
    for (how, pending) in
        variants.map(|(how, request)| (how, p.session.send(request, Intent::Proper)))
    {
        let answer = p.wait(pending).await?;
        if answer.is_error() {
            p.report(
                answer
                    .finding(&META_REFUSED, format!("a request {how} is refused"))
                    .cause(how),
            );
        }
    }
    leave_out(
        p,
        meta::CLIENT_CAPABILITIES,
        "a request without clientCapabilities",
    )
    .await;
    let answer = p.send_faulty(from_the_future(p, method)).await?;
    let finding = unsupported(&answer)?;
    p.report(if answer.is_error() {
        finding
    } else {
        finding.severity(Severity::Note)
    });
    Some(())
}

fn without(p: &Prober, key: &str) -> Value {
    let mut request = p.session.envelope(p.plain_method(), json!({}));
    if let Some(members) = request["params"]["_meta"].as_object_mut() {
        members.remove(key);
    }
    request
}

async fn leave_out(p: &mut Prober<'_>, key: &str, of: &str) {
    if let Some(answer) = p.send_faulty(without(p, key)).await {
        let codes = &[code::INVALID_PARAMS, code::HEADER_MISMATCH];
        p.report(answer.unlike(&Refusal {
            rule: &INCOMPLETE_META,
            of,
            codes,
            sdk_codes: &[],
        }));
    }
}

pub(super) fn from_the_future(p: &Prober, method: &str) -> Value {
    p.session
        .envelope(method, json!({"_meta": {meta::PROTOCOL_VERSION: FUTURE}}))
}

/// What is wrong with the answer to [`from_the_future`].
pub(super) fn unsupported(answer: &Answer) -> Option<Finding> {
    let problem = match &answer.reply {
        Reply::Error(error) if error["code"] == code::UNSUPPORTED_VERSION => {
            let supported = elements(&error["data"]["supported"]);
            if error["data"]["requested"] != FUTURE {
                "got an error whose data.requested does not name it"
            } else if !supported
                .iter()
                .any(|version| version == Revision::MODERN.as_str())
            {
                "got an error whose data.supported lacks the revision that the server speaks"
            } else {
                return None;
            }
        }
        Reply::Error(_) => "got an error other than -32022",
        Reply::Result(_) => "was served",
        Reply::Lost(_) => "got no answer",
    };
    Some(
        answer
            .finding(
                &UNSUPPORTED,
                format!("a request in revision {FUTURE} {problem}"),
            )
            .subject("server"),
    )
}

/// On a connection that has accepted no request yet, since some servers check only until then.
pub(super) async fn probe_undiscovered(p: &mut Prober<'_>) -> Option<()> {
    if let Some(answer) = p.send_faulty(from_the_future(p, "server/discover")).await {
        p.report(unsupported(&answer));
    }
    let answer = p.ask(p.plain_method(), json!({})).await?;
    p.session.greet(Revision::MODERN, Intent::Proper).await;
    if answer.is_error() && !p.ask(p.plain_method(), json!({})).await?.is_error() {
        p.report(answer.finding(
            &NEEDS_DISCOVERY,
            "the request is served only after server/discover",
        ));
    }
    Some(())
}

/// A dual-era server may take either of these requests for a legacy one.
pub(super) async fn probe_modern_only(p: &mut Prober<'_>) {
    leave_out(
        p,
        meta::PROTOCOL_VERSION,
        "a request without protocolVersion",
    )
    .await;
    let mut request = p.cheap_request();
    request["method"] = "initialize".into();
    request["params"] = json!({
        "protocolVersion": Revision::LATEST_LEGACY,
        "capabilities": {},
        "clientInfo": Client::info(),
    });
    if let Some(answer) = p
        .send(request, Intent::Optional)
        .await
        .filter(Answer::is_error)
        && !answer.reply.to_string().contains(Revision::MODERN.as_str())
    {
        p.report(answer.finding(
            &VERSIONS_UNNAMED,
            "initialize is refused without naming a supported revision",
        ));
    }
}

/// Compares lists between our two further connections and the first. Whichever comes second concludes.
#[derive(Default)]
pub(super) struct Comparison {
    differing: RefCell<Vec<ListKind>>,
    cursors: RefCell<Vec<(ListKind, String)>>,
}

impl Comparison {
    pub(super) async fn add(&self, p: &mut Prober<'_>) {
        for kind in p.declared_lists() {
            if !p.surface.items(kind).is_empty() {
                self.compare_items(p, kind).await;
                self.exchange_cursors(p, kind).await;
            }
        }
    }

    /// Whether one connection has left a difference to confirm, or a cursor to try.
    pub(super) fn needs_another(&self) -> bool {
        !self.differing.borrow().is_empty() || !self.cursors.borrow().is_empty()
    }

    async fn compare_items(&self, p: &mut Prober<'_>, kind: ListKind) -> Option<()> {
        let (first, here) = (keys_of(kind, p.surface.items(kind)), p.keys(kind).await?);
        let Some(change) = lists::difference(&first, &here) else {
            p.report(lists::reordered(kind, &first, &here));
            return None;
        };
        // Other sessions may be adding resources to the same store.
        let may_be_data = kind == ListKind::Resources && first.len() != here.len();
        if may_be_data || p.keys(kind).await? != here {
            return None;
        }
        // One of ours runs in another folder and one in a sandbox, so one difference proves nothing.
        if self.differing.borrow().contains(&kind) {
            let message = format!("another connection gets another list: {change}");
            p.report(DEPENDENT.finding(message).subject(kind.method()));
        }
        self.differing.borrow_mut().push(kind);
        Some(())
    }

    async fn exchange_cursors(&self, p: &mut Prober<'_>, kind: ListKind) -> Option<()> {
        let own = lists::page(p, kind, json!({})).await?.next?;
        self.cursors.borrow_mut().push((kind, own.clone()));
        let (_, foreign) = self
            .cursors
            .borrow()
            .iter()
            .find(|(listed, _)| *listed == kind)?
            .clone();
        if foreign == own {
            return None;
        }
        let answer = lists::page(p, kind, json!({"cursor": foreign}))
            .await?
            .answer;
        if answer.is_error() {
            let finding = answer.finding(
                &UNSTABLE_CURSOR,
                "a cursor from another connection is refused",
            );
            // Each stdio process may rightly sign its cursors with a key of its own.
            let severity = if p.session.is_stdio() {
                Severity::Note
            } else {
                Severity::Warning
            };
            p.report(finding.cause("connection").severity(severity));
        }
        Some(())
    }
}
