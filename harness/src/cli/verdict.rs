//! What fails a run: strictness, rule levels and the baseline.

use std::path::PathBuf;

use crate::baseline::Baseline;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::levels::{Levels, Selector};
use crate::outcome::Report;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "What fails the run")]
pub(super) struct VerdictArgs {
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

pub(super) struct Verdict {
    pub(super) strict: bool,
    pub(super) levels: Levels,
    baseline: Option<Baseline>,
    update_baseline: bool,
}

impl VerdictArgs {
    pub(super) fn resolve(&self, config: &Config) -> Result<Verdict> {
        let baseline = match self.baseline.as_ref().or(config.baseline.as_ref()) {
            Some(path) => Some(Baseline::load(path, self.update_baseline)?),
            None if self.update_baseline => {
                return Err(Error::new(
                    "--update-baseline needs a file: add --baseline mcp-check.baseline.json",
                ));
            }
            None => None,
        };
        let mut levels = config.settings().levels;
        self.ignore
            .iter()
            .for_each(|selector| levels.ignore(selector.clone()));
        Ok(Verdict {
            strict: self.strict || config.strict,
            levels,
            baseline,
            update_baseline: self.update_baseline,
        })
    }
}

impl Verdict {
    /// Takes the baseline's findings out of the report. Only a `whole` check can show that an entry is stale.
    pub(super) fn settle(self, report: &mut Report, whole: bool) -> Result<()> {
        let Some(mut baseline) = self.baseline else {
            return Ok(());
        };
        let covers = |rule: &str| whole && !self.levels.switches_off(rule);
        if self.update_baseline {
            baseline.update(report, &covers)?;
        }
        baseline.apply(report, &covers);
        Ok(())
    }
}
