//! The server's notifications: their shape, and which rules see each.

use serde_json::{Map, Value};

use super::inspect::{inspect, later_revision};
use super::{Memory, Scene, capabilities, logging, progress, subscriptions};
use crate::protocol::shapes::{self, describe};
use crate::protocol::{Id, Revision, meta};
use crate::registry::rule;

rule!(BAD_NOTIFICATION = "notification/bad-params", Error, ["message/notification-shape"],
    what: "A standard notification has the wrong shape.",
    why: "Clients drop it, and some raise an error.",
    fix: "correct the member that is named");

rule!(TOO_EARLY = "notification/before-handshake", Note, ["lifecycle/initialize-first"],
    what: "The server announces a change before it has answered `initialize`.",
    why: "No client listens yet. SDKs do this when tools are registered after the transport is connected.",
    fix: "register tools, prompts and resources before connecting");

rule!(BAD_CANCELLATION = "notification/cancels-nothing", Error, ["cancel/own-requests-only", "cancel/server-only-for-listen"],
    what: "The server cancels a request that is not its to cancel.",
    why: "A server may cancel only its own requests, and in 2026-07-28 only a subscription. The client goes on waiting for its answer.",
    fix: "end a client's request with an error response instead");

pub(super) fn judge(scene: &Scene, method: &str, params: Option<&Value>, memory: &mut Memory) {
    let none = Value::Object(Map::new());
    let params = params.unwrap_or(&none);
    let tagged = params["_meta"].get(meta::SUBSCRIPTION_ID).is_some();
    let mut scene = *scene;
    if tagged && scene.terms.modern {
        // One connection may serve both eras.
        scene.known_revision = Some(Revision::MODERN);
    }
    let scene = &scene;
    let Some((since, shape)) = shapes::notification(method) else {
        return;
    };
    if scene.revision() < since {
        if scene.known_revision.is_some() {
            scene.report(later_revision(
                scene,
                &format!("{method} exists only from {since}"),
            ));
        }
        return;
    }
    let name = method.trim_start_matches("notifications/");
    let rule = if name == "message" {
        &logging::BAD_MESSAGE
    } else {
        &BAD_NOTIFICATION
    };
    if !inspect(scene, rule, shape, method, params) {
        return;
    }
    match name {
        "progress" | "message" if tagged && scene.is_modern() => {
            subscriptions::intruder(scene, method)
        }
        "progress" => progress::judge(scene, params),
        "message" => memory.logging.judge(scene, params),
        "cancelled" => cancellation(scene, &params["requestId"], memory),
        "elicitation/complete" if scene.is_modern() => {}
        "elicitation/complete" => memory.asks.elicitations.completed(scene, params),
        "subscriptions/acknowledged" => subscriptions::acknowledged(scene, params),
        _ if scene.is_modern() => subscriptions::change(scene, method, params),
        _ if scene.known_revision.is_none() => {
            scene.report(
                TOO_EARLY.finding(format!("the server sent {method} before the handshake")),
            );
        }
        "resources/updated" => {
            if !capabilities::undeclared(scene, method, "/resources/subscribe") {
                memory.resources.updated(scene, params);
            }
        }
        list => {
            let pointer = format!("/{}", list.replace("list_changed", "listChanged"));
            capabilities::undeclared(scene, method, &pointer);
        }
    }
}

fn cancellation(scene: &Scene, named: &Value, memory: &Memory) {
    let Some(id) = Id::of(named) else {
        return;
    };
    let ledger = &scene.ledger;
    let is_listen = ledger.get(&id).is_some_and(|exchange| exchange.is_listen())
        || ledger
            .closed()
            .any(|closed| closed.listen && closed.id == id);
    if !is_listen && !memory.asks.has_asked(&id) && !ledger.forgetful {
        let owned = if scene.is_modern() {
            "a subscription"
        } else {
            "a request of its own"
        };
        let message = format!(
            "the server cancelled {}, which is not {owned}",
            describe(named)
        );
        scene.report(BAD_CANCELLATION.finding(message));
    }
}
