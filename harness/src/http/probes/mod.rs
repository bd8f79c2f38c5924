//! Requests that no session would send. Each breaks one rule of HTTP, and leaves the rest intact.

mod arguments;
mod auth;
mod metadata;
mod modern;
mod origin;
mod prober;
mod sessions;
mod streams;

use std::sync::atomic::Ordering;

use self::prober::Prober;
use super::site::Site;
use crate::finding::Severity;

use crate::protocol::{Revision, Surface, code};
use crate::registry::rule;
use crate::run::{Run, Survey};
use crate::text::counted;

rule!(BAD_BODY = "http/bad-json-not-refused", Warning, ["jsonrpc/parse-error-http"],
    what: "A body that is not JSON gets a success or a 5xx status.",
    why: "The sender takes its own mistake for a delivery or for an outage, and tries again.",
    fix: "answer with 400 and error -32700");

/// Judges the HTTP side of a server at a URL. With no era open, it does what needs no access.
pub(crate) async fn probe(run: &Run, survey: &Survey) {
    let Ok(site) = Site::of(run) else { return };
    if !site.was_reached.load(Ordering::Relaxed) {
        return;
    }
    let Ok(_lease) = site.lease(run, false).await else {
        return;
    };
    if let Some(denied) = site.denied.get() {
        let revision = survey.legacy.as_ref().map(|surface| surface.revision);
        let prober = Prober::new(run, &site, revision.unwrap_or(Revision::LATEST_LEGACY));
        auth::refusal(&prober, denied, false).await;
    }
    let mut requests = 0;
    for surface in survey.eras() {
        let mut prober = Prober::new(run, &site, surface.revision);
        // Under `--revision`, the other era was never tried.
        let is_only_era = survey.legacy.is_none() && run.settings.revision.is_none();
        if !era(&mut prober, surface, is_only_era).await {
            let what = format!("HTTP probes of {}", surface.revision);
            run.skip(what, "the server stopped serving valid requests");
        }
        requests += prober.sent();
    }
    if requests > 0 {
        let transport = match site.is_old.load(Ordering::Relaxed) {
            true => "HTTP+SSE",
            false => "Streamable HTTP",
        };
        run.checked(
            "http",
            format!("{} of {transport}", counted(requests, "probe")),
        );
    }
}

/// False if a valid request was not served, so that a refusal would prove nothing.
async fn era(prober: &mut Prober<'_>, surface: &Surface, is_only_era: bool) -> bool {
    if !prober.open().await {
        return false;
    }
    let is_protected = auth::check(prober, surface).await;
    origin::check(prober, is_protected).await;
    if prober.is_old() {
        return true;
    }
    bad_json(prober).await;
    streams::ending(prober).await;
    if surface.revision.is_modern() {
        modern::check(prober, surface, is_only_era).await;
        arguments::check(prober, surface).await;
    } else {
        streams::legacy(prober).await;
        sessions::check(prober).await;
    }
    prober.is_answering()
}

async fn bad_json(prober: &Prober<'_>) {
    let mut request = prober.ordinary();
    request.body.pop();
    let Some(answer) = prober.ask(request).await else {
        return;
    };
    let status = answer.response.status;
    if !status.is_client_error() && answer.code() != Some(code::PARSE_ERROR) {
        let finding = answer.finding(&BAD_BODY, "a body of truncated JSON");
        // An error of any kind at least tells the sender that nothing ran.
        prober.report(match answer.code() {
            Some(_) => finding.severity(Severity::Note),
            None => finding,
        });
    }
}
