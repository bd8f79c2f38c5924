use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use predicates::prelude::PredicateBooleanExt;
use predicates::str::contains;

use super::{Setup, servers};
use crate::support::{Checked, binary};

#[test]
fn each_client_launches_in_its_own_way() {
    let cases = [
        (
            "claude_desktop_config.json",
            r#"{"mcpServers": {"n": {"command": "ROOT/bin/notes", "args": ["a b"], "env": {"A": "1"}}}}"#,
            "/|a b|1|",
        ),
        (
            "app/.mcp.json",
            r#"{"mcpServers": {"n": {"command": "../bin/notes", "args": ["${GIVEN}"], "env": {"A": "${NO:-usual}"}}}}"#,
            "ROOT/app|given|usual|",
        ),
        (
            "home/.claude.json",
            r#"{"mcpServers": {"n": {"command": "absent"}}, "projects": {
                "ROOT": {"mcpServers": {"n": {"command": "bin/notes"}}},
                "/other": {"mcpServers": {"n": {"command": "absent"}}}}}"#,
            "ROOT|||",
        ),
        (
            "app/.cursor/mcp.json",
            r#"{"mcpServers": {"n": {"command": "notes", "args": ["-x", "${workspaceFolder}${/}f"], "env": {"A": "${env:GIVEN}"}}}}"#,
            "ROOT/app|-x ROOT/app/f|given|",
        ),
        (
            "app/.vscode/mcp.json",
            "\u{feff}{ // A comment.\r\n \"inputs\": [{\"id\": \"port\", \"default\": \"80\"}],\r\n\
             \"servers\": {\"n\": {\"type\": \"stdio\", \"command\": \"notes\", \"args\": [\"${input:port}\", \"~/f\",],\r\n\
             \"cwd\": \"${workspaceFolder}/..\", \"envFile\": \"../.env\", \"env\": {\"A\": 1, \"C\": null}},}}",
            "ROOT|80 ROOT/home/f|1|file",
        ),
        (
            "settings.json",
            r#"{"mcp": {"servers": {"n": {"command": "notes", "args": ["${userHome}"]}}}}"#,
            "ROOT|ROOT/home||",
        ),
        (
            "app/.zed/settings.json",
            r#"{"context_servers": {"n": {"command": "notes", "args": ["x"]}, "extension": {"settings": {}}}}"#,
            "ROOT/app|x||",
        ),
        (
            "home/.config/zed/settings.json",
            r#"{"context_servers": {"n": {"command": {"path": "notes", "args": ["x"], "env": {"A": "1"}}}}}"#,
            "ROOT|x|1|",
        ),
        (
            "home/.codex/config.toml",
            "model = 'm'\n[mcp_servers.n]\ncommand = 'notes'\ncwd = 'ROOT/bin'\nenv_vars = ['B']\n\
             [mcp_servers.n.env]\nA = '1'\n[mcp_servers.off]\ncommand = 'absent'\nenabled = false\n",
            "ROOT/bin||1|ours",
        ),
    ];
    for (file, text, launch) in cases {
        let setup = Setup::new();
        setup.0.write(".env", "A=file\nB=file\n");
        let checked = Checked::of(setup.command(file, text).env("B", "ours"));
        checked.assert_clean();
        assert_eq!(setup.launch(), launch, "{file}");
        assert_eq!(checked.server()["name"], "n");
    }
}

#[test]
fn what_is_not_launched_is_skipped_with_the_reason() {
    let text = r#"{"servers": {
        "off": {"command": "absent", "disabled": true},
        "asks": {"command": "notes", "env": {"A": "${input:api-key}"}},
        "socket": {"type": "http", "url": "unix://ROOT/none.sock"}}}"#;
    let checked = Setup::new().check(".vscode/mcp.json", text);
    assert_eq!(checked.status, 0);
    let reasons = ["disabled", "MCP_INPUT_API_KEY", "unix:"];
    assert_eq!(servers(&checked.report).len(), reasons.len());
    for (server, reason) in servers(&checked.report).iter().zip(reasons) {
        assert!(server["skipped"].to_string().contains(reason), "{server}");
    }
}

#[test]
fn a_substituted_secret_stays_out_of_the_report() {
    let text = r#"{"inputs": [{"id": "p", "password": true}], "servers": {
        "n": {"command": "notes", "args": ["${env:API_TOKEN}", "${input:p}"]}}}"#;
    let setup = Setup::new();
    let mut command = setup.command(".vscode/mcp.json", text);
    command
        .env("API_TOKEN", "hunter2222")
        .env("MCP_INPUT_P", "hunter3333");
    let report = Checked::of(&mut command).report.to_string();
    assert_eq!(setup.launch(), "ROOT|hunter2222 hunter3333||");
    assert!(!report.contains("hunter"), "{report}");
}

#[test]
fn a_file_that_cannot_be_used_names_the_cause() {
    let deep = "[".repeat(100_000);
    let cases = [
        (
            "a.json",
            "{\"mcpServers\": {\n\"a\": {} \"b\": {}}}",
            "line 2",
        ),
        (
            "a.json",
            r#"{"mcpServers": {"a": {"command": "C:\Users"}}}"#,
            "escape",
        ),
        ("a.json", " ", "it is empty"),
        ("a.json", "[]", "lists no server under \"mcpServers\""),
        ("a.json", &deep, "depth"),
        ("a.toml", "[mcp_servers.a]\ncommand = npx", "line 2"),
    ];
    for (file, text, cause) in cases {
        let failed = Setup::new().command(file, text).assert();
        failed.code(2).stderr(contains(cause));
    }
}

#[test]
fn one_server_can_be_picked() {
    let text = r#"{"mcpServers": {"broken": {}, "notes": {"command": "ROOT/bin/notes"}}}"#;
    let setup = Setup::new();
    Checked::of(setup.command("a.json", text).args(["--server", "notes"])).assert_clean();
    let slip = setup
        .command("a.json", text)
        .args(["--server", "ntoes"])
        .assert();
    slip.code(2).stderr(contains("did you mean \"notes\""));
}

#[test]
fn a_url_entry_is_sent_its_token() {
    let mut server = Command::new(binary("reference-server"));
    server
        .args(["--http", "0"])
        .env("NOTES_TOKEN", "hunter2222");
    let mut server = server.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let announcement = log.next().unwrap().unwrap();
    let url = announcement.rsplit(' ').next().unwrap();
    let configs = [
        (
            ".mcp.json",
            r#"{"mcpServers": {"n": {"type": "http", "url": "URL", "headers": {"Authorization": "Bearer ${T}"}}}}"#,
        ),
        (
            "config.toml",
            "[mcp_servers.n]\nurl = 'URL'\nbearer_token_env_var = 'T'",
        ),
    ];
    let outputs = configs.map(|(file, text)| {
        let setup = Setup::new();
        let mut command = setup.command(file, &text.replace("URL", url));
        command.env("T", "hunter2222").assert()
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    for output in outputs {
        output
            .success()
            .stdout(contains("save_note").and(contains("hunter").not()));
    }
}
