//! The report formats, each a view of one [`Report`]. A server's text is hostile in all of them.

mod github;
mod html;
pub(crate) mod json;
mod junit;
mod markdown;
mod merge;
mod paths;
mod plain;
mod sarif;
pub(crate) mod terminal;

use std::path::Path;

use crate::error::{Error, Result};
use crate::outcome::Report;

pub(crate) use merge::merge;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For a person
    #[value(alias = "text")]
    Terminal,
    /// One JSON document
    Json,
    /// JUnit XML
    Junit,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// For a pull request or a job summary
    Markdown,
    /// Annotations for GitHub Actions
    Github,
    /// One self-contained page
    Html,
}

impl Format {
    /// The format that a report file's name asks for.
    pub(crate) fn from_extension(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let mut endings = name.rsplit('.');
        match (endings.next(), endings.next()) {
            (Some("sarif"), Some(_)) => Ok(Self::Sarif),
            (Some("json"), Some("sarif")) if endings.next().is_some() => Ok(Self::Sarif),
            (Some("json"), Some(_)) => Ok(Self::Json),
            (Some("xml"), Some(_)) => Ok(Self::Junit),
            (Some("md" | "markdown"), Some(_)) => Ok(Self::Markdown),
            (Some("html" | "htm"), Some(_)) => Ok(Self::Html),
            _ => Err(Error::new(format!(
                "cannot tell the report format of {}: end its name in .json, .xml, .sarif, .md or .html",
                path.display()
            ))),
        }
    }
}

/// The whole report, ending in a line break unless it is empty.
pub(crate) fn render(format: Format, report: &Report) -> String {
    match format {
        Format::Terminal => terminal::render(report, false),
        Format::Json => json::render(report),
        Format::Junit => junit::render(report),
        Format::Sarif => sarif::render(report),
        Format::Markdown => markdown::render(report),
        Format::Github => github::render(report),
        Format::Html => html::render(report),
    }
}
