//! The caching hints of 2026-07-28.

use std::collections::HashMap;

use serde_json::Value;

use super::Scene;
use crate::protocol::ListKind;
use crate::registry::rule;

rule!(pub(super) BAD_HINTS = "caching/bad-hints", Error,
    ["caching/hints-present", "caching/ttl-non-negative", "caching/scope-value"],
    what: "A discovery, list or read result lacks a valid `ttlMs` or `cacheScope`.",
    why: "Revision 2026-07-28 requires both, and a client that checks results refuses these.",
    fix: "add \"ttlMs\": 0 and \"cacheScope\": \"private\" to these results, which turns caching off");

rule!(MIXED_SCOPES = "caching/mixed-scopes", Error, ["caching/scope-same-across-pages"],
    what: "The pages of one list have different cache scopes.",
    why: "A shared cache may then serve part of one user's list to another.",
    fix: "give every page of a list the same `cacheScope`");

rule!(INTERIM_HINTS = "caching/hints-on-interim", Note, ["caching/no-hints-on-interim"],
    what: "An `input_required` result has caching hints.",
    why: "Such a result must never be served from a cache.",
    fix: "add `ttlMs` and `cacheScope` to complete results only");

const HINTS: [&str; 2] = ["ttlMs", "cacheScope"];

pub(super) fn is_hint(path: &str) -> bool {
    HINTS.contains(&path)
}

pub(super) fn interim(scene: &Scene, result: &Value) {
    if let Some(hint) = HINTS.iter().find(|hint| result.get(hint).is_some()) {
        scene.report(INTERIM_HINTS.finding(format!("an input_required result has `{hint}`")));
    }
}

/// For each list, the `nextCursor` and the scope of its last page.
#[derive(Default)]
pub(super) struct Pages(HashMap<ListKind, (Value, Value)>);

impl Pages {
    pub(super) fn judge(&mut self, scene: &Scene, kind: ListKind, page: &Value) {
        let scope = &page["cacheScope"];
        let previous = self
            .0
            .insert(kind, (page["nextCursor"].clone(), scope.clone()));
        if let Some((cursor, earlier)) = previous
            && scene.request()["params"].get("cursor") == Some(&cursor)
            && [&earlier, scope]
                .iter()
                .all(|scope| *scope == "public" || *scope == "private")
            && earlier != *scope
        {
            scene.report_about(
                MIXED_SCOPES.finding(format!("one page is {earlier} and the next is {scope}")),
            );
        }
    }
}
