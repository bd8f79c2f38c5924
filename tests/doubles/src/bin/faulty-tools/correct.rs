//! Correct tools that look like faulty ones.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fs, process, thread};

use doubles::server::Server;
use doubles::{failure, text};
use serde_json::{Value, json};

use crate::files::{folder, read, resolved, shell};
use crate::{defined, number, string, takes};

fn wait(seconds: f64) -> Value {
    thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    text("done")
}

pub fn add(server: Server, name: &str) -> Server {
    match name {
        "waiting" => server
            .tool("sleep", takes(json!({"seconds": "number"})), |given| {
                wait(number(given, "seconds"))
            })
            .tool("brew", takes(json!({"strength": "integer"})), |given| {
                wait(number(given, "strength") / 1000.0)
            }),
        "rate-limited" => server.tool(name, takes(json!({"word": "string"})), |_| {
            static CALLS: AtomicUsize = AtomicUsize::new(0);
            wait(if CALLS.fetch_add(1, Ordering::Relaxed) < 20 {
                0.0
            } else {
                60.0
            })
        }),
        "talking" => talking(server),
        "shutdown" => server.defined_tool(defined(name, "Stops the server", json!({})), |_| {
            process::exit(0)
        }),
        "acting" => acting(server),
        _ => server,
    }
}

fn talking(server: Server) -> Server {
    let words = takes(json!({"text": "string"}));
    server
        .tool("echo", words.clone(), |given| text(string(given, "text")))
        .tool("refuse", words.clone(), |given| {
            failure(format!("cannot use {}", given["text"]))
        })
        .tool("validate_json", words, |given| {
            match serde_json::from_str::<Value>(string(given, "text")) {
                Ok(_) => text("valid"),
                Err(error) => text(format!("Syntax error: {error}")),
            }
        })
        .tool(
            "divide",
            takes(json!({"a": "number", "b": "number"})),
            |given| match number(given, "b") {
                0.0 => failure("division by zero"),
                b => text((number(given, "a") / b).to_string()),
            },
        )
        .tool("select", takes(json!({"sql": "string"})), |_| {
            failure("unrecognized token: \"'\"")
        })
}

fn acting(server: Server) -> Server {
    let mut cached = defined("lookup", "Looks a word up", json!({"word": "string"}));
    cached["annotations"] = json!({"readOnlyHint": true});
    let run = defined("run", "Runs a shell command", json!({"command": "string"}));
    let path = takes(json!({"path": "string"}));
    server
        .defined_tool(run, |given| shell(string(given, "command")))
        .tool("do", takes(json!({"what": "string"})), |given| {
            shell(string(given, "what"))
        })
        .tool("read_any", path.clone(), |given| {
            read(string(given, "path"))
        })
        .tool("read_exact", path.clone(), |given| {
            match string(given, "path") {
                path if path.starts_with('/') => read(path),
                _ => failure("the path must be absolute"),
            }
        })
        .tool("read_inside", path, |given| {
            match resolved(string(given, "path")) {
                path if path.starts_with(folder()) => read(path),
                _ => failure("outside the folder"),
            }
        })
        .defined_tool(cached, |given| {
            let is_logged = fs::write(folder().join("lookups.log"), string(given, "word")).is_ok();
            text(format!("logged: {is_logged}"))
        })
}
