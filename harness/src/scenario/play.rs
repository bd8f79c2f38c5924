//! Plays one scenario in one era, on a server of its own.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;

use super::answers::Script;
use super::connection::Connection;
use super::document::{Sandboxing, Scenario};
use super::exchange::{lost, send, silence};
use super::expect::{Checked, Failure};
use super::selector::Answer;
use super::snapshots::Taken;
use super::stage::Stage;
use super::step::{Action, Step};
use crate::finding::Findings;
use crate::protocol::{ListKind, Surface};
use crate::run::{Launch, Run};
use crate::session::{Intent, Lost, Reply, Session};
use crate::text::did_you_mean;

const LAST_LOOK: Duration = Duration::from_secs(3);

/// What became of one playing.
#[derive(Default)]
pub(super) struct Played<'s> {
    /// Why it stopped early.
    pub(super) failure: Option<Box<Failure>>,
    /// The server does not start in the sandbox, which the scenario requires.
    pub(super) lacks_sandbox: bool,
    /// What the judge and the session found on the way.
    pub(super) findings: Findings,
    pub(super) taken: Vec<Taken<'s>>,
}

struct Player<'s, 'r> {
    run: &'r Run,
    surface: &'r Surface,
    scenario: &'s Scenario,
    stage: Stage<'s>,
    sandboxed: bool,
    scenario_script: Script,
    step_script: Script,
    played: Played<'s>,
}

pub(super) async fn play<'s>(
    run: &Run,
    surface: &Surface,
    scenario: &'s Scenario,
    stage: Stage<'s>,
) -> Played<'s> {
    let sandboxed = scenario.sandbox != Sandboxing::Off && run.sandbox().is_some();
    let (scenario_script, step_script) = (Script::default(), Script::default());
    scenario_script.load(&scenario.answers, &stage.variables);
    let mut player = Player {
        run,
        surface,
        scenario,
        stage,
        sandboxed,
        scenario_script,
        step_script,
        played: Played::default(),
    };
    let steps: Vec<&Step> = scenario
        .steps
        .iter()
        .filter(|step| step.era.includes(surface.revision))
        .collect();
    for life in steps.split(|step| matches!(step.action, Action::Restart)) {
        let line = life.first().map_or(1, |step| step.line);
        if let Err(failure) = player.live(life, line).await {
            player.played.failure = Some(failure);
            break;
        }
    }
    player.played
}

impl<'s> Player<'s, '_> {
    /// The steps between two restarts.
    async fn live(&mut self, steps: &[&'s Step], line: usize) -> Checked {
        let session = self.open().await.map_err(|why| lost(line, &why))?;
        let waits = self
            .scenario
            .all_steps()
            .filter_map(|step| match &step.action {
                Action::Wait { method, .. } => Some(method.as_str()),
                _ => None,
            });
        let mut connection = Connection::new(session, waits.collect::<HashSet<_>>());
        connection.tune_in(self.run.settings.timeout).await;
        let outcome = self.steps(steps, &mut connection).await;
        connection.close().await;
        outcome
    }

    async fn steps(&mut self, steps: &[&'s Step], connection: &mut Connection<'s>) -> Checked {
        let Some((last, earlier)) = steps.split_last() else {
            return Ok(());
        };
        for step in earlier {
            self.step(step, connection).await?;
        }
        if last.is_answered() {
            return self.step(last, connection).await;
        }
        // A last step that waits for nothing must not hide that it killed the server, nor leave the
        // blame to our fence. Silence proves nothing: the server may be busy, or amid a raw line.
        let session = connection.session.clone();
        session.excuse();
        self.step(last, connection).await?;
        let fence = session.envelope(session.fence_method(), Value::Null);
        session
            .send(fence, Intent::Improper)
            .within(LAST_LOOK)
            .await;
        session
            .ending()
            .map_or(Ok(()), |why| Err(lost(last.line, &why)))
    }

    async fn open(&mut self) -> Result<Session, Lost> {
        let fill = |(name, value): &(String, String)| {
            (name.clone(), self.stage.variables.fill_text(value))
        };
        let launch = Launch {
            sandboxed: self.sandboxed,
            env: self.scenario.env.iter().map(fill).collect(),
            client: self.step_script.client(&self.scenario_script),
            findings: Some(self.played.findings.clone()),
            fresh: true,
            // Python SDK 1 shows a print only without buffering, and SDK 2, which has both eras, only with it.
            unbuffered: !self.surface.revision.is_modern(),
            ..Launch::default()
        };
        let opened = self.run.open(launch.clone(), self.surface.revision).await;
        // A failure that was not reported is the sandbox's.
        if opened.is_ok() || !self.sandboxed || self.played.findings.any(|_| true) {
            return opened;
        }
        if self.scenario.sandbox == Sandboxing::Required {
            self.played.lacks_sandbox = true;
            return opened;
        }
        self.sandboxed = false;
        self.run
            .open(
                Launch {
                    sandboxed: false,
                    ..launch
                },
                self.surface.revision,
            )
            .await
    }

    async fn step(&mut self, step: &'s Step, connection: &mut Connection<'s>) -> Checked {
        connection.drain();
        let session = connection.session.clone();
        self.step_script.load(&step.answers, &self.stage.variables);
        let patience = step
            .expect
            .within
            .map_or(self.run.settings.timeout, |(limit, _)| limit);
        let limits = step.with_inner().filter_map(|step| step.expect.within);
        let longest = limits.map(|(limit, _)| limit).max();
        session.set_timeout(longest.filter(|limit| *limit > self.run.settings.timeout));
        let variables = &self.stage.variables;
        let replies = match &step.action {
            Action::RawLine(text) => {
                session.write_raw(format!("{}\n", variables.fill_text(text)).as_bytes());
                Vec::new()
            }
            Action::RawBytes(bytes) => {
                session.write_raw(bytes);
                Vec::new()
            }
            Action::Subscribe(uri) => {
                vec![(
                    step,
                    Ok(Some(
                        connection
                            .subscribe(&variables.fill_text(uri), patience)
                            .await,
                    )),
                )]
            }
            Action::Wait { method, params } => {
                let reply = match connection
                    .next(method, &variables.fill(params), patience)
                    .await
                {
                    Err(Lost::TimedOut) => Err(silence(step.line, method, patience, connection)),
                    other => Ok(Some(other.map_or_else(Reply::Lost, Reply::Result))),
                };
                vec![(step, reply)]
            }
            _ => {
                let steps = step
                    .with_inner()
                    .filter(|step| step.era.includes(self.surface.revision));
                let steps: Vec<&Step> = steps.collect();
                // Collected first, so that all are written before any is awaited.
                let sent: Vec<_> = steps
                    .iter()
                    .map(|step| send(step, connection, variables))
                    .collect();
                steps.into_iter().zip(join_all(sent).await).collect()
            }
        };
        for (step, reply) in replies {
            match reply? {
                Some(Reply::Result(result)) => self.judge(step, Answer::Result(result))?,
                Some(Reply::Error(error)) => self.judge(step, Answer::Error(error))?,
                Some(Reply::Lost(why)) => return Err(lost(step.line, &why)),
                None => {}
            }
        }
        Ok(())
    }

    fn judge(&mut self, step: &'s Step, answer: Answer) -> Checked {
        let checked = step.expect.check(&answer, step.line, &self.stage.variables);
        checked.map_err(|mut failure| {
            failure.help = self.misspelling(step).filter(|_| answer.failed());
            failure
        })?;
        for capture in &step.captures {
            self.stage
                .variables
                .set(&capture.name, capture.take(&answer)?);
        }
        if step.snapshot.is_some() {
            let failed = answer.failed();
            let text = self.stage.render(step, answer);
            self.played.taken.push(Taken {
                step,
                revision: self.surface.revision,
                text,
                failed,
            });
        }
        Ok(())
    }

    /// Help for a step that names a tool, prompt or resource which the server does not list.
    fn misspelling(&self, step: &Step) -> Option<String> {
        let Action::Request { method, params } = &step.action else {
            return None;
        };
        let kind = match method.as_str() {
            "tools/call" => ListKind::Tools,
            "prompts/get" => ListKind::Prompts,
            "resources/read" => ListKind::Resources,
            _ => return None,
        };
        let name = self.stage.variables.fill_text(params[kind.key()].as_str()?);
        let hint = did_you_mean(&name, self.surface.keys(kind));
        let is_listed = self.surface.keys(kind).any(|key| key == name);
        // Resources that fit a template are often not listed.
        let is_telling = !is_listed && (kind != ListKind::Resources || !hint.is_empty());
        is_telling.then(|| format!("the server lists no {} {name:?}{hint}", kind.noun()))
    }
}
