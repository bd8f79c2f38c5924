//! What calls do to the server's files and data: writes by read-only tools, and lost updates.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::callee::{Callee, Verb};
use super::fuzzer::{Flow, Fuzzer};
use super::slots::Slots;
use super::step::Step;
use crate::finding::Finding;
use crate::registry::rule;
use crate::sandbox::Written;
use crate::schema::{Role, words};
use crate::session::Session;

rule!(READ_ONLY_WRITES = "tools/read-only-writes", Warning, [],
    what: "A tool marked readOnlyHint changes files each time it is called.",
    why: "Clients run such tools without asking the user. Caches, logs, locks, hidden and temporary files do not count. It is seen only in the namespaces sandbox.",
    fix: "take readOnlyHint off the tool, or move the write to another one");
rule!(LOST_UPDATE = "tools/lost-update", Warning, [],
    what: "Calls sent at once all succeed, but only some of what they stored is there afterwards.",
    why: "Models make calls in parallel, and data is lost in silence. The same calls are also made one at a time, and must then all show.",
    fix: "hold a lock from reading the data until it is written back");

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
const AT_ONCE: usize = 6;
const MAX_PAIRED: usize = 4;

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
            let pause = tokio::time::sleep(std::time::Duration::from_millis(20));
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

    pub(super) async fn look_for_lost_updates(&mut self, callees: &[Rc<Callee>]) {
        let usable = |verb| {
            let fits = move |callee: &&Rc<Callee>| {
                callee.verb == verb && callee.is_tool() && callee.record.borrow().has_worked
            };
            callees.iter().filter(fits)
        };
        let lists_all = |reader: &&Rc<Callee>| reader.shape.fields().all(|field| !field.required);
        let readers: Vec<_> = usable(Verb::Read)
            .filter(lists_all)
            .take(MAX_PAIRED)
            .collect();
        let creators = usable(Verb::Create).filter(|creator| {
            !readers.is_empty() && creator.reach == super::callee::Reach::Confined
        });
        for (position, creator) in creators.take(MAX_PAIRED).enumerate() {
            let Some((kept, step)) = self
                .store_and_count(
                    creator,
                    &readers,
                    &format!("atonce{position}x"),
                    Flow::Burst,
                )
                .await
            else {
                continue;
            };
            if (1..AT_ONCE).contains(&kept)
                && let Some((AT_ONCE, _)) = self
                    .store_and_count(
                        creator,
                        &readers,
                        &format!("inturn{position}x"),
                        Flow::Window(1),
                    )
                    .await
            {
                let message = format!(
                    "{AT_ONCE} calls sent at once all succeeded, but not all were stored; one at a time, all are"
                );
                return self.report_effect(LOST_UPDATE.finding(message), &step);
            }
        }
    }

    /// Stores distinct names, and counts how many of them a reader shows. `None` unless all calls worked.
    async fn store_and_count(
        &mut self,
        creator: &Rc<Callee>,
        readers: &[&Rc<Callee>],
        prefix: &str,
        flow: Flow,
    ) -> Option<(usize, Step)> {
        let (slots, base) = (Slots::of(creator), self.base(creator)?);
        let names: Vec<String> = (0..AT_ONCE)
            .map(|index| format!("{prefix}{index}"))
            .collect();
        let named = |name: &String| {
            let free = slots.texts().filter(|slot| {
                slot.shape.role == Role::Other && base.pointer(&slot.pointer).is_some()
            });
            let arguments = { free }.try_fold(base.clone(), |so_far, slot| {
                slots.set(&so_far, slot, Some(name.as_str().into()))
            })?;
            (arguments != base)
                .then(|| Step::new(creator, arguments))
                .filter(Step::is_valid)
        };
        let steps: Vec<Step> = names.iter().map(named).collect::<Option<_>>()?;
        let (first, launch, mut stored) = (steps[0].clone(), self.rig.launches, 0);
        self.send(steps, flow, |step, _| {
            stored += usize::from(step.worked.get())
        })
        .await;
        let mut kept = 0;
        for reader in readers.iter().filter(|_| stored == AT_ONCE) {
            let read = Step::new(reader, self.base(reader)?);
            let count = |_: &Step, reply: &crate::session::Reply| {
                let shown = reply.to_string();
                kept = kept.max(names.iter().filter(|name| shown.contains(*name)).count());
            };
            self.send([read], Flow::Window(1), count).await;
        }
        (stored == AT_ONCE && launch == self.rig.launches).then_some((kept, first))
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
