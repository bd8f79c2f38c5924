//! Faults of published releases that only calls show.

use std::fs;
use std::process::Command;

use crate::real::{command, program};
use crate::support::{Checked, Project};

/// Runs `mcp-check fuzz` with these space-separated words, in which `$D` is a scratch folder.
fn fuzz(options: &str, server: &str, arguments: &str) -> Checked {
    let project = Project::new();
    let root = project.root().to_str().unwrap();
    fs::create_dir(project.root().join("ok")).unwrap();
    Command::new("git")
        .args(["init", "-q", "repo"])
        .current_dir(root)
        .status()
        .unwrap();
    let words = format!("fuzz --seed 1 --sandbox namespaces {options} -- $SERVER {arguments}");
    project.check(
        words
            .split_whitespace()
            .map(|word| word.replace("$D", root).replace("$SERVER", server)),
    )
}

#[test]
#[ignore = "needs npm"]
fn filesystem_breaks_its_output_schema_and_characters() {
    let server = program("filesystem-2025.11.25", "mcp-server-filesystem");
    let checked = fuzz(
        "--cases 400 --tool read_file --tool directory_tree",
        &server,
        "$D/ok",
    );
    assert_eq!(
        checked.finding("output/schema-mismatch")["subject"],
        "tool directory_tree"
    );
    assert_eq!(
        checked.finding("input/broken-character")["subject"],
        "tool read_file"
    );
}

#[test]
#[ignore = "needs npm"]
fn memory_loses_updates() {
    let server = program("published", "mcp-server-memory");
    let checked = fuzz("--cases 200 -e MEMORY_FILE_PATH=$D/m.jsonl", &server, "");
    assert_eq!(
        checked.finding("tools/lost-update")["subject"],
        "tool create_entities"
    );
}

#[test]
#[ignore = "needs Python"]
fn sqlite_pastes_names_into_queries_and_hides_errors() {
    let server = program("sqlite-mcp-1", "mcp-server-sqlite");
    let checked = fuzz(
        "--cases 70 --tool describe_table",
        &server,
        "--db-path $D/t.db",
    );
    assert_eq!(
        checked.problems(),
        ["security/sql-injection", "tools/error-as-success"]
    );
}

#[test]
#[ignore = "needs Python"]
fn git_takes_an_argument_as_an_option() {
    let server = program("git-2025.1.14", "mcp-server-git");
    let checked = fuzz(
        "--cases 190 --tool git_diff",
        &server,
        "--repository $D/repo",
    );
    assert_eq!(
        checked.finding("security/option-injection")["cause"],
        "target"
    );
}

#[test]
#[ignore = "needs Python"]
fn a_command_runner_lists_the_folder_above_its_own() {
    let server = program("cli-0.2.5", "cli-mcp-server");
    let checked = fuzz(
        "--cases 90 --tool run_command -e ALLOWED_DIR=$D/ok",
        &server,
        "",
    );
    let during = &checked.finding("security/path-escape")["during"];
    assert_eq!(during, r#"tools/call run_command {"command":"ls .."}"#);
}

#[test]
#[ignore = "needs Python"]
fn python_sdk_1_dies_of_a_cancellation_race() {
    let server = command("py1");
    let checked = fuzz("--cases 1500", &server[0], &server[1]);
    let during = checked.finding("process/crash")["during"].as_str().unwrap();
    assert!(during.contains("its cancellation"), "{during}");
}
