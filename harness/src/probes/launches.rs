//! The further processes or connections, at most six, and the jobs that each is given.
//!
//! | Opens with | Where | Client | Jobs |
//! |---|---|---|---|
//! | an invented revision | sandbox | declares all | negotiation, calls |
//! | 2024-11-05 | sandbox | declares the basics | lists, brief calls |
//! | 2025-03-26 | another folder | declares the basics | lists, batches |
//! | 2025-06-18 | sandbox | declares nothing | lists, framing, malformed input, brief calls |
//! | a future revision in `_meta` | sandbox | declares all | statelessness, calls |
//! | 2026-07-28, if modern only or if lists are in doubt | another folder, if modern only | declares the basics | comparing lists |

use futures_util::future::{OptionFuture, join_all};
use serde_json::{Value, json};

use super::prober::{Answer, Prober};
use super::stateless::Comparison;
use super::versions::{INVENTED, NO_COUNTER_OFFER, Negotiations};
use super::{batches, calls, framing, malformed, prompts, stateless, tools, versions};
use crate::protocol::{Revision, Surface};
use crate::run::{Launch, Run, Survey};
use crate::session::{Client, Intent, Lost, Reply, death};

/// What the launches learn together.
struct Fleet<'a> {
    run: &'a Run,
    survey: &'a Survey,
    negotiations: Negotiations,
    comparison: Comparison,
}

pub(crate) async fn on_own_launches(run: &Run, survey: &Survey) {
    let fleet = Fleet {
        run,
        survey,
        negotiations: Negotiations::default(),
        comparison: Comparison::default(),
    };
    let legacy = survey.legacy.as_ref().map(|surface| fleet.legacy(surface));
    let modern = survey.modern.as_ref().map(|surface| fleet.modern(surface));
    tokio::join!(OptionFuture::from(legacy), OptionFuture::from(modern));
    if run.settings.revision.is_none() {
        let agreed = survey
            .legacy
            .as_ref()
            .map(|surface| surface.revision.as_str());
        fleet
            .negotiations
            .record(Revision::LATEST_LEGACY.as_str(), agreed);
        fleet.negotiations.conclude(run);
    }
    run.checked("protocol", coverage(survey));
}

fn coverage(survey: &Survey) -> String {
    let eras = [
        (&survey.legacy, "negotiation"),
        (&survey.modern, "statelessness"),
    ];
    let openings = eras
        .iter()
        .filter(|(surface, _)| surface.is_some())
        .map(|(_, part)| *part);
    let parts: Vec<_> = openings
        .chain(["messages", "errors", "declared features"])
        .collect();
    parts.join(", ")
}

fn sandboxed(capabilities: Value) -> Launch {
    Launch {
        client: Client::declaring(capabilities),
        ..Launch::sandboxed()
    }
}

fn with_every_capability() -> Launch {
    sandboxed(json!({
        "elicitation": {"form": {}, "url": {}},
        "sampling": {"tools": {}, "context": {}},
        "roots": {"listChanged": true},
    }))
}

impl<'a> Fleet<'a> {
    async fn open(
        &self,
        launch: Launch,
        revision: Revision,
        surface: &'a Surface,
    ) -> Option<Prober<'a>> {
        let session = self.run.open(launch.clone(), revision).await.ok()?;
        Some(Prober::new(self.run, surface, session, launch))
    }

    async fn legacy(&self, surface: &'a Surface) {
        let older = match self.run.settings.revision {
            Some(revision) => [None, Some(revision), Some(revision)],
            None => [
                Revision::V2024_11_05,
                Revision::V2025_03_26,
                Revision::V2025_06_18,
            ]
            .map(Some),
        };
        let jobs = older
            .into_iter()
            .zip([Job::Calls, Job::Elsewhere, Job::Wire]);
        let older =
            jobs.filter_map(|(revision, job)| Some(Box::pin(self.older(revision?, job, surface))));
        tokio::join!(Box::pin(self.legacy_calls(surface)), join_all(older));
    }

    async fn older(&self, asked: Revision, job: Job, surface: &'a Surface) -> Option<()> {
        let launch = match job {
            Job::Calls => Launch::sandboxed(),
            Job::Elsewhere => Launch::elsewhere(),
            Job::Wire => sandboxed(json!({})),
        };
        let session = match self.run.open(launch.clone(), asked).await {
            Ok(session) => {
                self.negotiations.record(
                    asked.as_str(),
                    session.greeting()["protocolVersion"].as_str(),
                );
                session
            }
            Err(Lost::Other(why)) if why.contains("refused revision") => {
                self.negotiations.record(asked.as_str(), None);
                self.run.open(launch.clone(), surface.revision).await.ok()?
            }
            Err(_) => return None,
        };
        // This client may be offered other things than the first one was.
        let surface = session.surface().await;
        let p = &mut Prober::new(self.run, &surface, session, launch);
        p.revive().await;
        if p.session.revision() == Revision::V2025_03_26
            && job == Job::Elsewhere
            && p.session.is_stdio()
        {
            batches::probe(p).await;
        }
        match job {
            Job::Elsewhere if self.run.settings.revision.is_none() && p.session.is_stdio() => {
                self.negotiations.ask_again(p).await
            }
            Job::Elsewhere => {}
            Job::Calls => {
                prompts::get_each(p).await;
                calls::call_briefly(p).await;
            }
            Job::Wire => {
                tools::probe(p).await;
                framing::probe(p).await;
                if p.session.is_stdio() {
                    malformed::probe(p).await;
                }
                calls::call_briefly(p).await;
            }
        }
        if p.session.confinement().is_some() {
            // Other launches show how it exits, which in Python takes a third of a start.
            p.session.kill().await;
        }
        p.session.close().await;
        Some(())
    }

    async fn legacy_calls(&self, surface: &'a Surface) -> Option<()> {
        let launch = with_every_capability();
        // The sandbox may be what keeps the server from starting, so silence is ours to explain.
        let session = self.run.connect(&launch, true).await.ok()?;
        let version = self
            .run
            .settings
            .revision
            .map_or(INVENTED, Revision::as_str);
        let reply = session.initialize(version).await;
        let offered = reply
            .result()
            .and_then(|result| result["protocolVersion"].as_str());
        if !reply.is_lost() {
            self.negotiations.record(version, offered);
        }
        let mut p = if offered == Some(surface.revision.as_str()) {
            let mut p = Prober::new(self.run, surface, session, launch);
            versions::finish_handshake(&mut p).await;
            p
        } else {
            session.close().await;
            let p = self.open(launch, surface.revision, surface).await?;
            if let Reply::Lost(why) = reply {
                let finding = NO_COUNTER_OFFER
                    .finding(format!("after a request for the revision {version}, {why}"));
                p.report(
                    finding
                        .subject("initialize")
                        .evidence(death::tail(&session.log())),
                );
            }
            p
        };
        tools::probe(&mut p).await;
        call_own_tools(&mut p).await;
        Some(())
    }

    async fn modern(&self, surface: &'a Surface) {
        let calls = Box::pin(self.modern_calls(surface));
        let second = Box::pin(self.modern_elsewhere(surface));
        if self.survey.legacy.is_none() {
            tokio::join!(calls, second);
        } else if calls.await.is_some() && self.comparison.needs_another() {
            second.await;
        }
    }

    async fn modern_calls(&self, surface: &'a Surface) -> Option<()> {
        let launch = with_every_capability();
        let session = self.run.connect(&launch, true).await.ok()?;
        session.assume(Revision::MODERN);
        let mut p = Prober::new(self.run, surface, session, launch.clone());
        let pending = p.session.send(
            stateless::from_the_future(&p, p.plain_method()),
            Intent::Improper,
        );
        let answer = Answer {
            request: pending.request().clone(),
            reply: pending.await,
        };
        if answer.reply.is_lost() {
            p.session.close().await;
            p = self.open(launch, Revision::MODERN, surface).await?;
        } else {
            stateless::probe_undiscovered(&mut p).await;
        }
        p.report(stateless::unsupported(&answer));
        self.negotiations.record_discovery(&p.session.greeting());
        p.session.set_client(Client::default());
        self.comparison.add(&mut p).await;
        p.session.set_client(p.client());
        tools::probe(&mut p).await;
        if self.survey.legacy.is_none() {
            framing::probe(&mut p).await;
        }
        call_own_tools(&mut p).await;
        Some(())
    }

    async fn modern_elsewhere(&self, surface: &'a Surface) -> Option<()> {
        // One launch from another folder is enough.
        let launch = if self.survey.legacy.is_some() {
            Launch::default()
        } else {
            Launch::elsewhere()
        };
        let p = &mut self.open(launch, Revision::MODERN, surface).await?;
        self.comparison.add(p).await;
        if self.survey.legacy.is_none() && self.run.settings.revision.is_none() {
            stateless::probe_modern_only(p).await;
        }
        p.session.close().await;
        Some(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Job {
    Calls,
    Elsewhere,
    Wire,
}

/// Lists first, since a client that declares more may be offered more tools. Closes the session.
async fn call_own_tools(first: &mut Prober<'_>) {
    let surface = first.session.surface().await;
    let p = &mut first.with_surface(&surface);
    p.revive().await;
    calls::probe(p).await;
    p.session.close().await;
}
