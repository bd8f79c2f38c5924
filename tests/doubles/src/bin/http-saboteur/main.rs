//! `http-saboteur PORT [QUIRK]...` is a correct MCP server over HTTP, but for the named quirks.
//!
//! It prints its URL, and serves until its stdin closes. The quirks `legacy`, `modern`, `old`,
//! `json` and `oauth` pick a mode; the others plant faults where `has` asks for them. It also takes
//! proxy requests, and so stands in for a host that is not local.

mod access;
mod answers;
mod exchange;
mod legacy;
mod modern;
mod old;

use std::io::{self, BufReader};
use std::net::{TcpListener, TcpStream};
use std::sync::LazyLock;
use std::{env, process, thread};

use doubles::server::Server;
use serde_json::{Value, json};

use crate::exchange::Exchange;

static QUIRKS: LazyLock<Vec<String>> = LazyLock::new(|| env::args().skip(2).collect());

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let echo = json!({
        "name": "echo",
        "description": "Repeats its arguments, and does nothing else.",
        "inputSchema": {"type": "object", "properties": {
            "region": {"type": "string", "description": "Any text.", "maxLength": 20, "x-mcp-header": "Region"},
            "count": {"type": "integer", "description": "Any digit.", "minimum": 0, "maximum": 9, "x-mcp-header": "Count"},
        }},
        "annotations": {"readOnlyHint": !has("writer")},
    });
    let mut server = Server::new("http-saboteur").defined_tool(echo, |_| answers::echo());
    if has("changes-on-calls") {
        server = server.capability("tools", json!({"listChanged": true}));
    }
    if has("task-list") {
        server = server.capability("tasks", json!({"list": {}}));
        server = server.method("tasks/list", |_| Ok(json!({"tasks": []})));
    }
    match (has("legacy") || has("old"), has("modern")) {
        (true, _) => server.legacy_only(),
        (_, true) => server.modern_only(),
        _ => server,
    }
});

fn has(quirk: &str) -> bool {
    QUIRKS.iter().any(|given| given == quirk)
}

fn main() -> io::Result<()> {
    let port = env::args().nth(1).and_then(|port| port.parse().ok());
    let port = port.ok_or(io::Error::other("usage: http-saboteur PORT [QUIRK]..."))?;
    let listener = match has("wildcard") {
        true => exchange::wildcard_listener(port)?,
        false => TcpListener::bind(("127.0.0.1", port))?,
    };
    println!("http://127.0.0.1:{}/mcp", listener.local_addr()?.port());
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    for stream in listener.incoming() {
        thread::spawn(|| serve(stream?));
    }
    Ok(())
}

fn serve(stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        route(&mut Exchange::read(&mut reader)?)?;
    }
}

fn route(exchange: &mut Exchange) -> io::Result<()> {
    if let Some(refusal) = access::guard(exchange) {
        return refusal;
    }
    if has("old") {
        return old::serve(exchange);
    }
    if exchange.path != "/mcp" {
        return exchange.reply(404, "text/plain", "Not Found");
    }
    if exchange.method == "POST" && exchange.message.is_null() {
        return match has("bad-json-500") {
            true => exchange.reply(500, "text/plain", "Internal Server Error"),
            false => exchange.json(400, &doubles::error(&Value::Null, -32700, "Parse error")),
        };
    }
    let is_modern = exchange.header("mcp-protocol-version") == Some(doubles::MODERN)
        && exchange.header("mcp-session-id").is_none();
    if has("modern") || (!has("legacy") && (is_modern || doubles::is_modern(&exchange.message))) {
        modern::serve(exchange)
    } else {
        legacy::serve(exchange)
    }
}
