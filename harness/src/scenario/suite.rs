//! Finding and reading the user's scenario files, before any server starts.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::document::{self, Scenario};
use super::node::Mistake;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::settings::Settings;

pub(crate) const FOLDER: &str = "scenarios";
/// A folder of this name holds data for `files`, and no scenarios.
const FIXTURES: &str = "fixtures";
const MAX_MISTAKES_SHOWN: usize = 10;

/// Every scenario that was found, in the order of their files.
#[derive(Debug, Default)]
pub(crate) struct Suite {
    pub(super) scenarios: Vec<Scenario>,
}

pub(crate) fn load(settings: &Settings) -> Result<Suite> {
    let default = Some(settings.root.join(FOLDER)).filter(|folder| folder.is_dir());
    let Some(root) = settings.scenarios.clone().or(default) else {
        return Ok(Suite::default());
    };
    let mut paths = Vec::new();
    if root.is_dir() {
        find(&root, &mut paths, &mut HashSet::new())?;
    } else {
        paths.push(root);
    }
    Suite::read(paths.iter().map(|path| Ok((path.as_path(), files::read_text(path)?))))
}

/// `visited` ends loops of symbolic links.
fn find(folder: &Path, found: &mut Vec<PathBuf>, visited: &mut HashSet<PathBuf>) -> Result<()> {
    let doing = format!("cannot read {}", folder.display());
    if !visited.insert(folder.canonicalize().context(&doing)?) {
        return Ok(());
    }
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.context(&doing)?;
    paths.sort();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.starts_with('.') || name == FIXTURES {
            continue;
        }
        if path.is_dir() {
            find(&path, found, visited)?;
        } else if [".yaml", ".yml", ".json"].iter().any(|ending| name.ends_with(ending)) {
            found.push(path);
        }
    }
    Ok(())
}

impl Suite {
    /// From pairs of a path and its text. The error names a mistake of each broken file.
    pub(crate) fn read<'p>(files: impl IntoIterator<Item = Result<(&'p Path, String)>>) -> Result<Self> {
        let (mut scenarios, mut mistakes) = (Vec::new(), Vec::new());
        for file in files {
            match file.and_then(|(path, text)| document::parse(path, text)) {
                Ok(found) => scenarios.extend(found),
                Err(mistake) => mistakes.push(mistake.to_string()),
            }
        }
        if mistakes.len() > MAX_MISTAKES_SHOWN {
            let more = mistakes.split_off(MAX_MISTAKES_SHOWN).len();
            mistakes.push(format!("and {more} more"));
        }
        if !mistakes.is_empty() {
            return Err(Error::new(mistakes.join("\n")));
        }
        refuse_shared_snapshots(&scenarios)?;
        Ok(Self { scenarios })
    }

    /// Those of the repository's scenarios that need no other file, for the built-in server.
    pub(crate) fn demo() -> Result<Self> {
        macro_rules! embedded {
            ($($path:literal),*) => {
                [$(Ok((Path::new($path), include_str!(concat!("../../../", $path)).to_owned()))),*]
            };
        }
        Self::read(embedded!(
            "scenarios/confirmation.yaml",
            "scenarios/expectations.yaml",
            "scenarios/notifications.yaml",
            "scenarios/parallel.yaml"
        ))
    }

    /// The environment variables that scenarios use, whose values must not be shown.
    pub(crate) fn environment(&self) -> impl Iterator<Item = &str> {
        let scenarios = self.scenarios.iter();
        scenarios.flat_map(|scenario| scenario.environment.keys().map(String::as_str))
    }
}

fn refuse_shared_snapshots(scenarios: &[Scenario]) -> Result<()> {
    let mut owners: HashMap<String, Vec<&Scenario>> = HashMap::new();
    for scenario in scenarios {
        for step in scenario.all_steps() {
            let Some(name) = scenario.snapshot_name(step) else {
                continue;
            };
            let others = owners.entry(name).or_default();
            let server = scenario.server.as_deref();
            let meets = |other: &&&Scenario| server.zip(other.server.as_deref()).is_none_or(|(a, b)| a == b);
            if let Some(other) = others.iter().find(meets) {
                let (name, file) = (&other.name, other.source.name());
                let message = format!("{name:?} in {file} would share this snapshot; rename one scenario");
                return Err(scenario.source.error(Mistake { line: step.line, message }));
            }
            others.push(scenario);
        }
    }
    Ok(())
}
