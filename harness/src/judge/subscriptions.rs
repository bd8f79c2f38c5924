//! Change notifications: `subscriptions/listen` in the modern era, `resources/subscribe` before.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::ledger::Exchange;
use super::{Scene, items, members};
use crate::finding::Severity;
use crate::protocol::meta::SUBSCRIPTION_ID;
use crate::protocol::shapes::describe;
use crate::protocol::{self, Id};
use crate::registry::rule;

rule!(BAD_ACKNOWLEDGEMENT = "subscriptions/bad-acknowledgement", Error, ["subscriptions/ack-first", "subscriptions/ack-subset"],
    what: "A subscription does not begin with its acknowledgement, or acknowledges more than was asked for.",
    why: "A client waits for the acknowledgement to learn which notifications will come. One that is too wide is a warning.",
    fix: "first send notifications/subscriptions/acknowledged, with the part of the filter that you honour");

rule!(WRONG_ID = "subscriptions/wrong-id", Error, ["subscriptions/id-on-notifications", "subscriptions/result-has-id"],
    what: "A message of a subscription does not carry the id of its listen request.",
    why: "The client routes notifications by that id, and drops those without it.",
    fix: "put the listen request's id, with its JSON type, in `_meta` as `io.modelcontextprotocol/subscriptionId`");

rule!(UNREQUESTED = "subscriptions/unrequested", Error,
    ["subscriptions/only-requested-types", "subscriptions/no-request-scoped", "logging/request-scoped",
     "tasksext/no-progress-or-logs", "resources/updated-only-subscribed"],
    what: "The server sends a notification that no subscription asked for.",
    why: "In 2026-07-28 changes go only to listeners that named them, and progress and logs never do. Before that, an update of a resource that is not subscribed is a warning.",
    fix: "send each change only to the subscriptions whose filter names it");

rule!(ABRUPT_END = "subscriptions/abrupt-end", Warning, ["subscriptions/graceful-result", "subscriptions/teardown-cancelled"],
    what: "The server ends an acknowledged subscription with an error.",
    why: "A client tells an orderly end from a failure by a complete result or a cancellation. Either one passes.",
    fix: "end a subscription by answering its listen request with a complete result");

fn filter(listen: &Exchange) -> &Value {
    &listen.request["params"]["notifications"]
}

/// Whether an update of `uri` concerns a subscribed resource or a part of it.
fn concerns(subscribed: &str, uri: &str) -> bool {
    let plain = |uri| percent_decode_str(uri).decode_utf8_lossy().to_lowercase();
    uri == subscribed || plain(uri).starts_with(plain(subscribed).trim_end_matches('/'))
}

fn wants(listen: &Exchange, method: &str, params: &Value) -> bool {
    let filter = filter(listen);
    match method.trim_start_matches("notifications/") {
        "tools/list_changed" => filter["toolsListChanged"] == true,
        "prompts/list_changed" => filter["promptsListChanged"] == true,
        "resources/list_changed" => filter["resourcesListChanged"] == true,
        _ => {
            let mut subscribed = items(&filter["resourceSubscriptions"])
                .iter()
                .filter_map(Value::as_str);
            subscribed
                .any(|subscribed| concerns(subscribed, params["uri"].as_str().unwrap_or_default()))
        }
    }
}

fn listens<'a>(scene: &'a Scene) -> impl Iterator<Item = &'a Exchange> {
    scene
        .ledger
        .exchanges()
        .filter(|exchange| exchange.is_listen())
}

fn tagged<'a>(scene: &'a Scene, params: &Value) -> Option<&'a Exchange> {
    let id = Id::of(&params["_meta"][SUBSCRIPTION_ID])?;
    scene
        .ledger
        .get(&id)
        .filter(|exchange| exchange.is_listen())
}

fn wrong_id(scene: &Scene, what: &str, holder: &Value) {
    scene.report(
        WRONG_ID.finding(match holder["_meta"].get(SUBSCRIPTION_ID) {
            Some(id) => format!(
                "{what} names the subscription {}, which is not the id of its listen request",
                describe(id)
            ),
            None => format!("{what} has no subscription id"),
        }),
    );
}

pub(super) fn acknowledged(scene: &Scene, params: &Value) {
    let Some(listen) = tagged(scene, params) else {
        listens(scene).for_each(|listen| listen.acknowledged.set(true));
        return wrong_id(scene, "the acknowledgement", params);
    };
    listen.acknowledged.set(true);
    let excess = members(&params["notifications"]).find(|(name, granted)| {
        let asked = &filter(listen)[name];
        let is_asked = |uri: &Value| {
            let uri = uri.as_str().unwrap_or_default();
            items(asked)
                .iter()
                .any(|asked| concerns(asked.as_str().unwrap_or_default(), uri))
        };
        (**granted == true && *asked != true) || !items(granted).iter().all(is_asked)
    });
    if let Some((name, _)) = excess {
        let message = format!("the acknowledgement grants more `{name}` than was asked for");
        scene.report(
            BAD_ACKNOWLEDGEMENT
                .finding(message)
                .cause("wide")
                .severity(Severity::Warning),
        );
    }
}

pub(super) fn change(scene: &Scene, method: &str, params: &Value) {
    let unrequested = || {
        UNREQUESTED.finding(format!(
            "the server sent {method}, which no subscription asked for"
        ))
    };
    match tagged(scene, params) {
        Some(listen) if !listen.acknowledged.get() => {
            scene.report(
                BAD_ACKNOWLEDGEMENT.finding(format!("{method} came before the acknowledgement")),
            );
        }
        Some(listen) if wants(listen, method, params) => {}
        Some(_) => scene.report(unrequested()),
        None if scene.ledger.forgetful => {}
        None if listens(scene).any(|listen| wants(listen, method, params)) => {
            wrong_id(scene, method, params)
        }
        None => scene.report(unrequested()),
    }
}

pub(super) fn intruder(scene: &Scene, method: &str) {
    let message = format!("{method} was sent on a subscription, but belongs to a request");
    scene.report(UNREQUESTED.finding(message).cause("request-scoped"));
}

/// Sees every result, and judges those of listen requests.
pub(super) fn ended(scene: &Scene, exchange: &Exchange, result: &Value) {
    if !exchange.is_listen() {
        return;
    }
    if !exchange.acknowledged.get() && exchange.wanted && !scene.terms.closing {
        scene.report(
            BAD_ACKNOWLEDGEMENT
                .finding("the listen request was answered without an acknowledgement"),
        );
    } else if Id::of(&result["_meta"][SUBSCRIPTION_ID]) != Id::of(&exchange.request["id"]) {
        wrong_id(scene, "the result that ends a subscription", result);
    }
}

/// Sees every error, and judges those of listen requests.
pub(super) fn refused(scene: &Scene, exchange: &Exchange) {
    if exchange.acknowledged.get() && exchange.wanted {
        scene.report(ABRUPT_END.finding("the server ended a subscription with an error"));
    }
}

/// The resources that a legacy client has subscribed to.
#[derive(Default)]
pub(super) struct Resources(HashMap<String, Standing>);

#[derive(PartialEq)]
enum Standing {
    Subscribed,
    /// Updates may cross with the request that ends the subscription, and one more with its answer.
    Ending,
}

impl Resources {
    pub(super) fn sent(&mut self, message: &Value) {
        let standing = match protocol::method(message) {
            "resources/subscribe" => Standing::Subscribed,
            "resources/unsubscribe" => Standing::Ending,
            _ => return,
        };
        if let Some(uri) = message["params"]["uri"].as_str() {
            self.0.insert(uri.to_owned(), standing);
        }
    }

    pub(super) fn updated(&mut self, scene: &Scene, params: &Value) {
        let uri = params["uri"].as_str().unwrap_or_default();
        if !self.0.keys().any(|subscribed| concerns(subscribed, uri)) {
            let message = format!(
                "the server announced an update of {}, which is not subscribed",
                describe(&params["uri"])
            );
            return scene.report(UNREQUESTED.finding(message).severity(Severity::Warning));
        }
        let mut open = scene.ledger.exchanges();
        let crossing = open.any(|open| protocol::method(&open.request) == "resources/unsubscribe");
        if !crossing && self.0.get(uri) == Some(&Standing::Ending) {
            self.0.remove(uri);
        }
    }
}
