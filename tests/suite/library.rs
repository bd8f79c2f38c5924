//! The library, as a Rust author's tests use it.

use mcp_check::{Revision, Server};
use serde_json::json;

use crate::conformance::sabotaged;
use crate::support::{binary, repository};

fn notes() -> Server {
    Server::command(binary("reference-server"))
}

#[tokio::test]
async fn the_reference_server_passes_with_the_scenarios_of_the_repository() {
    let server = notes()
        .strict()
        .scenarios(repository().join("scenarios"))
        .snapshots(repository().join("snapshots"));
    let report = server.check().await;
    report.assert_passed();
    assert!(report.servers[0].scenarios.len() > 1);
}

#[tokio::test]
async fn a_result_is_the_same_in_both_eras() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let notes = notes().revision(revision).connect().await.unwrap();
        let saved = notes
            .call("save_note", json!({"title": "a", "body": "b"}))
            .await
            .unwrap();
        insta::allow_duplicates! {
            insta::assert_json_snapshot!(saved["content"], @r#"
            [
              {
                "text": "Saved: a",
                "type": "text"
              }
            ]
            "#);
        }
        assert!(saved.get("resultType").is_none());
        assert!(
            notes
                .read("notes://nothing")
                .await
                .unwrap_err()
                .to_string()
                .contains("-32")
        );
        notes.close().await.assert_passed();
    }
}

#[tokio::test]
async fn a_fault_during_a_call_fails_that_call() {
    let [_, saboteur, arguments @ ..] = sabotaged("print-in-tool");
    let notes = Server::command(saboteur)
        .args(arguments)
        .connect()
        .await
        .unwrap();
    let error = notes
        .call("save_note", json!({"title": "a", "body": "b"}))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("stdio/stray-output"), "{error}");
    assert!(!notes.close().await.passed());
}

#[tokio::test]
async fn a_server_that_does_not_start_gives_its_reason() {
    let error = Server::command(binary("unruly"))
        .args(["exits-0"])
        .connect()
        .await
        .err()
        .unwrap();
    assert!(error.to_string().contains("start/exits"), "{error}");
    assert_eq!(Server::command("./absent").check().await.exit_status(), 2);
}
