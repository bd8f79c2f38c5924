//! The server that the fuzzer works on: starting it, keeping calls in flight, and seeing what they do.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::folders::Folders;
use super::memory::{harvest, ids};
use super::oracles::{self, CANARY, Setting};
use super::record::{PATIENCE, SLOW};
use super::slots::weight;
use super::step::{Manner, Step};
use crate::finding::{Finding, Findings, Severity};
use crate::protocol::{self, Revision};
use crate::run::{Launch, Run};
use crate::session::{Intent, Lost, Pending, Reply, Session};

/// Stands for a call that outlasted our patience. It is never reported as it is.
pub(super) const STALL: &str = "stall";
/// Calls kept for replay.
const MAX_HISTORY: usize = 4096;
const MAX_HISTORY_WEIGHT: usize = 12 << 20;

/// A call in flight.
pub(super) struct Flight {
    pub(super) step: Rc<Step>,
    pending: Pending,
}

pub(super) struct Rig<'a> {
    pub(super) run: &'a Run,
    pub(super) folders: Folders,
    pub(super) setting: Setting,
    unbuffered: bool,
    session: Option<Session>,
    /// What the session's rules and our oracles found, until it is taken.
    sightings: Findings,
    /// The latest calls to this server, with their request ids.
    pub(super) history: VecDeque<(i64, Rc<Step>)>,
    history_weight: usize,
    /// Pairs of an id that an earlier server gave and the one that this server gave for it.
    renamed: Vec<(Value, Value)>,
    pub(super) calls: u64,
    pub(super) launches: u64,
    /// The time spent waiting for slow answers.
    pub(super) slow_time: Duration,
    /// When the server was ready, and how long that took.
    started: (Instant, Duration),
    /// What it logged while starting.
    start_log: String,
    pub(super) cannot_start: bool,
}

impl<'a> Rig<'a> {
    pub(super) fn new(run: &'a Run, revision: Revision, folders: Folders) -> Self {
        Self {
            run,
            folders,
            setting: Setting {
                revision,
                confined: run.sandbox().is_some(),
            },
            unbuffered: true,
            session: None,
            sightings: Findings::default(),
            history: VecDeque::new(),
            history_weight: 0,
            renamed: Vec::new(),
            calls: 0,
            launches: 0,
            slow_time: Duration::ZERO,
            started: (Instant::now(), Duration::ZERO),
            start_log: String::new(),
            cannot_start: false,
        }
    }

    /// Later servers speak this revision, and buffer their output as they would for a client.
    pub(super) fn switch_to(&mut self, revision: Revision) {
        (self.setting.revision, self.unbuffered) = (revision, false);
    }

    pub(super) fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    pub(super) fn is_alive(&self) -> bool {
        self.session().is_some_and(Session::is_alive)
    }

    /// Whether a restart would cost little beside the time that this server has run.
    pub(super) fn has_run_long(&self) -> bool {
        self.started.0.elapsed() > 10 * self.started.1
    }

    /// Gives what was found while the new server started.
    pub(super) async fn restart(&mut self) -> Vec<Finding> {
        self.kill().await;
        self.history.clear();
        self.history_weight = 0;
        self.renamed.clear();
        if self.cannot_start {
            return Vec::new();
        }
        self.sightings = Findings::default();
        let launch = Launch {
            unbuffered: self.unbuffered,
            findings: Some(self.sightings.clone()),
            fresh: self.launches > 0,
            env: vec![(CANARY.0.to_owned(), CANARY.1.to_owned())],
            ..Launch::sandboxed()
        };
        let began = Instant::now();
        self.session = self.run.open(launch, self.setting.revision).await.ok();
        self.launches += 1;
        self.started = (Instant::now(), began.elapsed());
        if let Some(session) = &self.session {
            self.folders.plant(session);
            self.settle().await;
            self.start_log = self.log();
        }
        self.cannot_start = !self.is_alive();
        self.sightings.take()
    }

    pub(super) async fn kill(&mut self) {
        if let Some(session) = self.session.take() {
            session.kill().await;
        }
    }

    /// Gives what was found as the server went.
    pub(super) async fn close(&mut self) -> Vec<Finding> {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
        self.sightings.take()
    }

    pub(super) fn log(&self) -> String {
        match self.session().and_then(Session::ending) {
            Some(Lost::Exited(exit)) => exit.log.clone(),
            _ => self.session().map(Session::log).unwrap_or_default(),
        }
    }

    pub(super) fn log_since_start(&self) -> String {
        let log = self.log();
        log.strip_prefix(&self.start_log).unwrap_or(&log).to_owned()
    }

    pub(super) fn take_sightings(&self) -> Vec<Finding> {
        self.sightings.take()
    }

    /// One round trip, after which what earlier calls wrote has been read. False if it stalls.
    pub(super) async fn settle(&self) -> bool {
        let Some(session) = self.session() else {
            return false;
        };
        send_fence(session).within(PATIENCE).await.is_some()
    }

    /// A dying Python server lingers until it is sent another line, and would be taken for a slow one.
    fn nudge(&self) {
        if let Some(session) = self.session().filter(|session| session.is_stdio()) {
            drop(send_fence(session));
        }
    }

    pub(super) fn send(&mut self, step: Rc<Step>) -> Option<Flight> {
        let (method, params) = step.request(&self.renamed);
        let pending = self.session.as_ref()?.start(method, params);
        if step.manner == Manner::Cancelled {
            pending.cancel();
        }
        self.history_weight += weight(&step.arguments);
        while (self.history.len() >= MAX_HISTORY || self.history_weight > MAX_HISTORY_WEIGHT)
            && let Some((_, oldest)) = self.history.pop_front()
        {
            self.history_weight -= weight(&oldest.arguments);
        }
        let id = pending.request()["id"].as_i64().unwrap_or_default();
        self.history.push_back((id, Rc::clone(&step)));
        self.calls += 1;
        Some(Flight { step, pending })
    }

    /// The answer, judged. If it is `patient` the session decides when to give up, and reports
    /// that. Otherwise a stall is sighted, and the caller should kill the server.
    pub(super) async fn receive(
        &mut self,
        Flight { step, mut pending }: Flight,
        patient: bool,
    ) -> Reply {
        if step.manner == Manner::Cancelled {
            return pending.try_reply().unwrap_or(Reply::Result(Value::Null));
        }
        let request = Arc::clone(pending.request());
        let (reply, waited) = match pending.try_reply() {
            Some(reply) => (reply, Duration::ZERO),
            None => {
                let began = Instant::now();
                let patience = step
                    .callee
                    .record
                    .borrow()
                    .patience()
                    .min(self.run.settings.timeout);
                let reply = match pending.within(SLOW.min(patience)).await {
                    Some(reply) => Some(reply),
                    None => {
                        self.nudge();
                        match patient {
                            true => Some(pending.completed().await),
                            false => pending.within(patience.saturating_sub(SLOW)).await,
                        }
                    }
                };
                let Some(reply) = reply else {
                    self.sightings
                        .add(Finding::new(STALL, Severity::Error, "").about(&request));
                    return Reply::Lost(Lost::TimedOut);
                };
                (reply, began.elapsed())
            }
        };
        if waited >= SLOW {
            self.slow_time += waited;
        }
        let reply = self.complete(&request, reply).await;
        if reply.is_lost() {
            if self.is_alive() {
                step.callee.record.borrow_mut().spent += waited;
            }
            return reply;
        }
        step.worked.set(oracles::worked(&reply));
        step.callee
            .record
            .borrow_mut()
            .answered(waited, step.worked.get());
        if let Some(finding) = oracles::judge(&step, &reply, self.setting) {
            self.sightings
                .add(finding.during(&request).revision(self.setting.revision));
        }
        if let (Some(old), Some(result)) = (step.yielded.get(), reply.result()) {
            let pairs = old
                .iter()
                .zip(ids(&harvest(result)))
                .map(|(old, new)| (old.value.clone(), new.value));
            for (old, new) in pairs {
                self.renamed.retain(|(earlier, _)| *earlier != old);
                self.renamed.extend((old != new).then_some((old, new)));
            }
        }
        reply
    }

    /// Goes on with a call that the server interrupted to ask for input.
    async fn complete(&self, request: &Value, reply: Reply) -> Reply {
        let interim = reply
            .result()
            .filter(|result| result["resultType"] == "input_required");
        let (Some(interim), Some(session)) = (interim, self.session()) else {
            return reply;
        };
        match session.retry_params(request, interim) {
            Some(params) => session.request(protocol::method(request), params).await,
            None => Reply::Lost(Lost::Other("the server asked for input".to_owned())),
        }
    }

    pub(super) async fn exchange(&mut self, step: Rc<Step>, patient: bool) -> Option<Reply> {
        let flight = self.send(step)?;
        Some(self.receive(flight, patient).await)
    }
}

fn send_fence(session: &Session) -> Pending {
    let request = session.envelope(session.fence_method(), Value::Null);
    session.send(request, Intent::Optional)
}
