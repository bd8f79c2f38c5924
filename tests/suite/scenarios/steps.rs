//! Running steps, and what is reported when one fails.

use predicates::str::contains;
use serde_json::json;

use super::{assert_holds, assert_passed, project, test};
use crate::support::{Checked, Project, binary};

#[test]
fn a_failure_shows_its_line_with_expected_and_actual() {
    let scenario = "\u{feff}name: greets\r\nsteps:\r\n- call: greet\r\n  with: {value: Ann}\r\n  expect:\r\n    text: Hi, Ann\r\n- call: exit\r\n";
    let checked = test(&project(scenario), &[]);
    let finding = checked.only("scenario/unmet-expectation");
    assert_eq!(checked.status, 1);
    assert_eq!(finding["subject"], "scenario greets");
    assert_eq!(
        finding["location"],
        json!({"file": "scenarios/a.yaml", "line": 6})
    );
    assert_eq!(
        finding["evidence"],
        "6 |     text: Hi, Ann\nexpected: \"Hi, Ann\"\n  actual: \"Hello, Ann\""
    );
    assert_eq!(finding["revisions"], json!(["2025-11-25", "2026-07-28"]));
    assert_eq!(checked.server()["scenarios"][0]["passed"], false);
}

#[test]
fn each_way_to_fail_has_its_rule() {
    for (step, rule, words) in [
        (
            "{call: gret}",
            "scenario/step-failed",
            "did you mean \\\"greet\\\"",
        ),
        ("{call: file}", "scenario/step-failed", "tool error"),
        (
            "{call: greet, expect: {error: true}}",
            "scenario/unmet-expectation",
            "should fail",
        ),
        (
            "{call: greet, expect: {json.a: 1}}",
            "scenario/unmet-expectation",
            "not JSON",
        ),
        (
            "{call: greet, capture: {a: $.absent}}",
            "scenario/nothing-to-capture",
            "matches 0 values",
        ),
        (
            "{call: sleep, with: {value: '60000'}, expect: {within: 50ms}}",
            "scenario/slow-answer",
            "within 50ms",
        ),
        (
            "{wait: notifications/tools/list_changed, expect: {within: 50ms}}",
            "scenario/missing-notification",
            "list_changed",
        ),
    ] {
        let checked = test(
            &project(&format!("steps: [{step}]")),
            &["--revision", "2025-11-25"],
        );
        let finding = checked.only(rule).to_string();
        assert!(finding.contains(words), "{finding}");
    }
}

#[test]
fn a_crash_is_one_finding_and_fails_the_scenario() {
    for (step, rule) in [
        ("{call: exit}", "process/crash"),
        ("{call: exit, cancel: true}", "scenario/step-failed"),
    ] {
        let checked = test(&project(&format!("steps: [{step}]")), &[]);
        assert_holds(&checked.only(rule)["message"], "status 3");
        assert_eq!(checked.server()["scenarios"][0]["passed"], false);
    }
}

#[test]
fn variables_files_and_answers_reach_the_server() {
    let project = project(
        r#"
env: {DATA: "{{tmp}}/in"}
files: {in/a.txt: "in {{tmp}}", in/b.txt: {from: fixtures/b.json}}
answers: {roots: ["file://{{tmp}}"], sampling: [first, second]}
steps:
  - {call: variable, with: {value: DATA}, capture: {folder: text}}
  - {call: file, with: {value: "{{folder}}/a.txt"}, expect: {text: "in {{tmp}}"}}
  - {call: pid, capture: {pid: json}}
  - restart: true
  - {call: pid, expect: {json: {not: "{{pid}}"}}}
  - {call: file, with: {value: "{{folder}}/b.txt"}, expect: {text: "{{{{copied}}"}}
  - {call: echo, with: {n: "{{pid}}", s: "{{pid}}!"}, expect: {json.n: {min: 1}, json.s: {regex: '^\d+!$'}}}
  - {call: ask, era: modern, expect: {json.sample.content.text: first, "json.roots.roots[0].uri": "file://{{tmp}}"}}
  - {call: ask, era: modern, answers: {sampling: own}, expect: {json.sample.content.text: own, within: 60s}}
  - {call: ask, era: modern, expect: {json.sample.content.text: second}}
  - {call: ask, era: modern, expect: {json.sample.content.text: second}}
"#,
    );
    project.write("scenarios/fixtures/b.json", "{{copied}}");
    assert_passed(&test(&project, &[]), 1);
}

#[test]
fn the_environment_stays_out_of_reports_and_snapshots() {
    let project = project(
        "steps:
- {call: greet, with: {value: '{{env.PLACE}}'}, snapshot: true}
- {call: greet, with: {value: '{{env.PLACE}}'}, expect: {text: 'x {{env.PLACE}}'}}
---
steps: [{call: exit, with: {value: '{{env.PLACE}}'}}]",
    );
    let mut command = project.command();
    command.args([
        "test",
        "--update",
        "--format",
        "json",
        &binary("scenario-target"),
        "--all",
    ]);
    let unset = Checked::of(command.env_remove("PLACE"));
    assert_eq!(unset.status, 2);
    assert_holds(
        &unset.server()["failure"],
        "a.yaml:2: the environment variable PLACE is not set",
    );

    let checked = Checked::of(command.env("PLACE", "under \"the\" doormat"));
    let snapshot = project.read("snapshots/target__a__greet.snap");
    assert_eq!(checked.problems().len(), 2);
    for text in [checked.report.to_string(), snapshot] {
        assert!(
            text.contains("[secret PLACE]") && !text.contains("doormat"),
            "{text}"
        );
    }
}

#[test]
fn a_broken_file_stops_the_run_before_a_server_starts() {
    let project = project("steps:\n- call: greet\n  expct: any");
    project.write("scenarios/sub/B.YML", "steps:\n\t- call: greet");
    let mut command = project.command();
    let output = command
        .args(["--", "touch", "started"])
        .assert()
        .code(2)
        .get_output()
        .clone();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        said.contains("a.yaml:3")
            && said.contains("did you mean \"expect\"")
            && said.contains("B.YML:2"),
        "{said}"
    );
    assert!(!project.root().join("started").exists());
}

#[test]
fn what_cannot_run_is_skipped_visibly() {
    let project = project(
        "{name: foreign, server: other, steps: [{call: exit, with: {a: '{{env.UNSET_ANYWHERE}}'}}]}
---
{name: old, era: legacy, steps: [{call: exit}]}
---
{name: confined, sandbox: true, steps: [{call: variable}]}
---
{name: either, sandbox: auto, steps: [{call: greet}]}",
    );
    let options = ["--sandbox", "off", "--revision", "2026-07-28"];
    let checked = test(&project, &options);
    assert_passed(&checked, 1);
    let skipped = checked.server()["skipped"].to_string();
    assert!(
        ["foreign", "old", "confined"]
            .iter()
            .all(|name| skipped.contains(&format!("scenario {name}"))),
        "{skipped}"
    );
    assert_passed(
        &test(&project, &[&options[..], &["--allow", "variable"]].concat()),
        2,
    );
}

#[test]
fn filters_and_shards_pick_scenarios() {
    let project = Project::new();
    for number in 0..12 {
        project.write(
            &format!("scenarios/n{number}.yaml"),
            "era: modern\nsteps: [{call: greet}]",
        );
    }
    assert_passed(&test(&project, &["--filter", "N1"]), 3);
    let names = |shard| {
        let ran = test(&project, &["--shard", shard]).server()["scenarios"]
            .as_array()
            .unwrap()
            .clone();
        Vec::from_iter(ran.iter().map(|one| one["name"].to_string()))
    };
    let (first, second) = (names("1/2"), names("2/2"));
    assert!(
        !first.is_empty() && !second.is_empty() && first.iter().all(|name| !second.contains(name))
    );
    assert_eq!(first.len() + second.len(), 12);
    let mut command = project.command();
    let command = command.args([
        "test",
        "--format",
        "json",
        "--filter",
        "nothing",
        &binary("scenario-target"),
    ]);
    command
        .assert()
        .code(2)
        .stdout(contains("no scenario's name or file holds"));
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels =
        (1..30).map(|level| format!("- &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let checked = test(
        &project(&format!("steps:\n- &a0 [x]\n{}", String::from_iter(levels))),
        &[],
    );
    assert_eq!(checked.status, 2);
    assert_holds(
        &checked.server()["failure"],
        "aliases expand to more than 8 MiB",
    );
}
