//! Whether the server asks who is calling, and how it turns a stranger away.

use reqwest::header::AUTHORIZATION;
use serde_json::json;

use super::metadata;
use super::prober::Prober;
use crate::finding::Severity;
use crate::protocol::Surface;
use crate::registry::rule;
use crate::transport::http::{Challenge, Request, headers};

const MADE_UP_TOKEN: &str = "Bearer mcp-check-made-up-token";
/// A path segment this long may well be a key.
const KEY_LENGTH: usize = 20;

rule!(OPEN = "http/no-authentication", Warning, ["http/authenticates"],
    what: "The server serves requests that carry no credentials.",
    why: "Whoever can reach a server that is not local can call its tools. It is a note if they are all read-only.",
    fix: "ask for a bearer token on every request, and answer 401 without one");
rule!(SESSION_SUFFICES = "auth/session-replaces-token", Error, ["auth/missing-token-401"],
    what: "Only the opening request needs a token.",
    why: "Whoever skips the opening or learns a session id gets in, and a revoked token goes on working.",
    fix: "check the token on every request, before looking at the session");
rule!(ANY_TOKEN = "auth/any-token-accepted", Error, ["auth/invalid-token-401"],
    what: "A request without a token is refused, but one with a made-up token is served.",
    why: "The server only looks for the header, so it is open to anyone.",
    fix: "verify the token's signature or value, its expiry and its audience");
rule!(NOT_401 = "auth/refusal-not-401", Warning, ["auth/missing-token-401", "auth/invalid-token-401"],
    what: "A missing or invalid token gets a status other than 401.",
    why: "Only 401 makes a client sign the user in or refresh its token.",
    fix: "answer 401 with a WWW-Authenticate: Bearer header");
rule!(SHARED_TASKS = "http/tasks-listed-to-anyone", Warning, ["tasks/no-list-without-identity"],
    what: "A server with neither authentication nor sessions offers tasks/list.",
    why: "It cannot tell callers apart, so each of them sees the tasks of all.",
    fix: "drop the tasks.list capability, or authenticate callers");

fn anonymous(request: Request) -> Request {
    Request {
        anonymous: true,
        ..request
    }
}

/// Whether the server wants credentials for anything that we can try without harm.
pub(super) async fn check(prober: &Prober<'_>, surface: &Surface) -> bool {
    let mut requests = vec![prober.opening()];
    if !prober.is_old() && surface.declares("tools") {
        let call = json!({"name": "mcp-check-no-such-tool", "arguments": {}});
        requests.push(prober.request(&prober.message("tools/list", json!({}))));
        requests.push(prober.request(&prober.message("tools/call", call)));
    }
    let has_credentials = prober.site.client.has_credentials();
    if !has_credentials && prober.site.client.is_local {
        // The sessions have been anonymous all along.
        requests.clear();
    }
    for (position, request) in requests.iter().enumerate() {
        let Some(answer) = prober.knock(anonymous(request.clone())).await else {
            return has_credentials;
        };
        // The unknown tool gets an error from anyone.
        let is_last = position == 2;
        let is_refused = matches!(answer.status(), 401 | 403)
            || (has_credentials && !is_last && !answer.is_served());
        if is_refused {
            refusal(prober, request, has_credentials).await;
            if position == 0 && !prober.is_old() {
                later_request(prober, requests.get(1).cloned()).await;
            }
            return true;
        }
    }
    report_open(prober, surface);
    false
}

async fn later_request(prober: &Prober<'_>, listing: Option<Request>) {
    let Some(listing) = listing else { return };
    if let Some(answer) = prober.ask(anonymous(listing)).await
        && answer.is_served()
    {
        let what = "the opening request needs a token, yet tools/list without one";
        prober.report(answer.finding(&SESSION_SUFFICES, what));
    }
}

/// Judges how a protected request is refused. `is_proven` if credentials got it served.
pub(super) async fn refusal(prober: &Prober<'_>, protected: &Request, is_proven: bool) {
    let request = anonymous(protected.clone());
    let Some(refusal) = prober
        .knock(request.clone())
        .await
        .filter(|a| !a.is_served())
    else {
        return;
    };
    let own = prober.site.client.headers.get(AUTHORIZATION);
    let sends_bearer =
        own.is_some_and(|own| own.as_bytes().to_ascii_lowercase().starts_with(b"bearer "));
    let challenge = Challenge::bearer(&refusal.response.headers);
    if refusal.status() == 401 {
        metadata::check(prober, challenge.as_ref()).await;
    } else if challenge.is_some() || (is_proven && sends_bearer) {
        let finding = refusal.finding(&NOT_401, "a request without a token");
        prober.report(finding.cause("missing"));
    } else {
        return;
    }
    let Some(answer) = prober
        .knock(request.with(AUTHORIZATION, MADE_UP_TOKEN))
        .await
    else {
        return;
    };
    let what = "a request with a made-up token";
    if answer.is_served() {
        prober.report(answer.finding(&ANY_TOKEN, what));
    } else if refusal.status() == 401
        && answer.status() != 401
        && (sends_bearer || challenge.is_some())
    {
        prober.report(answer.finding(&NOT_401, what).cause("invalid"));
    }
}

fn report_open(prober: &Prober<'_>, surface: &Surface) {
    let client = &prober.site.client;
    let mut segments = client.url.path().split('/');
    // What we cannot leave out of a request may be what lets it in.
    let may_hold_key = client.url.query().is_some()
        || segments.any(|segment| segment.len() >= KEY_LENGTH)
        || client.has_other_headers();
    if may_hold_key {
        if !client.is_local {
            let why = "the URL or a header may hold a key, and requests cannot go without it";
            prober.run.skip("authentication", why);
        }
        return;
    }
    let mut tools = surface.tools.iter();
    let writer = tools.find(|tool| tool["annotations"]["readOnlyHint"] != true);
    let message = "the server serves requests without credentials";
    if let Some(tool) = writer.filter(|_| !client.is_local) {
        let message = format!("{message}, and its tool {} is not read-only", tool["name"]);
        prober.report(OPEN.finding(message));
    } else if !client.is_local || client.has_credentials() {
        prober.report(OPEN.finding(message).severity(Severity::Note));
    }
    let has_sessions = prober.is_old() || prober.session.contains_key(headers::SESSION);
    if !has_sessions && !surface.capabilities["tasks"]["list"].is_null() {
        prober.report(SHARED_TASKS.finding("tasks.list is declared, and callers have no identity"));
    }
}
