//! Writing scenario files, for `init`, `shell`, `record` and `fuzz --save`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::answers::KINDS;
use super::document::Sandboxing;
use super::step::LISTS;
use super::variables::escape;
use crate::error::Result;
use crate::protocol::ListKind;
use crate::secrets::Secrets;
use crate::snapshot::{self, yaml};
use crate::text::visible;

/// A scenario to be written. Every value is literal: `{{` is escaped on the way out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Draft {
    pub(crate) name: String,
    /// Lines for the top of the file.
    pub(crate) comment: String,
    /// The name that the server gives itself.
    pub(crate) server: Option<String>,
    pub(crate) sandbox: Sandboxing,
    /// Answers for the whole scenario, such as roots: pairs of a method and its result.
    pub(crate) answers: Vec<(String, Value)>,
    pub(crate) steps: Vec<DraftStep>,
}

#[derive(Clone, Debug)]
pub(crate) struct DraftStep {
    /// Its keys in order, the kind first.
    entries: Vec<(&'static str, Value)>,
    answers: Vec<(String, Value)>,
    inner: Vec<DraftStep>,
    captures: Vec<Captured>,
}

#[derive(Clone, Debug)]
struct Captured {
    name: String,
    source: Value,
    /// What it was when the draft was made.
    value: Value,
}

impl DraftStep {
    fn new(kind: &'static str, target: impl Into<Value>) -> Self {
        Self {
            entries: vec![(kind, target.into())],
            answers: Vec::new(),
            inner: Vec::new(),
            captures: Vec::new(),
        }
    }

    fn and(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.entries.push((key, value.into()));
        self
    }

    fn with(self, arguments: &Value) -> Self {
        match arguments.as_object() {
            Some(members) if !members.is_empty() => self.and("with", arguments.clone()),
            _ => self,
        }
    }

    /// The plainest step that sends this request in either era. It must succeed.
    pub(crate) fn request(method: &str, params: &Value) -> Self {
        let params = without_plumbing(params);
        let arguments = &params["arguments"];
        let is_texts = |members: &serde_json::Map<_, _>| members.values().all(Value::is_string);
        if let Some(list) = ListKind::ALL
            .iter()
            .position(|kind| kind.method() == method)
        {
            return Self::new("list", LISTS[list]);
        }
        match (method, params["name"].as_str(), params["uri"].as_str()) {
            ("tools/call", Some(name), _) if arguments.is_object() => {
                Self::new("call", name).with(arguments)
            }
            ("prompts/get", Some(name), _) if arguments.as_object().is_some_and(is_texts) => {
                Self::new("prompt", name).with(arguments)
            }
            ("resources/read", _, Some(uri)) => Self::new("read", uri),
            ("resources/subscribe", _, Some(uri)) => Self::new("subscribe", uri),
            ("ping" | "logging/setLevel" | "resources/unsubscribe", ..) => {
                Self::new("request", method)
                    .with(&params)
                    .and("era", "legacy")
            }
            _ => Self::new("request", method).with(&params),
        }
    }

    /// Requests that are all sent before any answer is awaited.
    pub(crate) fn parallel(inner: Vec<Self>) -> Self {
        Self {
            inner,
            ..Self::new("parallel", Value::Null)
        }
    }

    /// The step's `expect` as JSON: `"any"`, `{"error": true}`, `{"text": "5"}`.
    pub(crate) fn expect(self, expect: Value) -> Self {
        self.and("expect", expect)
    }

    /// Adds the result that the client gave to a request of the server during this step.
    pub(crate) fn answer(mut self, method: &str, result: Value) -> Self {
        self.answers.push((method.to_owned(), result));
        self
    }

    /// Captures `source`, a path or `{"regex": ..}`, as `name`. In later steps, an argument that
    /// equals `value` is written as that variable.
    pub(crate) fn capturing(mut self, name: &str, source: Value, value: Value) -> Self {
        self.captures.push(Captured {
            name: name.to_owned(),
            source,
            value,
        });
        self
    }

    /// Cancels the request as soon as it is sent, so the step may have no `expect`.
    pub(crate) fn cancelled(self) -> Self {
        match self.entries[0].0 {
            "list" | "subscribe" => self.expect("any".into()),
            _ => self.and("cancel", true),
        }
    }

    pub(crate) fn snapshot(self) -> Self {
        self.and("snapshot", true)
    }

    fn write(&self, out: &mut String, indent: usize, secrets: &Secrets, earlier: &[&Captured]) {
        let start = out.len();
        if self.inner.is_empty() {
            for (key, value) in &self.entries {
                let earlier = if *key == "with" { earlier } else { &[] };
                yaml::entry(out, indent + 2, key, &template(value, secrets, earlier));
            }
            if !self.captures.is_empty() {
                let sources = self
                    .captures
                    .iter()
                    .map(|one| (one.name.as_str(), one.source.clone()));
                yaml::entry(out, indent + 2, "capture", &sources.collect());
            }
        } else {
            let _ = writeln!(out, "{:indent$}  parallel:", "");
            for step in &self.inner {
                let step = Self {
                    answers: Vec::new(),
                    ..step.clone()
                };
                step.write(out, indent + 4, secrets, earlier);
            }
        }
        let inner = self.inner.iter().flat_map(|step| &step.answers);
        write_answers(out, indent + 2, self.answers.iter().chain(inner), secrets);
        out.replace_range(start + indent..=start + indent, "-");
    }
}

impl Draft {
    /// The text of the file. A secret becomes `{{env.NAME}}`.
    pub(crate) fn to_yaml(&self, secrets: &Secrets) -> String {
        let mut out = String::new();
        for line in secrets.mask(&self.comment).lines() {
            let _ = writeln!(out, "# {}", visible(line));
        }
        yaml::entry(&mut out, 0, "name", &secrets.mask(&self.name).into());
        if let Some(server) = &self.server {
            yaml::entry(&mut out, 0, "server", &server.as_str().into());
        }
        out += match self.sandbox {
            Sandboxing::Off => "",
            Sandboxing::Auto => "sandbox: auto\n",
            Sandboxing::Required => "sandbox: true\n",
        };
        write_answers(&mut out, 0, self.answers.iter(), secrets);
        out += "steps:\n";
        let mut earlier = Vec::new();
        for step in &self.steps {
            step.write(&mut out, 2, secrets, &earlier);
            earlier.extend(&step.captures);
        }
        out
    }

    /// Writes a new file in `folder`, named after the scenario, and numbered if that name is
    /// taken. If a file already holds this very scenario, that one is returned.
    pub(crate) fn save_in(&self, folder: &Path, secrets: &Secrets) -> Result<PathBuf> {
        let stem = snapshot::slug(&secrets.mask(&self.name));
        let text = self.to_yaml(secrets);
        let mut path = folder.join(format!("{stem}.yaml"));
        for number in 2.. {
            let same = || std::fs::read(&path).is_ok_and(|held| held == text.as_bytes());
            if snapshot::create(&path, &text)? || same() {
                break;
            }
            path = folder.join(format!("{stem}-{number}.yaml"));
        }
        Ok(path)
    }
}

fn write_answers<'a>(
    out: &mut String,
    indent: usize,
    answers: impl Iterator<Item = &'a (String, Value)> + Clone,
    secrets: &Secrets,
) {
    let mut script = serde_json::Map::new();
    for (key, method) in KINDS {
        let results = answers.clone().filter(|(asked, _)| asked == method);
        let results: Vec<Value> = results
            .map(|(_, result)| snapshot::without_plumbing(result))
            .collect();
        let value = match (key, results.as_slice()) {
            (_, []) => continue,
            ("roots", [.., last]) => last["roots"].as_array().cloned().unwrap_or_default().into(),
            (_, [only]) => only.clone(),
            _ => results.into(),
        };
        script.insert(key.to_owned(), value);
    }
    if !script.is_empty() {
        yaml::entry(
            out,
            indent,
            "answers",
            &template(&script.into(), secrets, &[]),
        );
    }
}

fn without_plumbing(params: &Value) -> Value {
    let mut params = params.as_object().cloned().unwrap_or_default();
    params.retain(|key, _| !matches!(key.as_str(), "_meta" | "requestState" | "inputResponses"));
    json!(params)
}

/// `value` as a scenario must spell it.
fn template(value: &Value, secrets: &Secrets, captured: &[&Captured]) -> Value {
    static MASKED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[secret ([A-Za-z_][A-Za-z0-9_]*)\]").expect("a valid pattern")
    });
    if let Some(variable) = captured.iter().rfind(|variable| variable.value == *value) {
        return ["{{", &variable.name, "}}"].concat().into();
    }
    let inner = |value| template(value, secrets, captured);
    match value {
        Value::String(text) => match secrets.mask(text) {
            masked if masked == *text => escape(text).into(),
            masked => MASKED.replace_all(&escape(&masked), "{{env.$1}}").into(),
        },
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (secrets.mask(key), inner(value)))
            .collect(),
        other => other.clone(),
    }
}
