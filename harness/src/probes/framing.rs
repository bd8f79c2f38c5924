//! Proper messages on stdin, written in every way that a client or a pipe may deliver them.

use serde_json::{Value, json};

use super::prober::{GRACE, MISSING, Outcome, Prober, count_ignored, drain};
use crate::finding::Severity;
use crate::protocol::code::PARSE_ERROR;
use crate::registry::{Rule, rule};
use crate::session::{Intent, Session};

rule!(PIPELINED = "stdin/pipelined-request-lost", Error, ["stateless/interleaved-conversations"],
    what: "Of several requests that arrive together, not all are answered.",
    why: "Clients do not wait for one answer before they send the next request, and a pipe joins their writes.",
    fix: "split what you read at each newline, and handle every line");
rule!(SPLIT = "stdin/split-message-lost", Error, [],
    what: "A message that arrives in two reads is lost or damaged.",
    why: "A pipe cuts wherever it likes, even inside a character.",
    fix: "collect bytes until a newline, and decode them only then");
rule!(LARGE = "stdin/large-message-lost", Error, [],
    what: "A request of 100 KiB or 1 MB is ignored, or kills the server.",
    why: "Models put whole files into arguments. The line readers of Go and of asyncio stop at 64 KiB by default. Refusing with an error is fine, and ignoring only the larger one is a warning.",
    fix: "raise the reader's limit, and answer what is still too large with an error");
rule!(SPELLING = "stdin/legal-spelling-refused", Error, [],
    what: "A request is not served when its JSON is written in another, equally legal way.",
    why: "Clients differ in line endings, spacing, order of members and escapes.",
    fix: "split lines at the byte 0x0A only, and give each to a real JSON parser");
rule!(MOJIBAKE = "stdin/not-read-as-utf8", Error, [],
    what: "Text beyond ASCII comes back garbled.",
    why: "The server reads stdin in another encoding, as Python does on Windows by default. Every accented letter in an argument is damaged.",
    fix: "read stdin as UTF-8; in Python, sys.stdin.reconfigure(encoding=\"utf-8\")");

const PIPELINE_DEPTH: usize = 32;
const MARK: &str = "mcp-check-";
const FOREIGN: &str = "é日😀";

pub(super) async fn probe(p: &mut Prober<'_>) {
    let mut feed = p.session.messages();
    let reads_utf8 = encoding(p).await;
    if !p.session.is_stdio() {
        return;
    }
    spellings(p, reads_utf8).await;
    let joins = pipelined(p).await;
    // Our answer to a request of the server would land in the middle of the split line.
    let is_request =
        |message: &Value| message.get("method").is_some() && message.get("id").is_some();
    if joins && !drain(&mut feed).iter().any(is_request) && !split(p, reads_utf8).await {
        return;
    }
    for (size, name, severity) in [
        (100 << 10, "100 KiB", Severity::Error),
        (1_000_000, "1 MB", Severity::Warning),
    ] {
        let request = padded(p, &"a".repeat(size));
        let line = format!("{request}\n");
        let finding = |fate: &str| LARGE.finding(format!("a request of {name} {fate}"));
        let write = async |session: &Session| {
            let pending = session.expect(&request, Intent::Improper);
            session.write_expected(line.as_bytes());
            pending
        };
        match p.provoke(finding("brought the server down"), write).await {
            Outcome::Answered(answer) if answer.reply.code() == Some(PARSE_ERROR) => {
                let finding = finding("was cut up, and taken for broken JSON");
                p.report(
                    finding
                        .evidence(answer.reply.to_string())
                        .severity(Severity::Warning),
                );
            }
            Outcome::Answered(_) => continue,
            Outcome::Ignored(_) => p.report(finding("got no answer").severity(severity)),
            Outcome::Lost => {}
        }
        break;
    }
}

fn padded(p: &Prober, padding: &str) -> Value {
    let params = json!({"_meta": {"invalid.mcp-check/padding": padding}});
    p.session.envelope(p.session.fence_method(), params)
}

/// The echo of our name in a refusal, if it is garbled.
fn garbled(text: &str) -> Option<String> {
    let (_, echo) = text.split_once(&format!("{MISSING}-"))?;
    // The bytes of "é" in Latin-1 and in the old console code page, and a failed decoding.
    let signs = ["Ã", "├", "\u{fffd}"];
    signs
        .iter()
        .any(|sign| echo.starts_with(sign))
        .then(|| echo.chars().take(12).collect())
}

/// Servers often repeat an unknown name in their refusal.
async fn encoding(p: &mut Prober<'_>) -> bool {
    // Where any unknown tool is fatal or ignored, this would say nothing of encodings.
    if !p.quirks.answers_unknown_tools {
        return true;
    }
    let params = json!({"name": format!("{MISSING}-{FOREIGN}"), "arguments": {}});
    let request = p.session.envelope("tools/call", params);
    let blame = MOJIBAKE.finding("the server did not survive a name beyond ASCII");
    match p
        .provoke(blame, async |session: &Session| {
            session.send(request, Intent::Optional)
        })
        .await
    {
        Outcome::Answered(answer) => {
            let echo = garbled(&answer.reply.text());
            let message = echo
                .as_ref()
                .map(|echo| format!("{FOREIGN:?} was sent as UTF-8 and came back as {echo:?}"));
            p.report(message.map(|message| answer.finding(&MOJIBAKE, message).subject("server")));
            echo.is_none()
        }
        Outcome::Ignored(request) => {
            p.report(
                MOJIBAKE
                    .finding("a request with a name beyond ASCII got no answer")
                    .during(&request),
            );
            false
        }
        Outcome::Lost => false,
    }
}

/// Whether a request, written by `write`, is served. If not, that is reported.
async fn is_served(
    p: &mut Prober<'_>,
    rule: &Rule,
    how: &str,
    request: Value,
    write: impl AsyncFnOnce(&Session),
) -> bool {
    let finding = |fate: &str| rule.finding(format!("a request {how} {fate}")).cause(how);
    let mut feed = p.session.messages();
    let send = async |session: &Session| {
        let pending = session.expect(&request, Intent::Improper);
        write(session).await;
        pending
    };
    let outcome = p.provoke(finding("brought the server down"), send).await;
    let is_ours = |id: &&str| id.starts_with(MARK) && request["id"] != *id;
    let received = drain(&mut feed);
    let damaged = received
        .iter()
        .filter_map(|message| message["id"].as_str())
        .find(is_ours);
    let fault = match (outcome, damaged) {
        (Outcome::Lost, _) => return false,
        (_, Some(id)) => finding(&format!(
            "was answered with its id {} turned into {id:?}",
            request["id"]
        )),
        (Outcome::Ignored(_), None) => finding("got no answer"),
        (Outcome::Answered(answer), None) if answer.is_error() && is_served_plainly(p).await => {
            finding("was refused").evidence(answer.reply.to_string())
        }
        (Outcome::Answered(_), None) => return true,
    };
    p.report(fault);
    false
}

async fn is_served_plainly(p: &mut Prober<'_>) -> bool {
    // Further errors without an id may be on their way, and would be taken for our answer.
    p.clear_blame().await;
    let answer = p.send(p.cheap_request(), Intent::Optional).await;
    answer.is_some_and(|answer| !answer.is_error())
}

async fn spellings(p: &mut Prober<'_>, reads_utf8: bool) {
    type Spell = fn(&Value) -> String;
    let spellings: [(&str, &str, Spell); 4] = [
        ("ending in CRLF", "", |request| format!("{request}\r\n")),
        ("with spaces, and its id last", "", |request| {
            let [method, params, id] = ["method", "params", "id"].map(|key| &request[key]);
            format!(
                " {{ \"params\" : {params} ,\t\"method\" : {method} , \"jsonrpc\" : \"2.0\" , \"id\" : {id} }} \n"
            )
        }),
        ("with escapes in its strings", "\"id\":1}\n\\", |request| {
            format!("{request}\n")
                .replace('/', "\\/")
                .replace("ping", "\\u0070ing")
        }),
        (
            "with a raw U+2028 in a string",
            "a\u{2028}b\u{85}c",
            |request| format!("{request}\n"),
        ),
    ];
    for (how, padding, spell) in spellings {
        if reads_utf8 || padding.is_ascii() {
            let request = padded(p, padding);
            let line = spell(&request);
            let write = async |session: &Session| session.write_expected(line.as_bytes());
            is_served(p, &SPELLING, how, request, write).await;
        }
    }
}

async fn pipelined(p: &mut Prober<'_>) -> bool {
    let mut requests: Vec<_> = (0..PIPELINE_DEPTH).map(|_| p.cheap_request()).collect();
    requests[1] = p.session.envelope(p.plain_method(), Value::Null);
    let lines: String = requests
        .iter()
        .map(|request| format!("{request}\n"))
        .collect();
    let pending: Vec<_> = requests
        .iter()
        .map(|request| p.session.expect(request, Intent::Improper))
        .collect();
    let blame = PIPELINED.finding(format!(
        "the server did not survive {PIPELINE_DEPTH} requests in one write"
    ));
    if !p
        .survives(blame, |session| session.write_expected(lines.as_bytes()))
        .await
    {
        return false;
    }
    let lost = count_ignored(pending).await;
    if lost > 0 {
        p.report(PIPELINED.finding(format!(
            "{lost} of {PIPELINE_DEPTH} requests in one write got no answer"
        )));
    }
    lost == 0
}

/// The id is the one part of a request that always comes back.
async fn split(p: &mut Prober<'_>, reads_utf8: bool) -> bool {
    let with_id = |p: &Prober, id: &str| {
        let mut request = p.cheap_request();
        request["id"] = format!("{MARK}{id}").into();
        request
    };
    // A server that fails on any string id has been reported for that.
    let echoes_ids = p
        .send(with_id(p, "plain"), Intent::Optional)
        .await
        .is_some_and(|answer| !answer.is_error());
    let whole = with_id(p, &format!("{FOREIGN}-whole"));
    let line = format!("{whole}\n");
    let write = async |session: &Session| session.write_expected(line.as_bytes());
    let in_character = reads_utf8
        && echoes_ids
        && is_served(p, &MOJIBAKE, "with text beyond ASCII", whole, write).await;
    let ahead = p.cheap_request();
    let request = if in_character {
        with_id(p, FOREIGN)
    } else {
        p.cheap_request()
    };
    let lines = format!("{ahead}\n{request}\n");
    let cut = lines.find('日').map_or(lines.len() - 5, |start| start + 1);
    let (head, tail) = lines.as_bytes().split_at(cut);
    let write = async |session: &Session| {
        // The answer to the request ahead proves that the first half has been read.
        let mut ahead = session.expect(&ahead, Intent::Improper);
        session.write_expected(head);
        ahead.within(GRACE).await;
        session.write_expected(tail);
    };
    is_served(p, &SPLIT, "that was written in two parts", request, write).await
}
