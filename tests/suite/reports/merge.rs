//! Shards merge into the report of one run.

use predicates::str::contains;
use serde_json::{Value, json};

use super::sample;
use crate::support::{Checked, Project, binary};

fn write_shard(project: &Project, index: u64, mut report: Value) -> String {
    report["shard"] = json!({"index": index, "count": 2});
    let name = format!("{index}.json");
    project.write(&name, report.to_string());
    name
}

#[test]
fn shards_of_a_real_run_give_its_findings() {
    let project = Project::new();
    for number in 0..6 {
        let words = if number % 2 == 0 { 1 } else { 9 };
        let expect = json!({"text": {"contains": words.to_string()}});
        let step = json!({"call": "word_count", "with": {"text": "one"}, "expect": expect});
        let scenario = json!({"name": format!("count {number}"), "steps": [step]});
        project.write(&format!("scenarios/{number}.json"), scenario.to_string());
    }
    let server = binary("reference-server");
    let whole = project.check(["test", &server]);
    for index in 1..=3 {
        let (shard, file) = (format!("{index}/3"), format!("{index}.json"));
        project.check(["test", "--shard", &shard, "--report", &file, &server]);
    }
    let merged = project.check(["merge", "3.json", "1.json", "2.json"]);

    let sorted = |checked: &Checked| {
        let mut findings: Vec<_> = checked.findings().iter().map(Value::to_string).collect();
        findings.sort();
        findings
    };
    assert_eq!((merged.status, merged.problems().len()), (1, 3));
    assert_eq!(sorted(&merged), sorted(&whole));
    assert_eq!(merged.server()["scenarios"].as_array().unwrap().len(), 6);
}

#[test]
fn a_cause_that_two_shards_saw_is_one_finding() {
    let (project, mut second) = (Project::new(), sample());
    let server = &mut second["servers"][0];
    server["findings"][0]["revisions"] = json!(["2026-07-28"]);
    server["tools"] = json!([{"name": "save_note", "calls": 10, "mean_ms": 7.0, "max_ms": 9.0}]);
    let files = [
        write_shard(&project, 1, sample()),
        write_shard(&project, 2, second),
    ];
    let merged = project.check(["merge", &files[0], &files[1]]);

    assert_eq!(merged.findings().len(), 4);
    let stray = merged.finding("stdio/stray-output");
    assert_eq!(stray["count"], 6);
    assert_eq!(stray["revisions"], json!(["2025-11-25", "2026-07-28"]));
    assert_eq!(merged.server()["skipped"].as_array().unwrap().len(), 1);
    assert_eq!(
        merged.server()["tools"][1],
        json!({"name": "save_note", "tokens": 90, "calls": 50, "errors": 10, "mean_ms": 3.0, "max_ms": 9.0})
    );
}

#[test]
fn what_cannot_be_merged_is_named() {
    let project = Project::new();
    write_shard(&project, 1, sample());
    project.write("newer.json", r#"{"format": 2, "servers": 0}"#);
    project.write("other.json", r#"{"runs": []}"#);
    project.write("cut.json", &sample().to_string()[..99]);
    for (files, complaint) in [
        (&["1.json"][..], "the reports are of 1/2"),
        (&["1.json", "1.json"], "the reports are of 1/2, 1/2"),
        (&["newer.json"], "newer.json has format 2"),
        (&["other.json"], "other.json is not a JSON report"),
        (&["cut.json"], "cut.json is not a JSON report"),
        (&["absent.json"], "cannot read absent.json"),
    ] {
        let run = project.command().arg("merge").args(files).assert();
        run.code(2).stderr(contains(complaint));
    }
}
