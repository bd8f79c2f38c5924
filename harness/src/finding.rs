//! A finding, and the collector that counts each cause once.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::{self, Revision};
use crate::secrets::Secrets;
use crate::text::clip;

const MAX_MESSAGE: usize = 600;
const MAX_EVIDENCE: usize = 4000;
/// Findings of one rule with a subject or cause of their own; the rest are only counted.
const MAX_PER_RULE: usize = 20_000;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Advice. It never fails a run.
    Note,
    /// Some clients may break. It fails a strict run.
    Warning,
    /// A real client breaks, the server dies, or a hostile input had an effect.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// A line in one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The path, as the user gave it.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
}

/// One fault of a server. Its identity is the rule, the subject and the cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's id, such as `stdio/stray-output`.
    pub rule: String,
    /// How much it matters.
    pub severity: Severity,
    /// What has the fault: `tool save_note`, `tools/list` or `server`.
    pub subject: String,
    /// What tells it from other findings of the rule on this subject. The same in every run.
    #[serde(default)]
    pub cause: String,
    /// What happened.
    pub message: String,
    /// The request in flight, on one line.
    pub during: Option<String>,
    /// What the server wrote that shows the fault.
    pub evidence: Option<String>,
    /// How to fix it.
    pub help: Option<String>,
    /// A command that shows it again.
    pub reproduce: Option<String>,
    /// The line of the scenario or config that it concerns.
    pub location: Option<Location>,
    /// The revisions in which it was seen. Empty if it belongs to none.
    #[serde(default)]
    pub revisions: BTreeSet<Revision>,
    /// How often it was seen.
    pub count: u64,
    /// The whole request behind `during`.
    #[serde(skip)]
    pub(crate) request: Option<Arc<Value>>,
    /// The error and the source line with which the server died, if it did and said so.
    #[serde(skip)]
    pub(crate) fatal_line: Option<String>,
}

pub(crate) type Identity = (String, String, String);

impl Finding {
    pub(crate) fn new(rule: &str, severity: Severity, message: &str) -> Self {
        Self {
            rule: rule.to_owned(),
            severity,
            subject: "server".to_owned(),
            cause: String::new(),
            message: clip(message, MAX_MESSAGE).into_owned(),
            during: None,
            evidence: None,
            help: None,
            reproduce: None,
            location: None,
            revisions: BTreeSet::new(),
            count: 1,
            request: None,
            fatal_line: None,
        }
    }

    /// The part of the rule's id before the slash.
    pub fn area(&self) -> &str {
        self.rule.split('/').next().unwrap_or_default()
    }

    pub(crate) fn identity(&self) -> Identity {
        (self.rule.clone(), self.subject.clone(), self.cause.clone())
    }

    pub(crate) fn subject(mut self, subject: impl Into<String>) -> Self {
        self.subject = subject.into();
        self
    }

    pub(crate) fn cause(mut self, cause: impl Into<String>) -> Self {
        self.cause = cause.into();
        self
    }

    /// Names the request in flight, and leaves the subject as it is.
    pub(crate) fn during(mut self, request: &Arc<Value>) -> Self {
        self.request = Some(Arc::clone(request));
        self
    }

    /// Names the request in flight, and makes its tool, prompt, resource or method the subject.
    pub(crate) fn about(self, request: &Arc<Value>) -> Self {
        self.subject(protocol::subject(request)).during(request)
    }

    pub(crate) fn evidence(mut self, evidence: impl AsRef<str>) -> Self {
        let evidence = Some(evidence.as_ref()).filter(|text| !text.is_empty());
        self.evidence = evidence.map(|text| clip(text, MAX_EVIDENCE).into_owned());
        self
    }

    /// Replaces the rule's general fix with one for this case.
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn reproduce(mut self, command: impl Into<String>) -> Self {
        self.reproduce = Some(command.into());
        self
    }

    pub(crate) fn severity(mut self, severity: Severity) -> Self {
        self.severity = severity;
        self
    }

    pub(crate) fn revision(mut self, revision: Revision) -> Self {
        self.revisions.insert(revision);
        self
    }

    pub(crate) fn at(mut self, file: impl Into<String>, line: usize) -> Self {
        self.location = Some(Location {
            file: file.into(),
            line,
        });
        self
    }

    pub(crate) fn masked(mut self, secrets: &Secrets) -> Self {
        if secrets.is_empty() {
            return self;
        }
        let optional = [
            &mut self.during,
            &mut self.evidence,
            &mut self.help,
            &mut self.reproduce,
        ];
        let texts = [&mut self.subject, &mut self.cause, &mut self.message];
        for text in texts.into_iter().chain(optional.into_iter().flatten()) {
            *text = secrets.mask(text).into_owned();
        }
        self.request = self
            .request
            .map(|request| Arc::new(secrets.mask_json(&request)));
        self
    }

    /// Counts another sighting, and keeps the more severe account, or else the one that was replayed.
    fn absorb(&mut self, mut other: Self) {
        let worth = |finding: &Self| (finding.severity, finding.reproduce.is_some());
        if worth(&other) > worth(self) {
            std::mem::swap(self, &mut other);
        }
        self.count += other.count;
        self.revisions.append(&mut other.revisions);
    }
}

/// A shared collector of findings, in the order of their first sighting.
#[derive(Clone, Default)]
pub(crate) struct Findings(Arc<Mutex<Collected>>);

#[derive(Default)]
struct Collected {
    findings: Vec<Finding>,
    positions: HashMap<Identity, usize>,
    /// For each rule, how many findings it has and where the last one is.
    tallies: HashMap<String, (usize, usize)>,
}

impl Findings {
    pub(crate) fn add(&self, finding: Finding) {
        let Collected {
            findings,
            positions,
            tallies,
        } = &mut *crate::lock(&self.0);
        let identity = finding.identity();
        if let Some(&position) = positions.get(&identity) {
            return findings[position].absorb(finding);
        }
        let (tally, last) = tallies.entry(finding.rule.clone()).or_default();
        if *tally == MAX_PER_RULE {
            return findings[*last].absorb(finding);
        }
        (*tally, *last) = (*tally + 1, findings.len());
        positions.insert(identity, findings.len());
        findings.push(finding);
    }

    pub(crate) fn extend(&self, findings: impl IntoIterator<Item = Finding>) {
        findings.into_iter().for_each(|finding| self.add(finding));
    }

    pub(crate) fn any(&self, test: impl FnMut(&Finding) -> bool) -> bool {
        crate::lock(&self.0).findings.iter().any(test)
    }

    /// Empties the collector.
    pub(crate) fn take(&self) -> Vec<Finding> {
        std::mem::take(&mut *crate::lock(&self.0)).findings
    }
}
