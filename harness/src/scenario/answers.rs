//! A scenario's scripted answers to what a server asks of its client.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::node::{Node, Parsed};
use super::variables::{Scope, Variables};
use crate::lock;
use crate::session::Client;

/// Each key of `answers`, which is also the client capability, with the method that it answers.
pub(super) const KINDS: [(&str, &str); 3] = [
    ("elicitation", "elicitation/create"),
    ("sampling", "sampling/createMessage"),
    ("roots", "roots/list"),
];

/// Pairs of a method and a whole result, in the order of their use.
pub(super) type Answers = Vec<(&'static str, Value)>;

/// The answers that are still to be given. The last one for a method is given again and again.
#[derive(Clone, Default)]
pub(super) struct Script(Arc<Mutex<HashMap<&'static str, VecDeque<Value>>>>);

impl Script {
    pub(super) fn load(&self, answers: &Answers, variables: &Variables) {
        let mut queues = lock(&self.0);
        queues.clear();
        for (method, result) in answers {
            queues
                .entry(method)
                .or_default()
                .push_back(variables.fill(result));
        }
    }

    fn next(&self, method: &str) -> Option<Value> {
        let mut queues = lock(&self.0);
        let queue = queues.get_mut(method)?;
        if queue.len() > 1 {
            queue.pop_front()
        } else {
            queue.front().cloned()
        }
    }

    /// A client that answers from this script and, where it is silent, from `fallback`.
    pub(super) fn client(&self, fallback: &Self) -> Client {
        let (first, second) = (self.clone(), fallback.clone());
        Client::default()
            .answering(move |method, _| first.next(method).or_else(|| second.next(method)))
    }
}

pub(super) fn parse(node: Option<&Node>, scope: &Scope) -> Parsed<Answers> {
    let Some(node) = node else {
        return Ok(Vec::new());
    };
    node.only_keys("answers", &KINDS.map(|(key, _)| key))?;
    let mut answers = Vec::new();
    for (key, method) in KINDS {
        let Some(items) = node.get(key).map(Node::one_or_many) else {
            continue;
        };
        let each = |read: fn(&Node, &Scope) -> Parsed<Value>| {
            items
                .iter()
                .map(|item| read(item, scope))
                .collect::<Parsed<Vec<_>>>()
        };
        let results = match key {
            "elicitation" => each(elicitation)?,
            "sampling" => each(sampling)?,
            _ => vec![json!({"roots": each(root)?})],
        };
        answers.extend(results.into_iter().map(|result| (method, result)));
    }
    Ok(answers)
}

fn elicitation(node: &Node, scope: &Scope) -> Parsed<Value> {
    let action = |node: &Node| {
        let action = node.one_of("an action", &["accept", "decline", "cancel"]);
        action.map(Value::from)
    };
    if !node.is_map() {
        return Ok(json!({"action": action(node)?}));
    }
    node.only_keys("an elicitation answer", &["action", "content", "_meta"])?;
    let mut result = scope.value(node)?;
    result["action"] = node.get("action").map_or(Ok("accept".into()), action)?;
    Ok(result)
}

fn sampling(node: &Node, scope: &Scope) -> Parsed<Value> {
    if node.is_map() {
        return match ["role", "content", "model"]
            .iter()
            .find(|key| node.get(key).is_none())
        {
            Some(key) => Err(node.mistake(format!("a whole sampling result needs {key}"))),
            None => scope.value(node),
        };
    }
    let content = json!({"type": "text", "text": scope.text(node)?});
    Ok(
        json!({"role": "assistant", "content": content, "model": "scripted", "stopReason": "endTurn"}),
    )
}

fn root(node: &Node, scope: &Scope) -> Parsed<Value> {
    if !node.is_map() {
        return Ok(json!({"uri": scope.text(node)?}));
    }
    node.only_keys("a root", &["uri", "name", "_meta"])?;
    node.get("uri")
        .ok_or_else(|| node.mistake("a root needs a uri"))?;
    scope.value(node)
}
