//! Which request a response answers, and what is wrong if its id does not say.

use serde_json::Value;

use super::ledger::Closed;
use super::{Intent, Scene, members};
use crate::finding::Severity;
use crate::protocol::shapes::{self, describe};
use crate::protocol::{self, Id, code};
use crate::registry::rule;

rule!(WRONG_ID = "jsonrpc/wrong-id", Error, ["jsonrpc/response-id-matches"],
    what: "A response does not repeat its request's id, with the same value and JSON type.",
    why: "A client matches answers by id alone, so the request times out. Ids may be strings, and some clients start at 0.",
    fix: "copy the request's `id` into the response untouched, on error paths too");

rule!(STRAY = "jsonrpc/stray-response", Error, ["jsonrpc/single-response"],
    what: "A request is answered twice, or a response answers no request.",
    why: "The official clients raise an error for it, and some applications then disconnect. Python SDK 1 adds a second answer when a cancellation crosses the first, which is a note.",
    fix: "send exactly one response for each request");

rule!(NOTIFICATION_ANSWERED = "jsonrpc/notification-answered", Error, ["jsonrpc/no-reply-to-notification"],
    what: "The server answers a notification.",
    why: "A client cannot match the answer to any request. The official clients raise an error for it, and some applications then disconnect.",
    fix: "send nothing back for a message without an `id`, even if its method is unknown");

rule!(INVENTED_ID = "jsonrpc/invented-id", Warning,
    ["jsonrpc/unreadable-id-null", "jsonrpc/unreadable-id-absent"],
    what: "The error for an unreadable message has an id that the server made up.",
    why: "A client may take it for the answer to a real request with that id.",
    fix: "leave `id` out, or set it to null, when the request's id cannot be read");

/// How many open requests are tried for an answer that names none of them.
const CANDIDATES: usize = 32;

/// The id of the open request that `response` answers, and whether that is more than a guess.
pub(super) fn find(scene: &Scene, response: &Value) -> Option<(Id, bool)> {
    let (ledger, given) = (&scene.ledger, &response["id"]);
    if given.is_null() {
        return anonymous(scene, response).map(|id| (id, false));
    }
    let id = Id::of(given);
    if let Some(id) = id.clone().filter(|id| ledger.get(id).is_some()) {
        return Some((id, true));
    }
    let retyped = id.as_ref().and_then(retyped);
    if let Some(meant) = retyped.clone().filter(|id| ledger.get(id).is_some()) {
        wrong_id(scene, &meant, response);
        return Some((meant, true));
    }
    if ledger.forgetful
        || ledger.was_garbled(given)
        || retyped
            .as_ref()
            .is_some_and(|id| ledger.was_garbled(&id.to_value()))
    {
        return None;
    }
    let closed = ledger.closed().find(|closed| {
        [&id, &retyped]
            .iter()
            .any(|id| id.as_ref() == Some(&closed.id))
    });
    if ledger.is_garbled() && is_unreadable(response) {
        let message = format!(
            "the error for a malformed message has the id {}",
            describe(given)
        );
        scene.report(INVENTED_ID.finding(message));
    } else if let Some(closed) = closed {
        second_answer(scene, closed, response);
    } else {
        return misaddressed(scene, response).map(|id| (id, false));
    }
    None
}

fn retyped(id: &Id) -> Option<Id> {
    match id {
        Id::Number(number) => Some(Id::Text(number.to_string())),
        Id::Text(text) => Id::of(
            &serde_json::from_str::<serde_json::Number>(text)
                .ok()?
                .into(),
        ),
    }
}

fn is_unreadable(response: &Value) -> bool {
    let code = response["error"]["code"].as_i64();
    matches!(code, Some(code::PARSE_ERROR | code::INVALID_REQUEST))
}

/// An error may go without an id if the server could not read the request.
fn anonymous(scene: &Scene, response: &Value) -> Option<Id> {
    let ledger = &scene.ledger;
    if response.get("error").is_none() {
        return if ledger.is_garbled() {
            None
        } else {
            misaddressed(scene, response)
        };
    }
    let code = response["error"]["code"].as_i64();
    let unparsed = code == Some(code::PARSE_ERROR);
    let unsettled = ledger.has_unsettled_notification();
    let excusable = ledger
        .awaited()
        .find(|(_, exchange)| match exchange.intent {
            Intent::Improper => !(unparsed && ledger.is_garbled()),
            Intent::Optional => !unsettled,
            Intent::Proper => false,
        });
    if let Some((id, _)) = excusable {
        return Some(id.clone());
    }
    let refuses_params = is_unreadable(response) || code == Some(code::INVALID_PARAMS);
    if ledger.is_garbled() || (ledger.faulty_notification && refuses_params) {
        return None;
    }
    // Parsers have limits of size and depth, and HTTP may refuse a request unread.
    let unread = unparsed || (is_unreadable(response) && (!unsettled || scene.terms.provoked));
    if unread || !scene.stdio {
        let candidates = ledger.awaited().take(CANDIDATES);
        let largest = candidates.max_by_key(|(_, exchange)| exchange.request.to_string().len());
        return largest
            .filter(|_| unread || !unsettled)
            .map(|(id, _)| id.clone());
    }
    misaddressed(scene, response)
}

fn misaddressed(scene: &Scene, response: &Value) -> Option<Id> {
    let (ledger, result) = (&scene.ledger, &response["result"]);
    let has_substance = members(result).any(|(key, _)| !["_meta", "resultType"].contains(&&**key));
    let meant = ledger.awaited().take(CANDIDATES).find(|(_, exchange)| {
        let shape = shapes::result(protocol::method(&exchange.request));
        !result.is_object() || shape.fits(result, scene.revision())
    });
    let could_be_for_notification =
        !has_substance && is_placeholder(&response["id"]) && ledger.last_notification.is_some();
    match meant {
        Some((id, _)) if !(could_be_for_notification && ledger.has_unsettled_notification()) => {
            wrong_id(scene, id, response);
            return Some(id.clone());
        }
        _ if could_be_for_notification
            && (response["id"].is_null() || ledger.has_unsettled_notification()) =>
        {
            notification_answered(scene);
        }
        _ => {
            let id = describe(&response["id"]);
            scene.report(STRAY.finding(format!(
                "a response has the id {id}, which no open request has"
            )));
        }
    }
    None
}

/// What servers write for the id of a message that had none.
fn is_placeholder(id: &Value) -> bool {
    match id {
        Value::String(word) => {
            ["", "0", "null", "None", "undefined", "unknown", "error"].contains(&word.as_str())
        }
        other => other.as_f64().is_none_or(|number| number <= 1.0),
    }
}

fn second_answer(scene: &Scene, first: &Closed, response: &Value) {
    let id = describe(&response["id"]);
    let twice = STRAY.finding(format!("request {id} was answered twice"));
    let code = response["error"]["code"].as_i64();
    let notified = scene
        .ledger
        .last_notification
        .as_deref()
        .map(protocol::method);
    if first.guessed {
        // The fault was reported with the guess.
    } else if notified == Some("notifications/cancelled")
        && (code == Some(0) || first.code == Some(0))
    {
        scene.report(twice.cause("cancelled").severity(Severity::Note));
    } else if code.is_some() && code != first.code && scene.ledger.has_unsettled_notification() {
        notification_answered(scene);
    } else {
        scene.report(twice);
    }
}

fn wrong_id(scene: &Scene, meant: &Id, response: &Value) {
    let found = match response.get("id") {
        Some(id) => format!("the id {}", describe(id)),
        None => "no id".to_owned(),
    };
    let message = format!("the answer to request {} has {found}", meant.to_value());
    Scene::new(scene, scene.raw, scene.ledger.get(meant)).report(WRONG_ID.finding(message));
}

fn notification_answered(scene: &Scene) {
    let mut finding = NOTIFICATION_ANSWERED
        .finding("the server answered a notification")
        .evidence(scene.excerpt(scene.raw));
    finding.revisions.extend(scene.known_revision);
    finding.request = scene.ledger.last_notification.clone();
    scene.findings.add(finding);
}
