//! A scenario, and how it is read from its file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::answers::{self, Answers};
use super::node::{Mistake, Node, Parsed};
use super::reader;
use super::step::{self, Action, Era, Redactions, Step};
use super::variables::Scope;
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::registry::Rule;
use crate::snapshot::slug;
use crate::text::{clip, visible};

const MAX_FILE_BYTES: usize = 32 << 20;
pub(super) const KEYS: [&str; 11] = [
    "name",
    "description",
    "server",
    "era",
    "sandbox",
    "env",
    "files",
    "answers",
    "redact",
    "steps",
    "$schema",
];

#[derive(Debug)]
pub(super) struct Scenario {
    pub(super) name: String,
    pub(super) source: Arc<Source>,
    pub(super) server: Option<String>,
    pub(super) era: Era,
    pub(super) sandbox: Sandboxing,
    pub(super) env: Vec<(String, String)>,
    pub(super) files: Vec<(PathBuf, Fixture)>,
    pub(super) answers: Answers,
    pub(super) redactions: Redactions,
    pub(super) steps: Vec<Step>,
    /// Each `{{env.NAME}}` that it uses, with a line that does.
    pub(super) environment: BTreeMap<String, usize>,
}

/// Whether a scenario's server runs in the sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sandboxing {
    #[default]
    Off,
    /// Where there is a sandbox.
    Auto,
    /// Where there is none, the scenario is skipped.
    Required,
}

#[derive(Debug)]
pub(super) enum Fixture {
    Text(String),
    CopyOf(PathBuf),
}

#[derive(Debug)]
pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

impl Source {
    pub(super) fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// The path as snapshots hold it: from the project's folder, and alike on every system.
    pub(super) fn name_under(&self, root: &Path) -> String {
        let [path, root] =
            [&self.path, &root.join(".")].map(|path| std::path::absolute(path).unwrap_or_default());
        let name = path
            .strip_prefix(root)
            .unwrap_or(&self.path)
            .display()
            .to_string();
        name.replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// The numbered line, as a compiler shows it.
    fn quote(&self, line: usize) -> String {
        let text = self.text.lines().nth(line.saturating_sub(1));
        format!("{line} | {}", visible(&clip(text.unwrap_or_default(), 200)))
    }

    pub(super) fn error(&self, Mistake { line, message }: Mistake) -> Error {
        let heading = visible(&format!("{}:{line}: {message}", self.name()));
        Error::new(format!("{heading}\n  {}", self.quote(line)))
    }
}

/// The scenarios of one file: one for each YAML document.
pub(super) fn parse(path: &Path, text: String) -> Result<Vec<Scenario>> {
    if text.len() > MAX_FILE_BYTES {
        return Err(Error::new(format!(
            "{} is larger than 32 MiB",
            path.display()
        )));
    }
    let source = Arc::new(Source {
        path: path.to_owned(),
        text,
    });
    let json = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("json"));
    let scenarios = reader::documents(&source.text, json).and_then(|documents| {
        if documents.is_empty() {
            return Err(Mistake {
                line: 1,
                message: "the file holds no scenario".to_owned(),
            });
        }
        documents
            .iter()
            .map(|node| Scenario::parse(node, &source))
            .collect()
    });
    scenarios.map_err(|mistake| {
        // The YAML reader's words for broken JSON would mislead.
        let broken = json
            .then(|| serde_json::from_str::<IgnoredAny>(&source.text).err())
            .flatten();
        source.error(broken.map_or(mistake, |error| Mistake {
            line: error.line(),
            message: format!("this is not JSON: {error}"),
        }))
    })
}

impl Scenario {
    fn parse(node: &Node, source: &Arc<Source>) -> Parsed<Self> {
        if !node.is_map() {
            return Err(node.mistake("a scenario has keys, of which it needs `steps`"));
        }
        node.only_keys("a scenario", &KEYS)?;
        let text = |key| {
            node.get(key)
                .map(|node| node.text().map(str::to_owned))
                .transpose()
        };
        let entries = |key| node.get(key).map_or(Ok(&[][..]), Node::entries);
        text("description")?;
        let stem = source
            .path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();

        let mut scope = Scope::default();
        let mut env = Vec::new();
        for entry in entries("env")? {
            if entry.key.is_empty() || entry.key.contains(['=', '\0']) {
                return Err(entry
                    .value
                    .mistake("this cannot name an environment variable"));
            }
            env.push((entry.key.clone(), scope.text(&entry.value)?));
        }
        let files = entries("files")?.iter();
        let files = files.map(|entry| fixture(&entry.key, &entry.value, &source.path, &scope));
        let files = files.collect::<Parsed<_>>()?;
        let answers = answers::parse(node.get("answers"), &scope)?;
        let steps = node
            .get("steps")
            .ok_or_else(|| node.mistake("a scenario needs `steps`"))?;
        let mut steps = step::parse_sequence(steps, &mut scope)?;
        number_snapshots(&mut steps)?;
        Ok(Self {
            name: text("name")?.unwrap_or_else(|| stem.into_owned()),
            source: Arc::clone(source),
            server: text("server")?,
            era: Era::parse(node.get("era"))?,
            sandbox: node
                .get("sandbox")
                .map_or(Ok(Sandboxing::Off), sandboxing)?,
            env,
            files,
            answers,
            redactions: Redactions::parse(node.get("redact"))?,
            steps,
            environment: scope.into_environment(),
        })
    }

    /// Every step, with those inside `parallel`.
    pub(super) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().flat_map(Step::with_inner)
    }

    /// Names compare as they do in the names of snapshots, so letter case is of no account.
    pub(super) fn is_for(&self, server: &str) -> bool {
        self.server
            .as_deref()
            .is_none_or(|own| slug(own) == slug(server))
    }

    pub(super) fn subject(&self) -> String {
        format!("scenario {}", self.name)
    }

    /// A finding at one of its lines, which heads the evidence.
    pub(super) fn finding(
        &self,
        rule: &Rule,
        line: usize,
        message: &str,
        evidence: &str,
    ) -> Finding {
        let (file, quote) = (self.source.name(), self.source.quote(line));
        // The line's text, as its number changes with every edit above it.
        let text = quote.split_once('|').unwrap_or_default().1.trim();
        rule.finding(message)
            .subject(self.subject())
            .cause(format!("{file}: {text}"))
            .evidence(format!("{quote}\n{evidence}").trim_end())
            .at(file, line)
    }

    /// What the step's snapshot is called among those of a server.
    pub(super) fn snapshot_name(&self, step: &Step) -> Option<String> {
        let own = &step.snapshot.as_ref()?.name;
        Some(format!("{}__{own}", slug(&self.name)))
    }
}

fn sandboxing(node: &Node) -> Parsed<Sandboxing> {
    match node.as_flag() {
        Some(true) => Ok(Sandboxing::Required),
        Some(false) => Ok(Sandboxing::Off),
        None if node.text()? == "auto" => Ok(Sandboxing::Auto),
        None => Err(node.mistake("sandbox takes true, false or auto")),
    }
}

fn fixture(name: &str, node: &Node, file: &Path, scope: &Scope) -> Parsed<(PathBuf, Fixture)> {
    let path = PathBuf::from(name);
    let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if path.file_name().is_none() || !path.components().all(stays_inside) {
        return Err(node.mistake(format!(
            "{name:?} is not a path inside the temporary folder"
        )));
    }
    if !node.is_map() {
        return Ok((path, Fixture::Text(scope.text(node)?)));
    }
    node.only_keys("a file", &["from"])?;
    let from = node
        .get("from")
        .ok_or_else(|| node.mistake("a file takes text or {from: PATH}"))?;
    let original = file.with_file_name("").join(from.text()?);
    if !original.is_file() {
        return Err(from.mistake(format!("there is no file {}", original.display())));
    }
    Ok((path, Fixture::CopyOf(original)))
}

/// Makes the names of snapshots unique: a second `list_notes` becomes `list_notes-2`.
fn number_snapshots(steps: &mut [Step]) -> Parsed<()> {
    let mut names = Vec::new();
    for step in steps {
        names.extend(step.snapshot.as_mut().map(|name| (step.line, name)));
        if let Action::Parallel(inner) = &mut step.action {
            names.extend(
                inner
                    .iter_mut()
                    .filter_map(|step| Some((step.line, step.snapshot.as_mut()?))),
            );
        }
    }
    names.sort_by_key(|(_, name)| !name.chosen);
    let mut taken = HashSet::new();
    let mut numbers: HashMap<String, usize> = HashMap::new();
    for (line, snapshot) in names {
        let base = snapshot.name.clone();
        while !taken.insert(snapshot.name.clone()) {
            if snapshot.chosen {
                let message = format!("an earlier step's snapshot is also called {base:?}");
                return Err(Mistake { line, message });
            }
            let number = numbers.entry(base.clone()).or_insert(1);
            *number += 1;
            snapshot.name = format!("{base}-{number}");
        }
    }
    Ok(())
}
