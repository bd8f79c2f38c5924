//! Legacy session ids, and the version header that follows the handshake.

use reqwest::Method;
use reqwest::header::HeaderValue;

use super::prober::Prober;
use crate::finding::Severity;
use crate::protocol::Revision;
use crate::registry::rule;
use crate::transport::http::{Request, headers};

const MIN_ID_LENGTH: usize = 12;
/// Random ids of that length all but always differ in more places.
const MIN_DIFFERENCES: usize = 8;

rule!(GUESSABLE = "http/guessable-session-id", Warning, ["http/session-id-unguessable"],
    what: "Session ids repeat, are short, or differ only in a few characters.",
    why: "Whoever guesses an id can act in another user's session. This compares three ids, so it is a heuristic.",
    fix: "use a random UUID from a secure generator");
rule!(MISSING_ID = "http/missing-session-not-400", Warning, ["http/session-missing-400"],
    what: "A request without its session id is refused with a status other than 400.",
    why: "The client takes it for an ended session or an outage, and not for its own mistake.",
    fix: "answer 400 when Mcp-Session-Id is missing");
rule!(ENDED = "http/ended-session-not-404", Warning, ["http/session-ended-404"],
    what: "A request in a session that has ended does not get status 404.",
    why: "Only 404 tells a client to start a new session, so after a restart of the server it stays broken.",
    fix: "answer 404 to a session id that you do not know, and forget the id on DELETE");
rule!(BAD_VERSION = "http/bad-version-header-accepted", Warning, ["http/version-header-invalid-400"],
    what: "An unsupported MCP-Protocol-Version header does not get status 400.",
    why: "A client of another revision is served, and misreads the answers.",
    fix: "answer 400 to an MCP-Protocol-Version that you do not support");
rule!(NO_DEFAULT = "http/version-header-demanded", Note, ["http/version-header-default"],
    what: "A legacy request without MCP-Protocol-Version is refused.",
    why: "Clients of 2025-03-26 do not send that header.",
    fix: "without the header, assume the session's version or 2025-03-26");

/// Ends our session.
pub(super) async fn check(prober: &Prober<'_>) {
    let is_served = prober
        .ask(prober.ordinary())
        .await
        .is_some_and(|a| a.is_served());
    if is_served && prober.revision >= Revision::V2025_06_18 {
        version_header(prober).await;
    }
    let Some(id) = prober.session.get(headers::SESSION) else {
        return;
    };
    guessable(prober, id).await;
    if let Some(answer) = prober
        .knock(prober.ordinary().without(headers::SESSION))
        .await
        && !answer.response.status.is_success()
        && answer.status() != 400
    {
        prober.report(answer.finding(&MISSING_ID, "a request without its session id"));
    }
    let delete = Request::new(Method::DELETE, prober.session.clone());
    let has_ended = prober
        .head(delete)
        .await
        .is_some_and(|r| r.status.is_success());
    let (request, what) = match has_ended {
        true => (
            prober.ordinary(),
            "a request in a session that DELETE had ended",
        ),
        false => (
            prober
                .ordinary()
                .with(headers::SESSION, "00000000-0000-4000-8000-000000000000"),
            "a request in an unknown session",
        ),
    };
    if let Some(answer) = prober.ask(request).await.filter(|a| a.status() != 404) {
        let finding = answer.finding(&ENDED, what);
        // The specification does not speak of an id that was never given out.
        prober.report(if has_ended {
            finding
        } else {
            finding.severity(Severity::Note)
        });
    }
}

async fn version_header(prober: &Prober<'_>) {
    let unsupported = prober.ordinary().with(headers::VERSION, "1999-01-01");
    if let Some(answer) = prober.ask(unsupported).await.filter(|a| a.status() != 400) {
        let what = "a request with `MCP-Protocol-Version: 1999-01-01`";
        prober.report(answer.finding(&BAD_VERSION, what));
    }
    let without = prober.ordinary().without(headers::VERSION);
    if let Some(answer) = prober.ask(without).await.filter(|a| !a.is_served()) {
        prober.report(answer.finding(&NO_DEFAULT, "a request without MCP-Protocol-Version"));
    }
}

async fn guessable(prober: &Prober<'_>, own: &HeaderValue) {
    let mut others = Vec::new();
    for _ in 0..2 {
        let answer = prober
            .knock(prober.opening())
            .await
            .filter(|a| a.is_served());
        others.extend(answer.and_then(|a| a.response.headers.get(headers::SESSION).cloned()));
    }
    let differences = |other: &HeaderValue| {
        let pairs = own.as_bytes().iter().zip(other.as_bytes());
        pairs.filter(|(a, b)| a != b).count()
    };
    let problem = if others.contains(own) {
        "two sessions got the same id"
    } else if own.len() < MIN_ID_LENGTH {
        "session ids are short enough to guess"
    } else if others.len() == 2 && others.iter().all(|id| differences(id) < MIN_DIFFERENCES) {
        "session ids differ in only a few characters, like a counter or a clock"
    } else {
        return;
    };
    let ids = [own].into_iter().chain(&others);
    let lines: Vec<_> = ids
        .map(|id| id.as_bytes().escape_ascii().to_string())
        .collect();
    prober.report(GUESSABLE.finding(problem).evidence(lines.join("\n")));
}
