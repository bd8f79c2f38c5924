//! How each kind of change is classed.

use serde_json::{Value, json};

use super::Impact::{Additive, Behavioural, Breaking};
use super::*;
use crate::protocol::{Revision, Surface};
use crate::secrets::Secrets;
use crate::snapshot::Redactor;

fn surface(revision: Revision, tool: Value) -> Surface {
    Surface {
        revision,
        info: Value::Null,
        capabilities: json!({"tools": {}}),
        instructions: None,
        tools: vec![tool],
        resources: Vec::new(),
        templates: Vec::new(),
        prompts: Vec::new(),
    }
}

fn contract(eras: &[Surface]) -> Contract {
    let contract = Contract::of("s", eras, &Redactor::new(&Secrets::default(), ""));
    Contract::parse(&contract.text()).unwrap()
}

fn impacts(old: &[Surface], new: &[Surface]) -> Vec<Impact> {
    changes(&contract(old), &contract(new))
        .iter()
        .map(|change| change.impact)
        .collect()
}

/// The impacts when the member `x` of this schema of a tool changes.
fn of_member(key: &str, old: &Value, new: &Value) -> Vec<Impact> {
    let [old, new] = [old, new].map(|x| {
        let definitions = json!({"text": {"type": "string"}, "tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}}});
        let schema = json!({"type": "object", "properties": {"x": x}, "$defs": definitions});
        [surface(Revision::MODERN, json!({"name": "t", key: schema}))]
    });
    impacts(&old, &new)
}

#[test]
fn narrower_breaks_an_input_and_wider_an_output() {
    let kind = |kind: &str| json!({"type": "object", "properties": {"kind": {"const": kind}}});
    for (wide, narrow) in [
        (json!({"type": "number"}), json!({"type": "integer"})),
        (json!({}), json!({"type": "string"})),
        (
            json!({"type": ["string", "null"]}),
            json!({"$ref": "#/$defs/text"}),
        ),
        (
            json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
            json!({"type": "string"}),
        ),
        (
            json!({"type": "string"}),
            json!({"type": "string", "enum": ["a"]}),
        ),
        (json!({"enum": ["a", "b"]}), json!({"const": "a"})),
        (
            json!({"oneOf": [{"const": 1}, {"const": 2}, {"const": 3}]}),
            json!({"enum": [3, 1]}),
        ),
        (
            json!({"type": "string", "maxLength": 9}),
            json!({"type": "string", "maxLength": 8}),
        ),
        (
            json!({"type": "number", "minimum": 0}),
            json!({"type": "number", "minimum": 0.5}),
        ),
        (
            json!({"type": "string"}),
            json!({"type": "string", "pattern": "^a"}),
        ),
        (
            json!({"type": "array"}),
            json!({"type": "array", "items": {"type": "string"}}),
        ),
        (
            json!({"properties": {"a": {}}}),
            json!({"properties": {"a": {}}, "required": ["a"]}),
        ),
        (
            json!({"oneOf": [kind("a"), kind("b")]}),
            json!({"oneOf": [kind("b")]}),
        ),
        (
            json!({"$ref": "#/$defs/tree"}),
            json!({"$ref": "#/$defs/tree", "maxItems": 1}),
        ),
    ] {
        for (key, old, new, impact) in [
            ("inputSchema", &wide, &narrow, Breaking),
            ("inputSchema", &narrow, &wide, Additive),
            ("outputSchema", &wide, &narrow, Additive),
            ("outputSchema", &narrow, &wide, Breaking),
        ] {
            assert_eq!(of_member(key, old, new), [impact], "{key}: {old} to {new}");
        }
    }
}

#[test]
fn another_spelling_breaks_nothing_but_is_reviewed() {
    for (old, new) in [
        (
            json!({"type": "string"}),
            json!({"allOf": [{"$ref": "#/$defs/text"}]}),
        ),
        (
            json!({"type": ["null", "string"]}),
            json!({"anyOf": [{"type": "string"}, {"type": "null"}]}),
        ),
        (
            json!({"enum": ["a", "b"]}),
            json!({"type": "string", "oneOf": [{"const": "b"}, {"const": "a"}]}),
        ),
        (
            json!({"type": "string"}),
            json!({"type": "string", "minLength": 0}),
        ),
        (json!({"description": "a"}), json!({"description": "b"})),
        (json!({"default": 1}), json!({"default": 2})),
    ] {
        assert_eq!(
            of_member("inputSchema", &old, &new),
            [Behavioural],
            "{old} to {new}"
        );
    }
}

#[test]
fn members_come_and_go() {
    let (none, optional) = (
        json!({"type": "object"}),
        json!({"type": "object", "properties": {"a": {}}}),
    );
    let required = json!({"type": "object", "properties": {"a": {}}, "required": ["a"]});
    assert_eq!(of_member("inputSchema", &none, &optional), [Additive]);
    assert_eq!(of_member("inputSchema", &none, &required), [Breaking]);
    assert_eq!(of_member("inputSchema", &optional, &none), [Breaking]);
    assert_eq!(of_member("outputSchema", &none, &required), [Additive]);
    assert_eq!(of_member("outputSchema", &optional, &none), [Breaking]);
}

#[test]
fn the_wording_of_something_new_is_shown() {
    let tool = |properties| {
        [surface(
            Revision::MODERN,
            json!({"name": "t", "inputSchema": {"properties": properties}}),
        )]
    };
    let (old, new) = (
        tool(json!({})),
        tool(json!({"note": {"description": "Put the keys here"}})),
    );
    assert_eq!(
        changes(&contract(&old), &contract(&new))[0].diff.as_deref(),
        Some("+ Put the keys here")
    );
}

#[test]
fn tangled_schemas_end() {
    let tangled = |last: &str| {
        let next = |level: usize| json!({"$ref": format!("#/$defs/{}", level + 1)});
        let mut definitions: Value = (0..60)
            .map(|level| {
                (
                    level.to_string(),
                    json!({"anyOf": [next(level), next(level)]}),
                )
            })
            .collect();
        definitions["60"] = json!({"type": last});
        let schema = json!({"properties": {"a": next(0), "b": {"$ref": "#/properties/b"}}, "$defs": definitions});
        [surface(
            Revision::MODERN,
            json!({"name": "t", "inputSchema": schema}),
        )]
    };
    assert_eq!(
        impacts(&tangled("string"), &tangled("number")),
        [Behavioural]
    );
}

#[test]
fn each_era_is_compared() {
    let era =
        |revision, description| surface(revision, json!({"name": "t", "description": description}));
    let both = [
        era(Revision::MODERN, "a"),
        era(Revision::LATEST_LEGACY, "a"),
    ];
    assert_eq!(impacts(&both, &both), []);
    assert_eq!(impacts(&both, &both[..1]), [Breaking]);
    assert_eq!(impacts(&both[1..], &both), [Additive]);
    assert_eq!(
        impacts(&both, &[both[0].clone(), era(Revision::LATEST_LEGACY, "b")]),
        [Behavioural]
    );
}

#[test]
fn data_and_switches_that_are_off_are_no_part_of_it() {
    let mut old = surface(Revision::MODERN, json!({"name": "t"}));
    old.templates
        .push(json!({"uriTemplate": "notes://notes/{title}"}));
    old.resources
        .push(json!({"uri": "notes://help", "size": 1}));
    let mut new = old.clone();
    new.resources = vec![
        json!({"uri": "notes://notes/a"}),
        json!({"uri": "notes://help", "size": 2}),
    ];
    new.capabilities = json!({"tools": {"listChanged": false}, "experimental": {}});
    assert_eq!(impacts(&[old], &[new]), []);
}

#[test]
fn a_later_format_is_refused_by_name() {
    assert!(
        Contract::parse(r#"{"format": 2}"#)
            .unwrap_err()
            .contains("later mcp-check")
    );
}

#[test]
fn an_escaped_reference_is_followed() {
    let (old, new) = (
        json!({"$ref": "#/$defs/t%65xt"}),
        json!({"type": "integer"}),
    );
    assert_eq!(of_member("inputSchema", &old, &new), [Breaking]);
}
