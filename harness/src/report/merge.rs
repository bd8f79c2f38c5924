//! Joining the JSON reports of shards into the report that one run would have given.

use std::cmp::Reverse;
use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::finding::Findings;
use crate::outcome::{Checked, Report, ServerReport, ToolStats};
use crate::session::stdout::merge_sightings;

/// The result is strict if any shard was.
pub(crate) fn merge(paths: &[PathBuf]) -> Result<Report> {
    let mut reports: Vec<_> = paths.iter().map(|path| read(path)).collect::<Result<_>>()?;
    check_complete(&reports)?;
    reports.sort_by_key(|report| report.shard);
    let strict = reports.iter().any(|report| report.strict);
    let client_config = reports
        .iter()
        .find_map(|report| report.client_config.clone());

    let mut servers = BTreeMap::new();
    for server in reports.into_iter().flat_map(|report| report.servers) {
        match servers.entry((server.name.clone(), server.target.clone())) {
            Entry::Vacant(free) => drop(free.insert(server)),
            Entry::Occupied(mut known) => join(known.get_mut(), server),
        }
    }
    Ok(Report {
        client_config,
        ..Report::new(strict, servers.into_values().collect())
    })
}

fn read(path: &Path) -> Result<Report> {
    super::json::read(path, "a JSON report of mcp-check", Report::FORMAT)
}

/// Without this, a CI job that lost a shard would pass on the faults it never saw.
fn check_complete(reports: &[Report]) -> Result<()> {
    let mut splits = BTreeMap::<_, Vec<_>>::new();
    for shard in reports.iter().filter_map(|report| report.shard) {
        splits.entry(shard.count).or_default().push(shard.index);
    }
    for (count, mut given) in splits {
        given.sort_unstable();
        if !given.iter().copied().eq(1..=count) {
            let given: Vec<_> = given
                .iter()
                .map(|index| format!("{index}/{count}"))
                .collect();
            return Err(Error::new(format!(
                "each of the {count} shards is needed exactly once, but the reports are of {}",
                given.join(", ")
            )));
        }
    }
    Ok(())
}

fn join(server: &mut ServerReport, shard: ServerReport) {
    server.failure = server.failure.take().or(shard.failure);

    let findings = Findings::default();
    findings.extend(server.findings.drain(..).chain(shard.findings));
    server.findings = merge_sightings(findings.take());
    server
        .findings
        .sort_by_key(|finding| Reverse(finding.severity));

    unite(&mut server.revisions, shard.revisions);
    unite(&mut server.skipped, shard.skipped);
    server.scenarios.extend(shard.scenarios);
    server
        .scenarios
        .sort_by(|a, b| (&a.file, &a.name).cmp(&(&b.file, &b.name)));
    server.timings.extend(shard.timings);
    join_checked(server, shard.checked);
    join_tools(&mut server.tools, shard.tools);

    let (total, part) = (&mut server.stats, shard.stats);
    total.launches += part.launches;
    total.calls += part.calls;
    total.requests += part.requests;
    total.baselined += part.baselined;
    // Shards run side by side.
    total.milliseconds = total.milliseconds.max(part.milliseconds);
}

fn unite<T: Ord>(all: &mut Vec<T>, more: Vec<T>) {
    all.extend(more);
    all.sort();
    all.dedup();
}

/// Scenarios are the part that is split, so they are counted again. The other parts repeat.
fn join_checked(server: &mut ServerReport, more: Vec<Checked>) {
    for part in more {
        if !server.checked.iter().any(|known| known.what == part.what) {
            server.checked.push(part);
        }
    }
    let passed = server.scenarios.iter().filter(|one| one.passed).count();
    if let Some(part) = server
        .checked
        .iter_mut()
        .find(|part| part.what == "scenarios")
    {
        part.detail = format!("{passed} of {} passed", server.scenarios.len());
    }
}

fn join_tools(all: &mut Vec<ToolStats>, more: Vec<ToolStats>) {
    let mut by_name = BTreeMap::<_, ToolStats>::new();
    for tool in all.drain(..).chain(more) {
        let total = by_name.entry(tool.name.clone()).or_default();
        let time = total.mean_ms * total.calls as f64 + tool.mean_ms * tool.calls as f64;
        let calls = total.calls + tool.calls;
        *total = ToolStats {
            calls,
            errors: total.errors + tool.errors,
            mean_ms: time / calls.max(1) as f64,
            max_ms: total.max_ms.max(tool.max_ms),
            tokens: total.tokens.max(tool.tokens),
            ..tool
        };
    }
    all.extend(by_name.into_values());
}
