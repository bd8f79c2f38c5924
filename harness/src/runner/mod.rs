//! The order of a check: find the eras, run the drivers side by side, and write up the result.

mod consequences;
mod eras;
mod many;
mod write_up;

use futures_util::future::join_all;

use crate::error::Result;
use crate::lint;
use crate::outcome::ServerReport;
use crate::protocol::{ListKind, Surface};
use crate::run::{Events, Launch, Run, Survey};
use crate::session::{Lost, Session, death};
use crate::settings::Settings;
use crate::target::Target;
use crate::text::{clip, counted};
use crate::{contract, scenario};
use crate::{fuzz, http, probes};

pub(crate) use many::{check_many, compare};
pub(crate) use write_up::finished_findings;

/// Runs `job`, such as [`everything`], on one server. What keeps it from running is the report's `failure`.
pub(crate) async fn check(
    target: Target,
    settings: Settings,
    events: Events,
    job: impl AsyncFnOnce(&Run) -> Result<Survey>,
) -> ServerReport {
    let secrets = target.secrets(&settings.variables);
    match Run::new(target.clone(), settings, events) {
        Ok(run) => {
            let survey = job(&run)
                .await
                .inspect_err(|error| run.give_up(error.to_string()))
                .unwrap_or_default();
            finish(&run, &survey).await
        }
        Err(error) => ServerReport {
            failure: Some(error.to_string()),
            ..write_up::unnamed(&target, &secrets)
        },
    }
}

/// Stops what is still running, and writes the report.
pub(crate) async fn finish(run: &Run, survey: &Survey) -> ServerReport {
    http::stop(run).await;
    write_up::report(run, survey)
}

/// The bare command.
pub(crate) async fn everything(run: &Run) -> Result<Survey> {
    if run.settings.shard.is_some_and(|shard| !shard.is_first()) {
        return scenarios(run).await;
    }
    let suite = run
        .settings
        .in_project
        .then(|| scenario::load(&run.settings))
        .transpose()?;
    let (survey, sessions) = open(run).await;
    if survey.main().is_some() {
        survey
            .eras()
            .for_each(|surface| lint::surface(surface, &run.findings));
        run.progress("probing");
        let on_sessions = survey
            .eras()
            .zip(sessions)
            .map(|(surface, session)| probe_era(run, surface, session));
        tokio::join!(
            join_all(on_sessions),
            with_sandbox_or_without(run, async || {
                tokio::join!(
                    fuzz::boundary_pass(run, &survey),
                    probes::on_own_launches(run, &survey)
                );
            })
        );
    }
    http::probe(run, &survey).await;
    // Scenarios come last: they change real state, which would look to the probes like a server that contradicts itself.
    if let Some(suite) = suite.filter(|_| survey.main().is_some()) {
        contract::check(run, &survey)?;
        scenario::run(run, &survey, &suite).await?;
    }
    Ok(survey)
}

/// `mcp-check test`.
pub(crate) async fn scenarios(run: &Run) -> Result<Survey> {
    let suite = scenario::load(&run.settings)?;
    let survey = survey(run).await;
    if survey.main().is_some() {
        if run.settings.shard.is_none_or(|shard| shard.is_first()) && run.settings.filter.is_none()
        {
            contract::check(run, &survey)?;
        }
        scenario::run(run, &survey, &suite).await?;
        if suite.is_empty() && !run.has_checked("contract") && run.settings.shard.is_none() {
            run.give_up(
                "there are no scenarios to run; `mcp-check init -- COMMAND` writes the first ones",
            );
        }
    }
    Ok(survey)
}

/// What the server offers in each era. If it has none, a finding or `run.failure()` says why.
pub(crate) async fn survey(run: &Run) -> Survey {
    let (survey, sessions) = open(run).await;
    join_all(sessions.iter().flatten().map(Session::close)).await;
    survey
}

/// Like [`survey`], with the open session of the newest era.
pub(crate) async fn connect(run: &Run) -> Option<(Session, Surface)> {
    let (survey, sessions) = open(run).await;
    let mut sessions = sessions.into_iter();
    let newest = sessions.next()?.filter(Session::is_alive);
    for session in sessions.flatten() {
        session.close().await;
    }
    let surface = survey.modern.or(survey.legacy)?;
    let session = match newest {
        Some(session) => session,
        None => run.open(Launch::default(), surface.revision).await.ok()?,
    };
    Some((session, surface))
}

/// Runs drivers that make generated calls. If the server does not start in the sandbox, runs them again under the rule for no sandbox.
pub(crate) async fn with_sandbox_or_without(run: &Run, drivers: impl AsyncFn()) {
    drivers().await;
    if let Some(why) = run.drop_failed_sandbox() {
        let last_words = match &why {
            Lost::Exited(exit) => death::last_words(&exit.log),
            _ => String::new(),
        };
        run.skip(
            "sandbox",
            format!(
                "it does not start inside: {why}{}",
                if last_words.is_empty() {
                    last_words
                } else {
                    format!(" ({})", clip(&last_words, 160))
                }
            ),
        );
        drivers().await;
    }
}

async fn open(run: &Run) -> (Survey, Vec<Option<Session>>) {
    run.progress("starting");
    let (survey, sessions) = eras::open(run).await;
    if let Some(surface) = survey.main() {
        for tool in &surface.tools {
            run.track_tool(
                tool["name"].as_str().unwrap_or_default(),
                lint::tokens(tool),
            );
        }
        let counts = ListKind::ALL.map(|kind| (surface.items(kind).len(), kind.noun()));
        let offered: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(*count, noun))
            .collect();
        run.checked(
            "lists",
            if offered.is_empty() {
                "nothing is offered".to_owned()
            } else {
                offered.join(", ")
            },
        );
    }
    (survey, sessions)
}

async fn probe_era(run: &Run, surface: &Surface, session: Option<Session>) {
    let session = match session {
        Some(session) if session.is_alive() => Ok(session),
        ended => {
            join_all(ended.iter().map(Session::close)).await;
            run.open(Launch::default(), surface.revision).await
        }
    };
    if let Ok(session) = session {
        probes::on_session(run, &session, surface).await;
        session.close().await;
    }
}
