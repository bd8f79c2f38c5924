//! The secret values that the user passed to the server, so that we can spot and mask them.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

/// Shorter values would match ordinary text.
const MIN_LENGTH: usize = 6;
const SECRET_WORDS: [&str; 12] = [
    "SECRET",
    "TOKEN",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "APIKEY",
    "AUTHORIZATION",
    "COOKIE",
    "BEARER",
    "PRIVATE",
    "SIGNATURE",
];
/// Too short to look for inside another word.
const SECRET_PARTS: [&str; 9] = [
    "KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "DSN", "JWT", "WEBHOOK",
];
/// A last word like these says that the value only points at a secret.
const POINTER_PARTS: [&str; 5] = ["FILE", "PATH", "DIR", "MODE", "TYPE"];

/// Pairs of a name and one spelling of its value, the longest spelling first.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Arc<Vec<(String, String)>>);

impl Secrets {
    /// Picks the secrets from named values: by their names, and the passwords inside URLs.
    pub(crate) fn among<'a>(values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut secrets = Vec::new();
        let with_inner = |(name, value)| [(name, value)].into_iter().chain(pairs_within(value));
        for (name, value) in values.into_iter().flat_map(with_inner) {
            let url = url::Url::parse(value).ok();
            let password = url.as_ref().and_then(url::Url::password);
            let named = is_secret_name(name).then_some(value);
            let credential = named.and_then(|value| {
                value
                    .strip_prefix("Bearer ")
                    .or(value.strip_prefix("Basic "))
            });
            for secret in [credential.or(named), password].into_iter().flatten() {
                // A short number is a setting such as MAX_TOKENS.
                let is_setting =
                    secret.parse::<u32>().is_ok() && password.is_none() && !is_password_name(name);
                if secret.len() >= MIN_LENGTH && !is_setting {
                    secrets.extend(spellings(secret).map(|spelling| (name.to_owned(), spelling)));
                }
            }
        }
        Self::of(secrets)
    }

    /// These and one more, whatever its name.
    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        let whole = spellings(value)
            .filter(|_| value.len() >= MIN_LENGTH)
            .map(|spelling| (name.to_owned(), spelling));
        let parts = Self::among([(name, value)]);
        Self::of(
            self.0
                .iter()
                .chain(parts.0.iter())
                .cloned()
                .chain(whole)
                .collect(),
        )
    }

    fn of(mut secrets: Vec<(String, String)>) -> Self {
        secrets.sort_by(|a, b| (b.1.len(), &b.1).cmp(&(a.1.len(), &a.1)));
        secrets.dedup_by(|a, b| a.1 == b.1);
        Self(Arc::new(secrets))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of a secret whose value is in `text`, and could not be there by chance as `postgres` could.
    pub(crate) fn found_in(&self, text: &str) -> Option<&str> {
        let found = self
            .0
            .iter()
            .find(|(_, value)| is_distinctive(value) && text.contains(value));
        found.map(|(name, _)| name.as_str())
    }

    /// `text` with each secret replaced by `[secret NAME]`.
    pub(crate) fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for (name, value) in self.0.iter() {
            if text.contains(value) {
                text = text.replace(value, &format!("[secret {name}]")).into();
            }
            // Text that was clipped before it came here may begin or end inside the secret.
            let cuts = value
                .char_indices()
                .map(|(at, _)| at)
                .filter(|_| text.contains('…'));
            let pieces =
                cuts.flat_map(|at| [format!("{}…", &value[..at]), format!("…{}", &value[at..])]);
            let pieces: Vec<_> = pieces
                .filter(|piece| piece.len() >= MIN_LENGTH + '…'.len_utf8() && text.contains(piece))
                .collect();
            for piece in pieces {
                text = text.replace(&piece, &format!("[secret {name}]…")).into();
            }
        }
        text
    }

    /// String by string, so that the document stays JSON.
    pub(crate) fn mask_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.mask(text).into(),
            Value::Array(items) => items.iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(members) => {
                let masked = |(key, member): (&String, _)| {
                    (self.mask(key).into_owned(), self.mask_json(member))
                };
                members.iter().map(masked).collect()
            }
            other => other.clone(),
        }
    }
}

/// The named values inside a value: a header, a query, a connection string or JSON.
fn pairs_within(value: &str) -> impl Iterator<Item = (&str, &str)> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        let pair =
            r#"([A-Za-z][A-Za-z0-9_-]*)"? ?[:=] ?"?((?:Bearer |Basic )?[^/?;&," ][^?;&," ]*)"#;
        Regex::new(pair).expect("the pattern is fixed")
    });
    let may_hold_one = value.contains([':', '=']) && has_secret_word(&value.to_ascii_uppercase());
    let pairs = may_hold_one
        .then(|| PAIR.captures_iter(value))
        .into_iter()
        .flatten();
    pairs
        .map(|pair| pair.extract().1)
        .map(|[name, value]| (name, value))
}

fn is_password_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["PASS", "PWD", "SECRET"]
        .iter()
        .any(|word| name.contains(word))
}

fn is_distinctive(value: &str) -> bool {
    let mixed = value.contains(char::is_alphabetic) && value.contains(|c: char| !c.is_alphabetic());
    value.len() >= if mixed { 8 } else { 16 }
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphanumeric())
}

fn has_secret_word(upper_case: &str) -> bool {
    SECRET_WORDS.iter().any(|word| upper_case.contains(word))
        || parts(upper_case).any(|part| SECRET_PARTS.contains(&part))
}

pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let points_elsewhere = parts(&name)
        .last()
        .is_some_and(|last| POINTER_PARTS.contains(&last));
    has_secret_word(&name) && !points_elsewhere && name != "PWD"
}

/// As it is, and inside a JSON string, a URL or a shell's quotes.
fn spellings(secret: &str) -> impl Iterator<Item = String> {
    let quoted = Value::from(secret).to_string();
    let encoded = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    [
        secret.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        encoded,
        secret.replace('\'', r"'\''"),
    ]
    .into_iter()
}

#[cfg(test)]
mod tests {
    use super::Secrets;

    #[test]
    fn secrets_inside_a_value_are_found() {
        for (value, secret) in [
            ("Authorization: Bearer sk-abc123456", "sk-abc123456"),
            ("Server=db;Password=hunter22;Port=5", "hunter22"),
            (
                "https://h.invalid:8/mcp?api_key=a%2Fb/c123==&v=1",
                "a%2Fb/c123==",
            ),
            (r#"{"v":1,"X-Api-Key": "abc-123456"}"#, "abc-123456"),
            ("db_password=83920174", "83920174"),
        ] {
            let masked = Secrets::among([("argument", value)])
                .mask(value)
                .into_owned();
            assert!(
                masked.contains("[secret ") && !masked.contains(secret),
                "{masked}"
            );
        }
        assert!(Secrets::among([("argument", "https://auth.invalid/token")]).is_empty());
        let quoted = shell_words::quote("it's-secret");
        assert_eq!(
            Secrets::among([("key", "it's-secret")]).mask(&quoted),
            "'[secret key]'"
        );
    }

    #[test]
    fn secrets_are_masked_whole_escaped_and_clipped() {
        let secrets = Secrets::among([
            ("API_KEY", "abc\"def-123456"),
            ("DB", "pg://me:hunter22@db/x"),
            ("KEY_FILE", "/etc/key.pem"),
            ("MAX_TOKENS", "100000"),
        ]);
        assert_eq!(
            secrets.mask(r#"abc\"def-123456 hunter22 abc"def-1…"#),
            "[secret API_KEY] [secret DB] [secret API_KEY]…"
        );
        assert_eq!(
            secrets.mask("/etc/key.pem 100000 abc…"),
            "/etc/key.pem 100000 abc…"
        );
    }
}
