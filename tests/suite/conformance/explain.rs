//! `mcp-check explain`

use assert_cmd::assert::Assert;
use predicates::prelude::*;
use predicates::str::contains;

use crate::support::Project;

fn explain(topic: &[&str]) -> Assert {
    Project::new().command().arg("explain").args(topic).assert()
}

#[test]
fn a_rule_is_explained_however_it_was_copied() {
    for topic in [
        "jsonrpc/wrong-id",
        "error[jsonrpc/wrong-id]:",
        "JSONRPC/Wrong-Id",
        "jsonrpc/response-id-matches",
    ] {
        explain(&[topic])
            .success()
            .stdout(contains("error[jsonrpc/wrong-id]"))
            .stdout(contains("copy the request's `id`"))
            .stdout(contains("2024-11-05 to 2026-07-28"))
            .stdout(contains(
                "https://modelcontextprotocol.io/specification/2026-07-28/basic/index",
            ));
    }
}

#[test]
fn an_area_lists_its_rules_and_no_topic_lists_all() {
    let (progress, caching) = (
        contains("progress/not-rising"),
        contains("caching/bad-hints"),
    );
    explain(&["progress"])
        .success()
        .stdout(progress.clone().and(caching.clone().not()));
    explain(&[]).success().stdout(progress.and(caching));
}

#[test]
fn an_unknown_topic_gets_a_suggestion() {
    explain(&["progress/not-risen"])
        .code(2)
        .stderr(contains("did you mean \"progress/not-rising\""));
}
