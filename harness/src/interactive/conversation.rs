//! One session in which a person chooses the requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use tokio::sync::mpsc::Receiver;

use super::arguments::Parameters;
use super::output::{self, Output};
use super::show;
use super::transcript::{Outcome, Step};
use crate::cli::console;
use crate::error::{Error, Result};
use crate::protocol::{self, Id, ListKind, Surface, meta};
use crate::run::{Launch, Run};
use crate::sandbox::Mode;
use crate::session::{Client, Lost, Pending, Reply, Session, death};
use crate::text::did_you_mean;
use crate::{lock, runner};

pub(super) struct Conversation {
    session: Session,
    pub(super) surface: Surface,
    notifications: Receiver<Value>,
    forms: Arc<Mutex<Forms>>,
    /// `subscriptions/listen` requests, which stay open.
    subscriptions: Vec<Pending>,
    lists_have_changed: bool,
    requests: u64,
}

/// The answers to the server's forms: those typed in advance, and those given.
#[derive(Default)]
struct Forms {
    prepared: VecDeque<Vec<String>>,
    given: Vec<(String, Value)>,
}

impl Conversation {
    /// In the run's sandbox, unless that is off. With `None`, a finding or the run's failure says why.
    pub(super) async fn open(run: &Run) -> Result<Option<Self>> {
        let opened = match (run.settings.sandbox, run.sandbox()) {
            (Mode::Off, _) => runner::connect(run).await,
            (_, Some(_)) => open_confined(run).await?,
            (_, None) => {
                let why =
                    "there is no sandbox for this server here; without --sandbox, calls are real";
                return Err(Error::new(why));
            }
        };
        Ok(opened.map(|(session, surface)| {
            let forms = Arc::<Mutex<Forms>>::default();
            let (shared, run) = (Arc::clone(&forms), run.clone());
            session.set_client(Client::default().answering(move |method, params| {
                (method == "elicitation/create").then(|| lock(&shared).fill_in(params, &run))
            }));
            Self {
                notifications: session.notifications(),
                session,
                surface,
                forms,
                subscriptions: Vec::new(),
                lists_have_changed: false,
                requests: 0,
            }
        }))
    }

    pub(super) fn ending(&self) -> Option<Lost> {
        self.session.ending()
    }

    pub(super) fn parameters(&self, kind: ListKind, name: &str) -> Parameters {
        Parameters::of_item(&self.surface, kind, name)
    }

    /// Accepts the next form with these `name=value` words.
    pub(super) fn prepare_answer(&self, words: &[String]) -> Result<()> {
        Parameters::of(&Value::Null).read(words, Map::new())?;
        lock(&self.forms).prepared.push_back(words.to_vec());
        Ok(())
    }

    /// Sends a request, and prints its notifications and its answer, unless `interrupted` comes first.
    pub(super) async fn request(
        &mut self,
        method: &str,
        params: Value,
        output: &Output<'_>,
        interrupted: impl Future<Output = ()>,
    ) -> Result<Step> {
        let params_sent = self.with_meta(params.clone());
        let pending = self.session.start(method, params_sent);
        let id = Id::of(&pending.request()["id"]);
        let (mut answer, mut interrupted) = (Box::pin(pending.completed()), Box::pin(interrupted));
        let reply = loop {
            tokio::select! {
                reply = &mut answer => break Some(reply),
                () = &mut interrupted => break None,
                Some(line) = self.notification() => output.remark(&line),
            }
        };
        while let Ok(message) = self.notifications.try_recv() {
            self.notice(&message).inspect(|line| output.remark(line));
        }

        let mut step = Step::new(method, params.clone());
        step.answers = std::mem::take(&mut lock(&self.forms).given);
        step.outcome = match &reply {
            None => Outcome::Cancelled,
            Some(Reply::Lost(_)) => Outcome::Unanswered,
            Some(reply) if reply.failed() => Outcome::Failed,
            Some(_) => Outcome::Succeeded,
        };
        match &reply {
            Some(reply) => output.reply(reply)?,
            None => {
                id.inspect(|id| self.session.cancel(id));
                output.remark("cancelled");
            }
        }
        if step.outcome == Outcome::Failed {
            self.unlisted(method, &params)
                .inspect(|hint| output.remark(hint));
        }
        Ok(step)
    }

    /// Asks for progress and, where each request must, for the log.
    fn with_meta(&mut self, mut params: Value) -> Value {
        self.requests += 1;
        if params.get("_meta").is_none() {
            params["_meta"] = json!({"progressToken": self.requests});
            if self.surface.revision.is_modern() && self.surface.declares("logging") {
                params["_meta"][meta::LOG_LEVEL] = "info".into();
            }
        }
        params
    }

    /// A hint, if the request names a tool or prompt that the server does not list.
    pub(super) fn unlisted(&self, method: &str, params: &Value) -> Option<String> {
        let kind = match method {
            "tools/call" => ListKind::Tools,
            "prompts/get" => ListKind::Prompts,
            _ => return None,
        };
        let (name, names) = (params["name"].as_str()?, || self.surface.keys(kind));
        let (noun, hint) = (kind.noun(), did_you_mean(name, names()));
        let is_listed = names().any(|listed| listed == name);
        (!is_listed).then(|| format!("the server lists no {noun} {name:?}{hint}"))
    }

    /// The next notification worth showing. `None` when the server has gone.
    pub(super) async fn notification(&mut self) -> Option<String> {
        loop {
            let message = self.notifications.recv().await?;
            if let Some(line) = self.notice(&message) {
                return Some(line);
            }
        }
    }

    fn notice(&mut self, message: &Value) -> Option<String> {
        self.lists_have_changed |= protocol::method(message).ends_with("/list_changed");
        show::notification(message).map(|line| format!("← {line}"))
    }

    /// Asks for the notifications that belong to no request.
    pub(super) async fn watch(&mut self) {
        if !self.surface.revision.is_modern() {
            if self.surface.declares("logging") {
                let level = json!({"level": "info"});
                self.session.request("logging/setLevel", level).await;
            }
            return;
        }
        let lists = ["tools", "prompts", "resources"].into_iter();
        let changing = lists.filter(|list| self.surface.capabilities[list]["listChanged"] == true);
        let filter: Map<_, _> = changing
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        if !filter.is_empty() {
            self.listen(filter.into());
        }
    }

    pub(super) async fn subscribe(&mut self, uri: &str) -> Result<()> {
        if self.surface.capabilities["resources"]["subscribe"] != true {
            return Err(Error::new("the server offers no subscriptions"));
        }
        if self.surface.revision.is_modern() {
            self.listen(json!({"resourceSubscriptions": [uri]}));
            return Ok(());
        }
        let reply = self
            .session
            .request("resources/subscribe", json!({"uri": uri}));
        match reply.await {
            Reply::Result(_) => Ok(()),
            refusal => Err(Error::new(refusal.text())),
        }
    }

    fn listen(&mut self, filter: Value) {
        let params = json!({"notifications": filter});
        let pending = self.session.start("subscriptions/listen", params);
        self.subscriptions.push(pending);
    }

    /// Lists again if asked to, or if the server said that a list changed. Says whether it did.
    pub(super) async fn refresh(&mut self, anyway: bool) -> bool {
        let is_due = std::mem::take(&mut self.lists_have_changed) || anyway;
        if is_due && self.session.is_alive() {
            self.surface = self.session.surface().await;
        }
        is_due
    }

    pub(super) async fn close(&self) {
        self.subscriptions.iter().for_each(Pending::cancel);
        self.session.close().await;
    }
}

/// The first start is unconfined and makes no call. It fills the caches of `npx` and `uvx`.
async fn open_confined(run: &Run) -> Result<Option<(Session, Surface)>> {
    let Some(surface) = runner::survey(run).await.main().cloned() else {
        return Ok(None);
    };
    match run.open(Launch::sandboxed(), surface.revision).await {
        Ok(session) => Ok(Some((session, surface))),
        Err(why) => {
            let log = match &why {
                Lost::Exited(exit) => death::tail(&exit.log),
                _ => String::new(),
            };
            let message = format!("the server does not start in the sandbox: {why}\n{log}");
            Err(Error::new(run.secrets.mask(&message)))
        }
    }
}

impl Forms {
    fn fill_in(&mut self, form: &Value, run: &Run) -> Value {
        let fields = Parameters::of(&form["requestedSchema"]);
        let content = self.prepared.pop_front();
        let (result, outcome) = match content.map(|words| fields.read(&words, Map::new())) {
            Some(Ok(content)) => (
                json!({"action": "accept", "content": content}),
                "accepted".to_owned(),
            ),
            Some(Err(slip)) => (json!({"action": "cancel"}), format!("cancelled: {slip}")),
            None => {
                let names = fields.fields().map(|(name, _)| format!(" {name}=…"));
                let how = format!(
                    "declined; to accept, first give the answer{}",
                    String::from_iter(names)
                );
                (json!({"action": "decline"}), how)
            }
        };
        let question = form["message"].as_str().unwrap_or_default();
        let url = form["url"].as_str().unwrap_or_default();
        let asked = format!("{question} {url}");
        let line = format!("← the server asks: {} ({outcome})", asked.trim());
        console::eprint(&output::remark(run, &line));
        self.given
            .push(("elicitation/create".into(), result.clone()));
        result
    }
}
