//! What each format says about an ordinary run.

use std::fs;

use serde_json::{Value, json};

use super::{elements, render, render_in, sample};
use crate::support::{Project, binary, check, repository};

#[test]
fn the_json_report_fits_its_schema_and_has_no_undocumented_key() {
    fn close(schema: &mut Value) {
        if let Value::Object(members) = schema {
            members.values_mut().for_each(close);
            if members.contains_key("properties") {
                members.insert("additionalProperties".to_owned(), json!(false));
            }
        }
    }
    let text = fs::read_to_string(repository().join("docs/report.schema.json")).unwrap();
    let mut schema = serde_json::from_str(&text).unwrap();
    close(&mut schema);
    let validator = jsonschema::validator_for(&schema).unwrap();
    let live = check(["--shard", "1/1", &binary("reference-server")]).report;
    let mut full = sample();
    full["client_config"] = json!("mcp.json");
    full["servers"][0]["timings"] =
        json!([{"what": "ping", "count": 9, "errors": 0, "p50_ms": 1, "p95_ms": 2, "p99_ms": 3}]);
    let full: Value = serde_json::from_str(&render(&full, "json")).unwrap();
    assert_eq!(full["client_config"], "mcp.json");
    for report in [live, full] {
        validator.validate(&report).unwrap();
    }
}

#[test]
fn junit_has_a_case_for_each_failure_scenario_and_skip() {
    insta::assert_snapshot!(render(&sample(), "junit"));
}

#[test]
fn junit_fails_exactly_when_the_run_does() {
    let mut report = sample();
    let findings = report["servers"][0]["findings"].as_array_mut().unwrap();
    findings.retain(|finding| finding["severity"] != "error");
    let has = |report: &Value, name: &str| {
        elements(&render(report, "junit"))
            .iter()
            .any(|found| found == name)
    };
    assert!(!has(&report, "failure") && !has(&report, "error"));
    report["strict"] = json!(true);
    assert!(has(&report, "failure"));
    report["servers"][0]["failure"] = json!("no such command");
    assert!(has(&report, "error"));
}

#[test]
fn a_server_that_was_not_run_is_skipped_and_not_passed() {
    let report = json!({"format": 1, "servers": [{"name": "disabled"}]});
    assert!(render(&report, "markdown").contains("| skipped |"));
    assert!(render(&report, "junit").contains("<skipped"));
}

#[test]
fn markdown_shows_problems_and_folds_the_rest() {
    insta::assert_snapshot!(render(&sample(), "markdown"));
}

#[test]
fn markdown_fits_a_comment_and_keeps_the_failing_server() {
    let mut report = sample();
    let healthy = (0..5000).map(|number| json!({"name": format!("a{number}")}));
    report["servers"].as_array_mut().unwrap().extend(healthy);
    let page = render(&report, "markdown");
    assert!(page.len() < 65_536 && page.contains("did not fit"));
    assert!(page.contains("error[stdio/stray-output]"));
}

#[test]
fn annotations_are_one_line_each_and_leave_out_notes() {
    insta::assert_snapshot!(render(&sample(), "github"));
}

#[test]
fn files_are_named_from_the_root_of_the_checkout() {
    let project = Project::new();
    project.write(".git/HEAD", "");
    project.write("servers/notes/in.json", sample().to_string());
    let mut command = project.command();
    command.current_dir(project.root().join("servers/notes"));
    let run = command
        .args(["merge", "--format", "github", "in.json"])
        .assert();
    run.stdout(predicates::str::contains(
        "file=servers/notes/scenarios/my notes.yaml,",
    ));
}

#[test]
fn every_sarif_result_has_a_file_and_a_fingerprint_of_its_own() {
    let project = Project::new();
    project.write("src/server.py", "");
    let run = |report: &Value| {
        let log: Value = serde_json::from_str(&render_in(&project, report, "sarif")).unwrap();
        log["runs"][0].clone()
    };
    let first = run(&sample());
    let place = |index: usize| &first["results"][index]["locations"][0]["physicalLocation"];
    assert_eq!(place(0)["artifactLocation"]["uri"], "src/server.py");
    assert_eq!(
        place(1)["artifactLocation"]["uri"],
        "scenarios/my%20notes.yaml"
    );
    assert_eq!(place(1)["region"]["startLine"], 7);
    assert_eq!(
        first["tool"]["driver"]["rules"][0]["id"],
        "stdio/stray-output"
    );

    let mut reworded = sample();
    reworded["servers"][0]["findings"][0]["message"] = json!("other words");
    let fingerprint =
        |run: &Value, index: usize| run["results"][index]["partialFingerprints"].clone();
    assert_eq!(fingerprint(&first, 0), fingerprint(&run(&reworded), 0));
    assert_ne!(fingerprint(&first, 2), fingerprint(&first, 3));
}

#[test]
fn a_report_file_takes_its_format_from_its_name() {
    let project = Project::new();
    project.write("in.json", sample().to_string());
    let files = [
        ("sarif.json", "\"servers\""),
        ("out/a.XML", "<testsuites"),
        ("a.sarif", "\"runs\""),
        ("a.sarif.json", "\"runs\""),
        ("a.md", "## mcp-check failed"),
        ("a.html", "<!DOCTYPE html>"),
    ];
    let reports = files.iter().flat_map(|(name, _)| ["--report", name]);
    project
        .command()
        .arg("merge")
        .args(reports)
        .arg("in.json")
        .assert()
        .code(1);
    for (name, mark) in files {
        assert!(project.read(name).contains(mark), "{name}");
    }
    let unknown = ["merge", "--report", "a.pdf", "in.json"];
    project
        .command()
        .args(unknown)
        .assert()
        .code(2)
        .stderr(predicates::str::contains("a.pdf"));
}
