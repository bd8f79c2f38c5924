//! The findings that a project has accepted for now, so that only new ones fail a run.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files;
use crate::finding::{Finding, Identity, Severity};
use crate::outcome::{Checked, Report, ServerReport};
use crate::registry::rule;
use crate::report::json;
use crate::text::counted;

rule!(STALE_ENTRY = "baseline/stale-entry", Note, [],
    what: "The baseline accepts a finding that no longer occurs.",
    why: "While the entry stays, the fault can come back unnoticed.",
    fix: "run the same command with --update-baseline");

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Document {
    format: u32,
    servers: BTreeMap<String, Vec<Entry>>,
}

/// It has no message or count, which would change the file when the fault has not changed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    rule: String,
    subject: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    cause: String,
    /// A finding that is worse than this is new.
    severity: Severity,
    /// Without a sandbox fewer calls are made, so the finding's absence then says nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sandboxed: bool,
}

impl Entry {
    fn identity(&self) -> Identity {
        (self.rule.clone(), self.subject.clone(), self.cause.clone())
    }
}

/// Whether the command looked for a rule everywhere. That is so for no rule in a shard, under a
/// filter or in a subcommand, and never for an ignored rule.
pub(crate) type Covers<'a> = &'a dyn Fn(&str) -> bool;

pub(crate) struct Baseline {
    path: PathBuf,
    servers: BTreeMap<String, BTreeMap<Identity, Entry>>,
}

impl Baseline {
    /// A file that is about to be updated need not exist.
    pub(crate) fn load(path: &Path, updating: bool) -> Result<Self> {
        let mut servers = BTreeMap::new();
        if !updating || path.exists() {
            let document: Document = json::read(path, "a baseline", FORMAT)?;
            for (name, entries) in document.servers {
                let entries = entries.into_iter().map(|entry| (entry.identity(), entry));
                servers.insert(name, entries.collect());
            }
        }
        Ok(Self {
            path: path.to_owned(),
            servers,
        })
    }

    /// Takes the accepted findings out of the report, and notes the entries that are stale.
    pub(crate) fn apply(&self, report: &mut Report, covers: Covers) {
        for server in report
            .servers
            .iter_mut()
            .filter(|server| was_checked(server))
        {
            let Some(entries) = self.servers.get(&server.name) else {
                continue;
            };
            let stale: Vec<_> = stale(entries, server, covers)
                .into_iter()
                .map(stale_note)
                .collect();
            let before = server.findings.len();
            server.findings.retain(|finding| {
                let entry = entries.get(&finding.identity());
                entry.is_none_or(|entry| finding.severity > entry.severity)
            });
            let accepted = before - server.findings.len();
            server.stats.baselined = accepted as u64;

            let mut detail = format!("{} left out", counted(accepted, "known finding"));
            if !stale.is_empty() {
                detail += &format!(
                    "; {} no longer seen (--update-baseline removes them)",
                    stale.len()
                );
            }
            server.checked.push(Checked {
                what: "baseline".to_owned(),
                detail,
            });
            server.findings.extend(stale);
        }
    }

    /// Accepts the report's errors and warnings, drops the stale entries and writes the file.
    /// Entries that this run could not judge are kept.
    pub(crate) fn update(&mut self, report: &Report, covers: Covers) -> Result<()> {
        for server in report.servers.iter().filter(|server| was_checked(server)) {
            let entries = self.servers.entry(server.name.clone()).or_default();
            for identity in stale(entries, server, covers) {
                entries.remove(&identity);
            }
            for finding in server
                .findings
                .iter()
                .filter(|found| found.severity > Severity::Note)
            {
                let entry = entries.entry(finding.identity()).or_insert_with(|| Entry {
                    rule: finding.rule.clone(),
                    subject: finding.subject.clone(),
                    cause: finding.cause.clone(),
                    severity: finding.severity,
                    sandboxed: is_sandboxed(server),
                });
                entry.severity = finding.severity;
            }
        }
        self.servers.retain(|_, entries| !entries.is_empty());
        let servers = (self.servers.iter())
            .map(|(name, entries)| (name.clone(), entries.values().cloned().collect()));
        let document = Document {
            format: FORMAT,
            servers: servers.collect(),
        };
        files::write_atomically(&self.path, json::render(&document))
    }
}

/// No baseline lets a server pass that never answered.
fn was_checked(server: &ServerReport) -> bool {
    server.failure.is_none() && !server.revisions.is_empty()
}

fn is_sandboxed(server: &ServerReport) -> bool {
    matches!(server.sandbox.as_str(), "namespaces" | "landlock")
}

/// The entries that this run looked for and did not find.
fn stale(
    entries: &BTreeMap<Identity, Entry>,
    server: &ServerReport,
    covers: Covers,
) -> Vec<Identity> {
    let found: HashSet<_> = server.findings.iter().map(Finding::identity).collect();
    let skipped: HashSet<_> = server.skipped.iter().map(|skip| &skip.what).collect();
    let scenarios: HashSet<_> = server
        .scenarios
        .iter()
        .map(|ran| ran.name.as_str())
        .collect();
    let over_http = ["http://", "https://"]
        .iter()
        .any(|scheme| server.target.starts_with(scheme));
    let looked_for = |entry: &Entry| {
        let transport_fits = match entry.rule.split('/').next() {
            Some("http" | "httpsse" | "auth") => over_http,
            Some("stdio" | "stdin" | "start") => !over_http,
            Some("process") => !over_http || entry.rule == "process/unanswered",
            _ => true,
        };
        let scenario = entry.subject.strip_prefix("scenario ");
        transport_fits
            && scenario.is_none_or(|name| scenarios.contains(name))
            && covers(&entry.rule)
            && !skipped.contains(&entry.subject)
            && (is_sandboxed(server) || !entry.sandboxed)
    };
    let gone = entries
        .iter()
        .filter(|(identity, entry)| !found.contains(identity) && looked_for(entry));
    gone.map(|(identity, _)| identity.clone()).collect()
}

fn stale_note((rule, subject, cause): Identity) -> Finding {
    STALE_ENTRY
        .finding(format!(
            "the baseline accepts {rule} for {subject}, which no longer occurs"
        ))
        .subject(subject)
        .cause(format!("{rule} {cause}").trim_end())
        .help(STALE_ENTRY.fix)
}
