//! `mcp-check diff`: what changed between two contracts or running servers.

use std::collections::HashMap;
use std::path::Path;

use anstyle::AnsiColor;
use serde_json::json;

use super::console::{self, Console};
use super::review::coloured;
use super::{ServerOptions, init};
use crate::contract::{self, Change, Contract, Impact};
use crate::error::Result;
use crate::run::Run;
use crate::text::visible;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A contract file, a URL, or a command in quotes
    old: String,
    /// Likewise [default: the server in mcp-check.toml]
    new: Vec<String>,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: ServerOptions,
}

/// Exits 1 if a change is breaking.
pub(crate) async fn run(args: Args) -> Result<u8> {
    // One after the other, as two releases of a server may want the same port or file.
    let old = side(std::slice::from_ref(&args.old), &args.options).await?;
    let new = side(&args.new, &args.options).await?;
    let changes = contract::changes(&old, &new);
    console::print(&match args.json {
        true => crate::snapshot::json(json!({"format": 1, "changes": changes})) + "\n",
        false => describe(&changes),
    })?;
    Ok(changes
        .iter()
        .any(|change| change.impact == Impact::Breaking)
        .into())
}

async fn side(words: &[String], options: &ServerOptions) -> Result<Contract> {
    if let [word] = words
        && is_contract_file(word)
    {
        return contract::read(Path::new(word));
    }
    let (target, settings) = options.resolve(words)?;
    let run = Run::new(target, settings, Console::wire_only(options.verbose))?;
    let survey = init::whole_survey(&run).await;
    crate::http::stop(&run).await;
    Ok(contract::current(&run, &survey?))
}

/// By its name, or because it is a pipe as in `<(git show ...)`. Any other file is a program.
fn is_contract_file(word: &str) -> bool {
    let path = Path::new(word);
    let is_named_so = [".snap", ".snap.new", ".json"]
        .iter()
        .any(|ending| word.to_lowercase().ends_with(ending));
    let is_command_or_url = !path.exists() && (word.contains(' ') || word.contains("://"));
    (is_named_so && !is_command_or_url) || (path.exists() && !path.is_file() && !path.is_dir())
}

/// The changes under their subjects, the breaking ones first, and then the totals.
pub(super) fn describe(changes: &[Change]) -> String {
    let mut page = String::new();
    let mut totals = Vec::new();
    for class in changes.chunk_by(|a, b| a.impact == b.impact) {
        let impact = class[0].impact;
        let style = match impact {
            Impact::Breaking => AnsiColor::Red,
            Impact::Behavioural => AnsiColor::Yellow,
            Impact::Additive => AnsiColor::Green,
        };
        let style = style.on_default().bold();
        for (change, subjects) in alike(class) {
            let (subjects, sentence) = (visible(&subjects.join(", ")), visible(&change.sentence));
            page += &format!("{style}{impact}{style:#}: {subjects}: {sentence}\n");
            page += &coloured(change.diff.as_deref().unwrap_or_default(), "    ");
        }
        page += "\n";
        totals.push(format!("{} {impact}", class.len()));
    }
    page + &if totals.is_empty() {
        "no changes".to_owned()
    } else {
        totals.join(", ")
    } + "\n"
}

/// Each distinct change once, with all the subjects that it was made to.
fn alike(changes: &[Change]) -> Vec<(&Change, Vec<&str>)> {
    let mut groups: Vec<(&Change, Vec<&str>)> = Vec::new();
    let mut positions = HashMap::new();
    for change in changes {
        let position = *positions
            .entry((&change.sentence, &change.diff))
            .or_insert_with(|| {
                groups.push((change, Vec::new()));
                groups.len() - 1
            });
        groups[position].1.push(&change.subject);
    }
    groups
}
