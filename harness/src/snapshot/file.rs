//! insta's `.snap` format: `---`, a YAML header, `---`, the text.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::yaml::word;
use crate::error::{Context, Error, Result};
use crate::files;

pub(super) const ACCEPTED: &str = ".snap";
pub(super) const PENDING: &str = ".snap.new";

/// Only the text is compared. The header has just the keys that `cargo insta accept` keeps.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Snapshot {
    /// The scenario's file.
    pub(crate) source: String,
    pub(crate) description: String,
    /// The request.
    pub(crate) expression: String,
    #[serde(skip)]
    pub(crate) text: String,
}

impl Snapshot {
    /// `None` if there is no such file.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let snapshot = Self::parse(&files::read_text(path)?).ok_or_else(|| {
            Error::new(format!(
                "{} is not a snapshot: it must start with a YAML header between two lines of ---",
                path.display()
            ))
        });
        snapshot.map(Some)
    }

    pub(crate) fn parse(contents: &str) -> Option<Self> {
        let mut lines = contents.lines();
        lines.next().filter(|first| first.trim_end() == "---")?;
        let lines: Vec<&str> = lines.collect();
        let end = lines.iter().position(|line| line.trim_end() == "---")?;
        let header: Option<Self> = serde_saphyr::from_str(&lines[..end].join("\n")).ok()?;
        Some(Self {
            text: lines[end + 1..].join("\n"),
            ..header.unwrap_or_default()
        })
    }

    /// As in insta, white space at the end does not count.
    pub(crate) fn has_text(&self, text: &str) -> bool {
        self.text.trim_end() == text.trim_end()
    }

    pub(crate) fn contents(&self) -> String {
        let header = [
            ("source", &self.source),
            ("description", &self.description),
            ("expression", &self.expression),
        ];
        let header = header.into_iter().filter(|(_, value)| !value.is_empty());
        let header: String = header
            .map(|(key, value)| format!("{key}: {}\n", word(value)))
            .collect();
        format!("---\n{header}---\n{}\n", self.text.trim_end())
    }
}

pub(crate) fn pending_path(accepted: &Path) -> PathBuf {
    accepted.with_extension(&PENDING[1..])
}

/// The files directly in `folder` whose names end so, sorted. A missing folder has none.
pub(super) fn files_ending(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        paths.context(format_args!("cannot read {}", folder.display()))?;
    paths.retain(|path| path.to_string_lossy().ends_with(ending) && path.is_file());
    paths.sort();
    Ok(paths)
}

/// Writes a whole new file, and its folder. False if the name is taken: nothing is overwritten.
pub(crate) fn create(path: &Path, contents: &str) -> Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    let created = fs::create_dir_all(folder).and_then(|()| {
        let mut draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        draft.write_all(contents.as_bytes())?;
        match draft.persist_noclobber(path) {
            Ok(_) => Ok(true),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(other) => Err(other.error),
        }
    });
    created.context(format_args!("cannot write {}", path.display()))
}
