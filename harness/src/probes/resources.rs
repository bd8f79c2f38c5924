//! Reading what is listed, and what cannot exist.

use serde_json::{Value, json};

use super::capabilities::not_implemented;
use super::prober::{Answer, MISSING, Prober, Refusal};
use crate::finding::Severity;
use crate::protocol::uri_template::UriTemplate;
use crate::protocol::{ListKind, code};
use crate::registry::rule;
use crate::schema::Role;

rule!(UNREADABLE = "resources/unreadable", Warning, ["resources/listed-readable"],
    what: "A listed resource cannot be read.",
    why: "Users pick it in their client and get an error. Web addresses, which a client may fetch itself, are not reported.",
    fix: "serve every URI that you list, spelled exactly as listed");
rule!(MISSING_RESOURCE = "resources/missing-not-refused", Error,
    ["resources/not-found", "resources/not-found-legacy", "resources/no-empty-contents-for-missing"],
    what: "Reading a resource that does not exist gives a result, or the wrong error.",
    why: "A client cannot tell a missing resource from an empty one or from a broken server. From 2026-07-28 a result or the retired code -32002 is an error. Anything else is a warning, and the SDKs' own codes are notes.",
    fix: "answer with error -32602, or -32002 before 2026-07-28, and never with empty contents");
rule!(BAD_READ = "resources/bad-read-accepted", Warning, ["resources/validates-uri", "jsonrpc/invalid-params-code"],
    what: "A read without a URI, or of something that is no URI, is not refused as it should be.",
    why: "The client gets something that it did not ask for, or cannot tell that the mistake is its own.",
    fix: "check `uri` first, and answer with error -32602");

/// More than this many of a kind are usually made by the same code.
pub(super) const MAX_SAMPLED: usize = 100;
/// The TypeScript SDK's limit for a message.
const MAX_READ_BYTES: u64 = 10 << 20;

pub(super) async fn probe(p: &mut Prober<'_>) {
    if p.surface.declares("resources") && read_listed(p).await {
        read_templates(p).await;
        read_missing(p).await;
    }
}

/// Up to [`MAX_SAMPLED`] items, spread over the whole list.
pub(super) fn sample<'a>(
    p: &Prober<'a>,
    kind: ListKind,
) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let items = p.surface.items(kind);
    let step = items.len().div_ceil(MAX_SAMPLED).max(1);
    if step > 1 {
        let why = format!("of {}, one in {step} was tried", items.len());
        p.run.skip(format!("most {}s", kind.noun()), why);
    }
    (items.iter().step_by(step)).filter_map(move |item| Some((item[kind.key()].as_str()?, item)))
}

/// False if the server cannot read at all.
async fn read_listed(p: &mut Prober<'_>) -> bool {
    for (uri, resource) in sample(p, ListKind::Resources) {
        if resource["size"]
            .as_u64()
            .is_some_and(|size| size > MAX_READ_BYTES)
        {
            p.run
                .skip(format!("resource {uri}"), "it is larger than 10 MiB");
            continue;
        }
        let Some(answer) = read(p, uri).await.filter(Answer::is_error) else {
            continue;
        };
        if let Some(finding) = not_implemented(&answer, "resources") {
            p.report(finding);
            return false;
        }
        let needs_client = [code::MISSING_CAPABILITY, code::URL_ELICITATION_REQUIRED].map(Some);
        if !is_on_the_web(uri) && !needs_client.contains(&answer.reply.code()) {
            let finding =
                answer.finding(&UNREADABLE, "the resource is listed, but reading it fails");
            p.report(finding.about(&answer.request));
        }
    }
    true
}

/// An invented value may rightly be refused, so the judge's rules are all that applies.
async fn read_templates(p: &mut Prober<'_>) {
    for (pattern, _) in sample(p, ListKind::Templates) {
        let Ok(template) = UriTemplate::parse(pattern) else {
            continue;
        };
        // Filling in the scheme or host of a web address could send the server anywhere.
        if pattern.starts_with('{') || is_on_the_web(pattern) {
            continue;
        }
        read(
            p,
            &template.expand(|name| Some(Role::guess("", name, "").plain().to_owned())),
        )
        .await;
        let absent = template.expand(|_| Some(format!("{MISSING}.invalid")));
        if absent.contains(MISSING)
            && let Some(answer) = read(p, &absent).await
            && answer.result()["contents"] == json!([])
        {
            let message = "a read of what cannot exist got empty contents, not an error";
            p.report(
                answer
                    .finding(&MISSING_RESOURCE, message)
                    .severity(Severity::Warning),
            );
        }
    }
}

async fn read_missing(p: &mut Prober<'_>) -> Option<()> {
    if p.surface
        .keys(ListKind::Templates)
        .any(|pattern| pattern.starts_with('{'))
    {
        return None;
    }
    let answer = read(p, &format!("mcp-check://{MISSING}.invalid/nothing")).await?;
    // Declaring resources without having any is common, and harmless.
    if answer.reply.code() == Some(code::METHOD_NOT_FOUND) && p.surface.resources.is_empty() {
        return None;
    }
    let (codes, sdk_codes): (&[i64], &[i64]) = match p.is_modern() {
        true => (&[code::INVALID_PARAMS], &[]),
        false => (&[code::RESOURCE_NOT_FOUND], &[code::INVALID_PARAMS]),
    };
    let of = "a read of a missing resource";
    let finding = answer.unlike(&Refusal {
        rule: &MISSING_RESOURCE,
        of,
        codes,
        sdk_codes,
    });
    let has_retired_code = answer.reply.code() == Some(code::RESOURCE_NOT_FOUND);
    p.report(finding.map(|finding| match p.is_modern() {
        true if has_retired_code => finding.severity(Severity::Error),
        false if !answer.is_error() => finding.severity(Severity::Warning),
        _ => finding,
    }));
    // A server that serves anything has been reported for that.
    if !answer.is_error() {
        return None;
    }
    let answer = p
        .misuse("resources/read", json!({"uri": "not a URI"}))
        .await?;
    if !answer.is_error() {
        p.report(answer.finding(&BAD_READ, "a read of \"not a URI\" got a result"));
    }
    let answer = p.misuse("resources/read", json!({})).await?;
    p.report(answer.unlike(&Refusal {
        rule: &BAD_READ,
        of: "a read without a URI",
        codes: &[
            code::INVALID_PARAMS,
            code::INVALID_REQUEST,
            code::HEADER_MISMATCH,
            code::RESOURCE_NOT_FOUND,
        ],
        sdk_codes: &[],
    }));
    Some(())
}

pub(super) async fn read(p: &mut Prober<'_>, uri: &str) -> Option<Answer> {
    p.ask("resources/read", json!({"uri": uri})).await
}

fn is_on_the_web(uri: &str) -> bool {
    uri.starts_with("https://") || uri.starts_with("http://")
}
