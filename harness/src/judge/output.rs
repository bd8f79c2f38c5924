//! What a tool returns, held against the output schema that it was listed with.

use serde_json::Value;

use super::results::BAD_TOOL_RESULT;
use super::{Scene, any_scalar, items, members};
use crate::finding::{Finding, Severity};
use crate::protocol::Revision;
use crate::registry::{Rule, rule};

rule!(OFF_SCHEMA = "output/schema-mismatch", Error, ["tools/output-matches-schema"],
    what: "A tool's structured output is missing, or does not fit its output schema.",
    why: "The official clients check it and fail the call. SDKs often catch it first and return an output validation error, which counts the same. In an error result it is a warning, since only TypeScript SDK 1 checks those. Overflow from extreme numbers of ours is a note.",
    fix: "make `structuredContent` and `outputSchema` agree, on every path through the tool");

rule!(NO_TEXT_COPY = "output/no-text-copy", Warning, ["tools/structured-also-text"],
    what: "A tool returns structured output and no content.",
    why: "Many clients show the model only `content`, so the tool seems to return nothing.",
    fix: "also return the JSON in a text block");

rule!(STRINGIFIED = "output/stringified-object", Warning, [],
    what: "A tool's text is the placeholder for an object, such as `[object Object]`.",
    why: "The model gets nothing of the answer. It comes from a missing `await`, or from an object put into a string.",
    fix: "await the value, and serialise it with JSON.stringify or json.dumps");

rule!(LONG_TEXT = "output/long-text", Note, [],
    what: "A tool returns more than 50,000 characters of text.",
    why: "It fills the model's context, and Claude Code moves such a result to a file.",
    fix: "page, filter or cut the result");

const PLACEHOLDERS: [&str; 4] = [
    "[object Object]",
    "[object Promise]",
    "<coroutine object ",
    "<generator object ",
];
const MAX_TEXT: usize = 50_000;
/// Arithmetic on arguments of this size may overflow in a tool that is otherwise sound.
const EXTREME: f64 = i32::MAX as f64;

/// What the SDKs say when they catch a faulty result themselves, and the rule that it breaks.
static SDK_COMPLAINTS: [(&str, &Rule); 6] = [
    ("Output validation error: ", &OFF_SCHEMA),
    ("Invalid structured content for tool ", &OFF_SCHEMA),
    (
        " has an output schema but no structured content",
        &OFF_SCHEMA,
    ),
    ("validating tool output: ", &OFF_SCHEMA),
    ("Invalid tools/call result: ", &BAD_TOOL_RESULT),
    ("Handler returned an invalid result", &BAD_TOOL_RESULT),
];
/// A complaint stands at the start of the text, after at most a short prefix.
const COMPLAINT_REACH: usize = 300;

/// Judges a tool's result, whose shape is sound.
pub(super) fn judge(scene: &Scene, result: &Value) {
    let (blocks, structured) = (items(&result["content"]), result.get("structuredContent"));
    let texts = || blocks.iter().filter_map(|block| block["text"].as_str());
    let failed = result["isError"] == true;
    if failed && texts().take(1).any(|text| sdk_complaint(scene, text)) {
        return;
    }
    if !failed
        && !scene.terms.sent_objects
        && let Some(text) = texts().find(|text| is_placeholder(text))
    {
        scene.report_about(STRINGIFIED.finding(format!(
            "the tool returned {}",
            scene.excerpt(text.as_bytes())
        )));
    }
    if scene.raw.len() > MAX_TEXT && !scene.terms.provoked {
        let length: usize = texts().map(|text| text.chars().count()).sum();
        if length > MAX_TEXT {
            scene.report_about(
                LONG_TEXT.finding(format!("the tool returned {length} characters of text")),
            );
        }
    }
    if scene.revision() < Revision::V2025_06_18 {
        return;
    }
    if blocks.is_empty() && structured.is_some_and(has_substance) {
        scene.report_about(
            NO_TEXT_COPY.finding("the tool returned `structuredContent` and an empty `content`"),
        );
    }
    let tool = scene.request()["params"]["name"]
        .as_str()
        .unwrap_or_default();
    let Some(schema) = scene.catalog.output_schema(scene.revision(), tool) else {
        return;
    };
    let Some(structured) = structured else {
        if !failed {
            scene.report_about(
                OFF_SCHEMA
                    .finding("the tool has an output schema, but returned no `structuredContent`"),
            );
        }
        return;
    };
    let Some(problem) = schema.first_error(structured) else {
        return;
    };
    let evidence = scene.excerpt(structured.to_string().as_bytes());
    let finding = OFF_SCHEMA.finding(format!(
        "`structuredContent` does not fit the output schema: {problem}"
    ));
    let finding = finding.evidence(evidence);
    scene.report_about(if failed {
        finding
            .severity(Severity::Warning)
            .help("leave `structuredContent` out of error results")
    } else if problem.ends_with("found null") {
        // Serialisers write null for an infinite number.
        unless_overflow(scene, finding)
    } else {
        finding
    });
}

/// The whole text, or all that follows a label such as `Result: `.
fn is_placeholder(text: &str) -> bool {
    const SHORT: usize = 200;
    let starts = |text: &str| PLACEHOLDERS.iter().any(|start| text.starts_with(start));
    text.ends_with([']', '>'])
        && (starts(text)
            || (text.len() < SHORT
                && text
                    .split_once(": ")
                    .is_some_and(|(_, value)| starts(value))))
}

/// The Python SDKs wrap `None` and `[]` as `{"result": ...}`, and give them no content.
fn has_substance(structured: &Value) -> bool {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    match structured {
        Value::Object(_) => members(structured).any(|(_, value)| !is_empty(value)),
        other => !is_empty(other),
    }
}

fn unless_overflow(scene: &Scene, finding: Finding) -> Finding {
    let is_extreme = |value: &Value| {
        let size = value.as_f64().unwrap_or_default().abs();
        size >= EXTREME || (size > 0.0 && size <= 1.0 / EXTREME)
    };
    if any_scalar(&scene.request()["params"]["arguments"], &is_extreme) {
        finding.cause("overflow").severity(Severity::Note)
    } else {
        finding
    }
}

/// Reports the text of a failed call, and returns true, if it is an SDK refusing the tool's result.
pub(super) fn sdk_complaint(scene: &Scene, text: &str) -> bool {
    let end = text
        .char_indices()
        .nth(COMPLAINT_REACH)
        .map_or(text.len(), |(end, _)| end);
    let (start, params) = (&text[..end], &scene.request()["params"]);
    let known = SDK_COMPLAINTS
        .iter()
        .find(|(phrase, _)| start.contains(phrase));
    // Python SDK 1 names its model of the output after the tool.
    let names_model = || {
        let model = start
            .split_once(" validation error")?
            .1
            .lines()
            .next()?
            .split_once(" for ")?
            .1;
        let tool = model
            .strip_suffix("DictOutput")
            .or(model.strip_suffix("Output"))?;
        (params["name"] == tool).then_some(&OFF_SCHEMA)
    };
    let Some(rule) = known.map(|(_, rule)| *rule).or_else(names_model) else {
        return false;
    };
    let finding = rule.finding("the server's own SDK refused what the tool returned");
    scene.report_about(unless_overflow(
        scene,
        finding.evidence(scene.excerpt(text.as_bytes())),
    ));
    true
}
