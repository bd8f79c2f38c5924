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
    Suite::read(&paths)
}

/// `visited` ends loops of symbolic links.
fn find(folder: &Path, found: &mut Vec<PathBuf>, visited: &mut HashSet<PathBuf>) -> Result<()> {
    let doing = format!("cannot read {}", folder.display());
    if !visited.insert(folder.canonicalize().context(&doing)?) {
        return Ok(());
    }
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.context(&doing)?;
    paths.sort();
    for path in paths {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if name.starts_with('.') || name == FIXTURES {
            continue;
        }
        if path.is_dir() {
            find(&path, found, visited)?;
        } else if [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.ends_with(ending))
        {
            found.push(path);
        }
    }
    Ok(())
}

impl Suite {
    /// The error names a mistake of each broken file.
    fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut scenarios, mut mistakes) = (Vec::new(), Vec::new());
        for path in paths {
            match files::read_text(path).and_then(|text| document::parse(path, text)) {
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

    pub(crate) fn is_empty(&self) -> bool {
        self.scenarios.is_empty()
    }
}

/// Puts those of the repository's scenarios that need no other file into the demo's project.
pub(crate) fn write_demo(project: &Path) -> Result<()> {
    let scenarios = [
        (
            "confirmation.yaml",
            include_str!("../../../scenarios/confirmation.yaml"),
        ),
        (
            "expectations.yaml",
            include_str!("../../../scenarios/expectations.yaml"),
        ),
        (
            "notifications.yaml",
            include_str!("../../../scenarios/notifications.yaml"),
        ),
        (
            "parallel.yaml",
            include_str!("../../../scenarios/parallel.yaml"),
        ),
    ];
    let mut scenarios = scenarios.into_iter();
    scenarios.try_for_each(|(name, text)| {
        files::write_atomically(&project.join(FOLDER).join(name), text)
    })
}

fn refuse_shared_snapshots(scenarios: &[Scenario]) -> Result<()> {
    let mut owners: HashMap<String, Vec<&Scenario>> = HashMap::new();
    for scenario in scenarios {
        for step in scenario.all_steps() {
            let Some(name) = scenario.snapshot_name(step) else {
                continue;
            };
            let others = owners.entry(name).or_default();
            let meets = |other: &&&Scenario| {
                other
                    .server
                    .as_ref()
                    .is_none_or(|server| scenario.is_for(server))
            };
            if let Some(other) = others.iter().find(meets) {
                let (name, file) = (&other.name, other.source.name());
                let message =
                    format!("{name:?} in {file} would share this snapshot; rename one scenario");
                return Err(scenario.source.error(Mistake {
                    line: step.line,
                    message,
                }));
            }
            others.push(scenario);
        }
    }
    Ok(())
}
