//! The four lists a server offers, and the surface that they add up to.

use serde_json::Value;

use super::Revision;

/// One of the paginated lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ListKind {
    /// `tools/list`
    Tools,
    /// `resources/list`
    Resources,
    /// `resources/templates/list`
    Templates,
    /// `prompts/list`
    Prompts,
}

impl ListKind {
    pub(crate) const ALL: [Self; 4] =
        [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];

    pub(crate) fn of_method(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.method() == method)
    }

    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
            Self::Prompts => "prompts/list",
        }
    }

    /// The member of the result that holds the items.
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
            Self::Prompts => "prompts",
        }
    }

    /// The server capability that announces the list.
    pub(crate) fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Resources | Self::Templates => "resources",
            Self::Prompts => "prompts",
        }
    }

    /// The member that identifies an item.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    /// What a report calls one item.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Tools => "tool",
            Self::Resources => "resource",
            Self::Templates => "template",
            Self::Prompts => "prompt",
        }
    }
}

/// All that a server says about itself under one revision. Items are as sent, so any may be malformed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Surface {
    /// The revision that was agreed.
    pub revision: Revision,
    /// The server's name and version, or null.
    pub info: Value,
    /// The capabilities it declared.
    pub capabilities: Value,
    /// Its instructions for the model.
    pub instructions: Option<String>,
    /// Every page of `tools/list`.
    pub tools: Vec<Value>,
    /// Every page of `resources/list`.
    pub resources: Vec<Value>,
    /// Every page of `resources/templates/list`.
    pub templates: Vec<Value>,
    /// Every page of `prompts/list`.
    pub prompts: Vec<Value>,
}

impl Surface {
    pub(crate) fn items(&self, kind: ListKind) -> &[Value] {
        match kind {
            ListKind::Tools => &self.tools,
            ListKind::Resources => &self.resources,
            ListKind::Templates => &self.templates,
            ListKind::Prompts => &self.prompts,
        }
    }

    /// The name or URI of each item that has one.
    pub(crate) fn keys(&self, kind: ListKind) -> impl Iterator<Item = &str> {
        self.items(kind)
            .iter()
            .filter_map(move |item| item[kind.key()].as_str())
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Value> {
        self.tools.iter().find(|tool| tool["name"] == name)
    }

    pub(crate) fn declares(&self, capability: &str) -> bool {
        !self.capabilities[capability].is_null()
    }
}
