//! What a server's messages look like in each revision, and a walk that finds where one differs.
//!
//! Unknown members are legal everywhere. A tool's schemas are opaque objects here.

#[cfg(test)]
mod differential;
mod parts;
mod requests;
mod results;
mod walk;

use serde_json::Value;

use super::Revision;

pub(crate) use parts::LOG_LEVELS;
pub(crate) use requests::{INPUT_REQUEST, error_data, notification, server_request};
pub(crate) use results::{DETAILED_TASK, INPUT_REQUIRED, TASK, result};
pub(crate) use walk::{Mismatch, Observer, Place, describe, walk};

/// The values that may stand at some place in a message.
pub(crate) enum Shape {
    Any,
    Text,
    Boolean,
    Number,
    Integer,
    /// An integer of 0 or more.
    Count,
    /// A number from 0 to 1.
    Fraction,
    /// A string or an integer.
    Identifier,
    Word(&'static [&'static str]),
    List(&'static Shape),
    /// An object with any keys.
    Map(&'static Shape),
    /// Its fields come in groups, so that shapes can share them.
    Object(&'static [&'static [Field]]),
    /// An object whose shape is named by one of its members.
    Tagged(&'static str, &'static [Variant]),
    /// One of several shapes, picked by the look of the value.
    Choice(fn(&Value, Revision) -> &'static Shape),
    /// No value fits. It says what was expected, when a choice finds nothing to pick.
    Neither(&'static str),
    /// A value of the right type has more to check, so the observer is shown it.
    Marked(Mark, &'static Shape),
}

/// A kind of value with rules beyond its JSON type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Uri,
    Template,
    Timestamp,
    IconSource,
    /// An image or audio block.
    Media,
    /// Binary resource contents.
    Blob,
    /// A block that embeds a resource.
    Embedded,
    Meta,
    Extensions,
}

/// A member of an object.
pub(crate) struct Field {
    name: &'static str,
    shape: &'static Shape,
    required: bool,
    since: Revision,
    until: Revision,
}

/// A tag's value, the revision that brought it, and the shape that it names.
pub(crate) struct Variant(&'static str, Revision, &'static Shape);

const fn optional(name: &'static str, shape: &'static Shape) -> Field {
    Field {
        name,
        shape,
        required: false,
        since: Revision::V2024_11_05,
        until: Revision::MODERN,
    }
}

const fn required(name: &'static str, shape: &'static Shape) -> Field {
    Field {
        required: true,
        ..optional(name, shape)
    }
}

impl Field {
    const fn since(self, since: Revision) -> Self {
        Self { since, ..self }
    }

    const fn until(self, until: Revision) -> Self {
        Self { until, ..self }
    }
}

impl Shape {
    /// Whether `value` has this shape in `revision`.
    pub(crate) fn fits(&'static self, value: &Value, revision: Revision) -> bool {
        struct Verdict(bool);
        impl Observer for Verdict {
            fn mismatch(&mut self, place: &Place, _: Mismatch) {
                self.0 &= place.is_premature();
            }
        }
        let mut verdict = Verdict(true);
        walk(self, "", value, revision, &mut verdict);
        verdict.0
    }
}
