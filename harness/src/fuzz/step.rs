//! One call, kept so that it can be sent again.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::callee::{Callee, Method};
use super::edges::Family;
use super::memory::{Learnt, substitute};

#[derive(Clone)]
pub(super) struct Step {
    pub(super) callee: Rc<Callee>,
    /// Null for a call with no `arguments` member.
    pub(super) arguments: Value,
    pub(super) manner: Manner,
    /// The slot in which it differs from arguments that work, and how.
    pub(super) variation: Option<(String, Family)>,
    /// The ids in its first answer. A replay gets others, which take their place in later steps.
    pub(super) yielded: OnceCell<Vec<Learnt>>,
    pub(super) worked: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Usual,
    /// Cancelled right after it is sent.
    Cancelled,
    /// A template's variables go into the URI with their slashes as they are.
    Unescaped,
}

impl Step {
    pub(super) fn new(callee: &Rc<Callee>, arguments: Value) -> Self {
        Self {
            callee: Rc::clone(callee),
            arguments,
            manner: Manner::Usual,
            variation: None,
            yielded: OnceCell::new(),
            worked: Cell::new(false),
        }
    }

    pub(super) fn varying(mut self, pointer: &str, family: Family) -> Self {
        self.variation = Some((pointer.to_owned(), family));
        self
    }

    pub(super) fn sent(mut self, manner: Manner) -> Self {
        self.manner = manner;
        self
    }

    pub(super) fn with(&self, arguments: Value) -> Self {
        Self {
            arguments,
            ..self.clone()
        }
    }

    pub(super) fn family(&self) -> Option<Family> {
        self.variation.as_ref().map(|(_, family)| *family)
    }

    pub(super) fn is_valid(&self) -> bool {
        self.callee.accepts(&self.arguments)
    }

    /// The method and the params, with each old id replaced by its new one.
    pub(super) fn request(&self, renamed: &[(Value, Value)]) -> (&'static str, Value) {
        let mut arguments = self.arguments.clone();
        if !renamed.is_empty() {
            substitute(&mut arguments, renamed);
        }
        let method = match &self.callee.method {
            Method::Tool => "tools/call",
            Method::Prompt => "prompts/get",
            Method::Template(template) => {
                let mut uri = template.expand(|name| arguments[name].as_str().map(str::to_owned));
                if self.manner == Manner::Unescaped {
                    uri = uri.replace("%2F", "/");
                }
                return ("resources/read", json!({"uri": uri}));
            }
        };
        let mut params = Map::new();
        params.insert("name".into(), self.callee.name.as_str().into());
        if !arguments.is_null() {
            params.insert("arguments".into(), arguments);
        }
        (method, params.into())
    }

    /// The request as a finding quotes it.
    pub(super) fn message(&self) -> Arc<Value> {
        let (method, params) = self.request(&[]);
        Arc::new(json!({"method": method, "params": params}))
    }
}
