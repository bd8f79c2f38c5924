//! Secrets that the user gave the server, coming back over the wire.

use serde_json::Value;

use super::Scene;
use crate::finding::Severity;
use crate::registry::rule;

rule!(LEAKED = "secrets/leaked", Error, ["logging/no-secrets"],
    what: "A message holds a secret that was passed to the server.",
    why: "Clients store logs and show results to a model, which passes the secret on. Only values that you pass under a name such as API_KEY are looked for. It is an error in a log message, and a warning elsewhere.",
    fix: "keep credentials out of logs, errors and results; URLs and dumps of the settings are the usual carriers");

pub(super) fn judge(scene: &Scene, message: &Value) {
    if scene.secrets.is_empty() {
        return;
    }
    let Some(name) = scene.secrets.found_in(&String::from_utf8_lossy(scene.raw)) else {
        return;
    };
    if scene
        .secrets
        .found_in(&scene.request().to_string())
        .is_some()
    {
        return;
    }
    let (carrier, severity) = match message["method"].as_str() {
        Some("notifications/message") => ("a log message", Severity::Error),
        Some(method) => (method, Severity::Warning),
        None if message["result"].is_null() || message["result"]["isError"] == true => {
            ("an error", Severity::Warning)
        }
        None => ("a result", Severity::Warning),
    };
    let finding = LEAKED.finding(format!("{carrier} holds the value of {name}"));
    scene.report_about(finding.cause(name).severity(severity));
}
