//! Ways to spoil the answer to a request, in either era.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, process, thread};

use serde_json::{Value, json};

use crate::exchange::{Exchange, event};
use crate::has;

/// `Some` if a quirk has dealt with the request. They strike at `tools/list` by default.
pub fn spoil(exchange: &mut Exchange, answer: &Value) -> Option<io::Result<()>> {
    let method = if has("on-call") {
        "tools/call"
    } else {
        "tools/list"
    };
    if answer["result"].is_null() || !(exchange.calls(method) || has("on-all")) {
        return None;
    }
    let text = answer.to_string();
    crate::QUIRKS.iter().find_map(|quirk| {
        Some(match quirk.as_str() {
            "plain-text" => exchange.reply(200, "text/plain", &text),
            "request-202" => exchange.status(202),
            "status-500" => exchange.reply(500, "text/html", "<h1>Internal Server Error</h1>"),
            "status-405" => exchange.status(405),
            "result-400" => exchange.json(400, answer),
            "hang-up" => Err(io::ErrorKind::ConnectionAborted.into()),
            "crash" => {
                eprintln!("the handler blew up");
                process::exit(3)
            }
            "empty-stream" => stream(exchange, ": nothing\n\n"),
            "no-blank-line" => stream(exchange, &format!("data: {text}\n")),
            "event-type" => stream(exchange, &format!("event: result\n{}", event(answer))),
            "odd-framing" => {
                let lines = text.replacen(',', ",\r\ndata:", 1);
                stream(
                    exchange,
                    &format!("\u{feff}: hi\revent: ping\rdata: 1\r\rdata:{lines}\r\n\r\n"),
                )
            }
            "gzip" => {
                exchange
                    .set("Content-Encoding", "gzip")
                    .reply(200, "application/json", "\u{1f}")
            }
            "endless-body" => forever(exchange, "application/json", "[", &"0,".repeat(1 << 19), 0),
            "endless-event" => forever(
                exchange,
                "text/event-stream",
                "data: ",
                &"x".repeat(1 << 20),
                0,
            ),
            "endless-stream" => forever(
                exchange,
                "text/event-stream",
                ":\n",
                &": more\n\n".repeat(1 << 12),
                1,
            ),
            "chatter" => {
                let log = doubles::notification("notifications/spam", json!({}));
                forever(
                    exchange,
                    "text/event-stream",
                    ":\n",
                    &event(&log).repeat(1000),
                    0,
                )
            }
            "keep-alives" => forever(exchange, "text/event-stream", ":\n", ":\n\n", 50),
            "dripping-stream" => forever(exchange, "text/event-stream", "data: {", " ", 50),
            _ => return None,
        })
    })
}

/// Fails if it is slow and more than four calls overlap.
pub fn echo() -> Value {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    if has("slow") {
        let others = RUNNING.fetch_add(1, Ordering::SeqCst);
        thread::sleep(Duration::from_millis(100));
        RUNNING.fetch_sub(1, Ordering::SeqCst);
        if others >= 4 {
            return doubles::failure("too many calls at once");
        }
    }
    doubles::text("echo")
}

pub fn stream(exchange: &mut Exchange, events: &str) -> io::Result<()> {
    exchange.begin_stream(events)?;
    match has("stream-left-open") {
        true => exchange.hold(),
        false => exchange.end(),
    }
}

fn forever(
    exchange: &mut Exchange,
    media_type: &str,
    first: &str,
    more: &str,
    pause: u64,
) -> io::Result<()> {
    exchange.begin(media_type, first)?;
    loop {
        exchange.write(more)?;
        thread::sleep(Duration::from_millis(pause));
    }
}
