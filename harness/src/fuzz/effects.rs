//! What calls do to the server's files, and tools that write though they are marked read-only.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use super::callee::Callee;
use super::fuzzer::Fuzzer;
use super::step::Step;
use crate::finding::Finding;
use crate::registry::rule;
use crate::sandbox::Written;
use crate::schema::words;
use crate::session::Session;

rule!(READ_ONLY_WRITES = "tools/read-only-writes", Warning, [],
    what: "A tool marked readOnlyHint changes files each time it is called.",
    why: "Clients run such tools without asking the user. Caches, logs, locks, hidden and temporary files do not count. It is seen only in the namespaces sandbox.",
    fix: "take readOnlyHint off the tool, or move the write to another one");

const NOISE: [&str; 16] = [
    "cache",
    "caches",
    "pycache",
    "pyc",
    "log",
    "logs",
    "tmp",
    "temp",
    "lock",
    "pid",
    "wal",
    "shm",
    "journal",
    "audit",
    "telemetry",
    "metrics",
];

/// The state of a launch's throw-away layer.
pub(super) struct Layer(u64, Written);

impl Fuzzer<'_> {
    /// Reports a finding whose proof lies in our scratch folder or in planted files.
    pub(super) fn report_effect(&self, finding: Finding, step: &Step) {
        let finding = finding
            .subject(step.callee.subject())
            .during(&step.message());
        self.rig.run.report(
            finding
                .revision(self.rig.setting.revision)
                .reproduce(&self.triage.rerun),
        );
    }

    pub(super) fn written(&self) -> Layer {
        let confinement = self.rig.session().and_then(Session::confinement);
        Layer(
            self.rig.launches,
            confinement
                .map(|confinement| confinement.written())
                .unwrap_or_default(),
        )
    }

    /// Nothing if the server was restarted meanwhile.
    pub(super) fn written_since(&self, earlier: &Layer) -> Vec<PathBuf> {
        let now = self.written();
        if now.0 == earlier.0 {
            now.1.since(&earlier.1)
        } else {
            Vec::new()
        }
    }

    fn data_written_since(&self, earlier: &Layer) -> Option<PathBuf> {
        let folders = &self.rig.folders;
        let is_data = |path: &PathBuf| {
            let own = folders
                .roots
                .iter()
                .chain(&folders.cwd)
                .find_map(|folder| path.strip_prefix(folder).ok());
            !is_noise(own.unwrap_or(path))
        };
        self.written_since(earlier).into_iter().find(is_data)
    }

    /// A first call may set things up, and a timer may write meanwhile, so it takes two more calls
    /// that write and a pause between them that does not.
    pub(super) async fn watch_read_only(
        &mut self,
        callee: &Rc<Callee>,
        base: &Value,
        before: &Layer,
    ) {
        if self.data_written_since(before).is_none() {
            return;
        }
        let (step, mut changed) = (Step::new(callee, base.clone()), None);
        for is_call in [true, false, true] {
            // File times are coarse.
            let pause = tokio::time::sleep(Duration::from_millis(20));
            let before = self.written();
            pause.await;
            if is_call {
                self.call(step.clone()).await;
            }
            changed = self.data_written_since(&before);
            if changed.is_some() != is_call {
                return;
            }
        }
        let path = changed.unwrap_or_default();
        let finding =
            READ_ONLY_WRITES.finding("the tool is marked readOnlyHint, but changes a file");
        self.report_effect(finding.evidence(path.to_string_lossy()), &step);
    }
}

fn is_noise(path: &Path) -> bool {
    path.iter().map(|part| part.to_string_lossy()).any(|part| {
        part.starts_with('.')
            || words(&part)
                .iter()
                .any(|word| NOISE.contains(&word.as_str()))
    })
}
