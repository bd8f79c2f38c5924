//! What a run found. Every report format is a view of these types, and the JSON one is their serialisation.

use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Severity};
use crate::protocol::Revision;

/// The result of checking one server or several.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON format.
    pub format: u32,
    /// Whether warnings fail the run.
    #[serde(default)]
    pub strict: bool,
    /// The part of a sharded run that this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<crate::settings::Shard>,
    /// The client's config file that the servers came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_config: Option<String>,
    /// One entry for each server.
    pub servers: Vec<ServerReport>,
}

/// The result of checking one server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ServerReport {
    /// Its entry in a client config, else the name it gave, else its command.
    pub name: String,
    /// The version it gave.
    pub version: Option<String>,
    /// Its command line or URL.
    pub target: String,
    /// The revisions in which it was checked.
    pub revisions: Vec<Revision>,
    /// Where generated calls ran: `namespaces`, `landlock` or `none`.
    pub sandbox: String,
    /// Why mcp-check could not do its job on this server.
    pub failure: Option<String>,
    /// Its faults, the most severe first.
    pub findings: Vec<Finding>,
    /// What was exercised.
    pub checked: Vec<Checked>,
    /// What was not, and why.
    pub skipped: Vec<Skipped>,
    /// The scenarios that ran.
    pub scenarios: Vec<ScenarioOutcome>,
    /// Each listed tool, and how its calls went.
    pub tools: Vec<ToolStats>,
    /// What `mcp-check bench` measured.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timings: Vec<Timing>,
    /// Totals.
    pub stats: Stats,
}

/// A part of the check that ran, such as `inputs`: `412 calls to 6 tools`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checked {
    /// The part.
    pub what: String,
    /// How far it went.
    pub detail: String,
}

/// Something that was not exercised.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Skipped {
    /// Such as `tool send_mail`.
    pub what: String,
    /// The reason, and how to enable it.
    pub why: String,
}

/// One scenario's run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScenarioOutcome {
    /// Its name. Its findings have the subject `scenario NAME`.
    pub name: String,
    /// Its file.
    pub file: String,
    /// Whether it passed in every era.
    pub passed: bool,
    /// How long it took.
    pub milliseconds: u64,
}

/// The calls made to one tool.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolStats {
    /// The tool.
    pub name: String,
    /// An estimate of what its definition costs in a model's context.
    pub tokens: u64,
    /// Calls that were answered.
    pub calls: u64,
    /// Those answered with an error of either kind.
    pub errors: u64,
    /// The mean time from sending a call to its answer.
    pub mean_ms: f64,
    /// The longest such time.
    pub max_ms: f64,
}

/// How long something took, over many tries.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// `start-up`, a method, or `tool NAME`.
    pub what: String,
    /// How many tries there were.
    pub count: u64,
    /// How many of them failed.
    pub errors: u64,
    /// Answers a second. Start-up has no rate.
    pub per_second: Option<f64>,
    /// The median.
    pub p50_ms: f64,
    /// The 95th percentile.
    pub p95_ms: f64,
    /// The 99th percentile.
    pub p99_ms: f64,
}

/// Totals for one server.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stats {
    /// Processes started or connections opened.
    pub launches: u64,
    /// Tool calls sent.
    pub calls: u64,
    /// Requests of any kind sent.
    pub requests: u64,
    /// Findings left out because the baseline has them.
    pub baselined: u64,
    /// How long the check took.
    pub milliseconds: u64,
}

impl ServerReport {
    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count()
    }

    /// Whether it was checked and has no error or, if `strict`, no warning either.
    pub fn passed(&self, strict: bool) -> bool {
        let failing = if strict {
            Severity::Warning
        } else {
            Severity::Error
        };
        self.failure.is_none()
            && self
                .findings
                .iter()
                .all(|finding| finding.severity < failing)
    }
}

impl Report {
    pub(crate) const FORMAT: u32 = 1;

    pub(crate) fn new(strict: bool, servers: Vec<ServerReport>) -> Self {
        Self {
            format: Self::FORMAT,
            strict,
            shard: None,
            client_config: None,
            servers,
        }
    }

    /// Whether every server passed.
    pub fn passed(&self) -> bool {
        self.servers.iter().all(|server| server.passed(self.strict))
    }

    /// The findings of all servers.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.servers.iter().flat_map(|server| &server.findings)
    }

    /// 0 if it passed, 1 if a server is faulty, 2 if one could not be checked.
    pub fn exit_status(&self) -> u8 {
        if self.servers.iter().any(|server| server.failure.is_some()) {
            2
        } else {
            u8::from(!self.passed())
        }
    }
}
