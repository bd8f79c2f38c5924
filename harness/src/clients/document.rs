//! JSON with comments, and TOML, as one kind of tree that knows its lines.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use toml::Spanned;
use toml::de::DeValue;

pub(super) struct Node {
    pub(super) line: usize,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Null,
    Flag(bool),
    /// As it was written.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Member>),
}

pub(super) struct Member {
    pub(super) name: String,
    pub(super) line: usize,
    pub(super) value: Node,
}

impl Node {
    pub(super) fn of_json(text: &str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_extended_string_escapes: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
        let value = parsed.map_err(|error| error.to_string())?.value;
        Ok(Lines::of(text).json(value.ok_or("it is empty")?))
    }

    pub(super) fn of_toml(text: &str) -> Result<Self, String> {
        let lines = Lines::of(text);
        // The error's own text would quote the line, which may hold a secret.
        let table = toml::de::DeTable::parse(text).map_err(|error| {
            let line = lines.at(error.span().map_or(0, |span| span.start));
            format!("{} on line {line}", error.message())
        })?;
        Ok(lines.toml(Spanned::new(0..0, DeValue::Table(table.into_inner()))))
    }

    /// Of two members with one name, clients take the last.
    pub(super) fn get(&self, name: &str) -> Option<&Self> {
        let member = self.members().iter().rfind(|member| member.name == name);
        member.map(|member| &member.value)
    }

    pub(super) fn members(&self) -> &[Member] {
        match &self.kind {
            Kind::Table(members) => members,
            _ => &[],
        }
    }

    pub(super) fn items(&self) -> &[Self] {
        match &self.kind {
            Kind::List(items) => items,
            _ => &[],
        }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn has_flag(&self, name: &str, value: bool) -> bool {
        self.get(name)
            .is_some_and(|node| matches!(node.kind, Kind::Flag(flag) if flag == value))
    }
}

/// Where each line ends.
struct Lines(Vec<usize>);

impl Lines {
    fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).collect())
    }

    fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }

    fn json(&self, value: ast::Value) -> Node {
        let line = self.at(value.start());
        let kind = match value {
            ast::Value::NullKeyword(_) => Kind::Null,
            ast::Value::BooleanLit(flag) => Kind::Flag(flag.value),
            ast::Value::NumberLit(number) => Kind::Number(number.value.into()),
            ast::Value::StringLit(text) => Kind::Text(text.value.into()),
            ast::Value::Array(list) => {
                let items = list.elements.into_iter();
                Kind::List(items.map(|item| self.json(item)).collect())
            }
            ast::Value::Object(object) => {
                let members = object.properties.into_iter().map(|property| Member {
                    line: self.at(property.start()),
                    name: property.name.into_string(),
                    value: self.json(property.value),
                });
                Kind::Table(members.collect())
            }
        };
        Node { line, kind }
    }

    fn toml(&self, value: Spanned<DeValue>) -> Node {
        let line = self.at(value.span().start);
        let kind = match value.into_inner() {
            DeValue::Boolean(flag) => Kind::Flag(flag),
            DeValue::Integer(number) => Kind::Number(number.to_string()),
            DeValue::Float(number) => Kind::Number(number.to_string()),
            DeValue::Datetime(time) => Kind::Number(time.to_string()),
            DeValue::String(text) => Kind::Text(text.into()),
            DeValue::Array(list) => Kind::List(list.into_iter().map(|v| self.toml(v)).collect()),
            DeValue::Table(table) => {
                let members = table.into_iter().map(|(name, value)| Member {
                    line: self.at(name.span().start),
                    name: name.into_inner().into(),
                    value: self.toml(value),
                });
                let mut members: Vec<_> = members.collect();
                members.sort_by_key(|member| member.line);
                Kind::Table(members)
            }
        };
        Node { line, kind }
    }
}
