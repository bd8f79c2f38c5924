//! From what the drivers left in a run to its report: merged, ranked, explained and masked.

use std::cmp::Reverse;

use serde_json::Value;

use super::consequences;
use crate::finding::Finding;
use crate::language::Language;
use crate::outcome::ServerReport;
use crate::protocol;
use crate::run::{Run, Survey};
use crate::session::stdout;
use crate::target::Target;
use crate::text::{clip, shell_word, visible};

/// A fault in these areas explains, or outweighs, those in the rest.
const LEADING_AREAS: [&str; 5] = ["start", "stdio", "json", "process", "security"];
/// A longer command is no use to anyone.
const MAX_COMMAND: usize = 2000;

/// The report for a server of which only the command or URL is known.
pub(super) fn unnamed(target: &Target, secrets: &crate::secrets::Secrets) -> ServerReport {
    let label = secrets.mask(&target.label()).into_owned();
    ServerReport {
        name: label.clone(),
        target: label,
        sandbox: "none".to_owned(),
        ..ServerReport::default()
    }
}

pub(super) fn report(run: &Run, survey: &Survey) -> ServerReport {
    let findings = finished_findings(run);
    let mut report = ServerReport {
        findings,
        ..run.take_ledger()
    };
    let info = |key: &str| {
        survey
            .eras()
            .find_map(|surface| surface.info[key].as_str())
            .map(|text| clip(text, 100).into_owned())
    };
    report.target = unnamed(&run.target, &run.secrets).target;
    report.name = info("name").unwrap_or_else(|| report.target.clone());
    report.version = info("version");
    report.sandbox = run
        .sandbox()
        .map_or("none", |sandbox| sandbox.name())
        .to_owned();
    if let Some(only) = run.settings.revision {
        report.skipped.push(crate::Skipped {
            what: "other revisions".to_owned(),
            why: format!("--revision asks for {only} alone"),
        });
    }
    let texts = (report
        .skipped
        .iter_mut()
        .flat_map(|skipped| [&mut skipped.what, &mut skipped.why]))
    .chain(report.checked.iter_mut().map(|checked| &mut checked.detail))
    .chain(report.tools.iter_mut().map(|tool| &mut tool.name))
    .chain([&mut report.name])
    .chain(&mut report.version)
    .chain(&mut report.failure);
    mask(run, texts);
    report
}

/// Takes the run's findings so far, ready to show, the most important first.
pub(crate) fn finished_findings(run: &Run) -> Vec<Finding> {
    let merged = consequences::leave_out(stdout::merge_sightings(run.findings.take()));
    if merged.is_empty() {
        return merged;
    }
    let mut findings: Vec<_> = merged
        .into_iter()
        .filter_map(|finding| run.settings.levels.apply(finding.with_help()))
        .collect();
    let server = run.command_line();
    for finding in &mut findings {
        if let Some(request) = finding.request.take() {
            finding
                .during
                .get_or_insert_with(|| protocol::describe(&request));
            if finding.reproduce.is_none() && finding.subject == protocol::subject(&request) {
                finding.reproduce =
                    call_command(run, finding, &request).map(|call| format!("{call} {server}"));
            }
        }
    }
    let mut findings = Vec::from_iter(
        findings
            .into_iter()
            .map(|finding| finding.masked(&run.secrets)),
    );
    findings.sort_by_cached_key(|finding| {
        let rank = LEADING_AREAS
            .iter()
            .position(|area| *area == finding.area())
            .unwrap_or(LEADING_AREAS.len());
        (Reverse(finding.severity), rank, finding.identity())
    });
    findings
}

fn mask<'a>(run: &Run, texts: impl Iterator<Item = &'a mut String>) {
    for text in texts.filter(|_| !run.secrets.is_empty()) {
        *text = run.secrets.mask(text).into_owned();
    }
}

/// `mcp-check call …` without the server, for a finding about a tool call.
fn call_command(run: &Run, finding: &Finding, request: &Value) -> Option<String> {
    let tool = request["params"]["name"]
        .as_str()
        .filter(|_| protocol::method(request) == "tools/call")?;
    let arguments = request["params"]["arguments"].as_object()?;
    if tool.starts_with('-') || visible(tool) != tool {
        return None;
    }
    let mut words = vec!["mcp-check".to_owned(), "call".to_owned()];
    if let Some(sandbox) = run.sandbox() {
        words.extend(["--sandbox".to_owned(), sandbox.name().to_owned()]);
    }
    if let Some(revision) = finding
        .revisions
        .last()
        .filter(|revision| !revision.is_modern() && run.has_spoken_modern())
    {
        words.extend(["--revision".to_owned(), revision.to_string()]);
    }
    if finding.rule == stdout::STRAY.id && run.language() == Language::Python {
        words.extend(["-e", "PYTHONUNBUFFERED=1"].map(str::to_owned));
    }
    words.push(tool.to_owned());
    let is_word = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if arguments.keys().all(|name| is_word(name)) {
        words.extend(arguments.iter().map(|(name, value)| match value.as_str() {
            // Other text might be taken for a number or a list where the schema asks for one.
            Some(text) if is_word(text) && serde_json::from_str::<Value>(text).is_err() => {
                format!("{name}={text}")
            }
            _ => format!("{name}:={}", protocol::printable_json(value)),
        }));
    } else {
        words.extend([
            "--json".to_owned(),
            protocol::printable_json(&request["params"]["arguments"]),
        ]);
    }
    let command = words
        .iter()
        .map(|word| shell_word(word))
        .collect::<Vec<_>>()
        .join(" ");
    (command.len() <= MAX_COMMAND).then_some(command)
}
