//! Servers that do not start, or start only sometimes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use predicates::str::contains;

use crate::support::{Checked, Project, binary, check};

fn help(checked: &Checked) -> &str {
    checked.only("start/exits")["help"].as_str().unwrap()
}

#[test]
fn a_command_that_cannot_run_exits_2_and_says_why() {
    let project = Project::new();
    project.write("server.py", "print()");
    let script = project.write("crlf.sh", "#!/bin/sh\r\n");
    fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
    for (command, why) in [
        ("./absent", "no such file"),
        ("absent", "on PATH"),
        ("./server.py", "chmod +x"),
        ("server.py", "python server.py"),
        ("./crlf.sh", "CRLF"),
    ] {
        project
            .command()
            .arg(command)
            .assert()
            .code(2)
            .stderr(contains(why));
    }
}

#[test]
fn known_start_failures_get_their_fix() {
    for (log, fix) in [
        (
            "ModuleNotFoundError: No module named 'mcp.server.fastmcp'",
            "pin `mcp<2`",
        ),
        (
            "ModuleNotFoundError: No module named 'httpx'",
            "`httpx` is not installed",
        ),
        (
            "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'zod' imported from",
            "npm install",
        ),
        (
            "Error: SOME_OTHER_TOKEN is not set",
            "-e SOME_OTHER_TOKEN=VALUE",
        ),
        ("nothing that we know", "by hand"),
    ] {
        let checked = check([&binary("unruly"), "says", log]);
        assert_eq!(
            (checked.status, &checked.findings()[0]["evidence"]),
            (1, &log.into())
        );
        assert!(help(&checked).contains(fix), "{}", help(&checked));
    }
    assert!(help(&check([&binary("unruly"), "exits-0"])).contains("nothing in it runs the server"));
}

#[test]
fn a_variable_reaches_the_server_only_when_it_is_named() {
    let run = |options: &[&str]| {
        let mut command = Project::new().command();
        command
            .current_dir("/")
            .env("NOTES_DATABASE", "x")
            .args(["--format", "json"])
            .args(options);
        Checked::of(command.args([&binary("unruly"), "needs-variable"]))
    };
    assert!(help(&run(&[])).contains("add `-e NOTES_DATABASE`"));
    run(&["-e", "NOTES_DATABASE"]).assert_clean();
    run(&["--inherit-env"]).assert_clean();
}

#[test]
fn a_need_for_the_folder_or_the_time_zone_is_a_warning() {
    let project = Project::new();
    project.write("notes.db", "");
    project
        .check([&binary("unruly"), "needs-folder"])
        .only("start/needs-working-folder");
    project
        .check(["--cwd", ".", &binary("unruly"), "needs-folder"])
        .assert_clean();
    project
        .check([&binary("unruly"), "needs-utc"])
        .only("start/needs-time-zone");
}

#[test]
fn a_server_that_cannot_run_twice_is_checked_serially_in_both_eras() {
    let project = Project::new();
    let lock = project.root().join("lock").display().to_string();
    let checked = project.check([&binary("unruly"), "needs-lock", &lock]);
    checked.only("start/single-instance");
    assert_eq!(checked.server()["revisions"].as_array().unwrap().len(), 5);
}

#[test]
fn a_legacy_server_is_not_blamed_for_discover() {
    for name in ["dies-on-discover", "silent-on-discover"] {
        let checked = check([&binary("unruly"), name]);
        checked.assert_clean();
        checked.finding("discover/upsets-legacy-server");
    }
}

#[test]
fn a_slow_start_is_fine_until_clients_give_up() {
    check([&binary("unruly"), "slow", "1200"]).assert_clean();
    check([
        "test",
        "--revision",
        "2025-11-25",
        &binary("unruly"),
        "slow",
        "10100",
    ])
    .only("start/slow");
}
