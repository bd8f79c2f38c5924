//! `.env` files. Values are taken as written: `$` expands nothing.

use std::collections::BTreeMap;
use std::path::Path;

use regex::Regex;

use crate::error::{Error, Result};
use crate::files;

pub(crate) fn read(path: &Path) -> Result<BTreeMap<String, String>> {
    // The line is not quoted, since it may hold a secret.
    parse(&files::read_text(path)?).map_err(|line| {
        Error::new(format!(
            "{}:{line}: expected NAME=VALUE, with any quote closed",
            path.display()
        ))
    })
}

/// The error is the number of the first line that makes no sense.
fn parse(text: &str) -> Result<BTreeMap<String, String>, usize> {
    let entry = Regex::new(
        r#"(?x) \A [\ \t]* (?: (?:export[\ \t]+)? ([A-Za-z_][A-Za-z0-9_.]*) [\ \t]*=[\ \t]*
            (?: "((?:[^"\\]|\\(?s:.))*)" [\ \t]* (?:\#.*)? | '([^']*)' [\ \t]* (?:\#.*)? | ([^"'\s].*?)?? (?:[\ \t]+\#.*)? [\ \t]* )
            | (?:\#.*)? ) (?:\n|\z)"#,
    )
    .expect("the pattern is fixed");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest) = (BTreeMap::new(), text.as_str());
    while !rest.is_empty() {
        let found = entry
            .captures(rest)
            .ok_or_else(|| text[..text.len() - rest.len()].matches('\n').count() + 1)?;
        if let Some(name) = found.get(1) {
            let escaped = found
                .get(2)
                .map(|value| value.as_str().replace("\\n", "\n").replace("\\\"", "\""));
            let plain = || {
                found
                    .get(3)
                    .or(found.get(4))
                    .map_or("", |value| value.as_str())
                    .to_owned()
            };
            variables.insert(name.as_str().to_owned(), escaped.unwrap_or_else(plain));
        }
        rest = &rest[found[0].len()..];
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn values_are_read_as_people_write_them() {
        let text = "# note\r\n\r\n# more\rexport A = two words # why\nB='$x#y'\nC=\"l1\\nl2\nl3\"\nD=\nE=a#b=c ";
        let values: Vec<_> = parse(text).unwrap().into_values().collect();
        assert_eq!(values, ["two words", "$x#y", "l1\nl2\nl3", "", "a#b=c"]);
        assert_eq!(parse("A=1\nB=\"open\n"), Err(2));
    }
}
