//! Holds a running server against the contract in the user's folder, if it has one there.

use std::path::{Path, PathBuf};

use super::{Change, Contract, Impact, changes, server_name};
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
use crate::protocol::ListKind;
use crate::registry::rule;
use crate::run::{Run, Survey};
use crate::snapshot::{self, Proposal, Redactor, Snapshot, Store};
use crate::text::counted;

const NAME: &str = "contract";
const ACCEPT: &str =
    "if this is meant, accept it with `mcp-check review`, or run again with --update";

rule!(BREAKING = "contract/breaking-change", Error, [],
    what: "The server differs from its accepted contract in a way that can make clients fail.",
    why: "A tool or argument was removed, an argument became required, an input was narrowed, or an output was widened.",
    fix: ACCEPT);
rule!(BEHAVIOURAL = "contract/behavioural-change", Error, [],
    what: "A description, annotation or default differs from the accepted contract.",
    why: "Calls still work, but the model is told something else. This is also how a third-party \
          server turns on users who approved an earlier version.",
    fix: ACCEPT);
rule!(ADDITIVE = "contract/additive-change", Error, [],
    what: "The server offers more than its accepted contract.",
    why: "No client breaks, but nobody has reviewed what the model can now do.",
    fix: ACCEPT);

/// The contract that the server has now.
pub(crate) fn current(run: &Run, survey: &Survey) -> Contract {
    Contract::of(
        server_name(survey),
        survey.eras(),
        &Redactor::new(&run.secrets, ""),
    )
}

/// Whether a list ended in a crash or an error, so that its items would seem to be removed.
pub(crate) fn listing_failed(run: &Run) -> bool {
    run.findings.any(|finding| {
        let is_about_a_list = ListKind::of_method(&finding.subject).is_some();
        let ends_it = matches!(finding.area(), "process" | "capability" | "pagination");
        is_about_a_list && ends_it && finding.severity == Severity::Error
    })
}

/// Reads a contract from its snapshot, or from bare JSON.
pub(crate) fn read(path: &Path) -> Result<Contract> {
    let contents = crate::files::read_text(path)?;
    let text = Snapshot::parse(&contents).map_or(contents, |snapshot| snapshot.text);
    Contract::parse(&text)
        .map_err(|why| Error::new(format!("{} is not a contract: {why}", path.display())))
}

/// Writes the server's contract if it has none, and gives the new file.
pub(crate) fn write_first(run: &Run, survey: &Survey) -> Result<Option<PathBuf>> {
    let store = store(run, survey)?;
    if find(run, &store)?.is_some() {
        return Ok(None);
    }
    let path = store.path(NAME);
    let created = snapshot::create(&path, &as_snapshot(run, &current(run, survey)).contents())?;
    Ok(created.then_some(path))
}

pub(crate) fn check(run: &Run, survey: &Survey) -> Result<()> {
    let store = store(run, survey)?;
    let Some(path) = find(run, &store)?.filter(|_| survey.main().is_some()) else {
        return Ok(());
    };
    if listing_failed(run) {
        run.skip(NAME, "the server did not list all that it offers");
        return Ok(());
    }
    let (mut accepted, now) = (read(&path)?, current(run, survey));
    let is_partial = run.settings.revision.is_some();
    if is_partial && !accepted.narrow_to(&now) {
        run.skip(
            NAME,
            "it was taken in other revisions than --revision names",
        );
        return Ok(());
    }
    let changes = changes(&accepted, &now);
    let count = counted(changes.len(), "change");
    let proposal = match (is_partial, changes.is_empty()) {
        (true, _) => None,
        (false, true) => store.confirm(&path).map(|()| None)?,
        (false, false) => Some(store.propose(&path, &as_snapshot(run, &now))?),
    };
    if proposal == Some(Proposal::Accepted) {
        run.checked(NAME, format!("{count} written to {}", path.display()));
        return Ok(());
    }
    run.checked(NAME, format!("{count} since {}", path.display()));
    let help = proposal.map_or(
        "if this is meant, accept it in a run without --revision",
        Proposal::help,
    );
    run.findings
        .extend(changes.into_iter().map(|change| finding(change).help(help)));
    Ok(())
}

fn store(run: &Run, survey: &Survey) -> Result<Store> {
    Store::new(
        &run.settings.snapshots,
        server_name(survey),
        run.settings.update,
    )
}

/// The contract under the server's name or, so that a new name is no way out of it, the one
/// that was taken with the same command.
fn find(run: &Run, store: &Store) -> Result<Option<PathBuf>> {
    let own = store.path(NAME);
    if own.exists() {
        return Ok(Some(own));
    }
    let mark = description(run);
    let mut paths = store.accepted()?.into_iter().map(|(path, _)| path);
    Ok(paths.find(|path| {
        let is_contract = path.to_string_lossy().ends_with(&format!("__{NAME}.snap"));
        is_contract
            && Snapshot::read(path)
                .is_ok_and(|found| found.is_some_and(|found| found.description == mark))
    }))
}

/// A hash, as a command may hold secrets.
fn description(run: &Run) -> String {
    let command = snapshot::digest(run.secrets.mask(&run.target.label()).as_bytes(), 4);
    format!("the contract of the server whose command or URL has the hash {command}")
}

fn as_snapshot(run: &Run, contract: &Contract) -> Snapshot {
    Snapshot {
        description: description(run),
        text: contract.text(),
        ..Snapshot::default()
    }
}

fn finding(change: Change) -> Finding {
    let rule = match change.impact {
        Impact::Breaking => &BREAKING,
        Impact::Behavioural => &BEHAVIOURAL,
        Impact::Additive => &ADDITIVE,
    };
    let diff = change.diff.unwrap_or_default();
    // A baseline that holds one rewording must not hide the next.
    let cause = snapshot::digest(format!("{}{diff}", change.sentence).as_bytes(), 8);
    rule.finding(change.sentence)
        .subject(change.subject)
        .cause(cause)
        .evidence(diff)
}
