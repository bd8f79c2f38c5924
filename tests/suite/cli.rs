//! The command line, the config file and the terminal report.

use predicates::prelude::*;
use predicates::str::contains;

use crate::conformance::sabotaged;
use crate::support::{Checked, Project, binary};

#[test]
fn the_demo_passes_in_a_few_plain_lines_and_writes_nothing() {
    let project = Project::new();
    let output = project
        .command()
        .args(["--strict", "demo"])
        .assert()
        .success()
        .stderr("")
        .get_output()
        .stdout
        .clone();
    let report = String::from_utf8(output).unwrap();
    assert!(
        report.lines().count() <= 13 && report.contains("passed") && !report.contains('\x1b'),
        "{report}"
    );
    assert_eq!(std::fs::read_dir(project.root()).unwrap().count(), 0);
}

#[test]
fn a_failure_leads_with_the_finding_and_ends_with_a_command() {
    let assertion = Project::new()
        .command()
        .args(["--skip", "*"])
        .args(sabotaged("banner"))
        .assert()
        .code(1);
    assertion.stdout(
        predicate::str::starts_with("error[stdio/stray-output]")
            .and(contains("│ Notes v1"))
            .and(predicate::str::ends_with(
                "next: mcp-check explain stdio/stray-output\n",
            )),
    );
}

#[test]
fn colour_follows_no_color() {
    let run = |no_color| {
        Project::new()
            .command()
            .current_dir("/")
            .env("CLICOLOR_FORCE", "1")
            .env("NO_COLOR", no_color)
            .args([&binary("unruly"), "exits-0"])
            .assert()
    };
    run("").stdout(contains("\x1b["));
    run("1").stdout(contains("\x1b[").not());
}

#[test]
fn a_server_cannot_steer_the_terminal_or_show_a_secret() {
    let assertion = Project::new()
        .command()
        .current_dir("/")
        .args([
            "-e",
            "API_KEY=hunter2-secret",
            &binary("unruly"),
            "says",
            "\x1b]0;x\x07 hunter2-secret",
        ])
        .assert();
    assertion.stdout(contains(r"\u{1b}]0;x\u{7} [secret API_KEY]").and(contains("hunter2").not()));
}

#[test]
fn the_config_names_the_server_and_sets_levels_and_flags_win() {
    let project = Project::new();
    let command = serde_json::to_string(&sabotaged("banner")[1..]).unwrap();
    project.write("mcp-check.toml", format!("\u{feff}skip = ['*']\r\n[server]\r\ncommand = {command}\r\n[rules]\r\nstdio = 'off'\r\n'stdio/stray-output' = 'warning'\r\n"));
    let checked = project.check::<&str>([]);
    assert_eq!(
        (
            checked.status,
            &checked.only("stdio/stray-output")["severity"]
        ),
        (0, &"warning".into())
    );
    assert_eq!(project.check(["--strict"]).status, 1);
    project.check(["--ignore", "stdio"]).assert_clean();
}

#[test]
fn a_level_for_one_tool_leaves_the_others() {
    let project = Project::new();
    let run = |tool: &str| {
        project.write(
            "mcp-check.toml",
            format!("allow = ['*']\n[tools.{tool}.rules]\n'stdio/stray-output' = 'off'"),
        );
        project.check(sabotaged("print-in-tool")).status
    };
    assert_eq!((run("save_note"), run("read_note")), (0, 1));
}

#[test]
fn the_variables_of_the_configured_server_do_not_reach_another() {
    let project = Project::new();
    let config = |name: &str| {
        format!(
            "[server]\ncommand = ['{}', '{name}']\nenv = {{ NOTES_DATABASE = 'x' }}",
            binary("unruly")
        )
    };
    let run = || {
        Checked::of(project.command().args([
            "--format",
            "json",
            &binary("unruly"),
            "needs-variable",
        ]))
        .status
    };
    project.write("mcp-check.toml", config("needs-variable"));
    assert_eq!(run(), 0);
    project.write("mcp-check.toml", config("other"));
    assert_eq!(run(), 1);
}

#[test]
fn a_slip_exits_2_and_names_the_cause() {
    let project = Project::new();
    for (arguments, cause) in [
        (&[][..], "name a server"),
        (
            &["--ignore", "stdio/stray-ouput", "x"],
            "did you mean \"stdio/stray-output\"",
        ),
        (&["--timeout", "soon", "x"], "such as 10s"),
        (&["--report", "out.pdf", "x"], "out.pdf"),
        (&["-e", "SURELY_NOT_SET", "x"], "SURELY_NOT_SET"),
        (&["--shard", "5/4", "x"], "K/N"),
    ] {
        project
            .command()
            .args(arguments)
            .assert()
            .code(2)
            .stderr(contains(cause));
    }
    project.write("mcp-check.toml", "\ntimout = '1s'");
    project
        .command()
        .arg("x")
        .assert()
        .code(2)
        .stderr(contains("mcp-check.toml:2").and(contains("did you mean \"timeout\"")));
}

#[test]
fn an_option_after_the_command_is_pointed_out() {
    let run = |before: &[&str]| {
        Project::new()
            .command()
            .current_dir("/")
            .args(before)
            .args([&binary("unruly"), "exits-0", "--strict"])
            .assert()
    };
    run(&[]).stderr(contains("--strict goes to the server"));
    run(&["--"]).stderr("");
}

#[test]
fn completions_know_the_subcommands() {
    Project::new()
        .command()
        .args(["completions", "bash"])
        .assert()
        .success()
        .stdout(contains("explain"));
}

#[test]
fn bench_measures_each_tool_and_fails_on_a_limit() {
    let bench = |limit: &str| {
        let project = Project::new();
        let options = [
            "bench",
            "--format",
            "json",
            "--time",
            "50ms",
            "--tool",
            "word_count",
            "--max-p95",
            limit,
        ];
        Checked::of(
            project
                .command()
                .args(options)
                .arg(binary("reference-server")),
        )
    };
    let checked = bench("1h");
    checked.assert_clean();
    let timing = &checked.server()["timings"][2];
    assert!(
        timing["what"] == "tool word_count" && timing["count"].as_u64() > Some(0),
        "{timing}"
    );
    assert_eq!(
        bench("1ns").only("bench/over-limit")["subject"],
        "tool word_count"
    );
}
