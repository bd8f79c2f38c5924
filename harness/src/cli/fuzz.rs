//! `mcp-check fuzz`

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::time::Duration;

use super::check::{CheckArgs, Extent};
use crate::error::Result;
use crate::fuzz::{self, Options};
use crate::{config, runner};

const DEFAULT_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stop after this long [default: 30s, unless --cases is given]
    #[arg(long, value_name = "TIME", value_parser = config::duration)]
    time: Option<Duration>,
    /// Stop after this many calls
    #[arg(long, value_name = "N")]
    cases: Option<NonZero<u64>>,
    /// Make the same random choices as an earlier run
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Only the tools, prompts and templates with such a name
    #[arg(long, value_name = "GLOB")]
    tool: Vec<String>,
    /// Write each fault as a scenario that fails until it is fixed
    #[arg(long)]
    save: bool,
    #[command(flatten)]
    check: CheckArgs,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    let options = Options {
        time: args.time.or(args.cases.is_none().then_some(DEFAULT_TIME)),
        cases: args.cases.map(NonZero::get),
        seed: args
            .seed
            .unwrap_or_else(|| RandomState::new().hash_one(0) % 1_000_000),
        only: args.tool,
        save: args.save,
    };
    let job = async |run: &_| {
        let survey = runner::survey(run).await;
        let outcome = RefCell::new(Ok(()));
        let driver = async || drop(outcome.replace(fuzz::random(run, &survey, &options).await));
        runner::with_sandbox_or_without(run, driver).await;
        outcome.into_inner().map(|()| survey)
    };
    args.check.execute(Extent::Part, job).await
}
