//! Following a conversation on the wire, to write it down as a scenario. No I/O.

use std::collections::HashMap;

use serde_json::Value;

use crate::protocol::{self, Id, ListKind, meta};
use crate::scenario::{Draft, DraftStep};

/// Later requests are still judged, but not written down.
const MAX_STEPS: usize = 2000;
const MAX_BYTES: usize = 16 << 20;
/// What a replay does by itself, or what names things that last for one session only.
const NOT_REPLAYED: [&str; 6] = [
    "initialize",
    "ping",
    "server/discover",
    "subscriptions/listen",
    "logging/setLevel",
    "tasks/",
];

#[derive(Default)]
pub(super) struct Transcript {
    steps: Vec<Step>,
    /// The step of each request in flight.
    open: HashMap<Id, usize>,
    /// The method of each question of the server that awaits an answer.
    questions: HashMap<Id, String>,
    roots: Option<Value>,
    server: Option<String>,
    bytes: usize,
    is_cut_short: bool,
}

pub(super) struct Step {
    method: String,
    params: Value,
    pub(super) outcome: Outcome,
    /// Methods of the server's questions, and the results that it was given.
    pub(super) answers: Vec<(String, Value)>,
}

#[derive(PartialEq)]
pub(super) enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
    Unanswered,
    /// The client is to send it again, with answers to these questions.
    NeedsInput(Value),
}

impl Step {
    pub(super) fn new(method: &str, params: Value) -> Self {
        Self {
            method: method.to_owned(),
            params,
            outcome: Outcome::Unanswered,
            answers: Vec::new(),
        }
    }

    /// Only the outcome is expected, because the text of a live answer may never come again.
    pub(super) fn draft(&self) -> DraftStep {
        let step = DraftStep::request(&self.method, &self.params);
        let step = match self.outcome {
            Outcome::Succeeded => step,
            Outcome::Failed => step.expect(serde_json::json!({"error": true})),
            Outcome::Cancelled => step.cancelled(),
            Outcome::Unanswered | Outcome::NeedsInput(_) => step.expect("any".into()),
        };
        let answers = self.answers.iter();
        answers.fold(step, |step, (method, result)| {
            step.answer(method, result.clone())
        })
    }

    fn is_continued_by(&self, method: &str, params: &Value) -> bool {
        let same = |key| self.params.get(key) == params.get(key);
        matches!(self.outcome, Outcome::NeedsInput(_))
            && self.method == method
            && ["name", "uri", "arguments"].into_iter().all(same)
    }
}

impl Transcript {
    /// A message of the client, and its size.
    pub(super) fn sent(&mut self, message: &Value, size: usize) {
        let (method, params) = (protocol::method(message), &message["params"]);
        match (Id::of(&message["id"]), method) {
            (Some(id), "") => {
                let asked = self.questions.remove(&id).zip(message.get("result"));
                if let Some((method, result)) = asked {
                    self.note_answer(self.open.values().max().copied(), &method, result);
                }
            }
            (Some(id), _) => {
                let step = self.resume(method, params);
                let step = step.or_else(|| self.begin(method, params, size));
                self.open.extend(step.map(|step| (id, step)));
            }
            (None, "notifications/cancelled") => {
                let id = Id::of(&params["requestId"]);
                if let Some(step) = id.and_then(|id| self.open.remove(&id)) {
                    self.steps[step].outcome = Outcome::Cancelled;
                }
            }
            (None, _) => {}
        }
    }

    fn begin(&mut self, method: &str, params: &Value, size: usize) -> Option<usize> {
        let is_later_page = ListKind::of_method(method).is_some() && params["cursor"].is_string();
        if is_later_page || NOT_REPLAYED.iter().any(|name| method.starts_with(name)) {
            return None;
        }
        self.bytes += size;
        self.is_cut_short = self.steps.len() == MAX_STEPS || self.bytes > MAX_BYTES;
        if self.is_cut_short {
            return None;
        }
        self.steps.push(Step::new(method, params.clone()));
        Some(self.steps.len() - 1)
    }

    /// The step of which this request is a further round.
    fn resume(&mut self, method: &str, params: &Value) -> Option<usize> {
        params
            .get("inputResponses")
            .or(params.get("requestState"))?;
        let mut steps = self.steps.iter();
        let step = steps.rposition(|step| step.is_continued_by(method, params))?;
        let outcome = std::mem::replace(&mut self.steps[step].outcome, Outcome::Unanswered);
        if let Outcome::NeedsInput(questions) = outcome {
            for (key, result) in params["inputResponses"].as_object().into_iter().flatten() {
                self.note_answer(Some(step), protocol::method(&questions[key]), result);
            }
        }
        Some(step)
    }

    fn note_answer(&mut self, step: Option<usize>, method: &str, result: &Value) {
        if method == "roots/list" {
            self.roots = Some(result.clone());
        } else if let Some(step) = step {
            let answers = &mut self.steps[step].answers;
            answers.push((method.to_owned(), result.clone()));
        }
    }

    /// A message of the server.
    pub(super) fn received(&mut self, message: &Value) {
        let Some(id) = Id::of(&message["id"]) else {
            return;
        };
        if let Some(method) = message["method"].as_str() {
            if self.questions.len() < MAX_STEPS {
                self.questions.insert(id, method.to_owned());
            }
            return;
        }
        let result = &message["result"];
        if self.server.is_none() {
            let info = result.get("serverInfo");
            let info = info.unwrap_or(&result["_meta"][meta::SERVER_INFO]);
            self.server = info["name"].as_str().map(str::to_owned);
        }
        let Some(step) = self.open.remove(&id) else {
            return;
        };
        self.steps[step].outcome = if result["resultType"] == "input_required" {
            Outcome::NeedsInput(result["inputRequests"].clone())
        } else if !message["error"].is_null() || result["isError"] == true {
            Outcome::Failed
        } else {
            Outcome::Succeeded
        };
    }

    pub(super) fn is_cut_short(&self) -> bool {
        self.is_cut_short
    }

    /// A scenario without a name.
    pub(super) fn draft(&self) -> Draft {
        let roots = self.roots.clone();
        Draft {
            server: self.server.clone(),
            answers: Vec::from_iter(roots.map(|roots| ("roots/list".to_owned(), roots))),
            steps: self.steps.iter().map(Step::draft).collect(),
            ..Draft::default()
        }
    }
}
