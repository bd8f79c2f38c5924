//! Running a table of sabotages against the reference server.

use std::env;

use doubles::sabotage::Sabotage;
use serde_json::Value;

use crate::support::{Checked, Project, binary};

/// The command of the reference server behind the named sabotage, with the `--` that leads it.
pub fn sabotaged(name: &str) -> [String; 5] {
    let (saboteur, server) = (binary("saboteur"), binary("reference-server"));
    ["--", &saboteur, name, "--", &server].map(str::to_owned)
}

/// Checks every row, or those whose name holds `$SABOTAGE`, and reports all that fail.
#[track_caller]
pub fn run_table(rows: Vec<Sabotage>) {
    let wanted = env::var("SABOTAGE").unwrap_or_default();
    let rows = rows.iter().filter(|row| row.name.contains(&wanted));
    let failures: Vec<String> = rows
        .filter_map(|row| {
            let checked = run(row);
            let problem = disappointment(row, &checked)?;
            let lines = checked.findings().iter().map(|finding| {
                let [severity, rule, subject, message] =
                    ["severity", "rule", "subject", "message"].map(|key| text(finding, key));
                format!("\n    {severity}[{rule}] {subject}: {message}")
            });
            Some(format!(
                "{}: {problem}{}",
                row.name,
                String::from_iter(lines)
            ))
        })
        .collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

fn run(row: &Sabotage) -> Checked {
    let project = Project::new();
    if let Some(scenario) = &row.scenario {
        project.write("scenarios/sabotage.yaml", scenario);
    }
    let options = row.options.iter().map(|&option| option.to_owned());
    project.check(options.chain(sabotaged(row.name)))
}

fn text<'a>(finding: &'a Value, key: &str) -> &'a str {
    finding[key].as_str().unwrap_or_default()
}

fn disappointment(row: &Sabotage, checked: &Checked) -> Option<String> {
    let of = |rule: &'static str| {
        let findings = checked.findings().iter();
        findings.filter(move |finding| finding["rule"] == rule)
    };
    if checked.status == 2 {
        return Some(format!("not checked: {}", checked.server()["failure"]));
    }
    if let Some(rule) = row.rules.iter().find(|rule| of(rule).next().is_none()) {
        return Some(format!("no {rule}"));
    }
    if let Some(rule) = checked
        .problems()
        .iter()
        .find(|rule| !row.rules.contains(rule))
    {
        return Some(format!("{rule} is reported too"));
    }
    if let Some(severity) = row.severity
        && of(row.rules[0]).any(|finding| finding["severity"] != severity)
    {
        return Some(format!("the severity is not {severity}"));
    }
    let findings = row.rules.iter().flat_map(|rule| of(rule));
    let said: String = findings
        .flat_map(|finding| ["message", "evidence", "help"].map(|key| text(finding, key)))
        .collect();
    let unsaid = row.phrases.iter().find(|phrase| !said.contains(**phrase));
    unsaid.map(|phrase| format!("it does not say {phrase:?}"))
}
