//! URI templates (RFC 6570), with string values.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &str = ":/?#[]@!$&'()*+,;=";
const ALL_BUT_UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// A template that can be expanded. It may still have a [`flaw`](Self::flaw).
#[derive(Clone, Debug)]
pub(crate) struct UriTemplate(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Expression(Option<char>, Vec<Variable>),
}

#[derive(Clone, Debug)]
struct Variable {
    name: String,
    /// The `3` of `{name:3}`.
    prefix: Option<usize>,
}

impl UriTemplate {
    /// Fails only if the template has no meaning. Odd characters pass, as they do in the SDKs.
    pub(crate) fn parse(mut text: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        loop {
            let (literal, rest) = text.split_at(text.find(['{', '}']).unwrap_or(text.len()));
            parts.push(Part::Literal(literal.to_owned()));
            if rest.is_empty() {
                return Ok(Self(parts));
            }
            let opened = rest.strip_prefix('{').ok_or("a `}` closes nothing")?;
            let (body, rest) = opened
                .split_once('}')
                .filter(|(body, _)| !body.contains('{'))
                .ok_or("a `{` is not closed")?;
            parts.push(expression(body)?);
            text = rest;
        }
    }

    /// The first character that RFC 6570 forbids where it stands.
    pub(crate) fn flaw(&self) -> Option<String> {
        self.0.iter().find_map(|part| match part {
            Part::Literal(text) => {
                let legal = |c: char| !c.is_control() && !" \"%<>\\^`|".contains(c);
                first_illegal(text, legal).map(|c| format!("{c:?} must be percent-encoded"))
            }
            Part::Expression(_, variables) => {
                variables.iter().find_map(|Variable { name, .. }| {
                    let legal = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '.';
                    let stray_dot = || name.split('.').any(str::is_empty).then_some('.');
                    let illegal = first_illegal(name, legal).or_else(stray_dot)?;
                    Some(format!(
                        "the variable name {name:?} cannot hold {illegal:?}"
                    ))
                })
            }
        })
    }

    /// The names of its variables, in order. A name that is used twice comes twice.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        let variables = self.0.iter().flat_map(|part| match part {
            Part::Literal(_) => &[][..],
            Part::Expression(_, variables) => variables,
        });
        variables.map(|variable| variable.name.as_str())
    }

    /// The URI for these values. A variable without a value is left out.
    pub(crate) fn expand(&self, mut value_of: impl FnMut(&str) -> Option<String>) -> String {
        let mut uri = String::new();
        for part in &self.0 {
            let (operator, variables) = match part {
                Part::Literal(text) => {
                    encode(text, true, &mut uri);
                    continue;
                }
                Part::Expression(operator, variables) => (*operator, variables),
            };
            let mut lead = operator.filter(|&operator| operator != '+');
            for Variable { name, prefix } in variables {
                let Some(value) = value_of(name) else {
                    continue;
                };
                uri.extend(lead);
                lead = Some(match operator {
                    Some('?' | '&') => '&',
                    Some(separator @ ('.' | '/' | ';')) => separator,
                    _ => ',',
                });
                if let Some(named @ (';' | '?' | '&')) = operator {
                    encode(name, true, &mut uri);
                    uri.extend((named != ';' || !value.is_empty()).then_some('='));
                }
                let end = prefix.and_then(|count| value.char_indices().nth(count));
                let value = &value[..end.map_or(value.len(), |(end, _)| end)];
                encode(value, matches!(operator, Some('+' | '#')), &mut uri);
            }
        }
        uri
    }
}

fn expression(body: &str) -> Result<Part, String> {
    let operator = body.chars().next().filter(|&c| "+#./;?&".contains(c));
    let variable = |spec: &str| {
        let (name, prefix) = match spec.split_once(':') {
            Some((name, length)) => {
                let plain = !length.starts_with(['0', '+']);
                let length = length.parse().ok().filter(|&n| plain && n < 10_000);
                (name, Some(length?))
            }
            None => (spec.strip_suffix('*').unwrap_or(spec), None),
        };
        let name = Some(name.to_owned()).filter(|name| !name.is_empty())?;
        Some(Variable { name, prefix })
    };
    let specs = body[usize::from(operator.is_some())..].split(',');
    let variables = specs.map(variable).collect::<Option<_>>();
    let variables = variables.ok_or_else(|| format!("`{{{body}}}` is not a list of variables"))?;
    Ok(Part::Expression(operator, variables))
}

fn starts_with_escape(text: &str) -> bool {
    matches!(text.as_bytes(), [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

fn first_illegal(text: &str, legal: impl Fn(char) -> bool) -> Option<char> {
    let mut characters = text.char_indices();
    let found = characters.find(|&(at, c)| !legal(c) && !starts_with_escape(&text[at..]));
    found.map(|(_, c)| c)
}

fn encode(text: &str, keep_reserved: bool, uri: &mut String) {
    for (at, c) in text.char_indices() {
        if keep_reserved && (RESERVED.contains(c) || starts_with_escape(&text[at..])) {
            uri.push(c);
        } else {
            let character = &text[at..at + c.len_utf8()];
            uri.extend(utf8_percent_encode(character, ALL_BUT_UNRESERVED));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::UriTemplate;

    #[test]
    fn each_operator_expands_as_the_rfc_says() {
        let value_of = |name: &str| match name {
            "a" => Some("x y/é".to_owned()),
            "n" => Some("50%25%".to_owned()),
            "e" => Some(String::new()),
            _ => None,
        };
        for (template, uri) in [
            ("s://{a}", "s://x%20y%2F%C3%A9"),
            ("{+a,n}", "x%20y/%C3%A9,50%25%25"),
            ("{n}", "50%2525%25"),
            ("{#none,a:1}", "#x"),
            ("f{.a:1,e}", "f.x."),
            ("{/a:1,none,e*}", "/x/"),
            ("{;a:1,e}", ";a=x;e"),
            ("{?none,e,a:1}{&e}", "?e=&a=x&e="),
            ("é{?none}", "%C3%A9"),
        ] {
            let parsed = UriTemplate::parse(template).unwrap();
            assert_eq!(parsed.expand(value_of), uri, "{template}");
            assert_eq!(parsed.flaw(), None, "{template}");
        }
    }

    #[test]
    fn meaningless_templates_fail_and_odd_ones_have_a_flaw() {
        for template in [
            "{a", "a}", "{}", "{{a}}", "{a,}", "{a:0}", "{a:path}", "{?}",
        ] {
            assert!(UriTemplate::parse(template).is_err(), "{template}");
        }
        for template in ["a b", "100%", "{user-id}", "{=a}", "{a..b}", "{ a }"] {
            let flaw = UriTemplate::parse(template).unwrap().flaw();
            assert!(flaw.is_some(), "{template}");
        }
    }

    #[test]
    fn any_value_gives_a_valid_uri() {
        let cases = (r"s://h/([a-zé %]|\{[/;?&.]?[a-c](:[1-3]|\*)?\}){0,5}", ".*");
        let check = |(template, value): (String, String)| {
            let template = UriTemplate::parse(&template).unwrap();
            let uri = template.expand(|_| Some(value.clone()));
            prop_assert!(fluent_uri::Uri::parse(uri.as_str()).is_ok(), "{uri}");
            Ok(())
        };
        TestRunner::deterministic().run(&cases, check).unwrap();
    }
}
