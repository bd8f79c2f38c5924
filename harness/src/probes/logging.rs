//! Setting the log level, in either era.

use serde_json::json;

use super::capabilities::not_implemented;
use super::prober::{Answer, Prober, Refusal};
use crate::finding::Severity;
use crate::protocol::{code, meta};
use crate::registry::rule;

rule!(LEVEL_REFUSED = "logging/level-refused", Warning, ["logging/set-level-answered"],
    what: "The server declares `logging`, but refuses one of the eight log levels.",
    why: "Clients offer all of them to the user.",
    fix: "accept debug, info, notice, warning, error, critical, alert and emergency");
rule!(INVALID_LEVEL = "logging/invalid-level-accepted", Warning, ["logging/invalid-level", "logging/invalid-level-legacy"],
    what: "A log level that does not exist does not get error -32602.",
    why: "The client believes that it has set a level. For a server that does not declare `logging`, and for the SDKs' own codes, this is a note.",
    fix: "answer an unknown level with error -32602");

const LEVELS: [&str; 8] = [
    "emergency",
    "alert",
    "critical",
    "error",
    "warning",
    "notice",
    "info",
    "debug",
];

pub(super) async fn probe(p: &mut Prober<'_>) -> Option<()> {
    let declared = p.surface.declares("logging");
    for level in LEVELS.into_iter().filter(|_| declared) {
        let answer = set_level(p, level).await?;
        if let Some(finding) = not_implemented(&answer, "logging") {
            p.report(finding);
            return None;
        } else if answer.is_error() {
            p.report(answer.finding(&LEVEL_REFUSED, format!("the level {level} is refused")));
        }
    }
    let answer = match p.is_modern() {
        true => {
            p.misuse(
                p.plain_method(),
                json!({"_meta": {meta::LOG_LEVEL: "loud"}}),
            )
            .await?
        }
        false if declared => {
            p.misuse("logging/setLevel", json!({"level": "loud"}))
                .await?
        }
        false => return None,
    };
    let finding = answer.unlike(&Refusal {
        rule: &INVALID_LEVEL,
        of: "the log level \"loud\"",
        codes: &[code::INVALID_PARAMS],
        sdk_codes: &[],
    })?;
    p.report(if declared {
        finding
    } else {
        finding.severity(Severity::Note)
    });
    Some(())
}

/// For the rest of a legacy session, or for one modern request.
pub(super) async fn set_level(p: &mut Prober<'_>, level: &str) -> Option<Answer> {
    match p.is_modern() {
        true => {
            p.ask(
                p.session.fence_method(),
                json!({"_meta": {meta::LOG_LEVEL: level}}),
            )
            .await
        }
        false => p.ask("logging/setLevel", json!({"level": level})).await,
    }
}
