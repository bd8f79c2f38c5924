//! Writing and reading our JSON documents. `docs/report.schema.json` describes the report.

use std::fmt::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files;
use crate::text::is_invisible;

/// Indented JSON that is safe to print. What could steer a terminal or a CI log is written as a
/// `\u` escape, which a parser reads back as the original.
pub(crate) fn render(document: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(document).expect("reports have only string keys");
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        let opens_log_command = c == '[' && (safe.ends_with("##") || safe.ends_with("##vso"));
        if opens_log_command || is_invisible(c) || (c.is_control() && c != '\n') {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(safe, "\\u{unit:04x}");
            }
        } else {
            safe.push(c);
        }
    }
    safe + "\n"
}

/// Reads a document whose `format` must be the given one. `kind` is such as `a baseline`.
pub(crate) fn read<T: DeserializeOwned>(path: &Path, kind: &str, format: u32) -> Result<T> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with a format number")]
    struct Versioned {
        format: u32,
    }

    let text = files::read_text(path)?;
    let misfit = format!("{} is not {kind}", path.display());
    // The version comes first, or a newer file would be called malformed.
    let found = serde_json::from_str::<Versioned>(&text)
        .context(&misfit)?
        .format;
    if found != format {
        return Err(Error::new(format!(
            "{} has format {found}, and this version of mcp-check reads format {format}",
            path.display()
        )));
    }
    serde_json::from_str(&text).context(misfit)
}
