//! Whether a web page in the user's browser can talk to the server.

use reqwest::Method;
use reqwest::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CONTENT_TYPE, HOST, ORIGIN};

use super::prober::{Answer, Prober};
use crate::finding::Severity;
use crate::protocol::Revision;
use crate::registry::rule;
use crate::transport::http::headers;

/// They only ever stand in headers. The later ones pass checks that compare a prefix.
const FOREIGN_HOSTS: [&str; 3] = [
    "mcp-check.invalid",
    "localhost.mcp-check.invalid",
    "127.0.0.1.mcp-check.invalid",
];

rule!(ACCEPTED = "http/foreign-origin-accepted", Error, ["http/origin-validated", "http/origin-403"],
    what: "A request with a foreign Origin header is served.",
    why: "Any web page that the user opens can then call the tools of a local server. It is a warning if the server wants a token, and a note if it is not local or if other checks keep pages out.",
    fix: "answer 403 when an Origin header is present and is not exactly one of your own origins");
rule!(WRONG_STATUS = "http/origin-wrong-status", Warning, ["http/origin-403"],
    what: "A foreign Origin is refused with a status other than 403.",
    why: "Clients take 400 and 404 for another transport or a lost session, and 5xx for an outage.",
    fix: "answer a foreign Origin with 403");

pub(super) async fn check(prober: &Prober<'_>, is_protected: bool) {
    let client = &prober.site.client;
    let port = client.url.port().map(|port| format!(":{port}"));
    let hosts = &FOREIGN_HOSTS[..if client.is_local {
        FOREIGN_HOSTS.len()
    } else {
        1
    }];
    for host in hosts {
        let host = format!("{host}{}", port.as_deref().unwrap_or_default());
        let origin = format!("http://{host}");
        let what = format!("a request with `Origin: {origin}`");
        let Some(answer) = prober.knock(prober.opening().with(ORIGIN, &origin)).await else {
            continue;
        };
        if answer.is_served() {
            let (severity, consequence) = exposure(prober, &answer, &host, is_protected).await;
            let finding = ACCEPTED.finding(format!("{what} was served; {consequence}"));
            return prober.report(finding.severity(severity));
        }
        if answer.status() != 403 && prober.revision >= Revision::V2025_11_25 {
            // A server with room for one session refuses any second opening, and so this one.
            let control = prober.knock(prober.opening()).await;
            if control.as_ref().is_some_and(Answer::is_served) {
                prober.report(answer.finding(&WRONG_STATUS, &what));
            }
            return;
        }
    }
}

/// How a page could make use of the missing check.
async fn exposure(
    prober: &Prober<'_>,
    accepted: &Answer,
    host: &str,
    is_protected: bool,
) -> (Severity, String) {
    if !prober.site.client.is_local {
        return (Severity::Note, "a public server may mean that".to_owned());
    }
    let origin = format!("http://{host}");
    let foreign = || prober.opening().with(ORIGIN, &origin);
    let is_served = async |request| prober.knock(request).await.is_some_and(|a| a.is_served());
    let allowed = accepted.response.header(ACCESS_CONTROL_ALLOW_ORIGIN);
    // A page can send this much without asking, and needs no answer where there is no session.
    let takes_forms = !prober.revision.is_modern()
        && foreign().method == Method::POST
        && !accepted.response.headers.contains_key(headers::SESSION);
    let way = if is_served(foreign().with(HOST, host)).await {
        "by DNS rebinding"
    } else if allowed.is_some_and(|allowed| allowed == "*" || allowed == origin) {
        "as its CORS headers allow"
    } else if takes_forms && is_served(foreign().with(CONTENT_TYPE, "text/plain")).await {
        "with a text/plain POST"
    } else {
        let guard = "only the check of the Host header keeps web pages out";
        return (Severity::Note, guard.to_owned());
    };
    match is_protected {
        true => (
            Severity::Warning,
            format!("a web page reaches the server {way}, and only the token keeps it out"),
        ),
        false => (
            Severity::Error,
            format!("a web page can call the server's tools {way}"),
        ),
    }
}
