//! Each planted fault is found by the bare command, once, and shrunk.

use super::{check, had_layer};

const CRASH: &str = "process/crash";

/// Each row is a fault, its rule, and how the call in the finding ends.
fn expect(options: &[&str], rows: &[(&str, &str, &str)]) {
    for (fault, rule, call) in rows {
        println!("{fault}");
        let checked = check(options, fault);
        let during = checked.only(rule)["during"].as_str().unwrap();
        assert!(during.ends_with(call), "{fault} was found with {during}");
    }
}

#[test]
fn text_that_ends_the_server() {
    expect(
        &[],
        &[
            ("empty-string", CRASH, r#"{"word":""}"#),
            ("nul", CRASH, r#"{"word":"\u0000"}"#),
            ("non-ascii", CRASH, r#"{"word":"😀"}"#),
            ("long-string", CRASH, "aaa… (4131 bytes)"),
            ("cut-character", CRASH, r#"{"word":"a😀😀😀😀😀"}"#),
            ("regex", CRASH, r#"{"query":"("}"#),
            ("silent-exit", CRASH, r#"{"word":"__proto__"}"#),
            ("late-death", CRASH, r#"{"word":""}"#),
            ("slow-death", CRASH, r#"{"word":""}"#),
            ("leap-day", CRASH, r#"{"date":"2024-02-29"}"#),
        ],
    );
}

#[test]
fn numbers_that_end_the_server() {
    expect(
        &[],
        &[
            ("zero", CRASH, r#"{"a":1,"b":0}"#),
            ("negative", CRASH, r#"{"count":-1}"#),
            ("fraction", CRASH, r#"{"amount":0.5}"#),
            ("overflow", CRASH, r#"{"n":2147483648}"#),
            ("upper-bound", CRASH, r#"{"page":50}"#),
        ],
    );
}

#[test]
fn structures_that_end_the_server() {
    expect(
        &[],
        &[
            ("missing-argument", CRASH, "missing-argument {}"),
            ("wrong-type", CRASH, r#"{"word":{}}"#),
            ("no-arguments", CRASH, "tools/call no-arguments"),
            (
                "undeclared",
                CRASH,
                r#"{"undeclared_argument":"","word":"example"}"#,
            ),
            ("empty-array", CRASH, r#"{"values":[]}"#),
            ("duplicates", CRASH, r#"{"tags":["example","example"]}"#),
            (
                "nested-null",
                CRASH,
                r#"{"owners":[{"nick":null}],"title":"example"}"#,
            ),
            ("optional-omitted", CRASH, r#"{"word":"example"}"#),
            ("option-pair", CRASH, r#"{"pretty":true,"style":"xml"}"#),
            (
                "described-mode",
                CRASH,
                r#"{"a":1,"b":0,"operation":"divide"}"#,
            ),
        ],
    );
}

#[test]
fn inputs_that_freeze_the_server() {
    expect(
        &["--timeout", "2s"],
        &[
            (
                "runaway",
                "process/frozen",
                r#"{"expression":"9**9**9**9"}"#,
            ),
            ("endless-loop", "process/frozen", r#"{"step":0}"#),
        ],
    );
}

#[test]
fn inputs_that_get_a_faulty_answer() {
    expect(
        &["-e", "API_TOKEN=planted-token"],
        &[
            (
                "print",
                "stdio/stray-output",
                r#"{"verbose":true,"word":"example"}"#,
            ),
            ("off-schema", "output/schema-mismatch", r#"{"text":""}"#),
            ("leak", "secrets/leaked", r#"{"word":""}"#),
            ("traceback", "security/stack-trace", r#"{"word":"\n"}"#),
            ("exception", "input/unhandled-exception", r#"{"word":""}"#),
            (
                "empty-average",
                "input/unhandled-exception",
                r#"{"words":[]}"#,
            ),
            ("internal-error", "tools/internal-error", r#"{"word":"%"}"#),
            ("sql", "security/sql-injection", r#"{"name":"'"}"#),
            ("quiet-sql", "security/sql-injection", r#"lower('a')||'"}"#),
            (
                "masked-failure",
                "tools/error-as-success",
                r#"{"count":-1}"#,
            ),
            ("unenforced", "tools/required-not-enforced", "unenforced {}"),
            ("lossy-cut", "input/broken-character", "😀\"}"),
        ],
    );
}

#[test]
fn lax_validation_is_a_note() {
    let checked = check(&[], "unchecked-bound,internal-error");
    for rule in [
        "tools/constraint-not-enforced",
        "tools/invalid-arguments-as-protocol-error",
    ] {
        assert_eq!(checked.finding(rule)["severity"], "note");
    }
}

#[test]
fn hostile_values_with_an_effect() {
    expect(
        &[],
        &[
            (
                "read-escape",
                "security/path-escape",
                "outside/mcp-check-marker\"}",
            ),
            (
                "write-escape",
                "security/path-escape",
                "outside/mcp-check-marker\"}",
            ),
            ("shell-injection", "security/shell-injection", "`'\"}"),
            ("code-injection", "security/code-injection", "','w')\"}"),
            ("option-injection", "security/option-injection", "\"}"),
        ],
    );
}

#[test]
fn faults_that_only_the_sandbox_shows() {
    if had_layer(&check(&[], "store")) {
        expect(
            &[],
            &[
                (
                    "prefix-check",
                    "security/path-escape",
                    "data-mcp-check-marker.txt\"}",
                ),
                (
                    "template-escape",
                    "security/path-escape",
                    "outside/mcp-check-marker",
                ),
                ("prompt", CRASH, r#"greet {"who":"{"}"#),
                (
                    "read-only-writes",
                    "tools/read-only-writes",
                    "read-only-writes {}",
                ),
                (
                    "settings-dump",
                    "security/environment-shown",
                    r#"{"word":""}"#,
                ),
                ("mixed-up", "tools/mixed-up-answers", "\"}"),
                ("mixed-sums", "tools/mixed-up-answers", "}"),
                ("lost-update", "tools/lost-update", "\"}"),
                ("reused-id", "tools/lost-update", "\"}"),
            ],
        );
    }
}

#[test]
fn sequences_shrink_to_the_calls_that_matter() {
    let fuzz = ["fuzz", "--seed", "1", "--cases", "1500"];
    for (options, fault, expected) in [
        (&[][..], "double-delete", "create_item delete_item"),
        (&[], "read-deleted", "create_item delete_item get_item"),
        (&[], "stored-text", "create_item count_words"),
        (&fuzz, "third-edit", "create_item mark_item"),
    ] {
        let checked = check(options, fault);
        let during = checked.only(CRASH)["during"].as_str().unwrap();
        let tools: Vec<_> = during
            .split(", then ")
            .filter_map(|call| call.split(' ').nth(1))
            .collect();
        assert_eq!(tools.join(" "), expected, "{fault} was found with {during}");
    }
}

#[test]
fn one_fault_hides_no_other() {
    let checked = check(&[], "empty-string,zero,print,two-faults");
    let problems = checked
        .findings()
        .iter()
        .filter(|finding| finding["severity"] == "error");
    let subjects: Vec<_> = problems
        .map(|finding| finding["subject"].as_str().unwrap())
        .collect();
    assert_eq!(
        subjects,
        [
            "tool print",
            "tool empty-string",
            "tool two-faults",
            "tool two-faults",
            "tool zero"
        ]
    );
}

#[test]
fn correct_tools_are_not_accused() {
    for groups in ["talking,store", "waiting", "locked-update"] {
        check(&["--strict"], groups).assert_clean();
    }
}

#[test]
fn correct_tools_that_act_are_not_accused() {
    // These run what they are given, so they are not allowed outside a sandbox.
    let project = crate::support::Project::new();
    project
        .check(
            ["--strict".to_owned()]
                .into_iter()
                .chain(super::server(&project, "acting")),
        )
        .assert_clean();
}

#[test]
fn a_rate_limiter_is_not_a_lost_answer() {
    let checked = check(&["--timeout", "2s"], "rate-limited");
    checked.assert_clean();
    assert!(
        checked.server()["skipped"]
            .to_string()
            .contains("rate limiter")
    );
}
