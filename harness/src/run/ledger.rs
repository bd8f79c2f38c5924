//! The record of a run besides its findings: what was checked, what was skipped, and the counts.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use serde_json::Value;

use super::Run;
use crate::lock;
use crate::outcome::{Checked, ScenarioOutcome, ServerReport, Skipped, Stats, Timing, ToolStats};
use crate::protocol::{self, Revision};
use crate::session::Reply;

#[derive(Default)]
pub(super) struct Ledger {
    checked: BTreeMap<String, String>,
    skipped: BTreeSet<Skipped>,
    scenarios: Vec<ScenarioOutcome>,
    timings: Vec<Timing>,
    revisions: BTreeSet<Revision>,
    tools: HashMap<String, ToolStats>,
    stats: Stats,
    failure: Option<String>,
    unanswered: HashSet<String>,
    first_start: Duration,
}

impl Run {
    /// A later call with the same `what` replaces the earlier.
    pub(crate) fn checked(&self, what: impl Into<String>, detail: impl Into<String>) {
        lock(&self.ledger)
            .checked
            .insert(what.into(), detail.into());
    }

    pub(crate) fn has_checked(&self, what: &str) -> bool {
        lock(&self.ledger).checked.contains_key(what)
    }

    pub(crate) fn skip(&self, what: impl Into<String>, why: impl Into<String>) {
        lock(&self.ledger).skipped.insert(Skipped {
            what: what.into(),
            why: why.into(),
        });
    }

    pub(crate) fn scenario(&self, outcome: ScenarioOutcome) {
        lock(&self.ledger).scenarios.push(outcome);
    }

    pub(crate) fn timing(&self, timing: Timing) {
        lock(&self.ledger).timings.push(timing);
    }

    /// The server agreed to this revision. [`Run::open`] says so by itself.
    pub(crate) fn spoke(&self, revision: Revision) {
        lock(&self.ledger).revisions.insert(revision);
    }

    pub(crate) fn has_spoken_modern(&self) -> bool {
        lock(&self.ledger).revisions.contains(&Revision::MODERN)
    }

    /// mcp-check cannot do its job. The first reason stands.
    pub(crate) fn give_up(&self, why: impl Into<String>) {
        lock(&self.ledger).failure.get_or_insert_with(|| why.into());
    }

    pub(crate) fn failure(&self) -> Option<String> {
        lock(&self.ledger).failure.clone()
    }

    pub(crate) fn note_unanswered(&self, subject: String) {
        lock(&self.ledger).unanswered.insert(subject);
    }

    pub(crate) fn has_gone_unanswered(&self, subject: &str) -> bool {
        lock(&self.ledger).unanswered.contains(subject)
    }

    pub(crate) fn note_first_start(&self, took: Duration) {
        lock(&self.ledger).first_start = took;
    }

    /// Later launches share the processors with one another, so they get longer.
    pub(crate) fn start_patience(&self) -> Duration {
        self.settings.start_timeout + 8 * lock(&self.ledger).first_start
    }

    /// The number of this launch.
    pub(crate) fn count_launch(&self) -> u64 {
        let launches = &mut lock(&self.ledger).stats.launches;
        *launches += 1;
        *launches
    }

    pub(crate) fn count_request(&self, request: &Value) {
        let stats = &mut lock(&self.ledger).stats;
        stats.requests += 1;
        stats.calls += u64::from(protocol::method(request) == "tools/call");
    }

    pub(crate) fn count_answer(&self, request: &Value, reply: &Reply, took: Duration) {
        let name = request["params"]["name"]
            .as_str()
            .filter(|_| protocol::method(request) == "tools/call");
        let mut ledger = lock(&self.ledger);
        if let Some(tool) = name.and_then(|name| ledger.tools.get_mut(name)) {
            let milliseconds = took.as_secs_f64() * 1000.0;
            tool.calls += 1;
            tool.errors += u64::from(reply.failed());
            tool.mean_ms += (milliseconds - tool.mean_ms) / tool.calls as f64;
            tool.max_ms = tool.max_ms.max(milliseconds);
        }
    }

    /// Starts counting the calls to this tool.
    pub(crate) fn track_tool(&self, name: &str, tokens: u64) {
        lock(&self.ledger).tools.insert(
            name.to_owned(),
            ToolStats {
                name: name.to_owned(),
                tokens,
                ..ToolStats::default()
            },
        );
    }

    /// The report without the findings and the server's identity.
    pub(crate) fn take_ledger(&self) -> ServerReport {
        let mut ledger = std::mem::take(&mut *lock(&self.ledger));
        let mut tools: Vec<_> = ledger.tools.into_values().collect();
        ledger.stats.milliseconds = self.started.elapsed().as_millis() as u64;
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        ledger
            .scenarios
            .sort_by(|a, b| (&a.file, &a.name).cmp(&(&b.file, &b.name)));
        ServerReport {
            revisions: ledger.revisions.into_iter().collect(),
            checked: ledger
                .checked
                .into_iter()
                .map(|(what, detail)| Checked { what, detail })
                .collect(),
            skipped: ledger.skipped.into_iter().collect(),
            scenarios: ledger.scenarios,
            timings: ledger.timings,
            failure: ledger.failure,
            stats: ledger.stats,
            tools,
            ..ServerReport::default()
        }
    }
}
