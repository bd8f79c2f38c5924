//! Stray stdout and the other faults of the byte stream.

use doubles::sabotage;

use crate::conformance::{run_table, sabotaged};
use crate::support::{binary, check};

#[test]
fn each_planted_fault_is_named() {
    run_table(sabotage::stdio::table());
}

#[test]
fn a_print_in_a_tool_names_the_call_and_how_to_repeat_it() {
    let checked = check(
        ["--allow".to_owned(), "*".to_owned()]
            .into_iter()
            .chain(sabotaged("print-in-tool")),
    );
    let finding = checked.only("stdio/stray-output");
    assert_eq!(
        (checked.status, &finding["subject"]),
        (1, &"tool save_note".into())
    );
    assert!(
        finding["during"]
            .as_str()
            .unwrap()
            .starts_with("tools/call save_note")
    );
    assert!(
        finding["reproduce"]
            .as_str()
            .unwrap()
            .starts_with("mcp-check call ")
    );
}

#[test]
fn output_that_is_never_flushed_is_told_from_silence() {
    check(["--start-timeout", "3s", &binary("unruly"), "unflushed"]).only("stdio/unflushed-output");
}

#[test]
fn a_server_that_wants_headers_is_told_from_silence() {
    check(["--start-timeout", "3s", &binary("unruly"), "content-length"])
        .only("stdio/content-length-framing");
}
