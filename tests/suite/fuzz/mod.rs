//! The fuzzer, on tools with planted faults and on correct ones.

mod command;
mod planted;
mod real;

use std::fs;

use crate::support::{Checked, Project, binary};

/// The command of a server with these groups of tools, which works in the project's `data` folder.
fn server(project: &Project, groups: &str) -> Vec<String> {
    let folder = project.root().join("files/data");
    fs::create_dir_all(&folder).unwrap();
    vec![
        "--".to_owned(),
        binary("faulty-tools"),
        groups.to_owned(),
        folder.display().to_string(),
    ]
}

/// Runs mcp-check on faulty-tools. Its tools are allowed, so that they are called with no sandbox too.
fn check_in(project: &Project, options: &[&str], groups: &str) -> Checked {
    let options = options
        .iter()
        .chain(&["--allow", "*"])
        .map(|&option| option.to_owned());
    project.check(options.chain(server(project, groups)))
}

fn check(options: &[&str], groups: &str) -> Checked {
    check_in(&Project::new(), options, groups)
}

/// Whether the run had a throw-away layer, without which some faults cannot be seen.
fn had_layer(checked: &Checked) -> bool {
    checked.server()["sandbox"] == "namespaces"
}
