//! A minimal server on any official SDK passes `--strict`, and a print in it never goes unseen.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::command;
use crate::support::{Checked, Project};

const PRINTED: &str = "hello from a careless print";

fn check_strictly(project: &Project, server: &[String]) -> Checked {
    // On a busy machine any server starts slowly.
    let options = ["--strict", "--ignore", "start/slow", "--allow", "*", "--"].into_iter();
    project.check(options.chain(server.iter().map(String::as_str)))
}

/// Checks a copy of the server in which a print stands for the comment `marker`.
fn print_is_quoted(server: &str, marker: &str) {
    let mut command = command(server);
    let script = command.pop().unwrap();
    let (script, project) = (Path::new(&script), Project::new());
    let (comment, print) = if command == ["node"] {
        let packages = script.with_file_name("node_modules");
        symlink(packages, project.root().join("node_modules")).unwrap();
        ("//", "console.log")
    } else {
        ("#", "print")
    };
    let source = fs::read_to_string(script).unwrap();
    let changed = source.replace(
        &format!("{comment} {marker}"),
        &format!("{print}({PRINTED:?})"),
    );
    assert_ne!(changed, source);
    let copy = project.write(script.file_name().unwrap().to_str().unwrap(), changed);
    command.push(copy.display().to_string());

    let checked = check_strictly(&project, &command);
    assert_eq!(checked.status, 1, "{:#}", checked.report);
    let [rule] = checked.problems()[..] else {
        panic!(
            "one print is one finding: {:#}",
            checked.server()["findings"]
        );
    };
    let finding = checked.finding(rule);
    assert!(rule.starts_with("stdio/"), "{finding:#}");
    assert!(
        finding["evidence"].to_string().contains(PRINTED),
        "{finding:#}"
    );
}

macro_rules! servers {
    ($($module:ident: $name:literal,)*) => {$(
        mod $module {
            use super::*;

            #[test]
            #[ignore = "needs real servers"]
            fn passes_strictly() {
                check_strictly(&Project::new(), &command($name)).assert_clean();
            }

            #[test]
            #[ignore = "needs real servers"]
            fn a_print_at_start_up_is_quoted() {
                print_is_quoted($name, "at start-up");
            }

            #[test]
            #[ignore = "needs real servers"]
            fn a_print_in_a_tool_is_quoted() {
                print_is_quoted($name, "in a tool");
            }
        }
    )*};
}

servers! {
    ts1: "ts1",
    ts2: "ts2",
    py1: "py1",
    py2: "py2",
    fastmcp: "fastmcp",
    tutorial_notes: "tutorial-notes",
    tutorial_word_count: "tutorial-word-count",
    tutorial_add: "tutorial-add",
}

#[test]
#[ignore = "needs real servers"]
fn ts2_in_the_legacy_era_only_passes_strictly() {
    let mut server = command("ts2");
    server.push("connect".to_owned());
    let checked = check_strictly(&Project::new(), &server);
    checked.assert_clean();
    assert!(!checked.server()["revisions"].to_string().contains("2026"));
}

#[test]
#[ignore = "needs the examples built"]
fn rmcp_passes_strictly() {
    check_strictly(&Project::new(), &command("rmcp")).assert_clean();
}
