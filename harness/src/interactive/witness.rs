//! Judging the traffic between a real client and its server. No I/O.

use std::collections::HashMap;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::transcript::Transcript;
use crate::finding::{Findings, Severity};
use crate::judge::{Intent, Judge};
use crate::platform::describe_exit;
use crate::protocol::{self, Id};
use crate::run::Run;
use crate::session::death::{self, CRASH, UNANSWERED};
use crate::session::stdout::{Moment, Watcher};
use crate::transport::framing::{Decoder, Fault, Sink};

/// A client that gives a request up sooner may just have changed its mind.
const PATIENCE: Duration = Duration::from_secs(30);
const LOG_BYTES: usize = 16 << 10;

pub(super) struct Witness {
    from_client: Decoder,
    from_server: Decoder,
    traffic: Traffic,
    log: Vec<u8>,
}

struct Traffic {
    judge: Judge,
    stdout: Watcher,
    transcript: Transcript,
    findings: Findings,
    in_flight: HashMap<Id, (Instant, Arc<Value>)>,
    last_sent: Option<Arc<Value>>,
    has_answered: bool,
    closing: bool,
}

impl Witness {
    pub(super) fn new(run: &Run) -> Self {
        let findings = || run.findings.clone();
        let traffic = Traffic {
            judge: Judge::new(findings(), run.catalog.clone(), run.secrets.clone(), true),
            stdout: Watcher::new(findings(), run.language(), true),
            transcript: Transcript::default(),
            findings: findings(),
            in_flight: HashMap::new(),
            last_sent: None,
            has_answered: false,
            closing: false,
        };
        Self {
            from_client: Decoder::default(),
            from_server: Decoder::default(),
            traffic,
            log: Vec::new(),
        }
    }

    pub(super) fn transcript(&self) -> &Transcript {
        &self.traffic.transcript
    }

    pub(super) fn revision(&self) -> Option<protocol::Revision> {
        self.traffic.judge.revision()
    }

    pub(super) fn client_wrote(&mut self, bytes: &[u8]) {
        let mut sink = FromClient(&mut self.traffic);
        self.from_client.push(bytes, &mut sink);
    }

    pub(super) fn server_wrote(&mut self, bytes: &[u8]) {
        self.from_server.push(bytes, &mut self.traffic);
        self.traffic.stdout.flush();
    }

    pub(super) fn server_logged(&mut self, bytes: &[u8]) {
        self.log.extend(bytes);
        self.log.drain(..self.log.len().saturating_sub(LOG_BYTES));
    }

    /// The client has closed the server's stdin, or sent a signal.
    pub(super) fn client_left(&mut self) {
        let traffic = &mut self.traffic;
        traffic.closing = true;
        traffic.judge.closing();
        for id in Vec::from_iter(traffic.in_flight.keys().cloned()) {
            traffic.give_up(&id);
        }
    }

    pub(super) fn server_ended(&mut self, status: ExitStatus, run: &Run) {
        let traffic = &mut self.traffic;
        let was_signalled = traffic.closing && status.code().is_none();
        self.from_server.finish(was_signalled, traffic);
        traffic.stdout.flush();
        traffic.judge.finish();
        if !traffic.closing {
            let log = String::from_utf8_lossy(&self.log);
            let mut crash = CRASH.finding(format!("the server {}", describe_exit(status)));
            if let Moment::During { request, .. } = traffic.moment() {
                crash = crash.about(&request);
            }
            run.report(crash.evidence(death::tail(&run.secrets.mask(&log))));
        }
    }
}

impl Traffic {
    fn moment(&self) -> Moment {
        match self.in_flight.values().min_by_key(|(sent, _)| sent) {
            _ if !self.has_answered => Moment::Start,
            Some((_, request)) => Moment::During {
                request: Arc::clone(request),
                alone: self.in_flight.len() == 1,
            },
            None if self.closing => Moment::Exit,
            None => Moment::After(self.last_sent.clone()),
        }
    }

    fn give_up(&mut self, id: &Id) {
        let waited = self.in_flight.remove(id);
        if let Some((sent, request)) = waited.filter(|(sent, _)| sent.elapsed() > PATIENCE) {
            let (method, seconds) = (protocol::method(&request), sent.elapsed().as_secs());
            let message = format!("the client gave up on {method} after {seconds}s");
            let finding = UNANSWERED.finding(message).severity(Severity::Warning);
            self.findings.add(finding.about(&request));
        }
    }
}

/// The members of a batch, or the one message.
fn each(message: &Value) -> &[Value] {
    let batch = message.as_array().map(Vec::as_slice);
    batch.unwrap_or(std::slice::from_ref(message))
}

impl Sink for Traffic {
    fn message(&mut self, message: Value, raw: &[u8]) {
        if self.stdout.is_echo(&message) {
            return self.fault(Fault::Text, raw);
        }
        if self.stdout.is_repeat(&message) {
            return;
        }
        let answered = match message.as_array() {
            Some(batch) => self.judge.received_batch(batch, raw),
            None => vec![self.judge.received(&message, raw)],
        };
        for (message, answers) in each(&message).iter().zip(answered) {
            self.transcript.received(message);
            if let Some(id) = answers {
                self.in_flight.remove(&id);
                self.has_answered = true;
            }
        }
    }

    fn fault(&mut self, fault: Fault, bytes: &[u8]) {
        if !self.stdout.continues(&fault, bytes) {
            self.stdout.fault(&fault, bytes, self.moment());
        }
    }
}

struct FromClient<'a>(&'a mut Traffic);

impl Sink for FromClient<'_> {
    fn message(&mut self, message: Value, raw: &[u8]) {
        let (traffic, message) = (&mut *self.0, Arc::new(message));
        let method = protocol::method(&message);
        // Clients try this on servers of either era, and need no answer to it.
        let is_probe = method == "server/discover";
        let intent = if is_probe {
            Intent::Optional
        } else {
            Intent::Proper
        };
        traffic.judge.sent(&message, intent);
        for one in each(&message) {
            traffic.transcript.sent(one, raw.len());
        }
        let cancelled = Id::of(&message["params"]["requestId"]);
        match (Id::of(&message["id"]), cancelled) {
            (None, Some(id)) if method == "notifications/cancelled" => traffic.give_up(&id),
            (Some(id), _) if !is_probe && !["", "subscriptions/listen"].contains(&method) => {
                let request = (Instant::now(), Arc::clone(&message));
                traffic.in_flight.insert(id, request);
            }
            _ => {}
        }
        traffic.last_sent = Some(message);
    }

    fn fault(&mut self, _: Fault, bytes: &[u8]) {
        self.0.judge.sent_raw(bytes);
    }
}
