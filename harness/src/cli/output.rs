//! Where a report goes: stdout, further files, and GitHub's annotations and job summary.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use super::console;
use crate::error::{Context, Result};
use crate::files;
use crate::outcome::Report;
use crate::report::{self, Format};
use crate::text::visible_lines;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// The format on stdout
    #[arg(
        long,
        value_name = "NAME",
        default_value = "terminal",
        ignore_case = true
    )]
    format: Format,
    /// Also write a .json, .xml, .sarif, .md or .html file
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
}

impl OutputArgs {
    /// Call it first, so that a slip does not cost the run.
    pub(crate) fn validate(&self) -> Result<()> {
        self.report
            .iter()
            .try_for_each(|path| Format::from_extension(path).map(drop))
    }

    /// Gives the exit status.
    pub(crate) fn publish(&self, report: &Report, verbose: bool) -> Result<u8> {
        let only_failure = matches!(&report.servers[..], [one] if one.failure.is_some() && one.findings.is_empty() && one.revisions.is_empty());
        if only_failure || self.format != Format::Terminal {
            for failure in report
                .servers
                .iter()
                .filter_map(|server| server.failure.as_deref())
            {
                print_error(failure);
            }
        }
        let printed = match self.format {
            Format::Terminal if only_failure => Ok(()),
            Format::Terminal => console::print(&report::terminal::render(report, verbose)),
            format => console::print(&report::render(format, report)),
        };
        let written: Vec<_> = (self.report.iter())
            .map(|path| {
                files::write_atomically(path, report::render(Format::from_extension(path)?, report))
            })
            .collect();
        self.tell_github(report)?;
        written
            .into_iter()
            .chain([printed])
            .collect::<Result<()>>()?;
        Ok(report.exit_status())
    }

    fn tell_github(&self, report: &Report) -> Result<()> {
        if std::env::var_os("GITHUB_ACTIONS")
            .is_none_or(|value| value.is_empty() || value == "false")
        {
            return Ok(());
        }
        match self.format {
            Format::Github => {}
            Format::Terminal => console::print(&report::render(Format::Github, report))?,
            _ => console::eprint(&report::render(Format::Github, report)),
        }
        let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty())
        else {
            return Ok(());
        };
        let summary = OpenOptions::new().append(true).create(true).open(path);
        summary
            .and_then(|mut file| {
                file.write_all(report::render(Format::Markdown, report).as_bytes())
            })
            .context("cannot write the job summary")
    }
}

pub(crate) fn print_error(message: &str) {
    let red = anstyle::AnsiColor::Red.on_default().bold();
    console::eprint(&format!(
        "{red}error{red:#}: {}\n",
        visible_lines(message).replace('\n', "\n  │ ")
    ));
}
