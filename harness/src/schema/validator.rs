//! Compiles a server's schema, offline and within a budget.

use std::fmt;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, PatternOptions, ReferencingError, ValidationError};
use serde_json::Value;

use super::{budget, mismatch, pattern};
use crate::text::clip;

const MAX_BACKTRACKING: usize = 20_000;
const MAX_PATTERN_BYTES: usize = 2 << 20;

/// A version of JSON Schema that we can apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Draft4,
    Draft6,
    Draft7,
    Draft2019,
    Draft2020,
}

impl Dialect {
    /// The dialect that `$schema` names, or `None` if the schema names none.
    pub(crate) fn declared(schema: &Value) -> Result<Option<Self>, Unusable> {
        let Some(uri) = schema["$schema"].as_str() else {
            return Ok(None);
        };
        let place = uri.split_once("://json-schema.org/");
        match place.map(|(_, path)| path.trim_end_matches('#')) {
            Some("draft-04/schema") => Ok(Some(Self::Draft4)),
            Some("draft-06/schema") => Ok(Some(Self::Draft6)),
            Some("draft-07/schema") => Ok(Some(Self::Draft7)),
            Some("draft/2019-09/schema") => Ok(Some(Self::Draft2019)),
            Some("draft/2020-12/schema") => Ok(Some(Self::Draft2020)),
            _ => Err(Unusable::Beyond(format!(
                "its dialect, {}, is unknown",
                clip(uri, 100)
            ))),
        }
    }

    /// Checks `schema` against this dialect's meta-schema, whatever it declares. That is far
    /// cheaper than compiling it, but sees no reference and no pattern.
    pub(crate) fn check(self, schema: &Value) -> Result<(), Unusable> {
        let meta = match self {
            Self::Draft4 => jsonschema::draft4::meta::validator(),
            Self::Draft6 => jsonschema::draft6::meta::validator(),
            Self::Draft7 => jsonschema::draft7::meta::validator(),
            Self::Draft2019 => jsonschema::draft201909::meta::validator(),
            Self::Draft2020 => jsonschema::draft202012::meta::validator(),
        };
        if meta.is_valid(schema) {
            return Ok(());
        }
        let error = meta
            .iter_errors(schema)
            .find(|error| !mismatch::is_of_format(error));
        error.map_or(Ok(()), |error| Err(refusal(&error)))
    }

    fn draft(self) -> Draft {
        match self {
            Self::Draft4 => Draft::Draft4,
            Self::Draft6 => Draft::Draft6,
            Self::Draft7 => Draft::Draft7,
            Self::Draft2019 => Draft::Draft201909,
            Self::Draft2020 => Draft::Draft202012,
        }
    }
}

/// Why a schema cannot be applied. Pointers are JSON pointers into the schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unusable {
    /// It breaks the rules of its dialect.
    Invalid { pointer: String, problem: String },
    /// A `$ref` names a part of the schema that is not there.
    DanglingRef { pointer: String, reference: String },
    /// A `$ref` names another document. That is legal, but we fetch nothing.
    ExternalRef { reference: String },
    /// It may be legal, but it is past our limits.
    Beyond(String),
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid { pointer, problem } => write!(f, "#{pointer}: {problem}"),
            Self::DanglingRef { pointer, reference } => {
                write!(f, "#{pointer}: {reference} points at nothing")
            }
            Self::ExternalRef { reference } => {
                write!(f, "it refers to {reference}, which is not fetched")
            }
            Self::Beyond(reason) => f.write_str(reason),
        }
    }
}

/// A compiled schema. `format` is an annotation in every dialect.
#[derive(Debug)]
pub(crate) struct Validator {
    compiled: jsonschema::Validator,
    explainable_depth: usize,
}

impl Validator {
    /// Reads the schema in its declared dialect, or else in 2020-12.
    pub(crate) fn new(schema: &Value) -> Result<Self, Unusable> {
        let dialect = Dialect::declared(schema)?;
        Self::in_dialect(schema, dialect.unwrap_or(Dialect::Draft2020))
    }

    /// Like [`Self::new`], but a schema that names no dialect may be in an older one.
    pub(crate) fn lenient(schema: &Value) -> Result<Self, Unusable> {
        Self::new(schema).or_else(|unusable| match unusable {
            Unusable::Invalid { .. } if schema["$schema"].is_null() => {
                Self::in_dialect(schema, Dialect::Draft7)
                    .or_else(|_| Self::in_dialect(schema, Dialect::Draft4))
                    .map_err(|_| unusable)
            }
            _ => Err(unusable),
        })
    }

    /// Reads the schema as a client that knows only this dialect would.
    fn in_dialect(schema: &Value, dialect: Dialect) -> Result<Self, Unusable> {
        let explainable_depth = budget::check(schema)?;
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(MAX_BACKTRACKING)
            .size_limit(MAX_PATTERN_BYTES);
        let compiled = jsonschema::options()
            .offline()
            .with_draft(dialect.draft())
            .should_validate_formats(false)
            .with_pattern_options(patterns)
            .build(schema)
            .map_err(|error| refusal(&error))?;
        Ok(Self {
            compiled,
            explainable_depth,
        })
    }

    /// Whether `value` is known to fit. Only [`Self::first_error`] proves that it does not.
    pub(crate) fn is_valid(&self, value: &Value) -> bool {
        self.compiled.is_valid(value)
    }

    /// Such as `items[0].name: expected a string, found 0`. `None` if `value` fits, or if a
    /// pattern is too costly to tell.
    pub(crate) fn first_error(&self, value: &Value) -> Option<String> {
        if self.is_valid(value) {
            return None;
        }
        if depth(value) > self.explainable_depth {
            return Some("the value does not fit the schema".to_owned());
        }
        let error = self.compiled.validate(value).err()?;
        if matches!(
            error.kind(),
            ValidationErrorKind::BacktrackLimitExceeded { .. }
        ) {
            return None;
        }
        let (pointer, problem) = mismatch::explain(&error);
        Some(match mismatch::path(value, &pointer) {
            path if path.is_empty() => problem,
            path => format!("{path}: {problem}"),
        })
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn refusal(error: &ValidationError<'_>) -> Unusable {
    let pointer = error.instance_path().as_str().to_owned();
    match error.kind() {
        ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
            Unusable::ExternalRef {
                reference: clip(uri, 200).into_owned(),
            }
        }
        ValidationErrorKind::Referencing(ReferencingError::PointerToNowhere {
            pointer: target,
        }) => Unusable::DanglingRef {
            pointer,
            reference: format!("#{}", clip(target, 200)),
        },
        ValidationErrorKind::Referencing(other) => {
            Unusable::Beyond(clip(&other.to_string(), 200).into_owned())
        }
        ValidationErrorKind::Format { format } if format == "regex" => {
            let source = error.instance().as_str().unwrap_or_default();
            let shown = clip(source, 100);
            match pattern::is_malformed(source) {
                true => Unusable::Invalid {
                    pointer,
                    problem: format!("{shown} is not a regular expression"),
                },
                false => Unusable::Beyond(format!("the pattern {shown} cannot be compiled")),
            }
        }
        _ => {
            let (pointer, problem) = mismatch::explain(error);
            Unusable::Invalid { pointer, problem }
        }
    }
}
