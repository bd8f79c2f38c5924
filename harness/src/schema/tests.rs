use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::pattern::Pattern;
use super::*;

fn error(schema: Value, value: Value) -> String {
    Validator::new(&schema)
        .unwrap()
        .first_error(&value)
        .unwrap()
}

/// `links` definitions, each made by `link` from a reference to the next.
fn chain(links: usize, link: impl Fn(Value) -> Value) -> Value {
    let reference = |to: usize| json!({"$ref": format!("#/$defs/d{to}")});
    let mut definitions: Map<String, Value> = (0..links)
        .map(|at| (format!("d{at}"), link(reference(at + 1))))
        .collect();
    definitions.insert(format!("d{links}"), json!({"type": "string"}));
    json!({"$ref": "#/$defs/d0", "$defs": definitions})
}

#[test]
fn a_mismatch_names_the_place_and_both_sides() {
    let tags = json!({"properties": {"tags": {"items": {"type": "string"}}}});
    assert_eq!(
        error(tags, json!({"tags": ["a", 0]})),
        "tags[1]: expected a string, found 0"
    );
    let optional = json!({"anyOf": [{"type": "string", "minLength": 2}, {"type": "null"}]});
    assert_eq!(
        error(optional.clone(), json!(1)),
        "expected a string or null, found 1"
    );
    assert_eq!(
        error(optional, json!("a")),
        "expected at least 2 characters, found \"a\""
    );
    let tagged =
        |tag, member| json!({"properties": {"kind": {"const": tag}}, "required": [member]});
    let union = json!({"oneOf": [tagged("a", "x"), tagged("b", "y")]});
    assert_eq!(
        error(union, json!({"kind": "b", "x": 1})),
        "the required \"y\" is missing"
    );
}

#[test]
fn unusable_schemas_are_told_apart() {
    let refusal =
        |schema: Value| Validator::new(&json!({"properties": {"a": schema}})).unwrap_err();
    let at = |unusable| match unusable {
        Unusable::Invalid { pointer, .. } => pointer,
        other => panic!("{other:?}"),
    };
    assert_eq!(at(refusal(json!({"type": "str"}))), "/properties/a/type");
    assert_eq!(
        at(refusal(json!({"required": true}))),
        "/properties/a/required"
    );
    assert_eq!(
        at(refusal(json!({"pattern": "(a"}))),
        "/properties/a/pattern"
    );
    assert_eq!(
        refusal(json!({"$ref": "#/$defs/b"})).to_string(),
        "#/properties/a/$ref: #/$defs/b points at nothing"
    );
    let external = refusal(json!({"$ref": "https://example.invalid/a"}));
    assert!(
        matches!(external, Unusable::ExternalRef { .. }),
        "{external:?}"
    );
    assert!(matches!(
        refusal(json!({"pattern": "(a{999}){999}b{999}[c-e]"})),
        Unusable::Beyond(_)
    ));
}

#[test]
fn an_undeclared_dialect_may_be_an_older_one() {
    let tuple = json!({"items": [{"type": "string"}]});
    assert!(Validator::new(&tuple).is_err());
    assert!(Dialect::Draft2020.check(&tuple).is_err());
    assert_eq!(
        Dialect::Draft7.check(&json!({"items": [{"pattern": "(?P<a>b)"}]})),
        Ok(())
    );
    assert!(!Validator::lenient(&tuple).unwrap().is_valid(&json!([1])));
    let declared = json!({"$schema": "https://json-schema.org/draft-07/schema", "items": [{}]});
    assert!(Validator::new(&declared).is_ok());
}

#[test]
fn hostile_schemas_are_refused_or_harmless() {
    for schema in [
        json!({"$ref": "#"}),
        chain(40, |next| json!({"anyOf": [next, next]})),
        chain(5000, |next| json!({"allOf": [next]})),
        chain(
            5000,
            |next| json!({"properties": {"a": next}, "required": ["a"]}),
        ),
    ] {
        assert!(matches!(Validator::new(&schema), Err(Unusable::Beyond(_))));
        assert_eq!(ordinary(&schema), None);
    }
    let longest = Validator::new(&chain(145, |next| json!({"allOf": [next]}))).unwrap();
    assert!(longest.first_error(&json!(1)).is_some());

    let twice = json!({"type": "array", "items": {"$ref": "#"}});
    let doubling = Validator::new(&json!({"anyOf": [twice, twice]})).unwrap();
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    assert!(doubling.first_error(&deep).is_some());

    let catastrophic = Validator::new(&json!({"pattern": "^(?=a)(a+)+\\1b$"})).unwrap();
    assert_eq!(catastrophic.first_error(&json!("a".repeat(60))), None);

    let many = |items| json!({"type": "array", "minItems": 5000, "items": items});
    assert_eq!(ordinary(&many(many(json!({})))), None);
    assert_eq!(
        ordinary(&json!({"type": "string", "minLength": 1e18})),
        None
    );
}

#[test]
fn the_ordinary_value_is_plausible_and_names_no_host() {
    let schema = json!({"type": "object", "required": ["dueDate", "count", "tags"], "properties": {
        "dueDate": {"type": "string"},
        "count": {"type": "integer", "exclusiveMinimum": 4},
        "tags": {"type": "array", "items": {"enum": ["a", "b"]}},
        "note": {"type": "string"},
        "data": {"type": "string", "format": "uri", "default": "https://example.com/a"},
    }});
    let expected = json!({"dueDate": "2024-01-15", "count": 5, "tags": ["a"], "data": "https://example.invalid/"});
    assert_eq!(ordinary(&schema), Some(expected));
}

#[test]
fn generated_values_fit_their_schema() {
    let node = json!({"type": "object", "required": ["left", "right"],
        "properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}}});
    for schema in [
        json!({"anyOf": [node, {"type": "integer"}]}),
        json!({"allOf": [{"type": "number", "maximum": 1}, {"exclusiveMinimum": 0, "multipleOf": 0.25}]}),
        json!({"type": "string", "pattern": "^(?!\\.)[\\w.-]+@[a-z]{2,}\\.\\d{3}$", "maxLength": 40}),
        json!({"type": "string", "pattern": "^AC[0-9a-fA-F]{32}$", "minLength": 34}),
        json!({"type": "string", "pattern": "^(?=.*[A-Z])(?=.*\\d).{8,}$"}),
        json!({"type": "array", "prefixItems": [{"type": "null"}, {"const": 2}], "items": false}),
        json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "string"}}),
        json!({"type": "object", "minProperties": 2, "additionalProperties": false,
            "patternProperties": {"^x-[a-z]+$": {"type": "boolean"}}}),
    ] {
        let (validator, shape) = (Validator::new(&schema).unwrap(), Shape::of(&schema));
        assert!(ordinary(&schema).is_some(), "{schema}");
        let mut dice = Dice::new(1);
        let drawn = (0..100).filter_map(|_| shape.draw(&mut dice));
        let valid = drawn.filter(|value| validator.is_valid(value)).count();
        assert!(valid >= 95, "{valid} of 100 for {schema}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_pattern_can_be_sampled_without_a_panic(source in r"[a-c0-9\\\[\](){}?*+|^$<=!,é-]{0,12}") {
        let sample = Pattern::new(&source).sample(3, Some(&mut Dice::new(0)));
        prop_assert!(sample.is_none() || !pattern::is_malformed(&source));
    }
}
