//! `mcp-check fuzz` and its options, and the rule for running with no sandbox.

use std::fs;

use super::{check, check_in, server};
use crate::support::{Checked, Project, binary};

fn skipped<'a>(checked: &'a Checked, what: &str) -> &'a str {
    let mut all = checked.server()["skipped"].as_array().unwrap().iter();
    all.find(|skipped| skipped["what"] == what)
        .map_or("", |skipped| skipped["why"].as_str().unwrap())
}

#[test]
fn the_reference_server_survives() {
    let options = [
        "fuzz", "--strict", "--seed", "7", "--cases", "2500", "--allow", "*",
    ];
    let checked = crate::support::check(options.into_iter().chain([&*binary("reference-server")]));
    checked.assert_clean();
    assert!(checked.server()["checked"].to_string().contains("seed 7"));
}

#[test]
fn a_tool_that_ends_the_server_is_left_alone() {
    let checked = check(&["fuzz", "--cases", "50"], "shutdown,store");
    checked.assert_clean();
    assert!(skipped(&checked, "tool shutdown").contains("end a process"));
}

#[test]
fn a_cancellation_race_is_found() {
    let checked = check(&["fuzz", "--seed", "1", "--cases", "600"], "cancel-race");
    let during = checked.only("process/crash")["during"].as_str().unwrap();
    assert!(during.contains("its cancellation"), "{during}");
}

#[test]
fn a_saved_scenario_fails_until_the_fault_is_fixed() {
    let project = Project::new();
    check_in(
        &project,
        &["fuzz", "--cases", "100", "--save"],
        "double-delete",
    )
    .only("process/crash");
    assert_eq!(
        fs::read_dir(project.root().join("scenarios"))
            .unwrap()
            .count(),
        1
    );
    assert_eq!(check_in(&project, &["test"], "double-delete").status, 1);
    check_in(&project, &["test"], "store").assert_clean();
}

#[test]
fn an_unknown_tool_is_a_usage_error() {
    let checked = check(&["fuzz", "--tool", "ecko"], "talking");
    assert_eq!(checked.status, 2);
    assert!(
        checked.server()["failure"]
            .as_str()
            .unwrap()
            .ends_with("did you mean \"echo\"?")
    );
}

#[test]
fn with_no_sandbox_only_allowed_tools_are_fuzzed() {
    let project = Project::new();
    let options = ["--sandbox", "off", "--allow", "zero"].map(str::to_owned);
    let checked = project.check(
        options
            .into_iter()
            .chain(server(&project, "zero,empty-string")),
    );
    assert_eq!(checked.only("process/crash")["subject"], "tool zero");
    assert!(skipped(&checked, "tool empty-string").contains("--allow"));
}

#[test]
fn an_example_opens_a_tool_that_refuses_all_else() {
    let project = Project::new();
    let without = check_in(&project, &[], "guarded");
    without.assert_clean();
    assert!(skipped(&without, "tool guarded").contains("examples"));
    project.write(
        "mcp-check.toml",
        "[tools.guarded]\nexamples = [{key = \"sesame\", count = 1}]\n",
    );
    let with = check_in(&project, &["--config", "mcp-check.toml"], "guarded");
    assert_eq!(
        with.only("process/crash")["during"],
        r#"tools/call guarded {"count":0,"key":"sesame"}"#
    );
}
