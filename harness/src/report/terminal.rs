//! The report for a person. It holds ANSI styles, which the output stream strips where they are not wanted.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};

use super::plain::{revisions, tally, verdict};
use crate::finding::{Finding, Severity};
use crate::outcome::{Report, ServerReport, Timing};
use crate::protocol::Revision;
use crate::text::{clip, counted, visible};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default().bold();
/// Findings of one rule that are shown in full; the rest are only named.
const SHOWN_PER_RULE: usize = 3;
const NAMED: usize = 6;
const EVIDENCE_LINES: usize = 24;

fn style(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}

pub(crate) fn render(report: &Report, verbose: bool) -> String {
    let mut out = String::new();
    if let [server] = &report.servers[..] {
        findings(&mut out, server, verbose);
        summary(&mut out, server, verbose);
    } else {
        table(&mut out, report);
        let tools = || report.servers.iter().flat_map(|server| &server.tools);
        let tokens: u64 = tools().map(|tool| tool.tokens).sum();
        let _ = writeln!(
            out,
            "{DIM}{} in all, about {tokens} tokens of context{DIM:#}",
            counted(tools().count(), "tool")
        );
        let has_details = |server: &&ServerReport| verbose || !server.passed(true);
        let mut detailed: Vec<_> = report.servers.iter().filter(has_details).collect();
        detailed.sort_by_key(|server| server.passed(report.strict));
        for server in detailed {
            let _ = writeln!(out, "\n{BOLD}── {}{BOLD:#}\n", visible(&server.name));
            findings(&mut out, server, verbose);
            summary(&mut out, server, verbose);
        }
    }
    conclusion(&mut out, report);
    out
}

/// A finding in full, as a compiler would put it.
pub(crate) fn diagnostic(finding: &Finding) -> String {
    let accent = style(finding.severity);
    let mut out = format!(
        "{accent}{}[{}]{accent:#}{BOLD}: {}{BOLD:#}\n",
        finding.severity,
        visible(&finding.rule),
        visible(&finding.message)
    );
    let mut line =
        |label: &str, text: &str| _ = writeln!(out, "  {DIM}{label}{DIM:#} {}", visible(text));
    let times = if finding.count > 1 {
        format!(" (seen {} times)", finding.count)
    } else {
        String::new()
    };
    let name = finding
        .subject
        .split_once(' ')
        .map_or(finding.subject.as_str(), |(_, name)| name);
    let is_named = finding.subject == "server" || finding.message.contains(name);
    match (&finding.location, &finding.during) {
        (Some(at), _) => line("at", &format!("{}:{}", at.file, at.line)),
        (None, None) if !is_named => line("in", &finding.subject),
        _ => {}
    }
    if let Some(during) = &finding.during {
        line("during", &format!("{during}{times}"));
    }
    let evidence: Vec<&str> = finding
        .evidence
        .iter()
        .flat_map(|text| text.lines())
        .collect();
    evidence
        .iter()
        .take(EVIDENCE_LINES)
        .for_each(|text| line("│", &clip(text, 300)));
    if evidence.len() > EVIDENCE_LINES {
        line(
            "│",
            &format!(
                "… {} more; --format json has them",
                counted(evidence.len() - EVIDENCE_LINES, "line")
            ),
        );
    }
    for (label, text) in [("help:", &finding.help), ("reproduce:", &finding.reproduce)] {
        for (index, text) in text.iter().flat_map(|text| text.lines()).enumerate() {
            line(if index == 0 { label } else { "│" }, text);
        }
    }
    out
}

fn findings(out: &mut String, server: &ServerReport, verbose: bool) {
    let shown: Vec<_> = server
        .findings
        .iter()
        .filter(|finding| verbose || finding.severity > Severity::Note)
        .collect();
    for group in shown.chunk_by(|a, b| (&a.rule, a.severity) == (&b.rule, b.severity)) {
        let in_full = if verbose || group.len() == SHOWN_PER_RULE + 1 {
            group.len()
        } else {
            SHOWN_PER_RULE.min(group.len())
        };
        let (full, rest) = group.split_at(in_full);
        full.iter()
            .for_each(|finding| _ = writeln!(out, "{}", diagnostic(finding)));
        if let Some(first) = rest.first() {
            let subjects = some_of(rest.iter().map(|finding| finding.subject.as_str()));
            let accent = style(first.severity);
            let _ = writeln!(
                out,
                "{accent}{}[{}]{accent:#}: {} more, in {subjects} (-v shows them)\n",
                first.severity,
                visible(&first.rule),
                rest.len()
            );
        }
    }
}

/// `a, b, c and 4 more`, with repeats left out.
fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.collect();
    names.dedup();
    let more = names.len().saturating_sub(NAMED);
    names.truncate(NAMED);
    visible(&names.join(", "))
        + &if more > 0 {
            format!(" and {more} more")
        } else {
            String::new()
        }
}

fn summary(out: &mut String, server: &ServerReport, verbose: bool) {
    if let Some(failure) = &server.failure {
        let accent = style(Severity::Error);
        let _ = writeln!(
            out,
            "{accent}error{accent:#}: {}",
            failure
                .lines()
                .map(visible)
                .collect::<Vec<_>>()
                .join("\n  │ ")
        );
    }
    let mut row = |label: &str, text: &str| {
        _ = writeln!(
            out,
            "  {DIM}{:<10}{DIM:#} {}",
            visible(label),
            visible(text)
        )
    };
    if !server.revisions.is_empty() {
        row(
            "server",
            format!(
                "{} {}",
                server.name,
                server.version.as_deref().unwrap_or_default()
            )
            .trim_end(),
        );
        row("revisions", &spoken(&server.revisions));
    }
    server
        .checked
        .iter()
        .for_each(|checked| row(&checked.what, &checked.detail));
    if !server.revisions.is_empty() && server.stats.calls > 0 {
        row("sandbox", &server.sandbox);
    }
    let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    server.skipped.iter().for_each(|skipped| {
        by_reason
            .entry(&skipped.why)
            .or_default()
            .push(&skipped.what)
    });
    let limit = if verbose { usize::MAX } else { NAMED };
    for (why, whats) in by_reason.iter().take(limit) {
        let whats = if verbose {
            whats.join(", ")
        } else {
            some_of(whats.iter().copied())
        };
        row("skipped", &format!("{whats}: {why}"));
    }
    if by_reason.len() > limit {
        row(
            "skipped",
            &format!(
                "more, for {} (-v shows them)",
                counted(by_reason.len() - limit, "other reason")
            ),
        );
    }
    let notes = || {
        server
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Note)
    };
    if !verbose && notes().next().is_some() {
        row(
            "notes",
            &format!(
                "{} (-v shows them)",
                some_of(notes().map(|note| note.rule.as_str()))
            ),
        );
    }
    timings(out, &server.timings);
}

fn timings(out: &mut String, timings: &[Timing]) {
    let Some(width) = timings
        .iter()
        .map(|timing| visible(&timing.what).chars().count())
        .max()
    else {
        return;
    };
    let _ = writeln!(
        out,
        "\n  {DIM}{:width$} {:>9} {:>9} {:>9} {:>9} {:>9} {:>7}{DIM:#}",
        "", "p50 ms", "p95 ms", "p99 ms", "per s", "count", "failed"
    );
    for Timing {
        what,
        count,
        errors,
        per_second,
        p50_ms,
        p95_ms,
        p99_ms,
    } in timings
    {
        let rate = per_second
            .map(|rate| format!("{rate:.0}"))
            .unwrap_or_default();
        let _ = writeln!(
            out,
            "  {:width$} {p50_ms:>9.2} {p95_ms:>9.2} {p99_ms:>9.2} {rate:>9} {count:>9} {errors:>7}",
            visible(what)
        );
    }
}

fn spoken(spoken: &[Revision]) -> String {
    match spoken {
        [first, .., last] if spoken == Revision::ALL => format!("all five, {first} to {last}"),
        _ => revisions(spoken),
    }
}

fn table(out: &mut String, report: &Report) {
    let name = |server: &ServerReport| visible(&clip(&server.name, 40));
    let width = report
        .servers
        .iter()
        .map(|server| name(server).chars().count())
        .max()
        .unwrap_or_default();
    for server in &report.servers {
        let accent = if server.passed(report.strict) {
            GOOD
        } else {
            style(Severity::Error)
        };
        let worst = server
            .findings
            .first()
            .filter(|finding| finding.severity > Severity::Note)
            .map(|finding| finding.rule.as_str());
        let detail = match (server.failure.as_deref(), worst) {
            (Some(failure), _) => clip(failure, 80).into_owned(),
            (None, Some(rule)) => format!("{} ({rule})", tally(&server.findings)),
            (None, None) if server.revisions.is_empty() => server
                .skipped
                .first()
                .map(|skipped| format!("not started: {}", skipped.why))
                .unwrap_or_default(),
            (None, None) => format!(
                "{}, {}",
                counted(server.tools.len(), "tool"),
                tally(&server.findings)
            ),
        };
        let _ = writeln!(
            out,
            "{accent}{:<11}{accent:#}  {:<width$}  {}",
            verdict(server, report.strict),
            name(server),
            visible(&detail)
        );
    }
}

fn conclusion(out: &mut String, report: &Report) {
    let (accent, word) = match report.exit_status() {
        0 => (GOOD, "passed"),
        1 => (style(Severity::Error), "failed"),
        _ if report.servers.len() == 1 => return,
        _ => (style(Severity::Error), "incomplete"),
    };
    let extent = match &report.servers[..] {
        [one] => {
            let seconds = one.stats.milliseconds as f64 / 1000.0;
            format!(
                "{} in {seconds:.2}s",
                counted(one.stats.requests as usize, "request")
            )
        }
        many => {
            let mut verdicts = BTreeMap::<_, usize>::new();
            many.iter().for_each(|server| {
                *verdicts.entry(verdict(server, report.strict)).or_default() += 1
            });
            let counts: Vec<_> = verdicts
                .iter()
                .map(|(verdict, count)| format!("{count} {verdict}"))
                .collect();
            format!("{}: {}", counted(many.len(), "server"), counts.join(", "))
        }
    };
    let gap = if out.is_empty() || out.ends_with("\n\n") {
        ""
    } else {
        "\n"
    };
    let _ = writeln!(
        out,
        "{gap}{accent}{word}{accent:#}: {}; {extent}",
        tally(report.findings())
    );
    let worst = report
        .findings()
        .filter(|finding| finding.severity > Severity::Note)
        .min_by_key(|finding| std::cmp::Reverse(finding.severity));
    if let Some(worst) = worst {
        let explain = format!("mcp-check explain {}", worst.rule);
        let review = worst
            .help
            .as_deref()
            .is_some_and(|help| help.contains("mcp-check review"))
            .then_some("mcp-check review");
        let _ = writeln!(
            out,
            "{DIM}next:{DIM:#} {}",
            visible(review.or(worst.reproduce.as_deref()).unwrap_or(&explain))
        );
    }
}
