//! Rendering, redaction, names and the file format.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use regex::Regex;
use serde_json::json;

use super::*;
use crate::secrets::Secrets;

fn shown(text: &str, redactor: &Redactor<'_>) -> String {
    redacted(&text.into(), redactor)
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn an_answer_is_laid_out_for_review() {
    let result = json!({
        "resultType": "complete", "isError": false, "ttlMs": 5,
        "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "a"}},
        "content": [
            {"type": "text", "text": "{\"b\":1,\"a\":\"id 77\"}"},
            {"type": "text", "text": "one\ntwo \u{1b}[2J"},
            {"type": "text", "text": "[123456789012345678901]"},
            {"type": "image", "mimeType": "image/png", "data": "YWJj"},
        ],
    });
    let pattern = Regex::new(r"id (\d+)").unwrap();
    let expected = r#"content:
  - type: text
    text: |-
      {
        "a": "id [redacted]",
        "b": 1
      }
  - type: text
    text: "one\ntwo \u001b[2J"
  - type: text
    text: "[123456789012345678901]"
  - type: image
    data: "[3 bytes, sha256 ba7816bf8f01cfea]"
    mimeType: image/png
"#;
    assert_eq!(
        render(
            &result,
            &Redactor::new(&Secrets::default(), ""),
            &[&pattern]
        ),
        expected
    );
}

#[test]
fn only_the_times_of_the_run_are_redacted() {
    let redactor = Redactor::new(&Secrets::default(), "");
    let now = SystemTime::now();
    let iso = |time| humantime::format_rfc3339_millis(time).to_string();
    let tokyo = iso(now + Duration::from_secs(9 * 3600));
    let unix = now.duration_since(UNIX_EPOCH).unwrap();
    let (year, month, day) = (
        &tokyo[..4],
        tokyo[5..7].parse::<usize>().unwrap(),
        &tokyo[8..10],
    );
    let month = &"JanFebMarAprMayJunJulAugSepOctNovDec"[month * 3 - 3..][..3];
    for time in [
        iso(now),
        tokyo.replace('Z', "+09:00"),
        tokyo[..19].replace('T', " "),
        format!(
            "Sat {month} {day} {year} {} GMT+0900 (Japan Standard Time)",
            &tokyo[11..19]
        ),
        unix.as_millis().to_string(),
        unix.as_secs_f64().to_string(),
    ] {
        assert_eq!(
            shown(&format!("at {time}."), &redactor),
            "at [timestamp].",
            "{time}"
        );
    }
    assert_eq!(shown(&tokyo[..10], &redactor), "[today]");
    for fixed in [
        "2020-01-01T00:00:00Z",
        "1999-12-31",
        "9999-99-99",
        "1000000000",
        &tokyo,
    ] {
        assert_eq!(shown(fixed, &redactor), fixed);
    }
    assert!(mentions_now(&tokyo) && !mentions_now("2020-01-01"));
}

#[test]
fn secrets_folders_and_fresh_uuids_are_redacted() {
    let [given, a, b] =
        ["0", "a", "b"].map(|digit| "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx".replace('x', digit));
    let mut redactor = Redactor::new(&Secrets::among([("TOKEN", "987654321012")]), &given);
    redactor.hide_folder(Path::new("/my app"), "[tmp]");
    assert_eq!(
        shown(&format!("{b} {a} {b} {given}"), &redactor),
        format!("[uuid 1] [uuid 2] [uuid 1] {given}")
    );
    assert_eq!(
        shown(
            "/my app/x file:///my%20app /my apple /srv/my app",
            &redactor
        ),
        "[tmp]/x file://[tmp] /my apple /srv/my app"
    );
    assert_eq!(
        redacted(&json!({"987654321012": 987654321012_u64}), &redactor),
        json!({"[secret TOKEN]": "[secret TOKEN]"})
    );
}

#[test]
fn a_name_stays_one_short_part_of_a_file_name() {
    assert_eq!(slug("../../Save_note: a__b"), "save_note-a-b");
    let long = "é".repeat(300);
    assert_ne!(slug(&long), slug(&format!("{long}x")));
    for name in ["", "..", "/", "\\", "a\0b", "_", "@legacy", &long] {
        let slug = slug(name);
        assert!(
            (1..75).contains(&slug.len()) && !slug.contains(['/', '\\', '.', '@', '\0']),
            "{slug}"
        );
    }
}

#[test]
fn insta_and_we_read_each_others_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a__b.snap");
    let ours = Snapshot {
        source: "scenarios/a: b.yaml".into(),
        description: "\"x\"\n---\n# é".into(),
        expression: "tools/call {\"a\":1}".into(),
        text: "a: |-\n  ---\n  b".into(),
    };
    std::fs::write(&path, ours.contents()).unwrap();
    let theirs = insta::Snapshot::from_file(&path).unwrap();
    assert_eq!(theirs.metadata().description(), Some(&*ours.description));
    theirs.save(&path).unwrap();
    let rewritten = std::fs::read_to_string(&path).unwrap();
    std::fs::write(
        &path,
        format!("\u{feff}{}", rewritten.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(
        Snapshot::read(&path).unwrap().unwrap().contents(),
        ours.contents()
    );
}
