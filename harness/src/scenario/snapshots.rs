//! Holds the snapshots that scenarios took against the accepted ones.

use std::collections::HashSet;
use std::path::Path;

use super::document::Scenario;
use super::step::Step;
use crate::error::Result;
use crate::finding::Finding;
use crate::protocol::Revision;
use crate::registry::rule;
use crate::snapshot::{self, Proposal, Snapshot, Store};

rule!(CHANGED = "snapshot/changed", Error, [],
    what: "An answer differs from its accepted snapshot.",
    why: "Someone has to decide whether the change was meant.",
    fix: "if this is right, accept it with `mcp-check review`, or run again with --update");
rule!(MISSING = "snapshot/missing", Error, [],
    what: "A step has no accepted snapshot.",
    why: "Until someone has read and accepted a snapshot, it tests nothing.",
    fix: "if this is right, accept it with `mcp-check review`, or run again with --update");
rule!(ORPHAN = "snapshot/orphan", Warning, [],
    what: "No step takes an accepted snapshot any more.",
    why: "Its step or scenario was removed or renamed, so what it shows is no longer tested.",
    fix: "delete the file, or restore its step");

/// Ends the name of a snapshot for the legacy era, which exists only where the eras differ.
const LEGACY: &str = "@legacy";

/// One step's answer in one era, rendered.
pub(super) struct Taken<'s> {
    pub(super) step: &'s Step,
    pub(super) revision: Revision,
    pub(super) text: String,
    /// The answer was an error.
    pub(super) failed: bool,
}

pub(super) fn of_step(root: &Path, scenario: &Scenario, step: &Step, text: &str) -> Snapshot {
    Snapshot {
        source: scenario.source.name_under(root),
        description: scenario.name.clone(),
        expression: step.describe(),
        text: text.to_owned(),
    }
}

/// The findings about one scenario's snapshots, and how many were accepted on the way.
pub(super) fn settle(
    store: &Store,
    root: &Path,
    scenario: &Scenario,
    mut taken: Vec<Taken<'_>>,
) -> Result<(Vec<Finding>, usize)> {
    let (mut findings, mut accepted) = (Vec::new(), 0);
    taken.sort_by_key(|one| {
        (
            one.step.line,
            scenario.snapshot_name(one.step),
            !one.revision.is_modern(),
        )
    });
    for eras in taken.chunk_by(|a, b| std::ptr::eq(a.step, b.step)) {
        let name = scenario.snapshot_name(eras[0].step).unwrap_or_default();
        let (shared, legacy) = (store.path(&name), store.path(&format!("{name}{LEGACY}")));
        let is_split = legacy.exists() || eras.iter().any(|one| one.text != eras[0].text);
        for one in &eras[..if is_split { eras.len() } else { 1 }] {
            let path = if is_split && !one.revision.is_modern() {
                &legacy
            } else {
                &shared
            };
            let old = store.read(path)?;
            if old.as_ref().is_some_and(|old| old.has_text(&one.text)) {
                store.confirm(path)?;
                continue;
            }
            let proposal = store.propose(path, &of_step(root, scenario, one.step, &one.text))?;
            if proposal == Proposal::Accepted {
                accepted += 1;
                continue;
            }
            let file = path.display();
            let (rule, message, before) = match &old {
                Some(old) => (
                    &CHANGED,
                    format!("the answer differs from {file}"),
                    &*old.text,
                ),
                None if eras.len() > 1 && *path == legacy => {
                    let message = format!(
                        "the legacy answer differs from the modern one, and there is no {file}"
                    );
                    (&MISSING, message, &*eras[0].text)
                }
                None => (&MISSING, format!("there is no accepted {file}"), ""),
            };
            let finding = scenario.finding(
                rule,
                one.step.line,
                &message,
                &snapshot::diff(before, &one.text),
            );
            let mut finding = finding.cause(path.file_name().unwrap_or_default().to_string_lossy());
            let revisions = eras
                .iter()
                .filter(|other| !is_split || other.revision == one.revision);
            finding
                .revisions
                .extend(revisions.map(|other| other.revision));
            findings.push(finding.help(proposal.help()));
        }
    }
    Ok((findings, accepted))
}

/// The server's snapshots that none of `scenarios` takes. Those of a file that exists but was
/// not read are left alone, so that running a part of the suite reports none.
pub(super) fn orphans(store: &Store, root: &Path, scenarios: &[Scenario]) -> Result<Vec<Finding>> {
    let names = scenarios.iter().flat_map(|scenario| {
        scenario
            .all_steps()
            .filter_map(|step| scenario.snapshot_name(step))
    });
    let wanted: HashSet<String> = names.collect();
    let read: HashSet<String> = scenarios
        .iter()
        .map(|scenario| scenario.source.name_under(root))
        .collect();
    let mut findings = Vec::new();
    for (path, name) in store.accepted()? {
        let Some(name) = name else {
            continue;
        };
        if wanted.contains(name.trim_end_matches(LEGACY)) {
            continue;
        }
        let source = Snapshot::read(&path)
            .ok()
            .flatten()
            .unwrap_or_default()
            .source;
        let is_scenario = [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| source.to_lowercase().ends_with(ending));
        if is_scenario && (read.contains(&source) || !root.join(&source).exists()) {
            let file = path.display().to_string();
            let finding = ORPHAN.finding(format!("no step takes {file} any more"));
            findings.push(finding.subject(format!("snapshot {name}")).at(file, 1));
        }
    }
    Ok(findings)
}
