//! Turning a server's stdout into messages, and naming whatever else is in it. No I/O.

use serde_json::Value;

use super::MAX_MESSAGE;
use super::json::{self, Parsed, Scanner};

/// Bounds the search for a message in a line of text.
const MAX_STARTS: usize = 16;
const INTERLEAVED: &str = "another message was written into the middle of it";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    Text,
    JsonLog,
    /// Text on the line of a message, which is recovered.
    Glued,
    Blank,
    Bom,
    InvalidUtf8,
    NonFinite(String),
    Multiline,
    ContentLength,
    Unterminated,
    /// A message that is not JSON, with the parser's complaint.
    Malformed(String),
    TooComplex,
    TooLong,
}

impl Fault {
    /// Whether these bytes look like an answer, or a piece of one, that no client could read.
    pub(crate) fn may_be_an_answer(&self, bytes: &[u8]) -> bool {
        let has = |word: &str| memchr::memmem::find(bytes, word.as_bytes()).is_some();
        matches!(self, Self::Text | Self::Malformed(_))
            && has("jsonrpc")
            && (has("result") || has("error"))
            || matches!(self, Self::Malformed(why) if why == INTERLEAVED)
    }
}

/// A fault in a message comes before the message.
pub(crate) trait Sink {
    fn message(&mut self, message: Value, raw: &[u8]);
    fn fault(&mut self, fault: Fault, bytes: &[u8]);
}

#[derive(Default)]
pub(crate) struct Decoder {
    partial: Vec<u8>,
    /// The lines of a JSON value that has not ended yet.
    open: Option<(String, Scanner)>,
    /// The size that a Content-Length header gave, and whether the headers have ended.
    body: Option<(usize, bool)>,
    /// The server has been seen not to end its lines, so we no longer wait for that.
    eager: bool,
    /// A line went past the limit, and the rest of the stream is dropped.
    overflowed: bool,
}

impl Decoder {
    pub(crate) fn push(&mut self, mut bytes: &[u8], sink: &mut impl Sink) {
        while !bytes.is_empty() && !self.overflowed {
            let end = match self.body {
                Some((size, true)) => {
                    Some(size.saturating_sub(self.partial.len())).filter(|&end| end <= bytes.len())
                }
                _ => memchr::memchr(b'\n', bytes).map(|newline| newline + 1),
            };
            let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            bytes = rest;
            if self.held() + piece.len() > MAX_MESSAGE {
                let start = self.open.take().map_or_else(
                    || std::mem::take(&mut self.partial),
                    |(text, _)| text.into_bytes(),
                );
                *self = Self {
                    overflowed: true,
                    ..Self::default()
                };
                sink.fault(
                    Fault::TooLong,
                    if start.is_empty() { piece } else { &start },
                );
            } else if end.is_some() && self.partial.is_empty() {
                self.line(piece, sink);
            } else {
                self.partial.extend_from_slice(piece);
                if end.is_some() {
                    let line = std::mem::take(&mut self.partial);
                    self.line(&line, sink);
                }
            }
        }
        if self.eager {
            self.stalled(sink);
        }
    }

    /// How many bytes are waiting for the end of their line or value.
    pub(crate) fn held(&self) -> usize {
        self.partial.len() + self.open.as_ref().map_or(0, |(text, _)| text.len())
    }

    /// Nothing has come for a while: a whole message that only lacks its newline is given up now.
    pub(crate) fn stalled(&mut self, sink: &mut impl Sink) {
        if self.partial.is_empty() {
            return self.give_up_open(sink);
        }
        let ends_message = self.partial.trim_ascii_end().ends_with(b"}")
            && find_message(&String::from_utf8_lossy(&self.partial)).is_some();
        if ends_message && self.open.is_none() {
            self.eager = true;
            let line = std::mem::take(&mut self.partial);
            sink.fault(Fault::Unterminated, &line);
            self.line(&line, sink);
        }
    }

    /// The pipe has closed. What our own signal cut short is no fault.
    pub(crate) fn finish(&mut self, killed: bool, sink: &mut impl Sink) {
        if killed && (self.open.is_some() || self.partial.starts_with(b"{")) {
            return;
        }
        self.stalled(sink);
        let rest = std::mem::take(&mut self.partial);
        if !rest.is_empty() {
            self.line(&rest, sink);
        }
        self.give_up_open(sink);
    }

    fn line(&mut self, line: &[u8], sink: &mut impl Sink) {
        let mut line = line.trim_ascii_end();
        match self.body {
            Some((size, false)) if !line.starts_with(b"{") => {
                self.body = Some((size, line.is_empty()));
                return;
            }
            _ => self.body = None,
        }
        if let Some(rest) = line.strip_prefix("\u{feff}".as_bytes()) {
            sink.fault(Fault::Bom, line);
            line = rest;
        }
        match std::str::from_utf8(line) {
            Ok(text) => self.text(text, sink),
            Err(_) => {
                let text = String::from_utf8_lossy(line);
                if find_message(&text).is_none() {
                    return sink.fault(Fault::Text, line);
                }
                sink.fault(Fault::InvalidUtf8, line);
                self.text(&text, sink);
            }
        }
    }

    fn text(&mut self, text: &str, sink: &mut impl Sink) {
        if self.open.is_some() {
            if !(text.starts_with('{') && text.contains("\"jsonrpc\"")) {
                return self.continue_open(text, sink);
            }
            self.give_up_open(sink);
        }
        if text.is_empty() {
            return sink.fault(Fault::Blank, b"");
        }
        match json::parse(text) {
            Parsed::Invalid(error) if error.is_eof() && text.starts_with('{') => {
                self.open = Some(Default::default());
                self.continue_open(text, sink);
            }
            Parsed::Invalid(error) => match content_length(text) {
                Some(size) => {
                    sink.fault(Fault::ContentLength, text.as_bytes());
                    self.body = Some((size, false)).filter(|_| size > 0);
                }
                None => unglue(text, &error, sink),
            },
            parsed => deliver(parsed, text, sink),
        }
    }

    fn continue_open(&mut self, line: &str, sink: &mut impl Sink) {
        let Some((text, scanner)) = &mut self.open else {
            return;
        };
        if !text.is_empty() {
            text.push_str(if scanner.in_string { "\\n" } else { "\n" });
        }
        text.push_str(line);
        line.bytes().for_each(|byte| _ = scanner.step(byte));
        if scanner.depth == 0 {
            let parsed = json::parse(text);
            if matches!(&parsed, Parsed::Json(value) | Parsed::NonFinite(value, _) if json::is_message(value))
            {
                sink.fault(Fault::Multiline, text.as_bytes());
            }
            deliver(parsed, text, sink);
            self.open = None;
        }
    }

    fn give_up_open(&mut self, sink: &mut impl Sink) {
        if let Some((text, _)) = self.open.take() {
            deliver(json::parse(&text), &text, sink);
        }
    }
}

/// Hands over a text that is meant as one JSON value.
pub(crate) fn deliver(parsed: Parsed, text: &str, sink: &mut impl Sink) {
    let raw = text.as_bytes();
    match parsed {
        Parsed::Json(value) if json::is_message(&value) => sink.message(value, raw),
        Parsed::NonFinite(value, token) if json::is_message(&value) => {
            sink.fault(Fault::NonFinite(token), raw);
            sink.message(value, raw);
        }
        Parsed::Json(Value::Object(_)) => sink.fault(Fault::JsonLog, raw),
        Parsed::TooComplex => sink.fault(Fault::TooComplex, raw),
        Parsed::Invalid(error) if text.starts_with('{') && text.contains("\"jsonrpc\"") => {
            sink.fault(Fault::Malformed(error.to_string()), raw);
        }
        _ => sink.fault(Fault::Text, raw),
    }
}

fn content_length(line: &str) -> Option<usize> {
    let (name, size) = line.split_once(':')?;
    size.trim()
        .parse()
        .ok()
        .filter(|_| name.eq_ignore_ascii_case("content-length"))
}

/// Takes apart a line that is not JSON but may hold messages.
fn unglue(line: &str, error: &serde_json::Error, sink: &mut impl Sink) {
    let mut rest = line;
    let mut pieces = Vec::new();
    while let Some((before, message, after)) = find_message(rest) {
        pieces.push((before, message));
        rest = after;
    }
    if pieces.is_empty() {
        let is_message = line.starts_with('{') && line.contains("\"jsonrpc\"");
        let fault = if is_message {
            Fault::Malformed(error.to_string())
        } else {
            Fault::Text
        };
        return sink.fault(fault, line.as_bytes());
    }
    let mut texts = pieces.iter().map(|(before, _)| *before).chain([rest]);
    match texts.find(|text| !text.trim().is_empty()) {
        Some(text) if text.starts_with("{\"jsonrpc\"") => {
            sink.fault(Fault::Malformed(INTERLEAVED.to_owned()), line.as_bytes())
        }
        Some(text) => sink.fault(Fault::Glued, text.as_bytes()),
        None => sink.fault(Fault::Unterminated, line.as_bytes()),
    }
    for (_, message) in pieces {
        deliver(json::parse(message), message, sink);
    }
}

/// The first whole message in the text, with what stands before and after it.
fn find_message(text: &str) -> Option<(&str, &str, &str)> {
    let opens_envelope = |start: &usize| {
        let key = text[start + 1..].trim_start();
        [
            "\"jsonrpc\"",
            "\"id\"",
            "\"result\"",
            "\"error\"",
            "\"method\"",
        ]
        .iter()
        .any(|name| key.starts_with(name))
    };
    memchr::memchr_iter(b'{', text.as_bytes()).filter(opens_envelope).take(MAX_STARTS).find_map(|start| {
        let mut scanner = Scanner::default();
        let length = text[start..].bytes().position(|byte| scanner.step(byte) && scanner.depth == 0)? + 1;
        let (message, after) = text[start..].split_at(length);
        let whole = matches!(json::parse(message), Parsed::Json(value) | Parsed::NonFinite(value, _) if value.get("jsonrpc").is_some());
        whole.then_some((&text[..start], message, after))
    })
}

#[cfg(test)]
mod tests;
