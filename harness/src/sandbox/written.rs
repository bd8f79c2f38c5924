//! Snapshots of a throw-away layer, and what changed between two of them.

use std::collections::BTreeMap;
use std::fs::{self, Metadata, Permissions};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A server that makes more files than this is not followed further.
const MAX_ENTRIES: usize = 100_000;

/// The entries of a layer, by the paths that the server knows them by.
#[derive(Clone, Debug, Default)]
pub(crate) struct Written(BTreeMap<PathBuf, Stamp>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Stamp {
    Folder,
    /// Also the mark that an overlay leaves for a deleted file.
    File(u64, Option<SystemTime>, Permissions),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        if metadata.is_dir() {
            return Self::Folder;
        }
        Self::File(
            metadata.len(),
            metadata.modified().ok(),
            metadata.permissions(),
        )
    }

    fn outside(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::of)
    }
}

impl Written {
    /// Walks pairs of a folder as we reach it and the path at which the server sees it.
    pub(super) fn in_folders(folders: impl Iterator<Item = (PathBuf, PathBuf)>) -> Self {
        let mut stamps = BTreeMap::new();
        let mut unvisited: Vec<_> = folders.collect();
        while let Some((folder, seen_as)) = unvisited.pop() {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            for entry in entries.take(MAX_ENTRIES - stamps.len()) {
                let Ok(metadata) = entry.metadata() else {
                    continue;
                };
                let path = seen_as.join(entry.file_name());
                if metadata.is_dir() {
                    unvisited.push((entry.path(), path.clone()));
                }
                stamps.insert(path, Stamp::of(&metadata));
            }
        }
        Self(stamps)
    }

    /// The paths created, changed or deleted since `earlier`, in order.
    pub(crate) fn since(&self, earlier: &Self) -> Vec<PathBuf> {
        let changed = self.0.iter().filter(|&(path, stamp)| {
            match earlier.0.get(path) {
                Some(before) => before != stamp,
                // Opening a file for writing copies it and its folders into the layer, unchanged.
                None => Stamp::outside(path).as_ref() != Some(stamp),
            }
        });
        let deleted = earlier.0.keys().filter(|path| !self.0.contains_key(*path));
        let changed = changed.map(|(path, _)| path);
        let mut paths: Vec<_> = changed.chain(deleted).cloned().collect();
        paths.sort();
        paths
    }
}
