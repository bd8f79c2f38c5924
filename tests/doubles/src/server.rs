//! A small, correct, sequential server of both eras, for doubles to build on.
//!
//! ```text
//! Server::new("echo")
//!     .tool("echo", json!({"type": "object", "properties": {}}), |arguments| text(arguments.to_string()))
//!     .serve_stdio();
//! ```

use std::collections::HashMap;
use std::io::{self, BufRead, Write};

use serde_json::{Value, json};

use crate::{
    CLIENT_CAPABILITIES, LATEST_LEGACY, MODERN, PROTOCOL_VERSION, error, failure, is_modern,
    modernize, response,
};

const LEGACY: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", LATEST_LEGACY];

/// A result, or the code and message of an error.
pub type Outcome = Result<Value, (i64, String)>;
type Handler = Box<dyn Fn(&Value) -> Outcome + Send + Sync>;

/// It keeps no state, so one instance can serve any number of connections.
pub struct Server {
    name: String,
    capabilities: Value,
    tools: Vec<(Value, Handler)>,
    methods: HashMap<String, Handler>,
    legacy: bool,
    modern: bool,
}

impl Server {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            capabilities: json!({}),
            tools: Vec::new(),
            methods: HashMap::new(),
            legacy: true,
            modern: true,
        }
    }

    pub fn legacy_only(mut self) -> Self {
        self.modern = false;
        self
    }

    pub fn modern_only(mut self) -> Self {
        self.legacy = false;
        self
    }

    /// A tool without annotations. See [`Self::defined_tool`].
    pub fn tool(
        self,
        name: &str,
        input_schema: Value,
        run: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        let definition = json!({"name": name, "description": name, "inputSchema": input_schema});
        self.defined_tool(definition, run)
    }

    /// A tool that turns arguments into a result. It runs only if the top-level arguments are
    /// present and typed as the schema says.
    pub fn defined_tool(
        self,
        definition: Value,
        run: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        let schema = definition["inputSchema"].clone();
        self.raw_tool(definition, move |params| {
            let none = json!({});
            let arguments = params.get("arguments").unwrap_or(&none);
            Ok(misfit(&schema, arguments).map_or_else(|| run(arguments), failure))
        })
    }

    /// A tool that gets the request's whole `params`, unchecked.
    pub fn raw_tool(
        mut self,
        definition: Value,
        run: impl Fn(&Value) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        self.tools.push((definition, Box::new(run)));
        self.capability("tools", json!({}))
    }

    pub fn capability(mut self, name: &str, settings: Value) -> Self {
        self.capabilities[name] = settings;
        self
    }

    /// Serves a further method, or replaces a built-in one. The handler gets `params`.
    pub fn method(
        mut self,
        method: &str,
        handle: impl Fn(&Value) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        self.methods.insert(method.to_owned(), Box::new(handle));
        self
    }

    /// Answers each line of stdin until it closes.
    pub fn serve_stdio(&self) {
        for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            let answer = match serde_json::from_slice(&line) {
                Ok(message) => self.answer(&message),
                Err(_) if line.trim_ascii().is_empty() => None,
                Err(_) => Some(error(&Value::Null, -32700, "Parse error")),
            };
            let Some(answer) = answer else { continue };
            if io::stdout()
                .write_all(format!("{answer}\n").as_bytes())
                .is_err()
            {
                return;
            }
        }
    }

    /// The answer to a message or a batch, if it is due one.
    pub fn answer(&self, message: &Value) -> Option<Value> {
        if let Some(batch) = message.as_array().filter(|batch| !batch.is_empty()) {
            let answers: Vec<Value> = batch.iter().filter_map(|one| self.answer(one)).collect();
            return (!answers.is_empty()).then(|| answers.into());
        }
        if message.get("result").or(message.get("error")).is_some() {
            return None;
        }
        let id = message.get("id");
        let readable = id.filter(|id| id.is_string() || id.is_i64() || id.is_u64());
        let method = message["method"].as_str();
        let Some(method) = method.filter(|_| message["jsonrpc"] == "2.0" && id == readable) else {
            let id = readable.unwrap_or(&Value::Null);
            return Some(error(id, -32600, "Invalid request"));
        };
        let (id, params) = (id?, &message["params"]);
        let modern =
            self.modern && (is_modern(message) || method == "server/discover" || !self.legacy);
        if modern && let Some(refusal) = refuse_meta(id, &params["_meta"]) {
            return Some(refusal);
        }
        Some(match self.serve(method, params, modern) {
            Ok(mut result) => {
                if modern {
                    modernize(&mut result, method, &self.name);
                }
                response(id, result)
            }
            Err((code, message)) => error(id, code, &message),
        })
    }

    fn serve(&self, method: &str, params: &Value, modern: bool) -> Outcome {
        let invalid = |message: &str| Err((-32602, message.to_owned()));
        if let Some(handle) = self.methods.get(method) {
            return handle(params);
        }
        match method {
            "server/discover" if modern => {
                Ok(json!({"supportedVersions": [MODERN], "capabilities": self.capabilities}))
            }
            "initialize" if !modern => {
                let known = LEGACY.into_iter().find(|v| params["protocolVersion"] == *v);
                Ok(json!({
                    "protocolVersion": known.unwrap_or(LATEST_LEGACY),
                    "capabilities": self.capabilities,
                    "serverInfo": {"name": self.name, "version": "1.0.0"},
                }))
            }
            "ping" if !modern => Ok(json!({})),
            "tools/list" if !self.tools.is_empty() => match params.get("cursor") {
                Some(_) => invalid("Unknown cursor"),
                None => Ok(json!({"tools": Vec::from_iter(self.tools.iter().map(|tool| &tool.0))})),
            },
            "tools/call" if !self.tools.is_empty() => {
                if params
                    .get("arguments")
                    .is_some_and(|given| !given.is_object())
                {
                    return invalid("The arguments are not an object");
                }
                let found = self
                    .tools
                    .iter()
                    .find(|tool| tool.0["name"] == params["name"]);
                match found {
                    Some((_, run)) => run(params),
                    None => invalid(&format!("Unknown tool: {}", params["name"])),
                }
            }
            _ => Err((-32601, "Method not found".to_owned())),
        }
    }
}

fn refuse_meta(id: &Value, meta: &Value) -> Option<Value> {
    let version = &meta[PROTOCOL_VERSION];
    if !version.is_string() || !meta[CLIENT_CAPABILITIES].is_object() {
        let message = format!("Version {MODERN} needs a version and capabilities in _meta");
        return Some(error(id, -32602, &message));
    }
    (version != MODERN).then(|| {
        let mut refusal = error(id, -32022, "Unsupported protocol version");
        refusal["error"]["data"] = json!({"supported": [MODERN], "requested": version});
        refusal
    })
}

fn misfit(schema: &Value, arguments: &Value) -> Option<String> {
    let required = schema["required"].as_array().into_iter().flatten();
    let mut required = required.filter_map(Value::as_str);
    if let Some(name) = required.find(|name| arguments.get(name).is_none()) {
        return Some(format!("{name} is required"));
    }
    arguments.as_object()?.iter().find_map(|(name, value)| {
        let wanted = schema["properties"][name]["type"].as_str()?;
        let fits = match wanted {
            "string" => value.is_string(),
            "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            "number" => value.is_number(),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            _ => true,
        };
        (!fits).then(|| format!("{name} must be of type {wanted}"))
    })
}
