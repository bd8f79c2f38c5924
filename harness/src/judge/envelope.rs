//! The members that JSON-RPC gives every message.

use serde_json::Value;

use super::{Intent, Scene, members};
use crate::protocol::Revision;
use crate::protocol::shapes::{Shape, describe};
use crate::registry::rule;

rule!(BAD_VERSION = "jsonrpc/bad-version", Error, ["jsonrpc/version-field"],
    what: "A message lacks `\"jsonrpc\": \"2.0\"`.",
    why: "The official clients drop such a message, so the request times out.",
    fix: "put \"jsonrpc\": \"2.0\" in every message");

rule!(BAD_OUTCOME = "jsonrpc/bad-outcome", Error, ["jsonrpc/result-xor-error", "jsonrpc/result-is-object"],
    what: "A response does not have exactly one of `result` and `error`, or its result is not an object.",
    why: "The official TypeScript clients drop such a response, even for `\"error\": null` beside a result, so the request times out.",
    fix: "send either `result`, an object such as {}, or `error`, and leave the other out");

rule!(BAD_ERROR = "jsonrpc/bad-error", Error, ["jsonrpc/error-shape", "jsonrpc/error-code-integer"],
    what: "An error is not an object with an integer `code` and a string `message`.",
    why: "Clients cannot parse the response, so the request times out instead of failing with its reason.",
    fix: "send errors as {\"code\": -32603, \"message\": \"what went wrong\"}");

rule!(BAD_CALL = "jsonrpc/bad-method-or-params", Error,
    ["jsonrpc/method-and-params-types", "jsonrpc/rpc-prefix-reserved"],
    what: "A notification or request of the server has a faulty `method`, or `params` that are not an object.",
    why: "Clients drop the message. Names that begin with `rpc.` belong to JSON-RPC itself.",
    fix: "make `method` a string, and make `params` an object or leave it out");

rule!(NOTIFICATION_WITH_ID = "jsonrpc/notification-with-id", Error, ["jsonrpc/notification-has-no-id"],
    what: "A notification of the server has an `id`.",
    why: "Clients read it as a request for a method that they lack, or drop it.",
    fix: "leave `id` out of notifications; null is not the same as absent");

rule!(BATCH = "jsonrpc/unexpected-batch", Error, ["batch/not-sent"],
    what: "The server sends an array of messages.",
    why: "Batches exist only in revision 2025-03-26, and clients of other revisions drop them.",
    fix: "send each message on its own");

rule!(EXTRA_MEMBER = "jsonrpc/extra-member", Note, [],
    what: "A message has a top-level member that JSON-RPC does not define.",
    why: "The specification allows it, but TypeScript SDK 1 parses the envelope strictly and drops the whole message.",
    fix: "move the member into `_meta` of the result or the params");

const MEMBERS: [&str; 6] = ["jsonrpc", "id", "result", "error", "method", "params"];

pub(super) fn has_outcome(message: &Value) -> bool {
    message.get("result").or(message.get("error")).is_some()
}

pub(super) fn is_response(message: &Value) -> bool {
    has_outcome(message) || message.get("method").or(message.get("params")).is_none()
}

/// `is missing`, or `is 7`.
fn state(member: Option<&Value>) -> String {
    format!("is {}", member.map_or("missing".to_owned(), describe))
}

pub(super) fn version(scene: &Scene, message: &Value) {
    if message["jsonrpc"] != "2.0" {
        let state = state(message.get("jsonrpc"));
        scene.report(BAD_VERSION.finding(format!("`jsonrpc` {state}, and must be \"2.0\"")));
    }
    if let Some((extra, _)) = members(message).find(|(key, _)| !MEMBERS.contains(&key.as_str())) {
        scene.report(EXTRA_MEMBER.finding(format!("a message has the extra member {extra:?}")));
    }
}

pub(super) fn outcome(scene: &Scene, response: &Value, intent: Intent) {
    let bad =
        |cause: &str, message: String| scene.report(BAD_OUTCOME.finding(message).cause(cause));
    match (response.get("result"), response.get("error")) {
        (Some(_), Some(_)) => bad(
            "both",
            "a response has both `result` and `error`".to_owned(),
        ),
        (None, Some(error)) => error_object(scene, error),
        // A server that does not know a method often answers with whatever its dispatch returns.
        _ if intent != Intent::Proper => {}
        (None, None) => bad(
            "neither",
            "a response has neither `result` nor `error`".to_owned(),
        ),
        (Some(Value::Object(_)), None) => {}
        (Some(other), None) => {
            bad(
                "type",
                format!("`result` is {}, and must be an object", describe(other)),
            );
        }
    }
}

fn error_object(scene: &Scene, error: &Value) {
    let (path, member, wanted) = if !error.is_object() {
        ("error", Some(error), "an object")
    } else if !Shape::Integer.fits(&error["code"], scene.revision()) {
        ("error.code", error.get("code"), "an integer")
    } else if !error["message"].is_string() {
        ("error.message", error.get("message"), "a string")
    } else {
        return;
    };
    let message = format!("`{path}` {}, and must be {wanted}", state(member));
    scene.report(BAD_ERROR.finding(message).cause(path));
}

/// The method of a request or notification, if the rest of it is worth judging.
pub(super) fn method<'a>(scene: &Scene, message: &'a Value) -> Option<&'a str> {
    let (cause, problem) = match (message["method"].as_str(), message.get("params")) {
        (None, _) => (
            "method",
            format!(
                "`method` {}, and must be a string",
                state(message.get("method"))
            ),
        ),
        (Some(method), _) if method.starts_with("rpc.") => (
            "reserved",
            format!("the method {method:?} has a reserved name"),
        ),
        (Some(method), Some(params)) if !params.is_object() => (
            "params",
            format!(
                "`params` of {method} is {}, and must be an object",
                describe(params)
            ),
        ),
        (method, _) => return method,
    };
    scene.report(BAD_CALL.finding(problem).cause(cause));
    None
}

pub(super) fn is_request(scene: &Scene, message: &Value, method: &str) -> bool {
    let Some(id) = message.get("id") else {
        return false;
    };
    let is_notification = method.starts_with("notifications/");
    if is_notification {
        scene.report(NOTIFICATION_WITH_ID.finding(format!("{method} has the id {}", describe(id))));
    }
    !is_notification
}

pub(super) fn batch(scene: &Scene) {
    if !scene.terms.batched && scene.known_revision != Some(Revision::V2025_03_26) {
        scene.report(BATCH.finding("the server sent an array of messages"));
    }
}
