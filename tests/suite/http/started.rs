//! `--url URL -- COMMAND`: servers that mcp-check starts and stops.

use std::net::TcpStream;

use super::{Saboteur, TOKEN, check_with, failure, starting};
use crate::support::{Checked, Project, binary, check, repository};

fn saboteur(quirks: &[&str]) -> Vec<String> {
    starting(
        "/mcp",
        &[&[&*binary("http-saboteur"), "PORT"], quirks].concat(),
    )
}

fn reference() -> Vec<String> {
    starting("/mcp", &[&binary("reference-server"), "--http", "PORT"])
}

#[test]
fn the_reference_server_passes_strictly_and_is_stopped() {
    let arguments = reference();
    check(["--strict".to_owned()].iter().chain(&arguments)).assert_clean();
    let address = arguments[1]
        .trim_start_matches("http://")
        .trim_end_matches("/mcp");
    assert!(TcpStream::connect(address).is_err());
}

#[test]
fn the_reference_server_passes_strictly_with_a_token() {
    let arguments = reference();
    let options = ["--strict", "-e", "NOTES_TOKEN"].into_iter();
    let arguments = Vec::from_iter(options.chain(arguments.iter().map(String::as_str)));
    check_with(
        &[("NOTES_TOKEN", TOKEN), ("MCP_CHECK_TOKEN", TOKEN)],
        &arguments,
    )
    .assert_clean();
}

#[test]
fn the_scenarios_pass_with_the_snapshots_of_stdio() {
    let project = Project::new();
    let mut command = project.command();
    command
        .env("CI", "1")
        .args(["test", "--strict", "--format", "json"]);
    for folder in ["scenarios", "snapshots"] {
        command
            .arg(format!("--{folder}"))
            .arg(repository().join(folder));
    }
    let checked = Checked::of(command.args(reference()));
    checked.assert_clean();
    let scenarios = checked.server()["scenarios"].as_array().unwrap();
    assert!(!scenarios.is_empty() && scenarios.iter().all(|it| it["passed"] == true));
}

#[test]
fn a_crash_is_shown_with_its_log_and_the_server_is_started_again() {
    let checked = check(saboteur(&["on-call", "crash"]));
    let crash = checked.only("process/crash");
    assert!(
        crash["evidence"]
            .as_str()
            .unwrap()
            .contains("the handler blew up")
    );
    assert!(
        checked.server()["checked"]
            .to_string()
            .contains("probes of Streamable HTTP")
    );
}

#[test]
fn a_server_that_exits_at_once_is_at_fault() {
    let checked = check(starting("/mcp", &[&binary("http-saboteur")]));
    assert_eq!(checked.status, 1);
    assert!(
        checked.findings()[0]["evidence"]
            .as_str()
            .unwrap()
            .contains("usage")
    );
}

#[test]
fn a_server_on_another_port_is_at_fault() {
    let arguments = starting("/mcp", &[&binary("http-saboteur"), "0"]);
    let options = ["--start-timeout", "1s"].map(str::to_owned);
    check(options.iter().chain(&arguments)).only("http/never-listens");
}

#[test]
fn somebody_elses_server_on_the_port_is_left_alone() {
    let other = Saboteur::start("");
    let checked = check(["--url", &other.url, "--", &binary("http-saboteur"), "0"]);
    assert!(failure(&checked).contains("already listens"));
    assert_eq!(checked.server()["stats"]["requests"], 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_must_listen_on_loopback_only() {
    check(saboteur(&["wildcard"])).only("http/listens-beyond-loopback");
}
