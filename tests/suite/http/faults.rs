//! One planted fault a row: the saboteur's quirks, and the finding that must name it.

use super::{Saboteur, TOKEN, check_with};
use crate::support::Project;

/// The quirks, the severity, the rule, and a piece of the message.
type Row = (&'static str, &'static str, &'static str, &'static str);

/// Each row's finding must be there, and no other error or warning.
fn run(options: &[&str], rows: &[Row]) {
    let mut misses = Vec::new();
    for &(quirks, severity, rule, phrase) in rows {
        let server = Saboteur::start(quirks);
        let token = quirks
            .contains("oauth")
            .then_some(("MCP_CHECK_TOKEN", TOKEN));
        let checked = check_with(token.as_slice(), &[options, &[&server.url]].concat());

        let is_the_timeout =
            |found: &str| rule == "http/answer-never-ends" && found == "process/unanswered";
        let is_named = checked.findings().iter().any(|finding| {
            let message = finding["message"].as_str().unwrap();
            finding["rule"] == rule && finding["severity"] == severity && message.contains(phrase)
        });
        if !is_named
            || checked.status == 2
            || checked
                .problems()
                .iter()
                .any(|found| *found != rule && !is_the_timeout(found))
        {
            let lines = checked.findings().iter();
            let lines =
                lines.map(|it| format!("\n  {} {} {}", it["severity"], it["rule"], it["message"]));
            misses.push(format!(
                "{quirks}: {}{}",
                checked.server()["failure"],
                String::from_iter(lines)
            ));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn correct_servers_are_not_accused() {
    for quirks in [
        "",
        "json",
        "legacy",
        "modern",
        "old",
        "oauth",
        "oauth old",
        "legacy polls",
        "odd-framing",
    ] {
        let server = Saboteur::start(quirks);
        let checked = check_with(&[("MCP_CHECK_TOKEN", TOKEN)], &["--strict", &server.url]);
        checked.assert_clean();
        let calls = &checked.server()["stats"]["calls"];
        assert!(calls.as_u64() > Some(0), "{quirks}: no tool was called");
    }
}

#[test]
#[rustfmt::skip]
fn foreign_origins() {
    run(&[], &[
        ("any-origin", "error", "http/foreign-origin-accepted", "DNS rebinding"),
        ("old any-origin", "error", "http/foreign-origin-accepted", "DNS rebinding"),
        ("modern origin-prefix", "error", "http/foreign-origin-accepted", "localhost.mcp-check.invalid"),
        ("any-origin host-check open-cors", "error", "http/foreign-origin-accepted", "CORS"),
        ("any-origin oauth", "warning", "http/foreign-origin-accepted", "only the token"),
        ("any-origin host-check", "note", "http/foreign-origin-accepted", "Host header"),
        ("origin-400", "warning", "http/origin-wrong-status", "400"),
    ]);
}

#[test]
#[rustfmt::skip]
fn authorization() {
    run(&[], &[
        ("legacy oauth any-token", "error", "auth/any-token-accepted", "made-up token was served"),
        ("legacy oauth session-suffices", "error", "auth/session-replaces-token", "tools/list"),
        ("modern oauth no-token-403", "warning", "auth/refusal-not-401", "without a token got status 403"),
        ("modern oauth bad-token-500", "warning", "auth/refusal-not-401", "made-up token got status 500"),
        ("modern oauth no-metadata", "error", "auth/metadata-missing", "no JSON object"),
        ("modern oauth no-metadata bare-challenge", "note", "auth/not-oauth", "no OAuth metadata"),
        ("modern oauth no-issuer", "error", "auth/bad-metadata", "authorization_servers"),
        ("modern oauth other-resource", "warning", "auth/bad-metadata", "does not cover"),
        ("modern oauth offline-scope", "warning", "auth/offline-access-scope", "offline_access"),
        ("modern oauth scope-401", "warning", "auth/scope-wrong-status", "401"),
        ("legacy oauth scope-401", "warning", "auth/scope-wrong-status", "401"),
        ("legacy task-list json", "warning", "http/tasks-listed-to-anyone", "no identity"),
    ]);
    run(&["--revision", "2025-06-18"], &[
        ("oauth bare-challenge", "warning", "auth/incomplete-challenge", "resource_metadata"),
    ]);
    run(&["--ignore", "auth/scope-wrong-status"], &[
        ("modern oauth scope-401", "note", "auth/scope-not-named", "lacks scope"),
    ]);
}

#[test]
#[rustfmt::skip]
fn answers() {
    run(&[], &[
        ("plain-text", "error", "http/wrong-content-type", "text/plain"),
        ("request-202", "error", "http/no-answer-in-body", "202"),
        ("status-500", "error", "http/server-error", "500"),
        ("on-call status-500", "error", "http/server-error", "tools/call"),
        ("status-405", "error", "http/message-refused", "405"),
        ("result-400", "error", "http/wrong-status", "a result"),
        ("hang-up", "error", "http/connection-lost", "broke"),
        ("on-call crash", "error", "http/server-gone", "stopped accepting"),
        ("empty-stream", "error", "http/stream-ended-early", "before the response"),
        ("no-blank-line", "error", "http/stream-ended-early", "blank line"),
        ("event-type", "error", "http/wrong-event-type", "\"result\""),
        ("modern stream-left-open", "warning", "http/stream-left-open", "still open"),
        ("bad-json-500", "warning", "http/bad-json-not-refused", "500"),
    ]);
}

#[test]
#[rustfmt::skip]
fn legacy_sessions_and_streams() {
    run(&[], &[
        ("legacy notification-204", "warning", "http/notification-not-202", "204"),
        ("legacy notification-error", "warning", "http/refusal-with-success-status", "200"),
        ("legacy spaced-ids", "warning", "http/bad-session-id", "visible ASCII"),
        ("legacy counted-ids", "warning", "http/guessable-session-id", "counter"),
        ("legacy no-session-404", "warning", "http/missing-session-not-400", "404"),
        ("legacy ended-400", "warning", "http/ended-session-not-404", "400"),
        ("legacy undying-sessions", "warning", "http/ended-session-not-404", "was served"),
        ("legacy forgets-sessions", "error", "http/session-lost", "404"),
        ("legacy one-session", "error", "http/second-session-refused", "400"),
        ("legacy any-version", "warning", "http/bad-version-header-accepted", "was served"),
        ("legacy demands-version", "note", "http/version-header-demanded", "400"),
        ("legacy get-404", "warning", "http/get-neither-stream-nor-405", "404"),
        ("legacy answers-on-get", "error", "http/wrong-stream", "GET stream"),
        ("legacy broadcasts", "error", "http/broadcast", "two streams"),
        ("legacy same-event-ids", "warning", "http/repeated-event-id", "twice"),
        ("legacy replays-all", "error", "http/replay-of-other-stream", "later request"),
        ("legacy unprimed", "note", "http/stream-not-primed", "priming"),
        ("legacy polls no-retry", "note", "http/closed-without-retry", "retry"),
    ]);
    run(&["--revision", "2025-06-18"], &[
        ("legacy polls in-any-revision", "warning", "http/stream-ended-early", "this revision"),
    ]);
}

#[test]
#[rustfmt::skip]
fn modern_headers_and_statuses() {
    run(&[], &[
        ("modern any-mcp-protocol-version", "warning", "http/header-not-checked", "MCP-Protocol-Version differs"),
        ("modern optional-mcp-protocol-version", "warning", "http/header-not-checked", "MCP-Protocol-Version is missing"),
        ("modern any-mcp-method", "warning", "http/header-not-checked", "Mcp-Method differs"),
        ("modern optional-mcp-method", "warning", "http/header-not-checked", "Mcp-Method is missing"),
        ("modern any-mcp-name", "warning", "http/header-not-checked", "Mcp-Name differs"),
        ("modern optional-mcp-name", "warning", "http/header-not-checked", "Mcp-Name is missing"),
        ("modern any-mcp-param-region", "warning", "http/header-not-checked", "differs from its argument"),
        ("modern optional-mcp-param-count", "warning", "http/header-not-checked", "Mcp-Param header is missing"),
        ("modern raw-bytes", "warning", "http/header-not-checked", "outside ASCII"),
        ("modern no-base64", "error", "http/valid-headers-refused", "base64 Mcp-Name"),
        ("modern case-sensitive", "error", "http/valid-headers-refused", "capitals"),
        ("modern demands-absent-argument", "error", "http/valid-headers-refused", "Mcp-Param"),
        ("modern numbers-as-text", "warning", "http/valid-headers-refused", ".0 in the body"),
        ("modern errors-200", "warning", "http/wrong-status", "-32601 came with status 200"),
        ("modern errors-200", "warning", "http/wrong-status", "-32022 came with status 200"),
        ("modern errors-200", "warning", "http/wrong-status", "-32602 came with status 200"),
        ("modern get-404", "warning", "http/legacy-traffic-mishandled", "GET got status 404"),
        ("modern minds-legacy-headers", "warning", "http/legacy-traffic-mishandled", "last-event-id"),
        ("modern buffered", "note", "http/stream-may-be-buffered", "X-Accel-Buffering"),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_old_transport() {
    run(&[], &[
        ("old", "note", "httpsse/deprecated", "HTTP+SSE"),
        ("old quoted-endpoint", "error", "httpsse/bad-endpoint-event", "JSON"),
        ("old wrong-endpoint", "error", "httpsse/broken-post-endpoint", "404"),
        ("old event-type", "error", "http/wrong-event-type", "\"response\""),
    ]);
}

#[test]
#[rustfmt::skip]
fn hostile_answers_end_with_their_cause() {
    run(&[], &[
        ("modern endless-body", "error", "http/answer-too-large", "MiB"),
        ("modern endless-event", "error", "http/answer-too-large", "MiB"),
        ("modern endless-stream", "error", "http/answer-never-ends", "without end"),
        ("modern gzip", "error", "http/unasked-compression", "gzip"),
    ]);
    // However slowly we read, the count must end it and not the clock.
    run(&["--timeout", "3m"], &[("modern chatter", "error", "process/flood", "flooded")]);
    run(&["--timeout", "2s"], &[
        ("modern dripping-stream", "error", "http/answer-never-ends", "blank line"),
    ]);
}

#[test]
fn a_change_belongs_on_the_stream_of_its_subscription() {
    let (server, project) = (Saboteur::start("modern changes-on-calls"), Project::new());
    let steps = "[{call: echo}, {wait: notifications/tools/list_changed}]";
    project.write(
        "scenarios/change.yaml",
        format!("name: change\nsteps: {steps}\n"),
    );
    project
        .check(["test", &server.url])
        .only("http/wrong-stream");
}
