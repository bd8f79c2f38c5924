//! The commands that end in a report: the bare one, `test`, `fuzz` and `demo`.

use std::num::NonZero;
use std::path::PathBuf;

use super::ServerArgs;
use super::console::Console;
use super::output::OutputArgs;
use super::verdict::VerdictArgs;
use crate::clients;
use crate::config::Config;
use crate::error::Result;
use crate::outcome::Report;
use crate::run::{Run, Survey};
use crate::settings::{Settings, Shard};
use crate::{report, runner};

#[derive(clap::Args, Clone)]
pub(crate) struct CheckArgs {
    #[command(flatten)]
    pub(crate) server: ServerArgs,
    #[command(flatten)]
    suite: SuiteArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Scenarios and many servers")]
struct SuiteArgs {
    /// A scenario file, or a folder of them [default: scenarios]
    #[arg(long, value_name = "PATH")]
    scenarios: Option<PathBuf>,
    /// The folder of snapshots [default: snapshots]
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
    /// Accept new and changed snapshots
    #[arg(long)]
    update: bool,
    /// Only the scenarios whose name or file holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Check the servers in a client's config file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["server", "url"])]
    client_config: Option<PathBuf>,
    /// Only this entry of the client's config
    #[arg(long = "server", value_name = "NAME", requires = "client_config")]
    entry: Option<String>,
    /// How many scenarios or servers run side by side
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Run part K of N of the servers or scenarios
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
}

/// Whether a job looks for every fault, so that a baseline entry which it does not find is stale.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Everything,
    Part,
}

impl CheckArgs {
    /// Runs `job` on the server, or on each one of a client's config, and publishes the report.
    pub(crate) async fn execute(
        &self,
        extent: Extent,
        job: impl AsyncFn(&Run) -> Result<Survey>,
    ) -> Result<u8> {
        let ServerArgs { options, server } = &self.server;
        self.output.validate()?;
        let mut config = options.load_config(server)?;
        if self.suite.client_config.is_some() && options.config.is_none() {
            config.allow.clear();
        }
        let verdict = self.verdict.resolve(&config)?;
        let settings = Settings {
            levels: verdict.levels.clone(),
            ..self.settings(&config)
        };
        let console = Console::new(options.verbose);
        let mut report = Report::new(verdict.strict, Vec::new());
        report.shard = settings.shard;
        if let Some(path) = &self.suite.client_config {
            report.client_config = Some(path.display().to_string());
            let entries = clients::load(path, self.suite.entry.as_deref())?;
            report.servers = runner::check_many(entries, &settings, console.events(), &job).await;
            // A shard sees only some of the servers; they are compared when the shards are merged.
            if settings.shard.is_none() {
                runner::compare(&mut report, &settings.levels);
            }
        } else {
            let target = options.target(server, &config)?;
            report
                .servers
                .push(runner::check(target, settings.clone(), console.events(), &job).await);
        }
        drop(console);
        let whole = extent == Extent::Everything
            && settings.shard.is_none()
            && settings.filter.is_none()
            && settings.revision.is_none();
        verdict.settle(&mut report, whole)?;
        self.output.publish(&report, options.verbose)
    }

    fn settings(&self, config: &Config) -> Settings {
        let (suite, mut settings) = (self.suite.clone(), self.server.options.settings(config));
        settings.in_project = suite.client_config.is_none() || suite.scenarios.is_some();
        settings.scenarios = suite.scenarios.or(settings.scenarios);
        settings.snapshots = suite.snapshots.unwrap_or(settings.snapshots);
        settings.jobs = suite.jobs.map_or(settings.jobs, NonZero::get);
        Settings {
            update: suite.update,
            filter: suite.filter,
            shard: suite.shard,
            ..settings
        }
    }
}

#[derive(clap::Args)]
pub(super) struct MergeArgs {
    /// The JSON reports
    #[arg(required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    verdict: VerdictArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl MergeArgs {
    pub(super) fn execute(&self) -> Result<u8> {
        self.output.validate()?;
        let verdict = self.verdict.resolve(&Config::load(None)?)?;
        let mut report = report::merge(&self.reports)?;
        report.strict |= verdict.strict;
        if report.client_config.is_some() {
            runner::compare(&mut report, &verdict.levels);
        }
        verdict.settle(&mut report, false)?;
        self.output.publish(&report, false)
    }
}
