//! What one playing of a scenario starts with: a fresh folder, its files, variables and redactions.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::document::{Fixture, Scenario};
use super::node::Mistake;
use super::selector::Answer;
use super::step::Step;
use super::variables::{ENV, TMP, Variables};
use crate::error::{Context, Result};
use crate::run::Run;
use crate::secrets::Secrets;
use crate::snapshot::{self, Redactor};

/// The values of a scenario's `{{env.NAME}}`, and the run's secrets with them added.
pub(super) struct Environment {
    variables: Variables,
    pub(super) secrets: Secrets,
}

impl Environment {
    /// A variable that was passed to the server counts before our own.
    pub(super) fn of(run: &Run, scenario: &Scenario) -> Result<Self> {
        let (mut variables, mut secrets) = (Variables::default(), run.secrets.clone());
        for (name, &line) in &scenario.environment {
            let passed = run
                .target
                .command()
                .and_then(|command| command.env.get(name).cloned());
            let value = passed.or_else(|| std::env::var(name).ok()).ok_or_else(|| {
                let message = format!("the environment variable {name} is not set");
                scenario.source.error(Mistake { line, message })
            })?;
            secrets = secrets.with(name, &value);
            variables.set(format!("{ENV}{name}"), value.into());
        }
        Ok(Self { variables, secrets })
    }
}

pub(super) struct Stage<'s> {
    scenario: &'s Scenario,
    pub(super) variables: Variables,
    redactor: Redactor<'s>,
    _folder: TempDir,
}

impl<'s> Stage<'s> {
    pub(super) fn new(
        run: &Run,
        scenario: &'s Scenario,
        environment: &Environment,
    ) -> Result<Self> {
        let folder = TempDir::with_prefix_in("scenario-", run.scratch());
        let folder = folder.context("cannot make a temporary folder")?;
        let mut variables = environment.variables.clone();
        variables.set(TMP, folder.path().display().to_string().into());
        for (name, fixture) in &scenario.files {
            let path = folder.path().join(name);
            let written =
                fs::create_dir_all(path.with_file_name("")).and_then(|()| match fixture {
                    Fixture::Text(text) => fs::write(&path, variables.fill_text(text)),
                    Fixture::CopyOf(original) => fs::copy(original, &path).map(drop),
                });
            written.context(format_args!(
                "{}: cannot make the file {}",
                scenario.source.name(),
                name.display()
            ))?;
        }
        let mut redactor = Redactor::new(&environment.secrets, &scenario.source.text);
        redactor.hide_folder(folder.path(), "[tmp]");
        Ok(Self {
            scenario,
            variables,
            redactor,
            _folder: folder,
        })
    }

    /// The text of the step's snapshot.
    pub(super) fn render(&self, step: &Step, answer: Answer) -> String {
        let redactions = [&self.scenario.redactions, &step.redactions];
        let is_error = matches!(answer, Answer::Error(_));
        let (Answer::Result(mut body) | Answer::Error(mut body)) = answer;
        for path in redactions.iter().flat_map(|redactions| &redactions.paths) {
            path.redact(&mut body);
        }
        let patterns: Vec<_> = redactions
            .iter()
            .flat_map(|redactions| &redactions.patterns)
            .collect();
        let body = if is_error {
            json!({"error": body})
        } else {
            body
        };
        snapshot::render(&body, &self.redactor, &patterns)
    }
}
