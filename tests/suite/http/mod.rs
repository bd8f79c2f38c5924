//! Servers at a URL. Each test starts its own on loopback.

mod client;
mod faults;
mod real;
mod started;

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use crate::support::{Checked, Project, binary};

/// The one that the saboteur accepts.
const TOKEN: &str = "right-token";
/// A name that only a proxy can reach.
const REMOTE: &str = "http://notes.invalid/mcp";

/// A running `http-saboteur`.
struct Saboteur {
    process: Child,
    url: String,
}

impl Saboteur {
    fn start(quirks: &str) -> Self {
        Self::pointing(quirks, None)
    }

    /// Its redirect, its metadata and its endpoint event point to `elsewhere`.
    fn pointing(quirks: &str, elsewhere: Option<&str>) -> Self {
        let mut process = Command::new(binary("http-saboteur"))
            .arg("0")
            .args(quirks.split_whitespace())
            .envs(elsewhere.map(|url| ("ELSEWHERE", url)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = lines.next().unwrap().unwrap();
        Self { process, url }
    }

    fn origin(&self) -> &str {
        self.url.trim_end_matches("/mcp")
    }
}

impl Drop for Saboteur {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Checks with these variables, and none of the developer's that would steer the client.
fn check_with(variables: &[(&str, &str)], arguments: &[&str]) -> Checked {
    let project = Project::new();
    let mut command = project.command();
    for name in [
        "HTTP_PROXY",
        "HTTPS_PROXY",
        "ALL_PROXY",
        "NO_PROXY",
        "MCP_CHECK_TOKEN",
    ] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    command.envs(variables.iter().copied());
    Checked::of(command.args(["--format", "json"]).args(arguments))
}

/// Why mcp-check could not do its job.
#[track_caller]
fn failure(checked: &Checked) -> &str {
    assert_eq!(checked.status, 2, "{:#}", checked.report);
    checked.server()["failure"].as_str().unwrap()
}

/// A free port below those that the system hands out, so that no other test takes it meanwhile.
fn spare_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 200) as u16 * 100;
    let ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    let mut free = ports.filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    free.next().unwrap()
}

/// The arguments that have mcp-check start `command`, in which `PORT` stands for a spare port.
fn starting(path: &str, command: &[&str]) -> Vec<String> {
    let port = spare_port().to_string();
    let url = format!("http://127.0.0.1:{port}{path}");
    let command = command.iter().map(|word| word.replace("PORT", &port));
    ["--url".to_owned(), url, "--".to_owned()]
        .into_iter()
        .chain(command)
        .collect()
}
