//! Turning what the decoder finds in a server's output into findings: what was written, when, and the fix.

mod rules;

use std::fmt::Write;
use std::sync::Arc;

use serde_json::Value;

use crate::finding::{Finding, Findings, Severity};
use crate::language::Language;
use crate::protocol::{self, Id};
use crate::text::clip;
use crate::transport::framing::Fault;
pub(crate) use rules::STRAY;
use rules::*;

const MAX_QUOTED_LINES: usize = 8;
const MAX_QUOTED_BYTES: usize = 300;
const START_UP: &str = "start-up";
const EXIT: &str = "exit";
/// A server has no reason to send these, so it is printing what it read.
const CLIENT_METHODS: [&str; 9] = [
    "initialize",
    "server/discover",
    "notifications/initialized",
    "tools/",
    "resources/",
    "prompts/",
    "completion/",
    "logging/",
    "subscriptions/",
];

/// Where the conversation stood when something happened.
pub(crate) enum Moment {
    Start,
    /// The oldest request in flight, and whether the others, if any, have the same subject.
    During {
        request: Arc<Value>,
        alone: bool,
    },
    /// Nothing is in flight, and this was the last message sent.
    After(Option<Arc<Value>>),
    Exit,
}

impl Moment {
    /// Gives a finding its request and, if there is no doubt about it, its subject.
    pub(super) fn locate(&self, finding: Finding) -> Finding {
        match self {
            Self::Start => finding.subject(START_UP),
            Self::During {
                request,
                alone: true,
            } => finding.about(request),
            Self::During { request, .. } | Self::After(Some(request)) => finding.during(request),
            Self::After(None) => finding,
            Self::Exit => finding.subject(EXIT),
        }
    }
}

pub(crate) struct Watcher {
    findings: Findings,
    language: Language,
    stdio: bool,
    /// Stray lines in a row, which make one finding.
    run_of_lines: Option<(Finding, Vec<String>)>,
    /// Set by glued text; then the id of the message that was recovered from it.
    recovered: Option<Option<Id>>,
}

impl Watcher {
    pub(crate) fn new(findings: Findings, language: Language, stdio: bool) -> Self {
        Self {
            findings,
            language,
            stdio,
            run_of_lines: None,
            recovered: None,
        }
    }

    /// Whether a "message" is only the server printing the request that it read.
    pub(crate) fn is_echo(&self, message: &Value) -> bool {
        let method = protocol::method(message);
        self.stdio
            && !method.is_empty()
            && CLIENT_METHODS
                .iter()
                .any(|prefix| method.starts_with(prefix))
    }

    /// Call it with every message. True if it is the real one after a logged copy, which we took for it.
    pub(crate) fn is_repeat(&mut self, message: &Value) -> bool {
        self.flush();
        let Some(recovered) = self.recovered.take() else {
            return false;
        };
        let id = Id::of(&message["id"]);
        if recovered.is_none() {
            self.recovered = id.map(Some);
            return false;
        }
        recovered == id
    }

    /// Adds a stray line to the finding for those just before it, if there is one.
    pub(crate) fn continues(&mut self, fault: &Fault, bytes: &[u8]) -> bool {
        let Some((_, lines)) = &mut self.run_of_lines else {
            return false;
        };
        let is_line = matches!(fault, Fault::Text | Fault::JsonLog | Fault::Blank);
        if is_line && *fault != Fault::Blank && lines.len() < MAX_QUOTED_LINES {
            lines.push(quote(bytes, 0));
        }
        is_line
    }

    pub(crate) fn fault(&mut self, fault: &Fault, bytes: &[u8], moment: Moment) {
        let whole = |finding: Finding| Finding {
            subject: "server".to_owned(),
            ..moment.locate(finding)
        };
        let mut at = 0;
        let finding = match fault {
            Fault::Text | Fault::JsonLog if !self.stdio => moment.locate(
                MALFORMED.finding("the server sent something that is not a JSON-RPC message"),
            ),
            Fault::Text | Fault::JsonLog | Fault::Blank => {
                let lines = (*fault != Fault::Blank)
                    .then(|| quote(bytes, 0))
                    .into_iter()
                    .collect();
                self.run_of_lines = Some((self.stray(fault, &moment), lines));
                return;
            }
            Fault::Glued => {
                self.recovered = Some(None);
                let finding = self.stray(fault, &moment);
                match bytes {
                    b"data: " | b"data:" => finding.help(
                        "`data:` belongs to HTTP's event streams: on stdio, write the bare message",
                    ),
                    _ => finding,
                }
            }
            Fault::Bom => whole(BOM.finding("the server wrote a byte order mark (BOM) to stdout")),
            Fault::Multiline => {
                whole(MULTILINE.finding(
                    "a message on stdout spans several lines, as pretty-printed JSON does",
                ))
            }
            Fault::ContentLength => content_length(),
            Fault::Unterminated => {
                whole(UNTERMINATED.finding("a message on stdout is not followed by a newline"))
            }
            Fault::InvalidUtf8 => {
                at = std::str::from_utf8(bytes)
                    .err()
                    .map_or(0, |error| error.valid_up_to());
                moment.locate(
                    INVALID_UTF8
                        .finding(format!("a message is not valid UTF-8, from byte {at} on")),
                )
            }
            Fault::NonFinite(token) => {
                at = memchr::memmem::rfind(bytes, token.as_bytes()).unwrap_or(0);
                moment.locate(
                    NON_FINITE
                        .finding(format!("a message holds a bare {token}, which is not JSON")),
                )
            }
            Fault::Malformed(why) => {
                moment.locate(MALFORMED.finding(format!("a message is not valid JSON: {why}")))
            }
            Fault::TooLong => {
                moment.locate(TOO_BIG.finding("a line from the server had not ended after 32 MiB"))
            }
            Fault::TooComplex => {
                let finding = TOO_BIG
                    .finding("a message is nested too deeply, or has too many values, to be read");
                moment.locate(finding.severity(Severity::Warning))
            }
        };
        self.findings.add(finding.evidence(quote(bytes, at)));
    }

    /// Reports the stray lines that have been gathered.
    pub(crate) fn flush(&mut self) {
        let Some((finding, lines)) = self.run_of_lines.take() else {
            return;
        };
        if lines.is_empty() {
            let blank = BLANK.finding("the server wrote an empty line to stdout");
            return self.findings.add(Finding {
                request: finding.request,
                ..blank
            });
        }
        let finding = match particular_fix(&lines[0]) {
            Some(fix) => finding.help(fix),
            None => finding,
        };
        self.findings.add(finding.evidence(lines.join("\n")));
    }

    fn stray(&self, fault: &Fault, moment: &Moment) -> Finding {
        let message = match (fault, moment) {
            (Fault::Glued, _) => {
                "the server wrote text to stdout on the line of a message, which destroys that message"
            }
            (_, Moment::Exit) => {
                "the server wrote text to stdout that only arrived at exit, as a buffered print does"
            }
            (Fault::JsonLog, _) => {
                "the server wrote JSON that is not JSON-RPC, such as a log record, to stdout, which carries the protocol"
            }
            (_, Moment::Start) => {
                "the server wrote text to stdout at start-up, and stdout carries the protocol"
            }
            _ => "the server wrote text to stdout, which carries the protocol",
        };
        let severity = if matches!(moment, Moment::Exit) && *fault != Fault::Glued {
            Severity::Warning
        } else {
            Severity::Error
        };
        let help = with_example(STRAY.fix, self.language.log_to_stderr());
        moment.locate(STRAY.finding(message).severity(severity).help(help))
    }
}

pub(crate) fn unflushed(language: Language) -> Finding {
    UNFLUSHED
        .finding("the server does not flush stdout: its answer stayed in a buffer")
        .help(with_example(UNFLUSHED.fix, language.flush()))
}

pub(crate) fn content_length() -> Finding {
    CONTENT_LENGTH
        .finding("the server frames its messages on stdin and stdout with Content-Length headers")
}

/// For stray text that may be something other than a log line.
fn particular_fix(line: &str) -> Option<&'static str> {
    let signs = [
        (
            line.starts_with("> ") && line.contains('@'),
            "this is npm's own banner: use `npm run --silent`, or start the script with node",
        ),
        (
            line.starts_with("{'") && line.contains("'jsonrpc'"),
            "this is a Python dict, not JSON: send it with json.dumps, or log it to stderr",
        ),
        (
            line.starts_with(r#""{\""#) && line.contains("jsonrpc"),
            "this message was turned into JSON twice: serialise it once",
        ),
    ];
    signs
        .into_iter()
        .find_map(|(is_shown, fix)| is_shown.then_some(fix))
}

fn with_example(fix: &str, example: Option<&str>) -> String {
    example.map_or_else(|| fix.to_owned(), |example| format!("{fix}: {example}"))
}

/// The bytes around `at`, with those that are not UTF-8 as `\xNN`.
fn quote(bytes: &[u8], at: usize) -> String {
    let is_boundary = |index: &usize| bytes.get(*index).is_none_or(|byte| byte & 0xc0 != 0x80);
    let boundary = |near: usize| {
        (near..near + 4)
            .find(is_boundary)
            .unwrap_or(near)
            .min(bytes.len())
    };
    let start = if at > MAX_QUOTED_BYTES / 2 {
        boundary(at - MAX_QUOTED_BYTES / 2)
    } else {
        0
    };
    let end = boundary(start + MAX_QUOTED_BYTES);
    let mut text = String::from(if start > 0 { "…" } else { "" });
    for chunk in bytes[start..end].utf8_chunks() {
        text.push_str(chunk.valid());
        chunk
            .invalid()
            .iter()
            .for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    text + if end < bytes.len() { "…" } else { "" }
}

/// One `print` shows up under many requests, and in several ways. This leaves one finding for it.
pub(crate) fn merge_sightings(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut sightings, mut others): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| {
        [STRAY.id, INVALID_UTF8.id, NON_FINITE.id, MALFORMED.id].contains(&&*finding.rule)
    });
    let is_vague = |finding: &Finding| finding.subject == "server" || finding.subject == EXIT;
    let is_tool = |finding: &Finding| finding.subject.starts_with("tool ");
    sightings.sort_by_cached_key(|finding| {
        (
            is_vague(finding),
            finding.subject != START_UP,
            is_tool(finding),
            finding.subject.clone(),
        )
    });
    let mut kept: Vec<Finding> = Vec::new();
    for sighting in sightings {
        let same = kept
            .iter_mut()
            .take(100)
            .filter(|earlier| earlier.rule == sighting.rule)
            .find(|earlier| {
                let in_request = earlier.subject != START_UP;
                let same_text = sighting.rule == STRAY.id
                    && opening_words(earlier)
                        .any(|word| opening_words(&sighting).any(|other| other == word));
                match (is_vague(&sighting), is_tool(&sighting)) {
                    (true, _) => same_text || (in_request && sighting.subject != EXIT),
                    (_, true) => same_text && !is_tool(earlier),
                    _ => same_text,
                }
            });
        match same {
            Some(earlier) => earlier.count += sighting.count,
            None => kept.push(sighting),
        }
    }
    // A print writes its text and its newline apart, and an answer may come between them.
    if kept.iter().any(|finding| finding.rule == STRAY.id) {
        others.retain(|finding| finding.rule != BLANK.id);
    }
    kept.append(&mut others);
    kept
}

/// The first word of each quoted line, which for a logger is the same every time.
fn opening_words(finding: &Finding) -> impl Iterator<Item = String> {
    finding
        .evidence
        .iter()
        .flat_map(|evidence| evidence.lines())
        .map(|line| {
            let word = line
                .split(|c: char| !c.is_alphabetic())
                .find(|word| word.len() > 1);
            clip(word.unwrap_or_default(), 20).into_owned()
        })
}
