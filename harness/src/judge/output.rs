//! What a tool returns, held against the output schema that it was listed with.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use super::results::BAD_TOOL_RESULT;
use super::{Scene, any_scalar, items, members};
use crate::finding::{Finding, Severity};
use crate::lock;
use crate::protocol::Revision;
use crate::registry::{Rule, rule};
use crate::schema::Validator;

rule!(OFF_SCHEMA = "output/schema-mismatch", Error, ["tools/output-matches-schema"],
    what: "A tool's structured output is missing, or does not fit its output schema.",
    why: "The official clients check it and fail the call. SDKs often catch it first and return an output validation error, which counts the same. In an error result it is a warning, since only TypeScript SDK 1 checks those. Overflow from extreme numbers of ours is a note.",
    fix: "make `structuredContent` and `outputSchema` agree, on every path through the tool");

rule!(NO_TEXT_COPY = "output/no-text-copy", Warning, ["tools/structured-also-text"],
    what: "A tool returns structured output and no content.",
    why: "Many clients show the model only `content`, so the tool seems to return nothing.",
    fix: "also return the JSON in a text block");

rule!(LONG_TEXT = "output/long-text", Note, [],
    what: "A tool returns more than 50,000 characters of text.",
    why: "It fills the model's context, and Claude Code moves such a result to a file.",
    fix: "page, filter or cut the result");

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

/// What the judges of one run share, since a launch need not list or discover for itself.
#[derive(Clone, Default)]
pub(crate) struct Catalog(Arc<Mutex<Learnt>>);

#[derive(Default)]
struct Learnt {
    /// By tool, for the legacy era and for the modern one.
    schemas: [HashMap<String, Arc<OutputSchema>>; 2],
    modern_capabilities: Value,
}

struct OutputSchema {
    source: Value,
    compiled: OnceLock<Option<Validator>>,
}

impl Catalog {
    pub(super) fn learn_tools(&self, revision: Revision, tools: &[Value]) {
        if revision < Revision::V2025_06_18 {
            return;
        }
        let schemas = &mut lock(&self.0).schemas[usize::from(revision.is_modern())];
        // Of two tools with one name, a server most likely calls the first.
        for tool in tools.iter().rev() {
            let (name, source) = (
                tool["name"].as_str().unwrap_or_default(),
                &tool["outputSchema"],
            );
            if !source.is_object() {
                schemas.remove(name);
            } else if schemas
                .get(name)
                .is_none_or(|known| known.source != *source)
            {
                let (source, compiled) = (source.clone(), OnceLock::new());
                schemas.insert(name.to_owned(), Arc::new(OutputSchema { source, compiled }));
            }
        }
    }

    pub(super) fn learn_capabilities(&self, capabilities: &Value) {
        lock(&self.0).modern_capabilities = capabilities.clone();
    }

    pub(super) fn with_capabilities<T>(&self, read: impl FnOnce(&Value) -> T) -> T {
        read(&lock(&self.0).modern_capabilities)
    }

    fn output_schema(&self, revision: Revision, tool: &str) -> Option<Arc<OutputSchema>> {
        lock(&self.0).schemas[usize::from(revision.is_modern())]
            .get(tool)
            .cloned()
    }
}

/// Judges a tool's result, whose shape is sound.
pub(super) fn judge(scene: &Scene, result: &Value) {
    let (blocks, structured) = (items(&result["content"]), result.get("structuredContent"));
    let texts = || blocks.iter().filter_map(|block| block["text"].as_str());
    let failed = result["isError"] == true;
    if failed && texts().take(1).any(|text| sdk_complaint(scene, text)) {
        return;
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
    // A schema that cannot be applied is the lint's to report.
    let validator = schema
        .compiled
        .get_or_init(|| Validator::lenient(&schema.source).ok());
    let Some(problem) = validator
        .as_ref()
        .and_then(|validator| validator.first_error(structured))
    else {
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
