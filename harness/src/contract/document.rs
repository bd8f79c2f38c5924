//! The contract as it is stored: all that a server says about itself, as one JSON document.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use crate::protocol::{ListKind, Surface};
use crate::snapshot::{self, Redactor};

const FORMAT: u32 = 1;
const FIRST_MODERN: &str = crate::protocol::Revision::MODERN.as_str();

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Contract {
    format: u32,
    /// The server's name. Its version is left out, or every release would be a change.
    pub(super) server: String,
    /// The revision of each era. Text, so that a later release's revisions can be read.
    revisions: Vec<String>,
    /// The parts of the newest era: `capabilities`, `instructions`, and each list by item name.
    surface: Map<String, Value>,
    /// Those parts that differ in the legacy era.
    #[serde(skip_serializing_if = "Map::is_empty")]
    legacy: Map<String, Value>,
}

/// What a client of one era sees.
#[derive(Clone, Copy)]
pub(super) struct View<'c> {
    contract: &'c Contract,
    legacy: bool,
}

impl<'c> View<'c> {
    pub(super) fn part(self, name: &str) -> &'c Value {
        let own = self.contract.legacy.get(name).filter(|_| self.legacy);
        own.or(self.contract.surface.get(name))
            .unwrap_or(&Value::Null)
    }
}

fn is_modern(revision: &str) -> bool {
    revision >= FIRST_MODERN
}

impl Contract {
    pub(crate) fn of<'s>(
        server: &str,
        eras: impl IntoIterator<Item = &'s Surface>,
        redactor: &Redactor<'_>,
    ) -> Self {
        let mut eras: Vec<&Surface> = eras.into_iter().collect();
        eras.sort_by_key(|surface| surface.revision);
        let revisions = eras
            .iter()
            .map(|surface| surface.revision.to_string())
            .collect();
        let surface = eras
            .pop()
            .map(|newest| parts(newest, redactor))
            .unwrap_or_default();
        let mut legacy = eras
            .pop()
            .map(|older| parts(older, redactor))
            .unwrap_or_default();
        legacy.retain(|name, part| surface.get(name) != Some(part));
        Self {
            format: FORMAT,
            server: server.to_owned(),
            revisions,
            surface,
            legacy,
        }
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let contract: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        match contract.format {
            FORMAT => Ok(contract),
            0 => Err("it has no \"format\"".to_owned()),
            later => Err(format!(
                "it has format {later}, which needs a later mcp-check"
            )),
        }
    }

    pub(crate) fn text(&self) -> String {
        snapshot::json(json!(self))
    }

    /// Leaves only the revisions of `other`, and tells whether any is left.
    pub(super) fn narrow_to(&mut self, other: &Self) -> bool {
        self.revisions
            .retain(|revision| other.revisions.contains(revision));
        !self.revisions.is_empty()
    }

    pub(super) fn view(&self, modern: bool) -> View<'_> {
        View {
            contract: self,
            legacy: !modern,
        }
    }

    pub(super) fn revision_of_era(&self, modern: bool) -> Option<&str> {
        let mut revisions = self.revisions.iter().map(String::as_str);
        revisions.find(|revision| is_modern(revision) == modern)
    }
}

fn parts(surface: &Surface, redactor: &Redactor<'_>) -> Map<String, Value> {
    let redacted = |value: &Value| snapshot::redacted(value, redactor);
    let mut parts = Map::new();
    parts.insert("capabilities".into(), redacted(&surface.capabilities));
    parts.insert(
        "instructions".into(),
        redacted(&json!(surface.instructions)),
    );
    let fixed: HashSet<&str> = fixed_resources(surface).collect();
    for kind in ListKind::ALL {
        let mut items = Map::new();
        for item in surface.items(kind) {
            let is_data = |uri: &str| kind == ListKind::Resources && !fixed.contains(uri);
            if item[kind.key()].as_str().is_none_or(is_data) {
                continue;
            }
            let Value::Object(mut item) = redacted(item) else {
                continue;
            };
            let Some(Value::String(name)) = item.remove(kind.key()) else {
                continue;
            };
            if kind == ListKind::Resources {
                forget_state(&mut item);
            }
            // A client may take either of two items of one name, so both are kept.
            let name = match items.contains_key(&name) {
                true => format!("{name} ({})", items.len()),
                false => name,
            };
            items.insert(name, item.into());
        }
        parts.insert(kind.field().into(), items.into());
    }
    parts
}

/// The listed URIs that fit no template. The others are the server's data, and come and go.
pub(crate) fn fixed_resources(surface: &Surface) -> impl Iterator<Item = &str> {
    let templates: Vec<WildMatch> = surface.keys(ListKind::Templates).map(instances).collect();
    let uris = surface.keys(ListKind::Resources);
    uris.filter(move |uri| !templates.iter().any(|template| template.matches(uri)))
}

/// The URIs that a template stands for.
fn instances(template: &str) -> WildMatch {
    let literals = template
        .split('}')
        .map(|piece| piece.split('{').next().unwrap_or_default());
    WildMatch::new(&literals.collect::<Vec<_>>().join("*"))
}

fn forget_state(resource: &mut Map<String, Value>) {
    resource.remove("size");
    if let Some(Value::Object(annotations)) = resource.get_mut("annotations") {
        annotations.remove("lastModified");
    }
}
