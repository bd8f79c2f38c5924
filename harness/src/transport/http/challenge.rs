//! The `WWW-Authenticate` header (RFC 9110, section 11.6.1).

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};

/// A word, or `name=value` with the value quoted or bare.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([^ \t,="]+)(?:[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|([^ \t,]*)))?"#)
        .expect("a valid pattern")
});

/// The parameters of a `Bearer` challenge, by their lower-case names.
#[derive(Debug, Default)]
pub(crate) struct Challenge(BTreeMap<String, String>);

impl Challenge {
    /// `None` if the headers name other schemes only.
    pub(crate) fn bearer(headers: &HeaderMap) -> Option<Self> {
        let mut bearer: Option<Self> = None;
        for header in headers.get_all(WWW_AUTHENTICATE) {
            let mut inside = false;
            for part in PART.captures_iter(&String::from_utf8_lossy(header.as_bytes())) {
                let name = part[1].to_ascii_lowercase();
                let value = part.get(2).or(part.get(3));
                if value.is_none() {
                    inside = name == "bearer";
                }
                if inside {
                    let parameter = value.map(|value| (name, unescape(value.as_str())));
                    bearer.get_or_insert_default().0.extend(parameter);
                }
            }
        }
        bearer
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}

fn unescape(quoted: &str) -> String {
    let mut chars = quoted.chars();
    std::iter::from_fn(|| match chars.next()? {
        '\\' => chars.next(),
        c => Some(c),
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bearer(values: &[&str]) -> Option<Challenge> {
        let pairs = values
            .iter()
            .map(|value| (WWW_AUTHENTICATE, value.parse().unwrap()));
        Challenge::bearer(&pairs.collect())
    }

    #[test]
    fn only_the_bearer_challenge_is_read() {
        let header = r#"Basic realm="Bearer x", bearer Scope = "a, \"b\"",error=e, DPoP algs="x""#;
        let challenge = bearer(&["Negotiate abc==", header]).unwrap();
        assert_eq!(challenge.get("scope"), Some(r#"a, "b""#));
        assert_eq!(challenge.get("error"), Some("e"));
        assert_eq!(challenge.0.len(), 2);
        assert!(bearer(&["Bearer"]).is_some());
        assert!(bearer(&[r#"Basic realm="Bearer""#]).is_none());
    }
}
