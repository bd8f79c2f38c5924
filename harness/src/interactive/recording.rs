//! The two files of a recording. They are kept current, since a client may kill us at any time.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::witness::Witness;
use crate::error::{Context, Result};
use crate::files::write_atomically;
use crate::finding::Findings;
use crate::outcome::{Checked, Report, ServerReport, Skipped};
use crate::report::{self, Format};
use crate::run::Run;
use crate::runner::finished_findings;
use crate::scenario::{Draft, Sandboxing};
use crate::text::counted;

/// Saving may take this long in all, and a tenth of the time after that.
const ALLOWANCE: Duration = Duration::from_secs(1);
const COMMENT: &str = "Recorded by mcp-check. Each step expects only to succeed or fail as it did.\n\
    If the calls need the network, or may really happen again, remove the sandbox line.";

pub(super) struct Recording {
    run: Run,
    pub(super) witness: Witness,
    name: String,
    scenario: PathBuf,
    reports: Vec<(PathBuf, Format)>,
    findings: Findings,
    is_saved: bool,
    started: Instant,
    spent_saving: Duration,
}

impl Recording {
    /// Fails if the files cannot be written.
    pub(super) fn start(run: &Run, folder: &Path, reports: &[PathBuf]) -> Result<Self> {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        // A client may start several copies in one second.
        let name = format!("{}-{}", now.replace(':', ""), std::process::id());
        let paths = [folder.join(format!("{name}.md"))].into_iter();
        let reports = paths.chain(reports.iter().cloned());
        let reports =
            reports.map(|path| Format::from_extension(&path).map(|format| (path, format)));
        let mut recording = Self {
            run: run.clone(),
            witness: Witness::new(run),
            scenario: folder.join(format!("{name}.yaml")),
            name: format!("recording {name}"),
            reports: reports.collect::<Result<_>>()?,
            findings: Findings::default(),
            is_saved: false,
            started: Instant::now(),
            spent_saving: Duration::ZERO,
        };
        // The arguments of real calls are private.
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let hint = "give --output a folder that the client can write to";
        made.context(format_args!("cannot make {}; {hint}", folder.display()))?;
        recording.save()?;
        Ok(recording)
    }

    /// Shows the witness something new.
    pub(super) fn note(&mut self, event: impl FnOnce(&mut Witness)) {
        event(&mut self.witness);
        self.is_saved = false;
    }

    /// Under heavy traffic this does nothing most times, so that the proxy stays quick.
    pub(super) fn save_if_due(&mut self) {
        if self.spent_saving < ALLOWANCE + self.started.elapsed() / 10 {
            // The traffic matters more. The last save reports a failure.
            let _ = self.save();
        }
    }

    pub(super) fn save(&mut self) -> Result<()> {
        if self.is_saved {
            return Ok(());
        }
        let started = Instant::now();
        let outcome = self.write();
        self.is_saved = outcome.is_ok();
        self.spent_saving += started.elapsed();
        outcome
    }

    fn write(&self) -> Result<()> {
        let draft = Draft {
            name: self.name.clone(),
            comment: COMMENT.to_owned(),
            // A model chose these calls, and a replay should not send its mail again.
            sandbox: Sandboxing::Auto,
            ..self.witness.transcript().draft()
        };
        if !draft.steps.is_empty() {
            write_atomically(&self.scenario, draft.to_yaml(&self.run.secrets))?;
        }
        let report = Report::new(false, vec![self.server_report(&draft)]);
        let mut reports = self.reports.iter();
        reports
            .try_for_each(|(path, format)| write_atomically(path, report::render(*format, &report)))
    }

    fn server_report(&self, draft: &Draft) -> ServerReport {
        self.findings.extend(finished_findings(&self.run));
        let mut findings = self.findings.take();
        self.findings.extend(findings.iter().cloned());
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let mask = |text: &str| self.run.secrets.mask(text).into_owned();
        let target = mask(&self.run.target.label());
        let cut = self.witness.transcript().is_cut_short().then(|| Skipped {
            what: "later requests".to_owned(),
            why: "they were judged, but the scenario is full".to_owned(),
        });
        ServerReport {
            name: draft.server.as_deref().map_or(target.clone(), mask),
            target,
            revisions: Vec::from_iter(self.witness.revision()),
            sandbox: "none".to_owned(),
            findings,
            checked: vec![Checked {
                what: "recording".to_owned(),
                detail: counted(draft.steps.len(), "request"),
            }],
            skipped: Vec::from_iter(cut),
            ..ServerReport::default()
        }
    }
}
