//! Runs a suite: which scenarios, how many at once, and what is reported of each.

use std::time::Instant;

use futures_util::{StreamExt, stream};

use super::document::{Sandboxing, Scenario};
use super::expect::Failure;
use super::play::play;
use super::snapshots;
use super::stage::{Environment, Stage};
use super::step::Action;
use super::suite::Suite;
use crate::error::{Error, Result};
use crate::finding::{Finding, Severity};
use crate::outcome::ScenarioOutcome;
use crate::protocol::Surface;
use crate::run::{Permission, Run, Survey};
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::snapshot::{self, Store};
use crate::text::{clip, counted, shell_word};

const MAX_DETAIL: usize = 1500;

pub(crate) async fn run(run: &Run, survey: &Survey, suite: &Suite) -> Result<()> {
    if survey.main().is_none() {
        return Ok(());
    }
    let settings = &run.settings;
    let server = crate::contract::server_name(survey);
    let store = Store::new(&settings.snapshots, server, settings.update)?;
    let mut due = Vec::new();
    for scenario in selected(run, suite)? {
        match obstacle(run, survey, scenario) {
            Some(why) => run.skip(scenario.subject(), why),
            None => due.push((scenario, Environment::of(run, scenario)?)),
        }
    }
    // Scenarios that share one server would see each other's changes.
    let jobs = if run.target.is_stdio() {
        settings.jobs.max(1)
    } else {
        1
    };
    let each = due
        .iter()
        .map(|(scenario, environment)| run_one(run, survey, &store, scenario, environment));
    let numbered = each
        .enumerate()
        .map(async |(number, one)| (number, one.await));
    let mut results: Vec<_> = stream::iter(numbered)
        .buffer_unordered(jobs)
        .collect()
        .await;
    results.sort_by_key(|(number, _)| *number);
    let mut tally = Tally::default();
    for (_, result) in results {
        let (findings, one) = result?;
        run.findings.extend(findings);
        tally.add(&one);
    }
    if tally.ran > 0 {
        run.checked("scenarios", tally.to_string());
    }
    if settings.filter.is_none() && settings.shard.is_none_or(|shard| shard.is_first()) {
        run.findings.extend(snapshots::orphans(
            &store,
            &settings.root,
            &suite.scenarios,
        )?);
    }
    Ok(())
}

fn selected<'s>(run: &Run, suite: &'s Suite) -> Result<Vec<&'s Scenario>> {
    let mut scenarios: Vec<&Scenario> = suite.scenarios.iter().collect();
    if let Some(filter) = &run.settings.filter {
        let holds = |text: &str| text.to_lowercase().contains(&filter.to_lowercase());
        scenarios.retain(|scenario| holds(&scenario.name) || holds(&scenario.source.name()));
        if scenarios.is_empty() {
            return Err(Error::new(format!(
                "no scenario's name or file holds {filter:?}"
            )));
        }
    }
    scenarios.retain(|scenario| {
        run.settings
            .shard
            .is_none_or(|shard| shard.owns(&scenario.name))
    });
    Ok(scenarios)
}

/// Why the scenario cannot run against this server.
fn obstacle(run: &Run, survey: &Survey, scenario: &Scenario) -> Option<String> {
    let restarts = scenario
        .all_steps()
        .any(|step| matches!(step.action, Action::Restart));
    let mut eras = survey
        .eras()
        .filter(|surface| scenario.era.includes(surface.revision));
    let server = crate::contract::server_name(survey);
    let why = if let Some(other) = scenario
        .server
        .as_ref()
        .filter(|_| !scenario.is_for(server))
    {
        return Some(format!(
            "it is for the server {other:?}, and this is {server:?}"
        ));
    } else if let Some(surface) = eras.next() {
        if restarts && run.target.command().is_none() {
            "it restarts the server, which needs the server's command"
        } else if !scenario.env.is_empty() && !run.target.is_stdio() {
            "it sets the server's environment, which needs a stdio server"
        } else if scenario.sandbox == Sandboxing::Required
            && run.sandbox().is_none()
            && !is_allowed(run, surface, scenario)
        {
            "it needs a sandbox and there is none; --allow NAME runs its tools for real"
        } else {
            return None;
        }
    } else {
        "it is for an era that was not checked"
    };
    Some(why.to_owned())
}

/// Whether all that it sends are calls that the user allows outside a sandbox.
fn is_allowed(run: &Run, surface: &Surface, scenario: &Scenario) -> bool {
    scenario.all_steps().all(|step| match &step.action {
        Action::Request { method, params } if method == "tools/call" => {
            let tool = params["name"].as_str().and_then(|name| surface.tool(name));
            tool.is_some_and(|tool| run.permission(tool) == Permission::Any)
        }
        Action::Request { .. }
        | Action::Notify { .. }
        | Action::RawLine(_)
        | Action::RawBytes(_)
        | Action::Subscribe(_) => false,
        Action::List(_) | Action::Wait { .. } | Action::Parallel(_) | Action::Restart => true,
    })
}

/// Plays it in each era. The findings are those about the scenario itself.
async fn run_one(
    run: &Run,
    survey: &Survey,
    store: &Store,
    scenario: &Scenario,
    environment: &Environment,
) -> Result<(Vec<Finding>, Tally)> {
    run.progress(scenario.subject());
    let (started, secrets) = (Instant::now(), &environment.secrets);
    let (mut findings, mut taken, mut finished) = (Vec::new(), Vec::new(), true);
    for surface in survey
        .eras()
        .filter(|surface| scenario.era.includes(surface.revision))
    {
        let played = play(
            run,
            surface,
            scenario,
            Stage::new(run, scenario, environment)?,
        )
        .await;
        if played.lacks_sandbox {
            run.skip(
                scenario.subject(),
                "it needs the sandbox, in which the server does not start",
            );
            return Ok(Default::default());
        }
        let has_cause = played.findings.any(|finding| {
            finding.severity == Severity::Error && matches!(finding.area(), "process" | "start")
        });
        run.findings.extend(
            played
                .findings
                .take()
                .into_iter()
                // The run masks only its own secrets, and a scenario's `{{env.NAME}}` may add to them.
                .map(|finding| finding.masked(secrets)),
        );
        finished &= played.failure.is_none();
        let failure = played
            .failure
            .filter(|failure| !(failure.is_consequence && has_cause));
        findings.extend(
            failure.map(|failure| explain(scenario, &failure, secrets).revision(surface.revision)),
        );
        taken.extend(played.taken);
    }
    let (mismatches, accepted) = snapshots::settle(store, &run.settings.root, scenario, taken)?;
    findings.extend(mismatches);
    let passed = finished && findings.is_empty();
    run.scenario(ScenarioOutcome {
        name: scenario.name.clone(),
        file: scenario.source.name(),
        passed,
        milliseconds: started.elapsed().as_millis() as u64,
    });
    let again = |finding: Finding| {
        let [file, name] = [&scenario.source.name(), &scenario.name].map(|word| shell_word(word));
        let folder = Some(&run.settings.snapshots)
            .filter(|folder| **folder != Settings::default().snapshots);
        let folder =
            folder.map(|folder| format!("--snapshots {} ", shell_word(&folder.to_string_lossy())));
        let rest = folder.unwrap_or_default() + &run.command_line();
        finding.reproduce(format!(
            "mcp-check test --scenarios {file} --filter={name} {rest}"
        ))
    };
    Ok((
        findings.into_iter().map(again).collect(),
        Tally {
            ran: 1,
            passed: passed.into(),
            accepted,
        },
    ))
}

fn explain(scenario: &Scenario, failure: &Failure, secrets: &Secrets) -> Finding {
    let detail = |(label, text): &(&str, String)| {
        format!("{label:>8}: {}", clip(&secrets.mask(text), MAX_DETAIL))
    };
    let mut evidence: Vec<String> = failure.details.iter().map(detail).collect();
    if let Some((expected, actual)) = &failure.diff {
        evidence.push("- expected, + actual".to_owned());
        evidence.push(snapshot::diff(
            &secrets.mask(expected),
            &secrets.mask(actual),
        ));
    }
    let mut finding = scenario.finding(
        failure.rule,
        failure.line,
        &secrets.mask(&failure.message),
        &evidence.join("\n"),
    );
    finding.help = failure
        .help
        .as_ref()
        .map(|help| secrets.mask(help).into_owned());
    finding
}

#[derive(Default)]
struct Tally {
    ran: usize,
    passed: usize,
    accepted: usize,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.ran += other.ran;
        self.passed += other.passed;
        self.accepted += other.accepted;
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} passed", self.passed, self.ran)?;
        match self.accepted {
            0 => Ok(()),
            accepted => write!(f, "; {} written", counted(accepted, "snapshot")),
        }
    }
}
