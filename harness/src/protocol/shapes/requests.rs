//! The shapes of what a server sends unasked: the `params` of its notifications and requests,
//! and the `data` of errors that ask something of the client.

use serde_json::Value;

use super::Shape::{
    self, Any, Boolean, Choice, Fraction, Identifier, Integer, List, Map, Marked, Number, Object,
    Tagged, Text, Word,
};
use super::parts::{
    AUDIO_BLOCK, IMAGE_BLOCK, LOG_LEVELS, META, OPEN, ROLE, TEXT_BLOCK, TEXTS, TOOL, TOOL_OUTPUT,
};
use super::{Field, Mark, Variant, optional, required};
use crate::protocol::Revision::{
    self, V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28,
};
use crate::protocol::{code, meta};

const TAGGABLE: &[Field] = &[optional(meta::SUBSCRIPTION_ID, &Identifier).since(V2026_07_28)];
const NOTICE: &[Field] = &[optional("_meta", &Marked(Mark::Meta, &Object(&[TAGGABLE])))];

const PROGRESS: &[Field] = &[
    required("progressToken", &Identifier),
    required("progress", &Number),
    optional("total", &Number),
    optional("message", &Text).since(V2025_03_26),
];

const LOG: &[Field] = &[
    required("level", &Word(&LOG_LEVELS)),
    required("data", &Any),
    optional("logger", &Text),
];

/// 2025-11-25 makes the id optional, for the sake of its tasks.
const CANCELLATION: &[Field] = &[
    required("requestId", &Identifier).until(V2025_06_18),
    optional("requestId", &Identifier)
        .since(V2025_11_25)
        .until(V2025_11_25),
    required("requestId", &Identifier).since(V2026_07_28),
    optional("reason", &Text),
];

const FILTER: Shape = Object(&[&[
    optional("toolsListChanged", &Boolean),
    optional("promptsListChanged", &Boolean),
    optional("resourcesListChanged", &Boolean),
    optional("resourceSubscriptions", &TEXTS),
]]);

const UPDATE: Shape = Object(&[NOTICE, &[required("uri", &Text)]]);
const ACKNOWLEDGEMENT: Shape = Object(&[NOTICE, &[required("notifications", &FILTER)]]);
const WITH_ELICITATION_ID: &[Field] = &[required("elicitationId", &Text).until(V2025_11_25)];

/// The revision that brought a standard notification, and the shape of its `params`.
pub(crate) fn notification(method: &str) -> Option<(Revision, &'static Shape)> {
    Some(match method.strip_prefix("notifications/")? {
        "progress" => (V2024_11_05, &Object(&[NOTICE, PROGRESS])),
        "message" => (V2024_11_05, &Object(&[NOTICE, LOG])),
        "cancelled" => (V2024_11_05, &Object(&[NOTICE, CANCELLATION])),
        "resources/updated" => (V2024_11_05, &UPDATE),
        "tools/list_changed" | "prompts/list_changed" | "resources/list_changed" => {
            (V2024_11_05, &Object(&[NOTICE]))
        }
        "elicitation/complete" => (V2025_11_25, &Object(&[WITH_ELICITATION_ID])),
        "subscriptions/acknowledged" => (V2026_07_28, &ACKNOWLEDGEMENT),
        _ => return None,
    })
}

const TRACKABLE: &[Field] = &[optional("progressToken", &Identifier).until(V2025_11_25)];
const REQUEST: &[Field] = &[optional(
    "_meta",
    &Marked(Mark::Meta, &Object(&[TRACKABLE])),
)];

const LABELLED: &[Field] = &[optional("title", &Text), optional("description", &Text)];
const TEXT_DEFAULT: &[Field] = &[optional("default", &Text).since(V2025_11_25)];

const TEXT_LIMITS: &[Field] = &[
    optional("format", &Word(&["email", "uri", "date", "date-time"])),
    optional("minLength", &Integer),
    optional("maxLength", &Integer),
];

const NUMBER_INPUT: Shape = Object(&[
    LABELLED,
    &[
        optional("minimum", &Number),
        optional("maximum", &Number),
        optional("default", &Number).since(V2025_11_25),
    ],
]);

const OPTIONS: Shape = List(&Object(&[&[
    required("const", &Text),
    required("title", &Text),
]]));
const TITLED_OPTIONS: Shape = Object(&[&[required("anyOf", &OPTIONS)]]);
const PLAIN_OPTIONS: Shape = Object(&[&[
    required("type", &Word(&["string"])),
    required("enum", &TEXTS),
]]);

const MULTIPLE_CHOICE: Shape = Object(&[
    LABELLED,
    &[
        required(
            "items",
            &Choice(|items, _| match items.get("anyOf") {
                Some(_) => &TITLED_OPTIONS,
                None => &PLAIN_OPTIONS,
            }),
        ),
        optional("default", &TEXTS),
        optional("minItems", &Integer),
        optional("maxItems", &Integer),
    ],
]);

const BOOLEAN_INPUT: Shape = Object(&[LABELLED, &[optional("default", &Boolean)]]);

const INPUT: Shape = Tagged(
    "type",
    &[
        Variant("string", V2025_06_18, &Choice(text_input)),
        Variant("number", V2025_06_18, &NUMBER_INPUT),
        Variant("integer", V2025_06_18, &NUMBER_INPUT),
        Variant("boolean", V2025_06_18, &BOOLEAN_INPUT),
        Variant("array", V2025_11_25, &MULTIPLE_CHOICE),
    ],
);

/// A choice among strings is not bound by the limits of free text.
fn text_input(input: &Value, revision: Revision) -> &'static Shape {
    if TEXTS.fits(&input["enum"], revision) || OPTIONS.fits(&input["oneOf"], revision) {
        &Object(&[LABELLED, TEXT_DEFAULT])
    } else {
        &Object(&[LABELLED, TEXT_DEFAULT, TEXT_LIMITS])
    }
}

const FORM_SCHEMA: Shape = Object(&[&[
    required("type", &Word(&["object"])),
    required("properties", &Map(&INPUT)),
    optional("required", &TEXTS),
    optional("$schema", &Text).since(V2025_11_25),
]]);

const FORM: Shape = Object(&[
    REQUEST,
    &[
        required("message", &Text),
        required("requestedSchema", &FORM_SCHEMA),
    ],
]);

const LINK: Shape = Object(&[
    REQUEST,
    WITH_ELICITATION_ID,
    &[required("message", &Text), required("url", &Text)],
]);

const URL_MODE: Variant = Variant("url", V2025_11_25, &LINK);

const ELICITATION: Shape = Choice(|params, _| match params.get("mode") {
    Some(_) => &Tagged("mode", &[Variant("form", V2025_06_18, &FORM), URL_MODE]),
    None => &FORM,
});

const TOOL_USE: Shape = Object(&[&[
    required("id", &Text),
    required("name", &Text),
    required("input", &OPEN),
    optional("_meta", &META),
]]);

const TOOL_RESULT: Shape = Object(&[
    TOOL_OUTPUT,
    &[required("toolUseId", &Text), optional("_meta", &META)],
]);

const SAMPLED_BLOCK: Shape = Tagged(
    "type",
    &[
        TEXT_BLOCK,
        IMAGE_BLOCK,
        AUDIO_BLOCK,
        Variant("tool_use", V2025_11_25, &TOOL_USE),
        Variant("tool_result", V2025_11_25, &TOOL_RESULT),
    ],
);

const SAMPLED_CONTENT: Shape = Choice(|content, revision| {
    if content.is_array() && revision >= V2025_11_25 {
        &List(&SAMPLED_BLOCK)
    } else {
        &SAMPLED_BLOCK
    }
});

const SAMPLED_MESSAGE: Shape = Object(&[&[
    required("role", &ROLE),
    required("content", &SAMPLED_CONTENT),
    optional("_meta", &META).since(V2025_11_25),
]]);

const PREFERENCES: Shape = Object(&[&[
    optional("hints", &List(&Object(&[&[optional("name", &Text)]]))),
    optional("costPriority", &Fraction),
    optional("speedPriority", &Fraction),
    optional("intelligencePriority", &Fraction),
]]);

const TOOL_CHOICE: Shape = Object(&[&[optional("mode", &Word(&["auto", "required", "none"]))]]);

const SAMPLING: Shape = Object(&[
    REQUEST,
    &[
        required("messages", &List(&SAMPLED_MESSAGE)),
        required("maxTokens", &Integer),
        optional("systemPrompt", &Text),
        optional(
            "includeContext",
            &Word(&["none", "thisServer", "allServers"]),
        ),
        optional("temperature", &Number),
        optional("stopSequences", &TEXTS),
        optional("metadata", &OPEN),
        optional("modelPreferences", &PREFERENCES),
        optional("tools", &List(&TOOL)).since(V2025_11_25),
        optional("toolChoice", &TOOL_CHOICE).since(V2025_11_25),
    ],
]);

/// The revision that brought a standard request of a server, and the shape of its `params`.
pub(crate) fn server_request(method: &str) -> Option<(Revision, &'static Shape)> {
    Some(match method {
        "ping" | "roots/list" => (V2024_11_05, &Object(&[REQUEST])),
        "sampling/createMessage" => (V2024_11_05, &SAMPLING),
        "elicitation/create" => (V2025_06_18, &ELICITATION),
        _ => return None,
    })
}

/// An entry of `inputRequests`. Its `params` have the shape of the [`server_request`].
pub(crate) const INPUT_REQUEST: Shape = Object(&[&[required(
    "method",
    &Word(&["elicitation/create", "sampling/createMessage", "roots/list"]),
)]]);

const MISSING_CAPABILITIES: Shape = Object(&[&[required("requiredCapabilities", &OPEN)]]);
const PENDING_LINKS: Shape = Object(&[&[required(
    "elicitations",
    &List(&Tagged("mode", &[URL_MODE])),
)]]);

/// The shape of an error's `data`, if the client must act on it.
pub(crate) fn error_data(code: i64, revision: Revision) -> Option<&'static Shape> {
    match (code, revision) {
        (code::MISSING_CAPABILITY, V2026_07_28) => Some(&MISSING_CAPABILITIES),
        (code::URL_ELICITATION_REQUIRED, V2025_11_25) => Some(&PENDING_LINKS),
        _ => None,
    }
}
