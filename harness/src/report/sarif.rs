//! SARIF 2.1.0, within the subset that GitHub's code scanning reads.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::paths::in_repository;
use super::plain;
use crate::finding::Finding;
use crate::outcome::{Report, ServerReport};
use crate::registry::{self, Rule};
use crate::text::visible;

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const PROJECT_FILES: [&str; 5] = [
    "mcp-check.toml",
    "pyproject.toml",
    "package.json",
    "Cargo.toml",
    "README.md",
];
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub(super) fn render(report: &Report) -> String {
    let ids: BTreeSet<_> = report.findings().map(|finding| &finding.rule).collect();
    let rules: Vec<_> = ids
        .into_iter()
        .filter_map(|id| registry::find(id))
        .map(rule)
        .collect();
    let (mut results, mut notifications) = (Vec::new(), Vec::new());
    for server in &report.servers {
        let anchor = anchor(server);
        results.extend(
            server
                .findings
                .iter()
                .map(|finding| result(server, finding, &anchor)),
        );
        let mut notify = |level: &str, text: String| {
            let text = visible(&format!("{}: {text}", server.name));
            notifications.push(json!({"level": level, "message": message(&text)}));
        };
        if let Some(failure) = &server.failure {
            notify("error", format!("not checked: {failure}"));
        }
        for skip in &server.skipped {
            notify("note", format!("skipped {}: {}", skip.what, skip.why));
        }
    }
    super::json::render(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "mcp-check", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": report.servers.iter().all(|server| server.failure.is_none()),
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
        }],
    }))
}

fn rule(rule: &Rule) -> Value {
    let mut descriptor = json!({
        "id": rule.id,
        "shortDescription": message(rule.what),
        "fullDescription": message(rule.why),
        "help": message(rule.fix),
        "defaultConfiguration": {"level": rule.severity},
        "properties": {"tags": [rule.area()]},
    });
    if let Some(link) = rule.link() {
        descriptor["helpUri"] = link.into();
    }
    descriptor
}

fn result(server: &ServerReport, finding: &Finding, anchor: &str) -> Value {
    let (file, line) = (finding.location.as_ref()).map_or((anchor, 1), |at| (&at.file, at.line));
    let identity = json!([server.name, finding.identity()]).to_string();
    let digest = Sha256::digest(identity);
    let fingerprint: String = digest[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    json!({
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": message(&plain::diagnostic(finding)),
        "locations": [{
            "physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line.max(1)}},
            "logicalLocations": [{
                "name": visible(&finding.subject),
                "fullyQualifiedName": visible(&format!("{}/{}", server.name, finding.subject)),
            }],
        }],
        "occurrenceCount": finding.count.max(1),
        // GitHub tells alerts apart by this key. Its own hash of the line would be the same for
        // all the findings that share an anchor.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
    })
}

/// In SARIF's plain text, `{0}` is a placeholder and `[text](target)` is a link.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

/// Code scanning refuses a result that has no file, and we see a server only from outside. So its
/// findings go to the script in its command or, failing that, to a file of its project.
fn anchor(server: &ServerReport) -> String {
    let words = shell_words::split(&server.target).unwrap_or_default();
    let scripts = words
        .iter()
        .map(String::as_str)
        .filter(|word| Path::new(word).extension().is_some());
    let exists = |file: &&str| Path::new(file).is_file() && in_repository(file).is_some();
    let found = scripts.chain(PROJECT_FILES).find(exists);
    found.unwrap_or(PROJECT_FILES[0]).to_owned()
}

fn uri(file: &str) -> String {
    match (in_repository(file), url::Url::from_file_path(file)) {
        (None, Ok(absolute)) => absolute.into(),
        (relative, _) => {
            utf8_percent_encode(relative.as_deref().unwrap_or(file), ESCAPED_IN_PATHS).to_string()
        }
    }
}
