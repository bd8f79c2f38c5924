//! The notes and their limits. Errors are sentences that tell a model what to do next.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::broadcast;

pub(crate) const MAX_TITLE: usize = 200;
pub(crate) const MAX_BODY: usize = 50_000;
pub(crate) const MAX_NOTES: usize = 1000;
const MAX_TITLES_SUGGESTED: usize = 20;
const MAX_UNREAD_CHANGES: usize = 1024;

#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) title: String,
    pub(crate) added_or_removed: bool,
}

pub(crate) struct Notebook {
    bodies: Mutex<BTreeMap<String, String>>,
    changes: broadcast::Sender<Change>,
}

impl Default for Notebook {
    fn default() -> Self {
        Self {
            bodies: Mutex::default(),
            changes: broadcast::Sender::new(MAX_UNREAD_CHANGES),
        }
    }
}

impl Notebook {
    pub(crate) fn save(&self, title: &str, body: String) -> Result<(), String> {
        check_length("title", title, 1, MAX_TITLE)?;
        check_length("body", &body, 0, MAX_BODY)?;
        let mut bodies = self.bodies();
        if bodies.len() == MAX_NOTES && !bodies.contains_key(title) {
            return Err(format!(
                "The notebook is full at {MAX_NOTES} notes. Delete or overwrite one."
            ));
        }
        let added = bodies.insert(title.to_owned(), body).is_none();
        self.announce(title, added);
        Ok(())
    }

    pub(crate) fn read(&self, title: &str) -> Result<String, String> {
        check_length("title", title, 1, MAX_TITLE)?;
        let bodies = self.bodies();
        let body = bodies.get(title).cloned();
        body.ok_or_else(|| no_such_note(title, &bodies))
    }

    pub(crate) fn delete(&self, title: &str) -> Result<(), String> {
        let mut bodies = self.bodies();
        if bodies.remove(title).is_none() {
            return Err(no_such_note(title, &bodies));
        }
        self.announce(title, true);
        Ok(())
    }

    /// Sorted.
    pub(crate) fn titles(&self) -> Vec<String> {
        self.bodies().keys().cloned().collect()
    }

    /// The changes from now on.
    pub(crate) fn watch(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    fn announce(&self, title: &str, added_or_removed: bool) {
        // This fails only when nobody is watching.
        let _ = self.changes.send(Change {
            title: title.to_owned(),
            added_or_removed,
        });
    }

    fn bodies(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.bodies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// rmcp publishes a schema's limits but does not enforce them. JSON Schema counts characters.
pub(crate) fn check_length(name: &str, text: &str, min: usize, max: usize) -> Result<(), String> {
    let length = text.chars().count();
    if (min..=max).contains(&length) {
        return Ok(());
    }
    Err(format!(
        "The {name} must have {min} to {max} characters, not {length}."
    ))
}

fn no_such_note(title: &str, bodies: &BTreeMap<String, String>) -> String {
    let titles: Vec<_> = bodies.keys().take(MAX_TITLES_SUGGESTED).cloned().collect();
    let known = match bodies.len() - titles.len() {
        _ if titles.is_empty() => "No notes yet.".to_owned(),
        0 => format!("Titles: {}.", titles.join(", ")),
        more => format!("Titles: {} and {more} more.", titles.join(", ")),
    };
    format!("No note is titled {title:?}. {known}")
}
