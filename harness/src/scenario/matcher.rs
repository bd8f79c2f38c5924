//! What a value is expected to be: `equals`, `contains`, `regex`, `subset` and the rest.

use regex::Regex;
use serde_json::Value;

use super::node::{Node, Parsed};
use super::variables::{Scope, Variables, as_text};

pub(super) const TESTS: [&str; 10] = [
    "equals", "contains", "regex", "subset", "one_of", "length", "min", "max", "exists", "not",
];

/// Tests that must all hold.
#[derive(Debug)]
pub(super) struct Matcher {
    tests: Vec<Test>,
    /// The value can only be text, so `5` means `"5"`.
    textual: bool,
}

#[derive(Debug)]
enum Test {
    Equals(Value),
    Contains(Value),
    Regex(String),
    Subset(Value),
    OneOf(Vec<Value>),
    Length(Matcher),
    Min(Value),
    Max(Value),
    Exists(bool),
    Not(Matcher),
}

/// A test that does not hold.
pub(super) struct Unmet {
    /// Completes "expected: ...".
    pub(super) wanted: String,
    /// The value that `equals` wanted, for a diff.
    pub(super) exactly: Option<Value>,
}

impl Matcher {
    pub(super) fn parse(node: &Node, scope: &Scope, textual: bool) -> Parsed<Self> {
        let operand = |node: &Node| match textual {
            true => scope.text(node).map(Value::from),
            false => scope.value(node),
        };
        let Ok(entries) = node.entries() else {
            return Ok(Self {
                tests: vec![Test::Equals(operand(node)?)],
                textual,
            });
        };
        if entries.is_empty() {
            return Err(node.mistake("no test is given; for an empty object write {equals: {}}"));
        }
        let mut tests = Vec::new();
        for entry in entries {
            let node = &entry.value;
            let bound = || match scope.value(node)? {
                Value::String(text) if text.contains("{{") => Ok(text.into()),
                number @ Value::Number(_) => Ok(number),
                _ => Err(node.mistake(format!("{} takes a number", entry.key))),
            };
            match entry.key.as_str() {
                "equals" => tests.push(Test::Equals(operand(node)?)),
                "contains" if textual => {
                    for part in node.one_or_many() {
                        tests.push(Test::Contains(operand(part)?));
                    }
                }
                "contains" => tests.push(Test::Contains(operand(node)?)),
                "regex" => {
                    let pattern = scope.text(node)?;
                    regex(&Variables::default().fill_pattern(&pattern), node)?;
                    tests.push(Test::Regex(pattern));
                }
                "subset" => tests.push(Test::Subset(operand(node)?)),
                "one_of" => {
                    let choices = node.list()?.iter().map(operand);
                    tests.push(Test::OneOf(choices.collect::<Parsed<_>>()?));
                }
                "length" => tests.push(Test::Length(Self::parse(node, scope, false)?)),
                "min" => tests.push(Test::Min(bound()?)),
                "max" => tests.push(Test::Max(bound()?)),
                "exists" => {
                    let flag = node.as_flag();
                    let flag = flag.ok_or_else(|| node.mistake("exists takes true or false"))?;
                    tests.push(Test::Exists(flag));
                }
                "not" => tests.push(Test::Not(Self::parse(node, scope, textual)?)),
                other => {
                    let what = "a test (an object is compared under equals or subset)";
                    return Err(node.unknown(other, what, &TESTS));
                }
            }
        }
        Ok(Self { tests, textual })
    }

    /// Whether it says anything about a value that is not there.
    pub(super) fn tests_existence(&self) -> bool {
        self.tests.iter().any(|test| match test {
            Test::Exists(_) => true,
            Test::Not(inner) => inner.tests_existence(),
            _ => false,
        })
    }

    pub(super) fn first_unmet(
        &self,
        actual: Option<&Value>,
        variables: &Variables,
    ) -> Option<Unmet> {
        let mut tests = self.tests.iter();
        let test = tests.find(|test| !self.holds(test, actual, variables))?;
        Some(Unmet {
            wanted: self.describe(test, variables),
            exactly: match test {
                Test::Equals(wanted) => Some(self.fill(wanted, variables)),
                _ => None,
            },
        })
    }

    fn fill(&self, operand: &Value, variables: &Variables) -> Value {
        match operand {
            Value::String(text) if self.textual => variables.fill_text(text).into(),
            _ => variables.fill(operand),
        }
    }

    fn holds(&self, test: &Test, actual: Option<&Value>, variables: &Variables) -> bool {
        let fill = |operand| self.fill(operand, variables);
        let numbers = |actual: &Value, bound| {
            let actual = match actual {
                Value::String(text) if self.textual => text.trim().parse().ok(),
                _ => actual.as_f64(),
            };
            actual.zip(variables.fill(bound).as_f64())
        };
        match (test, actual) {
            (Test::Exists(wanted), _) => *wanted == actual.is_some(),
            (Test::Not(inner), _) => inner.first_unmet(actual, variables).is_some(),
            (_, None) => false,
            (Test::Equals(wanted), Some(actual)) => equal(&fill(wanted), actual),
            (Test::Contains(part), Some(actual)) => contains(actual, &fill(part)),
            (Test::Regex(pattern), Some(actual)) => Regex::new(&variables.fill_pattern(pattern))
                .is_ok_and(|regex| regex.is_match(&as_text(actual))),
            (Test::Subset(part), Some(actual)) => is_subset(&fill(part), actual),
            (Test::OneOf(choices), Some(actual)) => {
                choices.iter().any(|choice| equal(&fill(choice), actual))
            }
            (Test::Length(inner), Some(actual)) => length(actual)
                .is_some_and(|length| inner.first_unmet(Some(&length.into()), variables).is_none()),
            (Test::Min(bound), Some(actual)) => numbers(actual, bound).is_some_and(|(a, b)| a >= b),
            (Test::Max(bound), Some(actual)) => numbers(actual, bound).is_some_and(|(a, b)| a <= b),
        }
    }

    pub(super) fn describe_all(&self, variables: &Variables) -> String {
        let tests = self.tests.iter().map(|test| self.describe(test, variables));
        tests.collect::<Vec<_>>().join(" and ")
    }

    fn describe(&self, test: &Test, variables: &Variables) -> String {
        let fill = |operand| self.fill(operand, variables);
        match test {
            Test::Equals(wanted) => fill(wanted).to_string(),
            Test::Contains(part) => format!("contains {}", fill(part)),
            Test::Regex(pattern) => format!("matches /{}/", variables.fill_text(pattern)),
            Test::Subset(part) => format!("includes {}", fill(part)),
            Test::OneOf(choices) => {
                format!("one of {}", choices.iter().map(fill).collect::<Value>())
            }
            Test::Length(inner) => format!("length {}", inner.describe_all(variables)),
            Test::Min(bound) => format!("at least {}", variables.fill(bound)),
            Test::Max(bound) => format!("at most {}", variables.fill(bound)),
            Test::Exists(true) => "a value".to_owned(),
            Test::Exists(false) => "no value".to_owned(),
            Test::Not(inner) => format!("not ({})", inner.describe_all(variables)),
        }
    }
}

pub(super) fn regex(pattern: &str, at: &Node) -> Parsed<Regex> {
    Regex::new(pattern).map_err(|error| {
        // The library's own message draws the pattern over several lines, and ends with the cause.
        let error = error.to_string();
        let cause = error.rsplit("error: ").next().unwrap_or_default();
        at.mistake(format!("the regular expression is not valid: {cause}"))
    })
}

pub(super) fn length(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.chars().count()),
        Value::Array(items) => Some(items.len()),
        Value::Object(members) => Some(members.len()),
        _ => None,
    }
}

/// As in JSON, `1` equals `1.0`.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            let in_b = |(key, a)| b.get(key).is_some_and(|b| equal(a, b));
            a.len() == b.len() && a.iter().all(in_b)
        }
        _ => a == b,
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    match whole {
        Value::String(text) => text.contains(&*as_text(part)),
        Value::Array(items) => items.iter().any(|item| is_subset(part, item)),
        Value::Object(members) if part.is_string() => members.contains_key(&*as_text(part)),
        Value::Object(_) => is_subset(part, whole),
        _ => false,
    }
}

/// `whole` may have further members, and further items in any order.
pub(super) fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| is_subset(part, whole))),
        (Value::Array(part), Value::Array(whole)) => part
            .iter()
            .all(|part| whole.iter().any(|whole| is_subset(part, whole))),
        _ => equal(part, whole),
    }
}
