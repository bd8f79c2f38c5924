//! Servers on the official SDKs over HTTP, and the official conformance suite on ours.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::starting;
use crate::real;
use crate::support::{Checked, MCP_CHECK, Project, binary, check};

#[test]
#[ignore = "needs npm and Python"]
fn stock_sdk_servers_pass_strictly() {
    let streamable = ["ts1", "ts2", "py1", "py2", "fastmcp"].map(|name| (name, "http", "/mcp"));
    let old = ["ts1", "py1", "py2"].map(|name| (name, "sse", "/sse"));
    for (name, transport, path) in streamable.into_iter().chain(old) {
        let command = real::command(name);
        let words = command
            .iter()
            .map(String::as_str)
            .chain([transport, "PORT"]);
        let options = [
            "--strict",
            "--allow",
            "*",
            "-e",
            "FASTMCP_CHECK_FOR_UPDATES=off",
        ];
        let arguments = starting(path, &Vec::from_iter(words));
        check(options.map(str::to_owned).iter().chain(&arguments)).assert_clean();
    }
}

#[test]
#[ignore = "needs Node 22 and npm"]
fn the_reference_server_passes_the_official_suite() {
    let mut server = Command::new(binary("reference-server"));
    let mut server = server
        .args(["--http", "0"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let greeting = log.next().unwrap().unwrap();
    let url = greeting.rsplit(' ').next().unwrap();
    let (suite, project) = (real::program("conformance", "conformance"), Project::new());
    // The other scenarios name tools, prompts and resources of the suite's own fixture server.
    let scenarios = "server-initialize ping logging-set-level tools-list resources-list prompts-list \
                     server-sse-multiple-streams dns-rebinding-protection";
    let failed = scenarios.split(' ').filter(|scenario| {
        let mut command = Command::new(&suite);
        command.args(["server", "--url", url, "--scenario", scenario]);
        !command
            .current_dir(project.root())
            .output()
            .is_ok_and(|output| output.status.success())
    });
    let failed = Vec::from_iter(failed);
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs npm, and user namespaces"]
fn the_faults_of_an_old_everything_server_are_named() {
    let server = real::program("everything-2025.7.1", "mcp-server-everything");
    // It listens on every interface, so it runs where there is only loopback.
    let mut command = assert_cmd::Command::new("unshare");
    command.args([
        "-rn",
        "sh",
        "-c",
        "ip link set lo up && exec \"$@\"",
        "sh",
        MCP_CHECK,
    ]);
    command.args(["--format", "json", "--url", "http://127.0.0.1:3001/mcp"]);
    let project = Project::new();
    command
        .args(["--", &server, "streamableHttp"])
        .current_dir(project.root());
    let checked = Checked::of(&mut command);
    assert_eq!(
        checked.finding("http/foreign-origin-accepted")["severity"],
        "error"
    );
    checked.finding("http/ended-session-not-404");
    checked.finding("http/listens-beyond-loopback");
}
