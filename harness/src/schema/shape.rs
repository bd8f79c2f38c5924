//! A schema reduced to what generators need: references followed, combinators multiplied out.
//!
//! A shape only approximates its schema, so the validator has the last word on every value.

use std::collections::BTreeMap;

use serde_json::Value;

use super::budget::resolve;
use super::pattern::Pattern;
use super::role::{Role, names_host};

/// Schemas read while building one shape. Past it, optional parts are cut off nearer the root.
const MAX_STEPS: usize = 20_000;
const OPTIONAL_DEPTHS: [usize; 5] = [8, 5, 3, 1, 0];
const MAX_DEPTH: usize = 32;
const MAX_ALTERNATIVES: usize = 48;
/// How often a recursive schema may be entered on one path.
const MAX_RECURSION: usize = 3;
/// About the bytes of the smallest value that we are willing to make.
const MAX_WEIGHT: usize = 20_000;

/// The values that one place in a schema takes. With no kinds, we can make none.
#[derive(Debug, Default)]
pub(crate) struct Shape {
    pub(crate) kinds: Vec<Kind>,
    /// The schema's own default and examples, but for those that name a host.
    pub(crate) seeds: Vec<Value>,
    pub(crate) has_default: bool,
    /// Whether leaving the value out would send the server to a host.
    pub(crate) defaults_to_host: bool,
    pub(crate) role: Role,
    pub(crate) description: String,
    pub(super) weight: usize,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Choice(Vec<Value>),
    Number(Range),
    Text(Text),
    List(List),
    Object(Object),
}

/// Both bounds are inclusive.
#[derive(Debug)]
pub(crate) struct Range {
    pub(crate) integer: bool,
    pub(crate) min: Option<f64>,
    pub(crate) max: Option<f64>,
    pub(crate) step: Option<f64>,
}

#[derive(Debug)]
pub(crate) struct Text {
    pub(crate) min: usize,
    pub(crate) max: Option<usize>,
    pub(crate) format: String,
    pub(crate) pattern: Option<Pattern>,
}

#[derive(Debug)]
pub(crate) struct List {
    pub(crate) prefix: Vec<Shape>,
    pub(crate) rest: Shape,
    pub(crate) min: usize,
    pub(crate) max: Option<usize>,
    pub(crate) unique: bool,
}

#[derive(Debug)]
pub(crate) struct Object {
    pub(crate) fields: Vec<Field>,
    /// The values under names of the caller's choice, if the object is a map.
    pub(crate) others: Shape,
    pub(crate) other_names: Option<Pattern>,
    pub(crate) min: usize,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) required: bool,
    pub(crate) shape: Shape,
}

impl Field {
    /// Whether every value that we make has this field.
    pub(crate) fn is_needed(&self) -> bool {
        self.required || self.shape.defaults_to_host
    }
}

impl List {
    pub(crate) fn item(&self, index: usize) -> &Shape {
        self.prefix.get(index).unwrap_or(&self.rest)
    }
}

impl Kind {
    fn weight(&self) -> usize {
        let weigh = |shape: &Shape| match shape.kinds.is_empty() {
            true => MAX_WEIGHT,
            false => shape.weight,
        };
        let content = match self {
            Self::Choice(options) if options.is_empty() => MAX_WEIGHT,
            Self::Text(text) => text.min,
            Self::List(list) => {
                let fixed: usize = list.prefix.iter().take(list.min).map(weigh).sum();
                let others = list.min.saturating_sub(list.prefix.len());
                weigh(&list.rest).saturating_mul(others).min(MAX_WEIGHT) + fixed
            }
            Self::Object(object) => {
                let required = object.fields.iter().filter(|field| field.required);
                let fixed: usize = required.map(|field| weigh(&field.shape)).sum();
                let others = object.others.weight.max(8).saturating_mul(object.min);
                others.min(MAX_WEIGHT) + fixed
            }
            _ => 0,
        };
        content.saturating_add(8)
    }
}

impl Shape {
    pub(crate) fn of(schema: &Value) -> Self {
        let within_budget = |optional_depth| {
            let mut reader = Reader {
                root: schema,
                steps: MAX_STEPS,
                optional_depth,
                ancestors: Vec::new(),
            };
            let shape = reader.shape("", &[schema], true);
            (reader.steps > 0).then_some(shape)
        };
        (OPTIONAL_DEPTHS.into_iter().find_map(within_budget)).unwrap_or_default()
    }

    /// The fields of every alternative that is an object.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.kinds.iter().flat_map(|kind| match kind {
            Kind::Object(object) => &object.fields[..],
            _ => &[],
        })
    }
}

/// Schemas that all apply to one value.
type All<'a> = Vec<&'a Value>;

struct Reader<'a> {
    root: &'a Value,
    steps: usize,
    optional_depth: usize,
    ancestors: Vec<Option<&'a Value>>,
}

impl<'a> Reader<'a> {
    fn shape(&mut self, name: &str, schemas: &[&'a Value], required: bool) -> Shape {
        let first = schemas.first().copied();
        let is_same =
            |above: &&Option<&Value>| above.zip(first).is_some_and(|(a, b)| std::ptr::eq(a, b));
        let entered = self.ancestors.iter().filter(is_same).count();
        let limit = if required {
            MAX_DEPTH
        } else {
            self.optional_depth
        };
        if self.ancestors.len() > limit || entered == MAX_RECURSION {
            return Shape::default();
        }
        let alternatives = (schemas.iter()).fold(vec![Vec::new()], |so_far, schema| {
            self.narrow(so_far, schema, 0)
        });
        let everything = alternatives.concat();
        let description = text(&everything, "description");
        let role = Role::guess(text(&everything, "format"), name, description);
        let examples = keyword(&everything, "examples").filter_map(Value::as_array);
        let seeds = (examples.flatten())
            .chain(keyword(&everything, "example"))
            .chain(keyword(&everything, "default"))
            .filter(|seed| !seed.is_null() && !names_host(seed, role));
        let mut shape = Shape {
            seeds: seeds.take(8).cloned().collect(),
            has_default: keyword(&everything, "default").next().is_some(),
            defaults_to_host: keyword(&everything, "default").any(|value| names_host(value, role)),
            role,
            description: description.chars().take(1000).collect(),
            ..Shape::default()
        };
        self.ancestors.push(first);
        for all in &alternatives {
            shape.kinds.extend(self.kinds(name, all));
        }
        self.ancestors.pop();
        shape.kinds.retain(|kind| kind.weight() < MAX_WEIGHT);
        shape.kinds.sort_by_key(|kind| matches!(kind, Kind::Null));
        shape.weight = shape.kinds.iter().map(Kind::weight).max().unwrap_or(0);
        shape
    }

    /// The alternatives that remain when `schema` must hold as well.
    fn narrow(&mut self, mut so_far: Vec<All<'a>>, schema: &'a Value, hops: usize) -> Vec<All<'a>> {
        self.steps = self.steps.saturating_sub(1);
        if self.steps == 0 || hops > MAX_DEPTH || *schema == false {
            return Vec::new();
        }
        so_far.iter_mut().for_each(|all| all.push(schema));
        let target = (schema["$ref"].as_str()).and_then(|target| resolve(self.root, target));
        for part in target.into_iter().chain(listed(&schema["allOf"])) {
            so_far = self.narrow(so_far, part, hops + 1);
        }
        for options in [&schema["anyOf"], &schema["oneOf"]] {
            if !listed(options).is_empty() {
                let options = listed(options).iter().take(MAX_ALTERNATIVES);
                let each = options.flat_map(|option| self.narrow(so_far.clone(), option, hops + 1));
                so_far = each.take(MAX_ALTERNATIVES).collect();
            }
        }
        if let Some(condition) = schema.get("if") {
            let met = self.narrow(so_far.clone(), condition, hops + 1);
            let mut either = self.narrow(met, &schema["then"], hops + 1);
            either.extend(self.narrow(so_far, &schema["else"], hops + 1));
            either.truncate(MAX_ALTERNATIVES);
            so_far = either;
        }
        so_far
    }

    fn kinds(&mut self, name: &str, all: &[&'a Value]) -> Vec<Kind> {
        if keyword(all, "not")
            .any(|not| *not == true || not.as_object().is_some_and(|not| not.is_empty()))
        {
            return Vec::new();
        }
        if let Some(only) = keyword(all, "const").next() {
            return vec![Kind::Choice(vec![only.clone()])];
        }
        if let Some(options) = keyword(all, "enum")
            .map(listed)
            .min_by_key(|list| list.len())
        {
            return vec![Kind::Choice(options.iter().take(1000).cloned().collect())];
        }
        let kind = |type_name| match type_name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "integer" | "number" => Kind::Number(range(all, type_name == "integer")),
            "array" => Kind::List(self.list(name, all)),
            "object" => Kind::Object(self.object(all)),
            _ => Kind::Text(Text {
                min: lower(all, "minLength"),
                max: upper(all, "maxLength"),
                format: text(all, "format").to_owned(),
                pattern: keyword(all, "pattern")
                    .find_map(Value::as_str)
                    .map(Pattern::new),
            }),
        };
        types(all).into_iter().map(kind).collect()
    }

    fn list(&mut self, name: &str, all: &[&'a Value]) -> List {
        let min = lower(all, "minItems").max(keyword(all, "contains").take(1).count());
        let tuple =
            (keyword(all, "prefixItems").chain(keyword(all, "items"))).find_map(Value::as_array);
        let rest: All<'a> = (keyword(all, "items").filter(|items| !items.is_array()))
            .chain(keyword(all, "additionalItems").filter(|_| tuple.is_some()))
            .chain(keyword(all, "contains"))
            .collect();
        let tuple = tuple.into_iter().flatten();
        List {
            prefix: tuple
                .map(|item| self.shape(name, &[item], min > 0))
                .collect(),
            rest: self.shape(name, &rest, min > 0),
            min,
            max: upper(all, "maxItems"),
            unique: keyword(all, "uniqueItems").any(|unique| *unique == true),
        }
    }

    fn object(&mut self, all: &[&'a Value]) -> Object {
        let mut named: BTreeMap<&str, (bool, All<'a>)> = BTreeMap::new();
        for (name, schema) in keyword(all, "properties")
            .filter_map(Value::as_object)
            .flatten()
        {
            named.entry(name).or_default().1.push(schema);
        }
        for name in keyword(all, "required")
            .flat_map(listed)
            .filter_map(Value::as_str)
        {
            named.entry(name).or_default().0 = true;
        }
        let by_pattern =
            keyword(all, "patternProperties").find_map(|map| map.as_object()?.iter().next());
        let others: All<'a> = match by_pattern {
            Some((_, schema)) => vec![schema],
            None => keyword(all, "additionalProperties").collect(),
        };
        let min = lower(all, "minProperties");
        let is_map = named.len() < min.max(1) || others.iter().any(|schema| schema.is_object());
        let other_names = (by_pattern.map(|(pattern, _)| pattern.as_str()))
            .or_else(|| keyword(all, "propertyNames").find_map(|names| names["pattern"].as_str()));
        let field = |(name, (required, schemas)): (&str, (bool, All<'a>))| Field {
            name: name.to_owned(),
            required,
            shape: self.shape(name, &schemas, required),
        };
        Object {
            fields: named.into_iter().map(field).collect(),
            others: if is_map {
                self.shape("", &others, min > 0)
            } else {
                Shape::default()
            },
            other_names: other_names.map(Pattern::new),
            min,
        }
    }
}

fn keyword<'a>(all: &[&'a Value], name: &'static str) -> impl Iterator<Item = &'a Value> {
    all.iter().filter_map(move |schema| schema.get(name))
}

fn listed(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text<'a>(all: &[&'a Value], name: &'static str) -> &'a str {
    keyword(all, name)
        .find_map(Value::as_str)
        .unwrap_or_default()
}

fn lower(all: &[&Value], name: &'static str) -> usize {
    let sizes = keyword(all, name).filter_map(Value::as_f64);
    sizes.map(|size| size as usize).max().unwrap_or(0)
}

fn upper(all: &[&Value], name: &'static str) -> Option<usize> {
    let sizes = keyword(all, name).filter_map(Value::as_f64);
    sizes.map(|size| size as usize).min()
}

/// The types that every schema allows, or that the keywords suggest where none is named.
fn types(all: &[&Value]) -> Vec<&'static str> {
    const TYPES: [&str; 7] = [
        "string", "number", "integer", "boolean", "array", "object", "null",
    ];
    let has = |name| keyword(all, name).next().is_some();
    let names = |declared: &Value, one: &str| {
        *declared == one || listed(declared).iter().any(|name| name == one)
    };
    let allowed = |one: &&str| {
        keyword(all, "type")
            .all(|declared| names(declared, one) || *one == "integer" && names(declared, "number"))
    };
    let is_known = |declared: &Value| TYPES.iter().any(|one| names(declared, one));
    if keyword(all, "type").any(is_known) {
        let mut types: Vec<_> = TYPES.into_iter().filter(allowed).collect();
        types.dedup_by(|next, kept| (*kept, *next) == ("number", "integer"));
        types
    } else if has("properties") || has("required") {
        vec!["object"]
    } else if has("items") || has("prefixItems") {
        vec!["array"]
    } else {
        vec!["string", "number", "boolean", "null"]
    }
}

fn range(all: &[&Value], integer: bool) -> Range {
    // Read as lower bounds, so that `sign` -1 gives the upper one.
    let bound = |inclusive: &'static str, exclusive: &'static str, sign: f64| {
        let limits = all.iter().flat_map(|schema| {
            let draft4_exclusive = schema[exclusive] == true;
            [
                (&schema[inclusive], draft4_exclusive),
                (&schema[exclusive], true),
            ]
        });
        let first_inside = limits.filter_map(|(limit, is_exclusive)| {
            let limit = limit.as_f64()? * sign;
            Some(match (integer, is_exclusive) {
                (true, true) => limit.floor() + 1.0,
                (true, false) => limit.ceil(),
                (false, true) => limit.next_up(),
                (false, false) => limit,
            })
        });
        first_inside.reduce(f64::max).map(|limit| limit * sign)
    };
    Range {
        integer,
        min: bound("minimum", "exclusiveMinimum", 1.0),
        max: bound("maximum", "exclusiveMaximum", -1.0),
        step: keyword(all, "multipleOf")
            .find_map(Value::as_f64)
            .filter(|step| *step > 0.0),
    }
}
