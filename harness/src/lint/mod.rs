//! Checks of what a server lists, which need no request of their own.

mod cost;
mod headers;
mod names;
mod pattern;
mod portability;
mod prose;
mod schemas;
mod walk;

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use crate::finding::{Finding, Findings, Severity};
use crate::protocol::{ListKind, Revision, Surface};
use crate::registry::Rule;
use crate::text::clip;

pub(crate) use prose::tokens;

/// Places in one definition that one rule names. A generated schema can repeat a fault endlessly.
const MAX_PLACES: usize = 25;

pub(crate) fn surface(surface: &Surface, findings: &Findings) {
    let server = Definition::new("server".to_owned(), &surface.info, surface, findings);
    names::check_lists(surface, &server);
    prose::check_server(surface, &server);
    schemas::check_dialects(surface, &server);
    for kind in ListKind::ALL {
        for item in surface.items(kind) {
            // An item without a name breaks the shape of its list, which the judge reports.
            let Some(name) = item[kind.key()].as_str() else {
                continue;
            };
            let subject = format!("{} {}", kind.noun(), clip(name, 130));
            let definition = Definition::new(subject, item, surface, findings);
            prose::check_characters(&definition);
            match kind {
                ListKind::Tools => check_tool(name, surface, &definition),
                ListKind::Prompts => names::check_prompt_arguments(&definition),
                ListKind::Resources | ListKind::Templates => {}
            }
        }
    }
}

fn check_tool(name: &str, surface: &Surface, tool: &Definition) {
    names::check_tool(name, surface, tool);
    prose::check_tool(tool);
    for side in [Side::Input, Side::Output] {
        let root = &tool.value[side.member()];
        let schema = Schema { tool, side, root };
        // What clients make of a schema matters only once it is one.
        if root.is_object() && schemas::check(&schema) {
            portability::check(&schema);
            headers::check(&schema);
        }
    }
}

/// One listed item, or the server itself, and the way to report on it.
struct Definition<'a> {
    subject: String,
    value: &'a Value,
    revision: Revision,
    findings: &'a Findings,
    places: RefCell<HashMap<&'static str, usize>>,
}

impl<'a> Definition<'a> {
    fn new(subject: String, value: &'a Value, surface: &Surface, findings: &'a Findings) -> Self {
        Self {
            subject,
            value,
            revision: surface.revision,
            findings,
            places: RefCell::default(),
        }
    }

    /// Reports a finding about some other subject.
    fn add(&self, finding: Finding) {
        self.findings.add(finding.revision(self.revision));
    }

    fn report(&self, finding: Finding) {
        self.add(finding.subject(&self.subject));
    }

    /// The finding for a place in the definition, unless the rule has named enough of them.
    fn at(&self, rule: &Rule, pointer: &str, problem: &str) -> Option<Finding> {
        let limit = match rule.severity {
            Severity::Note => 1,
            _ => MAX_PLACES,
        };
        let mut places = self.places.borrow_mut();
        let named = places.entry(rule.id).or_default();
        *named += 1;
        (*named <= limit).then(|| {
            let pointer = clip(pointer, 200);
            rule.finding(format!("{pointer}: {problem}")).cause(pointer)
        })
    }

    fn flag(&self, rule: &Rule, pointer: &str, problem: &str) {
        if let Some(finding) = self.at(rule, pointer, problem) {
            self.report(finding);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    Output,
}

impl Side {
    fn member(self) -> &'static str {
        match self {
            Self::Input => "inputSchema",
            Self::Output => "outputSchema",
        }
    }
}

/// One of a tool's two schemas.
struct Schema<'a> {
    tool: &'a Definition<'a>,
    side: Side,
    root: &'a Value,
}

impl<'a> Schema<'a> {
    /// The pointer, from the tool, to a place given from the schema's root.
    fn pointer(&self, rest: &str) -> String {
        format!("/{}{rest}", self.side.member())
    }

    fn walk(&self, mut visit: impl FnMut(&walk::Node<'a, '_>)) {
        walk::subschemas(self.root, self.pointer(""), &mut visit);
    }
}

/// A value from the server, short enough to quote.
fn quoted(value: &Value) -> String {
    clip(&value.to_string(), 80).into_owned()
}
