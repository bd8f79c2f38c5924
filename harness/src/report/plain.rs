//! The wording that the formats share. Everything returned here has been made visible.

use crate::finding::{Finding, Severity};
use crate::outcome::ServerReport;
use crate::text::{counted, visible};

pub(super) fn verdict(server: &ServerReport, strict: bool) -> &'static str {
    match server.failure {
        Some(_) => "not checked",
        None if !server.passed(strict) => "failed",
        // Such as a disabled entry of a client's config.
        None if server.revisions.is_empty() => "skipped",
        None => "passed",
    }
}

/// `2 errors, 1 note`
pub(super) fn tally<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let severities: Vec<_> = findings.into_iter().map(|found| found.severity).collect();
    if severities.is_empty() {
        return "no findings".to_owned();
    }
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|severity| {
        let count = severities.iter().filter(|&&seen| seen == severity).count();
        (count > 0).then(|| counted(count, &severity.to_string()))
    });
    counts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn revisions(revisions: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<_> = revisions.into_iter().map(|one| one.to_string()).collect();
    names.join(", ")
}

/// `tool save_note, at notes.yaml:4, in 2025-11-25, 3 times`
pub(super) fn whereabouts(finding: &Finding) -> String {
    let mut parts = vec![finding.subject.clone()];
    parts.extend((finding.location.iter()).map(|at| format!("at {}:{}", at.file, at.line)));
    if !finding.revisions.is_empty() {
        parts.push(format!("in {}", revisions(&finding.revisions)));
    }
    if finding.count > 1 {
        parts.push(format!("{} times", finding.count));
    }
    visible(&parts.join(", "))
}

/// A finding in full. Each line starts with a word or mark of ours, never with the server's text.
pub(super) fn diagnostic(finding: &Finding) -> String {
    let rule = visible(&finding.rule);
    let mut lines = vec![
        format!(
            "{}[{rule}]: {}",
            finding.severity,
            visible(&finding.message)
        ),
        format!("  for {}", whereabouts(finding)),
    ];
    let mut add = |label: &str, text: &Option<String>| {
        for (index, line) in text.iter().flat_map(|text| text.lines()).enumerate() {
            let label = if index == 0 { label } else { "│" };
            lines.push(format!("  {label} {}", visible(line)));
        }
    };
    add("during", &finding.during);
    add("│", &finding.evidence);
    add("help:", &finding.help);
    add("reproduce:", &finding.reproduce);
    lines.join("\n")
}
