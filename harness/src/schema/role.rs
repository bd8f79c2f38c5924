//! Guesses what an argument stands for, from its format, name and description.

use serde_json::Value;

/// What a value means to the server, as far as we can tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    #[default]
    Other,
    Url,
    Host,
    Email,
    File,
    Folder,
    Date,
    DateTime,
    Time,
    Zone,
    Duration,
    Uuid,
    Id,
    Sql,
    Json,
    Regex,
    Base64,
    Command,
    Expression,
    Colour,
    Language,
    Version,
    Phone,
    Revision,
}

/// Each role, a plain value for it, and the formats and last words of names that suggest it.
#[rustfmt::skip]
const ROLES: [(Role, &str, &str); 23] = [
    (Role::Url, "https://example.invalid/", "url uri iri uri-reference iri-reference link href endpoint webhook website proxy"),
    (Role::Host, "example.invalid", "host hostname idn-hostname domain ip ipv4 ipv6"),
    (Role::Email, "user@example.invalid", "email idn-email mail recipient cc bcc"),
    (Role::File, "example.txt", "path file filename filepath file-path"),
    (Role::Folder, "example", "dir directory folder cwd dirname directory-path"),
    (Role::Date, "2024-01-15", "date birthday birthdate deadline"),
    (Role::DateTime, "2024-01-15T12:30:00Z", "date-time datetime timestamp since until at"),
    (Role::Time, "12:30", "time"),
    (Role::Zone, "UTC", "timezone tz zone"),
    (Role::Duration, "1", "duration delay seconds second secs ms milliseconds millis minutes timeout sleep wait interval"),
    (Role::Uuid, "123e4567-e89b-42d3-a456-426614174000", "uuid uuid4 guid"),
    (Role::Id, "1", "id number index"),
    (Role::Sql, "SELECT 1", "sql"),
    (Role::Json, "{\"a\": 1}", "json json-string"),
    (Role::Regex, "a", "regex regexp pattern"),
    (Role::Base64, "ZXhhbXBsZQ==", "base64 b64 byte"),
    (Role::Command, "echo example", "command cmd script shell commandline args argv"),
    (Role::Expression, "1 + 2", "expression expr formula equation"),
    (Role::Colour, "#336699", "color colour"),
    (Role::Language, "en", "language lang locale"),
    (Role::Version, "1.2.3", "version semver"),
    (Role::Revision, "HEAD", "revision rev ref commit"),
    (Role::Phone, "+15555550100", "phone phone-number"),
];

/// What a description may call an argument whose name says nothing.
const DESCRIBED: [(&str, Role); 12] = [
    ("yyyy-mm-dd", Role::Date),
    ("iso 8601", Role::DateTime),
    ("hh:mm", Role::Time),
    ("timezone", Role::Zone),
    ("sql ", Role::Sql),
    ("base64", Role::Base64),
    ("json", Role::Json),
    ("regular expression", Role::Regex),
    ("url", Role::Url),
    ("hostname", Role::Host),
    ("path", Role::File),
    ("seconds", Role::Duration),
];

impl Role {
    pub(crate) fn guess(format: &str, name: &str, description: &str) -> Self {
        let suggested = |word: &str| {
            let found = (ROLES.iter()).find(|(.., cues)| cues.split(' ').any(|cue| cue == word));
            found.map(|(role, ..)| *role)
        };
        let named = || {
            let words = words(name);
            let last = words.last()?;
            let own = suggested(last).or_else(|| suggested(last.strip_suffix('s')?));
            let qualifier = words.iter().rev().nth(1).and_then(|word| suggested(word));
            match (qualifier, own) {
                (Some(Self::Folder), Some(Self::File)) => qualifier,
                (_, None) if matches!(&**last, "name" | "string" | "str" | "text" | "address") => {
                    qualifier
                }
                _ => own,
            }
        };
        let described = || {
            let description = description.to_lowercase();
            let found = DESCRIBED.iter().find(|(cue, _)| description.contains(cue));
            found.map(|(_, role)| *role)
        };
        let role = suggested(format).or_else(named).or_else(described);
        role.unwrap_or_default()
    }

    pub(crate) fn plain(self) -> &'static str {
        let found = ROLES.iter().find(|(role, ..)| *role == self);
        found.map_or("example", |(_, plain, _)| plain)
    }

    /// Whether the server may connect or write to what the value names.
    pub(crate) fn is_address(self) -> bool {
        matches!(self, Self::Url | Self::Host | Self::Email)
    }

    pub(crate) fn is_path(self) -> bool {
        matches!(self, Self::File | Self::Folder)
    }
}

/// The lower-case words of a name in any of the usual styles.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether `value`, given for an argument of this role, may lead to a host that could exist.
pub(crate) fn names_host(value: &Value, role: Role) -> bool {
    let is_real = |rest: &str| {
        let host = rest.split(['/', ':', '?', '#', ' ', '"']).next();
        host.is_some_and(|host| !host.is_empty() && !host.ends_with(".invalid"))
    };
    match value {
        Value::String(text) if text.contains("://") => text.split("://").skip(1).any(is_real),
        Value::String(text) => match text.rsplit_once('@') {
            Some((_, domain)) if domain.contains('.') => is_real(domain),
            _ => role.is_address() && is_real(text),
        },
        Value::Array(items) => items.iter().any(|item| names_host(item, role)),
        Value::Object(members) => {
            (members.iter()).any(|(name, member)| names_host(member, Role::guess("", name, "")))
        }
        _ => false,
    }
}
