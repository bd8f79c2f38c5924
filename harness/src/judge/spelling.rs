//! Faults in the text of a message that parsing hides: repeated keys, halves of characters,
//! integers that a double cannot hold, and sheer size.

use std::collections::HashSet;

use memchr::memchr2;
use serde_json::Value;

use super::Scene;
use crate::finding::Severity;
use crate::registry::rule;

rule!(DUPLICATE_KEY = "json/duplicate-key", Error, ["mrtr/keys-unique"],
    what: "An object has the same key twice.",
    why: "Most parsers keep the last value and some refuse the message, so data is lost without a sign. It is an error among `inputRequests`, and a warning elsewhere.",
    fix: "give each member its own key, and build JSON with a serialiser");

rule!(LONE_SURROGATE = "json/lone-surrogate", Error, [],
    what: "A string holds half of a UTF-16 surrogate pair.",
    why: "The text is not Unicode. The Python and Rust SDKs cannot parse the message, so the request times out. It comes from cutting or reversing a string by UTF-16 units.",
    fix: "cut text between code points: Array.from(text), or text.toWellFormed() in JavaScript");

rule!(UNSAFE_INTEGER = "json/unsafe-integer", Warning, [],
    what: "A tool returns an integer that JavaScript reads as a different number.",
    why: "Clients that parse numbers as doubles round it silently, which corrupts ids and timestamps. It is not reported once we have sent large numbers ourselves.",
    fix: "send integers beyond 2^53 as strings");

rule!(OVERSIZED = "json/oversized-message", Warning, [],
    what: "A message on stdio is larger than 10 MiB.",
    why: "The official TypeScript clients give up on a longer line. It is not reported once we have sent huge arguments ourselves.",
    fix: "page or cut the result, or return a link to a resource");

const MAX_LINE: usize = 10 << 20;
/// Every integer with fewer digits is below 2^53.
const RISKY_DIGITS: usize = 16;

enum Token<'a> {
    Open,
    Close,
    Colon,
    /// With its quotes, and whether it has a `\u` escape.
    Text(&'a [u8], bool),
    Number(&'a [u8]),
}

/// The tokens of valid JSON that matter here. It ends, without a panic, on any other bytes too.
fn tokens(raw: &[u8]) -> impl Iterator<Item = (usize, Token<'_>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at += 1;
            let token = match raw.get(start)? {
                b'{' => Token::Open,
                b'}' => Token::Close,
                b':' => Token::Colon,
                b'"' => {
                    let mut escaped = false;
                    loop {
                        at += memchr2(b'"', b'\\', raw.get(at..)?)? + 1;
                        if raw[at - 1] == b'"' {
                            break Token::Text(&raw[start..at], escaped);
                        }
                        escaped |= raw.get(at) == Some(&b'u');
                        at += 1;
                    }
                }
                b'0'..=b'9' => {
                    let in_number =
                        |byte: &&u8| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-');
                    at += raw[at..].iter().take_while(in_number).count();
                    Token::Number(&raw[start..at])
                }
                _ => continue,
            };
            return Some((start, token));
        }
    })
}

pub(super) fn judge(scene: &Scene, message: &Value) {
    let excused = scene.terms.provoked;
    let (mut written_members, mut half, mut rounded) = (0, None, None);
    for (at, token) in tokens(scene.raw) {
        match token {
            Token::Colon => written_members += 1,
            Token::Text(text, true) if half.is_none() => {
                half = lone_surrogate(text).map(|n| at + n)
            }
            Token::Number(digits) if digits.len() >= RISKY_DIGITS && rounded.is_none() => {
                rounded = rounding(digits);
            }
            _ => {}
        }
    }
    // Only raw bytes can carry a lone surrogate to the server, which may then echo it.
    if let Some(at) = half.filter(|_| !scene.ledger.is_garbled()) {
        let escape = String::from_utf8_lossy(&scene.raw[at..at + 6]);
        let message = format!("a string holds {escape}, which is half of a character");
        scene.report_about(LONE_SURROGATE.finding(message));
    }
    if let Some(message) = rounded.filter(|_| !excused && scene.method() == "tools/call") {
        scene.report_about(UNSAFE_INTEGER.finding(message));
    }
    if written_members > count_members(message)
        && let Some(key) = repeated_key(scene.raw)
    {
        let mut finding = DUPLICATE_KEY.finding(format!("an object has the key {key:?} twice"));
        if message["result"]["inputRequests"].get(&key).is_none() {
            finding = finding.severity(Severity::Warning);
        }
        scene.report_about(finding);
    }
    if scene.stdio && scene.raw.len() > MAX_LINE && !excused {
        let size = scene.raw.len() as f64 / f64::from(1 << 20);
        scene.report_about(OVERSIZED.finding(format!("a message is {size:.1} MiB long")));
    }
}

fn count_members(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_members).sum(),
        Value::Object(members) => {
            members.len() + members.values().map(count_members).sum::<usize>()
        }
        _ => 0,
    }
}

fn repeated_key(raw: &[u8]) -> Option<String> {
    let (mut objects, mut last_text) = (Vec::<HashSet<String>>::new(), &b""[..]);
    for (_, token) in tokens(raw) {
        match token {
            Token::Open => objects.push(HashSet::new()),
            Token::Close => drop(objects.pop()),
            Token::Text(text, _) => last_text = text,
            Token::Colon => {
                if let Ok(key) = serde_json::from_slice(last_text)
                    && let Some(repeated) = objects.last_mut()?.replace(key)
                {
                    return Some(repeated);
                }
            }
            Token::Number(_) => {}
        }
    }
    None
}

/// Where a JSON string has the escape of an unpaired surrogate.
fn lone_surrogate(text: &[u8]) -> Option<usize> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    loop {
        at += memchr::memchr(b'\\', text.get(at..)?)?;
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => at += 12,
            Some(0xD800..=0xDFFF) => return Some(at),
            _ => at += 2,
        }
    }
}

/// What becomes of an integer that does not survive the trip through a double.
fn rounding(number: &[u8]) -> Option<String> {
    let digits = str::from_utf8(number)
        .ok()
        .filter(|_| number.iter().all(u8::is_ascii_digit))?;
    let double: f64 = digits.parse().ok()?;
    let survives = double.to_string() == digits || format!("{double:.0}") == digits;
    (!survives).then(|| format!("JavaScript reads the integer {digits} as {double}"))
}
