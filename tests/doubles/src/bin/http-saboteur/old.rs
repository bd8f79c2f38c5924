//! HTTP+SSE, the transport of 2024-11-05.

use std::collections::HashMap;
use std::env;
use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::{LazyLock, Mutex};

use crate::exchange::{Exchange, chunk, event};
use crate::{SERVER, has, legacy};

/// The open streams, by the path that their messages are posted to.
static STREAMS: LazyLock<Mutex<HashMap<String, TcpStream>>> = LazyLock::new(Mutex::default);

pub fn serve(exchange: &mut Exchange) -> io::Result<()> {
    let mut streams = STREAMS.lock().unwrap();
    if exchange.method == "GET" {
        let path = format!("/messages?id={}", legacy::new_id());
        streams.insert(path.clone(), exchange.socket.try_clone()?);
        drop(streams);
        let endpoint = match env::var("ELSEWHERE") {
            Ok(elsewhere) => elsewhere,
            Err(_) if has("quoted-endpoint") => format!("{path:?}"),
            Err(_) if has("wrong-endpoint") => "/nowhere".to_owned(),
            Err(_) => path,
        };
        exchange.begin_stream(&format!("event: endpoint\ndata: {endpoint}\n\n"))?;
        return exchange.hold();
    }
    let Some(stream) = streams.get_mut(&exchange.path) else {
        return exchange.status(if exchange.path == "/mcp" { 405 } else { 404 });
    };
    if let Some(answer) = SERVER.answer(&exchange.message) {
        let name = if has("event-type") {
            "response"
        } else {
            "message"
        };
        stream.write_all(chunk(&format!("event: {name}\n{}", event(&answer))).as_bytes())?;
    }
    exchange.reply(202, "text/plain", "Accepted")
}
