//! Walking a value beside its shape. Nothing is allocated unless something is wrong.

use std::fmt::{self, Write};

use serde_json::Value;

use super::{Field, Mark, Shape, Variant};
use crate::protocol::Revision;

/// Longer strings are not quoted, since a cut could leave half a secret unmasked.
const MAX_QUOTED: usize = 80;

/// Is told what a walk finds.
pub(crate) trait Observer {
    fn mismatch(&mut self, place: &Place, mismatch: Mismatch);
    fn marked(&mut self, _: &Place, _: Mark) {}
    /// An unknown member stands where the optional member `meant` was surely intended.
    fn misspelt(&mut self, _: &Place, _meant: &str) {}
}

/// How a value differs from its shape.
#[derive(Clone, Copy)]
pub(crate) enum Mismatch {
    Missing(&'static Shape),
    Expected(&'static Shape),
    /// The value is a tag that no revision has.
    UnknownTag(&'static [Variant]),
    /// The value is a tag that came with this later revision.
    Later(Revision),
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Member(&'a str),
    /// A key that the server chose.
    Key(&'a str),
    Index(usize),
}

/// A value and the way to it.
pub(crate) struct Place<'a> {
    pub(crate) value: &'a Value,
    parent: Option<&'a Place<'a>>,
    step: Step<'a>,
    premature: bool,
}

impl<'a> Place<'a> {
    fn child(&'a self, step: Step<'a>, value: &'a Value) -> Self {
        Self {
            value,
            parent: Some(self),
            step,
            premature: self.premature,
        }
    }

    pub(crate) fn member(&'a self, name: &'a str) -> Self {
        self.child(Step::Member(name), &self.value[name])
    }

    fn lineage(&self) -> impl Iterator<Item = &Place<'_>> {
        std::iter::successors(Some(self), |place| place.parent)
    }

    /// Whether it lies in a member that only a later revision defines.
    pub(crate) fn is_premature(&self) -> bool {
        self.premature
    }

    /// The object or array that holds it.
    pub(crate) fn holder(&self) -> &Value {
        self.parent.unwrap_or(self).value
    }

    /// The name of the listed item in which it lies.
    pub(crate) fn item_name(&self) -> Option<&str> {
        let items = self
            .lineage()
            .filter(|place| matches!(place.step, Step::Index(_)));
        let name = items.last()?.value["name"].as_str();
        name.filter(|name| name.len() <= MAX_QUOTED)
    }

    /// Its path without indexes or keys, the same for every item with the same fault: `content[].text`.
    pub(crate) fn pattern(&self) -> String {
        self.path(false)
    }

    fn path(&self, exact: bool) -> String {
        let mut path = self
            .parent
            .map_or_else(String::new, |parent| parent.path(exact));
        let dot = if path.is_empty() { "" } else { "." };
        let _ = match (self.step, exact) {
            (Step::Member(name), _) | (Step::Key(name), true) => write!(path, "{dot}{name}"),
            (Step::Key(_), false) => write!(path, "{dot}*"),
            (Step::Index(index), true) => write!(path, "[{index}]"),
            (Step::Index(_), false) => write!(path, "[]"),
        };
        path
    }

    /// A sibling that differs from this missing member only in its spelling.
    fn respelling(&self) -> Option<&String> {
        let Step::Member(name) = self.step else {
            return None;
        };
        self.holder()
            .as_object()?
            .keys()
            .find(|key| is_respelling(key, name))
    }

    /// Such as `content[0].text: expected a string, found 0`.
    pub(crate) fn explain(&self, mismatch: Mismatch) -> String {
        let found = describe(self.value);
        match mismatch {
            Mismatch::Missing(Shape::Any) => format!("{self} is missing"),
            Mismatch::Missing(shape) => match self.respelling() {
                Some(key) => format!("{self} is missing: it is spelt `{key}` here"),
                None => format!("{self} is missing: expected {}", expected(shape)),
            },
            Mismatch::Expected(shape) => {
                format!("{self}: expected {}, found {found}", expected(shape))
            }
            Mismatch::UnknownTag(variants) => {
                let tags = choices(variants.iter().map(|variant| variant.0));
                match self.value {
                    Value::Null => format!("{self} is missing: expected {tags}"),
                    _ => format!("{self}: expected {tags}, found {found}"),
                }
            }
            Mismatch::Later(since) => format!("{self}: {found} exists only from {since}"),
        }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path(true))
    }
}

/// `is_error` or `IsError` for `isError`. Python SDK 1 can write `meta` for `_meta`, which is spared.
fn is_respelling(key: &str, name: &str) -> bool {
    let letters = key.bytes().filter(|byte| !b"_-".contains(byte));
    letters
        .map(|byte| byte.to_ascii_lowercase())
        .eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}

/// A scalar as it is, and anything large by its type.
pub(crate) fn describe(value: &Value) -> String {
    match value {
        Value::String(text) if text.len() > MAX_QUOTED => "a long string".to_owned(),
        Value::Array(_) => "an array".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string(),
    }
}

fn choices<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let words: Vec<String> = words.map(|word| format!("{word:?}")).collect();
    match words.as_slice() {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

fn expected(shape: &Shape) -> String {
    let phrase = match shape {
        Shape::Any | Shape::Choice(_) => "a value",
        Shape::Text => "a string",
        Shape::Boolean => "true or false",
        Shape::Number => "a number",
        Shape::Integer => "an integer",
        Shape::Count => "an integer of 0 or more",
        Shape::Fraction => "a number from 0 to 1",
        Shape::Identifier => "a string or an integer",
        Shape::List(_) => "an array",
        Shape::Map(_) | Shape::Object(_) | Shape::Tagged(..) => "an object",
        Shape::Neither(phrase) => phrase,
        Shape::Word(words) => return choices(words.iter().copied()),
        Shape::Marked(_, inner) => return expected(inner),
    };
    phrase.to_owned()
}

/// Shows `observer` each mismatch and each marked value. Paths begin with `name`.
pub(crate) fn walk(
    shape: &'static Shape,
    name: &str,
    value: &Value,
    revision: Revision,
    observer: &mut impl Observer,
) {
    let root = Place {
        value,
        parent: None,
        step: Step::Member(name),
        premature: false,
    };
    Walker { revision, observer }.visit(shape, &root);
}

struct Walker<'a, O> {
    revision: Revision,
    observer: &'a mut O,
}

impl<O: Observer> Walker<'_, O> {
    /// Returns whether the value has the right JSON type, whatever lies inside it.
    fn visit(&mut self, shape: &'static Shape, place: &Place) -> bool {
        let value = place.value;
        let whole = || value.as_f64().filter(|number| number.fract() == 0.0);
        let fits = match (shape, value) {
            (Shape::Any, _)
            | (Shape::Text | Shape::Identifier, Value::String(_))
            | (Shape::Boolean, Value::Bool(_))
            | (Shape::Number, Value::Number(_)) => true,
            (Shape::Integer | Shape::Identifier, _) => whole().is_some(),
            (Shape::Count, _) => whole().is_some_and(|number| number >= 0.0),
            (Shape::Fraction, _) => value.as_f64().is_some_and(|n| (0.0..=1.0).contains(&n)),
            (Shape::Word(words), Value::String(word)) => words.contains(&word.as_str()),
            (Shape::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit(shape, &place.child(Step::Index(index), item));
                }
                true
            }
            (Shape::Map(shape), Value::Object(members)) => {
                for (key, member) in members {
                    self.visit(shape, &place.child(Step::Key(key), member));
                }
                true
            }
            (Shape::Object(groups), Value::Object(members)) => {
                for field in groups.iter().copied().flatten() {
                    self.field(field, place);
                }
                for key in members.keys() {
                    self.spelling(key, groups, place);
                }
                true
            }
            (Shape::Tagged(tag, variants), Value::Object(_)) => {
                self.variant(tag, variants, place);
                true
            }
            (Shape::Choice(pick), _) => return self.visit(pick(value, self.revision), place),
            (Shape::Marked(mark, inner), _) => {
                let fits = self.visit(inner, place);
                if fits && !place.premature {
                    self.observer.marked(place, *mark);
                }
                return fits;
            }
            _ => false,
        };
        if !fits {
            self.observer.mismatch(place, Mismatch::Expected(shape));
        }
        fits
    }

    fn field(&mut self, field: &Field, holder: &Place) {
        let premature = self.revision < field.since;
        // A legacy client reads every legacy field, whichever revision was agreed.
        if self.revision > field.until || (premature && field.since.is_modern()) {
            return;
        }
        match holder.value.get(field.name) {
            Some(value) => {
                let mut place = holder.child(Step::Member(field.name), value);
                place.premature |= premature;
                self.visit(field.shape, &place);
            }
            None if field.required && !premature => {
                let place = holder.member(field.name);
                self.observer
                    .mismatch(&place, Mismatch::Missing(field.shape));
            }
            None => {}
        }
    }

    fn spelling(&mut self, key: &str, groups: &[&[Field]], holder: &Place) {
        let mut fields = groups.iter().copied().flatten();
        if let Some(field) = fields.find(|field| field.name != key && is_respelling(key, field.name))
            && !field.required
            // An SDK may add the real member with its default.
            && holder.value.get(field.name).is_none_or(|real| *real == false)
        {
            self.observer.misspelt(&holder.member(key), field.name);
        }
    }

    fn variant(&mut self, tag: &str, variants: &'static [Variant], place: &Place) {
        let tag = place.member(tag);
        match variants.iter().find(|variant| tag.value == variant.0) {
            Some(Variant(_, since, shape)) => {
                if self.revision < *since {
                    self.observer.mismatch(&tag, Mismatch::Later(*since));
                }
                self.visit(shape, place);
            }
            None => self.observer.mismatch(&tag, Mismatch::UnknownTag(variants)),
        }
    }
}
