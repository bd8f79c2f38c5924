//! The commands that end in a report: the bare one, `test`, `fuzz` and `demo`.

use std::num::NonZero;
use std::path::PathBuf;

use super::ServerArgs;
use super::console::Console;
use super::output::OutputArgs;
use crate::baseline::Baseline;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::levels::Selector;
use crate::outcome::Report;
use crate::run::{Run, Survey};
use crate::runner;
use crate::settings::{Settings, Shard};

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

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "What fails the run")]
struct VerdictArgs {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Leave out a rule or an area
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = |text: &str| Selector::try_from(text.to_owned()))]
    ignore: Vec<Selector>,
    /// Fail only on findings that are not in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Record the findings in the baseline
    #[arg(long)]
    update_baseline: bool,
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
        let settings = self.settings(&config);
        let mut baseline = self.baseline(&config)?;
        let console = Console::new(options.verbose);
        let mut report = Report::new(self.verdict.strict || config.strict, Vec::new());
        report.shard = settings.shard;
        if let Some(_path) = &self.suite.client_config {
            return Err(Error::new("not wired yet"));
        } else {
            let target = options.target(server, &config)?;
            report
                .servers
                .push(runner::check(target, settings.clone(), console.events(), &job).await);
        }
        drop(console);
        if let Some(baseline) = &mut baseline {
            let whole = extent == Extent::Everything
                && settings.shard.is_none()
                && settings.filter.is_none()
                && settings.revision.is_none();
            let covers = |rule: &str| whole && !settings.levels.switches_off(rule);
            if self.verdict.update_baseline {
                baseline.update(&report, &covers)?;
            }
            baseline.apply(&mut report, &covers);
        }
        self.output.publish(&report, options.verbose)
    }

    fn settings(&self, config: &Config) -> Settings {
        let (suite, mut settings) = (self.suite.clone(), self.server.options.settings(config));
        settings.in_project = suite.client_config.is_none() || suite.scenarios.is_some();
        settings.scenarios = suite.scenarios.or(settings.scenarios);
        settings.snapshots = suite.snapshots.unwrap_or(settings.snapshots);
        settings.jobs = suite.jobs.map_or(settings.jobs, NonZero::get);
        self.verdict
            .ignore
            .iter()
            .for_each(|selector| settings.levels.ignore(selector.clone()));
        Settings {
            update: suite.update,
            filter: suite.filter,
            shard: suite.shard,
            ..settings
        }
    }

    fn baseline(&self, config: &Config) -> Result<Option<Baseline>> {
        match self.verdict.baseline.as_ref().or(config.baseline.as_ref()) {
            Some(path) => Baseline::load(path, self.verdict.update_baseline).map(Some),
            None if self.verdict.update_baseline => Err(Error::new(
                "--update-baseline needs a file: add --baseline mcp-check.baseline.json",
            )),
            None => Ok(None),
        }
    }
}
