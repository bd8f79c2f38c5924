//! The state of one session: who waits for which answer, and how it ended.

mod intake;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::stdout::{Moment, Watcher};
use super::{Client, Exit, Intent, Lost, Reply, death};
use crate::finding::{Finding, Findings};
use crate::judge::Judge;
use crate::protocol::{self, Id, Revision};
use crate::run::{Direction, Run};
use crate::transport::Wire;

/// Probes use small ids of their own.
const FIRST_ID: i64 = 1000;

#[derive(Clone)]
pub(crate) struct Inbox(Arc<Shared>);

struct Shared {
    run: Run,
    findings: Findings,
    /// Which launch of the run this is.
    number: u64,
    /// The launcher explains a death before the first answer.
    quiet_start: bool,
    wire: OnceLock<Weak<dyn Wire>>,
    state: Mutex<State>,
}

type Feed = (fn(&Value) -> bool, mpsc::Sender<Value>);

pub(super) struct State {
    pub(super) judge: Judge,
    pub(super) stdout: Watcher,
    pub(super) client: Client,
    pub(super) revision: Revision,
    pub(super) greeting: Arc<Value>,
    pub(super) next_id: i64,
    pub(super) waiting: HashMap<Id, Waiter>,
    pub(super) feeds: Vec<Feed>,
    pub(super) blame: Option<Finding>,
    /// When the latest answer came, and when its request was sent.
    pub(super) last_answer: Option<(Instant, Instant)>,
    pub(super) last_sent: Option<Arc<Value>>,
    /// A call was cancelled or given up on, and may still be running.
    pub(super) left_running: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) excused: bool,
    pub(super) closing: bool,
    pub(super) ending: Option<Lost>,
    /// Messages and stray lines since the latest answer.
    pub(super) unasked: usize,
    /// The requests among those.
    questions: usize,
    /// When the latest wrecked answer came, until the requests before it are given up.
    wreck: Option<Instant>,
}

pub(super) struct Waiter {
    pub(super) request: Arc<Value>,
    pub(super) intent: Intent,
    pub(super) sent: Instant,
    pub(super) postponed: Duration,
    pub(super) cancelled: bool,
    pub(super) reply: oneshot::Sender<Reply>,
}

impl State {
    /// The requests that the server still owes an answer, the oldest first.
    pub(super) fn in_flight(&self) -> Vec<&Waiter> {
        let owed = |waiter: &&Waiter| {
            !waiter.cancelled && protocol::method(&waiter.request) != "subscriptions/listen"
        };
        let mut waiters: Vec<_> = self.waiting.values().filter(owed).collect();
        waiters.sort_by_key(|waiter| (waiter.intent != Intent::Proper, waiter.sent));
        waiters
    }

    pub(super) fn release(&mut self, id: &Id) {
        if let Some(waiter) = self.waiting.get_mut(id) {
            waiter.cancelled = true;
            self.left_running |= protocol::method(&waiter.request) == "tools/call";
        }
    }

    pub(super) fn moment(&self) -> Moment {
        let in_flight = self.in_flight();
        match in_flight.split_first() {
            _ if self.closing
                && in_flight
                    .iter()
                    .all(|waiter| waiter.intent != Intent::Proper) =>
            {
                Moment::Exit
            }
            _ if self.last_answer.is_none() => Moment::Start,
            Some((oldest, others)) => {
                let subject = protocol::subject(&oldest.request);
                let mut rivals = others.iter().filter(|other| other.intent == Intent::Proper);
                let alone = rivals.all(|other| protocol::subject(&other.request) == subject);
                Moment::During {
                    request: Arc::clone(&oldest.request),
                    alone,
                }
            }
            None => Moment::After(self.last_sent.clone()),
        }
    }

    /// Nothing more will be answered.
    pub(super) fn end(&mut self, why: Lost) {
        let why = self.ending.get_or_insert(why);
        for (_, waiter) in self.waiting.drain() {
            let _ = waiter.reply.send(Reply::Lost(why.clone()));
        }
        self.feeds.clear();
        self.stdout.flush();
    }
}

impl Inbox {
    pub(crate) fn new(run: &Run, findings: Findings, client: Client, quiet_start: bool) -> Self {
        let state = State {
            judge: Judge::new(
                findings.clone(),
                run.catalog.clone(),
                run.secrets.clone(),
                run.target.is_stdio(),
            ),
            stdout: Watcher::new(findings.clone(), run.language(), run.target.is_stdio()),
            client,
            revision: Revision::LATEST_LEGACY,
            greeting: Arc::default(),
            next_id: FIRST_ID,
            waiting: HashMap::new(),
            feeds: Vec::new(),
            blame: None,
            last_answer: None,
            last_sent: None,
            left_running: false,
            timeout: None,
            excused: false,
            closing: false,
            ending: None,
            unasked: 0,
            questions: 0,
            wreck: None,
        };
        let number = run.count_launch();
        Self(Arc::new(Shared {
            run: run.clone(),
            findings,
            number,
            quiet_start,
            wire: OnceLock::new(),
            state: state.into(),
        }))
    }

    pub(super) fn reply_through(&self, wire: &Arc<dyn Wire>) {
        let _ = self.0.wire.set(Arc::downgrade(wire));
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        crate::lock(&self.0.state)
    }

    pub(super) fn run(&self) -> &Run {
        &self.0.run
    }

    pub(super) fn is_quiet_start(&self) -> bool {
        self.0.quiet_start
    }

    pub(crate) fn findings(&self) -> &Findings {
        &self.0.findings
    }

    pub(super) fn sent(&self, state: &mut State, message: &Arc<Value>, intent: Intent) {
        self.run()
            .show_wire(self.0.number, Direction::Sent, || message.to_string());
        state.judge.sent(message, intent);
        state.last_sent = Some(Arc::clone(message));
    }

    pub(super) fn sent_raw(&self, bytes: &[u8]) {
        self.run().show_wire(self.0.number, Direction::Sent, || {
            String::from_utf8_lossy(bytes).into_owned()
        });
        self.state().judge.sent_raw(bytes);
    }

    /// This request will get no answer. If that is a fault, the caller has reported it.
    pub(crate) fn undelivered(&self, id: &Id, why: String) {
        self.settle(id, Reply::Lost(Lost::Other(why)));
    }

    /// The transport itself refused this request.
    pub(crate) fn refused(&self, id: &Id, error: Value) {
        self.settle(id, Reply::Error(error));
    }

    fn settle(&self, id: &Id, reply: Reply) {
        let mut state = self.state();
        if let Some(waiter) = state.waiting.remove(id) {
            state.judge.abandoned(id);
            state.last_answer = Some((Instant::now(), waiter.sent));
            let _ = waiter.reply.send(reply);
        }
    }

    /// The session is over. If that is a fault, the caller has reported it.
    pub(crate) fn closed(&self, why: String) {
        self.state().end(Lost::Other(why));
    }

    /// The transport holds this request back, which is not the server's slowness.
    pub(crate) fn postpone(&self, id: &Id, by: Duration) {
        if let Some(waiter) = self.state().waiting.get_mut(id) {
            waiter.postponed += by;
        }
    }

    /// The server's process is gone, or its stdout is.
    pub(crate) fn exited(&self, exit: Exit) {
        let mut state = self.state();
        let explained_elsewhere =
            state.excused || (self.0.quiet_start && state.last_answer.is_none());
        if !state.closing && state.ending.is_none() && !explained_elsewhere {
            self.findings()
                .add(death::crash(&mut state, &exit, self.run()));
        }
        state.end(Lost::Exited(Arc::new(exit)));
    }
}
