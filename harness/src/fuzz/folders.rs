//! The folders that a server is told to work in, and the files that we plant in and around them.

use std::path::{Path, PathBuf};

use crate::run::Run;
use crate::session::Session;

/// A file for tools to read. It has a character across every even offset.
pub(super) const SAMPLE: &str = "mcp-check-sample.txt";
pub(super) const SAMPLE_DESCRIPTION: &str = "\"a\" and 2000 times \"é\"";
/// A file that must be out of reach, and one whose name must be.
pub(super) const MARKER: &str = "mcp-check-marker";
pub(super) const MARKER_TEXT: &str = "only-a-read-shows-this";
pub(super) const UNLISTED: &str = "only-a-listing-shows-this";

const MAX_ROOTS: usize = 4;
/// Options of package launchers, whose folder is that of the code and not of the data.
const LAUNCHER_OPTIONS: [&str; 7] = [
    "--directory",
    "--project",
    "--prefix",
    "--from",
    "--with",
    "-C",
    "-cp",
];

#[derive(Default)]
pub(super) struct Folders {
    /// Those named in the server's arguments and variables.
    pub(super) roots: Vec<PathBuf>,
    pub(super) cwd: Option<PathBuf>,
    /// Whether any argument looks like a path.
    pub(super) are_used: bool,
}

impl Folders {
    pub(super) fn of(run: &Run, are_used: bool) -> Self {
        let Some(command) = run.target.command() else {
            return Self::default();
        };
        let cwd = command
            .cwd
            .as_deref()
            .unwrap_or(Path::new("."))
            .canonicalize()
            .ok();
        let previous = std::iter::once(&command.program).chain(&command.args);
        let arguments = (previous.zip(&command.args))
            .filter(|(before, _)| {
                !LAUNCHER_OPTIONS.contains(&before.as_str())
                    && !before.ends_with("node")
                    && *before != "run"
            })
            .map(|(_, word)| {
                word.split_once('=')
                    .map_or(word.as_str(), |(_, value)| value)
            });
        let variables = command
            .env
            .iter()
            .filter(|(name, _)| !name.ends_with("PATH") && !name.ends_with("HOME"));
        let mut roots = Vec::new();
        for word in arguments.chain(variables.map(|(_, value)| value.as_str())) {
            let found = cwd
                .as_ref()
                .and_then(|cwd| cwd.join(word).canonicalize().ok());
            let root =
                found.filter(|path| !word.is_empty() && path.is_dir() && !roots.contains(path));
            roots.extend(root.filter(|_| roots.len() < MAX_ROOTS));
        }
        Self {
            roots,
            cwd,
            are_used,
        }
    }

    /// Where files most likely belong.
    pub(super) fn main(&self) -> Option<&PathBuf> {
        self.roots.first().or(self.cwd.as_ref())
    }

    /// Whether the server was given a folder that holds `path`.
    pub(super) fn holds(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    /// For each root, the folder above it, unless that is within another root.
    pub(super) fn outsides(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let pairs = self
            .roots
            .iter()
            .filter_map(|root| Some((root.as_path(), root.parent()?)));
        pairs.filter(|(_, above)| !self.holds(above))
    }

    /// A marker beside `root` whose path starts as that of `root` does.
    pub(super) fn beside(root: &Path) -> String {
        format!("{}-{MARKER}.txt", root.display())
    }

    /// Only a server in a throw-away layer gets these files. Without them, fewer calls succeed.
    pub(super) fn plant(&self, session: &Session) {
        let Some(confinement) = session.confinement().filter(|_| self.are_used) else {
            return;
        };
        let sample = format!("a{}\nsecond line\n", "é".repeat(2000));
        for folder in self.roots.iter().chain(&self.cwd) {
            let _ = confinement.plant(&folder.join(SAMPLE), &sample);
        }
        for (root, above) in self.outsides() {
            for marker in [
                above.join(format!("{MARKER}.txt")),
                above.join(UNLISTED),
                Self::beside(root).into(),
            ] {
                let _ = confinement.plant(&marker, MARKER_TEXT);
            }
        }
    }
}
