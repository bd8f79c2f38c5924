//! The proxy that applies one sabotage. A line that no hook alters passes byte for byte.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::{mem, thread};

use serde_json::Value;

use super::{Hooks, MessageHook, Sabotage};
use crate::{error, is_modern, modernize, response};

/// What a hook knows besides its message, and what it can do.
#[derive(Default)]
pub struct Wire {
    /// The client's message in hand, or the request that the server's message answers, as the
    /// client sent it. Otherwise null.
    pub request: Value,
    /// The revision that `initialize` agreed on, or empty.
    pub revision: String,
    /// Free for the hooks of a row to share.
    pub memory: Value,
    /// Whether the client's last request was a modern one.
    modern: bool,
    open: HashMap<String, Value>,
    server: Option<ChildStdin>,
    dropped: bool,
    after: Vec<Value>,
}

impl Wire {
    /// The era of the request in hand, or else of the client's last one.
    pub fn is_modern(&self) -> bool {
        match self.request.get("id") {
            Some(_) => is_modern(&self.request),
            None => self.modern,
        }
    }

    /// Keeps the message in hand from its recipient.
    pub fn drop_message(&mut self) {
        self.dropped = true;
    }

    /// Writes to the client now, ahead of the message in hand.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let mut stdout = io::stdout().lock();
        // A client that has gone also closes stdin, which ends the proxy.
        let _ = stdout
            .write_all(bytes.as_ref())
            .and_then(|()| stdout.flush());
    }

    /// Sends the client a message now, ahead of the one in hand.
    pub fn send(&mut self, message: Value) {
        self.write(line_of(&message));
    }

    /// Sends the client a message just behind the one in hand.
    pub fn send_after(&mut self, message: Value) {
        self.after.push(message);
    }

    pub fn send_to_server(&mut self, message: &Value) {
        self.write_to_server(&line_of(message));
    }

    /// Drops the message in hand, and answers the request with this result, completed for its era.
    pub fn reply(&mut self, mut result: Value) {
        if self.is_modern() {
            let method = self.request["method"].as_str().unwrap_or_default();
            modernize(&mut result, method, "notes");
        }
        self.drop_message();
        self.send(response(&self.request["id"], result));
    }

    /// Drops the message in hand, and answers the request with an error.
    pub fn refuse(&mut self, code: i64, message: &str) {
        self.drop_message();
        self.send(error(&self.request["id"], code, message));
    }

    fn write_to_server(&mut self, bytes: &[u8]) {
        if let Some(server) = &mut self.server {
            // A server that has gone also closes its stdout, which ends the proxy.
            let _ = server.write_all(bytes);
        }
    }

    fn apply(&mut self, hooks: &mut [MessageHook], original: &Value, line: &mut Vec<u8>) {
        let mut message = original.clone();
        hooks.iter_mut().for_each(|hook| hook(&mut message, self));
        if message != *original {
            *line = line_of(&message);
        }
    }

    fn client_line(&mut self, hooks: &mut Hooks, mut line: Vec<u8>) {
        self.request = Value::Null;
        if let Ok(message) = serde_json::from_slice::<Value>(&line) {
            self.request = message.clone();
            if let (Some(id), Some(_)) = (message.get("id"), message.get("method")) {
                self.modern = is_modern(&message);
                self.open.insert(id.to_string(), message.clone());
            }
            self.apply(&mut hooks.client, &message, &mut line);
        } else {
            hooks
                .unparsed
                .iter_mut()
                .for_each(|hook| hook(&mut line, self));
        }
        if !self.dropped {
            self.write_to_server(&line);
        }
        self.settle();
    }

    fn server_line(&mut self, hooks: &mut Hooks, mut line: Vec<u8>) {
        self.request = Value::Null;
        if let Ok(message) = serde_json::from_slice::<Value>(&line) {
            if message.get("method").is_none() {
                self.request = self
                    .open
                    .remove(&message["id"].to_string())
                    .unwrap_or_default();
            }
            if let Some(revision) = message["result"]["protocolVersion"].as_str() {
                self.revision = revision.to_owned();
            }
            self.apply(&mut hooks.server, &message, &mut line);
        }
        hooks
            .output
            .iter_mut()
            .for_each(|hook| hook(&mut line, self));
        if !self.dropped {
            self.write(line);
        }
        self.settle();
    }

    fn settle(&mut self) {
        self.dropped = false;
        for message in mem::take(&mut self.after) {
            self.send(message);
        }
    }
}

fn line_of(message: &Value) -> Vec<u8> {
    format!("{message}\n").into_bytes()
}

#[derive(Clone, Copy)]
enum Side {
    Client,
    Server,
}

/// Sends each chunk that `source` gives, and an empty one at its end.
fn pump(side: Side, mut source: impl Read + Send + 'static, chunks: Sender<(Side, Vec<u8>)>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let size = source.read(&mut buffer).unwrap_or(0);
            if chunks.send((side, buffer[..size].to_vec())).is_err() || size == 0 {
                return;
            }
        }
    });
}

/// Adds a chunk to `pending`, and takes out the lines that it completes.
fn complete_lines(pending: &mut Vec<u8>, chunk: &[u8]) -> Vec<Vec<u8>> {
    let pieces = chunk.split_inclusive(|&byte| byte == b'\n');
    let lines = pieces.filter_map(|piece| {
        pending.extend_from_slice(piece);
        piece.ends_with(b"\n").then(|| mem::take(pending))
    });
    lines.collect()
}

/// Stands between our stdin and stdout and `server`, until it exits.
pub fn run(sabotage: Sabotage, server: &mut Command) -> io::Result<ExitStatus> {
    let (mut hooks, mut wire) = (sabotage.hooks, Wire::default());
    hooks.start.iter_mut().for_each(|hook| hook(&mut wire));
    let mut child = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    wire.server = child.stdin.take();
    let (sender, chunks) = channel();
    pump(Side::Client, io::stdin(), sender.clone());
    pump(Side::Server, child.stdout.take().expect("piped"), sender);
    let (mut from_client, mut from_server) = (Vec::new(), Vec::new());
    for (side, mut chunk) in chunks {
        match side {
            Side::Client if chunk.is_empty() => {
                wire.write_to_server(&from_client);
                wire.server = None;
            }
            Side::Client => {
                hooks
                    .chunk
                    .iter_mut()
                    .for_each(|hook| hook(&mut chunk, &mut wire));
                for line in complete_lines(&mut from_client, &chunk) {
                    wire.client_line(&mut hooks, line);
                }
            }
            Side::Server if chunk.is_empty() => break,
            Side::Server => {
                for line in complete_lines(&mut from_server, &chunk) {
                    wire.server_line(&mut hooks, line);
                }
            }
        }
    }
    wire.write(from_server);
    let status = child.wait()?;
    hooks.end.iter_mut().for_each(|hook| hook(&mut wire));
    Ok(status)
}
