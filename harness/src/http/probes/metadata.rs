//! The OAuth metadata of a protected server (RFC 9728), read only from the server's own origin.

use reqwest::Method;
use reqwest::header::{ACCEPT, HeaderMap};
use serde_json::Value;
use url::Url;

use super::prober::Prober;
use crate::finding::{Finding, Severity};
use crate::protocol::Revision;
use crate::registry::rule;
use crate::transport::http::{Challenge, JSON, Request, shown};

const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";
const ISSUER_PATH: &str = "/.well-known/oauth-authorization-server";

rule!(NOT_OAUTH = "auth/not-oauth", Note, ["auth/follows-framework"],
    what: "The server is protected by a scheme of its own.",
    why: "That is allowed, but clients cannot sign the user in, and some have no setting for a header.",
    fix: "publish OAuth metadata at /.well-known/oauth-protected-resource, if users are to sign in");
rule!(MISSING = "auth/metadata-missing", Error, ["auth/metadata-discoverable", "auth/metadata-document"],
    what: "A server that uses OAuth does not serve its resource metadata.",
    why: "Clients learn from it where to sign the user in.",
    fix: "serve the metadata as JSON, without asking for a token, at the URL that the challenge names");
rule!(NOT_NAMED = "auth/incomplete-challenge", Warning, ["auth/challenge-names-metadata", "auth/challenge-scope"],
    what: "The 401 does not name the resource metadata, or the scopes needed.",
    why: "Clients of 2025-06-18 look nowhere else for the metadata. Without a scope, clients ask for all that exist.",
    fix: "send WWW-Authenticate: Bearer resource_metadata=\"URL\", scope=\"...\"");
rule!(BAD = "auth/bad-metadata", Error,
    ["auth/metadata-document", "auth/metadata-lists-issuer", "auth/resource-no-trailing-slash"],
    what: "The resource metadata names no authorization server, or does not identify this server.",
    why: "Clients compare `resource` with the URL that they use, and sign in at the first of `authorization_servers`.",
    fix: "set `resource` to the endpoint's URL, and list the issuer's URL in `authorization_servers`");
rule!(OFFLINE = "auth/offline-access-scope", Warning, ["auth/no-offline-access-scope"],
    what: "offline_access is among the scopes that the server asks for.",
    why: "It concerns refresh tokens, which a resource never needs.",
    fix: "take offline_access out of the challenge and scopes_supported");

pub(super) async fn check(prober: &Prober<'_>, challenge: Option<&Challenge>) {
    let endpoint = &prober.site.client.url;
    let parameter = |name| challenge.and_then(|challenge| challenge.get(name));
    let named = parameter("resource_metadata");
    let named_url = named.and_then(|named| Url::parse(named).ok());
    if let Some(url) = named_url
        .as_ref()
        .filter(|url| url.origin() != endpoint.origin())
    {
        let why = format!("it is at {}, on another origin", shown(url));
        return prober.run.skip("OAuth metadata", why);
    }
    let mut document = fetch(prober, named_url).await;
    let is_where_named = document.is_some();
    let suffixed = format!("{RESOURCE_PATH}{}", endpoint.path().trim_end_matches('/'));
    for path in [&suffixed, RESOURCE_PATH] {
        if document.is_none() {
            let found = fetch(prober, endpoint.join(path).ok()).await;
            // Some servers answer every path with some JSON.
            document = found.filter(|it| {
                it.get("resource")
                    .or(it.get("authorization_servers"))
                    .is_some()
            });
        }
    }
    let report = |finding| prober.run.report(finding);
    if let Some(named) = named.filter(|_| !is_where_named) {
        let message = "the challenge names resource metadata, and no JSON object is served there";
        report(MISSING.finding(message).evidence(named));
    }
    let Some(document) = document else {
        if named.is_none() && prober.is_answering() {
            report(without_metadata(prober).await);
        }
        return;
    };
    if named.is_none() {
        let finding = NOT_NAMED.finding("the 401 has no resource_metadata parameter");
        report(
            finding
                .cause("resource_metadata")
                .severity(match prober.revision {
                    Revision::V2025_06_18 => Severity::Warning,
                    _ => Severity::Note,
                }),
        );
    } else if parameter("scope").is_none() && document["scopes_supported"][0].is_string() {
        let finding = NOT_NAMED.finding("the 401 has no scope parameter");
        report(finding.cause("scope").severity(Severity::Note));
    }
    let supported = document["scopes_supported"]
        .as_array()
        .into_iter()
        .flatten();
    let asked = parameter("scope").unwrap_or_default().split(' ');
    if asked
        .chain(supported.filter_map(Value::as_str))
        .any(|scope| scope == "offline_access")
    {
        let finding = OFFLINE.finding("the server asks for the scope offline_access");
        report(finding.severity(match prober.revision.is_modern() {
            true => Severity::Warning,
            false => Severity::Note,
        }));
    }
    for finding in faults(&document, endpoint, prober.site.client.is_local) {
        report(finding.evidence(document.to_string()));
    }
}

async fn fetch(prober: &Prober<'_>, url: Option<Url>) -> Option<Value> {
    let request = Request {
        url: Some(url?),
        anonymous: true,
        ..Request::new(Method::GET, HeaderMap::new())
    };
    let mut response = prober.head(request.with(ACCEPT, JSON)).await?;
    if response.status != 200 || response.is_stream() {
        return None;
    }
    let document = serde_json::from_slice(&response.first_data().await).ok();
    document.filter(Value::is_object)
}

/// In 2025-03-26 the server was its own issuer, and published only an issuer's metadata.
async fn without_metadata(prober: &Prober<'_>) -> Finding {
    let issuer = fetch(prober, prober.site.client.url.join(ISSUER_PATH).ok()).await;
    if issuer.is_none_or(|issuer| issuer["token_endpoint"].is_null()) {
        return NOT_OAUTH.finding("the server wants credentials, and publishes no OAuth metadata");
    }
    let finding = MISSING.finding(format!(
        "the server has {ISSUER_PATH}, but no {RESOURCE_PATH}"
    ));
    finding.severity(match prober.revision >= Revision::V2025_06_18 {
        true => Severity::Warning,
        false => Severity::Note,
    })
}

fn faults(document: &Value, endpoint: &Url, is_local: bool) -> Vec<Finding> {
    let url = |value: &Value| Url::parse(value.as_str()?).ok();
    let mut faults = Vec::new();
    if url(&document["authorization_servers"][0]).is_none() {
        let finding = BAD.finding("authorization_servers is not a list of URLs with an entry");
        faults.push(finding.cause("authorization_servers"));
    }
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    let other = || format!("resource does not cover {}", shown(endpoint));
    let (message, severity) = match url(&document["resource"]) {
        None => (
            "resource is missing or is not a URL".to_owned(),
            Severity::Error,
        ),
        // A server under test on loopback rightly names its public URL.
        Some(resource) if resource.origin() != endpoint.origin() && is_local => {
            (other(), Severity::Note)
        }
        Some(resource)
            if resource.origin() != endpoint.origin()
                || !folder(endpoint).starts_with(&folder(&resource)) =>
        {
            (other(), Severity::Warning)
        }
        Some(_)
            if document["resource"]
                .as_str()
                .is_some_and(|text| text.ends_with('/')) =>
        {
            ("resource ends with a slash".to_owned(), Severity::Note)
        }
        Some(_) => return faults,
    };
    faults.push(BAD.finding(message).cause("resource").severity(severity));
    faults
}
