//! URIs, templates, timestamps, icons and embedded resources, wherever they appear.

use std::sync::LazyLock;

use fluent_uri::Uri;
use regex::Regex;

use super::capabilities;
use super::inspect::Inspector;
use crate::finding::Severity;
use crate::protocol::Revision;
use crate::protocol::shapes::{Place, describe};
use crate::protocol::uri_template::UriTemplate;
use crate::registry::rule;

rule!(BAD_URI = "content/bad-uri", Error, ["resources/uri-valid"],
    what: "A resource's URI is not a URI by RFC 3986.",
    why: "Python SDK 1 refuses the whole message for a URI without a scheme, which is an error. A character that should be percent-encoded is a warning: clients encode it, and then ask for a URI that the server does not know.",
    fix: "give the URI a scheme, and percent-encode spaces and non-ASCII characters");

rule!(BAD_TEMPLATE = "content/bad-uri-template", Error, ["resources/templates-shape"],
    what: "A resource template is not a URI template by RFC 6570.",
    why: "Clients cannot fill it in. A character that the RFC forbids but the SDKs accept, such as a hyphen in a variable's name, is a warning.",
    fix: "write variables as {name}, with letters, digits and underscores, or as {+name} for a path");

rule!(BAD_TIMESTAMP = "content/bad-timestamp", Warning, ["resources/annotations-valid"],
    what: "`lastModified` is not an ISO 8601 time with a zone.",
    why: "TypeScript SDK 1 refuses the whole list or result.",
    fix: "write it like 2026-01-31T12:00:00Z");

rule!(UNSAFE_ICON = "content/unsafe-icon", Note, ["icons/safe-source"],
    what: "An icon's source is neither an https nor a data: URI.",
    why: "Clients must refuse to load it, so the icon does not show.",
    fix: "serve the icon over https, or embed it as a data: URI");

rule!(INCOMPLETE_EMBEDDING = "content/incomplete-embedding", Warning,
    ["tools/embedded-implies-resources", "prompts/embedded-resource-complete"],
    what: "A tool embeds a resource though the server offers no resources, or a prompt embeds one without a MIME type.",
    why: "The specification asks for both, so that a client can tell what the resource is and fetch it again.",
    fix: "declare the `resources` capability, and give embedded resources a `mimeType`");

pub(super) fn uri(inspector: &mut Inspector, place: &Place) {
    let text = place.value.as_str().unwrap_or_default();
    if Uri::parse(text).is_ok() {
        return;
    }
    // The server is not to blame for repeating a faulty URI of ours.
    let asked = inspector.scene.request()["params"]["uri"].as_str();
    if asked.is_some_and(|asked| Uri::parse(asked).is_err()) {
        return;
    }
    let scheme = text.find(':').map(|colon| &text[..=colon]);
    let (flaw, severity) = match scheme.map(Uri::parse) {
        Some(Ok(_)) => (
            "has a character that must be percent-encoded",
            Severity::Warning,
        ),
        _ => ("has no scheme", Severity::Error),
    };
    let finding = BAD_URI.finding(format!("{place}: {} {flaw}", describe(place.value)));
    inspector.report_value(place, finding.severity(severity));
}

pub(super) fn template(inspector: &mut Inspector, place: &Place) {
    let (flaw, severity) = match UriTemplate::parse(place.value.as_str().unwrap_or_default()) {
        Ok(template) => (template.flaw(), Severity::Warning),
        Err(fault) => (Some(fault), Severity::Error),
    };
    if let Some(flaw) = flaw {
        let finding = BAD_TEMPLATE.finding(format!("{place}: {flaw}"));
        inspector.report(place, finding.severity(severity));
    }
}

pub(super) fn timestamp(inspector: &mut Inspector, place: &Place) {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$")
            .expect("valid")
    });
    if !TIME.is_match(place.value.as_str().unwrap_or_default()) {
        let found = describe(place.value);
        let message = format!("{place}: expected a time with a zone, found {found}");
        inspector.report(place, BAD_TIMESTAMP.finding(message));
    }
}

pub(super) fn icon(inspector: &mut Inspector, place: &Place) {
    let scheme = place
        .value
        .as_str()
        .and_then(|source| source.split_once(':'));
    let is = |name| scheme.is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case(name));
    if !is("https") && !is("data") {
        let message = format!("{place}: clients do not load {}", describe(place.value));
        inspector.report(place, UNSAFE_ICON.finding(message));
    }
}

pub(super) fn embedded(inspector: &mut Inspector, place: &Place) {
    let (scene, resource) = (inspector.scene, &place.value["resource"]);
    match scene.method() {
        "prompts/get" if resource.is_object() && resource.get("mimeType").is_none() => {
            let finding =
                INCOMPLETE_EMBEDDING.finding(format!("{place}.resource has no `mimeType`"));
            inspector.report(
                place,
                finding.help("give the embedded resource a `mimeType`"),
            );
        }
        "tools/call"
            if scene.revision() >= Revision::V2025_06_18
                && capabilities::lacks(scene, "/resources") =>
        {
            let message = "a tool embeds a resource, but the server does not declare `resources`";
            let finding = INCOMPLETE_EMBEDDING.finding(message);
            scene
                .report(finding.help("declare the `resources` capability, or return a text block"));
        }
        _ => {}
    }
}
