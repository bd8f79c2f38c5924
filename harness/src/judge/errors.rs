//! The codes, messages and data of errors.

use serde_json::Value;

use super::inspect::inspect;
use super::{Memory, Scene, items, members, output};
use crate::finding::Severity;
use crate::protocol::{Revision, code, meta, shapes};
use crate::registry::rule;

rule!(RESERVED_CODE = "errors/reserved-code", Error,
    ["jsonrpc/reserved-code-range", "errors/reserved-subrange", "errors/retired-codes",
     "errors/custom-codes-outside-reserved", "errors/legacy-subrange-unused"],
    what: "An error has a code that is reserved or retired.",
    why: "Clients give codes from -32768 to -32000 a fixed meaning. In 2026-07-28 a retired or undefined code from -32099 to -32020 is an error, and one from -32019 to -32000 a note. Any other undefined one below -32099 is a warning.",
    fix: "use -32602 for bad params, -32603 for an internal failure, or a code of your own above -32000");

rule!(MISUSED_CODE = "errors/misused-code", Error, ["errors/defined-code-meaning"],
    what: "An error has one of the codes -32020 to -32022 where its meaning cannot apply.",
    why: "Clients react to these codes by retrying with other headers, capabilities or versions, which cannot help.",
    fix: "keep -32020 for HTTP headers, -32021 for undeclared client capabilities and -32022 for unsupported versions");

rule!(BAD_DATA = "errors/bad-data", Error, ["capability/missing-client-error", "elicitation/required-error-shape"],
    what: "Error -32021 or -32042 lacks the data that a client needs to act on it.",
    why: "The client cannot tell which capability to declare, or which page the user must visit.",
    fix: "give -32021 `data.requiredCapabilities`, an object, and -32042 `data.elicitations`, a list of URL elicitations");

rule!(LONG_MESSAGE = "errors/long-message", Note, ["jsonrpc/error-message-concise"],
    what: "An error's message runs over several lines.",
    why: "Clients show the message to a user or a model as one sentence.",
    fix: "keep `message` to one sentence, and put details in `data`");

const MAX_LINES: usize = 3;

pub(super) fn judge(scene: &Scene, error: &Value, memory: &mut Memory) {
    let message = error["message"].as_str().unwrap_or_default();
    if scene.method() == "tools/call" && output::sdk_complaint(scene, message) {
        return;
    }
    if message.lines().nth(MAX_LINES).is_some() {
        let lines = message.lines().count();
        scene.report(LONG_MESSAGE.finding(format!("an error's message has {lines} lines")));
    }
    let Some(code) = error["code"].as_i64() else {
        return;
    };
    if let Some((severity, reason)) = reservation(scene, code) {
        let finding = RESERVED_CODE.finding(format!("the error code {code} {reason}"));
        scene.report(finding.cause(reason).severity(severity));
    }
    let data = &error["data"];
    if let Some(shape) = shapes::error_data(code, scene.revision())
        && !inspect(scene, &BAD_DATA, shape, "error.data", data)
    {
        return;
    }
    for link in items(&data["elicitations"]) {
        memory.asks.elicitations.link(scene, link);
    }
    if let Some(misuse) = misuse(scene, code, data).filter(|_| scene.is_modern()) {
        let finding = MISUSED_CODE.finding(format!("error {code} {misuse}"));
        scene.report(finding.cause(code.to_string()));
    }
}

fn reservation(scene: &Scene, code: i64) -> Option<(Severity, &'static str)> {
    match code {
        code::PARSE_ERROR | code::INTERNAL_ERROR..=code::INVALID_REQUEST => None,
        -32768..=-32100 => Some((Severity::Warning, "is reserved by JSON-RPC")),
        _ if !scene.is_modern() => None,
        code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH => None,
        // The probe that reads a missing resource reports this.
        code::RESOURCE_NOT_FOUND if scene.method() == "resources/read" => None,
        code::RESOURCE_NOT_FOUND | code::URL_ELICITATION_REQUIRED => {
            Some((Severity::Error, "was retired in 2026-07-28"))
        }
        -32099..=-32020 => Some((Severity::Error, "is reserved for the specification")),
        -32019..=-32000 => Some((
            Severity::Note,
            "is in a range that new servers should avoid",
        )),
        _ => None,
    }
}

fn misuse(scene: &Scene, code: i64, data: &Value) -> Option<&'static str> {
    let declared = &scene.request()["params"]["_meta"][meta::CLIENT_CAPABILITIES];
    match code {
        code::HEADER_MISMATCH if scene.stdio => Some("is about HTTP headers, and stdio has none"),
        code::MISSING_CAPABILITY if covers(declared, &data["requiredCapabilities"]) => {
            Some("names no capability that the request lacks")
        }
        code::UNSUPPORTED_VERSION
            if items(&data["supported"])
                .iter()
                .any(|v| v == Revision::MODERN.as_str()) =>
        {
            Some("refuses a version that it lists as supported")
        }
        _ => None,
    }
}

fn covers(declared: &Value, needed: &Value) -> bool {
    members(needed).all(|(name, part)| declared.get(name).is_some_and(|have| covers(have, part)))
}
