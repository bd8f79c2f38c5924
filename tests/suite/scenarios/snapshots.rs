//! The life of a snapshot: new, pending, accepted, changed, orphaned.

use predicates::str::contains;

use super::{assert_holds, assert_passed, files, project, test};
use crate::support::{Checked, Project, binary};

const GREET: &str = "steps: [{call: greet, snapshot: true}]";
const ACCEPTED: &str = "target__a__greet.snap";
const PENDING: &str = "target__a__greet.snap.new";

fn test_with(project: &Project, variables: &[(&str, &str)]) -> Checked {
    let mut command = project.command();
    command.envs(variables.iter().copied());
    Checked::of(command.args(["test", "--format", "json", &binary("scenario-target")]))
}

#[test]
fn a_change_fails_until_it_is_reviewed() {
    let project = project(GREET);
    let review = |answer: &str| project.command().arg("review").write_stdin(answer).assert();
    test(&project, &[]).only("snapshot/missing");
    review("").code(1).stdout(contains("Hello"));
    assert_eq!(files(&project, "snapshots"), [PENDING]);
    review("what\nA\n").code(0);
    assert_passed(&test(&project, &[]), 1);

    let changed = || test(&project, &["-e", "GREETING=Hi\u{1b}[2J"]);
    assert_holds(
        &changed().only("snapshot/changed")["evidence"],
        "-     text: \"Hello, \"\n+     text: \"Hi\\u001b[2J, \"",
    );
    assert_eq!(files(&project, "snapshots"), [ACCEPTED, PENDING]);
    review("r\n").code(0);
    assert_eq!(files(&project, "snapshots"), [ACCEPTED]);

    changed();
    assert_passed(&test(&project, &[]), 1);
    assert_eq!(
        files(&project, "snapshots"),
        [ACCEPTED],
        "a stale pending file is removed"
    );
    changed();
    project
        .command()
        .args(["review", "--accept"])
        .assert()
        .code(0);
    assert_passed(&changed(), 1);
}

#[test]
fn instas_variables_say_what_is_written() {
    for (variables, status, written) in [
        (&[("CI", "true")][..], 1, &[][..]),
        (&[("CI", "false")], 1, &[PENDING]),
        (&[("CI", "true"), ("INSTA_UPDATE", "new")], 1, &[PENDING]),
        (&[("INSTA_UPDATE", "no")], 1, &[]),
        (&[("INSTA_UPDATE", "always")], 0, &[ACCEPTED]),
        (
            &[
                ("INSTA_UPDATE", "unseen"),
                ("INSTA_SNAPSHOT_REFERENCES_FILE", "used"),
            ],
            0,
            &[ACCEPTED],
        ),
        (&[("INSTA_UPDATE", "yes")], 2, &[]),
    ] {
        let project = project(GREET);
        assert_eq!(
            test_with(&project, variables).status,
            status,
            "{variables:?}"
        );
        assert_eq!(files(&project, "snapshots"), written, "{variables:?}");
        if variables[0].1 == "unseen" {
            assert!(project.read("used").trim_end().ends_with(ACCEPTED));
        }
    }
}

#[test]
fn what_varies_is_redacted_and_no_name_leaves_the_folder() {
    let project = project(
        "name: ../../up\nsteps:\n- {call: stamp, snapshot: ../x}\n- {call: greet, with: {value: '{{tmp}}'}, snapshot: true}\n- {call: greet, snapshot: true}",
    );
    assert_passed(&test(&project, &["--update", "-e", "NAME=/etc/.."]), 1);
    assert_eq!(
        files(&project, "snapshots"),
        [
            "etc__up__greet-2.snap",
            "etc__up__greet.snap",
            "etc__up__x.snap"
        ]
    );
    assert_passed(&test(&project, &["-e", "NAME=/etc/.."]), 1);
}

#[test]
fn eras_that_differ_get_a_file_each() {
    let project = project("steps: [{call: era, snapshot: true}]");
    assert_passed(&test(&project, &["--update"]), 1);
    assert_eq!(
        files(&project, "snapshots"),
        ["target__a__era.snap", "target__a__era@legacy.snap"]
    );
    for options in [
        &[][..],
        &["--revision", "2025-11-25"],
        &["--revision", "2026-07-28"],
    ] {
        assert_passed(&test(&project, options), 1);
    }
}

#[test]
fn orphans_are_reported_and_kept() {
    let project = project(GREET);
    project.write("scenarios/b.yaml", GREET);
    test(&project, &["--update"]).assert_clean();
    assert_passed(&test(&project, &["--scenarios", "./scenarios/b.yaml"]), 1);
    project.write("scenarios/a.yaml", "steps: [{call: greet}]");
    assert_holds(
        &test(&project, &["--update"]).only("snapshot/orphan")["message"],
        ACCEPTED,
    );
    assert_eq!(files(&project, "snapshots").len(), 2);
}

#[test]
fn two_scenarios_may_not_share_a_snapshot() {
    let checked = test(&project(&format!("{GREET}\n---\n{GREET}")), &[]);
    assert_holds(&checked.server()["failure"], "would share this snapshot");
}

#[test]
fn a_damaged_snapshot_is_named_and_update_replaces_it() {
    let project = project(GREET);
    project.write(&format!("snapshots/{ACCEPTED}"), "<<<<<<< HEAD\n");
    assert_holds(
        &test(&project, &[]).server()["failure"],
        "is not a snapshot",
    );
    assert_passed(&test(&project, &["--update"]), 1);
}
