//! A session that outlives its server: when a probe kills it, the next probe gets a new one.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::sync::mpsc::Receiver;

use crate::finding::{Finding, Severity};
use crate::protocol::{self, ListKind, Surface, code};
use crate::registry::{Rule, rule};
use crate::run::{Launch, Run};
use crate::session::{Client, Intent, Lost, Pending, Reply, Session};
use crate::text::clip;

rule!(FAULTY_PARAMS = "jsonrpc/faulty-params-mishandled", Error, ["jsonrpc/invalid-params-code"],
    what: "A well-formed request with missing or ill-typed params kills the server, or gets no answer.",
    why: "One slip of a client ends the session for every tool. Silence is a warning.",
    fix: "check params before using them, and answer with error -32602");

/// A name that no server has given to anything.
pub(super) const MISSING: &str = "mcp-check-no-such-name";
/// After this much silence we nudge the server. A healthy one never lets it run out.
pub(super) const MOMENT: Duration = Duration::from_millis(250);
/// How long something that is probably lost may still take to arrive.
pub(super) const GRACE: Duration = Duration::from_millis(1500);
const MAX_RELAUNCHES: usize = 8;
const MAX_EVIDENCE: usize = 500;
const SMALL_LIST: usize = 200;

pub(super) struct Prober<'a> {
    pub(super) run: &'a Run,
    /// What the server listed in this era.
    pub(super) surface: &'a Surface,
    pub(super) session: Session,
    pub(super) relaunches: usize,
    pub(super) quirks: Quirks,
    launch: Launch,
}

/// What earlier probes have shown, and later ones must allow for.
#[derive(Clone, Copy, Default)]
pub(super) struct Quirks {
    pub(super) answers_unknown_methods: bool,
    pub(super) answers_unknown_tools: bool,
    pub(super) refuses_unknown_tools: bool,
    pub(super) python_sdk_1: bool,
    /// The TypeScript and Python SDKs declare change notifications without being asked to.
    pub(super) declares_changes_unasked: bool,
}

/// A request, and the result or error that it got.
pub(super) struct Answer {
    pub(super) request: Arc<Value>,
    pub(super) reply: Reply,
}

/// What came of a request that the server might not survive.
pub(super) enum Outcome {
    Answered(Answer),
    /// The server lives, and has not answered.
    Ignored(Arc<Value>),
    /// It has been reported.
    Lost,
}

/// How a request that cannot succeed should be refused.
pub(super) struct Refusal<'a> {
    pub(super) rule: &'static Rule,
    /// The request, as in "a read of a missing resource".
    pub(super) of: &'a str,
    /// The right codes, the usual one first.
    pub(super) codes: &'a [i64],
    /// Further wrong codes that an official SDK gives here, and its user cannot change.
    pub(super) sdk_codes: &'a [i64],
}

impl Answer {
    /// A finding about the request's method, with the reply as evidence.
    pub(super) fn finding(&self, rule: &Rule, message: impl AsRef<str>) -> Finding {
        let finding = rule
            .finding(message)
            .subject(protocol::method(&self.request));
        finding
            .during(&self.request)
            .evidence(clip(&self.reply.to_string(), MAX_EVIDENCE))
    }

    /// Null for an error.
    pub(super) fn result(&self) -> &Value {
        self.reply.result().unwrap_or(&Value::Null)
    }

    pub(super) fn is_error(&self) -> bool {
        matches!(self.reply, Reply::Error(_))
    }

    /// Whether the result has more than an empty one may.
    pub(super) fn has_payload(&self) -> bool {
        let mut members = self.result().as_object().into_iter().flatten();
        members.any(|(key, _)| key != "_meta" && key != "resultType")
    }

    pub(super) fn asks_for_input(&self) -> bool {
        self.result()["resultType"] == "input_required"
    }

    /// Python SDK 1 gives code 0 to any exception, and TypeScript SDK 1 dumps zod's issues under -32603.
    fn is_sdk_error(&self) -> bool {
        match self.reply.code() {
            Some(code::INTERNAL_ERROR) => self.reply.text().starts_with("[\n"),
            code => code == Some(0),
        }
    }

    /// What is wrong with this as a refusal. Only success is as severe as an error.
    pub(super) fn unlike(&self, refusal: &Refusal) -> Option<Finding> {
        let Refusal {
            rule, of, codes, ..
        } = refusal;
        let (outcome, severity) = match self.reply.code() {
            Some(code) if codes.contains(&code) => return None,
            Some(code) if refusal.sdk_codes.contains(&code) || self.is_sdk_error() => {
                (format!("error {code}"), Severity::Note)
            }
            Some(code) => (format!("error {code}"), Severity::Warning),
            // An error without a whole number for a code is the judge's to report.
            None if self.is_error() || self.asks_for_input() => return None,
            None if self.reply.failed() => ("a result with isError".to_owned(), Severity::Warning),
            None => ("a result".to_owned(), Severity::Error),
        };
        let message = format!("{of} got {outcome}, not error {}", codes[0]);
        Some(
            self.finding(rule, message)
                .cause(*of)
                .severity(severity.min(rule.severity)),
        )
    }
}

impl<'a> Prober<'a> {
    pub(super) fn new(
        run: &'a Run,
        surface: &'a Surface,
        session: Session,
        launch: Launch,
    ) -> Self {
        let launch = Launch {
            elsewhere: false,
            ..launch
        };
        Self {
            run,
            surface,
            session,
            relaunches: 0,
            quirks: Quirks::default(),
            launch,
        }
    }

    pub(super) fn with_surface<'b>(&self, surface: &'b Surface) -> Prober<'b>
    where
        'a: 'b,
    {
        Prober {
            surface,
            session: self.session.clone(),
            launch: self.launch.clone(),
            ..*self
        }
    }

    pub(super) fn client(&self) -> Client {
        self.launch.client.clone()
    }

    pub(super) fn is_modern(&self) -> bool {
        self.session.revision().is_modern()
    }

    /// Modern HTTP has no notifications from the client.
    pub(super) fn can_notify(&self) -> bool {
        self.session.is_stdio() || !self.is_modern()
    }

    pub(super) fn declared_lists(&self) -> impl Iterator<Item = ListKind> + use<'a> {
        let surface = self.surface;
        (ListKind::ALL.into_iter()).filter(move |kind| surface.declares(kind.capability()))
    }

    /// A method that needs no params, and that does more than `ping` if the server has one.
    pub(super) fn plain_method(&self) -> &'static str {
        let size = |kind: &ListKind| self.surface.items(*kind).len();
        let filled = self.declared_lists().filter(|kind| size(kind) > 0);
        let first_small = filled.min_by_key(|kind| size(kind).max(SMALL_LIST));
        first_small.map_or(self.session.fence_method(), ListKind::method)
    }

    /// The cheapest request there is, to be altered.
    pub(super) fn cheap_request(&self) -> Value {
        self.session
            .envelope(self.session.fence_method(), Value::Null)
    }

    pub(super) fn report(&self, finding: impl Into<Option<Finding>>) {
        if let Some(finding) = finding.into() {
            self.run.report(finding.revision(self.session.revision()));
        }
    }

    /// A proper request, through any rounds of input. `None` if its loss has been reported.
    pub(super) async fn ask(&mut self, method: &str, params: Value) -> Option<Answer> {
        let pending = self.session.start(method, params);
        let request = Arc::clone(pending.request());
        let reply = pending.completed().await;
        self.answer(request, reply).await
    }

    /// One message, and its first answer.
    pub(super) async fn send(&mut self, request: Value, intent: Intent) -> Option<Answer> {
        let pending = self.session.send(request, intent);
        self.wait(pending).await
    }

    /// A well-formed request whose params break the protocol.
    pub(super) async fn misuse(&mut self, method: &str, params: Value) -> Option<Answer> {
        self.send_faulty(self.session.envelope(method, params))
            .await
    }

    pub(super) async fn send_faulty(&mut self, request: Value) -> Option<Answer> {
        let finding =
            FAULTY_PARAMS.finding("the server did not survive a request with faulty params");
        let shown = Arc::new(request.clone());
        let blame = finding.subject(protocol::method(&request)).during(&shown);
        let send = async |session: &Session| session.send(request, Intent::Improper);
        match self.provoke(blame.clone(), send).await {
            Outcome::Answered(answer) => return Some(answer),
            Outcome::Ignored(_) => {
                let mut finding = blame.severity(Severity::Warning);
                finding.message = "a request with faulty params got no answer".to_owned();
                self.report(finding);
            }
            Outcome::Lost => {}
        }
        None
    }

    pub(super) async fn wait(&mut self, pending: Pending) -> Option<Answer> {
        let request = Arc::clone(pending.request());
        self.answer(request, pending.await).await
    }

    pub(super) async fn answer(&mut self, request: Arc<Value>, reply: Reply) -> Option<Answer> {
        if reply.is_lost() {
            self.revive().await;
            return None;
        }
        Some(Answer { request, reply })
    }

    /// The keys on every page of a list.
    pub(super) async fn keys(&mut self, kind: ListKind) -> Option<Vec<String>> {
        let items = self.session.list(kind).await.ok();
        if !self.session.is_alive() {
            self.revive().await;
            return None;
        }
        Some(keys_of(kind, &items?))
    }

    /// Does something that the server must live through. If it does not, `blame` is reported.
    pub(super) async fn survives(&mut self, blame: Finding, act: impl FnOnce(&Session)) -> bool {
        self.session.blame(Some(blame));
        act(&self.session);
        self.clear_blame().await
    }

    /// Like [`Self::survives`], for a request that `act` sends with an intent other than proper.
    pub(super) async fn provoke(
        &mut self,
        blame: Finding,
        act: impl AsyncFnOnce(&Session) -> Pending,
    ) -> Outcome {
        self.session.blame(Some(blame));
        let mut pending = act(&self.session).await;
        let request = Arc::clone(pending.request());
        let early = pending.within(MOMENT).await;
        if early.as_ref().is_some_and(|reply| !reply.is_lost()) {
            // A server that answers is alive, so there is nothing to wait for.
            self.session.blame(None);
        } else if !self.clear_blame().await {
            return Outcome::Lost;
        }
        let reply = match early {
            Some(reply) => reply,
            None => pending.await,
        };
        match reply {
            Reply::Lost(Lost::TimedOut) => Outcome::Ignored(request),
            reply => self
                .answer(request, reply)
                .await
                .map_or(Outcome::Lost, Outcome::Answered),
        }
    }

    /// Makes sure that the server still answers, and relaunches it if it does not.
    pub(super) async fn clear_blame(&mut self) -> bool {
        // Two round trips, since a handler may fail after the first, and since a dying Python
        // server lingers until it is sent another line.
        if self.session.is_stdio() {
            let mut first = self.session.send(self.cheap_request(), Intent::Optional);
            first.within(MOMENT).await;
        }
        self.session.fence().await;
        self.session.blame(None);
        let alive = self.session.is_alive();
        self.revive().await;
        alive
    }

    pub(super) async fn revive(&mut self) {
        if self.session.is_alive() || self.relaunches > MAX_RELAUNCHES {
            return;
        }
        self.session.close().await;
        self.relaunches += 1;
        if self.relaunches <= MAX_RELAUNCHES
            && let Ok(session) = self
                .run
                .open(self.launch.clone(), self.session.revision())
                .await
        {
            self.session = session;
        } else {
            self.relaunches = MAX_RELAUNCHES + 1;
            self.run
                .skip("further probes", "the server kept dying; fix that first");
        }
    }
}

/// Waits for requests that need not be answered, and counts those that a living server left so.
pub(super) async fn count_ignored(requests: Vec<Pending>) -> usize {
    let replies = join_all(requests.into_iter().map(IntoFuture::into_future)).await;
    replies
        .iter()
        .filter(|reply| matches!(reply, Reply::Lost(Lost::TimedOut)))
        .count()
}

pub(super) fn keys_of(kind: ListKind, items: &[Value]) -> Vec<String> {
    let keys = items.iter().filter_map(|item| item[kind.key()].as_str());
    keys.map(str::to_owned).collect()
}

/// The elements of what should be an array.
pub(super) fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// What a feed has received so far.
pub(super) fn drain(feed: &mut Receiver<Value>) -> Vec<Value> {
    std::iter::from_fn(|| feed.try_recv().ok()).collect()
}
