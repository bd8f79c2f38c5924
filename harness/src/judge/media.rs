//! Binary content: its base64, its MIME type, and whether the two agree.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::inspect::Inspector;
use crate::finding::Severity;
use crate::protocol::shapes::{Place, describe};
use crate::registry::rule;

rule!(BAD_BASE64 = "content/bad-base64", Error,
    ["tools/binary-content-base64", "resources/binary-encoded", "prompts/media-encoded"],
    what: "Image, audio or blob data is not base64.",
    why: "The official TypeScript clients refuse the whole result. Missing padding is a warning, since only some decoders need it.",
    fix: "encode the bytes as standard base64 with padding, and without a data: prefix");

rule!(WRONG_MIME_TYPE = "content/wrong-mime-type", Error, ["prompts/media-encoded"],
    what: "The MIME type of binary content is malformed, or is not that of the data.",
    why: "Clients pass the type on to model APIs, which refuse an image that is not what it claims to be. It is an error when an image's first bytes show another format, and a warning when they show none or the content is a blob.",
    fix: "derive `mimeType` from the data, such as image/png or image/jpeg");

/// A MIME type, and bytes that its data has at an offset.
const SIGNATURES: [(&str, usize, &[u8]); 7] = [
    ("image/png", 0, b"\x89PNG"),
    ("image/jpeg", 0, b"\xff\xd8\xff"),
    ("image/gif", 0, b"GIF8"),
    ("image/webp", 8, b"WEBP"),
    ("audio/wav", 8, b"WAVE"),
    ("audio/ogg", 0, b"OggS"),
    ("application/pdf", 0, b"%PDF"),
];
/// The characters that encode enough bytes for every signature.
const HEAD: usize = 16;

pub(super) fn block(inspector: &mut Inspector, block: &Place) {
    judge(inspector, block, "data", Severity::Error);
}

pub(super) fn blob(inspector: &mut Inspector, contents: &Place) {
    judge(inspector, contents, "blob", Severity::Warning);
}

fn judge(inspector: &mut Inspector, holder: &Place, member: &str, worst: Severity) {
    let (data, label) = (holder.member(member), holder.member("mimeType"));
    let Some(text) = data.value.as_str() else {
        return;
    };
    if let Some((flaw, severity)) = base64_flaw(text) {
        let finding = BAD_BASE64.finding(format!("{data} {flaw}"));
        return inspector.report_value(&data, finding.severity(severity));
    }
    let Some(declared) = label.value.as_str() else {
        return;
    };
    let declared = declared.split(';').next().unwrap_or_default().trim();
    let is = |name: &str| declared.eq_ignore_ascii_case(name);
    let checkable = is("image/jpg") || SIGNATURES.iter().any(|signature| is(signature.0));
    let (flaw, severity) = match sniff(text) {
        _ if !is_mime_type(declared) => ("which is not of the form type/subtype".to_owned(), worst),
        Some(actual) if is(actual) => return,
        _ if !checkable => return,
        Some(actual) if is("image/jpg") => (format!("but the data is {actual}"), Severity::Warning),
        Some(actual) => (format!("but the data is {actual}"), worst),
        None if text.is_empty() => ("but the data is empty".to_owned(), Severity::Warning),
        None => (
            "but the data does not begin like that format".to_owned(),
            Severity::Warning,
        ),
    };
    let finding = WRONG_MIME_TYPE.finding(format!("{label} is {}, {flaw}", describe(label.value)));
    inspector.report_value(&label, finding.severity(severity));
}

/// Line breaks pass, as they do in the clients' decoders.
fn base64_flaw(text: &str) -> Option<(String, Severity)> {
    let body = text.trim_end_matches(|c: char| c == '=' || c.is_ascii_whitespace());
    let padding = text[body.len()..].matches('=').count();
    let mut digits = 0_usize;
    for (at, byte) in body.bytes().enumerate() {
        if byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/' {
            digits += 1;
        } else if !byte.is_ascii_whitespace() {
            let flaw = match body[at..].chars().next()? {
                _ if text.starts_with("data:") => "is a data: URL, not bare base64".to_owned(),
                '-' | '_' => "is not standard base64: it has `-` or `_`, as the URL-safe kind does"
                    .to_owned(),
                other => format!("is not base64: it has {other:?} at offset {at}"),
            };
            return Some((flaw, Severity::Error));
        }
    }
    match (digits % 4, padding) {
        (0, 0) | (2, 2) | (3, 1) => None,
        (2 | 3, 0) => Some((
            "lacks the `=` padding of base64".to_owned(),
            Severity::Warning,
        )),
        _ => Some((
            "is not base64: its length is impossible".to_owned(),
            Severity::Error,
        )),
    }
}

fn sniff(text: &str) -> Option<&'static str> {
    let start = text.trim_start().as_bytes();
    let digits = start
        .iter()
        .take(HEAD)
        .take_while(|byte| !b"=\r\n ".contains(byte));
    let whole_groups = &start[..digits.count() / 4 * 4];
    let mut head = [0; HEAD];
    STANDARD_NO_PAD.decode_slice(whole_groups, &mut head).ok()?;
    let mut signatures = SIGNATURES.iter();
    let found = signatures.find(|(_, offset, magic)| head[*offset..].starts_with(magic));
    found.map(|signature| signature.0)
}

fn is_mime_type(text: &str) -> bool {
    let is_name = |name: &str| {
        let legal = |c: char| c.is_ascii_alphanumeric() || "!#$&^_.+-".contains(c);
        !name.is_empty() && name.chars().all(legal)
    };
    text.split_once('/')
        .is_some_and(|(kind, subtype)| is_name(kind) && is_name(subtype))
}
