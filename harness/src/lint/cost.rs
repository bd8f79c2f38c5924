//! Schemas that are legal, and that no client can afford to apply.

use std::sync::LazyLock;

use regex::Regex;

use super::walk::Node;
use super::{Schema, quoted};
use crate::finding::Severity;
use crate::registry::rule;
use crate::schema::{self, Unusable};

rule!(TOO_COSTLY = "schema/too-costly", Warning, [],
    what: "A schema has a pattern that takes exponential time, demands a value of over a million characters or items, or has references that loop or multiply.",
    why: "A client that validates with it can hang, and no model can write such a value. References past mcp-check's own limits are a note: the schema is then not applied.",
    fix: "take the inner repetition out of the pattern, lower the minimum, or flatten the references");

const ABSURD_MINIMUM: f64 = 1e6;

pub(super) fn check(schema: &Schema) {
    if let Err(Unusable::Beyond(why)) = schema::affordable(schema.root)
        && let Some(finding) = schema.tool.at(&TOO_COSTLY, &schema.pointer(""), &why)
    {
        schema.tool.report(finding.severity(Severity::Note));
    }
    schema.walk(|node| {
        if let Some((keyword, problem)) = excess(node) {
            let pointer = format!("{}/{keyword}", node.pointer);
            schema.tool.flag(&TOO_COSTLY, &pointer, &problem);
        }
    });
}

fn excess(node: &Node) -> Option<(&'static str, String)> {
    let pattern = &node.schema["pattern"];
    if pattern.as_str().is_some_and(repeats_a_repetition) {
        let problem = format!("{} backtracks exponentially", quoted(pattern));
        return Some(("pattern", problem));
    }
    let is_absurd = |keyword: &&str| node.schema[keyword].as_f64() > Some(ABSURD_MINIMUM);
    let keyword = ["minLength", "minItems", "minProperties"]
        .into_iter()
        .find(is_absurd)?;
    Some((
        keyword,
        format!("no model can write {} of them", node.schema[keyword]),
    ))
}

/// Only the certain case, as in `(a+)+` and `(\w+\s?)*`: a repeated group that one repetition can fill.
fn repeats_a_repetition(pattern: &str) -> bool {
    static NESTED: LazyLock<Regex> = LazyLock::new(|| {
        let atom = r"(?:\\.|\[[^\]]*\]|[^()\[\\|])";
        let nested =
            format!(r"^{atom}*?(?:[()|]{atom}*?)*?\((?:\?:)?{atom}[+*](?:{atom}[?*])*\)[+*]");
        Regex::new(&nested).expect("the pattern is fixed")
    });
    (pattern.contains(")+") || pattern.contains(")*")) && NESTED.is_match(pattern)
}

#[cfg(test)]
mod tests {
    use super::repeats_a_repetition;

    #[test]
    fn only_certain_blow_ups_are_named() {
        for costly in ["^(a+)+$", r"^x(y|z)(?:\w+\s?)*$", "([a-z]*)*b"] {
            assert!(repeats_a_repetition(costly), "{costly}");
        }
        for cheap in [
            r"^([a-z]+\.)+[a-z]+$",
            "(-[a-z]+)*",
            r"\(a+\)+",
            "[(a+)+]",
            "(a+)?",
        ] {
            assert!(!repeats_a_repetition(cheap), "{cheap}");
        }
    }
}
