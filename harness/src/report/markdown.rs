//! Markdown for a pull request or a job summary. A server's text appears only as code: escaping
//! would not stop GitHub from making links, mentions and issue references of it.

use super::plain;
use crate::finding::{Finding, Severity};
use crate::outcome::{Report, ServerReport};
use crate::text::{clip, counted, visible};

/// A comment on GitHub holds 65,536 characters.
const MAX_BYTES: usize = 60_000;
const MAX_LISTED: usize = 50;

pub(super) fn render(report: &Report) -> String {
    let verdict = if report.passed() { "passed" } else { "failed" };
    let mut page = format!(
        "## mcp-check {verdict}\n\n| Server | Result | Findings | Revisions |\n|---|---|---|---|\n"
    );

    // What fails comes first, and the table gets half the room, so that neither crowds out a fault.
    let mut servers: Vec<_> = report.servers.iter().collect();
    servers.sort_by_key(|server| server.passed(report.strict));
    let rows = servers.iter().map(|server| row(server, report.strict));
    let mut cut = fill(&mut page, rows, MAX_BYTES / 2);
    cut += fill(&mut page, servers.into_iter().flat_map(section), MAX_BYTES);
    if cut > 0 {
        let cut = counted(cut, "more item");
        page += &format!("\n{cut} did not fit. The HTML and JSON reports are complete.\n");
    }
    page
}

/// Adds blocks while they fit, and returns how many are left.
fn fill(page: &mut String, blocks: impl Iterator<Item = String>, limit: usize) -> usize {
    let mut blocks = blocks.peekable();
    while let Some(block) = blocks.next_if(|block| page.len() + block.len() <= limit) {
        *page += &block;
    }
    blocks.count()
}

fn row(server: &ServerReport, strict: bool) -> String {
    format!(
        "| {} | {} | {} | {} |\n",
        // A bar ends a cell even inside code.
        code(&server.name).replace('|', "\\u{7c}"),
        plain::verdict(server, strict),
        plain::tally(&server.findings),
        plain::revisions(&server.revisions),
    )
}

fn section(server: &ServerReport) -> Vec<String> {
    let mut blocks = vec![format!("\n### {}\n", code(&server.name))];
    blocks.extend(
        (server.failure.iter()).map(|failure| format!("\nNot checked: {}\n", code(failure))),
    );
    let (notes, problems): (Vec<_>, Vec<_>) =
        (server.findings.iter()).partition(|finding| finding.severity == Severity::Note);
    blocks.extend(problems.into_iter().map(problem));
    blocks.extend(folded(
        "Checked",
        server.checked.iter().map(|part| (&part.what, &part.detail)),
    ));
    blocks.extend(folded(
        "Skipped",
        server.skipped.iter().map(|skip| (&skip.what, &skip.why)),
    ));
    blocks.extend(folded(
        "Notes",
        notes.iter().map(|note| (&note.rule, &note.message)),
    ));
    blocks
}

/// No line of a diagnostic starts with a backtick, so none can close the fence.
fn problem(finding: &Finding) -> String {
    format!("\n```text\n{}\n```\n", plain::diagnostic(finding))
}

fn folded<'a>(
    title: &str,
    items: impl ExactSizeIterator<Item = (&'a String, &'a String)>,
) -> Option<String> {
    let count = items.len();
    let mut list: String = items
        .take(MAX_LISTED)
        .map(|(what, more)| format!("- {}: {}\n", code(what), code(more)))
        .collect();
    if count > MAX_LISTED {
        list += &format!("- and {} more\n", count - MAX_LISTED);
    }
    (count > 0)
        .then(|| format!("\n<details><summary>{title} ({count})</summary>\n\n{list}\n</details>\n"))
}

fn code(text: &str) -> String {
    let text = visible(&clip(text, 300));
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest_run + 1);
    let pad = if longest_run > 0 || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}
