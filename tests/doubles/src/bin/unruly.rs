//! `unruly NAME`: a one-tool server that starts, runs or ends badly, in ways that a proxy cannot.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, fs, thread};

use doubles::server::Server;
use doubles::{notification, response, structured, text};
use serde_json::{Value, json};

fn main() {
    let name = env::args().nth(1).expect("usage: unruly NAME");
    start(&name);
    let mut server = Server::new("unruly").tool(
        "echo",
        json!({"type": "object", "properties": {"text": {"type": "string"}}}),
        |_| text("ok"),
    );
    if let Some(schema) = hostile_schema(&name) {
        let tool = json!({"name": "hard", "description": "hard", "inputSchema": schema, "outputSchema": schema});
        let output = json!({"x": "a".repeat(60) + "!"});
        server = server.defined_tool(tool, move |_| structured(output.clone()));
    }
    if name.contains("discover") {
        server = server.legacy_only();
    }
    if name == "content-length" {
        return serve_with_headers(&server);
    }
    let mut buffered = String::new();
    for (index, line) in io::stdin()
        .lock()
        .split(b'\n')
        .map_while(Result::ok)
        .enumerate()
    {
        let Ok(mut request) = serde_json::from_slice::<Value>(&line) else {
            continue;
        };
        if name.ends_with("-pages")
            && let Some(params) = request.get_mut("params")
            && params["cursor"]
                .as_str()
                .is_some_and(|cursor| cursor.parse::<usize>().is_ok())
        {
            doubles::remove(params, "cursor");
        }
        let Some(mut answer) = server.answer(&request) else {
            continue;
        };
        match (
            name.as_str(),
            request["method"].as_str().unwrap_or_default(),
        ) {
            ("unflushed", _) => {
                buffered += &format!("{answer}\n");
                continue;
            }
            ("dies-on-discover", "server/discover") => exit(1),
            ("silent-on-discover", "server/discover") | ("ignores-list", "tools/list") => continue,
            ("freezes", "tools/list") => pause(),
            ("closes-stdout", "tools/list") => {
                // SAFETY: nothing writes to stdout after this.
                unsafe { libc::close(1) };
                pause()
            }
            ("endless-line", "tools/list") => repeat(io::stdout(), &"x".repeat(65536)),
            ("stdout-flood", "tools/list") => repeat(io::stdout(), &"spam\n".repeat(1000)),
            ("stderr-flood", "tools/list") => repeat(io::stderr(), &"spam\n".repeat(10_000)),
            ("notification-flood", "tools/list") => repeat(
                io::stdout(),
                &format!("{}\n", notification("notifications/spam", json!({}))),
            ),
            ("deep-json", "tools/list") => {
                let deep = "[".repeat(200_000) + &"]".repeat(200_000);
                println!(
                    "{}",
                    response(&request["id"], json!({"tools": 0}))
                        .to_string()
                        .replace(":0}", &format!(":{deep}}}"))
                );
                continue;
            }
            ("endless-pages", "tools/list") if answer.get("result").is_some() => {
                answer["result"]["tools"] = json!([]);
                answer["result"]["nextCursor"] = index.to_string().into();
            }
            ("heavy-pages", "tools/list") if answer.get("result").is_some() => {
                answer["result"]["tools"][0]["_meta"] = json!({"padding": "x".repeat(1 << 20)});
                answer["result"]["nextCursor"] = index.to_string().into();
            }
            ("endless-rounds", "tools/call") if answer["result"].get("resultType").is_some() => {
                answer["result"] = json!({"resultType": "input_required", "requestState": "again", "_meta": answer["result"]["_meta"]});
            }
            _ => {}
        }
        println!("{answer}");
    }
    print!("{buffered}");
    assert_ne!(name, "fails-at-eof");
    if matches!(name.as_str(), "ignores-eof" | "ignores-term") {
        pause();
    }
}

fn start(name: &str) {
    let fail = |message: &str| {
        eprintln!("{message}");
        exit(1)
    };
    match name {
        "exits-0" => exit(0),
        "says" => fail(&env::args().nth(2).unwrap()),
        "needs-variable" if env::var("NOTES_DATABASE").is_err() => {
            fail("KeyError: 'NOTES_DATABASE'")
        }
        "needs-folder" if fs::metadata("notes.db").is_err() => fail("cannot open notes.db"),
        "needs-utc" if env::var("TZ").is_ok() => fail("unknown zone PST"),
        "needs-lock" => {
            let lock = Box::leak(Box::new(
                fs::File::create(env::args().nth(2).unwrap()).unwrap(),
            ));
            lock.try_lock().unwrap_or_else(|_| fail("already running"));
        }
        "slow" => thread::sleep(Duration::from_millis(
            env::args().nth(2).unwrap().parse().unwrap(),
        )),
        "never-reads" | "asleep" => pause(),
        // SAFETY: ignoring a signal runs no code of ours.
        "ignores-term" => _ = unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) },
        "daemon" => {
            let mut daemon = Command::new(env::current_exe().unwrap());
            daemon
                .arg("asleep")
                .args(env::args().skip(2))
                .process_group(0);
            std::mem::forget(daemon.spawn());
        }
        _ => {}
    }
}

fn hostile_schema(name: &str) -> Option<Value> {
    let reference = |to: usize| json!({"$ref": format!("#/$defs/d{to}")});
    let mut definitions = match name {
        "reference-loop" => vec![
            json!({"allOf": [reference(1)]}),
            json!({"allOf": [reference(0)]}),
        ],
        "exponential-references" => (1..60)
            .map(|next| json!({"allOf": [reference(next), reference(next)]}))
            .collect(),
        "catastrophic-pattern" => vec![json!({"type": "string", "pattern": r"^(?=a)(a+)+\1$"})],
        "absurd-minimum" => vec![json!({"type": "string", "minLength": 1_000_000_000_000_u64})],
        _ => return None,
    };
    definitions.push(json!({"type": "string"}));
    let definitions = definitions
        .into_iter()
        .enumerate()
        .map(|(at, schema)| (format!("d{at}"), schema));
    Some(
        json!({"type": "object", "properties": {"x": reference(0)}, "required": ["x"], "$defs": Value::from_iter(definitions)}),
    )
}

fn pause() -> ! {
    loop {
        thread::park();
    }
}

fn repeat(mut pipe: impl Write, text: &str) -> ! {
    while pipe.write_all(text.as_bytes()).is_ok() {}
    exit(0)
}

fn serve_with_headers(server: &Server) {
    let (mut stdin, mut line, mut size) = (io::stdin().lock(), String::new(), 0);
    while stdin.read_line(&mut line).is_ok_and(|read| read > 0) {
        if let Some(value) = line.strip_prefix("Content-Length:") {
            size = value.trim().parse().unwrap();
        } else if line.trim().is_empty() {
            let request = serde_json::from_reader((&mut stdin).take(size)).unwrap();
            let answer = server.answer(&request).unwrap().to_string();
            print!("Content-Length: {}\r\n\r\n{answer}", answer.len());
            io::stdout().flush().unwrap();
        }
        line.clear();
    }
}
