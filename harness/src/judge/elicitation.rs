//! What a server asks of the user.

use std::collections::VecDeque;

use serde_json::Value;
use url::{Host, Url};

use super::ledger::remember;
use super::{Scene, members};
use crate::protocol::shapes::{Place, describe};
use crate::registry::rule;
use crate::schema::words;

rule!(pub(super) BAD_ELICITATION = "elicitation/bad-request", Error,
    ["elicitation/form-params", "elicitation/flat-schema", "elicitation/url-params", "elicitation/url-id", "message/server-request-shape"],
    what: "An elicitation has the wrong shape.",
    why: "Clients build a form from flat strings, numbers, booleans and choices, and refuse anything else, so the user is never asked. A nullable field is a warning, since Python SDK 1 allows it.",
    fix: "give a `message`, and either a `requestedSchema` whose properties each have a plain `type`, or \"mode\": \"url\" and a `url`");

rule!(SECRET_IN_FORM = "elicitation/secret-in-form", Warning,
    ["elicitation/no-secrets-in-forms", "elicitation/no-sensitive-data"],
    what: "A form seems to ask for a password, a key or payment details.",
    why: "The answer passes through the client, its logs and perhaps the model. This is a guess from the field's name.",
    fix: "collect secrets on your own page, with a URL elicitation");

rule!(RISKY_LINK = "elicitation/risky-link", Note, ["elicitation/no-links-in-forms", "elicitation/https-url"],
    what: "A form holds a link, or a URL elicitation does not use https.",
    why: "Clients show the target and ask for consent only for the `url` of a URL elicitation, and plain http exposes what the user enters.",
    fix: "send the user to a page with a URL elicitation and an https URL");

rule!(UNKNOWN_COMPLETION = "elicitation/unknown-completion", Error, ["elicitation/complete-notification"],
    what: "The server announces the end of an elicitation that it never sent to this client.",
    why: "The client that waits for it is not told, and another learns of it.",
    fix: "send the notification to the client that got the elicitation, with the same `elicitationId`");

/// The last words of a field's name that ask for a secret.
const SECRET_NAMES: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "api key",
    "secret key",
    "private key",
    "access token",
    "api token",
    "auth token",
    "card number",
    "credit card",
    "cvv",
];

/// The ids of the URL elicitations so far.
#[derive(Default)]
pub(super) struct Elicitations(VecDeque<Value>);

impl Elicitations {
    pub(super) fn judge(&mut self, scene: &Scene, params: &Value) {
        if params["mode"] == "url" {
            return self.link(scene, params);
        }
        let fields = || members(&params["requestedSchema"]["properties"]);
        for (name, _) in fields().filter(|(name, field)| is_secret(name, field)) {
            scene.report(
                SECRET_IN_FORM
                    .finding(format!("a form asks for {name:?}"))
                    .cause(name),
            );
        }
        let texts = fields()
            .map(|(_, field)| &field["description"])
            .chain([&params["message"]]);
        if texts
            .filter_map(Value::as_str)
            .any(|text| text.contains("https://") || text.contains("http://"))
        {
            scene.report(
                RISKY_LINK
                    .finding("the text of a form holds a link")
                    .cause("form"),
            );
        }
    }

    pub(super) fn link(&mut self, scene: &Scene, params: &Value) {
        remember(&mut self.0, params["elicitationId"].clone());
        let shown = describe(&params["url"]);
        match params["url"].as_str().map(Url::parse) {
            Some(Err(flaw)) => {
                let finding =
                    BAD_ELICITATION.finding(format!("params.url: {shown} is not a URL: {flaw}"));
                scene.report(finding.cause("params.url"));
            }
            Some(Ok(url)) if url.scheme() != "https" && !is_loopback(&url) => {
                scene.report(
                    RISKY_LINK.finding(format!("the user is sent to {shown}, without https")),
                );
            }
            _ => {}
        }
    }

    pub(super) fn completed(&self, scene: &Scene, params: &Value) {
        let id = &params["elicitationId"];
        if !self.0.contains(id) {
            scene.report(
                UNKNOWN_COMPLETION.finding(format!("no elicitation had the id {}", describe(id))),
            );
        }
    }
}

/// Whether a mismatch comes from an optional field as Python SDK 1 writes it.
pub(super) fn is_nullable_field(place: &Place) -> bool {
    let path = place.pattern();
    let member = path.strip_prefix("params.requestedSchema.properties.*.");
    place.value.is_null()
        && (member == Some("default")
            || (member == Some("type") && place.holder().get("anyOf").is_some()))
}

fn is_secret(name: &str, field: &Value) -> bool {
    let is_free_text =
        field["type"] == "string" && field.get("enum").or(field.get("oneOf")).is_none();
    let name = format!(" {}", words(name).join(" "));
    is_free_text
        && SECRET_NAMES
            .iter()
            .any(|secret| name.ends_with(&format!(" {secret}")))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
