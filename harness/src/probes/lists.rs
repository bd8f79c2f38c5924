//! Cursors, and whether a list stays the same.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::prober::{Answer, MISSING, Prober, Refusal, elements, keys_of};
use crate::finding::{Finding, Severity};
use crate::protocol::{ListKind, code, meta};
use crate::registry::rule;
use crate::session::Intent;

rule!(INVALID_CURSOR = "pagination/invalid-cursor-accepted", Warning, ["pagination/invalid-cursor"],
    what: "A cursor that the server never gave does not get error -32602.",
    why: "A client with a stale cursor silently gets the wrong page. For a list of one page, where most SDKs ignore the cursor, this is a note.",
    fix: "answer an unknown cursor with error -32602");
rule!(pub(super) UNSTABLE_CURSOR = "pagination/unstable-cursor", Warning,
    ["pagination/stable-cursors", "stateless/no-connection-affinity"],
    what: "A cursor does not lead to the same page when it is used again, or, from 2026-07-28, on another connection.",
    why: "A client that retries, or that reaches another replica, skips or loses items.",
    fix: "put the position into the cursor itself, and keep none in the server");
rule!(UNSTABLE_ORDER = "lists/unstable-order", Warning, ["tools/list-deterministic-order"],
    what: "The same tools are listed in a different order each time, or by each process.",
    why: "It defeats the caches of clients and of model APIs. Before 2026-07-28 this is a note.",
    fix: "list tools in a fixed order, not that of a set or a hash map");
rule!(pub(super) DEPENDENT = "lists/depends-on-connection", Warning,
    ["tools/list-connection-independent", "resources/list-connection-independent",
     "prompts/list-connection-independent", "meta/client-info-not-behavioural"],
    what: "A list depends on the connection, on earlier requests, or on the client's name.",
    why: "From 2026-07-28 clients cache lists across connections. Change over time is legal and can look the same, so this is a warning.",
    fix: "make the list depend only on the server's data and the caller's credentials");

/// Two tools in random order agree by chance half of the time.
const REPEATS: usize = 3;

pub(super) async fn probe(p: &mut Prober<'_>) {
    for kind in p.declared_lists() {
        if !p.surface.items(kind).is_empty() {
            probe_list(p, kind).await;
        }
    }
}

/// The keys of one page, and its cursor.
pub(super) struct Page {
    pub(super) keys: Vec<String>,
    pub(super) next: Option<String>,
    pub(super) answer: Answer,
}

/// Its keys are empty if the server refused.
pub(super) async fn page(p: &mut Prober<'_>, kind: ListKind, params: Value) -> Option<Page> {
    let answer = p
        .send(p.session.envelope(kind.method(), params), Intent::Optional)
        .await?;
    Some(Page {
        keys: keys_of(kind, elements(&answer.result()[kind.field()])),
        next: answer.result()["nextCursor"].as_str().map(str::to_owned),
        answer,
    })
}

async fn probe_list(p: &mut Prober<'_>, kind: ListKind) -> Option<()> {
    let first = page(p, kind, json!({})).await?;
    let steady = repeat(p, kind, &first).await?;
    if let Some(cursor) = first.next.as_ref().filter(|_| steady) {
        let once = page(p, kind, json!({"cursor": cursor})).await?;
        let again = page(p, kind, json!({"cursor": cursor})).await?;
        if set(&once.keys) != set(&again.keys) {
            let message = "the same cursor gave another page the second time";
            p.report(again.answer.finding(&UNSTABLE_CURSOR, message));
        }
    }
    if steady && p.is_modern() {
        let renamed =
            json!({"_meta": {meta::CLIENT_INFO: {"name": "another-client", "version": "9.9.9"}}});
        let other = page(p, kind, renamed).await?;
        if let Some(change) = difference(&first.keys, &other.keys)
            && page(p, kind, json!({})).await?.keys == first.keys
        {
            let message = format!("a client of another name gets another list: {change}");
            p.report(
                other
                    .answer
                    .finding(&DEPENDENT, message)
                    .cause("clientInfo"),
            );
        }
    }
    let answer = p.ask(kind.method(), json!({"cursor": MISSING})).await?;
    let finding = answer.unlike(&Refusal {
        rule: &INVALID_CURSOR,
        of: "an invented cursor",
        codes: &[code::INVALID_PARAMS],
        sdk_codes: &[],
    })?;
    p.report(match first.next {
        Some(_) => finding,
        None => finding
            .subject("lists of one page")
            .severity(Severity::Note),
    });
    Some(())
}

/// Lists again, and says whether the items stayed the same.
async fn repeat(p: &mut Prober<'_>, kind: ListKind, first: &Page) -> Option<bool> {
    let repeats = if kind == ListKind::Tools && p.is_modern() {
        REPEATS
    } else {
        1
    };
    for _ in 0..repeats {
        let next = page(p, kind, json!({})).await?;
        if let Some(change) = difference(&first.keys, &next.keys) {
            // One change may be chance; a list that changes with every request is none.
            let last = page(p, kind, json!({})).await?;
            if p.is_modern() && kind != ListKind::Resources && set(&last.keys) != set(&next.keys) {
                let message = format!("the list changes with every request for it: {change}");
                p.report(next.answer.finding(&DEPENDENT, message).cause("repeated"));
            }
            return Some(false);
        }
        if let Some(finding) = reordered(kind, &first.keys, &next.keys) {
            p.report(finding.severity(if p.is_modern() {
                Severity::Warning
            } else {
                Severity::Note
            }));
            break;
        }
    }
    Some(true)
}

/// For two listings of the same items.
pub(super) fn reordered(kind: ListKind, before: &[String], after: &[String]) -> Option<Finding> {
    let moved = before.iter().zip(after).find(|(a, b)| a != b);
    let (was, is) = moved.filter(|_| kind == ListKind::Tools)?;
    let message =
        format!("two listings differ in order: one has {was:?} where the other has {is:?}");
    Some(UNSTABLE_ORDER.finding(message).subject(kind.method()))
}

/// An item that only one of two listings has.
pub(super) fn difference(before: &[String], after: &[String]) -> Option<String> {
    let (before, after) = (set(before), set(after));
    let added = after
        .difference(&before)
        .next()
        .map(|key| format!("{key:?} is new"));
    added.or_else(|| {
        before
            .difference(&after)
            .next()
            .map(|key| format!("{key:?} is gone"))
    })
}

fn set(keys: &[String]) -> BTreeSet<&String> {
    keys.iter().collect()
}
