//! The history that a server hands to the client's model.

use std::collections::HashMap;

use serde_json::Value;

use super::{Scene, items};
use crate::finding::Severity;
use crate::registry::rule;
use crate::schema::Validator;

rule!(pub(super) BAD_SAMPLING = "sampling/bad-request", Error, ["sampling/request-shape", "message/server-request-shape"],
    what: "A sampling request has the wrong shape.",
    why: "The official clients refuse it.",
    fix: "give `maxTokens` and `messages`, each with the role \"user\" or \"assistant\" and a content block");

rule!(BAD_HISTORY = "sampling/bad-tool-history", Error,
    ["sampling/tool-results-alone", "sampling/tool-use-balanced", "sampling/tool-result-matches-schema"],
    what: "The tool uses and tool results in a sampling request do not match up.",
    why: "Model APIs refuse such a history. A result that does not fit its tool's output schema is a warning.",
    fix: "follow each message with tool uses by one user message that holds a result for each, and nothing else");

fn blocks<'a>(message: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    let content = &message["content"];
    let all = content
        .as_array()
        .map_or(std::slice::from_ref(content), Vec::as_slice);
    all.iter().filter(move |block| block["type"] == kind)
}

/// Judges a request whose shape is sound.
pub(super) fn judge(scene: &Scene, params: &Value) {
    let bad = |cause: &str, message: String| BAD_HISTORY.finding(message).cause(cause);
    let messages = items(&params["messages"]);
    for (index, message) in messages.iter().enumerate() {
        let results = blocks(message, "tool_result").count();
        if results > 0 && results < items(&message["content"]).len() {
            scene.report(bad(
                "mixed",
                format!("messages[{index}] mixes tool results with other content"),
            ));
        }
        let reply = messages
            .get(index + 1)
            .filter(|next| next["role"] == "user");
        let results: HashMap<_, _> = blocks(reply.unwrap_or(&Value::Null), "tool_result")
            .map(|result| (result["toolUseId"].as_str(), result))
            .collect();
        for tool_use in blocks(message, "tool_use") {
            let id = &tool_use["id"];
            let Some(result) = results.get(&id.as_str()) else {
                let message = format!(
                    "the tool use {id} in messages[{index}] has no result in the next message"
                );
                scene.report(bad("unanswered", message));
                continue;
            };
            if let Some(problem) = misfit(params, &tool_use["name"], result) {
                let message = format!(
                    "the result of tool use {id} does not fit the tool's output schema: {problem}"
                );
                scene.report(bad("schema", message).severity(Severity::Warning));
            }
        }
    }
}

fn misfit(params: &Value, name: &Value, result: &Value) -> Option<String> {
    let structured = result
        .get("structuredContent")
        .filter(|_| result["isError"] != true)?;
    let tool = items(&params["tools"])
        .iter()
        .find(|tool| tool["name"] == *name)?;
    Validator::lenient(tool.get("outputSchema")?)
        .ok()?
        .first_error(structured)
}
