//! One step of a scenario, and how it is read.

use std::time::Duration;

use regex::Regex;
use serde_json::{Value, json};

use super::answers::{self, Answers};
use super::expect::{self, Capture, Expect};
use super::node::{Node, Parsed};
use super::params::{completion, hex, object, texts};
use super::selector::Selector;
use super::variables::Scope;
use crate::protocol::{self, ListKind, Revision};

/// Each kind of step, with the keys that it may have besides `era`.
pub(super) const KINDS: [(&str, &[&str]); 12] = {
    const ASKS: &[&str] = &[
        "with", "expect", "capture", "snapshot", "redact", "answers", "cancel",
    ];
    const ASKS_BARE: &[&str] = ASKS.split_at(1).1;
    const WAITS: &[&str] = ASKS.split_at(5).0;
    const LISTS: &[&str] = ASKS_BARE.split_at(5).0;
    [
        ("call", ASKS),
        ("read", ASKS_BARE),
        ("prompt", ASKS),
        ("list", LISTS),
        ("complete", ASKS_BARE),
        ("request", ASKS),
        ("notify", &["with"]),
        ("raw", &[]),
        ("subscribe", &["expect", "answers"]),
        ("wait", WAITS),
        ("parallel", &["answers"]),
        ("restart", &[]),
    ]
};
pub(super) const LISTS: [&str; 4] = ["tools", "resources", "templates", "prompts"];

#[derive(Debug)]
pub(super) struct Step {
    pub(super) line: usize,
    pub(super) action: Action,
    pub(super) era: Era,
    pub(super) expect: Expect,
    pub(super) captures: Vec<Capture>,
    pub(super) snapshot: Option<SnapshotName>,
    pub(super) redactions: Redactions,
    pub(super) answers: Answers,
    /// How long after sending it the request is cancelled.
    pub(super) cancel: Option<Duration>,
}

#[derive(Debug)]
pub(super) enum Action {
    Request {
        method: String,
        params: Value,
    },
    List(ListKind),
    Notify {
        method: String,
        params: Value,
    },
    RawLine(String),
    RawBytes(Vec<u8>),
    Subscribe(String),
    /// For a notification whose parameters include `params`.
    Wait {
        method: String,
        params: Value,
    },
    Parallel(Vec<Step>),
    Restart,
}

#[derive(Debug)]
pub(super) struct SnapshotName {
    pub(super) name: String,
    /// The user chose it, so it may not be numbered to make it unique.
    pub(super) chosen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Era {
    Both,
    Modern,
    Legacy,
}

impl Era {
    pub(super) fn parse(node: Option<&Node>) -> Parsed<Self> {
        let word = node.map(|node| node.one_of("an era", &["modern", "legacy"]));
        Ok(match word.transpose()? {
            None => Self::Both,
            Some("modern") => Self::Modern,
            Some(_) => Self::Legacy,
        })
    }

    pub(super) fn includes(self, revision: Revision) -> bool {
        self == Self::Both || (self == Self::Modern) == revision.is_modern()
    }
}

/// What is blanked in a snapshot.
#[derive(Debug, Default)]
pub(super) struct Redactions {
    pub(super) paths: Vec<Selector>,
    pub(super) patterns: Vec<Regex>,
}

impl Redactions {
    pub(super) fn parse(node: Option<&Node>) -> Parsed<Self> {
        let mut redactions = Self::default();
        for node in node.map(Node::one_or_many).unwrap_or_default() {
            if node.is_map() {
                redactions
                    .patterns
                    .push(expect::pattern(node, "a redaction")?);
            } else if node.text()?.starts_with(['$', 'j']) {
                redactions
                    .paths
                    .push(Selector::parse(node.text()?, node, &[])?);
            } else {
                return Err(node.mistake("redact takes $.PATH, json.PATH or {regex: PATTERN}"));
            }
        }
        Ok(redactions)
    }
}

/// Reads steps that run one after another, so each may use what those before it captured.
pub(super) fn parse_sequence(node: &Node, scope: &mut Scope) -> Parsed<Vec<Step>> {
    let mut steps = Vec::new();
    for node in non_empty(node)? {
        let step = Step::parse(node, scope)?;
        let captures = step.with_inner().flat_map(|step| &step.captures);
        captures.for_each(|capture| scope.declare(&capture.name));
        steps.push(step);
    }
    Ok(steps)
}

fn non_empty(node: &Node) -> Parsed<&[Node]> {
    let steps = Some(node.list()?).filter(|steps| !steps.is_empty());
    steps.ok_or_else(|| node.mistake("there are no steps"))
}

impl Step {
    /// This step and, if it is `parallel`, the steps inside.
    pub(super) fn with_inner(&self) -> impl Iterator<Item = &Self> {
        let inner = match &self.action {
            Action::Parallel(steps) => steps.as_slice(),
            _ => &[],
        };
        std::iter::once(self).chain(inner)
    }

    /// Whether the server shows by an answer that it outlived the step.
    pub(super) fn is_answered(&self) -> bool {
        self.with_inner().all(|step| {
            step.cancel.is_none()
                && !matches!(
                    step.action,
                    Action::Notify { .. } | Action::RawLine(_) | Action::RawBytes(_)
                )
        })
    }

    /// What it asks for on one line, with its variables as they were written.
    pub(super) fn describe(&self) -> String {
        match &self.action {
            Action::Request { method, params } | Action::Wait { method, params } => {
                protocol::describe(&json!({"method": method, "params": params}))
            }
            Action::List(kind) => kind.method().to_owned(),
            _ => String::new(),
        }
    }

    fn parse(node: &Node, scope: &Scope) -> Parsed<Self> {
        let (kind, target) = kind_of(node)?;
        let captures = node.get("capture").map(Node::entries).transpose()?;
        let captures = captures.unwrap_or_default().iter();
        let expect = node.get("expect").map(|node| Expect::parse(node, scope));
        Ok(Self {
            line: node.line,
            action: action(kind, target, node.get("with"), scope)?,
            era: Era::parse(node.get("era"))?,
            expect: expect.transpose()?.unwrap_or_default(),
            captures: captures
                .map(|entry| Capture::parse(&entry.key, &entry.value))
                .collect::<Parsed<_>>()?,
            snapshot: snapshot_name(node.get("snapshot"), target.text().unwrap_or(kind))?,
            redactions: Redactions::parse(node.get("redact"))?,
            answers: answers::parse(node.get("answers"), scope)?,
            cancel: cancel(node)?,
        })
    }
}

/// The key that says what the step does, and its value.
fn kind_of(node: &Node) -> Parsed<(&'static str, &Node)> {
    if !node.is_map() {
        return Err(node.mistake("a step has keys, as in `call: TOOL` or `restart: true`"));
    }
    let kinds = KINDS.map(|(kind, _)| kind);
    node.only_keys("a step", &[&kinds, KINDS[0].1, &["era"]].concat())?;
    let mut present = KINDS
        .iter()
        .filter_map(|(kind, keys)| Some((*kind, *keys, node.get(kind)?)));
    let Some((kind, keys, target)) = present.next() else {
        return Err(node.mistake(format!("a step needs one of {}", kinds.join(", "))));
    };
    if let Some((other, _, at)) = present.next() {
        return Err(at.mistake(format!(
            "one step has both {kind} and {other}; start each step with a dash"
        )));
    }
    node.only_keys(&format!("a {kind} step"), &[keys, &[kind, "era"]].concat())?;
    Ok((kind, target))
}

fn action(kind: &str, target: &Node, with: Option<&Node>, scope: &Scope) -> Parsed<Action> {
    let with = with.filter(|with| !with.is_null());
    let request = |method: &str, params| Action::Request {
        method: method.to_owned(),
        params,
    };
    let method = || target.text().map(str::to_owned);
    Ok(match kind {
        "call" => {
            let params = json!({"name": scope.text(target)?, "arguments": object(with, scope)?});
            request("tools/call", params)
        }
        "read" => request("resources/read", json!({"uri": scope.text(target)?})),
        "prompt" => {
            let params = json!({"name": scope.text(target)?, "arguments": texts(with, scope)?});
            request("prompts/get", params)
        }
        "list" => {
            let word = target.one_of("a list", &LISTS)?;
            let position = LISTS.iter().position(|list| *list == word);
            Action::List(ListKind::ALL[position.unwrap_or_default()])
        }
        "complete" => request("completion/complete", completion(target, scope)?),
        "request" => request(&method()?, object(with, scope)?),
        "notify" => Action::Notify {
            method: method()?,
            params: object(with, scope)?,
        },
        "wait" => Action::Wait {
            method: method()?,
            params: object(with, scope)?,
        },
        "raw" if target.is_map() => Action::RawBytes(hex(target)?),
        "raw" => Action::RawLine(scope.text(target)?),
        "subscribe" => Action::Subscribe(scope.text(target)?),
        "parallel" => {
            let steps = non_empty(target)?
                .iter()
                .map(|node| parallel_step(node, scope));
            Action::Parallel(steps.collect::<Parsed<_>>()?)
        }
        _ if target.as_flag() == Some(true) => Action::Restart,
        _ => return Err(target.mistake("write `restart: true`")),
    })
}

fn parallel_step(node: &Node, scope: &Scope) -> Parsed<Step> {
    if let Some(answers) = node.get("answers") {
        return Err(
            answers.mistake("parallel steps share their answers: put them beside `parallel`")
        );
    }
    let step = Step::parse(node, scope)?;
    match step.action {
        Action::Request { .. } | Action::List(_) | Action::Notify { .. } => Ok(step),
        _ => Err(node.mistake("only requests and notifications can be sent in parallel")),
    }
}

fn snapshot_name(node: Option<&Node>, default: &str) -> Parsed<Option<SnapshotName>> {
    let Some(node) = node else {
        return Ok(None);
    };
    let (name, chosen) = match node.as_flag() {
        Some(false) => return Ok(None),
        Some(true) => (default, false),
        None => (node.text()?, true),
    };
    if chosen && ["yes", "no", "on", "off"].contains(&name.to_lowercase().as_str()) {
        return Err(node.mistake("snapshot takes true, false or a name"));
    }
    Ok(Some(SnapshotName {
        name: crate::snapshot::slug(name),
        chosen,
    }))
}

fn cancel(step: &Node) -> Parsed<Option<Duration>> {
    let Some(node) = step
        .get("cancel")
        .filter(|node| node.as_flag() != Some(false))
    else {
        return Ok(None);
    };
    if let Some(key) = ["expect", "capture", "snapshot"]
        .iter()
        .find(|key| step.get(key).is_some())
    {
        return Err(node.mistake(format!("a cancelled request has no answer to {key}")));
    }
    match node.as_flag() {
        Some(_) => Ok(Some(Duration::ZERO)),
        None => expect::duration(node).map(Some),
    }
}
