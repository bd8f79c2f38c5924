//! The protocol's own six reference servers get no error.

use super::program;
use crate::support::Project;

fn passes(project: &Project, arguments: &[&str]) {
    let checked = project.check(arguments);
    assert_eq!(checked.status, 0, "{:#}", checked.report);
    assert!(checked.server()["stats"]["calls"].as_u64() > Some(0));
}

#[test]
#[ignore = "needs real servers"]
fn everything() {
    let server = program("published", "mcp-server-everything");
    // That tool fetches a public URL by default.
    passes(
        &Project::new(),
        &["--skip", "gzip-file-as-resource", &server],
    );
}

#[test]
#[ignore = "needs real servers"]
fn filesystem() {
    let project = Project::new();
    let root = project.root().to_str().unwrap();
    passes(
        &project,
        &[&program("published", "mcp-server-filesystem"), root],
    );
}

#[test]
#[ignore = "needs real servers"]
fn memory() {
    let project = Project::new();
    let store = format!("MEMORY_FILE_PATH={}/memory.jsonl", project.root().display());
    passes(
        &project,
        &["-e", &store, &program("published", "mcp-server-memory")],
    );
}

#[test]
#[ignore = "needs real servers"]
fn sequential_thinking() {
    passes(
        &Project::new(),
        &[&program("published", "mcp-server-sequential-thinking")],
    );
}

#[test]
#[ignore = "needs real servers"]
fn time() {
    passes(&Project::new(), &[&program("py2", "mcp-server-time")]);
}

#[test]
#[ignore = "needs real servers"]
fn git() {
    passes(&Project::new(), &[&program("py2", "mcp-server-git")]);
}
