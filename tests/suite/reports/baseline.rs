//! With a baseline, only new findings fail.

use predicates::str::contains;
use serde_json::{Value, json};

use crate::support::{Checked, Project, binary};

const FILE: &str = "known.json";
const STRAY: &str = "stdio/stray-output";

/// Checks the notes server, after the shell has run `before`.
fn check(project: &Project, options: &[&str], before: &str) -> Checked {
    let script = format!("{before}; exec '{}'", binary("reference-server"));
    let rest = [
        "--baseline",
        FILE,
        "--sandbox",
        "off",
        "--",
        "sh",
        "-c",
        &script,
    ];
    project.check(options.iter().copied().chain(rest))
}

fn saved(project: &Project) -> Value {
    serde_json::from_str(&project.read(FILE)).unwrap()
}

#[test]
fn a_finding_is_accepted_until_it_is_fixed() {
    let project = Project::new();
    check(&project, &["--update-baseline"], "echo hello").assert_clean();
    let recorded = project.read(FILE);
    assert_eq!(saved(&project)["servers"]["notes"][0]["rule"], STRAY);

    let known = check(&project, &["--strict", "--update-baseline"], "echo hello");
    known.assert_clean();
    assert_eq!(known.server()["stats"]["baselined"], 1);
    assert_eq!(project.read(FILE), recorded);

    check(&project, &[], r"echo hello; printf '\357\273\277'").only("stdio/byte-order-mark");

    let fixed = check(&project, &["--strict"], "true");
    fixed.assert_clean();
    assert!(
        fixed.finding("baseline/stale-entry")["message"]
            .to_string()
            .contains(STRAY)
    );
    assert_eq!(project.read(FILE), recorded);

    check(&project, &["--update-baseline"], "true").assert_clean();
    assert_eq!(saved(&project), json!({"format": 1, "servers": {}}));
}

#[test]
fn a_finding_that_got_worse_is_new() {
    let project = Project::new();
    check(&project, &["--update-baseline"], "echo hello");
    project.write(FILE, project.read(FILE).replace("\"error\"", "\"warning\""));
    check(&project, &[], "echo hello").only(STRAY);
}

#[test]
fn entries_that_were_not_looked_for_are_kept() {
    let entry = |rule, subject| json!({"rule": rule, "subject": subject, "severity": "error"});
    let mut confined = entry("process/crash", "tool word_count");
    confined["sandboxed"] = json!(true);
    let unjudged = vec![
        entry("http/some-fault", "server"),
        entry("process/crash", "scenario absent"),
        entry("process/crash", "tool read_note"),
        confined,
        entry("process/frozen", "server"),
    ];
    let plain = vec![entry("process/crash", "server")];
    for (options, entries) in [
        (
            &["--skip", "read_note", "--ignore", "process/frozen"][..],
            &unjudged,
        ),
        (&["--revision", "2025-11-25"], &plain),
        (&["--shard", "1/2"], &plain),
    ] {
        let project = Project::new();
        let baseline = json!({"format": 1, "servers": {"notes": entries, "other": plain}});
        project.write(FILE, baseline.to_string());
        check(
            &project,
            &[options, &["--update-baseline"]].concat(),
            "true",
        )
        .assert_clean();
        assert_eq!(saved(&project), baseline, "{options:?}");
    }
}

#[test]
fn a_server_that_does_not_start_still_fails() {
    let project = Project::new();
    assert_eq!(check(&project, &["--update-baseline"], "exit 3").status, 1);
    assert_eq!(saved(&project)["servers"], json!({}));
}

#[test]
fn a_broken_baseline_is_refused_and_left_alone() {
    let project = Project::new();
    let run = |options: &[&str]| {
        let mut command = project.command();
        command.args(["--baseline", FILE]).args(options);
        command.arg(binary("reference-server")).assert().code(2)
    };
    run(&[]).stderr(contains("cannot read known.json"));
    for (text, complaint) in [
        ("<<<<<<< HEAD\n{}", "known.json is not a baseline"),
        (
            r#"{"format": 1, "servers": []}"#,
            "known.json is not a baseline",
        ),
        (
            r#"{"format": 1, "servers": {"a": [{"rules": 1}]}}"#,
            "unknown field `rules`",
        ),
        (r#"{"format": 9}"#, "format 9"),
    ] {
        project.write(FILE, text);
        run(&["--update-baseline"]).stderr(contains(complaint));
        assert_eq!(project.read(FILE), text);
    }
}
