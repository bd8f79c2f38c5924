//! What only shows when a config's servers are seen together.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::{Finding, Severity};
use crate::outcome::{Report, ServerReport};
use crate::registry::rule;
use crate::text::counted;

/// A quarter of a 200,000-token context.
const TOO_MANY_TOKENS: u64 = 50_000;
const NAMES_SHOWN: usize = 3;

rule!(TOOL_COLLISION = "config/tool-collision", Warning, [],
    what: "Servers of one config have tools of the same name.",
    why: "A client that adds no prefix can keep only one of them. With a prefix, the model may still call the wrong server's tool.",
    fix: "enable only one of the servers, or turn these tools off in the client");

rule!(CONTEXT_COST = "config/context-cost", Warning, [],
    what: "The estimated size of all servers' tool definitions together.",
    why: "A client that loads every definition pays for them in each request, before the user's first word. It is a note up to 50,000 tokens.",
    fix: "disable the servers and tools that this project does not need");

/// Adds the findings, in place of those from an earlier comparison of fewer servers.
pub(crate) fn compare(report: &mut Report) {
    for server in &mut report.servers {
        let ours = [TOOL_COLLISION.id, CONTEXT_COST.id];
        server
            .findings
            .retain(|found| !ours.contains(&&*found.rule));
    }
    let mut findings = collisions(&report.servers);
    findings.extend(context_cost(&report.servers));
    for (server, finding) in findings {
        let findings = &mut report.servers[server].findings;
        let position = findings.partition_point(|other| other.severity >= finding.severity);
        findings.insert(position, finding);
    }
}

fn collisions(servers: &[ServerReport]) -> Vec<(usize, Finding)> {
    let mut owners: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for server in servers {
        for tool in &server.tools {
            owners.entry(&tool.name).or_default().insert(&server.name);
        }
    }
    let findings = servers.iter().enumerate().filter_map(|(position, server)| {
        let names: BTreeSet<&str> = server.tools.iter().map(|tool| &*tool.name).collect();
        let shared = names.into_iter().filter(|name| owners[name].len() > 1);
        let shared: Vec<_> = shared.collect();
        let lines = shared.iter().map(|name| {
            let others = owners[name].iter().filter(|&&owner| owner != server.name);
            let others = some_of(others.copied(), owners[name].len() - 1);
            format!("{name}: also in {others}\n")
        });
        let message = format!(
            "it shares {} with other servers: {}",
            counted(shared.len(), "tool name"),
            some_of(shared.iter().copied(), shared.len())
        );
        let finding = TOOL_COLLISION.finding(message);
        (!shared.is_empty()).then(|| {
            (
                position,
                finding.evidence(lines.collect::<String>().trim_end()),
            )
        })
    });
    findings.collect()
}

/// The finding goes to the costliest server.
fn context_cost(servers: &[ServerReport]) -> Option<(usize, Finding)> {
    let costs = servers.iter().enumerate().map(|(position, server)| {
        let tokens: u64 = server.tools.iter().map(|tool| tool.tokens).sum();
        (tokens, &server.name, position)
    });
    let costs: Vec<_> = costs.filter(|(tokens, ..)| *tokens > 0).collect();
    let &(own, _, position) = costs.iter().max().filter(|_| costs.len() > 1)?;
    let total: u64 = costs.iter().map(|(tokens, ..)| tokens).sum();
    let tools = servers.iter().map(|server| server.tools.len()).sum();
    let mut finding = CONTEXT_COST.finding(format!(
        "the {} of {} take about {total} tokens of context, {own} of them this server's",
        counted(tools, "tool"),
        counted(costs.len(), "server")
    ));
    if total <= TOO_MANY_TOKENS {
        finding.severity = Severity::Note;
    }
    Some((position, finding.subject("config")))
}

/// `a, b, c and 4 more`.
fn some_of<'a>(names: impl Iterator<Item = &'a str>, count: usize) -> String {
    let shown = names.take(NAMES_SHOWN).collect::<Vec<_>>().join(", ");
    match count.saturating_sub(NAMES_SHOWN) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
