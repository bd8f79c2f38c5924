//! Streamable HTTP up to 2025-11-25: sessions, the GET stream and resumption.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use crate::exchange::{Exchange, chunk, event};
use crate::{SERVER, answers, has};

#[derive(Default)]
struct Session {
    listener: Option<TcpStream>,
    /// The event with the response, for each stream so far.
    streams: Vec<String>,
}

static SESSIONS: LazyLock<Mutex<HashMap<String, Session>>> = LazyLock::new(Mutex::default);

pub fn new_id() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    let random = if has("counted-ids") {
        count as u64
    } else {
        RandomState::new().hash_one(count)
    };
    format!(
        "session{}{random:016x}",
        if has("spaced-ids") { ' ' } else { '-' }
    )
}

fn session<T>(id: &str, act: impl FnOnce(&mut Session) -> T) -> Option<T> {
    SESSIONS.lock().unwrap().get_mut(id).map(act)
}

pub fn serve(exchange: &mut Exchange) -> io::Result<()> {
    static HAS_OPENED: AtomicBool = AtomicBool::new(false);
    if has("one-session")
        && exchange.calls("initialize")
        && HAS_OPENED.swap(true, Ordering::Relaxed)
    {
        return exchange.json(
            400,
            &doubles::error(&Value::Null, -32600, "Already initialized"),
        );
    }
    let id = if exchange.calls("initialize") {
        let id = new_id();
        SESSIONS
            .lock()
            .unwrap()
            .insert(id.clone(), Session::default());
        if !has("task-list") {
            exchange.set("Mcp-Session-Id", &id);
        }
        id
    } else if has("task-list") && exchange.header("mcp-protocol-version") != Some("1999-01-01") {
        String::new()
    } else if let Some(status) = refusal(exchange) {
        return exchange.json(status, &doubles::error(&Value::Null, -32000, "Bad session"));
    } else {
        exchange.header("mcp-session-id").unwrap_or("").to_owned()
    };
    match exchange.method.as_str() {
        "POST" => post(exchange, &id),
        "GET" if has("get-404") => exchange.status(404),
        "GET" if !has("json") => get(exchange, &id),
        "DELETE" => {
            if !has("undying-sessions") {
                SESSIONS.lock().unwrap().remove(&id);
            }
            exchange.status(200)
        }
        _ => exchange.status(405),
    }
}

fn refusal(exchange: &Exchange) -> Option<u16> {
    let version = exchange.header("mcp-protocol-version");
    match exchange.header("mcp-session-id") {
        None => Some(if has("no-session-404") { 404 } else { 400 }),
        Some(_) if has("forgets-sessions") && exchange.calls("tools/list") => Some(404),
        Some(id) if session(id, |_| ()).is_none() => Some(if has("ended-400") { 400 } else { 404 }),
        Some(_) => match version {
            None => has("demands-version").then_some(400),
            Some(version) => (!version.starts_with("202") && !has("any-version")).then_some(400),
        },
    }
}

fn post(exchange: &mut Exchange, id: &str) -> io::Result<()> {
    let Some(answer) = SERVER.answer(&exchange.message) else {
        return match () {
            () if has("notification-204") => exchange.status(204),
            () if has("notification-error") => exchange.json(
                200,
                &doubles::error(&Value::Null, -32601, "Method not found"),
            ),
            () => exchange.status(202),
        };
    };
    if let Some(spoilt) = answers::spoil(exchange, &answer) {
        return spoilt;
    }
    if has("json") {
        return exchange.json(200, &answer);
    }
    let stream = session(id, |session| {
        let stream = if has("same-event-ids") {
            0
        } else {
            session.streams.len()
        };
        session
            .streams
            .push(format!("id: {stream}-1\n{}", event(&answer)));
        stream
    });
    let stream = stream.unwrap_or(0);
    let priming = if has("unprimed") {
        String::new()
    } else {
        format!("id: {stream}-0\ndata:\n\n")
    };
    let mut events = format!("{priming}id: {stream}-1\n{}", event(&answer));
    if exchange.calls("tools/list") {
        let may_poll = exchange.header("mcp-protocol-version") == Some(doubles::LATEST_LEGACY);
        if has("polls") && (may_poll || has("in-any-revision")) {
            events = format!(
                "{}{priming}",
                if has("no-retry") { "" } else { "retry: 10\n" }
            );
        } else if has("broadcasts") {
            let ping = event(&json!({"jsonrpc": "2.0", "id": stream, "method": "ping"}));
            tell_listener(id, &ping);
            events.insert_str(0, &ping);
        } else if has("answers-on-get") && tell_listener(id, &event(&answer)) {
            return exchange.begin_stream(":\n").and_then(|()| exchange.hold());
        }
    }
    answers::stream(exchange, &events)
}

fn tell_listener(id: &str, text: &str) -> bool {
    let write = |session: &mut Session| {
        session
            .listener
            .as_mut()?
            .write_all(chunk(text).as_bytes())
            .ok()
    };
    session(id, write).flatten().is_some()
}

fn get(exchange: &mut Exchange, id: &str) -> io::Result<()> {
    let resumed = exchange
        .header("last-event-id")
        .and_then(|last| last.split('-').next()?.parse().ok());
    if let Some(stream) = resumed {
        let count = if has("replays-all") { usize::MAX } else { 1 };
        let replay = |session: &mut Session| {
            session
                .streams
                .iter()
                .skip(stream)
                .take(count)
                .cloned()
                .collect()
        };
        let events: String = session(id, replay).unwrap_or_default();
        return answers::stream(exchange, &format!(":\n{events}"));
    }
    let socket = exchange.socket.try_clone()?;
    session(id, |session| {
        session.listener = Some(socket);
        exchange.begin_stream(":\n")
    });
    exchange.hold()
}
