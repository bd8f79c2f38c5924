//! Tool arguments that `x-mcp-header` mirrors into headers.

use serde_json::{Value, json};

use super::modern::{OVERCHECKED, expect_match, expect_mismatch};
use super::prober::Prober;
use crate::finding::Severity;
use crate::protocol::{Surface, code};

use crate::schema;
use crate::transport::http::Request;
use crate::transport::http::headers::{self, Mirrored};

/// One piece of code checks the headers of all tools, so a few arguments stand for the rest.
const MAX_ARGUMENTS: usize = 4;

pub(super) async fn check(prober: &Prober<'_>, surface: &Surface) {
    let mirrored = surface.tools.iter().flat_map(|tool| {
        let arguments = Mirrored::of(tool).into_iter();
        arguments.map(move |argument| (tool, argument))
    });
    let (allowed, refused): (Vec<_>, Vec<_>) =
        mirrored.partition(|(tool, _)| prober.is_permitted(tool));
    if allowed.is_empty() && !refused.is_empty() {
        let why = "no tool that has one may be called; name one with --allow";
        prober.run.skip("Mcp-Param headers", why);
    }
    for (tool, argument) in allowed
        .iter()
        .filter(|(tool, _)| prober.may_call(tool))
        .take(MAX_ARGUMENTS)
    {
        probe(prober, tool, argument).await;
    }
}

/// A call with the mirrored argument set to `value`, or left out.
fn call(prober: &Prober<'_>, tool: &Value, argument: &Mirrored, value: Option<Value>) -> Request {
    let mut arguments = prober.arguments(tool);
    let mut path = argument.path.iter().peekable();
    let mut place = &mut arguments;
    while let Some(key) = path.next() {
        if !place.is_object() {
            *place = json!({});
        }
        match (path.peek(), &value) {
            (Some(_), _) => place = &mut place[key],
            (None, Some(value)) => place[key] = value.clone(),
            (None, None) => drop(place.as_object_mut().and_then(|object| object.remove(key))),
        }
    }
    let params = json!({"name": tool["name"], "arguments": arguments});
    prober.request(&prober.message("tools/call", params))
}

async fn probe(prober: &Prober<'_>, tool: &Value, argument: &Mirrored) {
    let (value, other, third) = match argument.schema["type"].as_str() {
        Some("string") => (json!("a"), "b", "c"),
        Some("integer") => (json!(1), "2", "3"),
        Some("boolean") => (json!(false), "true", "false"),
        _ => return,
    };
    let value = schema::ordinary(&argument.schema).unwrap_or(value);
    let other = if headers::encode(&value).is_some_and(|own| own == other) {
        third
    } else {
        other
    };
    let call = |value| call(prober, tool, argument, value);
    let valid = || call(Some(value.clone()));
    let control = expect_match(prober, valid(), "a call with a correct Mcp-Param header").await;
    let Some(control) = control.filter(|answer| answer.code() != Some(code::HEADER_MISMATCH))
    else {
        return;
    };
    let header = || argument.header.clone();
    let name = "Mcp-Param header";
    for (request, fault) in [
        (valid().with(header(), other), "differs from its argument"),
        (valid().without(header()), "is missing"),
    ] {
        expect_mismatch(prober, request, name, fault, control.is_served()).await;
    }
    let what = "a call without a mirrored argument and its header";
    expect_match(prober, call(None), what).await;
    expect_match(prober, call(Some(Value::Null)), what).await;
    if value.is_string() {
        let accented = || call(Some(json!("zürich")));
        expect_match(prober, accented(), "a call with a base64 Mcp-Param header").await;
        let raw = accented().with(header(), "zürich");
        expect_mismatch(prober, raw, name, "has bytes outside ASCII", false).await;
    } else if let Some(number) = value.as_f64()
        && let Some(answer) = prober.ask(call(Some(json!(number)))).await
        && answer.code() == Some(code::HEADER_MISMATCH)
    {
        let finding = answer.finding(
            &OVERCHECKED,
            &format!("a call with {number:?} in the body and {number} in the header"),
        );
        prober.report(finding.cause("number").severity(Severity::Warning));
    }
}
