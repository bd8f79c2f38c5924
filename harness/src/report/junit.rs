//! JUnit XML: a suite for each server, with a case for each scenario, each other finding that
//! fails the run, and each skip. It has a failure or an error exactly when the run fails.

use std::collections::HashMap;
use std::fmt::Write;

use quick_xml::escape::escape;

use super::plain;
use crate::finding::{Finding, Severity};
use crate::outcome::{Report, ServerReport};
use crate::text::visible;

struct Case {
    name: String,
    milliseconds: u64,
    outcome: Outcome,
}

enum Outcome {
    Passed,
    Failed { message: String, details: String },
    Broken(String),
    Skipped(String),
}

impl Case {
    fn new(name: impl Into<String>, outcome: Outcome) -> Self {
        Self {
            name: name.into(),
            milliseconds: 0,
            outcome,
        }
    }
}

pub(super) fn render(report: &Report) -> String {
    let mut xml =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"mcp-check\">\n".to_owned();
    for server in &report.servers {
        let _ = write_suite(&mut xml, server, report.strict);
    }
    xml + "</testsuites>\n"
}

fn cases(server: &ServerReport, failing: Vec<&Finding>, strict: bool) -> Vec<Case> {
    let mut by_scenario: HashMap<_, _> = (server.scenarios.iter())
        .map(|scenario| (format!("scenario {}", scenario.name), Vec::new()))
        .collect();
    let mut cases = Vec::new();
    for finding in failing {
        match by_scenario.get_mut(&finding.subject) {
            Some(own) => own.push(finding),
            None => {
                let name = format!("{}: {} {}", finding.rule, finding.subject, finding.cause);
                cases.push(Case::new(name.trim_end(), failed(&[finding])));
            }
        }
    }
    if let Some(failure) = &server.failure {
        cases.push(Case::new("server", Outcome::Broken(failure.clone())));
    } else if cases.is_empty() && server.revisions.is_empty() {
        cases.push(Case::new(
            "server",
            Outcome::Skipped("it was not run".to_owned()),
        ));
    } else if cases.is_empty() {
        cases.push(Case::new("server", Outcome::Passed));
    }

    for scenario in &server.scenarios {
        let name = format!("scenario {}", scenario.name);
        let outcome = match &by_scenario[&name][..] {
            [] if scenario.passed => Outcome::Passed,
            [] if server.passed(strict) => {
                Outcome::Skipped("it failed on a finding that does not fail the run".to_owned())
            }
            [] => Outcome::Failed {
                message: "it failed on a finding that is reported separately".to_owned(),
                details: String::new(),
            },
            findings => failed(findings),
        };
        cases.push(Case {
            name,
            milliseconds: scenario.milliseconds,
            outcome,
        });
    }
    let skips = server.skipped.iter();
    cases.extend(skips.map(|skip| Case::new(&skip.what, Outcome::Skipped(skip.why.clone()))));
    cases
}

fn failed(findings: &[&Finding]) -> Outcome {
    Outcome::Failed {
        message: findings[0].message.clone(),
        details: diagnostics(findings),
    }
}

fn diagnostics(findings: &[&Finding]) -> String {
    let each: Vec<_> = findings.iter().copied().map(plain::diagnostic).collect();
    each.join("\n\n")
}

fn write_suite(xml: &mut String, server: &ServerReport, strict: bool) -> std::fmt::Result {
    let failing_from = if strict {
        Severity::Warning
    } else {
        Severity::Error
    };
    let (failing, advice) = server
        .findings
        .iter()
        .partition::<Vec<_>, _>(|finding| finding.severity >= failing_from);
    let cases = cases(server, failing, strict);
    let count =
        |test: fn(&Outcome) -> bool| cases.iter().filter(|case| test(&case.outcome)).count();
    let suite = attribute(&server.name);
    writeln!(
        xml,
        r#"  <testsuite name="{suite}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{}">"#,
        cases.len(),
        count(|outcome| matches!(outcome, Outcome::Failed { .. })),
        count(|outcome| matches!(outcome, Outcome::Broken(_))),
        count(|outcome| matches!(outcome, Outcome::Skipped(_))),
        seconds(server.stats.milliseconds),
    )?;
    for case in &cases {
        let child = match &case.outcome {
            Outcome::Passed => String::new(),
            Outcome::Failed { message, details } => {
                format!(
                    r#"<failure message="{}">{}</failure>"#,
                    attribute(message),
                    escape(details)
                )
            }
            Outcome::Broken(why) => format!(r#"<error message="{}"/>"#, attribute(why)),
            Outcome::Skipped(why) => format!(r#"<skipped message="{}"/>"#, attribute(why)),
        };
        let (name, time) = (attribute(&case.name), seconds(case.milliseconds));
        writeln!(
            xml,
            r#"    <testcase classname="{suite}" name="{name}" time="{time}">{child}</testcase>"#
        )?;
    }
    if !advice.is_empty() {
        writeln!(
            xml,
            "    <system-out>{}</system-out>",
            escape(diagnostics(&advice))
        )?;
    }
    writeln!(xml, "  </testsuite>")
}

/// `visible` also removes every character that XML forbids.
fn attribute(text: &str) -> String {
    escape(visible(text)).into_owned()
}

fn seconds(milliseconds: u64) -> String {
    format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000)
}
