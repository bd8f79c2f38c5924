//! The language without a server: reading, writing, matching, and the schema for editors.

use std::collections::BTreeSet;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::document::{self, Scenario};
use super::selector::{Answer, Selector};
use super::step::{self, Action};
use super::variables::Variables;
use super::{Draft, DraftStep, SCHEMA, matcher, reader};
use crate::schema::Validator;
use crate::secrets::Secrets;

fn read(name: &str, text: &str) -> Result<Scenario, String> {
    let scenarios = document::parse(Path::new(name), text.to_owned());
    scenarios
        .map(|mut all| all.remove(0))
        .map_err(|error| error.to_string())
}

fn sent(scenario: &Scenario) -> Value {
    let Action::Request { params, .. } = &scenario.steps[0].action else {
        panic!("not a request");
    };
    Variables::default().fill(params)
}

fn as_json(text: &str) -> Vec<Value> {
    let documents = reader::documents(text, false).unwrap();
    documents
        .iter()
        .map(|node| node.value(&|_| Ok(())).unwrap())
        .collect()
}

#[test]
fn bare_words_keep_their_spelling() {
    let text = "steps:\n- call: 010\n  with: {a: no, b: 010, c: 0x1F, d: 1.5, e: '1.10', f: !!str 7, g: 2026-01-01, h: 1e3, i: ~, j: 12:30}";
    let arguments = json!({"a": "no", "b": "010", "c": "0x1F", "d": 1.5, "e": "1.10", "f": "7", "g": "2026-01-01", "h": 1000.0, "i": null, "j": "12:30"});
    assert_eq!(
        sent(&read("a.yaml", text).unwrap()),
        json!({"name": "010", "arguments": arguments})
    );
    let prompt = read("a.yaml", "steps: [{prompt: p, with: {version: 1.10}}]").unwrap();
    assert_eq!(sent(&prompt)["arguments"]["version"], "1.10");
}

#[test]
fn json_reads_as_json() {
    let text = "{\r\n\t\"steps\":[\r\n\t\t{\"call\":\"t\",\"with\":{\"a\":1.10,\"b\":\"\\ud83d\\ude00\\/\"}}\r\n\t]\r\n}";
    assert_eq!(
        sent(&read("a.json", text).unwrap())["arguments"],
        json!({"a": 1.1, "b": "😀/"})
    );
}

/// A file, the line of its mistake, words of the message, and whether the schema also refuses it.
const MISTAKES: &[(&str, usize, &str, bool)] = &[
    ("", 1, "holds no scenario", false),
    ("- call: a", 1, "needs `steps`", true),
    ("name: a", 1, "needs `steps`", true),
    ("name: a\nstep: []", 2, "did you mean \"steps\"", true),
    ("steps: []", 1, "no steps", true),
    ("steps:\n- Call: a", 2, "did you mean \"call\"", true),
    (
        "steps:\n- call: a\n  expct: {}",
        3,
        "did you mean \"expect\"",
        true,
    ),
    (
        "steps:\n- call: a\n  read: b",
        3,
        "both call and read",
        true,
    ),
    (
        "steps:\n- read: a\n  with: {}",
        3,
        "not a key of a read step",
        true,
    ),
    ("steps:\n- call:", 2, "expected text, found nothing", true),
    ("steps:\n- list: tool", 2, "did you mean \"tools\"", true),
    ("steps:\n- restart", 2, "restart: true", true),
    ("steps:\n- call: a\n  with: [1]", 3, "found a list", true),
    (
        "steps:\n- call: a\n  expect: hello",
        3,
        "the word any",
        true,
    ),
    (
        "steps:\n- call: a\n  expect:\n    txt: b",
        4,
        "did you mean \"text\"",
        true,
    ),
    (
        "steps:\n- call: a\n  expect: {text: {contain: b}}",
        3,
        "did you mean \"contains\"",
        true,
    ),
    (
        "steps:\n- call: a\n  expect: {json: {words: 1}}",
        3,
        "under equals or subset",
        true,
    ),
    (
        "steps:\n- call: a\n  expect: {within: 5}",
        3,
        "such as 500ms",
        true,
    ),
    (
        "steps:\n- call: a\n  answers: {elicitation: yes}",
        3,
        "accept, decline, cancel",
        true,
    ),
    (
        "steps:\n- complete: {argument: a}",
        2,
        "a prompt or a template",
        true,
    ),
    (
        "steps:\n- call: a\n  expect: {text: {regex: '('}}",
        3,
        "unclosed group",
        false,
    ),
    (
        "steps:\n- call: a\n  capture: {x: '$.['}",
        3,
        "not a JSONPath",
        false,
    ),
    (
        "steps:\n- call: a\n  capture: {first: text}\n- read: '{{frist}}'",
        4,
        "did you mean \"first\"",
        false,
    ),
    ("steps:\n- read: '{{7*7}}'", 2, "write {{{{", false),
    ("steps:\n- read: {{tmp}}", 2, "in quotes", false),
    (
        "steps:\n- call: a\n  with: {v: 1.10}",
        3,
        "write \"1.10\" or 1.1",
        false,
    ),
    (
        "steps:\n- call: a\n  with: {v: 123456789012345678901}",
        3,
        "text or a number",
        false,
    ),
    (
        "steps:\n- call: a\n  with: {v:1}",
        3,
        "space after its colon",
        false,
    ),
    ("steps:\n- call: a\n  call: b", 3, "given twice", false),
    ("steps:\n\t- call: a", 2, "not tabs", false),
    (
        "steps:\n- call: a\n  expect:\n    text: Saved: a",
        4,
        "in quotes",
        false,
    ),
    ("steps:\n- read: \"C:\\data\"", 2, "single quotes", false),
    (
        "steps:\n- read: “notes://help”",
        2,
        "straight quotes",
        false,
    ),
    (
        "steps:\n- call: a\n  snapshot: no",
        3,
        "true, false or a name",
        false,
    ),
    (
        "steps:\n- {call: a, snapshot: x}\n- {call: b, snapshot: X}",
        3,
        "also called",
        false,
    ),
    (
        "steps:\n- {call: a, cancel: true, snapshot: true}",
        2,
        "no answer to snapshot",
        false,
    ),
    (
        "steps:\n- parallel:\n  - restart: true",
        3,
        "in parallel",
        false,
    ),
    ("steps:\n- raw: {hex: f}", 2, "{hex: ff fe 0a}", false),
    (
        "files: {../x: a}\nsteps: [{call: a}]",
        1,
        "inside the temporary folder",
        false,
    ),
    (
        "files: {/x: a}\nsteps: [{call: a}]",
        1,
        "inside the temporary folder",
        false,
    ),
    ("steps: &a [*a]", 1, "its own anchor", false),
];

#[test]
fn a_mistake_is_named_with_its_line() {
    let schema = Validator::new(&serde_json::from_str(SCHEMA).unwrap()).unwrap();
    for (text, line, words, schema_refuses) in MISTAKES {
        for text in [text.to_string(), text.replace('\n', "\r\n")] {
            let error = read("a.yaml", &text)
                .err()
                .unwrap_or_else(|| panic!("accepted: {text}"));
            assert!(
                error.starts_with(&format!("a.yaml:{line}: ")) && error.contains(words),
                "{error}"
            );
            assert!(
                !schema_refuses || !schema.is_valid(&as_json(&text)[0]),
                "the schema takes {text}"
            );
        }
    }
}

#[test]
fn broken_json_is_named_as_such() {
    let error = read("a.json", "{\n// note\n\"steps\": []}").unwrap_err();
    assert!(error.starts_with("a.json:2: this is not JSON"), "{error}");
}

#[test]
fn bombs_are_refused() {
    let mut aliases = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..80 {
        aliases += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert!(
        read("a.yaml", &aliases)
            .unwrap_err()
            .contains("aliases expand")
    );
    for depth in [220, 200_000] {
        let nested = format!("steps: {}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(read("a.yaml", &nested).unwrap_err().contains("nest"));
    }
}

#[test]
fn the_schema_has_the_parsers_words_and_takes_the_examples() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let keys = |pointer| {
        BTreeSet::from_iter(
            schema
                .pointer(pointer)
                .unwrap()
                .as_object()
                .unwrap()
                .keys()
                .map(String::as_str),
        )
    };
    assert_eq!(keys("/properties"), document::KEYS.into());
    assert_eq!(
        keys("/definitions/matcher/anyOf/1/properties"),
        matcher::TESTS.into()
    );
    let kinds = step::KINDS.map(|(kind, keys)| json!({"required": [kind], "propertyNames": {"enum": ([&[kind, "era"], keys].concat())}}));
    assert_eq!(schema["definitions"]["step"]["oneOf"], json!(kinds));

    let validator = Validator::new(&schema).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    let files = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let texts = files
        .filter(|path| path.is_file())
        .map(|path| std::fs::read_to_string(path).unwrap());
    let examples: Vec<Value> = texts.flat_map(|text| as_json(&text)).collect();
    assert!(examples.len() > 5);
    for example in examples {
        assert_eq!(validator.first_error(&example), None, "{example}");
    }
}

#[test]
fn expectations_hold_or_fail() {
    let text = r#"{"n": 2, "list": [{"id": 1, "x": true}, {"id": 2}]}"#;
    let answer = Answer::Result(
        json!({"content": [{"type": "text", "text": text}], "resultType": "complete", "a.b*": 1.0}),
    );
    let mut variables = Variables::default();
    variables.set("tmp", json!(2));
    for (expect, holds) in [
        ("json.n: 2.0", true),
        ("json.n: '2'", false),
        ("json.n: '{{tmp}}'", true),
        ("json.n: {min: 3}", false),
        ("json.n: {max: '{{tmp}}'}", true),
        ("json.list[*].id: [1, 2]", true),
        ("json.list[?@.x].id: [1]", true),
        ("json..id: {length: {min: 2}}", true),
        ("json.list: {contains: {id: 1}}", true),
        ("json.list: {subset: [{id: 2}, {id: 3}]}", false),
        ("json.list: [{id: 1}, {id: 2}]", false),
        ("json.lsit: {not: 1}", false),
        ("json.lsit: null", false),
        ("json.lsit: {exists: false}", true),
        ("$['a.b*']: 1", true),
        ("result: {not: {contains: resultType}}", true),
        ("text: {contains: [list, '{{tmp}}']}", true),
        ("text: {contains: [list, absent]}", false),
        ("text: {regex: '^..n.: {{tmp}},'}", true),
        ("error: true", false),
        ("code: -32602", false),
        ("code: {not: -32603}", true),
    ] {
        let scenario = read(
            "a.yaml",
            &format!("steps:\n- call: a\n  expect:\n    {expect}"),
        )
        .unwrap();
        assert_eq!(
            scenario.steps[0]
                .expect
                .check(&answer, 2, &variables)
                .is_ok(),
            holds,
            "{expect}"
        );
    }
}

#[test]
fn a_path_redacts_both_copies_of_structured_content() {
    let at = &reader::documents("a", false).unwrap()[0];
    for path in ["json.id", "$.structuredContent.id"] {
        let mut result = json!({"content": [{"type": "text", "text": "{\"id\": 4711}"}], "structuredContent": {"id": 4711}});
        Selector::parse(path, at, &[]).unwrap().redact(&mut result);
        assert_eq!(
            result.to_string().matches("[redacted]").count(),
            2,
            "{result}"
        );
    }
}

#[test]
fn a_draft_holds_no_secret_and_overwrites_nothing() {
    let secrets = Secrets::among([("API_KEY", "hunter2hunter2")]);
    let call = DraftStep::request(
        "tools/call",
        &json!({"name": "t", "arguments": {"key": "k=hunter2hunter2"}}),
    );
    let asked = call
        .clone()
        .answer("elicitation/create", json!({"action": "decline"}));
    let steps = vec![
        call.expect(json!("any")),
        DraftStep::parallel(vec![asked.clone(), asked]),
    ];
    let mut draft = Draft {
        name: "../A b".into(),
        steps,
        ..Draft::default()
    };
    let text = draft.to_yaml(&secrets);
    assert!(
        text.contains("k={{env.API_KEY}}") && !text.contains("hunter2"),
        "{text}"
    );
    assert_eq!(read("a.yaml", &text).unwrap().steps[1].answers.len(), 2);

    let folder = tempfile::tempdir().unwrap();
    let first = draft.save_in(folder.path(), &secrets).unwrap();
    assert_eq!(first, folder.path().join("a-b.yaml"));
    assert_eq!(draft.save_in(folder.path(), &secrets).unwrap(), first);
    draft.steps.pop();
    assert_eq!(
        draft.save_in(folder.path(), &secrets).unwrap(),
        folder.path().join("a-b-2.yaml")
    );
    assert_eq!(std::fs::read_to_string(first).unwrap(), text);
}

#[test]
fn a_draft_passes_a_captured_value_on() {
    let call = DraftStep::request(
        "tools/call",
        &json!({"name": "t", "arguments": {"ids": [7]}}),
    );
    let steps = vec![
        call.clone().capturing("id", json!("json.id"), json!(7)),
        call,
    ];
    let text = Draft {
        steps,
        ..Draft::default()
    }
    .to_yaml(&Secrets::default());
    assert_eq!(text.matches("{{id}}").count(), 1, "{text}");
    assert_eq!(
        sent(&read("a.yaml", &text).unwrap())["arguments"],
        json!({"ids": [7]})
    );
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "{",
        "}",
        "{{tmp}}",
        "\n",
        "\n",
        " ",
        "\t",
        "\r",
        ": ",
        "#",
        "-",
        "---",
        "a",
        "a",
        "no",
        "1.10",
        "\"",
        "'",
        "\\",
        "\0",
        "\u{85}",
        "\u{feff}",
        "\u{e0041}",
        "“",
        "”",
        "<<",
        "é",
    ];
    prop_oneof![
        9 => prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..7).prop_map(|pieces| pieces.concat()),
        2 => any::<String>(),
        1 => Just("k".repeat(1500)),
    ]
}

fn awkward_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        6 => awkward_text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((awkward_text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_is_what_is_sent(name in awkward_text(), value in awkward_value()) {
        let params = json!({"name": name, "arguments": {"value": value}});
        let draft = Draft { name, steps: vec![DraftStep::request("tools/call", &params)], ..Draft::default() };
        let text = draft.to_yaml(&Secrets::default());
        prop_assert_eq!(read("a.yaml", &text).map(|read| sent(&read)), Ok(params), "{}", text);
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_line(text in awkward_text(), key in prop::sample::select(step::KINDS.to_vec())) {
        if let Err(error) = read("a.yaml", &format!("steps:\n- {}: {text}", key.0)) {
            prop_assert!(error.starts_with("a.yaml:"), "{}", error);
        }
    }
}
