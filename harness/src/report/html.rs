//! One self-contained page. It has no scripts, and its policy forbids them and every request.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plain;
use crate::finding::{Finding, Severity};
use crate::outcome::{Report, ServerReport, ToolStats};
use crate::protocol::Revision;
use crate::registry;
use crate::text::{counted, visible};

const STYLE: &str = include_str!("html.css");

pub(super) fn render(report: &Report) -> String {
    let verdict = if report.passed() { "passed" } else { "failed" };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "mcp-check " (verdict) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "mcp-check " span class=(tone(report.passed())) { (verdict) } }
                    p.quiet {
                        (counted(report.servers.len(), "server")) " · " (plain::tally(report.findings()))
                        @if report.strict { " · strict: warnings fail the run" }
                    }
                }
                main {
                    @if report.servers.len() > 1 { (overview(report)) }
                    @for (number, server) in report.servers.iter().enumerate() {
                        (server_section(number, server, report.strict))
                    }
                }
                footer.quiet { "mcp-check " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string() + "\n"
}

fn tone(passed: bool) -> &'static str {
    if passed { "good" } else { "error" }
}

fn verdict(server: &ServerReport, strict: bool) -> Markup {
    let verdict = plain::verdict(server, strict);
    let tone = if verdict == "skipped" {
        "quiet"
    } else {
        tone(server.passed(strict))
    };
    html! { span.badge.(tone) { (verdict) } }
}

/// Breaks are entities, so that no line of the file starts with a server's text: it may be
/// printed into a CI log.
fn lines(text: &str) -> Markup {
    html! {
        @for (index, line) in text.lines().enumerate() {
            @if index > 0 { (PreEscaped("&#10;")) }
            (visible(line))
        }
    }
}

fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody { (rows) }
            }
        }
    }
}

fn overview(report: &Report) -> Markup {
    table(
        &["Server", "Result", "Findings"],
        html! {
            @for (number, server) in report.servers.iter().enumerate() {
                tr {
                    td { a href={ "#server-" (number) } { (visible(&server.name)) } }
                    td { (verdict(server, report.strict)) }
                    td { (plain::tally(&server.findings)) }
                }
            }
        },
    )
}

fn server_section(number: usize, server: &ServerReport, strict: bool) -> Markup {
    let stats = &server.stats;
    html! {
        section id={ "server-" (number) } {
            h2 {
                (visible(&server.name)) " "
                @if let Some(version) = &server.version { span.quiet { (visible(version)) } " " }
                (verdict(server, strict))
            }
            p { code { (visible(&server.target)) } }
            @if let Some(failure) = &server.failure {
                pre.error { (lines(failure)) }
            } @else {
                p.quiet {
                    "Launches: " (stats.launches) " · requests: " (stats.requests) " · tool calls: " (stats.calls)
                    " · sandbox: " (visible(&server.sandbox)) " · " (stats.milliseconds) " ms"
                }
            }
            @if !server.revisions.is_empty() { h3 { "Areas by revision" } (grid(number, server)) }
            @if !server.findings.is_empty() { h3 { "Findings" } }
            @for (position, finding) in server.findings.iter().enumerate() {
                (finding_card(&finding_id(number, position), finding))
            }
            (pairs("Checked", server.checked.iter().map(|part| (&part.what, &part.detail))))
            (pairs("Skipped", server.skipped.iter().map(|skip| (&skip.what, &skip.why))))
            @if !server.scenarios.is_empty() { h3 { "Scenarios" } (scenarios(server)) }
            @if !server.tools.is_empty() { h3 { "Tools" } (tools(&server.tools)) }
        }
    }
}

fn finding_id(server: usize, position: usize) -> String {
    format!("finding-{server}-{position}")
}

/// Areas without findings share a row, which claims no more than that.
fn grid(number: usize, server: &ServerReport) -> Markup {
    let mut areas = BTreeMap::<_, Vec<_>>::new();
    for (position, finding) in server.findings.iter().enumerate() {
        areas
            .entry(finding.area())
            .or_default()
            .push((position, finding));
    }
    let mut revisions = server.revisions.clone();
    revisions.extend(
        server
            .findings
            .iter()
            .flat_map(|finding| &finding.revisions),
    );
    revisions.sort();
    revisions.dedup();

    let cell = |findings: &[(usize, &Finding)], revision: &Revision| {
        let seen = findings.iter().filter(|(_, finding)| {
            finding.revisions.is_empty() || finding.revisions.contains(revision)
        });
        html! {
            // The most severe finding comes first.
            @if let Some((position, worst)) = seen.clone().next() {
                td { a.badge.(worst.severity) href={ "#" (finding_id(number, *position)) } {
                    (plain::tally(seen.map(|(_, finding)| *finding)))
                } }
            } @else {
                td.quiet { "no findings" }
            }
        }
    };
    let mut headings = vec!["Area"];
    headings.extend(revisions.iter().map(|revision| revision.as_str()));
    table(
        &headings,
        html! {
            @for (area, findings) in &areas {
                tr { th scope="row" { (visible(area)) } @for revision in &revisions { (cell(findings, revision)) } }
            }
            tr {
                th scope="row" { @if areas.is_empty() { "all areas" } @else { "other areas" } }
                @for revision in &revisions { (cell(&[], revision)) }
            }
        },
    )
}

fn finding_card(id: &str, finding: &Finding) -> Markup {
    let exchange = [
        ("Request", &finding.during),
        ("Evidence", &finding.evidence),
    ];
    html! {
        details.finding.(finding.severity) id=(id) open[finding.severity > Severity::Note] {
            summary {
                span.badge.(finding.severity) { (finding.severity) } " "
                code { (visible(&finding.rule)) } " " (visible(&finding.message))
            }
            dl {
                dt { "For" } dd { (plain::whereabouts(finding)) }
                @for (label, text) in exchange {
                    @if let Some(text) = text { dt { (label) } dd { pre { (lines(text)) } } }
                }
                @if let Some(rule) = registry::find(&finding.rule) { dt { "Why" } dd {
                    (rule.why)
                    @if let Some(link) = rule.link() { " " a href=(link) rel="noreferrer" { "Specification" } }
                } }
                @if let Some(help) = &finding.help { dt { "Help" } dd.lines { (lines(help)) } }
                @if let Some(command) = &finding.reproduce { dt { "Reproduce" } dd { pre { (visible(command)) } } }
            }
        }
    }
}

fn pairs<'a>(
    title: &str,
    items: impl ExactSizeIterator<Item = (&'a String, &'a String)>,
) -> Markup {
    html! {
        @if items.len() > 0 {
            h3 { (title) }
            dl { @for (what, more) in items { dt { (visible(what)) } dd { (visible(more)) } } }
        }
    }
}

fn scenarios(server: &ServerReport) -> Markup {
    table(
        &["Scenario", "File", "Result", "Time"],
        html! {
            @for scenario in &server.scenarios {
                tr {
                    td { (visible(&scenario.name)) }
                    td { code { (visible(&scenario.file)) } }
                    td { span.badge.(tone(scenario.passed)) { @if scenario.passed { "passed" } @else { "failed" } } }
                    td.number { (scenario.milliseconds) " ms" }
                }
            }
        },
    )
}

fn tools(tools: &[ToolStats]) -> Markup {
    let most_calls = tools.iter().map(|tool| tool.calls).max().unwrap_or(0) as f64;
    let slowest = tools.iter().map(|tool| tool.max_ms).fold(0.0, f64::max);
    table(
        &[
            "Tool",
            "Calls (error answers)",
            "Latency: mean (max)",
            "Tokens (estimate)",
        ],
        html! {
            @for tool in tools {
                tr {
                    td { code { (visible(&tool.name)) } }
                    @if tool.calls == 0 {
                        td.quiet colspan="2" { "not called" }
                    } @else {
                        td.number {
                            (bar(tool.calls.saturating_sub(tool.errors) as f64, tool.calls as f64, most_calls))
                            (tool.calls) " (" (tool.errors) ")"
                        }
                        td.number {
                            (bar(tool.mean_ms, tool.max_ms, slowest))
                            (format!("{:.1} ms ({:.1})", tool.mean_ms, tool.max_ms))
                        }
                    }
                    td.number { (tool.tokens) }
                }
            }
        },
    )
}

/// A solid bar that a pale one continues. The figures stand beside it, so it is only decoration.
fn bar(solid: f64, pale: f64, scale: f64) -> Markup {
    let width = |value: f64| format!("width:{:.1}%", 100.0 * value / scale.max(f64::MIN_POSITIVE));
    html! { span.bar aria-hidden="true" { span.pale style=(width(pale)) {} span style=(width(solid)) {} } }
}
