//! `mcp-check bench`

use std::time::Duration;

use super::{CheckArgs, Extent};
use crate::bench::{self, Plan};
use crate::config::duration;
use crate::error::Result;
use crate::runner;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long to call each tool
    #[arg(long, default_value = "1s", value_parser = duration)]
    time: Duration,
    /// How many calls are in flight at once
    #[arg(long, short, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=4096))]
    concurrency: u16,
    /// Only these tools
    #[arg(long, value_name = "GLOB")]
    tool: Vec<String>,
    /// Fail if the median start-up takes longer
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_start: Option<Duration>,
    /// Fail if a tool's 95th percentile is longer
    #[arg(long, value_name = "TIME", value_parser = duration)]
    max_p95: Option<Duration>,
    /// Fail if a tool answers fewer calls a second
    #[arg(long, value_name = "N")]
    min_rate: Option<f64>,
    #[command(flatten)]
    check: CheckArgs,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    let Args {
        time,
        concurrency,
        tool: tools,
        max_start,
        max_p95,
        min_rate,
        check,
    } = args;
    let plan = Plan {
        time,
        concurrency: concurrency.into(),
        tools,
        max_start,
        max_p95,
        min_rate,
    };
    let job = async |run: &crate::run::Run| {
        let survey = runner::survey(run).await;
        if let Some(surface) = survey.main() {
            bench::start_up(run, surface.revision, &plan).await;
            runner::with_sandbox_or_without(run, async || {
                bench::requests(run, surface, &plan).await
            })
            .await;
        }
        Ok(survey)
    };
    check.execute(Extent::Part, job).await
}
