//! Writes the manual's pages on rules and conformance from the registry, and keeps both honest.
//!
//! `UPDATE_DOCS=1 cargo test --lib manual` brings the pages up to date.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use regex::Regex;

use super::{Requirement, all, find};
use crate::registry::{Rule, rules};

/// Observable rows that no rule judges, and why. A final `*` stands for any ending.
const UNJUDGED: [(&str, &str); 4] = [
    (
        "tasks/*",
        "The core tasks of 2025-11-25 were experimental, and an extension has replaced them.",
    ),
    (
        "http/disconnect-not-cancel",
        "It shows only with a slow tool whose effect is known.",
    ),
    (
        "auth/wrong-audience-rejected",
        "It needs a valid token that was issued for another resource.",
    ),
    (
        "tasksext/access-checked",
        "It needs the credentials of two different users.",
    ),
];

const RULES_INTRODUCTION: &str = "\
# Rules

Every finding names one of these rules. `mcp-check explain RULE` prints the same text, and
`--ignore RULE` turns a rule off. [Conformance](conformance.md) maps the specification to them.

| Severity | Meaning | Fails the run |
|---|---|---|
| error | A real client breaks, the server dies or freezes, or a hostile input has a proven effect | Always |
| warning | A SHOULD, something legal that a named client refuses, or a heuristic | With `--strict` |
| note | Advice, or a harmless departure that comes with an official SDK | Never |

A rule is listed with the worst severity that its findings get. This page is generated:
run `UPDATE_DOCS=1 cargo test --lib manual` after changing a rule.
";

const CONFORMANCE_INTRODUCTION: &str = "\
# Conformance

`harness/requirements.tsv` lists what the five revisions of MCP demand of a server, one requirement
a row. The rows are a model-labelled reading of the specification, which wins where they differ.
This page says which [rule](rules.md) judges each row. It is generated: run
`UPDATE_DOCS=1 cargo test --lib manual` after changing a rule.

Each message is judged by the revision of its own exchange, whichever part of the check sent the
request. The shapes of messages are written in `harness/src/protocol/shapes/`. To compare them with
the official schemas, on the official examples and seeded mutations of them, run
`MCP_SPEC_DIR=DIR cargo test --lib differential -- --ignored`, where DIR holds
`schema/REVISION.json` for each revision and the `examples/` of 2026-07-28.

## Limits

- A judged row is checked when the server shows the behaviour. A server whose tools never sample,
  say, passes the sampling rows untested. Reach such paths with a [scenario](scenarios.md).
- A row's level is not a finding's severity. A departure that comes with an official SDK, harms no
  client and is beyond its user's control is a note.
- Python SDK 2 replaces a result that fails its output schema with a generic tool error, which
  looks like any other failure on the wire.
- The judge remembers the last 1,024 answered requests, and as many cancelled or timed-out ones.
  Past that many unanswered ones, it stops judging unknown ids and progress tokens.
";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn judges_of(row: &Requirement) -> Vec<&'static Rule> {
    let rules = rules().iter().copied();
    rules.filter(|rule| rule.judges.contains(&row.id)).collect()
}

fn excuse(row: &Requirement) -> Option<&'static str> {
    let covers = |pattern: &str| match pattern.strip_suffix('*') {
        Some(start) => row.id.starts_with(start),
        None => row.id == pattern,
    };
    UNJUDGED
        .iter()
        .find(|entry| covers(entry.0))
        .map(|entry| entry.1)
}

/// Text that Markdown shows as it is, apart from its code spans.
fn prose(text: &str) -> String {
    let escaped = text
        .split('`')
        .enumerate()
        .map(|(index, part)| match index % 2 {
            0 => part
                .replace('<', "\\<")
                .replace('*', "\\*")
                .replace('|', "\\|"),
            _ => part.to_owned(),
        });
    Vec::from_iter(escaped).join("`")
}

fn rules_page() -> String {
    let mut page = RULES_INTRODUCTION.to_owned();
    let areas: Vec<_> = rules().chunk_by(|a, b| a.area() == b.area()).collect();
    let links = areas
        .iter()
        .map(|area| format!("[{0}](#{0})", area[0].area()));
    writeln!(page, "\nAreas: {}.", Vec::from_iter(links).join(", ")).unwrap();
    for area in areas {
        writeln!(page, "\n## {}", area[0].area()).unwrap();
        for rule in area {
            let link = rule
                .link()
                .map(|link| format!(" · [specification]({link})"));
            let [what, why, fix] = [rule.what, rule.why, rule.fix].map(prose);
            let (id, severity, span) = (rule.id, rule.severity, rule.span());
            writeln!(
                page,
                "\n### {id}\n\n{severity} · {span}{}",
                link.unwrap_or_default()
            )
            .unwrap();
            writeln!(page, "\n{what} {why}\n\nFix: {fix}").unwrap();
        }
    }
    page
}

/// How many observable rows of a level are judged, and how many there are, outside the old tasks.
fn tally(level: &str, http: bool) -> (usize, usize) {
    let counted = |row: &&Requirement| {
        row.observable
            && row.level == level
            && (row.transport == "http") == http
            && !row.id.starts_with("tasks/")
    };
    let rows = || all().iter().filter(counted);
    (
        rows().filter(|row| !judges_of(row).is_empty()).count(),
        rows().count(),
    )
}

fn conformance_page() -> String {
    let mut page = CONFORMANCE_INTRODUCTION.to_owned();
    page += "\n## Coverage\n\nJudged rows, of those that a client can observe. `tasks/*` is left out.\n\n";
    page += "| Transport | MUST | SHOULD |\n|---|---|---|\n";
    for (transport, http) in [("Any, or stdio", false), ("HTTP", true)] {
        let [must, should] = ["MUST", "SHOULD"].map(|level| tally(level, http));
        writeln!(
            page,
            "| {transport} | {} of {} | {} of {} |",
            must.0, must.1, should.0, should.1
        )
        .unwrap();
    }
    let verdict = |row: &Requirement| {
        let links = judges_of(row)
            .into_iter()
            .map(|rule| format!("[{}](rules.md#{})", rule.id, rule.id.replace('/', "")));
        match excuse(row) {
            _ if links.len() > 0 => (0, Vec::from_iter(links).join(", ")),
            Some(reason) if row.observable => (1, prose(reason)),
            _ => (2, prose(row.how)),
        }
    };
    let sections = [
        ("Judged", "Rules"),
        ("Not judged", "Why not"),
        ("Not observable", "Why not"),
    ];
    for (section, (title, column)) in sections.into_iter().enumerate() {
        writeln!(page, "\n## {title}\n\n| Row | Level | Revisions | Requirement | {column} |\n|---|---|---|---|---|").unwrap();
        for (row, (_, verdict)) in all()
            .iter()
            .map(|row| (row, verdict(row)))
            .filter(|(_, v)| v.0 == section)
        {
            let (id, link, span) = (row.id, row.link(), super::span(row.first, row.last));
            writeln!(
                page,
                "| [{id}]({link}) | {} | {span} | {} | {verdict} |",
                row.force(),
                prose(row.text)
            )
            .unwrap();
        }
    }
    page
}

fn text_under(folder: &Path, text: &mut String) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("node_modules") {
            text_under(&path, text);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            *text += &fs::read_to_string(path).unwrap();
        }
    }
}

#[test]
fn the_pages_are_up_to_date() {
    for (name, page) in [
        ("docs/rules.md", rules_page()),
        ("docs/conformance.md", conformance_page()),
    ] {
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(repository(name), &page).unwrap();
        }
        let written = fs::read_to_string(repository(name)).unwrap_or_default();
        assert!(
            written.lines().eq(page.lines()),
            "{name} is stale: run UPDATE_DOCS=1 cargo test --lib manual"
        );
    }
}

#[test]
fn each_observable_row_is_judged_or_excused() {
    let open = all()
        .iter()
        .filter(|row| row.observable && judges_of(row).is_empty());
    let unexcused = Vec::from_iter(open.filter(|row| excuse(row).is_none()).map(|row| row.id));
    assert!(unexcused.is_empty(), "{unexcused:?}");
    for (id, _) in UNJUDGED.iter().filter(|entry| !entry.0.ends_with('*')) {
        assert!(
            find(id).is_some_and(|row| judges_of(row).is_empty()),
            "{id} needs no excuse"
        );
    }
}

#[test]
fn most_rows_are_judged() {
    for (level, http, least) in [
        ("MUST", false, 135),
        ("SHOULD", false, 65),
        ("MUST", true, 38),
    ] {
        let (judged, rows) = tally(level, http);
        assert!(
            judged >= least,
            "{judged} of {rows} {level} rows, HTTP: {http}"
        );
    }
}

#[test]
fn each_rule_is_well_defined_and_tested() {
    let id = Regex::new("^[a-z]+/[a-z0-9]+(-[a-z0-9]+)*$").unwrap();
    let mut tests = String::new();
    text_under(&repository("tests"), &mut tests);
    let mut faults = Vec::new();
    for rule in rules() {
        let is_sentence = |text: &str| text.ends_with('.') && !text.contains('\n');
        let checks = [
            (id.is_match(rule.id), "has a malformed id"),
            (
                rules().iter().filter(|other| other.id == rule.id).count() == 1,
                "is defined twice",
            ),
            (
                is_sentence(rule.what) && is_sentence(rule.why),
                "needs sentences as `what` and `why`",
            ),
            (!rule.fix.is_empty(), "has no fix"),
            (
                rule.requirements().count() == rule.judges.len(),
                "judges an unknown row",
            ),
            (
                tests.contains(&format!("\"{}\"", rule.id)),
                "is tripped by no test",
            ),
        ];
        let failed = checks.into_iter().filter(|check| !check.0);
        faults.extend(failed.map(|(_, fault)| format!("{} {fault}", rule.id)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
