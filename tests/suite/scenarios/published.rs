//! `init` and scenarios on real servers.

use super::init::passes_twice;
use super::{assert_holds, assert_passed, project};
use crate::real::{command, program};
use crate::support::{Project, repository};

#[test]
#[ignore = "needs real servers"]
fn init_passes_on_the_tutorial_servers() {
    for server in ["tutorial-notes", "tutorial-word-count", "tutorial-add"] {
        passes_twice(&Project::new(), &command(server));
    }
}

#[test]
#[ignore = "needs real servers"]
fn init_passes_on_published_servers() {
    passes_twice(&Project::new(), &[program("py2", "mcp-server-time")]);
    passes_twice(
        &Project::new(),
        &[program("published", "mcp-server-everything")],
    );
    passes_twice(
        &Project::new(),
        &[&program("published", "mcp-server-filesystem"), "."],
    );
    let project = Project::new();
    let file = format!("MEMORY_FILE_PATH={}/memory.jsonl", project.root().display());
    passes_twice(
        &project,
        &["-e", &file, &program("published", "mcp-server-memory")],
    );
}

#[test]
#[ignore = "needs real servers"]
fn a_scenario_shows_that_the_memory_server_loses_parallel_writes() {
    let project = Project::new();
    let scenario = repository().join("scenarios/memory/lost-writes.yaml");
    let file = format!("MEMORY_FILE_PATH={}/memory.jsonl", project.root().display());
    let server = program("published", "mcp-server-memory");
    let checked = project.check([
        "test",
        "--scenarios",
        scenario.to_str().unwrap(),
        "-e",
        &file,
        &server,
    ]);
    assert_holds(
        &checked.only("scenario/unmet-expectation")["evidence"],
        "expected: length 5",
    );
}

#[test]
#[ignore = "needs real servers"]
fn a_legacy_server_gets_scripted_answers_and_sends_notifications() {
    let project = project(
        r#"
answers: {roots: [{uri: "file://{{tmp}}", name: mine}]}
steps:
  - {call: trigger-sampling-request, with: {prompt: a}, answers: {sampling: scripted words}, expect: {text: {contains: scripted words}}}
  - {call: get-roots-list, expect: {text: {contains: [mine, "{{tmp}}"]}}}
  - {call: trigger-long-running-operation, with: {duration: 2, steps: 2}, expect: {within: 60s}}
  - {wait: notifications/progress, with: {progress: 2}}
  - wait: notifications/message
"#,
    );
    let server = program("published", "mcp-server-everything");
    // The server's timers outlast its stdin, which is a warning of its own.
    let checked = project.check([
        "test",
        "--timeout",
        "1s",
        "--ignore",
        "process/no-exit-on-eof",
        &server,
    ]);
    assert_passed(&checked, 1);
}
