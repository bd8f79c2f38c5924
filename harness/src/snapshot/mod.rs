//! Snapshots: answers as stable, reviewable text, stored in insta's format.

mod clock;
mod file;
mod redact;
mod render;
mod store;
#[cfg(test)]
mod tests;
pub(crate) mod yaml;

use std::time::Duration;

use sha2::{Digest, Sha256};

pub(crate) use clock::mentions_now;
pub(crate) use file::{Snapshot, create, pending_path};
pub(crate) use redact::Redactor;
pub(crate) use render::{redacted, render, without_plumbing};
pub(crate) use store::{Proposal, Store, awaiting_review};
pub(crate) use yaml::json;

pub(crate) const REDACTED: &str = "[redacted]";
/// Three slugs and their trimmings must fit the 255 bytes of a file name.
const MAX_SLUG_BYTES: usize = 60;

/// Any text as part of a file name: lower-case letters and digits, joined by single `-` or `_`.
pub(crate) fn slug(text: &str) -> String {
    let (mut slug, mut joint) = (String::new(), None);
    for c in text.chars().flat_map(char::to_lowercase) {
        if !c.is_alphanumeric() {
            joint = Some(if c == '_' && joint.is_none() {
                '_'
            } else {
                '-'
            });
            continue;
        }
        if slug.len() >= MAX_SLUG_BYTES {
            return format!("{slug}-{}", digest(text.as_bytes(), 4));
        }
        slug.extend(joint.take().filter(|_| !slug.is_empty()));
        slug.push(c);
    }
    if slug.is_empty() {
        digest(text.as_bytes(), 4)
    } else {
        slug
    }
}

/// The first `length` bytes of the SHA-256, in hexadecimal.
pub(crate) fn digest(bytes: &[u8], length: usize) -> String {
    let hash = Sha256::digest(bytes);
    hash.iter()
        .take(length)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The changed lines with three around them, each led by `-`, `+` or a space.
pub(crate) fn diff(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    let diff = similar::TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_slices(&old, &new);
    let hunk = |operations: &Vec<similar::DiffOp>| {
        let changes = operations
            .iter()
            .flat_map(|operation| diff.iter_changes(operation));
        changes
            .map(|change| format!("{} {}\n", change.tag(), change.value()))
            .collect::<String>()
    };
    let hunks: Vec<String> = diff.grouped_ops(3).iter().map(hunk).collect();
    hunks.join("  …\n").trim_end_matches('\n').to_owned()
}
