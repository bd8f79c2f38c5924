//! Scenarios: the user's own tests, as YAML or JSON files of steps and expectations.

mod answers;
mod document;
mod draft;
mod expect;
mod matcher;
mod node;
mod selector;
mod step;
mod variables;

pub(crate) use document::Sandboxing;
pub(crate) use draft::{Draft, DraftStep};
