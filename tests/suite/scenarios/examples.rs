//! The repository's own scenarios.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::assert_passed;
use crate::support::{Checked, Project, binary, repository};

const SCENARIOS: usize = 12;

/// `mcp-check test --strict` at the root of the repository, where it may write nothing.
fn test_in_repository(server: &[&str]) -> Checked {
    let mut command = Project::new().command();
    let command = command.current_dir(repository()).env("INSTA_UPDATE", "no");
    Checked::of(
        command
            .args(["test", "--strict", "--format", "json"])
            .args(server),
    )
}

#[test]
fn the_repositorys_scenarios_and_contract_hold() {
    let checked = test_in_repository(&[&binary("reference-server")]);
    assert_passed(&checked, SCENARIOS);
    assert!(
        checked.server()["checked"]
            .to_string()
            .contains("notes__contract.snap")
    );
}

#[test]
fn they_hold_again_and_again_on_one_server_behind_a_url() {
    let mut server = Command::new(binary("reference-server"));
    let mut server = server
        .args(["--http", "0"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let first_line = log.next().unwrap().unwrap();
    let url = first_line.rsplit(' ').next().unwrap();
    let runs = [(); 2].map(|()| test_in_repository(&[url]));
    server.kill().and_then(|()| server.wait()).unwrap();
    // One restarts the server, and one sets its environment.
    runs.iter()
        .for_each(|checked| assert_passed(checked, SCENARIOS - 2));
}

#[test]
fn they_do_not_concern_another_server() {
    assert_passed(&test_in_repository(&[&binary("scenario-target")]), 0);
}
