//! What is taken out of every snapshot: secrets, and what differs from run to run.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::REDACTED;
use super::clock::Clock;
use crate::secrets::Secrets;

static UUID: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}").expect("a valid pattern")
});

/// A file or folder directly in the system's temporary folder, after the character before it.
static TEMPORARY: LazyLock<Regex> = LazyLock::new(|| {
    let ours = std::env::temp_dir().display().to_string();
    let ours = regex::escape(ours.trim_end_matches('/'));
    let pattern = format!(r"(?-u)(^|[\s/=:,(\[`'\x22])((?u:{ours}|/tmp)/[\w.-]*\w)");
    Regex::new(&pattern).expect("a valid pattern")
});

/// The numbers given to the UUIDs of one snapshot, so that equal ones still look equal.
pub(super) type Uuids = HashMap<String, usize>;

pub(crate) struct Redactor<'g> {
    secrets: Secrets,
    /// Pairs of a path and its label, the longest path first.
    folders: Vec<(String, &'static str)>,
    /// A UUID or time that is spelled out here is data, and stays.
    given: &'g str,
    clock: Clock,
}

impl<'g> Redactor<'g> {
    /// For answers from now on. `given` is what the user wrote.
    pub(crate) fn new(secrets: &Secrets, given: &'g str) -> Self {
        let mut redactor = Self {
            secrets: secrets.clone(),
            folders: Vec::new(),
            given,
            clock: Clock::start(),
        };
        if let Ok(folder) = std::env::current_dir() {
            redactor.hide_folder(&folder, "[cwd]");
        }
        redactor
    }

    pub(crate) fn hide_folder(&mut self, folder: &Path, label: &'static str) {
        let spellings = [Some(folder.to_owned()), folder.canonicalize().ok()];
        for folder in spellings
            .iter()
            .flatten()
            .filter(|folder| folder.parent().is_some())
        {
            self.folders.push((folder.display().to_string(), label));
            if let Ok(url) = url::Url::from_file_path(folder) {
                self.folders.push((url.path().to_owned(), label));
            }
        }
        self.folders
            .sort_by(|a, b| (b.0.len(), &b.0).cmp(&(a.0.len(), &a.0)));
        self.folders.dedup_by(|a, b| a.0 == b.0);
    }

    pub(super) fn text(&self, text: &str, patterns: &[&Regex], uuids: &mut Uuids) -> String {
        let mut text = blank(&self.secrets.mask(text), patterns);
        if !text.contains(|c: char| c.is_ascii_digit() || "/\\-".contains(c)) {
            return text;
        }
        for (folder, label) in &self.folders {
            text = replace_folder(&text, folder, label);
        }
        let text = TEMPORARY.replace_all(&text, |found: &Captures<'_>| {
            match self.given.contains(&found[2]) {
                true => found[0].to_owned(),
                false => format!("{}[temporary]", &found[1]),
            }
        });
        let text = UUID.replace_all(&text, |found: &Captures<'_>| {
            if self.given.contains(&found[0]) {
                return found[0].to_owned();
            }
            let next = uuids.len() + 1;
            format!(
                "[uuid {}]",
                uuids.entry(found[0].to_lowercase()).or_insert(next)
            )
        });
        self.clock.redact(&text, self.given)
    }
}

/// Blanks each match or, where a pattern has a group, the first group.
pub(super) fn blank(text: &str, patterns: &[&Regex]) -> String {
    patterns.iter().fold(text.to_owned(), |text, pattern| {
        let blanked = pattern.replace_all(&text, |found: &Captures<'_>| {
            let whole = found.get_match();
            match found.get(1).unwrap_or(whole) {
                part if part.is_empty() => whole.as_str().to_owned(),
                part => [
                    &text[whole.start()..part.start()],
                    REDACTED,
                    &text[part.end()..whole.end()],
                ]
                .concat(),
            }
        });
        blanked.into_owned()
    })
}

/// Only whole paths: `/app` is not in `/application` or `/srv/app`.
fn replace_folder(text: &str, folder: &str, label: &str) -> String {
    let in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for (start, _) in text.match_indices(folder) {
        let end = start + folder.len();
        if !text[..start].ends_with(in_name) && !text[end..].starts_with(in_name) {
            out.extend([&text[copied..start], label]);
            copied = end;
        }
    }
    out + &text[copied..]
}
