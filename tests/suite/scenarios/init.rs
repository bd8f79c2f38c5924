//! `mcp-check init`.

use std::ffi::OsStr;

use predicates::str::contains;

use super::files;
use crate::support::{Project, binary};

/// Runs `init`, and then the bare command twice.
#[track_caller]
pub fn passes_twice(project: &Project, arguments: &[impl AsRef<OsStr>]) {
    project
        .command()
        .arg("init")
        .args(arguments)
        .assert()
        .success();
    for _ in 0..2 {
        let checked = project.check([""; 0]);
        let ran = checked.server()["scenarios"].as_array().unwrap();
        assert!(
            checked.status == 0 && !ran.is_empty(),
            "{:#}",
            checked.report
        );
    }
    assert!(
        files(project, "snapshots")
            .iter()
            .all(|name| name.ends_with(".snap"))
    );
}

#[test]
fn what_it_writes_passes_and_is_never_overwritten() {
    let project = Project::new();
    passes_twice(&project, &[binary("reference-server")]);
    let edited = [
        "mcp-check.toml",
        "scenarios/read-only-tools.yaml",
        "snapshots/notes__contract.snap",
    ];
    let texts = edited.map(|name| project.read(name) + "\n\n");
    for (name, text) in edited.iter().zip(&texts) {
        project.write(name, text);
    }
    project
        .command()
        .arg("init")
        .assert()
        .success()
        .stdout(contains("nothing was written"));
    assert_eq!(edited.map(|name| project.read(name)), texts);
}

#[test]
fn it_changes_nothing_and_snapshots_only_what_lasts() {
    for sandbox in ["off", "auto"] {
        let project = Project::new();
        let mut init = project.command();
        init.args([
            "init",
            "--sandbox",
            sandbox,
            &binary("scenario-target"),
            "--writes",
        ])
        .assert()
        .success();
        assert_eq!(project.check(["test"]).status, 0);
        assert_eq!(
            files(&project, "."),
            ["mcp-check.toml", "scenarios", "snapshots"]
        );
        let snapshots = files(&project, "snapshots").join(" ");
        assert!(
            snapshots.contains("greet") && !snapshots.contains("stamp"),
            "{snapshots}"
        );
        assert!(
            sandbox == "auto" || !snapshots.contains("pid"),
            "{snapshots}"
        );
    }
}

#[test]
fn no_secret_is_written() {
    let server = binary("scenario-target");
    for (arguments, kept) in [
        (
            ["-e", "API_KEY=sesame-4711", &server],
            "pass-env = [\"API_KEY\"]",
        ),
        ([&server, "--token", "sesame-4711"], ""),
    ] {
        let project = Project::new();
        project
            .command()
            .arg("init")
            .args(arguments)
            .assert()
            .success()
            .stdout(contains("secret"));
        let config = project.read("mcp-check.toml");
        assert!(
            config.contains(kept) && !config.contains("sesame"),
            "{config}"
        );
    }
}

#[test]
fn a_server_that_does_not_start_leaves_no_files() {
    let project = Project::new();
    project
        .command()
        .args(["init", "false"])
        .assert()
        .code(2)
        .stderr(contains("cannot list"));
    assert!(files(&project, ".").is_empty());
}
