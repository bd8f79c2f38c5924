use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::call::wrapped;
use crate::real;
use crate::support::{MCP_CHECK, Project, binary, repository};

/// Stands for a real client, with `record` in its config.
struct Client {
    proxy: Child,
    output: BufReader<ChildStdout>,
}

impl Client {
    fn connect(project: &Project, script: &str) -> Self {
        let mut command = project.process();
        command
            .args(["record", "--report", "findings.json"])
            .args(wrapped(script));
        command.env("API_TOKEN", "hunter2222");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut proxy = command.stderr(Stdio::null()).spawn().unwrap();
        let output = BufReader::new(proxy.stdout.take().unwrap());
        let mut client = Self { proxy, output };
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        client.request(0, "initialize", params);
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&self, message: Value) {
        let line = format!("{message}\n");
        self.proxy
            .stdin
            .as_ref()
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
    }

    /// The answer's line, or nothing if the server ends.
    fn request(&mut self, id: u32, method: &str, params: Value) -> String {
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let mut lines = self.output.by_ref().lines().map(Result::unwrap);
        lines
            .find(|line| line.contains(&format!("\"id\":{id}")))
            .unwrap_or_default()
    }

    fn call(&mut self, id: u32, tool: &str, arguments: Value) -> String {
        self.request(
            id,
            "tools/call",
            json!({"name": tool, "arguments": arguments}),
        )
    }
}

fn scenario(project: &Project) -> String {
    let files = fs::read_dir(project.root().join("recordings")).unwrap();
    let paths = files.map(|file| file.unwrap().path());
    let scenarios = paths.filter(|path| path.extension().unwrap() == "yaml");
    scenarios
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

fn rules(project: &Project) -> Vec<Value> {
    let report: Value = serde_json::from_str(&project.read("findings.json")).unwrap();
    let findings = report["servers"][0]["findings"].as_array().unwrap().iter();
    findings.map(|finding| finding["rule"].clone()).collect()
}

#[track_caller]
fn assert_replays(project: &Project, server: &[String]) {
    let arguments = [
        "test",
        "-e",
        "API_TOKEN=hunter2222",
        "--scenarios",
        "recordings",
        "--",
    ];
    let replay = project.check(
        arguments
            .into_iter()
            .chain(server.iter().map(String::as_str)),
    );
    replay.assert_clean();
    assert_eq!(replay.server()["scenarios"][0]["passed"], true);
}

#[test]
fn bytes_and_the_exit_status_pass_unchanged() {
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let project = Project::new();
    let mut command = project.command();
    command.args(["record", "sh", "-c", "cat; echo $ANY >&2; exit 42"]);
    let ran = command
        .env("ANY", "inherited")
        .write_stdin(bytes.clone())
        .assert();
    assert!(ran.code(42).stderr("inherited\n").get_output().stdout == bytes);
}

#[test]
fn the_files_are_whole_however_the_client_leaves() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let project = Project::new();
        let mut client = Client::connect(&project, "echo $API_TOKEN; exec $0");
        let saved = client.call(
            1,
            "save_note",
            json!({"title": "{{x}}", "body": "hunter2222"}),
        );
        assert!(saved.contains("Saved: {{x}}"));
        client.call(2, "read_note", json!({"title": "absent"}));
        if let Some(signal) = signal {
            kill_process(Pid::from_child(&client.proxy), signal).unwrap();
        }
        client.proxy.wait().unwrap();

        assert!(rules(&project).contains(&"stdio/stray-output".into()));
        let files = scenario(&project) + &project.read("findings.json");
        assert!(
            files.contains("absent") && !files.contains("hunter"),
            "{files}"
        );
        assert_replays(&project, &[binary("reference-server")]);
    }
}

#[test]
fn a_crash_is_recorded_with_the_call_that_caused_it() {
    let project = Project::new();
    let filter = r#"case "$line" in *fatal*) exit;; *) printf '%s\n' "$line";; esac"#;
    let script = format!("while read -r line; do {filter}; done | $0; exit 3");
    let mut client = Client::connect(&project, &script);
    assert_eq!(client.call(1, "word_count", json!({"text": "fatal"})), "");
    assert_eq!(client.proxy.wait().unwrap().code(), Some(3));
    assert_eq!(rules(&project), ["process/crash"]);
    let replay = ["test", "--scenarios", "recordings"].map(str::to_owned);
    assert_eq!(
        project
            .check(replay.into_iter().chain(wrapped(&script)))
            .status,
        1
    );
}

#[test]
fn answers_to_forms_are_recorded_in_both_eras() {
    for revision in ["2025-11-25", "2026-07-28"] {
        let (project, server) = (Project::new(), binary("reference-server"));
        let mut command = project.command();
        command.args([
            "shell",
            "--revision",
            revision,
            "--",
            MCP_CHECK,
            "record",
            &server,
        ]);
        let lines = "save_note title=a body=b\nanswer confirm=true\ndelete_note title=a\nread_note title=a\n";
        command.write_stdin(lines).assert().success();
        assert_eq!(scenario(&project).matches("delete_note").count(), 1);
        assert_replays(&project, &[server]);
    }
}

#[test]
#[ignore = "needs the real servers"]
fn traffic_of_the_official_python_client_replays() {
    for sdk in ["py1", "py2"] {
        let (project, server) = (Project::new(), real::command(sdk));
        let mut client = assert_cmd::Command::new(real::program(sdk, "python"));
        client.arg(repository().join("tests/suite/interactive/client.py"));
        client.args([MCP_CHECK, "record", "--report", "findings.json", "--"]);
        client
            .args(&server)
            .current_dir(project.root())
            .assert()
            .success();
        assert!(!project.read("findings.json").contains("\"error\""));
        assert!(scenario(&project).contains("prompt: greet"));
        assert_replays(&project, &server);
    }
}
