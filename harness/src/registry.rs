//! Rule definitions. Each stands beside the code that detects it, and registers itself here.

use std::sync::LazyLock;

use crate::finding::{Finding, Severity};

/// All that is said about a rule, in `explain`, the manual and SARIF.
#[derive(Debug)]
pub(crate) struct Rule {
    /// `area/name-of-the-fault`
    pub(crate) id: &'static str,
    /// The worst that a finding of this rule gets.
    pub(crate) severity: Severity,
    /// The rows of `requirements.tsv` that it judges. They give its revisions and its link.
    pub(crate) judges: &'static [&'static str],
    /// The fault, in one line.
    pub(crate) what: &'static str,
    /// Whom it hurts, and how it is detected if that is not plain.
    pub(crate) why: &'static str,
    /// The help of a finding that has none of its own.
    pub(crate) fix: &'static str,
}

inventory::collect!(&'static Rule);

/// Defines and registers a rule:
///
/// ```text
/// rule!(BAD_VERSION = "jsonrpc/bad-version", Error, ["jsonrpc/version-field"],
///     what: "A message lacks \"jsonrpc\": \"2.0\".",
///     why: "The official clients drop such a message, so the request times out.",
///     fix: "put \"jsonrpc\": \"2.0\" in every message");
/// ```
macro_rules! rule {
    ($visibility:vis $name:ident = $id:literal, $severity:ident, [$($row:literal),* $(,)?],
     what: $what:expr, why: $why:expr, fix: $fix:expr $(,)?) => {
        $visibility static $name: $crate::registry::Rule = $crate::registry::Rule {
            id: $id,
            severity: $crate::finding::Severity::$severity,
            judges: &[$($row),*],
            what: $what,
            why: $why,
            fix: $fix,
        };
        inventory::submit!(&$name);
    };
}
pub(crate) use rule;

impl Rule {
    pub(crate) fn finding(&self, message: impl AsRef<str>) -> Finding {
        Finding::new(self.id, self.severity, message.as_ref())
    }

    pub(crate) fn area(&self) -> &'static str {
        self.id.split('/').next().unwrap_or_default()
    }
}

impl Finding {
    /// Falls back on the rule's general fix.
    pub(crate) fn with_help(mut self) -> Self {
        self.help = self
            .help
            .or_else(|| find(&self.rule).map(|rule| rule.fix.to_owned()));
        self
    }
}

/// Every rule, sorted by id.
pub(crate) fn rules() -> &'static [&'static Rule] {
    static SORTED: LazyLock<Vec<&'static Rule>> = LazyLock::new(|| {
        let mut rules: Vec<_> = inventory::iter::<&'static Rule>().copied().collect();
        rules.sort_by_key(|rule| rule.id);
        rules
    });
    &SORTED
}

pub(crate) fn find(id: &str) -> Option<&'static Rule> {
    let position = rules().binary_search_by_key(&id, |rule| rule.id).ok()?;
    Some(rules()[position])
}
