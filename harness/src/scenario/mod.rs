//! Scenarios: the user's own tests, as YAML or JSON files of steps and expectations.
//!
//! A file becomes a tree (`reader`), then a `document` of `step`s. `schedule` has each one `play`ed
//! in each era. `draft` goes the other way, and writes files.

mod answers;
mod connection;
mod document;
mod draft;
mod exchange;
mod expect;
mod matcher;
mod node;
mod params;
mod play;
mod reader;
mod schedule;
mod selector;
mod snapshots;
mod stage;
mod starter;
mod step;
mod suite;
#[cfg(test)]
mod tests;
mod variables;

pub(crate) use document::Sandboxing;
pub(crate) use draft::{Draft, DraftStep};
pub(crate) use schedule::run;
pub(crate) use starter::write_first;
pub(crate) use suite::{FOLDER, load, write_demo};

/// The JSON Schema of a scenario file, for editors.
const SCHEMA: &str = include_str!("../../scenario.schema.json");
