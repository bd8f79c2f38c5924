//! What a server asks of the client: as requests in the legacy era, as `inputRequests` in the modern one.

use std::collections::VecDeque;

use serde_json::{Map, Value};

use super::elicitation::{BAD_ELICITATION, Elicitations};
use super::inspect::{inspect, later_revision};
use super::ledger::remember;
use super::results::BAD_INPUT_REQUIRED;
use super::sampling::{self, BAD_SAMPLING};
use super::{Scene, capabilities, envelope};
use crate::protocol::shapes::{self, describe};
use crate::protocol::{self, Id};
use crate::registry::rule;

rule!(IN_MODERN = "lifecycle/request-without-session", Error, ["stateless/no-server-requests"],
    what: "The server sends a request of its own in revision 2026-07-28.",
    why: "That revision has no server requests, not even `ping`, so no client answers.",
    fix: "return an `input_required` result instead, and send requests only after `initialize`");

rule!(TOO_EARLY = "lifecycle/request-too-early", Warning,
    ["lifecycle/initialize-first", "lifecycle/no-requests-before-initialized"],
    what: "The server sends a request other than `ping` before the handshake is over.",
    why: "The client may not be ready to answer it.",
    fix: "wait for `notifications/initialized` before asking the client for anything");

rule!(BAD_REQUEST = "jsonrpc/bad-server-request", Error,
    ["jsonrpc/server-request-id", "jsonrpc/server-request-id-unique", "progress/server-token-valid", "message/server-request-shape"],
    what: "A request of the server has a faulty or reused id, or a faulty or shared progress token.",
    why: "The client drops the request, or its answer or progress goes to the wrong one.",
    fix: "number the server's requests and progress tokens from a counter");

struct Asked {
    id: Id,
    /// Its progress token, while it is unanswered.
    token: Option<Id>,
}

#[derive(Default)]
pub(super) struct Asks {
    asked: VecDeque<Asked>,
    pub(super) elicitations: Elicitations,
}

impl Asks {
    pub(super) fn sent(&mut self, message: &Value) {
        if envelope::has_outcome(message)
            && let Some(id) = Id::of(&message["id"])
            && let Some(asked) = self.asked.iter_mut().rfind(|asked| asked.id == id)
        {
            asked.token = None;
        }
    }

    pub(super) fn has_asked(&self, id: &Id) -> bool {
        self.asked.iter().any(|asked| asked.id == *id)
    }

    pub(super) fn request(&mut self, scene: &Scene, request: &Value, method: &str) {
        if scene.is_modern() {
            return scene
                .report(IN_MODERN.finding(format!("the server sent the request {method}")));
        }
        self.identify(scene, request, method);
        if !scene.terms.initialized && method != "ping" {
            return scene.report(TOO_EARLY.finding(format!(
                "the server sent {method} before the handshake was over"
            )));
        }
        self.content(scene, request);
    }

    fn identify(&mut self, scene: &Scene, request: &Value, method: &str) {
        let bad = |cause: &str, problem: &str, value: &Value| {
            let message = format!("the server's {method} {problem} {}", describe(value));
            scene.report(BAD_REQUEST.finding(message).cause(cause));
        };
        let Some(id) = Id::of(&request["id"]) else {
            return bad(
                "id",
                "needs a string or an integer as its id, and has",
                &request["id"],
            );
        };
        if self.has_asked(&id) {
            bad("reused", "reuses the id", &request["id"]);
        }
        let given = &request["params"]["_meta"]["progressToken"];
        let token = Id::of(given);
        if token.is_some() && self.asked.iter().any(|asked| asked.token == token) {
            bad(
                "token",
                "shares with an open request the progress token",
                given,
            );
        }
        remember(&mut self.asked, Asked { id, token });
    }

    /// An entry of `inputRequests`.
    pub(super) fn input_request(&mut self, scene: &Scene, request: &Value) {
        if inspect(
            scene,
            &BAD_INPUT_REQUIRED,
            &shapes::INPUT_REQUEST,
            "inputRequests.*",
            request,
        ) {
            self.content(scene, request);
        }
    }

    fn content(&mut self, scene: &Scene, request: &Value) {
        let method = protocol::method(request);
        let Some((since, shape)) = shapes::server_request(method) else {
            return;
        };
        if scene.revision() < since {
            return scene.report(later_revision(
                scene,
                &format!("{method} exists only from {since}"),
            ));
        }
        // The same fault is then one finding in both eras.
        let scene = &scene.about_server();
        let none = Value::Object(Map::new());
        let params = request.get("params").unwrap_or(&none);
        capabilities::asked(scene, method, params);
        match method {
            "elicitation/create" => {
                inspect(scene, &BAD_ELICITATION, shape, "params", params);
                self.elicitations.judge(scene, params);
            }
            "sampling/createMessage" => {
                if inspect(scene, &BAD_SAMPLING, shape, "params", params) {
                    sampling::judge(scene, params);
                }
            }
            _ => drop(inspect(scene, &BAD_REQUEST, shape, "params", params)),
        }
    }
}
