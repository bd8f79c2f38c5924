//! Subscribing to changes, in either era.

use serde_json::{Value, json};
use tokio::time::timeout;

use super::cancellation;
use super::capabilities::not_implemented;
use super::prober::{Answer, Prober, elements};
use crate::finding::Severity;
use crate::protocol::{self, ListKind, meta};
use crate::registry::rule;
use crate::session::{Intent, Pending, Session};

rule!(REFUSED = "subscriptions/refused", Error, ["subscriptions/listen-supported", "resources/subscribe-answered"],
    what: "The server advertises change notifications, but refuses or never acknowledges a subscription.",
    why: "The client never learns of changes. A refusal with a code other than -32601, which may have a reason, is a warning.",
    fix: "accept the subscription; from 2026-07-28, send notifications/subscriptions/acknowledged first");

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const MAX_RESOURCES: usize = 10;

/// What the server has agreed to tell us of.
#[derive(Default)]
pub(super) struct Subscription<'a> {
    pub(super) lists: Vec<ListKind>,
    pub(super) uris: Vec<&'a str>,
    /// The open listen requests of a modern session.
    listens: Vec<Pending>,
}

pub(super) async fn probe(p: &mut Prober<'_>) {
    Subscription::open(p).await.end(p).await;
}

impl<'a> Subscription<'a> {
    /// Subscribes to all that the server advertises.
    pub(super) async fn open(p: &mut Prober<'a>) -> Self {
        let capabilities = &p.surface.capabilities;
        let announced = |kind: &ListKind| capabilities[kind.capability()]["listChanged"] == true;
        let subscribable = capabilities["resources"]["subscribe"] == true;
        let uris = p.surface.keys(ListKind::Resources).filter(|_| subscribable);
        let mut wanted = Self {
            lists: [ListKind::Tools, ListKind::Resources, ListKind::Prompts]
                .into_iter()
                .filter(announced)
                .collect(),
            uris: uris.take(MAX_RESOURCES).collect(),
            listens: Vec::new(),
        };
        if !p.is_modern() {
            let mut accepted = Vec::new();
            for uri in wanted.uris {
                if !accepts(p, "resources/subscribe", uri).await {
                    break;
                }
                accepted.push(uri);
            }
            wanted.uris = accepted;
            wanted
        } else if subscribable || !wanted.lists.is_empty() {
            wanted.listen(p).await.unwrap_or_default()
        } else {
            wanted
        }
    }

    async fn listen(mut self, p: &mut Prober<'a>) -> Option<Self> {
        let filter = json!({
            "toolsListChanged": true,
            "resourcesListChanged": true,
            "promptsListChanged": true,
            "resourceSubscriptions": self.uris,
        });
        let mut feed = p.session.notifications();
        let mut listen = p
            .session
            .start("subscriptions/listen", json!({"notifications": filter}));
        let request = listen.request().clone();
        // The judge reports a first message that is no acknowledgement.
        let is_first = |message: &Value| {
            protocol::method(message) == ACKNOWLEDGED
                || message["params"]["_meta"]
                    .get(meta::SUBSCRIPTION_ID)
                    .is_some()
        };
        let first = async {
            while let Some(message) = feed.recv().await {
                if is_first(&message) {
                    return Some(message);
                }
            }
            None
        };
        let patience = p.run.settings.timeout;
        let acknowledgement = tokio::select! {
            biased;
            Ok(Some(message)) = timeout(patience, first) => message,
            Some(reply) = listen.within(patience) => {
                let answer = p.answer(request, reply).await.filter(Answer::is_error)?;
                report_refusal(p, &answer, "listChanged or subscribe");
                return None;
            }
            else => {
                p.report(REFUSED.finding("the subscription was never acknowledged").about(&request));
                listen.cancel();
                return None;
            }
        };
        let honoured = &acknowledgement["params"]["notifications"];
        self.lists
            .retain(|kind| honoured[format!("{}ListChanged", kind.capability())] == true);
        let uris = elements(&honoured["resourceSubscriptions"]);
        self.uris
            .retain(|uri| uris.iter().any(|honoured| honoured == uri));
        // A second one, with another type of id, to which nothing may be sent.
        let mut request = p
            .session
            .envelope("subscriptions/listen", json!({"notifications": {}}));
        request["id"] = format!("listen-{}", request["id"]).into();
        self.listens = vec![listen, p.session.send(request, Intent::Optional)];
        Some(self)
    }

    pub(super) async fn end(mut self, p: &mut Prober<'_>) {
        if p.is_modern() {
            self.listens
                .retain_mut(|listen| listen.try_reply().is_none());
            if !self.listens.is_empty() && p.session.fence().await {
                let cancel = |_: &Session| self.listens.iter().for_each(Pending::cancel);
                p.survives(cancellation::fatal("a subscription"), cancel)
                    .await;
            }
            return;
        }
        for uri in self.uris {
            if !accepts(p, "resources/unsubscribe", uri).await {
                return;
            }
        }
    }
}

async fn accepts(p: &mut Prober<'_>, method: &str, uri: &str) -> bool {
    let Some(answer) = p.ask(method, json!({"uri": uri})).await else {
        return false;
    };
    if answer.is_error() {
        report_refusal(p, &answer, "resources.subscribe");
    }
    !answer.is_error()
}

fn report_refusal(p: &Prober, answer: &Answer, capability: &str) {
    p.report(not_implemented(answer, capability).unwrap_or_else(|| {
        let method = protocol::method(&answer.request);
        let message = format!("the server declares `{capability}` but refuses {method}");
        answer
            .finding(&REFUSED, message)
            .severity(Severity::Warning)
    }));
}
