//! A step's `expect` and `capture`, and the rules for an answer that falls short of them.

use std::time::Duration;

use regex::Regex;
use serde_json::Value;

use super::matcher::{self, Matcher, Unmet};
use super::node::{Node, Parsed};
use super::selector::{Answer, Selector};
use super::variables::{self, Scope, Variables};
use crate::registry::{Rule, rule};
use crate::snapshot;
use crate::text::counted;

rule!(UNMET = "scenario/unmet-expectation", Error, [],
    what: "An answer is not what a scenario's step expects.",
    why: "The scenario states what the server's users rely on. The later steps of the scenario are not run.",
    fix: "fix the server or, if the new answer is right, the scenario");
rule!(pub(super) FAILED = "scenario/step-failed", Error, [],
    what: "A scenario's step got an error, or no answer.",
    why: "A step must succeed unless its `expect` has `error` or `code`, or is `any`.",
    fix: "fix the server or, if the error is right, add `expect: {error: true}` to the step");
rule!(pub(super) SLOW = "scenario/slow-answer", Error, [],
    what: "An answer took longer than its step's `within`.",
    why: "The limit is the scenario's own. It counts from the sending of the request.",
    fix: "make the server faster, or raise `within`");
rule!(UNCAPTURED = "scenario/nothing-to-capture", Error, [],
    what: "A step's `capture` does not match exactly one value of the answer.",
    why: "The later steps need the value, so they are not run.",
    fix: "compare the path with the answer; a capture must match exactly one value");

/// Why a step did not pass. Its texts are whole, so that secrets can be masked before any is cut.
pub(super) struct Failure {
    pub(super) rule: &'static Rule,
    pub(super) line: usize,
    pub(super) message: String,
    /// Pairs such as `expected` and its value, shown below the source line.
    pub(super) details: Vec<(&'static str, String)>,
    /// The expected and the actual text, where a diff reads better.
    pub(super) diff: Option<(String, String)>,
    pub(super) help: Option<String>,
    /// The server died or did not start, which the session may have reported already.
    pub(super) is_consequence: bool,
}

impl Failure {
    pub(super) fn new(rule: &'static Rule, line: usize, message: impl Into<String>) -> Box<Self> {
        let message = message.into();
        Box::new(Self {
            rule,
            line,
            message,
            details: Vec::new(),
            diff: None,
            help: None,
            is_consequence: false,
        })
    }

    pub(super) fn with(
        mut self: Box<Self>,
        label: &'static str,
        detail: impl Into<String>,
    ) -> Box<Self> {
        self.details.push((label, detail.into()));
        self
    }
}

pub(super) type Checked<T = ()> = Result<T, Box<Failure>>;

#[derive(Debug, Default)]
enum Verdict {
    #[default]
    Success,
    /// With the line that asks for it.
    Error(usize),
    Either,
}

#[derive(Debug, Default)]
pub(super) struct Expect {
    verdict: Verdict,
    checks: Vec<Check>,
    /// The time limit and its line.
    pub(super) within: Option<(Duration, usize)>,
}

#[derive(Debug)]
struct Check {
    line: usize,
    selector: Selector,
    matcher: Matcher,
}

impl Expect {
    pub(super) fn parse(node: &Node, scope: &Scope) -> Parsed<Self> {
        let mut expect = Self::default();
        if !node.is_map() {
            if node.text().ok() != Some("any") {
                return Err(node.mistake("expect takes keys, as in {text: hello}, or the word any"));
            }
            expect.verdict = Verdict::Either;
            return Ok(expect);
        }
        if node.get("code").is_some() {
            expect.verdict = Verdict::Either;
        }
        for entry in node.entries()? {
            let node = &entry.value;
            let mut spelling = entry.key.as_str();
            if spelling == "within" {
                expect.within = Some((duration(node)?, node.line));
                continue;
            }
            if spelling == "error" {
                expect.verdict = match node.as_flag() {
                    Some(false) => Verdict::Success,
                    _ => Verdict::Error(node.line),
                };
                if node.as_flag().is_some() {
                    continue;
                }
                spelling = "text";
            }
            let selector = Selector::parse(spelling, node, &["error", "within"])?;
            let matcher = Matcher::parse(node, scope, selector.is_text())?;
            expect.checks.push(Check {
                line: node.line,
                selector,
                matcher,
            });
        }
        Ok(expect)
    }

    /// `line` is the step's.
    pub(super) fn check(&self, answer: &Answer, line: usize, variables: &Variables) -> Checked {
        match self.verdict {
            Verdict::Success if answer.failed() => {
                let failure = Failure::new(&FAILED, line, "the step got an error");
                return Err(failure
                    .with("expected", "success")
                    .with("actual", summary(answer)));
            }
            Verdict::Error(line) if !answer.failed() => {
                let failure = Failure::new(&UNMET, line, "the step succeeded, but should fail");
                return Err(failure
                    .with("expected", "an error")
                    .with("actual", summary(answer)));
            }
            _ => {}
        }
        self.checks
            .iter()
            .try_for_each(|check| check.run(answer, variables))
    }
}

impl Check {
    fn run(&self, answer: &Answer, variables: &Variables) -> Checked {
        let Self {
            line,
            selector,
            matcher,
        } = self;
        let fail = |message: String| Failure::new(&UNMET, *line, message);
        let unmatched = |message| {
            let failure = fail(message).with("expected", matcher.describe_all(variables));
            failure.with("actual", summary(answer))
        };
        let actual = selector.select(answer).map_err(unmatched)?;
        // Without this, a misspelt path would satisfy every `not`.
        if actual.is_none() && !matcher.tests_existence() && !selector.is_code() {
            return Err(unmatched(format!("the answer has no {selector}")));
        }
        let Some(Unmet { wanted, exactly }) = matcher.first_unmet(actual.as_ref(), variables)
        else {
            return Ok(());
        };
        let Some(actual) = actual else {
            return Err(unmatched(format!("the answer has no {selector}")));
        };
        let mut failure = fail(format!("{selector} is not as expected"));
        if let Some(exactly) = exactly.filter(|_| wanted.len() > 100) {
            let lines = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| snapshot::json(value.clone()), str::to_owned)
            };
            failure.diff = Some((lines(&exactly), lines(&actual)));
            return Err(failure);
        }
        let shown = match matcher::length(&actual).filter(|_| wanted.starts_with("length")) {
            Some(length) => format!("length {length}: {actual}"),
            None => actual.to_string(),
        };
        Err(failure.with("expected", wanted).with("actual", shown))
    }
}

fn summary(answer: &Answer) -> String {
    let text = Value::from(answer.text());
    match answer {
        Answer::Error(error) => format!("protocol error {} {text}", error["code"]),
        Answer::Result(_) if answer.failed() => format!("tool error {text}"),
        Answer::Result(result) => snapshot::without_plumbing(result).to_string(),
    }
}

pub(super) fn duration(node: &Node) -> Parsed<Duration> {
    let text = node.text()?;
    let parsed = humantime::parse_duration(text).ok();
    parsed
        .filter(|duration| duration.as_secs() <= 24 * 3600)
        .ok_or_else(|| {
            node.mistake(format!(
                "{text:?} is not a time such as 500ms or 2s, up to 24h"
            ))
        })
}

/// One variable that a step sets.
#[derive(Debug)]
pub(super) struct Capture {
    pub(super) name: String,
    line: usize,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Part(Selector),
    /// The first group of the first match in the text, or the whole match.
    Pattern(Regex),
}

impl Capture {
    pub(super) fn parse(name: &str, node: &Node) -> Parsed<Self> {
        if !variables::is_name(name) || name == variables::TMP {
            return Err(node.mistake(format!(
                "{name:?} cannot name a variable: use letters, digits, _ and -, and not \"tmp\""
            )));
        }
        let source = match node.is_map() {
            true => Source::Pattern(pattern(node, "a capture")?),
            false => Source::Part(Selector::parse(node.text()?, node, &[])?),
        };
        Ok(Self {
            name: name.to_owned(),
            line: node.line,
            source,
        })
    }

    pub(super) fn take(&self, answer: &Answer) -> Checked<Value> {
        let fail = |why: String| {
            let message = format!("cannot capture {}: {why}", self.name);
            Failure::new(&UNCAPTURED, self.line, message).with("actual", summary(answer))
        };
        match &self.source {
            Source::Part(selector) => {
                match <[Value; 1]>::try_from(selector.matches(answer).map_err(fail)?) {
                    Ok([value]) => Ok(value),
                    Err(all) => Err(fail(format!(
                        "{selector} matches {}",
                        counted(all.len(), "value")
                    ))),
                }
            }
            Source::Pattern(regex) => {
                let text = answer.text();
                let found = regex
                    .captures(&text)
                    .and_then(|groups| groups.get(1).or(groups.get(0)));
                let found =
                    found.ok_or_else(|| fail(format!("the text does not match /{regex}/")))?;
                Ok(found.as_str().into())
            }
        }
    }
}

/// `{regex: PATTERN}`
pub(super) fn pattern(node: &Node, owner: &str) -> Parsed<Regex> {
    node.only_keys(owner, &["regex"])?;
    let pattern = node
        .get("regex")
        .ok_or_else(|| node.mistake("regex is missing"))?;
    matcher::regex(pattern.text()?, pattern)
}
