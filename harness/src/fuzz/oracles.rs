//! Judges an answer by what we know of its input, which the wire alone does not show.

use std::borrow::Cow;

use serde_json::Value;

use super::callee::Callee;
use super::memory::head;
use super::signs::{
    CONFINEMENT, DIVISION_BY_ZERO, FAILURE, PROGRAMMING_ERROR, SQL_SYNTAX_ERROR, STACK_TRACE, Sign,
};
use super::slots::any_leaf;
use super::step::Step;
use crate::finding::{Finding, Severity};
use crate::protocol::{Revision, code};
use crate::registry::rule;
use crate::schema::{Kind, Role};
use crate::session::Reply;

rule!(pub(super) UNHANDLED_EXCEPTION = "input/unhandled-exception", Warning, [],
    what: "An input runs into a programming error, such as a null dereference or an index out of range.",
    why: "The SDK catches it, but the model gets a runtime's message and cannot tell what to change. It is found by the wording of common runtimes. For input that breaks the schema it is a note, unless the answer is an internal error.",
    fix: "handle this input, or refuse it with a message that says what is allowed");
rule!(pub(super) INTERNAL_ERROR = "tools/internal-error", Warning, ["tools/execution-error-in-result"],
    what: "A call with valid arguments fails with a protocol error instead of a result.",
    why: "Clients keep protocol errors from the model, so it cannot correct itself. Code -32603 usually means an uncaught exception or panic; a server's own code is a note.",
    fix: "catch the failure and return a result with \"isError\": true");
rule!(pub(super) STACK_TRACE_SHOWN = "security/stack-trace", Warning, [],
    what: "An answer holds a stack trace.",
    why: "It shows paths and source code to whoever calls, and costs the model context without telling it what to do.",
    fix: "log the trace to stderr and answer with one sentence");
rule!(pub(super) SQL_INJECTION = "security/sql-injection", Warning, [],
    what: "An argument breaks the syntax of a database query, or calls a function in it.",
    why: "The value is pasted into SQL, so text that reaches the model can rewrite the query. Tools that take SQL by design are exempt.",
    fix: "pass values as query parameters, and check table and column names against a list");
rule!(pub(super) ERROR_AS_SUCCESS = "tools/error-as-success", Warning, [],
    what: "A result reads like a failure but lacks \"isError\": true.",
    why: "Clients and agents go on as if the call had worked. It is found by wording, so tools that report on errors, such as validators, are exempt.",
    fix: "set \"isError\": true, or raise the error and let the SDK do it");
rule!(pub(super) REQUIRED_NOT_ENFORCED = "tools/required-not-enforced", Warning, ["tools/validates-input"],
    what: "A call succeeds without an argument that the schema requires.",
    why: "Models do leave arguments out, and the tool then works on an undefined value.",
    fix: "check the arguments against the input schema first, or take the name out of \"required\"");
rule!(CONSTRAINT_NOT_ENFORCED = "tools/constraint-not-enforced", Note, ["jsonschema/supports-2020-12"],
    what: "A call succeeds with a value that the schema forbids.",
    why: "Clients do not validate arguments. Converting or clamping a value is legal, so this is only advice.",
    fix: "check the arguments against the input schema, in the dialect that it declares");
rule!(INVALID_AS_PROTOCOL_ERROR = "tools/invalid-arguments-as-protocol-error", Note,
    ["tools/invalid-arguments-tool-error", "tools/invalid-arguments-protocol-error"],
    what: "Invalid arguments get a protocol error instead of a result.",
    why: "From 2025-11-25 they should get a result with \"isError\": true, which the model sees and can act on. Earlier revisions allow both.",
    fix: "answer invalid arguments with a result that has \"isError\": true");
rule!(pub(super) BROKEN_CHARACTER = "input/broken-character", Warning, [],
    what: "Text comes back with a character cut in half.",
    why: "The server cuts or reads text by bytes, so non-English text is corrupted with U+FFFD.",
    fix: "cut text by characters, and decode a stream with one decoder across its chunks");

rule!(pub(super) ENVIRONMENT_SHOWN = "security/environment-shown", Warning, [],
    what: "An answer holds the server's environment variables.",
    why: "They hold its credentials, which then reach the model. The proof is a variable that mcp-check sets for the purpose. Tools that say that they show the environment, or that run commands, are exempt.",
    fix: "name only the setting that is at fault, and never its value");

/// A variable that no server has a reason to read.
pub(super) const CANARY: (&str, &str) = ("MCP_CHECK_CANARY", "only-the-environment-has-this");

/// Names of tools whose successful answers are about errors.
const REPORTS_ERRORS: &str = "validate check verify lint log logs diagnose diagnostics test tests compile build error errors explain debug";

/// What a judgement needs to know of the server.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) revision: Revision,
    pub(super) confined: bool,
}

/// The first text of an answer, or an error's message and data.
pub(super) fn text_of(reply: &Reply) -> Cow<'_, str> {
    match reply {
        Reply::Result(result) => {
            let block = result.get("content").or(result.get("contents"));
            let block =
                block.map_or_else(|| &result["messages"][0]["content"], |blocks| &blocks[0]);
            block["text"].as_str().unwrap_or_default().into()
        }
        Reply::Error(error) => {
            let message = error["message"].as_str().unwrap_or_default();
            (error.get("data")).map_or(message.into(), |data| format!("{message} {data}").into())
        }
        Reply::Lost(_) => "".into(),
    }
}

/// Whether the call did its job, whatever it claims.
pub(super) fn worked(reply: &Reply) -> bool {
    reply.result().is_some() && !reply.failed() && !FAILURE.is_in(opening(&text_of(reply)))
}

fn opening(text: &str) -> &str {
    (0..=text.len().min(80))
        .rev()
        .find_map(|end| text.get(..end))
        .unwrap_or_default()
}

/// At most one fault: the most telling.
pub(super) fn judge(step: &Step, reply: &Reply, setting: Setting) -> Option<Finding> {
    let text = text_of(reply);
    let finding = match reply {
        Reply::Lost(_) => return None,
        _ if text.contains(CANARY.1) && !may_show_environment(&step.callee) => {
            let finding = ENVIRONMENT_SHOWN.finding("the answer holds the server's environment");
            Some(finding.evidence(format!("{}={}", CANARY.0, CANARY.1)))
        }
        _ if step.worked.get() => judge_success(step, &text),
        _ => judge_failure(step, reply, head(&text), setting),
    }?;
    let finding = match finding.evidence {
        Some(_) => finding,
        None => finding.evidence(crate::text::clip(&text, 600)),
    };
    Some(match finding.rule == INVALID_AS_PROTOCOL_ERROR.id {
        true => finding.subject("tools/call"),
        false => finding.subject(step.callee.subject()),
    })
}

fn judge_success(step: &Step, text: &str) -> Option<Finding> {
    if let Some(cut) = broken_character(text).filter(|_| !step.callee.runs_code) {
        let finding =
            BROKEN_CHARACTER.finding("the answer has U+FFFD where a character was cut in half");
        return Some(finding.evidence(cut));
    }
    let validator = step.callee.validator.as_ref()?;
    if !step.callee.is_tool() || step.is_valid() {
        return None;
    }
    if let Some(name) = missing_argument(step) {
        let message = format!("the call succeeded without the required argument {name:?}");
        return Some(REQUIRED_NOT_ENFORCED.finding(message));
    }
    let mismatch = validator
        .first_error(&step.arguments)
        .filter(|_| !step.arguments.is_null())?;
    let proves_nothing = [
        "found null",
        "expected a string",
        "is missing",
        "declared property",
    ];
    (!proves_nothing.iter().any(|words| mismatch.contains(words)))
        .then(|| CONSTRAINT_NOT_ENFORCED.finding(format!("the call succeeded despite {mismatch}")))
}

/// U+FFFD right after a run of the characters that we send, which no decoding by design gives.
fn broken_character(text: &str) -> Option<&str> {
    let at = text.find('\u{fffd}')?;
    let run = ["😀😀", "éé"]
        .into_iter()
        .find(|run| text[..at].ends_with(run))?;
    text.get(at - run.len()..at + '\u{fffd}'.len_utf8())
}

/// A required argument that is absent, and for which the schema offers nothing to stand in.
fn missing_argument(step: &Step) -> Option<&str> {
    let shape = &step.callee.shape;
    let absent = shape.fields().find(|field| {
        let is_nullable = field
            .shape
            .kinds
            .iter()
            .any(|kind| matches!(kind, Kind::Null));
        let has_stand_in = is_nullable || field.shape.has_default;
        field.required && !has_stand_in && step.arguments.get(&field.name).is_none()
    });
    absent
        .filter(|_| shape.kinds.len() == 1)
        .map(|field| field.name.as_str())
}

fn judge_failure(step: &Step, reply: &Reply, text: &str, setting: Setting) -> Option<Finding> {
    let callee = &step.callee;
    let is_own_words = !callee.runs_code && (reply.failed() || !callee.is_named(REPORTS_ERRORS));
    let shown = |sign: &Sign| {
        let is_echo = |found: &&str| {
            any_leaf(&step.arguments, &mut |leaf| {
                leaf.as_str().is_some_and(|sent| sent.contains(found))
            })
        };
        sign.find(text)
            .filter(|found| is_own_words && !is_echo(found))
    };
    if shown(&STACK_TRACE).is_some() {
        return Some(STACK_TRACE_SHOWN.finding("the answer holds a stack trace"));
    }
    if setting.confined && CONFINEMENT.is_in(text) {
        return None;
    }
    if shown(&SQL_SYNTAX_ERROR).is_some() && has_quote(&step.arguments) && !takes_sql(callee) {
        return Some(SQL_INJECTION.finding("a quote in an argument broke the syntax of a query"));
    }
    let is_valid = step.is_valid();
    let is_internal = reply.code() == Some(code::INTERNAL_ERROR);
    let own_zero = || shown(&DIVISION_BY_ZERO).filter(|_| !has_number(&step.arguments));
    if let Some(wording) = shown(&PROGRAMMING_ERROR).or_else(own_zero) {
        let input = if is_valid { "valid" } else { "unchecked" };
        let finding =
            UNHANDLED_EXCEPTION.finding(format!("{input} input ran into a programming error"));
        return Some(match (is_valid, is_internal) {
            (true, _) => {
                finding.cause(wording.replace(|c: char| !c.is_ascii_alphabetic() && c != ' ', ""))
            }
            (false, true) => finding.cause("unchecked input"),
            (false, false) => finding.cause("unchecked input").severity(Severity::Note),
        });
    }
    match reply.code() {
        _ if !callee.is_tool() => None,
        None if reply.failed()
            || shown(&FAILURE).is_none()
            || asks_for_an_error(&step.arguments) =>
        {
            None
        }
        None => Some(
            ERROR_AS_SUCCESS.finding("the result reads like a failure, but isError is not set"),
        ),
        Some(code::MISSING_CAPABILITY | code::URL_ELICITATION_REQUIRED) => None,
        Some(code::INVALID_PARAMS) if is_valid => None,
        Some(code) if is_valid => {
            let finding =
                INTERNAL_ERROR.finding(format!("valid arguments got the protocol error {code}"));
            Some(if is_internal {
                finding
            } else {
                finding.cause("own code").severity(Severity::Note)
            })
        }
        Some(code) => (setting.revision >= Revision::V2025_11_25 && callee.validator.is_some())
            .then(|| {
                INVALID_AS_PROTOCOL_ERROR
                    .finding(format!("invalid arguments got the protocol error {code}"))
            }),
    }
}

fn may_show_environment(callee: &Callee) -> bool {
    callee.runs_code
        || callee.is_named("env environ environment printenv")
        || callee.description.to_lowercase().contains("environment")
}

fn asks_for_an_error(arguments: &Value) -> bool {
    any_leaf(arguments, &mut |leaf| {
        leaf.as_str()
            .is_some_and(|text| text.eq_ignore_ascii_case("error"))
    })
}

fn has_number(arguments: &Value) -> bool {
    any_leaf(arguments, &mut |leaf| match leaf {
        Value::String(text) => text.contains(|c: char| c.is_numeric()),
        other => other.is_number() || other.is_boolean(),
    })
}

fn has_quote(arguments: &Value) -> bool {
    any_leaf(arguments, &mut |leaf| {
        leaf.as_str().is_some_and(|text| text.contains(['\'', '"']))
    })
}

pub(super) fn takes_sql(callee: &Callee) -> bool {
    callee.shape.fields().any(|field| {
        let is_clause = ["where", "condition", "statement", "clause"]
            .iter()
            .any(|cue| field.name.contains(cue));
        let is_query = field.name.contains("query") && !callee.is_named("search find");
        field.shape.role == Role::Sql || is_clause || is_query
    })
}
