//! Progress notifications.

use serde_json::Value;

use super::Scene;
use crate::protocol::Id;
use crate::protocol::shapes::describe;
use crate::registry::rule;

rule!(UNKNOWN_TOKEN = "progress/unknown-token", Error, ["progress/token-known"],
    what: "Progress is reported under a token that no request supplied.",
    why: "The client cannot tell what is progressing, and the official TypeScript clients raise an error.",
    fix: "report progress only when the request has `_meta.progressToken`, and repeat that token with its JSON type");

rule!(NOT_RISING = "progress/not-rising", Error, ["progress/increases"],
    what: "A progress value is not greater than the one before it.",
    why: "The specification requires it to rise, and a progress bar stalls or jumps back.",
    fix: "send a greater `progress` each time, across all phases of the work");

rule!(AFTER_THE_END = "progress/after-the-end", Warning, ["progress/stops-after-completion"],
    what: "Progress is reported for a request that has been answered.",
    why: "The client has forgotten the token, and the official TypeScript clients raise an error. It is judged on stdio only, where order is certain.",
    fix: "wait for progress notifications to be sent before returning the result");

pub(super) fn judge(scene: &Scene, params: &Value) {
    let (ledger, given) = (&scene.ledger, &params["progressToken"]);
    let (Some(token), Some(progress)) = (Id::of(given), params["progress"].as_f64()) else {
        return;
    };
    if let Some(exchange) = ledger.by_token(&token) {
        if let Some(last) = exchange
            .progress
            .replace(Some(progress))
            .filter(|&last| progress <= last)
        {
            let finding = NOT_RISING.finding(format!("progress went from {last} to {progress}"));
            Scene::new(scene, scene.raw, Some(exchange)).report_about(finding);
        }
    } else if ledger.forgetful || scene.terms.legacy_tasks {
        // The token may belong to a request or task that we no longer track.
    } else if !ledger
        .closed()
        .any(|closed| closed.token.as_ref() == Some(&token))
    {
        scene.report(UNKNOWN_TOKEN.finding(format!(
            "no request has the progress token {}",
            describe(given)
        )));
    } else if scene.stdio {
        scene.report(AFTER_THE_END.finding("progress came after the answer to its request"));
    }
}
