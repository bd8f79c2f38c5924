//! The shapes that several messages share: metadata, content blocks and definitions.

use super::Shape::{
    self, Any, Boolean, Choice, Fraction, Integer, List, Map, Marked, Neither, Object, Tagged,
    Text, Word,
};
use super::{Field, Mark, Variant, optional, required};
use crate::protocol::Revision::{V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25, V2026_07_28};

/// From the least severe to the most.
pub(crate) const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

pub(super) const OPEN: Shape = Object(&[]);
pub(super) const TEXTS: Shape = List(&Text);
const URI: Shape = Marked(Mark::Uri, &Text);
pub(super) const ROLE: Shape = Word(&["user", "assistant"]);
pub(super) const META: Shape = Marked(Mark::Meta, &OPEN);

const WITH_META: &[Field] = &[optional("_meta", &META).since(V2025_06_18)];

const NAMED: &[Field] = &[
    required("name", &Text),
    optional("title", &Text).since(V2025_06_18),
];

const ICON: Shape = Object(&[&[
    required("src", &Marked(Mark::IconSource, &Text)),
    optional("mimeType", &Text),
    optional("sizes", &TEXTS),
    optional("theme", &Word(&["light", "dark"])),
]]);

const DESCRIBED: &[Field] = &[
    optional("description", &Text),
    optional("icons", &List(&ICON)).since(V2025_11_25),
];

const ANNOTATIONS: Shape = Object(&[&[
    optional("audience", &List(&ROLE)),
    optional("priority", &Fraction),
    optional("lastModified", &Marked(Mark::Timestamp, &Text)).since(V2025_06_18),
]]);

const ANNOTATED: &[Field] = &[optional("annotations", &ANNOTATIONS)];

pub(super) const IMPLEMENTATION: Shape = Object(&[
    NAMED,
    &[
        required("version", &Text),
        optional("description", &Text).since(V2025_11_25),
        optional("icons", &List(&ICON)).since(V2025_11_25),
        optional("websiteUrl", &Text).since(V2025_11_25),
    ],
]);

const LOCATED: &[Field] = &[required("uri", &URI), optional("mimeType", &Text)];
const TEXT_CONTENTS: Shape = Object(&[LOCATED, WITH_META, &[required("text", &Text)]]);
const BLOB_CONTENTS: Shape = Object(&[LOCATED, WITH_META, &[required("blob", &Text)]]);

pub(super) const CONTENTS: Shape =
    Choice(|value, _| match (value.get("text"), value.get("blob")) {
        (Some(text), blob) if text.is_string() || blob.is_none() => &TEXT_CONTENTS,
        (_, Some(_)) => &Marked(Mark::Blob, &BLOB_CONTENTS),
        _ => &Neither("an object with `text` or `blob`"),
    });

pub(super) const RESOURCE: Shape = Object(&[
    LOCATED,
    NAMED,
    DESCRIBED,
    ANNOTATED,
    WITH_META,
    &[optional("size", &Integer)],
]);

pub(super) const TEMPLATE: Shape = Object(&[
    NAMED,
    DESCRIBED,
    ANNOTATED,
    WITH_META,
    &[
        required("uriTemplate", &Marked(Mark::Template, &Text)),
        optional("mimeType", &Text),
    ],
]);

const TEXT: Shape = Object(&[ANNOTATED, WITH_META, &[required("text", &Text)]]);
const ENCODED: &[Field] = &[required("data", &Text), required("mimeType", &Text)];
const MEDIA: Shape = Marked(Mark::Media, &Object(&[ANNOTATED, WITH_META, ENCODED]));
const EMBEDDED: Shape = Object(&[ANNOTATED, WITH_META, &[required("resource", &CONTENTS)]]);

pub(super) const TEXT_BLOCK: Variant = Variant("text", V2024_11_05, &TEXT);
pub(super) const IMAGE_BLOCK: Variant = Variant("image", V2024_11_05, &MEDIA);
pub(super) const AUDIO_BLOCK: Variant = Variant("audio", V2025_03_26, &MEDIA);

pub(super) const BLOCK: Shape = Tagged(
    "type",
    &[
        TEXT_BLOCK,
        IMAGE_BLOCK,
        AUDIO_BLOCK,
        Variant("resource", V2024_11_05, &Marked(Mark::Embedded, &EMBEDDED)),
        Variant("resource_link", V2025_06_18, &RESOURCE),
    ],
);

/// What a tool returned, in a result or in a sampling history.
pub(super) const TOOL_OUTPUT: &[Field] = &[
    required("content", &List(&BLOCK)),
    optional("isError", &Boolean),
    optional(
        "structuredContent",
        &Choice(|_, revision| if revision.is_modern() { &Any } else { &OPEN }),
    )
    .since(V2025_06_18),
];

const HINTS: Shape = Object(&[&[
    optional("title", &Text),
    optional("readOnlyHint", &Boolean),
    optional("destructiveHint", &Boolean),
    optional("idempotentHint", &Boolean),
    optional("openWorldHint", &Boolean),
]]);

const EXECUTION: Shape = Object(&[&[optional(
    "taskSupport",
    &Word(&["forbidden", "optional", "required"]),
)]]);

pub(super) const TOOL: Shape = Object(&[
    NAMED,
    DESCRIBED,
    WITH_META,
    &[
        required("inputSchema", &OPEN),
        optional("outputSchema", &OPEN).since(V2025_06_18),
        optional("annotations", &HINTS).since(V2025_03_26),
        optional("execution", &EXECUTION)
            .since(V2025_11_25)
            .until(V2025_11_25),
    ],
]);

const ARGUMENT: Shape = Object(&[
    NAMED,
    &[
        optional("description", &Text),
        optional("required", &Boolean),
    ],
]);

pub(super) const PROMPT: Shape = Object(&[
    NAMED,
    DESCRIBED,
    WITH_META,
    &[optional("arguments", &List(&ARGUMENT))],
]);

const ANNOUNCING: &[Field] = &[optional("listChanged", &Boolean)];
const SUBSCRIBABLE: Shape = Object(&[ANNOUNCING, &[optional("subscribe", &Boolean)]]);

const TASK_SUPPORT: Shape = Object(&[&[
    optional("list", &OPEN),
    optional("cancel", &OPEN),
    optional(
        "requests",
        &Object(&[&[optional("tools", &Object(&[&[optional("call", &OPEN)]]))]]),
    ),
]]);

pub(super) const CAPABILITIES: Shape = Object(&[&[
    optional("tools", &Object(&[ANNOUNCING])),
    optional("prompts", &Object(&[ANNOUNCING])),
    optional("resources", &SUBSCRIBABLE),
    optional("logging", &OPEN),
    optional("completions", &OPEN).since(V2025_03_26),
    optional("experimental", &Map(&OPEN)),
    optional("tasks", &TASK_SUPPORT)
        .since(V2025_11_25)
        .until(V2025_11_25),
    optional("extensions", &Marked(Mark::Extensions, &Map(&OPEN))).since(V2026_07_28),
]]);
