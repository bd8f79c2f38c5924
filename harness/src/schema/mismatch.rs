//! Puts a validation error into words: what was expected where, and what was found.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Failed};
use serde_json::Value;

use crate::text::{clip, counted};

const MAX_LISTED: usize = 8;

/// The pointer to the part at fault, and what is wrong with it.
pub(super) fn explain(error: &ValidationError<'_>) -> (String, String) {
    let pointer = error.instance_path().as_str().to_owned();
    if let Some(inner) = meant_branch(error) {
        return explain(inner);
    }
    let problem = match error.kind() {
        Failed::Required { property } => format!("the required {} is missing", shown(property)),
        Failed::AdditionalProperties { unexpected }
        | Failed::UnevaluatedProperties { unexpected } => {
            let name = unexpected.first().map_or("", String::as_str);
            format!("{:?} is not a declared property", clip(name, 60))
        }
        Failed::PropertyNames { error } => format!("in a property name, {}", explain(error).1),
        _ => {
            let expected = alternatives(expectations(error));
            format!("expected {expected}, found {}", shown(error.instance()))
        }
    };
    (pointer, problem)
}

/// Whether only a `format` is broken, which older meta-schemas assert and we do not.
pub(super) fn is_of_format(error: &ValidationError<'_>) -> bool {
    match error.kind() {
        Failed::Format { .. } => true,
        Failed::PropertyNames { error } => is_of_format(error),
        _ => (branches(error).iter()).any(|errors| errors.iter().all(is_of_format)),
    }
}

/// A pointer into `value` as people write it: `items[0].name`.
pub(super) fn path(mut value: &Value, pointer: &str) -> String {
    let mut path = String::new();
    for step in pointer.split('/').skip(1) {
        let step = step.replace("~1", "/").replace("~0", "~");
        match step.parse::<usize>() {
            Ok(index) if value.is_array() => {
                path += &format!("[{index}]");
                value = &value[index];
            }
            _ => {
                path += if path.is_empty() { "" } else { "." };
                path += &clip(&step, 60);
                value = &value[&step];
            }
        }
    }
    path
}

fn branches<'e>(error: &'e ValidationError<'_>) -> &'e [Vec<ValidationError<'static>>] {
    match error.kind() {
        Failed::AnyOf { context } | Failed::OneOfNotValid { context } => context,
        _ => &[],
    }
}

/// Whether the error says that the value at its place is of another sort altogether.
fn is_wrong_sort(error: &ValidationError<'_>) -> bool {
    match error.kind() {
        Failed::Type { .. } | Failed::Constant { .. } | Failed::Enum { .. } => true,
        Failed::AnyOf { .. } | Failed::OneOfNotValid { .. } => meant_branch(error).is_none(),
        _ => false,
    }
}

/// The first error of the alternative that the value comes closest to, if it is of its sort.
fn meant_branch<'e>(error: &'e ValidationError<'_>) -> Option<&'e ValidationError<'static>> {
    let here = error.instance_path().as_str();
    let rules_out = |inner: &ValidationError<'_>| {
        inner.instance_path().as_str() == here && is_wrong_sort(inner)
    };
    let is_wrong_tag = |inner: &ValidationError<'_>| {
        matches!(inner.kind(), Failed::Constant { .. } | Failed::Enum { .. })
    };
    (branches(error).iter())
        .filter(|errors| !errors.iter().any(rules_out))
        .min_by_key(|errors| (errors.iter().any(is_wrong_tag), errors.len()))?
        .first()
}

fn expectations(error: &ValidationError<'_>) -> Vec<String> {
    let size = |limit: &u64, noun| counted(*limit as usize, noun);
    vec![match error.kind() {
        Failed::AnyOf { context } | Failed::OneOfNotValid { context } => {
            let reasons = (context.iter())
                .filter_map(|errors| errors.iter().find(|inner| is_wrong_sort(inner)));
            return reasons.flat_map(expectations).collect();
        }
        Failed::Type {
            kind: TypeKind::Multiple(types),
        } => return types.iter().map(|one| with_article(one.as_str())).collect(),
        Failed::Type {
            kind: TypeKind::Single(one),
        } => with_article(one.as_str()),
        Failed::Enum { options } => {
            let options = options.as_array().into_iter().flatten();
            return options.take(MAX_LISTED + 1).map(shown).collect();
        }
        Failed::Constant { expected_value } => shown(expected_value),
        Failed::Minimum { limit } => format!("at least {limit}"),
        Failed::Maximum { limit } => format!("at most {limit}"),
        Failed::ExclusiveMinimum { limit } => format!("more than {limit}"),
        Failed::ExclusiveMaximum { limit } => format!("less than {limit}"),
        Failed::MultipleOf { multiple_of } => format!("a multiple of {multiple_of}"),
        Failed::MinLength { limit } => format!("at least {}", size(limit, "character")),
        Failed::MaxLength { limit } => format!("at most {}", size(limit, "character")),
        Failed::MinItems { limit } => format!("at least {}", size(limit, "item")),
        Failed::MaxItems { limit } => format!("at most {}", size(limit, "item")),
        Failed::AdditionalItems { limit } => format!("at most {}", counted(*limit, "item")),
        Failed::MinProperties { limit } => format!("at least {}", size(limit, "member")),
        Failed::MaxProperties { limit } => format!("at most {}", size(limit, "member")),
        Failed::Pattern { pattern } => format!("a match for {}", clip(pattern, 80)),
        Failed::UniqueItems => "no item twice".to_owned(),
        Failed::FalseSchema => "nothing here".to_owned(),
        Failed::OneOfMultipleValid { .. } => "a value that fits only one alternative".to_owned(),
        other => format!("a value that passes \"{}\"", other.keyword()),
    }]
}

fn with_article(type_name: &str) -> String {
    match type_name {
        "null" => type_name.to_owned(),
        "array" | "integer" | "object" => format!("an {type_name}"),
        _ => format!("a {type_name}"),
    }
}

fn alternatives(all: Vec<String>) -> String {
    let mut listed: Vec<String> = Vec::new();
    for one in all {
        if listed.len() == MAX_LISTED {
            listed.push("another listed value".to_owned());
            break;
        }
        if !listed.contains(&one) {
            listed.push(one);
        }
    }
    match listed.pop() {
        Some(last) if listed.is_empty() => last,
        Some(last) => format!("{} or {last}", listed.join(", ")),
        None => "nothing here".to_owned(),
    }
}

fn shown(value: &Value) -> String {
    clip(&value.to_string(), 60).into_owned()
}
