//! Rows that need only the judge. A short scenario costs far less than the whole check.

use serde_json::{Value, json};

use super::Sabotage;
use crate::{LATEST_LEGACY, MODERN, notification};

/// One call of a tool that has an output schema.
pub const CALL: &str = "{call: word_count, with: {text: one two}}";
/// A call that must fail.
pub const FAILING_CALL: &str = "{call: read_note, with: {title: none}, expect: {error: true}}";

impl Sabotage {
    /// Runs only these steps, in each era.
    pub fn scripted(self, steps: &[&str]) -> Self {
        self.options(&["test"])
            .scenario(format!("steps: [{}]", steps.join(", ")))
    }

    /// Runs only these steps, in this revision.
    pub fn steps(self, revision: &'static str, steps: &[&str]) -> Self {
        self.scripted(steps).options(&["--revision", revision])
    }

    /// Runs the whole check but for the calls of tools, which are most of its cost.
    pub fn without_calls(self) -> Self {
        self.options(&["--skip", "*"])
    }

    pub fn legacy_call(self) -> Self {
        self.steps(LATEST_LEGACY, &[CALL])
    }

    pub fn modern_call(self) -> Self {
        self.steps(MODERN, &[CALL])
    }

    /// Sends these messages ahead of the answer to each tool call.
    pub fn during_call<const N: usize>(self, messages: [Value; N]) -> Self {
        self.answer("tools/call", move |_, wire| {
            messages
                .iter()
                .for_each(|message| wire.send(message.clone()));
        })
    }

    /// Adds a block to each tool result.
    pub fn block(self, block: Value) -> Self {
        self.result("tools/call", move |result| {
            if let Some(content) = result["content"].as_array_mut() {
                content.push(block.clone());
            }
        })
    }

    /// Answers each tool call with this error.
    pub fn call_error(self, revision: &'static str, error: Value) -> Self {
        self.steps(revision, &[FAILING_CALL])
            .answer("tools/call", move |response, _| {
                *response = json!({"jsonrpc": "2.0", "id": response["id"], "error": error});
            })
    }

    /// Sets one of the server's capabilities, in both eras.
    pub fn declaring(self, name: &'static str, settings: Value) -> Self {
        self.result("*", move |result| {
            if let Some(capabilities) = result.get_mut("capabilities") {
                capabilities[name] = settings.clone();
            }
        })
    }

    /// Replaces text in the lines that the server writes.
    pub fn respelling(self, from: &'static str, to: impl Into<String>) -> Self {
        let to = to.into();
        self.output(move |line, _| {
            *line = String::from_utf8_lossy(line)
                .replace(from, &to)
                .into_bytes();
        })
    }
}

pub fn log(level: &str, data: &str) -> Value {
    notification(
        "notifications/message",
        json!({"level": level, "data": data}),
    )
}
