//! Faults in notifications: progress, logs, changes and subscriptions.

use serde_json::{Value, json};

use super::Sabotage;
use super::script::{CALL, log};
use crate::{LATEST_LEGACY, MODERN, SUBSCRIPTION_ID, error, notification, remove, response};

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const TRACKED_CALL: &str =
    "{request: tools/call, with: {name: list_notes, _meta: {progressToken: 7}}}";

pub fn table() -> Vec<Sabotage> {
    [general(), progress(), logging(), subscriptions()]
        .into_iter()
        .flatten()
        .collect()
}

fn updated(uri: &str) -> Value {
    notification("notifications/resources/updated", json!({"uri": uri}))
}

fn general() -> Vec<Sabotage> {
    let changed = || notification(TOOLS_CHANGED, json!({}));
    let cancelling = |name| {
        Sabotage::new(name, "notification/cancels-nothing").answer("tools/call", |answer, wire| {
            wire.send(notification(
                "notifications/cancelled",
                json!({"requestId": answer["id"]}),
            ));
        })
    };
    vec![
        Sabotage::new("update-without-uri", "notification/bad-params")
            .during_call([notification("notifications/resources/updated", json!({}))])
            .legacy_call()
            .says("uri is missing"),
        Sabotage::new("change-before-handshake", "notification/before-handshake")
            .at_start(move |wire| wire.send(changed()))
            .legacy_call(),
        Sabotage::new("undeclared-change", "capability/undeclared-notification")
            .during_call([changed()])
            .legacy_call()
            .severity("warning")
            .says("`tools.listChanged`"),
        Sabotage::new("update-without-subscription", "subscriptions/unrequested")
            .during_call([updated("notes://help")])
            .legacy_call()
            .severity("warning"),
        cancelling("cancels-legacy-call").legacy_call(),
        cancelling("cancels-modern-call").modern_call(),
    ]
}

fn progress() -> Vec<Sabotage> {
    let step = |token: Value, progress: u32| {
        notification(
            "notifications/progress",
            json!({"progressToken": token, "progress": progress}),
        )
    };
    vec![
        Sabotage::new("token-becomes-string", "progress/unknown-token")
            .during_call([step(json!("7"), 1)])
            .steps(LATEST_LEGACY, &[TRACKED_CALL]),
        Sabotage::new("progress-stalls", "progress/not-rising")
            .during_call([step(json!(7), 2), step(json!(7), 2)])
            .steps(MODERN, &[TRACKED_CALL])
            .says("from 2 to 2"),
        Sabotage::new("progress-after-answer", "progress/after-the-end")
            .answer("tools/call", move |_, wire| {
                wire.send_after(step(json!(7), 1))
            })
            .steps(MODERN, &[TRACKED_CALL]),
    ]
}

fn logging() -> Vec<Sabotage> {
    let logging = |name, rule, level| {
        Sabotage::new(name, rule)
            .declaring("logging", json!({}))
            .during_call([log(level, "counting")])
    };
    let asking = "{request: tools/call, with: {name: list_notes, _meta: {io.modelcontextprotocol/logLevel: error}}}";
    vec![
        logging("level-warn", "logging/bad-message", "warn").legacy_call(),
        logging("log-without-opt-in", "logging/unrequested", "info").modern_call(),
        logging("log-below-request-level", "logging/below-level", "info").steps(MODERN, &[asking]),
        logging("log-below-set-level", "logging/below-level", "debug")
            .request("logging/setLevel", |_, wire| wire.reply(json!({})))
            .steps(
                LATEST_LEGACY,
                &["{request: logging/setLevel, with: {level: info}}", CALL],
            )
            .says("logged at debug, though the client asked for info"),
        Sabotage::new(
            "undeclared-log-at-start",
            "capability/undeclared-notification",
        )
        .result("initialize", |result| {
            remove(&mut result["capabilities"], "logging")
        })
        .at_start(|wire| wire.send(log("info", "starting")))
        .legacy_call()
        .says("`logging`"),
    ]
}

/// A row that acts on the acknowledgement of a subscription, whose id the hook is given.
fn on_acknowledgement(
    name: &'static str,
    rule: &'static str,
    act: fn(Value, &mut Value, &mut super::Wire),
) -> Sabotage {
    Sabotage::new(name, rule)
        .server_message(move |message, wire| {
            if message["method"] == ACKNOWLEDGED {
                act(
                    message["params"]["_meta"][SUBSCRIPTION_ID].clone(),
                    message,
                    wire,
                );
            }
        })
        .steps(MODERN, &["{subscribe: 'notes://help'}", CALL])
}

/// A row that ends the subscription in its own way, when a tool is called.
fn ending(name: &'static str, rule: &'static str, answer: fn(&Value) -> Value) -> Sabotage {
    on_acknowledgement(name, rule, |id, _, wire| wire.memory = id)
        .request("tools/call", move |_, wire| wire.send(answer(&wire.memory)))
        .answer("subscriptions/listen", |_, wire| wire.drop_message())
}

fn tagged(mut notification: Value, id: Value) -> Value {
    notification["params"]["_meta"][SUBSCRIPTION_ID] = id;
    notification
}

fn subscriptions() -> Vec<Sabotage> {
    vec![
        on_acknowledgement(
            "update-before-acknowledgement",
            "subscriptions/bad-acknowledgement",
            |id, _, wire| {
                wire.send(tagged(updated("notes://help"), id));
            },
        ),
        on_acknowledgement(
            "wide-acknowledgement",
            "subscriptions/bad-acknowledgement",
            |_, message, _| {
                message["params"]["notifications"]["resourceSubscriptions"] =
                    json!(["notes://help", "a:b"]);
            },
        )
        .severity("warning"),
        on_acknowledgement("untagged-update", "subscriptions/wrong-id", |_, _, wire| {
            wire.send_after(updated("notes://help"));
        }),
        ending("untagged-ending", "subscriptions/wrong-id", |id| {
            response(id, json!({"resultType": "complete"}))
        }),
        on_acknowledgement(
            "update-of-another-resource",
            "subscriptions/unrequested",
            |id, _, wire| {
                wire.send_after(tagged(updated("notes://notes/a"), id));
            },
        ),
        on_acknowledgement(
            "log-on-subscription",
            "subscriptions/unrequested",
            |id, _, wire| {
                wire.send_after(tagged(log("info", "listening"), id));
            },
        ),
        ending(
            "subscription-ends-in-error",
            "subscriptions/abrupt-end",
            |id| error(id, -32603, "Shutting down"),
        ),
        Sabotage::new("change-without-listener", "subscriptions/unrequested")
            .during_call([notification(TOOLS_CHANGED, json!({}))])
            .modern_call(),
    ]
}
