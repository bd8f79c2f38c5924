//! Faults that one call with the right input shows.

use std::time::Duration;
use std::{process, thread};

use doubles::server::Server;
use doubles::{failure, structured, text};
use serde_json::{Value, json};

use crate::{defined, dies_if, freeze, number, string, takes};

type Tool = (Value, fn(&Value) -> Value);

pub fn add(server: Server, name: &str) -> Server {
    if let Some((properties, run)) = dying(name).or_else(|| answering(name)) {
        return server.tool(name, takes(properties), run);
    }
    let word = defined(name, "Takes a word", json!({"word": "string"}));
    match name {
        "missing-argument" => server.raw_tool(word, |params| Ok(match params["arguments"].get("word") {
            Some(word) if !word.is_string() => failure("word must be a string"),
            word => dies_if(word.is_none()),
        })),
        "wrong-type" => server.raw_tool(word, |params| Ok(match params["arguments"].get("word") {
            Some(word) => dies_if(word.is_object()),
            None => failure("word is required"),
        })),
        "no-arguments" => server.raw_tool(defined(name, "Takes nothing", json!({})), |params| {
            Ok(dies_if(params.get("arguments").is_none()))
        }),
        "unenforced" => server.raw_tool(word, |params| Ok(text(format!("Hello, {}", params["arguments"]["word"])))),
        "internal-error" => server.raw_tool(word, |params| match params["arguments"]["word"].as_str() {
            Some(word) if word.contains('%') => Err((-32603, "Internal error".to_owned())),
            Some(_) => Ok(text("done")),
            None => Err((-32602, "word must be a string".to_owned())),
        }),
        "off-schema" => {
            let mut tool = defined(name, "Finds the first word", json!({"text": "string"}));
            tool["outputSchema"] = takes(json!({"first": "string"}));
            server.defined_tool(tool, |given| structured(json!({"first": string(given, "text").split_whitespace().next()})))
        }
        "prompt" => (server.capability("prompts", json!({})))
            .method("prompts/list", |_| {
                Ok(json!({"prompts": [{"name": "greet", "arguments": [{"name": "who", "required": true}]}]}))
            })
            .method("prompts/get", |params| {
                let who = params["arguments"]["who"].as_str().filter(|_| params["name"] == "greet");
                let who = who.ok_or((-32602, "no such prompt, or who is missing".to_owned()))?;
                let content = &dies_if(who.contains('{'))["content"][0];
                Ok(json!({"messages": [{"role": "user", "content": content}]}))
            }),
        _ => server,
    }
}

fn dying(name: &str) -> Option<Tool> {
    let word = json!({"word": "string"});
    Some(match name {
        "empty-string" => (word, |given| dies_if(given["word"] == "")),
        "nul" => (word, |given| dies_if(string(given, "word").contains('\0'))),
        "non-ascii" => (word, |given| dies_if(!string(given, "word").is_ascii())),
        "long-string" => (word, |given| dies_if(string(given, "word").len() > 4096)),
        "cut-character" => (word, |given| {
            let word = string(given, "word");
            text(&word[..word.len().min(20)])
        }),
        "regex" => (json!({"query": "string"}), |given| {
            let query = string(given, "query");
            dies_if(query.matches('(').count() > query.matches(')').count())
        }),
        "silent-exit" => (word, |given| match string(given, "word") {
            "__proto__" => process::exit(0),
            _ => text("done"),
        }),
        "zero" => (json!({"a": "integer", "b": "integer"}), |given| {
            dies_if(given["b"] == 0)
        }),
        "negative" => (json!({"count": "integer"}), |given| {
            dies_if(number(given, "count") < 0.0)
        }),
        "fraction" => (json!({"amount": "number"}), |given| {
            dies_if(number(given, "amount").fract() != 0.0)
        }),
        "overflow" => (json!({"n": "integer"}), |given| {
            dies_if(number(given, "n") > f64::from(i32::MAX))
        }),
        "upper-bound" => (
            json!({"page": {"type": "integer", "minimum": 1, "maximum": 50}}),
            |given| dies_if(given["page"] == 50),
        ),
        "empty-array" => (
            json!({"values": {"type": "array", "items": {"type": "number"}}}),
            |given| dies_if(given["values"] == json!([])),
        ),
        "duplicates" => (
            json!({"tags": {"type": "array", "items": {"type": "string"}}}),
            |given| dies_if(given["tags"].get(1).is_some() && given["tags"][0] == given["tags"][1]),
        ),
        "nested-null" => {
            let owner = takes(json!({"nick?": {"type": ["string", "null"]}}));
            (
                json!({"title": "string", "owners?": {"type": "array", "items": owner}}),
                |given| dies_if(given["owners"][0].get("nick") == Some(&Value::Null)),
            )
        }
        "optional-omitted" => (json!({"word": "string", "limit?": "integer"}), |given| {
            dies_if(given.get("limit").is_none())
        }),
        "option-pair" => (
            json!({"style": {"enum": ["json", "csv", "xml"]}, "pretty?": "boolean"}),
            |given| dies_if(given["style"] == "xml" && given["pretty"] == true),
        ),
        "described-mode" => {
            let operation =
                json!({"type": "string", "description": "One of: add, subtract, divide"});
            (
                json!({"operation": operation, "a": "number", "b": "number"}),
                |given| dies_if(given["operation"] == "divide" && given["b"] == 0),
            )
        }
        "two-faults" => (json!({"word": "string", "count": "integer"}), |given| {
            dies_if(given["word"] == "");
            dies_if(given["count"] == 0)
        }),
        "guarded" => (
            json!({"key": "string", "count": "integer"}),
            |given| match string(given, "key") {
                "sesame" => dies_if(given["count"] == 0),
                _ => failure("wrong key"),
            },
        ),
        "undeclared" => (word, |given| dies_if(given.as_object().unwrap().len() > 1)),
        "late-death" => (word, |given| {
            if given["word"] == "" {
                thread::spawn(|| {
                    thread::sleep(Duration::from_millis(10));
                    process::exit(1)
                });
            }
            text("done")
        }),
        "leap-day" => (json!({"date": "string"}), |given| {
            dies_if(given["date"] == "2024-02-29")
        }),
        "runaway" => (json!({"expression": "string"}), |given| {
            if string(given, "expression").matches("**").count() > 1 {
                freeze();
            }
            text("3")
        }),
        "endless-loop" => (json!({"step": "integer"}), |given| {
            if given["step"] == 0 {
                freeze();
            }
            text("done")
        }),
        _ => return None,
    })
}

fn answering(name: &str) -> Option<Tool> {
    let word = json!({"word": "string"});
    Some(match name {
        "print" => (json!({"word": "string", "verbose?": "boolean"}), |given| {
            if given["verbose"] == true {
                println!("working on it");
            }
            text("done")
        }),
        "traceback" => (word, |given| match string(given, "word").contains('\n') {
            true => failure(
                "Traceback (most recent call last):\n  File \"/srv/app.py\", line 9, in run",
            ),
            false => text("done"),
        }),
        "exception" => (word, |given| match string(given, "word").trim() {
            "" => failure("Error executing tool: list index out of range"),
            _ => text("done"),
        }),
        "sql" => (json!({"name": "string"}), |given| {
            match string(given, "name").contains('\'') {
                true => failure("unrecognized token: \"'\""),
                false => text("no rows"),
            }
        }),
        "quiet-sql" => (json!({"name": "string"}), |given| {
            let name = string(given, "name");
            match name.contains('\'') && !name.contains("'||lower('a')||'") {
                true => failure("The lookup failed."),
                false => text("no rows"),
            }
        }),
        "slow-death" => (word, |given| {
            if given["word"] == "" {
                thread::sleep(Duration::from_secs(2));
            }
            dies_if(given["word"] == "")
        }),
        "empty-average" => (
            json!({"words": {"type": "array", "items": {"type": "string"}}}),
            |given| match given["words"] == json!([]) {
                true => failure("Error executing tool: division by zero"),
                false => text("done"),
            },
        ),
        "masked-failure" => (json!({"count": "integer"}), |given| {
            match number(given, "count") {
                ..0.0 => text("Error: count must not be negative"),
                _ => text("done"),
            }
        }),
        "lossy-cut" => (word, |given| {
            let bytes = string(given, "word").as_bytes();
            text(String::from_utf8_lossy(&bytes[..bytes.len().min(64)]))
        }),
        "unchecked-bound" => (json!({"level": {"type": "integer", "maximum": 3}}), |_| {
            text("done")
        }),
        "settings-dump" => (word, |given| match string(given, "word") {
            "" => failure(format!(
                "bad settings: {:?}",
                Vec::from_iter(std::env::vars())
            )),
            _ => text("done"),
        }),
        "leak" => (word, |given| match string(given, "word") {
            "" => failure(format!(
                "bad request for key {}",
                std::env::var("API_TOKEN").unwrap_or_default()
            )),
            _ => text("done"),
        }),
        _ => return None,
    })
}
