//! Waiting for one answer, and telling a slow request from a frozen server.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::inbox::Waiter;
use super::{Intent, Lost, Reply, Session, death, stdout};
use crate::protocol::{self, Id};
use crate::transport::clock::FairClock;

/// How often we look whether a silent server is doing anything at all.
const LOOK: Duration = Duration::from_millis(500);
const SHORTEST_LOOK: Duration = Duration::from_millis(20);
/// Looks in a row that find it idle, after which no answer can be on its way.
const IDLE_LOOKS: usize = 3;
/// The wait for something that has already gone unanswered in this run.
const SECOND_WAIT: Duration = Duration::from_secs(1);

/// A request that was sent. Awaiting it gives the first answer, and reports a proper request that gets none.
pub(crate) struct Pending {
    session: Session,
    request: Arc<Value>,
    id: Option<Id>,
    intent: Intent,
    reply: oneshot::Receiver<Reply>,
}

enum Silence {
    /// The server is blocked on its stdin.
    Idle,
    Lasted(Duration),
}

impl Pending {
    pub(super) fn register(session: &Session, request: Arc<Value>, intent: Intent) -> Self {
        let (sender, reply) = oneshot::channel();
        let id = Id::of(&request["id"]);
        let inbox = &session.0.inbox;
        let mut state = inbox.state();
        if let Some(why) = &state.ending {
            let _ = sender.send(Reply::Lost(why.clone()));
        } else {
            inbox.sent(&mut state, &request, intent);
            if let Some(id) = id.clone() {
                inbox.run().count_request(&request);
                let (request, sent) = (Arc::clone(&request), Instant::now());
                state.waiting.insert(
                    id,
                    Waiter {
                        request,
                        intent,
                        sent,
                        postponed: Duration::ZERO,
                        cancelled: false,
                        reply: sender,
                    },
                );
            }
        }
        drop(state);
        Self {
            session: session.clone(),
            request,
            id,
            intent,
            reply,
        }
    }

    pub(crate) fn request(&self) -> &Arc<Value> {
        &self.request
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    /// The answer, if it has come and was not taken before. This also works after the session is closed.
    pub(crate) fn try_reply(&mut self) -> Option<Reply> {
        self.reply.try_recv().ok()
    }

    /// Waits this long at most, and reports nothing.
    pub(crate) async fn within(&mut self, limit: Duration) -> Option<Reply> {
        if self.reply.is_terminated() {
            return None;
        }
        timeout(limit, &mut self.reply).await.ok()?.ok()
    }

    pub(crate) fn cancel(&self) {
        if let Some(id) = &self.id {
            self.session.cancel(id);
        }
    }

    pub(super) async fn wait(&mut self) -> Reply {
        if let Some(reply) = self.try_reply() {
            return reply;
        }
        match self.listen(self.patience()).await {
            Ok(reply) => reply,
            Err(silence) => Box::pin(self.explain(silence)).await,
        }
    }

    async fn listen(&mut self, limit: Duration) -> Result<Reply, Silence> {
        let (mut clock, mut idle_looks) = (FairClock::new(limit), 0);
        loop {
            if let Some(reply) = self
                .within(clock.remaining().clamp(SHORTEST_LOOK, LOOK))
                .await
            {
                return Ok(reply);
            }
            let Some(turn) = self.turn() else {
                return Ok(self.try_reply().unwrap_or(Reply::Lost(Lost::TimedOut)));
            };
            clock.not_before(turn);
            let stdio = self.session.0.stdio.as_ref();
            let idle = stdio.is_some_and(|stdio| stdio.is_idle());
            idle_looks = if idle { idle_looks + 1 } else { 0 };
            let processes = stdio
                .map(|stdio| stdio.process.family())
                .unwrap_or_default();
            if idle_looks == IDLE_LOOKS || clock.has_run_out(&processes) {
                // We may have been too busy ourselves to read the answer.
                let silence = if idle {
                    Silence::Idle
                } else {
                    Silence::Lasted(limit)
                };
                return self.within(SHORTEST_LOOK).await.ok_or(silence);
            }
        }
    }

    fn patience(&self) -> Duration {
        let run = self.session.0.inbox.run();
        let state = self.session.0.inbox.state();
        if state.last_answer.is_none() {
            run.start_patience()
        } else if let Some(timeout) = state.timeout {
            timeout
        } else if protocol::method(&self.request) != "tools/call"
            && run.has_gone_unanswered(&protocol::subject(&self.request))
        {
            run.settings.timeout.min(SECOND_WAIT)
        } else {
            run.settings.timeout
        }
    }

    /// When the server could begin on it: time in the queue behind earlier requests does not count.
    fn turn(&self) -> Option<Instant> {
        let state = self.session.0.inbox.state();
        let waiter = state.waiting.get(self.id.as_ref()?)?;
        let earlier = state.last_answer.filter(|(_, sent)| *sent <= waiter.sent);
        Some(
            earlier
                .map_or(waiter.sent, |(answered, _)| answered)
                .max(waiter.sent + waiter.postponed),
        )
    }

    async fn explain(&mut self, silence: Silence) -> Reply {
        let link = Arc::clone(&self.session.0);
        let starting = link.inbox.state().last_answer.is_none();
        if self.intent != Intent::Proper || (starting && link.inbox.is_quiet_start()) {
            return self.give_up();
        }
        let others_answered = self.others_are_answered().await;
        let late = self.try_reply();
        let run = link.inbox.run();
        let finding = match (silence, &late) {
            (_, Some(lost @ Reply::Lost(_))) => return lost.clone(),
            (Silence::Idle, Some(_)) => stdout::unflushed(run.language()).during(&self.request),
            (silence, None) if !others_answered => {
                let waited = silence.duration();
                let mut state = link.inbox.state();
                link.inbox.findings().add(death::freeze(
                    &mut state,
                    &self.request,
                    waited,
                    &self.session.log(),
                ));
                state.end(Lost::Frozen);
                link.stdio.iter().for_each(|stdio| stdio.process.kill());
                return Reply::Lost(Lost::Frozen);
            }
            (silence, _) => death::unanswered(&self.request, silence.duration(), late.is_some()),
        };
        run.note_unanswered(protocol::subject(&self.request));
        link.inbox
            .findings()
            .add(finding.revision(self.session.revision()));
        late.unwrap_or_else(|| self.give_up())
    }

    /// Two kinds of request, in case the server ignores one of them.
    async fn others_are_answered(&mut self) -> bool {
        let limit = self.session.0.inbox.run().settings.timeout;
        let [mut first, mut second] = [self.session.fence_method(), "tools/list"].map(|method| {
            self.session
                .send(self.session.envelope(method, Value::Null), Intent::Optional)
        });
        tokio::select! {
            Ok(_) = first.listen(limit) => true,
            Ok(_) = second.listen(limit) => true,
            else => false,
        }
    }

    fn give_up(&mut self) -> Reply {
        if let Some(id) = &self.id {
            let mut state = self.session.0.inbox.state();
            state.release(id);
            state.judge.abandoned(id);
            drop(state);
            self.session.0.wire.abandon(id);
        }
        Reply::Lost(Lost::TimedOut)
    }
}

impl Silence {
    fn duration(&self) -> Option<Duration> {
        match self {
            Self::Idle => None,
            Self::Lasted(duration) => Some(*duration),
        }
    }
}

impl IntoFuture for Pending {
    type Output = Reply;
    type IntoFuture = BoxFuture<'static, Reply>;

    fn into_future(mut self) -> Self::IntoFuture {
        Box::pin(async move { self.wait().await })
    }
}

impl Drop for Pending {
    /// A cancelled request may never be answered, and must not pile up.
    fn drop(&mut self) {
        if let Some(id) = self.id.as_ref().filter(|_| !self.reply.is_terminated()) {
            let mut state = self.session.0.inbox.state();
            if state
                .waiting
                .get(id)
                .is_some_and(|waiter| waiter.cancelled && waiter.intent == Intent::Proper)
            {
                state.waiting.remove(id);
            }
        }
    }
}
