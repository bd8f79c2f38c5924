//! Scenarios and their snapshots, from the user's side.

mod examples;
mod init;
mod published;
mod snapshots;
mod steps;

use std::fs;

use serde_json::Value;

use crate::support::{Checked, Project, binary};

/// A project with this one scenario, as `scenarios/a.yaml`.
pub fn project(scenario: &str) -> Project {
    let project = Project::new();
    project.write("scenarios/a.yaml", scenario);
    project
}

/// `mcp-check test OPTIONS` on the double with all its tools.
pub fn test(project: &Project, options: &[&str]) -> Checked {
    project.check(
        [
            &["test"],
            options,
            &["--", &binary("scenario-target"), "--all"],
        ]
        .concat(),
    )
}

/// The names of the files in a folder of the project, sorted.
pub fn files(project: &Project, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(project.root().join(folder))
        .into_iter()
        .flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[track_caller]
pub fn assert_holds(text: &Value, part: &str) {
    assert!(
        text.as_str().is_some_and(|text| text.contains(part)),
        "no {part:?} in {text}"
    );
}

/// No finding, and this many scenarios ran.
#[track_caller]
pub fn assert_passed(checked: &Checked, count: usize) {
    checked.assert_clean();
    let scenarios = checked.server()["scenarios"].as_array().unwrap();
    assert!(
        scenarios.len() == count && scenarios.iter().all(|one| one["passed"] == true),
        "{:#}",
        checked.report
    );
}
