//! The headers and statuses of 2026-07-28.

use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::prober::{Answer, Prober};
use crate::http::refusals::{modern_status, wrong_status};
use crate::protocol::{ListKind, Revision, Surface, code, meta};
use crate::registry::rule;

use crate::transport::http::{Request, headers};

rule!(UNCHECKED = "http/header-not-checked", Warning,
    ["http/version-header-mismatch", "http/version-header-required", "http/method-header-required",
     "http/method-header-matches", "http/name-header-required", "http/name-header-matches",
     "http/param-header-matches", "http/param-header-required", "http/param-header-invalid-characters"],
    what: "A request whose mirrored header is missing or differs from the body does not get 400 and -32020.",
    why: "A gateway routes and permits by the header while the server acts on the body, so a caller can show each something else.",
    fix: "compare MCP-Protocol-Version, Mcp-Method, Mcp-Name and each Mcp-Param header with the body before running the request");
rule!(pub(super) OVERCHECKED = "http/valid-headers-refused", Error,
    ["http/header-base64-decoded", "http/header-names-case-insensitive", "http/param-header-not-expected",
     "http/param-header-numeric"],
    what: "A request with correct mirrored headers is refused as a mismatch.",
    why: "Correct clients cannot make that request at all.",
    fix: "match header names in any case, decode =?base64?...?= values, compare integers by value, and expect no header for a null or absent argument");
rule!(LEGACY_TRAFFIC = "http/legacy-traffic-mishandled", Warning,
    ["http/get-delete-405", "http/session-header-ignored", "http/last-event-id-ignored"],
    what: "A server of 2026-07-28 alone does not answer GET and DELETE with 405, or does not ignore session headers.",
    why: "Older clients then cannot tell why they fail, and proxies that add those headers break newer ones.",
    fix: "answer GET and DELETE with 405, ignore Mcp-Session-Id and Last-Event-ID, and send no session id");

pub(super) async fn check(prober: &Prober<'_>, surface: &Surface, is_only_era: bool) {
    let ordinary = || prober.ordinary();
    // Dual-era servers route by the header, and may then refuse the body in the legacy way.
    let other = ordinary().with(headers::VERSION, "2099-01-01");
    expect_mismatch(
        prober,
        other,
        "MCP-Protocol-Version",
        "differs from _meta",
        true,
    )
    .await;
    if is_only_era {
        let without = ordinary().without(headers::VERSION);
        expect_mismatch(prober, without, "MCP-Protocol-Version", "is missing", true).await;
        legacy_traffic(prober).await;
    }
    for (request, fault) in [
        (ordinary().without(headers::METHOD), "is missing"),
        (
            ordinary().with(headers::METHOD, "tools/list"),
            "differs from the body",
        ),
        (
            ordinary().with(headers::METHOD, "SERVER/DISCOVER"),
            "differs from the body in case",
        ),
    ] {
        expect_mismatch(prober, request, "Mcp-Method", fault, true).await;
    }
    let title_case = Request {
        title_case: true,
        ..ordinary()
    };
    if let Some(answer) = prober.ask(title_case).await.filter(|a| a.status() == 400) {
        let finding = answer.finding(&OVERCHECKED, "a request with capitals in its header names");
        prober.report(finding.cause("case"));
    }
    name_header(prober, surface).await;
    statuses(prober).await;
}

/// Unless the request `is_valid` but for the header, another error may have come first.
pub(super) async fn expect_mismatch(
    prober: &Prober<'_>,
    request: Request,
    header: &str,
    fault: &str,
    is_valid: bool,
) {
    let Some(answer) = prober.ask(request).await else {
        return;
    };
    let is_right = match answer.code() {
        Some(code::HEADER_MISMATCH) => answer.status() == 400,
        Some(code::UNSUPPORTED_VERSION) => header == "MCP-Protocol-Version",
        Some(_) => !is_valid,
        // Gateways and HTTP stacks refuse without a JSON-RPC body.
        None => answer.response.status.is_client_error() || !(is_valid || answer.is_served()),
    };
    if !is_right {
        let what = format!("a request whose {header} {fault}");
        prober.report(answer.finding(&UNCHECKED, &what).cause(header));
    }
}

pub(super) async fn expect_match(
    prober: &Prober<'_>,
    request: Request,
    what: &str,
) -> Option<Answer> {
    let answer = prober.ask(request).await?;
    if answer.code() == Some(code::HEADER_MISMATCH) {
        prober.report(answer.finding(&OVERCHECKED, what).cause(what));
    }
    Some(answer)
}

async fn name_header(prober: &Prober<'_>, surface: &Surface) {
    let named = |kind: ListKind, name: &str| match kind {
        ListKind::Tools => {
            let arguments = surface
                .tool(name)
                .map_or(json!({}), |tool| prober.arguments(tool));
            prober.message("tools/call", json!({"name": name, "arguments": arguments}))
        }
        ListKind::Prompts => prober.message("prompts/get", json!({"name": name})),
        _ => prober.message("resources/read", json!({"uri": name})),
    };

    for kind in [ListKind::Tools, ListKind::Prompts, ListKind::Resources] {
        if !surface.declares(kind.capability()) {
            continue;
        }
        let encoded = prober.request(&named(kind, "mcp-check:zürich"));
        expect_match(prober, encoded, "a request with a base64 Mcp-Name").await;
        // With a made-up name, the server may notice first that it does not exist.
        let item = surface
            .items(kind)
            .iter()
            .find(|item| kind != ListKind::Tools || prober.may_call(item));
        let Some(name) = item.and_then(|item| item[kind.key()].as_str()) else {
            continue;
        };
        let request = || prober.request(&named(kind, name));
        let without = request().without(headers::NAME);
        expect_mismatch(prober, without, "Mcp-Name", "is missing", false).await;
        let other = request().with(headers::NAME, "mcp-check-other-name");
        expect_mismatch(prober, other, "Mcp-Name", "differs from the body", false).await;
    }
}

/// The error codes are for the protocol's probes to judge.
async fn statuses(prober: &Prober<'_>) {
    let unknown = prober.message("mcp-check/no-such-method", json!({}));
    let mut unsupported = prober.ordinary_message();
    unsupported["params"]["_meta"][meta::PROTOCOL_VERSION] = "2099-01-01".into();
    let mut incomplete = prober.ordinary_message();
    incomplete["params"]["_meta"] = json!({meta::PROTOCOL_VERSION: Revision::MODERN});
    for (message, error) in [
        (unknown, code::METHOD_NOT_FOUND),
        (unsupported, code::UNSUPPORTED_VERSION),
        (incomplete, code::INVALID_PARAMS),
    ] {
        let answer = prober.ask(prober.request(&message)).await;
        let wanted = modern_status(error).unwrap_or(StatusCode::BAD_REQUEST);
        let answer = answer.filter(|answer| answer.code() == Some(error));
        if let Some(finding) = answer.and_then(|a| wrong_status(error, a.response.status, wanted)) {
            prober.report(finding);
        }
    }
}

async fn legacy_traffic(prober: &Prober<'_>) {
    for method in [Method::GET, Method::DELETE] {
        let answer = prober
            .ask(Request::new(method.clone(), HeaderMap::new()))
            .await;
        if let Some(answer) = answer.filter(|answer| answer.status() != 405) {
            prober.report(
                answer
                    .finding(&LEGACY_TRAFFIC, method.as_str())
                    .cause("method"),
            );
        }
    }
    for header in [headers::SESSION, headers::LAST_EVENT] {
        let Some(answer) = prober
            .ask(prober.ordinary().with(header.clone(), "1"))
            .await
        else {
            continue;
        };
        if !answer.is_served() {
            let finding = answer.finding(&LEGACY_TRAFFIC, &format!("a request with {header}"));
            prober.report(finding.cause(header.as_str()));
        } else if answer.response.headers.contains_key(headers::SESSION) {
            prober.report(LEGACY_TRAFFIC.finding("an answer has an Mcp-Session-Id header"));
        }
    }
}
