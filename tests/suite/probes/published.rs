//! Published releases with a known fault are told its cause, and the releases that fixed it are not.

use crate::real::program;
use crate::support::{Checked, Project};

fn rules(checked: &Checked) -> Vec<&str> {
    let rules = checked.findings().iter();
    rules
        .filter_map(|finding| finding["rule"].as_str())
        .collect()
}

/// `command` gives the arguments of mcp-check for a row of `packages.txt`.
#[track_caller]
fn is_fixed(
    rule: &str,
    phrase: &str,
    [faulty, fixed]: [&str; 2],
    command: impl Fn(&str) -> Vec<String>,
) {
    let checked = uncalled(command(faulty));
    let finding = checked.finding(rule);
    assert!(finding.to_string().contains(phrase), "{finding:#}");
    assert!(!uncalled(command(fixed)).problems().contains(&rule));
}

fn uncalled(arguments: Vec<String>) -> Checked {
    Project::new().check(
        ["--skip".to_owned(), "*".to_owned()]
            .into_iter()
            .chain(arguments),
    )
}

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

fn time(row: &str) -> Vec<String> {
    words([
        "--",
        &program(row, "mcp-server-time"),
        "--local-timezone",
        "UTC",
    ])
}

#[test]
#[ignore = "needs npm"]
fn schemas_that_zod_4_emptied() {
    let rows = ["filesystem-2025.8.21", "filesystem-2025.11.25"];
    is_fixed("schema/root-not-object", "zod 4", rows, |row| {
        words(["--", &program(row, "mcp-server-filesystem"), "."])
    });
}

#[test]
#[ignore = "needs npm"]
fn argument_names_that_anthropic_refuses() {
    let account = format!("AC{0}/SK{0}:placeholder", "0".repeat(32));
    let checked = uncalled(words([
        "--",
        &program("twilio-0.7.0", "twilio-mcp-server"),
        &account,
    ]));
    let refused = rules(&checked)
        .into_iter()
        .filter(|rule| *rule == "portability/property-key");
    assert_eq!(refused.count(), 22);
}

#[test]
#[ignore = "needs Python"]
fn death_by_cancellation() {
    is_fixed(
        "cancel/fatal",
        "status 1",
        ["time-mcp-1.1.0", "time-mcp-1.3.0"],
        time,
    );
}

#[test]
#[ignore = "needs Python"]
fn death_by_an_unknown_method() {
    let rows = ["time-mcp-1.9.3", "time-mcp-1.9.4"];
    is_fixed(
        "jsonrpc/unknown-method-mishandled",
        "did not survive",
        rows,
        time,
    );
}

#[test]
#[ignore = "needs Python"]
fn stdin_read_in_a_code_page() {
    is_fixed(
        "stdin/not-read-as-utf8",
        "Ã©",
        ["mempalace-3.3.3", "mempalace-3.11.0"],
        |row| {
            let python = program(row, "python");
            words([
                "-e",
                "HOME=.",
                "-e",
                "PYTHONIOENCODING=cp1252",
                "--",
                &python,
                "-m",
                "mempalace.mcp_server",
            ])
        },
    );
}

#[test]
#[ignore = "needs Python"]
fn a_child_that_reads_stdin() {
    let project = Project::new();
    let folder = format!("ALLOWED_DIR={}", project.root().display());
    let server = program("cli-0.2.5", "cli-mcp-server");
    let checked = project.check(["-e", &folder, "-e", "COMMAND_TIMEOUT=4", "--", &server]);
    assert_eq!(
        checked.finding("stdin/lost-during-call")["subject"],
        "tool run_command"
    );
}
