//! A small, complete MCP server on rmcp: it keeps notes in memory and serves every revision.
//!
//! `notebook` holds the data and knows nothing of MCP. `tools`, `resources` and `prompts` present
//! it, `server` routes requests to them, and `stdio` and `http` carry the messages.

mod client_log;
mod confirm;
mod http;
mod notebook;
mod prompts;
mod resources;
mod server;
mod stdio;
mod subscriptions;
mod tools;

use std::io::Write;

pub use http::serve_http;
pub use stdio::serve_stdio;

/// Logs go to stderr, because stdout carries the protocol. Unlike `eprintln!`, this does not
/// panic when the client has closed stderr.
fn log(message: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "notes: {message}");
}
