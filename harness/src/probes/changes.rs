//! Whether the changes that our calls make are announced to a subscriber.

use serde_json::Value;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, timeout_at};

use super::calls::{Call, is_read_only};
use super::prober::{GRACE, Prober, drain};
use super::slow::IGNORED;
use super::subscriptions::Subscription;
use super::{lists, resources};
use crate::finding::Severity;
use crate::protocol::{self, ListKind, meta};
use crate::registry::rule;

rule!(LIST_UNANNOUNCED = "subscriptions/list-change-unannounced", Warning,
    ["tools/list-changed", "tools/list-changed-legacy", "resources/list-changed", "prompts/list-changed"],
    what: "The server declares listChanged, but a call changes the list and no notification follows.",
    why: "Clients rely on the declaration and never list again, so users do not see the change. For resources this is a note where an SDK made the declaration by itself, or another of our processes may have made the change.",
    fix: "send the list_changed notification after the change, or do not declare listChanged");
rule!(UPDATE_UNANNOUNCED = "subscriptions/update-unannounced", Warning, ["resources/updated-delivered"],
    what: "A call changes a resource that the client subscribed to, and no notification follows.",
    why: "The client goes on showing the old contents. It is a note where an SDK declared `subscribe` by itself, or another of our processes may have made the change.",
    fix: "send notifications/resources/updated after the change");

const UPDATED: &str = "notifications/resources/updated";
/// Calls after each of which we look. Later changes are seen at the end.
const MAX_LOOKS: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Watched<'a> {
    List(ListKind),
    Resource(&'a str),
}

/// What we last saw of something, and whether a change to it has been announced since.
struct Watch<'a> {
    what: Watched<'a>,
    seen: Vec<String>,
    announced: bool,
}

pub(super) struct Changes<'a> {
    subscription: Subscription<'a>,
    watches: Vec<Watch<'a>>,
    feed: Receiver<Value>,
    /// Which of the prober's launches the subscription is on.
    launch: usize,
    looks: usize,
    has_heard: bool,
    /// A call whose change was announced, which must not be once we have unsubscribed.
    trigger: Option<Value>,
}

impl Watched<'_> {
    async fn look(self, p: &mut Prober<'_>) -> Option<Vec<String>> {
        match self {
            Self::List(kind) => p.keys(kind).await,
            Self::Resource(uri) => Some(vec![
                resources::read(p, uri).await?.reply.result()?["contents"].to_string(),
            ]),
        }
    }

    fn is_announced_by(self, message: &Value) -> bool {
        match self {
            Self::List(kind) => {
                protocol::method(message)
                    == format!("notifications/{}/list_changed", kind.capability())
            }
            // An update may name a part of the resource.
            Self::Resource(_) => protocol::method(message) == UPDATED,
        }
    }
}

impl<'a> Changes<'a> {
    pub(super) async fn watch(p: &mut Prober<'a>) -> Self {
        // On legacy HTTP, announcements need a stream that the server may refuse.
        let can_hear = p.session.is_stdio() || p.is_modern();
        let subscription = if can_hear {
            Subscription::open(p).await
        } else {
            Subscription::default()
        };
        let (feed, launch) = (p.session.notifications(), p.relaunches);
        let lists = subscription.lists.iter().copied().map(Watched::List);
        let mut watches = Vec::new();
        for what in lists.chain(subscription.uris.iter().copied().map(Watched::Resource)) {
            if let Some(seen) = what.look(p).await {
                watches.push(Watch {
                    what,
                    seen,
                    announced: false,
                });
            }
        }
        Self {
            subscription,
            watches,
            feed,
            launch,
            looks: 0,
            has_heard: false,
            trigger: None,
        }
    }

    pub(super) async fn after(&mut self, p: &mut Prober<'a>, call: &Call<'_>) {
        if self.launch != p.relaunches {
            *self = Self::watch(p).await;
        } else if !is_read_only(call.tool) && self.looks < MAX_LOOKS {
            self.looks += 1;
            let culprit = format!("a call of {}", call.params["name"]);
            self.compare(p, &culprit).await;
            if self.hear_all() && self.trigger.is_none() {
                self.trigger = Some(call.params.clone());
            }
        }
    }

    pub(super) async fn finish(mut self, p: &mut Prober<'a>) {
        self.compare(p, "our calls").await;
        if self.launch != p.relaunches {
            return;
        }
        self.subscription.end(p).await;
        let Some(params) = self.trigger else {
            return;
        };
        // Twice, since one announcement may have crossed with the end of the subscription.
        p.ask("tools/call", params.clone()).await;
        p.session.fence().await;
        let mut feed = p.session.notifications();
        p.ask("tools/call", params).await;
        p.session.fence().await;
        let is_tagged = |message: &&Value| {
            message["params"]["_meta"]
                .get(meta::SUBSCRIPTION_ID)
                .is_some()
        };
        if let Some(message) = drain(&mut feed).iter().find(is_tagged) {
            let finding = IGNORED.finding("a subscription goes on after it was cancelled");
            p.report(
                finding
                    .subject("subscriptions/listen")
                    .evidence(message.to_string()),
            );
        }
    }

    async fn compare(&mut self, p: &mut Prober<'a>, culprit: &str) {
        for index in (0..self.watches.len()).rev() {
            let what = self.watches[index].what;
            let Some(now) = what.look(p).await.filter(|_| self.launch == p.relaunches) else {
                continue;
            };
            let Some(change) = lists::difference(&self.watches[index].seen, &now) else {
                continue;
            };
            if self.is_announced(index).await {
                self.watches[index] = Watch {
                    what,
                    seen: now,
                    announced: false,
                };

                continue;
            }
            // What goes on changing by itself, like a clock, was not changed by us.
            let is_steady = what.look(p).await == Some(now);
            self.hear_all();
            if !self.watches.remove(index).announced && is_steady {
                report(p, what, culprit, &change);
            }
        }
    }

    async fn is_announced(&mut self, index: usize) -> bool {
        let deadline = Instant::now() + GRACE;
        while !self.watches[index].announced {
            let Ok(Some(message)) = timeout_at(deadline, self.feed.recv()).await else {
                return false;
            };
            self.hear(&message);
        }
        true
    }

    fn hear(&mut self, message: &Value) {
        for watch in self
            .watches
            .iter_mut()
            .filter(|watch| watch.what.is_announced_by(message))
        {
            watch.announced = true;
            self.has_heard = true;
        }
    }

    /// Whether anything has been announced so far.
    fn hear_all(&mut self) -> bool {
        drain(&mut self.feed)
            .iter()
            .for_each(|message| self.hear(message));
        self.has_heard
    }
}

fn report(p: &Prober, what: Watched, culprit: &str, change: &str) {
    let finding = match what {
        Watched::List(kind) => {
            let message = format!(
                "after {culprit}, {change} in {}, and no list_changed came",
                kind.method()
            );
            LIST_UNANNOUNCED.finding(message).subject(kind.method())
        }
        Watched::Resource(uri) => {
            let message = format!("{culprit} changed the resource, and no notification came");
            UPDATE_UNANNOUNCED
                .finding(message)
                .subject(format!("resource {uri}"))
        }
    };
    // Unless the sandbox gives each process its own files, another of ours may have made the change.
    let is_data = matches!(
        what,
        Watched::Resource(_) | Watched::List(ListKind::Resources)
    );
    let is_private = p
        .run
        .sandbox()
        .is_some_and(|sandbox| sandbox.name() == "namespaces");
    let is_excused = !is_private || p.quirks.declares_changes_unasked;
    p.report(if is_data && is_excused {
        finding.severity(Severity::Note)
    } else {
        finding
    });
}
