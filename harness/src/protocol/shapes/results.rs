//! The shapes of results.

use super::Shape::{self, Boolean, Choice, Count, Integer, List, Map, Marked, Object, Text, Word};
use super::parts::{
    BLOCK, CAPABILITIES, CONTENTS, IMPLEMENTATION, OPEN, PROMPT, RESOURCE, ROLE, TEMPLATE, TEXTS,
    TOOL, TOOL_OUTPUT,
};
use super::{Field, Mark, optional, required};
use crate::protocol::Revision::V2026_07_28;
use crate::protocol::meta::SERVER_INFO;

const IDENTIFIED: &[Field] = &[optional(SERVER_INFO, &IMPLEMENTATION).since(V2026_07_28)];

/// `resultType` is left out: it picks the shape, so the judge reads it first.
const RESULT: &[Field] = &[optional(
    "_meta",
    &Marked(Mark::Meta, &Object(&[IDENTIFIED])),
)];

const CACHED: &[Field] = &[
    required("ttlMs", &Count).since(V2026_07_28),
    required("cacheScope", &Word(&["public", "private"])).since(V2026_07_28),
];

const PAGED: &[Field] = &[optional("nextCursor", &Text)];

const INTRODUCTION: &[Field] = &[
    required("capabilities", &CAPABILITIES),
    optional("instructions", &Text),
];

const AGREEMENT: &[Field] = &[
    required("protocolVersion", &Text),
    required("serverInfo", &IMPLEMENTATION),
];

const MESSAGE: Shape = Object(&[&[required("role", &ROLE), required("content", &BLOCK)]]);

const MESSAGES: &[Field] = &[
    required("messages", &List(&MESSAGE)),
    optional("description", &Text),
];

const COMPLETION: Shape = Object(&[&[
    required("values", &TEXTS),
    optional("total", &Integer),
    optional("hasMore", &Boolean),
]]);

macro_rules! result_of {
    ($($group:expr),*; $name:expr => $shape:expr) => {
        &const { Object(&[$($group,)* &const { [required($name, &$shape)] }]) }
    };
}

/// The shape of a complete result of `method`.
pub(crate) fn result(method: &str) -> &'static Shape {
    match method {
        "initialize" => &Object(&[RESULT, INTRODUCTION, AGREEMENT]),
        "server/discover" => result_of!(RESULT, CACHED, INTRODUCTION; "supportedVersions" => TEXTS),
        "tools/list" => result_of!(RESULT, CACHED, PAGED; "tools" => List(&TOOL)),
        "prompts/list" => result_of!(RESULT, CACHED, PAGED; "prompts" => List(&PROMPT)),
        "resources/list" => result_of!(RESULT, CACHED, PAGED; "resources" => List(&RESOURCE)),
        "resources/templates/list" => {
            result_of!(RESULT, CACHED, PAGED; "resourceTemplates" => List(&TEMPLATE))
        }
        "tools/call" => &Object(&[RESULT, TOOL_OUTPUT]),
        "resources/read" => result_of!(RESULT, CACHED; "contents" => List(&CONTENTS)),
        "prompts/get" => &Object(&[RESULT, MESSAGES]),
        "completion/complete" => result_of!(RESULT; "completion" => COMPLETION),
        _ => &Object(&[RESULT]),
    }
}

/// The entries of `inputRequests` have a shape of their own.
pub(crate) const INPUT_REQUIRED: Shape = Object(&[
    RESULT,
    &[
        optional("inputRequests", &Map(&Shape::Any)),
        optional("requestState", &Text),
    ],
]);

const STATUS: Shape = Word(&[
    "working",
    "input_required",
    "completed",
    "failed",
    "cancelled",
]);

const TASK_FIELDS: &[Field] = &[
    required("taskId", &Text),
    required("status", &STATUS),
    optional("statusMessage", &Text),
    required("createdAt", &Text),
    required("lastUpdatedAt", &Text),
    required(
        "ttlMs",
        &Choice(|value, _| if value.is_null() { &Shape::Any } else { &Count }),
    ),
    optional("pollIntervalMs", &Count),
];

/// A handle of the tasks extension.
pub(crate) const TASK: Shape = Object(&[RESULT, TASK_FIELDS]);

/// What `tasks/get` returns in the tasks extension.
pub(crate) const DETAILED_TASK: Shape = Choice(|value, _| match value["status"].as_str() {
    Some("input_required") => result_of!(RESULT, TASK_FIELDS; "inputRequests" => OPEN),
    Some("completed") => result_of!(RESULT, TASK_FIELDS; "result" => OPEN),
    Some("failed") => result_of!(RESULT, TASK_FIELDS; "error" => OPEN),
    _ => &TASK,
});
