//! `mcp-check.toml`. Paths in it are relative to its folder.

pub(crate) mod env_file;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::files;
use crate::levels::{Level, Selector};
use crate::protocol::Revision;
use crate::sandbox;
use crate::settings::Settings;
use crate::text::did_you_mean;

pub(crate) const FILE_NAME: &str = "mcp-check.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Config {
    pub(crate) server: Server,
    #[serde(deserialize_with = "some_duration")]
    timeout: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    start_timeout: Option<Duration>,
    revision: Option<Revision>,
    pub(crate) allow: Vec<String>,
    skip: Vec<String>,
    sandbox: Option<sandbox::Mode>,
    scenarios: Option<PathBuf>,
    snapshots: Option<PathBuf>,
    jobs: Option<NonZero<usize>>,
    pub(crate) strict: bool,
    pub(crate) baseline: Option<PathBuf>,
    ignore: Vec<Selector>,
    rules: BTreeMap<Selector, Level>,
    tools: BTreeMap<String, Tool>,
    #[serde(skip)]
    pub(crate) root: PathBuf,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Server {
    #[serde(deserialize_with = "words")]
    pub(crate) command: Vec<String>,
    pub(crate) url: Option<String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) pass_env: Vec<String>,
    pub(crate) env_file: Option<PathBuf>,
    pub(crate) inherit_env: bool,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) bearer_env: Option<String>,
    pub(crate) ca_cert: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tool {
    examples: Vec<Map<String, Value>>,
    rules: BTreeMap<Selector, Level>,
}

impl Config {
    /// The named file, else the one in the current folder if there is one.
    pub(crate) fn load(named: Option<&Path>) -> Result<Self> {
        let path = named.unwrap_or(Path::new(FILE_NAME));
        if named.is_none() && !path.exists() {
            return Ok(Self::default());
        }
        let text = files::read_text(path)?;
        let mut config: Self =
            toml::from_str(&text).map_err(|error| explain(path, &text, &error))?;
        config.root = path.parent().unwrap_or(Path::new("")).to_owned();
        let Self {
            server,
            scenarios,
            snapshots,
            baseline,
            root,
            ..
        } = &mut config;
        for path in [
            &mut server.cwd,
            &mut server.env_file,
            &mut server.ca_cert,
            scenarios,
            snapshots,
            baseline,
        ]
        .into_iter()
        .flatten()
        {
            *path = root.join(&*path);
        }
        if !server.command.is_empty() && !matches!(root.to_str(), Some("" | ".")) {
            server.cwd.get_or_insert_with(|| root.clone());
        }
        Ok(config)
    }

    pub(crate) fn settings(&self) -> Settings {
        let defaults = Settings::default();
        let mut settings = Settings {
            timeout: self.timeout.unwrap_or(defaults.timeout),
            start_timeout: self.start_timeout.unwrap_or(defaults.start_timeout),
            revision: self.revision,
            allow: self.allow.clone(),
            skip: self.skip.clone(),
            sandbox: self.sandbox.unwrap_or_default(),
            scenarios: self.scenarios.clone(),
            snapshots: self
                .snapshots
                .clone()
                .unwrap_or_else(|| self.root.join(&defaults.snapshots)),
            root: self.root.clone(),
            jobs: self.jobs.map_or(defaults.jobs, NonZero::get),
            ..defaults
        };
        self.ignore
            .iter()
            .for_each(|selector| settings.levels.set(None, selector.clone(), Level::Off));
        self.rules
            .iter()
            .for_each(|(selector, level)| settings.levels.set(None, selector.clone(), *level));
        for (name, tool) in &self.tools {
            tool.rules.iter().for_each(|(selector, level)| {
                settings.levels.set(Some(name), selector.clone(), *level)
            });
            if !tool.examples.is_empty() {
                settings.examples.insert(
                    name.clone(),
                    tool.examples.iter().cloned().map(Value::Object).collect(),
                );
            }
        }
        settings
    }
}

/// The line is not quoted, since it may hold a secret.
fn explain(path: &Path, text: &str, error: &toml::de::Error) -> Error {
    let line = error.span().map_or(1, |span| {
        text.bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count()
            + 1
    });
    let message = error.message().trim_end();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let hint = quoted
        .next()
        .filter(|_| message.starts_with("unknown"))
        .map(|typed| did_you_mean(typed, quoted))
        .unwrap_or_default();
    Error::new(format!("{}:{line}: {message}{hint}", path.display()))
}

/// `10s`, `500ms`, `2m`, or a number of seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text).ok());
    let usable = parsed.filter(|time| !time.is_zero() && time.as_secs() <= 7 * 24 * 3600);
    usable.ok_or_else(|| {
        format!("expected a time such as 10s, 500ms or 2m, of a week at most, found {text:?}")
    })
}

fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    duration(
        &value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned),
    )
    .map(Some)
    .map_err(serde::de::Error::custom)
}

fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(line) => shell_words::split(&line).map_err(serde::de::Error::custom),
        list => serde_json::from_value(list)
            .map_err(|_| serde::de::Error::custom("expected a command line, or a list of strings")),
    }
}
