//! Handles and states of the tasks extension.

use std::collections::VecDeque;

use serde_json::Value;

use super::inspect::inspect;
use super::ledger::remember;
use super::{Scene, members};
use crate::finding::Severity;
use crate::protocol::shapes;
use crate::registry::rule;

rule!(BAD_TASK = "tasks/bad-task", Error, ["tasksext/create-result", "tasksext/get-shape"],
    what: "A task has the wrong shape, or lacks what its status demands.",
    why: "The client cannot follow the task or fetch its outcome.",
    fix: "put the task's fields at the top of the result, with `result`, `error` or `inputRequests` as its status demands");

rule!(BAD_FAILURE = "tasks/bad-failure", Error, ["tasksext/failed-only-for-protocol-errors", "tasksext/failure-explained"],
    what: "A task counts a tool's own error as a failure, or fails without saying why.",
    why: "A client passes only the results of completed tasks to the model. A missing `statusMessage` is a warning.",
    fix: "complete the task with the `isError` result; keep \"failed\" for JSON-RPC errors, and add a `statusMessage`");

rule!(REUSED_KEY = "tasks/reused-input-key", Error, ["tasksext/input-keys-unique"],
    what: "A task uses one key of `inputRequests` for two different requests.",
    why: "A client answers each key once, so the task waits for ever.",
    fix: "give each request in the life of a task a new key");

rule!(GUESSABLE_ID = "tasks/guessable-id", Warning, ["tasksext/id-unguessable"],
    what: "A task's id is very short, or ends in a counter.",
    why: "Whoever knows the id can read or cancel the task.",
    fix: "use a random UUID");

pub(super) const EXTENSION: &str = "io.modelcontextprotocol/tasks";
const MIN_ID_LENGTH: usize = 10;

pub(super) fn created(scene: &Scene, handle: &Value) {
    inspect(scene, &BAD_TASK, &shapes::TASK, "", handle);
    let Some(id) = handle["taskId"].as_str() else {
        return;
    };
    let counted = id.rsplit_once(['-', '_']).is_some_and(|(name, number)| {
        number.parse::<u16>().is_ok()
            && !name.contains(|c: char| c.is_ascii_digit() || c.is_uppercase())
    });
    if id.len() < MIN_ID_LENGTH || counted {
        scene.report(GUESSABLE_ID.finding(format!("the task id {id:?} can be guessed")));
    }
}

/// The input requests seen so far, each with its task and key.
#[derive(Default)]
pub(super) struct Tasks(VecDeque<(Value, String, Value)>);

impl Tasks {
    pub(super) fn fetched(&mut self, scene: &Scene, task: &Value) {
        let failed = task["status"] == "failed";
        if failed && task["result"]["isError"] == true {
            return scene.report(
                BAD_FAILURE.finding(
                    "a task whose tool returned `isError` is \"failed\", not \"completed\"",
                ),
            );
        }
        inspect(scene, &BAD_TASK, &shapes::DETAILED_TASK, "", task);
        if failed && task.get("statusMessage").is_none() {
            let finding = BAD_FAILURE.finding("a failed task has no `statusMessage`");
            scene.report(finding.cause("unexplained").severity(Severity::Warning));
        }
        let id = &task["taskId"];
        for (key, request) in members(&task["inputRequests"]) {
            match self.0.iter().find(|seen| seen.0 == *id && seen.1 == *key) {
                Some(seen) if seen.2 == *request => {}
                Some(_) => scene.report(
                    REUSED_KEY.finding(format!("the key {key:?} now stands for another request")),
                ),
                None => drop(remember(
                    &mut self.0,
                    (id.clone(), key.clone(), request.clone()),
                )),
            }
        }
    }
}
