//! The findings for a server that dies, freezes, floods or leaves a request unanswered.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use humantime::format_duration;
use regex::Regex;
use serde_json::Value;

use super::inbox::State;
use super::stdout::Moment;
use super::{Exit, Intent};
use crate::finding::{Finding, Severity};
use crate::protocol;
use crate::registry::rule;
use crate::run::Run;
use crate::text::clip;

const TAIL_LINES: usize = 12;
const FLOOD_INSTEAD_OF_ANSWERS: usize = 2000;

rule!(pub(crate) CRASH = "process/crash", Error, [],
    what: "The server exited, or closed its stdout, without being asked to.",
    why: "The client loses every tool until the user restarts it. Any such exit counts, status 0 too. \
          Dying of input that no proper client sends is a warning.",
    fix: "catch the failure and answer with an error; only the end of stdin should end the process");

rule!(FROZEN = "process/frozen", Error, [],
    what: "The server stopped answering anything.",
    why: "A request timed out, and so did two simple ones sent after it. To the user, the client hangs.",
    fix: "bound the work, and keep blocking calls out of the loop that reads stdin; if it is only slow, raise --timeout");

rule!(pub(crate) UNANSWERED = "process/unanswered", Error, ["jsonrpc/request-answered"],
    what: "A request got no answer in time, while the server went on answering others.",
    why: "The client waits until its own timeout. For a tool call, a prompt or a read, which may just be slow, this is a warning.",
    fix: "answer every request on every path, with an error if need be; if it is only slow, raise --timeout");

rule!(FLOOD = "process/flood", Error, [],
    what: "The server wrote 250,000 messages or lines in a row without answering a request, or 2,000 and then no answer in time.",
    why: "Clients spend their time and memory on reading them. The server is killed.",
    fix: "limit the rate of notifications and logs");

pub(crate) fn is_silence(finding: &Finding) -> bool {
    finding.rule == FROZEN.id || finding.rule == UNANSWERED.id
}

pub(super) fn crash(state: &mut State, exit: &Exit, run: &Run) -> Finding {
    let log = tail(&run.secrets.mask(&exit.log));
    let fatal_line = fatal_line(&log).map(|line| format!("{exit}: {line}"));
    if let Some(mut blamed) = state.blame.take() {
        blamed.fatal_line = fatal_line;
        blamed.message = format!("{}: it {exit}", blamed.message);
        return blamed.evidence(log).revision(state.revision);
    }
    let mut finding = match state.moment() {
        Moment::During { request, .. } => {
            CRASH.finding(format!("the server {exit}")).about(&request)
        }
        Moment::After(Some(last)) => CRASH
            .finding(format!("the server {exit} after this message"))
            .about(&last),
        _ => CRASH.finding(format!("the server {exit}")),
    };
    if state
        .in_flight()
        .first()
        .is_some_and(|oldest| oldest.intent == Intent::Improper)
    {
        finding = finding.severity(Severity::Warning);
    }
    finding.fatal_line = fatal_line;
    finding
        .cause(format!("{exit}: {}", signature(&log)))
        .evidence(log)
        .revision(state.revision)
}

/// With no `waited`, the server was seen to be waiting for input.
pub(super) fn freeze(
    state: &mut State,
    request: &Arc<Value>,
    waited: Option<Duration>,
    log: &str,
) -> Finding {
    if state.unasked >= FLOOD_INSTEAD_OF_ANSWERS {
        return flood(state, state.unasked, "");
    }
    let how = waited.map_or_else(
        || "reads requests but answers none any more".to_owned(),
        |waited| {
            format!(
                "did not answer within {}, nor anything after that",
                format_duration(waited)
            )
        },
    );
    let finding = match state.blame.take() {
        Some(mut blamed) => {
            blamed.message = format!("{}: it {how}", blamed.message);
            blamed
        }
        None => FROZEN.finding(format!("the server {how}")).about(request),
    };
    finding.evidence(tail(log)).revision(state.revision)
}

pub(super) fn unanswered(
    request: &Arc<Value>,
    waited: Option<Duration>,
    came_late: bool,
) -> Finding {
    let method = protocol::method(request);
    let message = match waited.map(format_duration) {
        Some(waited) if came_late => format!("{method} took longer than {waited}"),
        Some(waited) => {
            format!("{method} got no answer within {waited}, though other requests did")
        }
        None => {
            format!("the server read {method} and went on to the next request without answering it")
        }
    };
    let may_be_slow = came_late
        || (waited.is_some() && matches!(method, "tools/call" | "prompts/get" | "resources/read"));
    UNANSWERED
        .finding(message)
        .about(request)
        .severity(if may_be_slow {
            Severity::Warning
        } else {
            Severity::Error
        })
}

pub(super) fn flood(state: &State, count: usize, sample: &str) -> Finding {
    let finding = FLOOD.finding(format!(
        "the server flooded its output: {count} messages or lines came without an answer"
    ));
    // A flood goes on, so the request in flight need not be the one that set it off.
    let finding = state.moment().locate(finding).subject("server");
    finding.evidence(clip(sample, 200))
}

/// The end of a log, from its error on if a runtime printed a long stack after that.
pub(crate) fn tail(log: &str) -> String {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("the pattern is fixed"));
    let log = COLOUR.replace_all(log, "");
    let lines: Vec<&str> = log
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.trim_matches([' ', '^', '~', '|']).is_empty())
        .collect();
    let last = lines.len().saturating_sub(TAIL_LINES);
    let start = lines
        .iter()
        .rposition(|line| names_error(line))
        .map_or(last, |error| last.min(error.saturating_sub(2)));
    let shown: Vec<_> = lines[start..]
        .iter()
        .take(TAIL_LINES)
        .map(|line| clip(line, 240))
        .collect();
    shown.join("\n")
}

/// The one line of a log that says most about why the server died.
pub(crate) fn last_words(log: &str) -> String {
    let tail = tail(log);
    let error = tail.lines().rfind(|line| names_error(line));
    error
        .or(tail.lines().last())
        .unwrap_or_default()
        .trim()
        .to_owned()
}

fn names_error(line: &str) -> bool {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[ |]*([A-Za-z_.]*(Error|Exception)( \[[A-Z_]+\])?(:|$)|panic:|fatal error:|thread .* panicked at)")
            .expect("the pattern is fixed")
    });
    ERROR.is_match(line)
}

/// The last error in a log, with the nearest line that names a place in the source.
fn fatal_line(tail: &str) -> Option<String> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[^ ("]+\.[a-z]{1,4}(", line |:)[0-9]+"#).expect("the pattern is fixed")
    });
    let lines: Vec<&str> = tail.lines().collect();
    let error = lines.iter().rposition(|line| names_error(line))?;
    let places = lines
        .iter()
        .enumerate()
        .filter_map(|(at, line)| Some((at, PLACE.find(line)?)));
    let (at, place) = places.min_by_key(|(at, _)| at.abs_diff(error))?;
    // Rust names the place, and a thread that differs, on one line, and the error on the next.
    let error = lines.get(error + usize::from(at == error))?;
    Some(format!("{} {}", place.as_str(), error.trim()))
}

/// The kind of error in a log, without the values that differ from one input to the next.
fn signature(tail: &str) -> String {
    let error = tail
        .lines()
        .rfind(|line| names_error(line))
        .unwrap_or_default()
        .trim_start_matches([' ', '|']);
    let kind = if error.starts_with("thread ") {
        "panic"
    } else {
        error.split(':').next().unwrap_or_default()
    };
    kind.to_owned()
}
