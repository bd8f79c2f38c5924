use assert_cmd::assert::Assert;
use predicates::str::contains;
use serde_json::Value;

use crate::support::{Project, binary};

fn on_notes(arguments: &[&str]) -> Assert {
    let project = Project::new();
    let mut command = project.command();
    command
        .args(arguments)
        .args(["--", &binary("reference-server")]);
    command.assert()
}

fn json(assert: Assert) -> Value {
    serde_json::from_slice(&assert.get_output().stdout).unwrap()
}

/// The notes server behind a shell script, in which `$0` is its program.
pub fn wrapped(script: &str) -> [String; 5] {
    ["--", "sh", "-c", script, &binary("reference-server")].map(str::to_owned)
}

#[test]
fn list_shows_signatures_or_json() {
    let listed = on_notes(&["list"]).success().stderr("");
    let listed = listed.stdout(contains("  save_note title=string body=string"));
    listed.stdout(contains("  summarize_note title=string"));
    let document = json(on_notes(&["list", "--format", "json"]).success());
    assert_eq!(document["revision"], "2026-07-28");
    assert_eq!(document["tools"].as_array().unwrap().len(), 6);
}

#[test]
fn call_prints_only_the_result() {
    let saved = on_notes(&["call", "save_note", "title=007", "body:=\"a\""]);
    saved.success().stdout("Saved: 007\n");
    let arguments = ["--json", r#"{"text": "a b"}"#, "--format", "json"];
    let counted = on_notes(&[&["call", "word_count"], &arguments[..]].concat());
    assert_eq!(json(counted.success())["structuredContent"]["words"], 2);
}

#[test]
fn a_failed_call_exits_1_and_a_slip_exits_2() {
    let cases: [(&[&str], i32, &str); 5] = [
        (&["read_note", "title=absent"], 1, "tool error"),
        (&["word_cuont"], 1, "did you mean \"word_count\""),
        (&["word_count", "txet=a"], 2, "did you mean \"text\""),
        (&["word_count", "--json", "[]"], 2, "not a JSON object"),
        (&["word_count", "python"], 2, "goes after --"),
    ];
    for (arguments, status, message) in cases {
        let failed = on_notes(&[&["call"], arguments].concat());
        failed.code(status).stdout("").stderr(contains(message));
    }
}

#[test]
fn the_judge_watches_a_call() {
    let project = Project::new();
    let mut command = project.command();
    command.args(["call", "word_count", "text=a"]);
    let called = command.args(wrapped("echo hello; exec $0")).assert();
    let called = called.code(1).stdout(contains("words"));
    called.stderr(contains("error[stdio/stray-output]"));
}

#[test]
fn results_cannot_leak_a_secret_or_steer_a_terminal() {
    let arguments = ["-e", "API_TOKEN=hunter2222", "title=hunter2222", "body=a"];
    let saved = on_notes(&[&["call", "save_note"], &arguments[..]].concat());
    saved.stdout("Saved: [secret API_TOKEN]\n");

    let project = Project::new();
    let mut command = project.command();
    command.args(["call", "save_note", "title=X", "body=a"]);
    let edit = r#"printf '%s\n' "$line" | sed 's/d: X/d: \\u001b[2J/'"#;
    command.args(wrapped(&format!(
        "$0 | while read -r line; do {edit}; done"
    )));
    command.assert().stdout("Saved: \\u{1b}[2J\n");
}

#[test]
fn a_call_is_never_real_if_a_sandbox_was_asked_for() {
    let project = Project::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp?a=b", listener.local_addr().unwrap());
    let mut command = project.command();
    let refused = command
        .args(["call", "--sandbox", "auto", "any", &url])
        .assert();
    refused.code(2).stderr(contains("there is no sandbox"));
}
