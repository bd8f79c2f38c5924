//! The user's own severities: `--ignore` and the `rules` tables of the config.

use serde::Deserialize;

use crate::finding::{Finding, Severity};
use crate::registry;
use crate::text::did_you_mean;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    #[serde(alias = "ignore")]
    Off,
    Note,
    #[serde(alias = "warn")]
    Warning,
    Error,
}

/// The id of a rule or the name of an area, known to exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Selector(String);

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().trim_end_matches(['*', '/']).to_lowercase();
        let known = || {
            registry::rules()
                .iter()
                .flat_map(|rule| [rule.id, rule.area()])
        };
        if known().any(|known| known == name) {
            return Ok(Self(name));
        }
        let hint = did_you_mean(&name, known());
        Err(format!(
            "there is no rule or area {text:?}{hint} (`mcp-check explain` lists them)"
        ))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Levels {
    configured: Vec<(Option<String>, Selector, Level)>,
    ignored: Vec<Selector>,
}

impl Levels {
    pub(crate) fn set(&mut self, tool: Option<&str>, selector: Selector, level: Level) {
        self.configured
            .push((tool.map(|tool| format!("tool {tool}")), selector, level));
    }

    pub(crate) fn ignore(&mut self, selector: Selector) {
        self.ignored.push(selector);
    }

    pub(crate) fn switches_off(&self, rule: &str) -> bool {
        self.apply(Finding::new(rule, Severity::Note, "")).is_none()
    }

    /// The finding at the user's level. A tool's table beats the general one, and a rule beats its area.
    pub(crate) fn apply(&self, finding: Finding) -> Option<Finding> {
        let selects = |Selector(name): &Selector| *name == finding.rule || name == finding.area();
        if self.ignored.iter().any(selects) {
            return None;
        }
        let matching = self.configured.iter().filter(|(subject, selector, _)| {
            selects(selector)
                && subject
                    .as_ref()
                    .is_none_or(|subject| *subject == finding.subject)
        });
        let closest =
            matching.max_by_key(|(subject, Selector(name), _)| (subject.is_some(), name.len()));
        match closest.map(|(.., level)| level) {
            None => Some(finding),
            Some(Level::Off) => None,
            Some(Level::Note) => Some(finding.severity(Severity::Note)),
            Some(Level::Warning) => Some(finding.severity(Severity::Warning)),
            Some(Level::Error) => Some(finding.severity(Severity::Error)),
        }
    }
}
