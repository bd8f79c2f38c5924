//! What the judges of one run learn for each other.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

use crate::lock;
use crate::protocol::Revision;
use crate::schema::Validator;

/// What the judges of one run share, since a launch need not list or discover for itself.
#[derive(Clone, Default)]
pub(crate) struct Catalog(Arc<Mutex<Learnt>>);

#[derive(Default)]
struct Learnt {
    /// By tool, for the legacy era and for the modern one.
    schemas: [HashMap<String, Arc<OutputSchema>>; 2],
    modern_capabilities: Value,
    /// The revisions that the server chose over the one that it was asked for.
    counter_offers: HashSet<Revision>,
}

pub(super) struct OutputSchema {
    source: Value,
    compiled: OnceLock<Option<Validator>>,
}

impl OutputSchema {
    /// A schema that cannot be applied is the lint's to report.
    pub(super) fn first_error(&self, value: &Value) -> Option<String> {
        let validator = self
            .compiled
            .get_or_init(|| Validator::lenient(&self.source).ok());
        validator.as_ref()?.first_error(value)
    }
}

impl Catalog {
    pub(super) fn learn_counter_offer(&self, revision: Revision) {
        lock(&self.0).counter_offers.insert(revision);
    }

    pub(super) fn is_counter_offer(&self, revision: Revision) -> bool {
        lock(&self.0).counter_offers.contains(&revision)
    }

    pub(super) fn learn_tools(&self, revision: Revision, tools: &[Value]) {
        if revision < Revision::V2025_06_18 {
            return;
        }
        let schemas = &mut lock(&self.0).schemas[usize::from(revision.is_modern())];
        // Of two tools with one name, a server most likely calls the first.
        for tool in tools.iter().rev() {
            let (name, source) = (
                tool["name"].as_str().unwrap_or_default(),
                &tool["outputSchema"],
            );
            if !source.is_object() {
                schemas.remove(name);
            } else if schemas
                .get(name)
                .is_none_or(|known| known.source != *source)
            {
                let (source, compiled) = (source.clone(), OnceLock::new());
                schemas.insert(name.to_owned(), Arc::new(OutputSchema { source, compiled }));
            }
        }
    }

    pub(super) fn learn_capabilities(&self, capabilities: &Value) {
        lock(&self.0).modern_capabilities = capabilities.clone();
    }

    pub(super) fn with_capabilities<T>(&self, read: impl FnOnce(&Value) -> T) -> T {
        read(&lock(&self.0).modern_capabilities)
    }

    pub(super) fn output_schema(
        &self,
        revision: Revision,
        tool: &str,
    ) -> Option<Arc<OutputSchema>> {
        lock(&self.0).schemas[usize::from(revision.is_modern())]
            .get(tool)
            .cloned()
    }
}
