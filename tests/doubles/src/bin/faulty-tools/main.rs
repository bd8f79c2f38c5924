//! Tools with planted input faults, and correct ones that tempt a fuzzer.
//!
//! `faulty-tools NAME[,NAME...] [FOLDER]` serves the named groups. File tools work in FOLDER.

mod correct;
mod files;
mod inputs;
mod sequences;

use std::io::{self, BufRead};
use std::{env, process, thread};

use doubles::server::Server;
use serde_json::{Value, json};

fn main() {
    let names = env::args().nth(1).expect("the groups to serve");
    let mut server = Server::new("faulty-tools").legacy_only();
    for name in names.split(',') {
        let groups = [inputs::add, sequences::add, files::add, correct::add];
        server = groups.iter().fold(server, |server, add| add(server, name));
    }
    match names.as_str() {
        "lost-update" | "rate-limited" | "reused-id" | "mixed-up" | "mixed-sums"
        | "cancel-race" | "locked-update" => serve_concurrently(&server, &names),
        _ => server.serve_stdio(),
    }
}

/// Runs each call on a thread of its own.
fn serve_concurrently(server: &Server, name: &str) {
    thread::scope(|scope| {
        let mut calls: Vec<(Value, thread::ScopedJoinHandle<'_, ()>)> = Vec::new();
        for line in io::stdin().lock().split(b'\n').map_while(Result::ok) {
            let Ok(message) = serde_json::from_slice::<Value>(&line) else {
                continue;
            };
            calls.retain(|(_, call)| !call.is_finished());
            let is_running = calls
                .iter()
                .any(|(id, _)| *id == message["params"]["requestId"]);
            if name == "cancel-race" && is_running && calls.len() > 2 {
                eprintln!("the call's channel is closed");
                process::exit(1);
            }
            let (id, is_call) = (message["id"].clone(), message["method"] == "tools/call");
            let answer = move || {
                server
                    .answer(&message)
                    .into_iter()
                    .for_each(|answer| println!("{answer}"))
            };
            match is_call {
                true => calls.push((id, scope.spawn(answer))),
                false => answer(),
            }
        }
    });
}

/// An object in which every property is required, but for names that end in `?`.
fn takes(properties: Value) -> Value {
    let mut schema = json!({"type": "object", "properties": {}, "required": []});
    for (name, property) in properties.as_object().unwrap() {
        schema["properties"][name.trim_end_matches('?')] = match property {
            Value::String(type_name) => json!({"type": type_name}),
            other => other.clone(),
        };
        if !name.ends_with('?') {
            schema["required"]
                .as_array_mut()
                .unwrap()
                .push(name.as_str().into());
        }
    }
    schema
}

fn defined(name: &str, description: &str, properties: Value) -> Value {
    json!({"name": name, "description": description, "inputSchema": takes(properties)})
}

fn string<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default()
}

fn number(arguments: &Value, name: &str) -> f64 {
    arguments[name].as_f64().unwrap_or_default()
}

/// Dies as an uncaught exception would, if `condition` holds.
#[track_caller]
fn dies_if(condition: bool) -> Value {
    assert!(!condition, "planted fault");
    doubles::text("done")
}

fn freeze() -> ! {
    loop {
        thread::park();
    }
}
