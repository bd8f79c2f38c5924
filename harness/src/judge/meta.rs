//! The keys and reserved values of `_meta`.

use serde_json::Value;

use super::{Scene, members};
use crate::finding::Severity;
use crate::protocol::Revision;
use crate::protocol::meta::SERVER_INFO;
use crate::protocol::shapes::describe;
use crate::registry::rule;

rule!(BAD_KEY = "meta/bad-key", Warning, ["meta/key-format", "extension/identifier-format"],
    what: "A key of `_meta`, or the name of an extension, is malformed.",
    why: "A client that checks keys may drop the value or the message. The `_fastmcp` key comes with that framework, so it is a note.",
    fix: "write keys like com.example/my-key: a reversed domain, a slash, and a name with a letter or digit at each end");

rule!(ODD_PREFIX = "meta/odd-prefix", Note, ["meta/reverse-dns-prefix", "meta/reserved-prefix"],
    what: "A key of `_meta` has a prefix that is reserved for MCP, or a domain that is not reversed.",
    why: "The key may clash with one that the protocol or someone else defines.",
    fix: "use your own domain, reversed: com.example/my-key");

rule!(BAD_TRACE = "meta/bad-trace-context", Warning, ["meta/trace-context-format"],
    what: "`traceparent`, `tracestate` or `baggage` is not in its W3C format.",
    why: "Tracing libraries discard the value, which breaks the trace.",
    fix: "let an OpenTelemetry propagator write these values");

rule!(NO_SERVER_INFO = "meta/no-server-info", Warning, ["meta/server-info-in-results", "discover/server-info"],
    what: "A result does not name the server in `_meta`.",
    why: "Without a handshake, this is how a client learns whom it talks to. It is a warning for `server/discover`, and a note for other results.",
    fix: "add \"io.modelcontextprotocol/serverInfo\": {\"name\": ..., \"version\": ...} to each result's `_meta`");

const OFFICIAL_PREFIX: &str = "io.modelcontextprotocol";
const OFFICIAL_NAMES: [&str; 6] = [
    "serverInfo",
    "subscriptionId",
    "related-task",
    "model-immediate-response",
    "tasks",
    "ui",
];
const TOP_LEVEL_DOMAINS: [&str; 5] = ["com", "org", "net", "io", "dev"];

pub(super) fn judge(scene: &Scene, meta: &Value) {
    if scene.revision() < Revision::V2025_06_18 {
        return;
    }
    for (key, value) in members(meta) {
        let (prefix, name) = key.split_once('/').unwrap_or(("", key));
        if prefix == OFFICIAL_PREFIX && OFFICIAL_NAMES.contains(&name) {
            continue;
        }
        if key == "_fastmcp" {
            let finding = BAD_KEY.finding("the `_meta` key \"_fastmcp\" is malformed");
            scene.report(finding.cause(key).severity(Severity::Note));
        } else if !is_key(key) {
            scene.report(BAD_KEY.finding(format!("the `_meta` key {key:?} is malformed")));
        } else if let Some(oddity) = oddity(prefix) {
            scene.report(
                ODD_PREFIX
                    .finding(format!("the prefix of the `_meta` key {key:?} {oddity}"))
                    .cause(oddity),
            );
        } else if scene.is_modern()
            && is_bad_trace(key, value)
            && scene.request()["params"]["_meta"][key] != *value
        {
            let message = format!(
                "`{key}` is {}, which is not its W3C format",
                describe(value)
            );
            scene.report(BAD_TRACE.finding(message).cause(key));
        }
    }
}

pub(super) fn extensions(scene: &Scene, extensions: &Value) {
    if let Some((name, _)) =
        members(extensions).find(|(name, _)| !is_key(name) || !name.contains('/'))
    {
        let message = format!("the extension {name:?} is not named like com.example/name");
        scene.report(BAD_KEY.finding(message).cause("extension"));
    }
}

pub(super) fn server_info(scene: &Scene, result: &Value) {
    if result["_meta"].get(SERVER_INFO).is_none() {
        let method = scene.method();
        let finding =
            NO_SERVER_INFO.finding(format!("the result of {method} does not name the server"));
        scene.report(match method {
            "server/discover" => finding,
            _ => finding.severity(Severity::Note),
        });
    }
}

fn is_key(key: &str) -> bool {
    let is_word = |word: &str, inner: &str| {
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        let legal = word.chars().all(|c| alphanumeric(c) || inner.contains(c));
        legal && word.starts_with(alphanumeric) && word.ends_with(alphanumeric)
    };
    let is_label =
        |label: &str| is_word(label, "-") && !label.starts_with(|c: char| c.is_ascii_digit());
    let is_name = |name: &str| name.is_empty() || is_word(name, "-_.");
    match key.split_once('/') {
        Some((prefix, name)) => prefix.split('.').all(is_label) && is_name(name),
        None => is_name(key),
    }
}

fn oddity(prefix: &str) -> Option<&'static str> {
    let (first, rest) = prefix.split_once('.')?;
    let (second, last) = (rest.split('.').next()?, rest.rsplit('.').next()?);
    if ["mcp", "modelcontextprotocol"].contains(&second) {
        return Some("is reserved for MCP");
    }
    let forward = TOP_LEVEL_DOMAINS.contains(&last) && !TOP_LEVEL_DOMAINS.contains(&first);
    forward.then_some("is a domain that is not reversed")
}

fn is_bad_trace(key: &str, value: &Value) -> bool {
    let is_parent = |text: &str| {
        let is_hex = |part: &str| {
            part.bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        // Later versions of the format may add parts.
        let parts = || text.split('-').take(4);
        parts().map(str::len).eq([2, 32, 16, 2]) && parts().all(is_hex)
    };
    let is_pairs = |text: &str| {
        let mut entries = text
            .split(',')
            .map(str::trim)
            .filter(|entry| !entry.is_empty());
        entries.all(|entry| entry.find('=').is_some_and(|at| at > 0))
    };
    match key {
        "traceparent" => !value.as_str().is_some_and(is_parent),
        "tracestate" | "baggage" => !value.as_str().is_some_and(is_pairs),
        _ => false,
    }
}
