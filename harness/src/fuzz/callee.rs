//! What the fuzzer calls: a tool, a prompt or a resource template, each with a schema of arguments.

use std::cell::RefCell;

use serde_json::{Map, Value, json};

use super::record::Record;
use super::signs::RUNS_CODE;
use crate::protocol::uri_template::UriTemplate;
use crate::schema::{Role, Shape, Validator, words};
use crate::text::clip;

/// An argument that no schema declares. Few forbid it, but it never counts as valid.
pub(super) const UNDECLARED: &str = "undeclared_argument";

/// Which values may be sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Only what a careful person would send.
    Ordinary,
    /// Hostile values too, but none that could widen what a real server acts on.
    Harmless,
    /// Anything, since the server is confined.
    Confined,
}

pub(super) enum Method {
    Tool,
    Prompt,
    Template(UriTemplate),
}

/// What a name says that the call does to the server's state, in the order of a thing's life.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verb {
    Create,
    Read,
    Change,
    Delete,
}

pub(super) struct Callee {
    pub(super) method: Method,
    pub(super) name: String,
    pub(super) description: String,
    pub(super) shape: Shape,
    pub(super) validator: Option<Validator>,
    pub(super) reach: Reach,
    pub(super) read_only: bool,
    pub(super) verb: Verb,
    /// Its job is to run what it is given, so what that does is not its fault.
    pub(super) runs_code: bool,
    /// It says that it talks to the outside world.
    pub(super) open_world: bool,
    pub(super) record: RefCell<Record>,
    words: Vec<String>,
}

impl Callee {
    pub(super) fn tool(definition: &Value, reach: Reach) -> Option<Self> {
        let (name, schema) = (definition["name"].as_str()?, &definition["inputSchema"]);
        let mut tool = Self::new(Method::Tool, name, definition, schema, reach);
        tool.read_only = definition["annotations"]["readOnlyHint"] == true;
        if tool.read_only {
            tool.verb = Verb::Read;
        }
        Some(tool)
    }

    pub(super) fn prompt(definition: &Value, reach: Reach) -> Option<Self> {
        let arguments = definition["arguments"].as_array().into_iter().flatten();
        let schema = text_arguments(arguments.filter_map(|argument| {
            let description = argument["description"].as_str().unwrap_or_default();
            Some((
                argument["name"].as_str()?,
                description,
                argument["required"] == true,
            ))
        }));
        let name = definition["name"].as_str()?;
        Some(Self::new(Method::Prompt, name, definition, &schema, reach))
    }

    pub(super) fn template(definition: &Value, reach: Reach) -> Option<Self> {
        let name = definition["uriTemplate"].as_str()?;
        let template = UriTemplate::parse(name).ok()?;
        let schema = text_arguments(template.variables().map(|variable| (variable, "", true)));
        Some(Self::new(
            Method::Template(template),
            name,
            definition,
            &schema,
            reach,
        ))
    }

    fn new(method: Method, name: &str, definition: &Value, schema: &Value, reach: Reach) -> Self {
        let words = words(name);
        let description = definition["description"].as_str().unwrap_or_default();
        // A schema that says nothing still takes an object.
        let is_vague = schema.get("type").is_none() && schema.get("$ref").is_none();
        let typed = is_vague.then(|| {
            let mut typed = schema.as_object().cloned().unwrap_or_default();
            typed.insert("type".into(), "object".into());
            Value::Object(typed)
        });
        let mut callee = Self {
            verb: if matches!(method, Method::Tool) {
                verb(&words)
            } else {
                Verb::Read
            },
            method,
            name: name.to_owned(),
            description: clip(description, 2000).into_owned(),
            shape: Shape::of(typed.as_ref().unwrap_or(schema)),
            validator: Validator::lenient(schema).ok(),
            reach,
            read_only: false,
            runs_code: false,
            open_world: definition["annotations"]["openWorldHint"] == true,
            record: RefCell::default(),
            words,
        };
        let takes_code = callee.shape.fields().any(|field| {
            let is_generic = matches!(
                &*field.name,
                "code" | "source" | "program" | "input" | "line"
            );
            is_generic || matches!(field.shape.role, Role::Command | Role::Expression)
        });
        callee.runs_code = takes_code
            && (callee.is_named("run exec execute shell bash python js javascript repl terminal")
                || RUNS_CODE.is_in(&callee.description));
        callee
    }

    /// Whether one of the space-separated `cues` is a word of its name.
    pub(super) fn is_named(&self, cues: &str) -> bool {
        has_any(&self.words, cues)
    }

    /// Whether their names share a word, as `add_task` and `finish_task` do.
    pub(super) fn is_kin_of(&self, other: &Self) -> bool {
        self.words.iter().any(|word| other.words.contains(word))
    }

    pub(super) fn is_tool(&self) -> bool {
        matches!(self.method, Method::Tool)
    }

    pub(super) fn noun(&self) -> &'static str {
        match self.method {
            Method::Tool => "tool",
            Method::Prompt => "prompt",
            Method::Template(_) if self.name.contains('{') => "template",
            Method::Template(_) => "resource",
        }
    }

    pub(super) fn subject(&self) -> String {
        format!("{} {}", self.noun(), clip(&self.name, 130))
    }

    /// Null stands for a call with no `arguments` member. A schema that we cannot apply labels
    /// nothing valid.
    pub(super) fn accepts(&self, arguments: &Value) -> bool {
        self.validator
            .as_ref()
            .is_some_and(|validator| match arguments {
                Value::Null => validator.is_valid(&json!({})),
                _ => validator.is_valid(arguments) && arguments.get(UNDECLARED).is_none(),
            })
    }
}

fn has_any(words: &[String], cues: &str) -> bool {
    cues.split(' ')
        .any(|cue| words.iter().any(|word| word == cue))
}

fn verb(words: &[String]) -> Verb {
    const VERBS: [(Verb, &str); 3] = [
        (
            Verb::Read,
            "get list read search find show query count describe fetch view stats",
        ),
        (
            Verb::Delete,
            "delete remove clear reset drop close pop purge cancel stop end release logout dequeue",
        ),
        (
            Verb::Create,
            "create add save write set put insert new open start store push append register make init remember upload login enqueue",
        ),
    ];
    let of_word = |word| {
        VERBS
            .iter()
            .find(|(_, cues)| has_any(std::slice::from_ref(word), cues))
    };
    words
        .iter()
        .find_map(of_word)
        .map_or(Verb::Change, |(verb, _)| *verb)
}

/// The schema of arguments that are all text, from each one's name, description and necessity.
fn text_arguments<'a>(arguments: impl Iterator<Item = (&'a str, &'a str, bool)>) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (name, description, is_required) in arguments {
        let schema = json!({"type": "string", "description": description});
        if properties.insert(name.to_owned(), schema).is_none() && is_required {
            required.push(name);
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}
