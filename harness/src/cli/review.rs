//! `mcp-check review`: accept or reject pending snapshots, with no need for cargo.

use std::fs;
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};

use super::console::print;
use crate::config::Config;
use crate::contract::{self, Contract};
use crate::error::{Context, Result};
use crate::snapshot::{self, Snapshot};
use crate::text::{counted, visible};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only the snapshots whose file name holds this text
    filter: Option<String>,
    /// Accept them all without asking
    #[arg(long, conflicts_with = "reject")]
    accept: bool,
    /// Reject them all without asking
    #[arg(long)]
    reject: bool,
    /// The folder of the snapshots [default: snapshots]
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
    /// The config file [default: mcp-check.toml, if there is one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Decision {
    Accept,
    Reject,
    Skip,
    Quit,
}

/// Exits 1 if a snapshot is left pending.
pub(crate) async fn run(args: Args) -> Result<u8> {
    let folder = match args.snapshots {
        Some(folder) => folder,
        None => Config::load(args.config.as_deref())?.settings().snapshots,
    };
    let mut paths = snapshot::awaiting_review(&folder)?;
    let filter = args.filter.unwrap_or_default();
    paths.retain(|path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .contains(&filter)
    });
    let standing = args
        .accept
        .then_some(Decision::Accept)
        .or(args.reject.then_some(Decision::Reject));
    let (mut accepted, mut rejected) = (0, 0);
    for (index, path) in paths.iter().enumerate() {
        let pending = snapshot::pending_path(path);
        let Some(new) = Snapshot::read(&pending)? else {
            continue;
        };
        let decision = match standing {
            Some(decision) => decision,
            None => {
                let place = format!("{} of {}", index + 1, paths.len());
                ask(&describe(path, &new, &place)).await?
            }
        };
        let settled = match decision {
            Decision::Accept => fs::rename(&pending, path).map(|()| accepted += 1),
            Decision::Reject => fs::remove_file(&pending).map(|()| rejected += 1),
            Decision::Skip => continue,
            Decision::Quit => break,
        };
        settled.context(format_args!("cannot settle {}", pending.display()))?;
    }
    let left = paths.len() - accepted - rejected;
    let summary = match paths.len() {
        0 => format!("no snapshot in {} waits for review", folder.display()),
        all => format!(
            "{}: {accepted} accepted, {rejected} rejected, {left} still pending",
            counted(all, "snapshot")
        ),
    };
    print(&format!("{summary}\n"))?;
    Ok(u8::from(left > 0))
}

fn describe(path: &Path, new: &Snapshot, place: &str) -> String {
    // An accepted file that cannot be read, as after a merge conflict, is about to be replaced.
    let old = Snapshot::read(path).ok().flatten();
    let state = if path.exists() { "changed" } else { "new" };
    let old = old.unwrap_or_default().text;
    let bold = Style::new().bold();
    let mut page = format!(
        "{bold}{}{bold:#} ({state}, {place})\n",
        visible(&path.display().to_string())
    );
    for line in [&new.source, &new.description, &new.expression] {
        if !line.is_empty() {
            page += &format!("  {}\n", visible(line));
        }
    }
    page += "\n";
    page += &match (Contract::parse(&old), Contract::parse(&new.text)) {
        (Ok(old), Ok(new)) => super::diff::describe(&contract::changes(&old, &new)),
        _ => coloured(&snapshot::diff(&old, &new.text), ""),
    };
    page
}

/// The lines of a diff, made safe for a terminal.
pub(super) fn coloured(diff: &str, indent: &str) -> String {
    let line = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        format!("{indent}{style}{}{style:#}\n", visible(line))
    };
    diff.lines().map(line).collect()
}

async fn ask(page: &str) -> Result<Decision> {
    print(&format!("{page}\n"))?;
    loop {
        print("[a]ccept, [r]eject, [s]kip or [q]uit? ")?;
        // On another thread, so that Ctrl-C is noticed.
        let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
        let answer = line
            .ok()
            .flatten()
            .transpose()
            .context("cannot read the answer")?;
        let decision = match answer.map(|answer| answer.trim().to_lowercase()).as_deref() {
            Some("a" | "accept") => Decision::Accept,
            Some("r" | "reject") => Decision::Reject,
            Some("s" | "skip") => Decision::Skip,
            Some("q" | "quit") | None => Decision::Quit,
            Some(_) => continue,
        };
        return print("\n").map(|()| decision);
    }
}
