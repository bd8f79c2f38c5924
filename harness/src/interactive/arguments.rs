//! Arguments as people type them: `name=value`, typed by the schema, and `name:=JSON`.

use serde_json::{Map, Value};

use super::show::input_schema;
use crate::error::{Context, Error, Result};
use crate::protocol::{ListKind, Surface};
use crate::schema::{Kind, Shape};
use crate::text::closest;

/// The arguments that a schema names, and what each may be.
pub(super) struct Parameters(Shape);

impl Parameters {
    pub(super) fn of(schema: &Value) -> Self {
        Self(Shape::of(schema))
    }

    /// Those of a tool or prompt. One that is not listed takes anything.
    pub(super) fn of_item(surface: &Surface, kind: ListKind, name: &str) -> Self {
        let item = surface.items(kind).iter().find(|item| item["name"] == name);
        Self::of(&item.map_or(Value::Null, |item| input_schema(kind, item)))
    }

    /// Each name and its shape. Alternatives of the schema may repeat a name.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &Shape)> {
        let fields = self.0.fields();
        fields.map(|field| (field.name.as_str(), &field.shape))
    }

    pub(super) fn kinds(&self, name: &str) -> Vec<&Kind> {
        let named = self.fields().filter(|(field, _)| *field == name);
        named.flat_map(|(_, shape)| &shape.kinds).collect()
    }

    /// Adds the words to `arguments`. A value that does not fit is sent as text, for the server to judge.
    pub(super) fn read(
        &self,
        words: &[String],
        mut arguments: Map<String, Value>,
    ) -> Result<Map<String, Value>> {
        for word in words {
            let (name, text) = word.split_once('=').ok_or_else(|| {
                Error::new(format!("{word:?} is neither name=value nor name:=JSON"))
            })?;
            let (name, value) = match name.strip_suffix(':') {
                Some(name) => {
                    let value = serde_json::from_str(text);
                    let hint = format_args!("the value of {name}:= is not JSON (quote it whole)");
                    (name, value.context(hint)?)
                }
                None => {
                    self.refuse_slip(name)?;
                    (name, typed(text, &self.kinds(name)))
                }
            };
            match (arguments.get_mut(name), value) {
                (None, value) => _ = arguments.insert(name.to_owned(), value),
                (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
                _ => return Err(Error::new(format!("{name} is given twice"))),
            }
        }
        Ok(arguments)
    }

    /// Servers ignore unknown arguments, so a slip in `dry_run` would make a real call.
    fn refuse_slip(&self, name: &str) -> Result<()> {
        let names = || self.fields().map(|(name, _)| name);
        match closest(name, names()) {
            Some(meant) if !names().any(|known| known == name) => Err(Error::new(format!(
                "there is no argument {name:?}; did you mean {meant:?}? {name}:=JSON sends it anyway"
            ))),
            _ => Ok(()),
        }
    }
}

/// JSON that is a whole set of arguments.
pub(super) fn object(text: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(text).context("the arguments are not a JSON object")
}

fn typed(text: &str, kinds: &[&Kind]) -> Value {
    let as_text = Value::from(text);
    let takes = |value: &Value| kinds.iter().any(|kind| admits(kind, value));
    let is_listed =
        |kind: &&Kind| matches!(kind, Kind::Choice(values) if values.contains(&as_text));
    let parsed = serde_json::from_str::<Value>(text).ok();
    let parsed = parsed.filter(|value| !value.is_string() && !kinds.iter().any(is_listed));
    let item_kinds = kinds.iter().find_map(|kind| match kind {
        Kind::List(list) => Some(Vec::from_iter(&list.rest.kinds)),
        _ => None,
    });
    // The shape of a schema that names no type lists only the scalars.
    let scalars = [Value::from(""), 0.into(), true.into(), Value::Null];
    let takes_anything = kinds.is_empty() || scalars.iter().all(takes);
    match (parsed, item_kinds) {
        (Some(Value::Null), _) if takes(&as_text) => as_text,
        (Some(value), _) if takes_anything || takes(&value) => value,
        (_, Some(item_kinds)) if !takes(&as_text) => vec![typed(text, &item_kinds)].into(),
        _ => as_text,
    }
}

/// By type alone: a value out of range is still the value that was meant.
fn admits(kind: &Kind, value: &Value) -> bool {
    let same_type = |other| std::mem::discriminant(value) == std::mem::discriminant(other);
    match kind {
        Kind::Null => value.is_null(),
        Kind::Boolean => value.is_boolean(),
        Kind::Number(_) => value.is_number(),
        Kind::Text(_) => value.is_string(),
        Kind::List(_) => value.is_array(),
        Kind::Object(_) => value.is_object(),
        Kind::Choice(values) => values.iter().any(same_type),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;
    use serde_json::json;

    use super::*;

    fn read(words: &[&str]) -> Result<Value> {
        let schema = json!({"type": "object", "$defs": {"count": {"type": "integer"}}, "properties": {
            "title": {"type": "string"},
            "count": {"$ref": "#/$defs/count"},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "limit": {"type": ["integer", "null"], "maximum": 5},
            "version": {"enum": ["1", 2]},
            "dry_run": {"type": "boolean"},
            "ids": {"type": "array", "items": {"type": "number"}},
            "tags": {"type": "array", "items": {"type": "string"}},
            "anything": {},
        }});
        let words: Vec<_> = words.iter().map(ToString::to_string).collect();
        Ok(Parameters::of(&schema).read(&words, Map::new())?.into())
    }

    #[test]
    fn values_are_typed_by_the_schema() {
        let cases: [(&[&str], Value); 11] = [
            (
                &["title=007", "count=7"],
                json!({"title": "007", "count": 7}),
            ),
            (
                &["title=true", "dry_run=true"],
                json!({"title": "true", "dry_run": true}),
            ),
            (
                &["note=null", "limit=null"],
                json!({"note": "null", "limit": null}),
            ),
            (
                &["limit=9", "count=many"],
                json!({"limit": 9, "count": "many"}),
            ),
            (&["version=1"], json!({"version": "1"})),
            (&["version=2"], json!({"version": 2})),
            (&["ids=1", "ids=[2,3]"], json!({"ids": [1, 2, 3]})),
            (&["tags=1", "tags=b"], json!({"tags": ["1", "b"]})),
            (&["anything={}", "zz=1"], json!({"anything": {}, "zz": 1})),
            (
                &["title:=5", "count:=\"5\""],
                json!({"title": 5, "count": "5"}),
            ),
            (
                &["title=a:=b", "dry_rnu:=true"],
                json!({"title": "a:=b", "dry_rnu": true}),
            ),
        ];
        for (words, expected) in cases {
            assert_eq!(read(words).unwrap(), expected);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases: [(&[&str], &str); 4] = [
            (&["title"], "neither name=value"),
            (&["ids:=[1,"], "ids:= is not JSON"),
            (&["title=a", "title=b"], "given twice"),
            (&["dry_rnu=true"], "did you mean \"dry_run\""),
        ];
        for (words, expected) in cases {
            let error = read(words).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn any_text_for_a_string_arrives_unchanged() {
        let texts = prop_oneof![any::<String>(), r#"[0-9"\[\]{}=:.e-]{0,4}"#];
        let outcome = TestRunner::deterministic().run(&texts, |text| {
            let arguments = read(&[&format!("title={text}")]).unwrap();
            prop_assert_eq!(arguments, json!({"title": text}));
            Ok(())
        });
        outcome.unwrap();
    }
}
