//! What stands before the endpoint: redirects, the rate limit, the Origin check and OAuth.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, io};

use serde_json::json;

use crate::exchange::Exchange;
use crate::has;

const METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

/// `Some` if the request has been dealt with.
pub fn guard(exchange: &mut Exchange) -> Option<io::Result<()>> {
    static REQUESTS: AtomicUsize = AtomicUsize::new(0);
    if exchange.path == "/moved" {
        let location = env::var("ELSEWHERE").unwrap_or("/mcp".to_owned());
        let status = if has("moves-with-302") { 302 } else { 307 };
        return Some(exchange.set("Location", &location).status(status));
    }
    if has("throttles-for-an-hour") {
        return Some(exchange.set("Retry-After", "3600").status(429));
    }
    if has("throttles-once")
        && exchange.calls("tools/list")
        && REQUESTS.fetch_add(1, Ordering::Relaxed) == 0
    {
        return Some(exchange.set("Retry-After", "3").status(429));
    }
    if let Some(status) = foreign(exchange) {
        return Some(exchange.status(status));
    }
    if has("open-cors") {
        exchange.set("Access-Control-Allow-Origin", "*");
    }
    has("oauth").then(|| oauth(exchange))?
}

fn foreign(exchange: &Exchange) -> Option<u16> {
    let origin = exchange.header("origin")?;
    let is_rebound = exchange.header("host")?.contains(".invalid");
    let is_form = exchange.header("content-type") == Some("text/plain");
    if has("host-check") && (is_rebound || is_form) {
        return Some(421);
    }
    let passes =
        has("any-origin") || (has("origin-prefix") && origin.starts_with("http://localhost"));
    (!passes).then_some(if has("origin-400") { 400 } else { 403 })
}

fn oauth(exchange: &mut Exchange) -> Option<io::Result<()>> {
    let origin = format!("http://{}", exchange.header("host")?);
    if exchange.path.starts_with("/.well-known/") {
        return Some(metadata(exchange, &origin));
    }
    let mut challenge = match env::var("ELSEWHERE") {
        _ if has("bare-challenge") => "Bearer realm=\"notes\"".to_owned(),
        Ok(elsewhere) => format!("Bearer resource_metadata=\"{elsewhere}\""),
        Err(_) => format!("Bearer resource_metadata=\"{origin}{METADATA}\", scope=\"read\""),
    };
    let status = match exchange.header("authorization") {
        _ if has("session-suffices") && exchange.header("mcp-session-id").is_some() => return None,
        Some("Bearer right-token") if has("scope-401") && exchange.calls("tools/call") => {
            challenge = "Bearer error=\"insufficient_scope\"".to_owned();
            401
        }
        Some("Bearer right-token") => return None,
        Some(_) if has("any-token") => return None,
        Some(_) if has("bad-token-500") => 500,
        None if has("no-token-403") => 403,
        _ => 401,
    };
    Some(exchange.set("WWW-Authenticate", &challenge).status(status))
}

fn metadata(exchange: &mut Exchange, origin: &str) -> io::Result<()> {
    if exchange.path != METADATA || has("no-metadata") {
        return exchange.status(404);
    }
    let issuers = if has("no-issuer") {
        json!([])
    } else {
        json!(["https://issuer.invalid"])
    };
    let document = json!({
        "resource": format!("{origin}{}", if has("other-resource") { "/other" } else { "/mcp" }),
        "authorization_servers": issuers,
        "scopes_supported": [if has("offline-scope") { "offline_access" } else { "read" }],
    });
    exchange.json(200, &document)
}
