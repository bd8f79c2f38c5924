//! Using a feature that its owner did not declare.

use serde_json::Value;

use super::Scene;
use crate::finding::Severity;
use crate::protocol::meta;
use crate::registry::rule;

rule!(UNDECLARED = "capability/undeclared-notification", Warning,
    ["lifecycle/negotiated-capabilities", "lifecycle/negotiated-capabilities-should", "logging/capability-declared"],
    what: "The server sends log or change notifications without declaring the capability for them.",
    why: "Clients set up their handlers from the capabilities, so the notifications are lost. The Python SDKs choose the capabilities for their user, so on those it is a note.",
    fix: "declare the capability that is named, or stop sending the notification");

rule!(NOT_OFFERED = "capability/not-offered-by-client", Error,
    ["lifecycle/negotiated-capabilities", "lifecycle/negotiated-capabilities-should", "capability/client-undeclared-unused",
     "mrtr/declared-capabilities-only", "elicitation/declared-modes-only", "sampling/tools-need-capability",
     "sampling/context-needs-capability", "roots/capability-checked"],
    what: "The server asks for elicitation, sampling or roots in a way that the client did not declare.",
    why: "The client cannot answer. In 2026-07-28 the call then never finishes, which is an error. Before, the client can refuse the request, so it is a warning.",
    fix: "check the client's capabilities first, and do without or fail with a clear message");

/// Reads what the server declared for the era of the scene, which is null until it is known.
fn read<T>(scene: &Scene, read: impl FnOnce(&Value) -> T) -> T {
    match &scene.terms.handshake {
        _ if scene.is_modern() => scene.catalog.with_capabilities(read),
        Some(handshake) => read(&handshake.capabilities),
        None => read(&Value::Null),
    }
}

/// Whether the server is known not to have declared what the JSON pointer names.
pub(super) fn lacks(scene: &Scene, pointer: &str) -> bool {
    read(scene, |declared| {
        let setting = pointer
            .split('/')
            .skip(1)
            .fold(declared, |part, name| &part[name]);
        declared.is_object() && (setting.is_null() || *setting == false)
    })
}

/// Reports a notification that the server did not declare, and returns whether it is one.
pub(super) fn undeclared(scene: &Scene, method: &str, pointer: &str) -> bool {
    let lacking = lacks(scene, pointer);
    if lacking {
        let capability = pointer[1..].replace('/', ".");
        let message = format!("the server sent {method} without declaring `{capability}`");
        let finding = UNDECLARED.finding(message).cause(capability);
        scene.report(match read(scene, is_python_sdk) {
            true => finding.severity(Severity::Note),
            false => finding,
        });
    }
    lacking
}

/// They spell out every flag with one value, and SDK 1 adds an empty `experimental`.
fn is_python_sdk(declared: &Value) -> bool {
    let [tools, prompts, resources] =
        ["tools", "prompts", "resources"].map(|name| &declared[name]["listChanged"]);
    let spelled_out = tools.is_boolean() && tools == prompts && tools == resources;
    (spelled_out && declared["resources"]["subscribe"] == *tools)
        || declared["experimental"]
            .as_object()
            .is_some_and(|named| named.is_empty())
}

/// Judges a request of the server by what the client declared for it.
pub(super) fn asked(scene: &Scene, method: &str, params: &Value) {
    let client = match scene.is_modern() {
        true => &scene.request()["params"]["_meta"][meta::CLIENT_CAPABILITIES],
        false => &scene.terms.client_capabilities,
    };
    let family = method.split('/').next().unwrap_or_default();
    let has = |feature: &str| !client[family][feature].is_null();
    let refined = scene.revision() >= crate::Revision::V2025_11_25;
    let uses = |member: &str| refined && !params[member].is_null();
    let feature = match family {
        "ping" => return,
        _ if client[family].is_null() => "",
        "elicitation" if params["mode"] == "url" && !has("url") => ".url",
        "elicitation" if params["mode"] != "url" && has("url") && !has("form") => ".form",
        "sampling" if (uses("tools") || uses("toolChoice")) && !has("tools") => ".tools",
        "sampling"
            if uses("includeContext") && params["includeContext"] != "none" && !has("context") =>
        {
            ".context"
        }
        _ => return,
    };
    let capability = format!("{family}{feature}");
    let message =
        format!("the server sent {method}, but the client did not declare `{capability}`");
    let finding = NOT_OFFERED.finding(message).cause(capability);
    scene.report(match scene.is_modern() && feature != ".context" {
        true => finding,
        false => finding.severity(Severity::Warning),
    });
}
