//! Named faults that `saboteur` plants between a client and a correct server.
//!
//! A row names the rule that must catch it, and has hooks that alter, drop or add messages:
//!
//! ```text
//! Sabotage::new("null-cursor", "result/bad-list")
//!     .result("tools/list", |result| result["nextCursor"] = Value::Null)
//!     .says("nextCursor: expected a string, found null")
//! ```

pub mod asks;
pub mod envelope;
pub mod legal;
pub mod lint;
pub mod notifications;
pub mod probes;
mod proxy;
pub mod results;
mod script;
pub mod stdio;

use serde_json::Value;

pub use proxy::{Wire, run};

type MessageHook = Box<dyn FnMut(&mut Value, &mut Wire) + Send>;
type BytesHook = Box<dyn FnMut(&mut Vec<u8>, &mut Wire) + Send>;
type EventHook = Box<dyn FnMut(&mut Wire) + Send>;

/// Every row of every table.
pub fn all() -> impl Iterator<Item = Sabotage> {
    let tables = [
        asks::table,
        envelope::table,
        legal::table,
        lint::table,
        notifications::table,
        results::table,
        probes::table,
        stdio::table,
    ];
    tables.into_iter().flat_map(|table| table())
}

/// One row: what to do to the wire, how to run mcp-check, and what it must report.
#[derive(Default)]
pub struct Sabotage {
    pub name: &'static str,
    /// The rules that must be found. No other error or warning may be.
    pub rules: Vec<&'static str>,
    /// Pieces of the message, evidence or help of those findings.
    pub phrases: Vec<&'static str>,
    /// The severity of the first rule's finding, where it matters.
    pub severity: Option<&'static str>,
    /// What goes on mcp-check's command line before the server. A subcommand may lead.
    pub options: Vec<&'static str>,
    /// The text of a scenario file for the run.
    pub scenario: Option<String>,
    hooks: Hooks,
}

#[derive(Default)]
struct Hooks {
    start: Vec<EventHook>,
    chunk: Vec<BytesHook>,
    unparsed: Vec<BytesHook>,
    client: Vec<MessageHook>,
    server: Vec<MessageHook>,
    output: Vec<BytesHook>,
    end: Vec<EventHook>,
}

impl Sabotage {
    pub fn new(name: &'static str, rule: &'static str) -> Self {
        Self::legal(name).also(rule)
    }

    /// Odd but legal behaviour, which must get no error and no warning.
    pub fn legal(name: &'static str) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }

    /// A further rule that must be found, when a row plants several faults to save a run.
    pub fn also(mut self, rule: &'static str) -> Self {
        self.rules.push(rule);
        self
    }

    pub fn says(mut self, phrase: &'static str) -> Self {
        self.phrases.push(phrase);
        self
    }

    pub fn severity(mut self, severity: &'static str) -> Self {
        self.severity = Some(severity);
        self
    }

    pub fn options(mut self, options: &[&'static str]) -> Self {
        self.options.extend(options);
        self
    }

    pub fn scenario(mut self, yaml: impl Into<String>) -> Self {
        self.scenario = Some(yaml.into());
        self
    }

    /// Alters each result of this method, or of any method for `"*"`.
    pub fn result(
        self,
        method: &'static str,
        mut alter: impl FnMut(&mut Value) + Send + 'static,
    ) -> Self {
        self.answer(method, move |response, _| {
            if let Some(result) = response.get_mut("result") {
                alter(result);
            }
        })
    }

    /// Sees each whole response to this method, or to any method for `"*"`.
    pub fn answer(
        self,
        method: &'static str,
        mut hook: impl FnMut(&mut Value, &mut Wire) + Send + 'static,
    ) -> Self {
        self.server_message(move |message, wire| {
            if is_for(&wire.request, method) {
                hook(message, wire);
            }
        })
    }

    /// Sees each request or notification of the client with this method, or any for `"*"`.
    pub fn request(
        self,
        method: &'static str,
        mut hook: impl FnMut(&mut Value, &mut Wire) + Send + 'static,
    ) -> Self {
        self.client_message(move |message, wire| {
            if is_for(message, method) {
                hook(message, wire);
            }
        })
    }

    /// Sees any JSON that the client sends.
    pub fn client_message(
        mut self,
        hook: impl FnMut(&mut Value, &mut Wire) + Send + 'static,
    ) -> Self {
        self.hooks.client.push(Box::new(hook));
        self
    }

    /// Sees any JSON that the server sends.
    pub fn server_message(
        mut self,
        hook: impl FnMut(&mut Value, &mut Wire) + Send + 'static,
    ) -> Self {
        self.hooks.server.push(Box::new(hook));
        self
    }

    /// Sees what each read of stdin brought, before it is split into lines.
    pub fn chunk(mut self, hook: impl FnMut(&mut Vec<u8>, &mut Wire) + Send + 'static) -> Self {
        self.hooks.chunk.push(Box::new(hook));
        self
    }

    /// Sees each line of the client that is not JSON.
    pub fn unparsed(mut self, hook: impl FnMut(&mut Vec<u8>, &mut Wire) + Send + 'static) -> Self {
        self.hooks.unparsed.push(Box::new(hook));
        self
    }

    /// Alters the bytes of each line of the server, its newline included.
    pub fn output(mut self, hook: impl FnMut(&mut Vec<u8>, &mut Wire) + Send + 'static) -> Self {
        self.hooks.output.push(Box::new(hook));
        self
    }

    /// Runs before the server starts.
    pub fn at_start(mut self, hook: impl FnMut(&mut Wire) + Send + 'static) -> Self {
        self.hooks.start.push(Box::new(hook));
        self
    }

    /// Runs after the server has exited.
    pub fn at_end(mut self, hook: impl FnMut(&mut Wire) + Send + 'static) -> Self {
        self.hooks.end.push(Box::new(hook));
        self
    }
}

fn is_for(request: &Value, method: &str) -> bool {
    request["method"]
        .as_str()
        .is_some_and(|actual| method == "*" || actual == method)
}
