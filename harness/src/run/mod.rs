//! All that the drivers share while one server is checked.

mod events;
mod launch;
mod ledger;
mod safety;
mod survey;

use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio::sync::Semaphore;

pub(crate) use events::{Direction, Event, Events};
pub(crate) use launch::Launch;
pub(crate) use safety::Permission;
pub(crate) use survey::Survey;

use crate::error::{Context, Result};
use crate::finding::{Finding, Findings};
use crate::judge::Catalog;
use crate::language::Language;
use crate::lock;
use crate::sandbox::Sandbox;
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::target::Target;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Run(Arc<Parts>);

pub(crate) struct Parts {
    pub(crate) target: Target,
    pub(crate) settings: Settings,
    pub(crate) findings: Findings,
    pub(crate) secrets: Secrets,
    pub(crate) catalog: Catalog,
    pub(crate) http: crate::http::Shared,
    language: Language,
    events: Events,
    started: std::time::Instant,
    scratch: TempDir,
    ledger: Mutex<ledger::Ledger>,
    confining: Mutex<safety::Confining>,
    /// One permit for each process that may run at once.
    gate: Mutex<Arc<Semaphore>>,
}

impl Deref for Run {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Run {
    /// For calls that are the user's own words, set `settings.sandbox` to what the user asked for, else off.
    pub(crate) fn new(target: Target, settings: Settings, events: Events) -> Result<Self> {
        let sandbox = if target.is_stdio() {
            Sandbox::choose(settings.sandbox)?
        } else {
            None
        };
        Ok(Self(Arc::new(Parts {
            secrets: target.secrets(&settings.variables),
            language: target.command().map(Language::of).unwrap_or_default(),
            findings: Findings::default(),
            catalog: Catalog::default(),
            http: Default::default(),
            scratch: TempDir::with_prefix("mcp-check-").context("cannot make a scratch folder")?,
            started: std::time::Instant::now(),
            ledger: Mutex::default(),
            confining: Mutex::new(safety::Confining::new(sandbox)),
            gate: Mutex::new(Arc::new(Semaphore::new(Semaphore::MAX_PERMITS))),
            events,
            target,
            settings,
        })))
    }

    pub(crate) fn report(&self, finding: Finding) {
        self.findings.add(finding);
    }

    /// A folder of ours that is really writable in every sandbox, and is deleted after the run.
    pub(crate) fn scratch(&self) -> &Path {
        self.0.scratch.path()
    }

    pub(crate) fn language(&self) -> Language {
        self.0.language
    }

    /// From now on a launch waits until the session before it is closed.
    pub(crate) fn run_one_at_a_time(&self) {
        *lock(&self.gate) = Arc::new(Semaphore::new(1));
    }

    /// The end of an mcp-check command that names this server: its options, then `-- COMMAND` or the URL.
    pub(crate) fn command_line(&self) -> String {
        let mut words: Vec<String> = Vec::new();
        if let Target::Url(endpoint) = &self.target {
            for (name, value) in &endpoint.headers {
                words.extend(["--header".to_owned(), format!("{name}: {value}")]);
            }
            words.extend(
                endpoint
                    .ca_cert
                    .iter()
                    .flat_map(|path| ["--ca-cert".to_owned(), path.display().to_string()]),
            );
            words.extend(
                endpoint
                    .command
                    .iter()
                    .map(|_| "--url".to_owned())
                    .chain([endpoint.url.to_string()]),
            );
        }
        if let Some(command) = self.target.command() {
            for (name, value) in &command.env {
                let is_secret = self.secrets.mask(value) != *value;
                words.extend([
                    "-e".to_owned(),
                    if is_secret {
                        name.clone()
                    } else {
                        format!("{name}={value}")
                    },
                ]);
            }
            words.extend(command.inherit_env.then(|| "--inherit-env".to_owned()));
            words.extend(
                command
                    .cwd
                    .iter()
                    .flat_map(|cwd| ["--cwd".to_owned(), cwd.display().to_string()]),
            );
            words.extend(["--"].into_iter().chain(command.words()).map(str::to_owned));
        }
        words
            .iter()
            .map(|word| crate::text::shell_word(&self.secrets.mask(word)))
            .collect::<Vec<_>>()
            .join(" ")
    }
}
