//! Features that are there but not declared, or declared but not there.

use serde_json::json;

use super::prober::{Answer, Prober, Refusal, elements};
use crate::finding::Finding;
use crate::protocol::{self, ListKind, code};
use crate::registry::rule;

use crate::text::counted;

rule!(pub(super) UNDECLARED = "capability/undeclared", Error,
    ["tools/capability-declared", "resources/capability-declared", "prompts/capability-declared", "completion/capability-declared"],
    what: "The server has tools, resources, prompts or completions, but does not declare the capability.",
    why: "Clients ask only for what is declared, so users never see them.",
    fix: "add the capability to the result of initialize and of server/discover");
rule!(UNDECLARED_SERVED = "capability/undeclared-not-refused", Note,
    ["capability/undeclared-method-not-found", "completion/unsupported-code"],
    what: "A method of a capability that is not declared does not get error -32601.",
    why: "No client minds, and several SDKs answer with an empty result by themselves.",
    fix: "answer with error -32601, or declare the capability");
rule!(NOT_IMPLEMENTED = "capability/not-implemented", Error,
    ["logging/set-level-answered", "resources/subscribe-answered", "subscriptions/listen-supported"],
    what: "The server declares a capability, but answers one of its methods with error -32601.",
    why: "Clients use what is declared. Some call logging/setLevel as they connect, and give up when it fails.",
    fix: "implement the method, or do not declare the capability");

/// The finding for a declared capability's method that turns out not to exist.
pub(super) fn not_implemented(answer: &Answer, capability: &str) -> Option<Finding> {
    let method = protocol::method(&answer.request);
    let message = format!("the server declares `{capability}` but has no method {method}");
    (answer.reply.code() == Some(code::METHOD_NOT_FOUND))
        .then(|| answer.finding(&NOT_IMPLEMENTED, message))
}

pub(super) fn undeclared_served(answer: &Answer) -> Option<Finding> {
    answer.unlike(&Refusal {
        rule: &UNDECLARED_SERVED,
        of: "a method of an undeclared capability",
        codes: &[code::METHOD_NOT_FOUND],
        sdk_codes: &[],
    })
}

pub(super) async fn probe_undeclared(p: &mut Prober<'_>) {
    for kind in ListKind::ALL {
        let capability = kind.capability();
        // Where the answer never comes or kills the server, the unknown method has shown that.
        if p.surface.declares(capability) || !p.quirks.answers_unknown_methods {
            continue;
        }
        let Some(answer) = p.ask(kind.method(), json!({})).await else {
            return;
        };
        let count = elements(&answer.result()[kind.field()]).len();
        if count > 0 {
            let items = counted(count, kind.noun());
            let message = format!("the server has {items} but does not declare `{capability}`");
            p.report(answer.finding(&UNDECLARED, message));
        } else if p.is_modern() {
            p.report(undeclared_served(&answer));
        }
    }
}
