//! The help page and each note, as resources.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::ErrorData;
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};
use serde_json::json;

use crate::notebook::{MAX_BODY, MAX_NOTES, MAX_TITLE, Notebook};

pub(crate) const NOTE_TEMPLATE: &str = "notes://notes/{title}";
const NOTE_PREFIX: &str = "notes://notes/";
const HELP_URI: &str = "notes://help";
const PLAIN_TEXT: &str = "text/plain";
const NOTES_PER_PAGE: usize = 20;

/// What a client escapes when it expands the template (RFC 6570), so that both arrive at one URI.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub(crate) fn note_uri(title: &str) -> String {
    format!("{NOTE_PREFIX}{}", utf8_percent_encode(title, ESCAPED))
}

pub(crate) fn title_in(uri: &str) -> Option<String> {
    let title = percent_decode_str(uri.strip_prefix(NOTE_PREFIX)?).decode_utf8();
    let title = title.ok()?.into_owned();
    (1..=MAX_TITLE)
        .contains(&title.chars().count())
        .then_some(title)
}

/// Whether there is, or may later be, a resource at `uri`.
pub(crate) fn is_ours(uri: &str) -> bool {
    uri == HELP_URI || title_in(uri).is_some()
}

pub(crate) fn not_found(uri: &str) -> ErrorData {
    // rmcp turns this into the code that the client's revision expects.
    ErrorData::resource_not_found("no such resource", Some(json!({"uri": uri})))
}

/// A cursor is the URI of the last note listed, so it keeps its place when notes come and go.
pub(crate) fn list(
    notebook: &Notebook,
    cursor: Option<&str>,
) -> Result<ListResourcesResult, ErrorData> {
    let mut page = ListResourcesResult::default();
    let mut titles = notebook.titles();
    if let Some(cursor) = cursor {
        let last = title_in(cursor);
        let last = last.ok_or_else(|| ErrorData::invalid_params("invalid cursor", None))?;
        titles.retain(|title| *title > last);
    } else {
        let help = Resource::new(HELP_URI, "help").with_description("How to use this server");
        page.resources.push(help.with_mime_type(PLAIN_TEXT));
    }
    if titles.len() > NOTES_PER_PAGE {
        titles.truncate(NOTES_PER_PAGE);
        page.next_cursor = titles.last().map(|title| note_uri(title));
    }
    page.resources.extend(titles.into_iter().map(|title| {
        Resource::new(note_uri(&title), title)
            .with_description("A saved note")
            .with_mime_type(PLAIN_TEXT)
    }));
    Ok(page)
}

pub(crate) fn template() -> ResourceTemplate {
    ResourceTemplate::new(NOTE_TEMPLATE, "note")
        .with_description("The text of the note with this title")
        .with_mime_type(PLAIN_TEXT)
}

pub(crate) fn read(notebook: &Notebook, uri: &str) -> Result<ResourceContents, ErrorData> {
    let text = match uri {
        HELP_URI => Some(help()),
        _ => title_in(uri).and_then(|title| notebook.read(&title).ok()),
    };
    let text = text.ok_or_else(|| not_found(uri))?;
    Ok(ResourceContents::text(text, uri).with_mime_type(PLAIN_TEXT))
}

fn help() -> String {
    format!(
        "Notes are kept in memory until the server stops.\n\
         Write one with save_note, find it with list_notes or search_notes, \
         and read it with read_note or at {NOTE_TEMPLATE}.\n\
         Limits: {MAX_NOTES} notes, {MAX_TITLE} characters in a title, {MAX_BODY} in a body."
    )
}
