//! One server's snapshots in the user's folder, and what a run may write there.

use std::env;
use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::file::{self, ACCEPTED, Snapshot, pending_path};
use super::slug;
use crate::error::{Context, Error, Result};
use crate::files;

/// What to do with a snapshot that is new or changed. The choices are those of `INSTA_UPDATE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Update {
    Nothing,
    Pending,
    /// Accept new ones; changed ones are pending.
    Unseen,
    Accept,
}

impl Update {
    fn choose(update: bool) -> Result<Self> {
        let in_ci = match env::var("CI").as_deref() {
            Ok("" | "0" | "false") => false,
            Ok(_) => true,
            Err(_) => env::var_os("TF_BUILD").is_some(),
        };
        Ok(
            match env::var("INSTA_UPDATE").unwrap_or_default().as_str() {
                _ if update => Self::Accept,
                "" | "auto" if in_ci => Self::Nothing,
                "" | "auto" | "new" => Self::Pending,
                "always" | "1" | "force" => Self::Accept,
                "unseen" => Self::Unseen,
                "no" => Self::Nothing,
                other => {
                    return Err(Error::new(format!(
                        "INSTA_UPDATE is {other:?}; it takes auto, always, unseen, new, no or force"
                    )));
                }
            },
        )
    }
}

/// What became of a snapshot that differs from the accepted one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Proposal {
    Accepted,
    Pending,
    Unwritten,
}

impl Proposal {
    /// The next command to type.
    pub(crate) fn help(self) -> &'static str {
        match self {
            Self::Unwritten => "if this is right, run again with --update and commit the snapshots",
            _ => "if this is right, accept it with `mcp-check review`, or run again with --update",
        }
    }
}

/// Files are called `SERVER__NAME.snap`, so several servers can share a folder.
pub(crate) struct Store {
    folder: PathBuf,
    prefix: String,
    update: Update,
}

impl Store {
    pub(crate) fn new(folder: &Path, server: &str, update: bool) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            prefix: format!("{}__", slug(server)),
            update: Update::choose(update)?,
        })
    }

    /// `name` is made of slugs, so it cannot leave the folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{}{name}{ACCEPTED}", self.prefix))
    }

    /// Every accepted snapshot in the folder, of any server, with its name if it is this server's.
    pub(crate) fn accepted(&self) -> Result<Vec<(PathBuf, Option<String>)>> {
        let named = |path: PathBuf| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let name = stem.strip_prefix(&self.prefix).map(str::to_owned);
            (path, name)
        };
        Ok(file::files_ending(&self.folder, ACCEPTED)?
            .into_iter()
            .map(named)
            .collect())
    }

    /// A damaged file, as after a merge conflict, does not stop a run that is to replace it.
    pub(crate) fn read(&self, path: &Path) -> Result<Option<Snapshot>> {
        match Snapshot::read(path) {
            Err(_) if self.update == Update::Accept => Ok(None),
            other => other,
        }
    }

    /// Notes that the snapshot at `path` still holds, which makes a pending one stale.
    pub(crate) fn confirm(&self, path: &Path) -> Result<()> {
        note_reference(path);
        let pending = pending_path(path);
        match (self.update != Update::Nothing).then(|| fs::remove_file(&pending)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound && pending.exists() => {
                Err(error).context(format_args!("cannot remove {}", pending.display()))
            }
            _ => Ok(()),
        }
    }

    /// Offers a new text for the snapshot at `path`.
    pub(crate) fn propose(&self, path: &Path, snapshot: &Snapshot) -> Result<Proposal> {
        note_reference(path);
        if self.update == Update::Accept || (self.update == Update::Unseen && !path.exists()) {
            files::write_atomically(path, snapshot.contents())?;
            self.confirm(path)?;
            Ok(Proposal::Accepted)
        } else if self.update == Update::Nothing {
            Ok(Proposal::Unwritten)
        } else {
            files::write_atomically(&pending_path(path), snapshot.contents())?;
            Ok(Proposal::Pending)
        }
    }
}

/// `cargo insta test --unreferenced=delete` deletes each snapshot that is not listed in this file.
fn note_reference(path: &Path) {
    let list = env::var_os("INSTA_SNAPSHOT_REFERENCES_FILE");
    if let (Some(list), Ok(path)) = (list, std::path::absolute(path)) {
        let list = OpenOptions::new().append(true).create(true).open(list);
        let _ =
            list.and_then(|mut list| list.write_all(format!("{}\n", path.display()).as_bytes()));
    }
}

/// The accepted path of each snapshot that waits for review in `folder`.
pub(crate) fn awaiting_review(folder: &Path) -> Result<Vec<PathBuf>> {
    let pending = file::files_ending(folder, file::PENDING)?;
    Ok(pending.iter().map(|path| path.with_extension("")).collect())
}
