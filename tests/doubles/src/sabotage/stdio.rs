//! Faults of the byte stream and of the process.

use std::process::exit;

use serde_json::{Value, json};

use super::{Sabotage, Wire};

const NO_CALLS: &[&str] = &["--skip", "*"];
const STRAY: &str = "stdio/stray-output";

/// A fault in the bytes of each answer to `prompts/list`.
fn in_one_line(name: &'static str, rule: &'static str, alter: fn(&mut Vec<u8>)) -> Sabotage {
    Sabotage::new(name, rule)
        .options(NO_CALLS)
        .output(move |line, wire| {
            if wire.request["method"] == "prompts/list"
                && line.windows(9).any(|bytes| bytes == b"\"prompts\"")
            {
                alter(line);
            }
        })
}

/// Puts raw bytes where a member of the result goes.
fn add_member(line: &mut Vec<u8>, member: &[u8]) {
    let at = line
        .windows(9)
        .position(|bytes| bytes == b"\"prompts\"")
        .unwrap();
    line.splice(at..at, member.iter().copied());
}

fn is_call(request: &Value, tool: &str) -> bool {
    request["params"]["name"] == tool
}

fn print(text: &'static str) -> impl FnMut(&mut Wire) + Send {
    move |wire| wire.write(text)
}

pub fn table() -> Vec<Sabotage> {
    vec![
        Sabotage::new("banner", STRAY)
            .options(NO_CALLS)
            .at_start(print("Notes v1\n\nready\n"))
            .says("Notes v1\nready")
            .says("start-up")
            .says("eprintln!"),
        Sabotage::new("npm-banner", STRAY)
            .options(NO_CALLS)
            .at_start(print("\n> notes@1.0.0 start\n> node index.js\n\n"))
            .says("npm run --silent"),
        in_one_line("python-dict", STRAY, |line| {
            *line = String::from_utf8_lossy(line).replace('"', "'").into();
        })
        .says("json.dumps"),
        in_one_line("encoded-twice", STRAY, |line| {
            *line = format!("{}\n", json!(String::from_utf8_lossy(line).trim())).into();
        })
        .says("serialise it once"),
        Sabotage::new("json-log", STRAY)
            .options(NO_CALLS)
            .at_start(print("{\"level\":30,\"msg\":\"up\"}\n"))
            .says("not JSON-RPC"),
        Sabotage::new("glued-banner", STRAY)
            .options(NO_CALLS)
            .at_start(print("loading..."))
            .says("loading...")
            .says("destroys"),
        Sabotage::new("text-at-exit", STRAY)
            .options(NO_CALLS)
            .at_end(print("bye\n"))
            .says("at exit")
            .severity("warning"),
        Sabotage::new("print-in-tool", STRAY)
            .options(&["--allow", "*"])
            .says("saving…")
            .request("tools/call", |request, wire| {
                if is_call(request, "save_note") {
                    wire.write("saving…\n");
                }
            }),
        Sabotage::new("echoed-requests", STRAY)
            .options(NO_CALLS)
            .request("tools/list", |request, wire| {
                wire.write(format!("{request}\n"))
            }),
        Sabotage::new("logged-answers", STRAY)
            .options(NO_CALLS)
            .answer("tools/list", |answer, wire| {
                wire.write(format!("sending {answer}\n"))
            }),
        Sabotage::new("bom", "stdio/byte-order-mark")
            .options(NO_CALLS)
            .at_start(print("\u{feff}")),
        in_one_line("blank-line", "stdio/blank-line", |line| line.push(b'\n')).severity("warning"),
        in_one_line("pretty-printed", "stdio/multiline-message", |line| {
            *line = format!("{:#}\n", serde_json::from_slice::<Value>(line).unwrap()).into();
        }),
        in_one_line("latin-1", "json/invalid-utf8", |line| {
            add_member(line, b"\"note\":\"caf\xe9\",")
        })
        .says(r"caf\xe9"),
        in_one_line("nan", "json/non-finite-number", |line| {
            add_member(line, b"\"score\":NaN,")
        })
        .says("bare NaN"),
        in_one_line("unescaped-quote", "json/malformed", |line| {
            add_member(line, br#""note":"a "b" c","#)
        }),
        Sabotage::new("no-newline", "stdio/missing-newline")
            .options(NO_CALLS)
            .output(|line, _| _ = line.pop()),
        Sabotage::new("exit-0-in-tool", "process/crash")
            .options(&["--allow", "*"])
            .says("status 0")
            .says("last words")
            .request("tools/call", |request, _| {
                if is_call(request, "word_count") {
                    eprintln!("last words");
                    exit(0);
                }
            }),
        Sabotage::new("same-cursor", "pagination/endless")
            .options(NO_CALLS)
            .request("prompts/list", |_, wire| {
                wire.reply(json!({"prompts": [], "nextCursor": ""}));
            }),
        Sabotage::new("list-refused", "capability/list-refused")
            .options(NO_CALLS)
            .request("prompts/list", |_, wire| wire.refuse(-32601, "no")),
        Sabotage::new("no-discover", "discover/missing")
            .options(NO_CALLS)
            .request("server/discover", |_, wire| wire.refuse(-32601, "no")),
        Sabotage::new("refuses-both-eras", "start/handshake-refused")
            .request("*", |_, wire| wire.refuse(-32603, "no")),
        Sabotage::legal("crlf").output(|line, _| line.insert(line.len() - 1, b'\r')),
        Sabotage::legal("loud-on-stderr")
            .request("*", |_, _| eprintln!("{}", "Error: ".repeat(500))),
    ]
}
