//! The client that we play: what it declares, and how it answers the server's questions.

use std::sync::Arc;

use serde_json::{Value, json};

type Script = dyn Fn(&str, &Value) -> Option<Value> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) capabilities: Value,
    script: Option<Arc<Script>>,
}

impl Default for Client {
    fn default() -> Self {
        Self::declaring(json!({"elicitation": {}, "roots": {}, "sampling": {}}))
    }
}

impl Client {
    pub(crate) fn declaring(capabilities: Value) -> Self {
        Self {
            capabilities,
            script: None,
        }
    }

    /// `script` gets the method and params of a question, and gives the bare result, or `None` for the default.
    /// It runs under the session's lock, so it must not use the session.
    pub(crate) fn answering(
        self,
        script: impl Fn(&str, &Value) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self {
            script: Some(Arc::new(script)),
            ..self
        }
    }

    pub(crate) fn info() -> Value {
        json!({"name": "mcp-check", "version": env!("CARGO_PKG_VERSION")})
    }

    /// `None` for a method that no client has.
    pub(crate) fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let scripted = self
            .script
            .as_ref()
            .filter(|_| method != "ping")
            .and_then(|script| script(method, params));
        scripted.or_else(|| match method {
            "ping" => Some(json!({})),
            "roots/list" => Some(json!({"roots": []})),
            "elicitation/create" => Some(json!({"action": "decline"})),
            "sampling/createMessage" => Some(json!({
                "role": "assistant",
                "content": {"type": "text", "text": "This is a test client without a model."},
                "model": "mcp-check",
                "stopReason": "endTurn",
            })),
            _ => None,
        })
    }
}
