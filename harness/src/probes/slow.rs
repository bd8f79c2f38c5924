//! What can be seen only while a call is running: whether stdin is still read, and cancellation.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::cancellation;
use super::prober::{Answer, GRACE, MOMENT, Prober, count_ignored, drain};
use crate::finding::{Finding, Severity};
use crate::platform::{self, ProcessInfo};
use crate::protocol;
use crate::registry::rule;
use crate::schema::{self, Validator};
use crate::session::{Intent, Pending, Reply};

rule!(STDIN_EATEN = "stdin/lost-during-call", Error, [],
    what: "Requests that are sent while a tool runs never reach the server.",
    why: "Usually the tool starts a child process that inherits the server's stdin and reads the client's messages. A tool that takes a command is also given `cat`.",
    fix: "give child processes no stdin: stdin=subprocess.DEVNULL in Python, stdio: [\"ignore\", ...] in Node");
rule!(pub(super) IGNORED = "cancel/ignored", Warning, ["cancel/no-response", "cancel/silent-after-cancel-stdio"],
    what: "A call is answered, or a subscription goes on, well after it was cancelled.",
    why: "The user has stopped it, and the client no longer knows its id. An error that only confirms the cancellation, as Python SDK 1 sends, is a note.",
    fix: "stop the work when notifications/cancelled names the request, and send nothing more for it");

/// The waits before each ping, in milliseconds. A quick call is over before the first.
const PING_GAPS: [u64; 4] = [40, 40, 60, 60];
/// An answer this soon after a cancellation may have crossed with it.
const CROSSING: Duration = Duration::from_millis(50);
const CANCELLED_TOKEN: &str = "cancelled";

/// What one session may still spend on calls that are slow while the server stays responsive.
pub(super) struct Patience {
    time: Duration,
    cancellations: usize,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(3),
            cancellations: 2,
        }
    }
}

/// Ordinary arguments, with any that says how long to take set just long enough to cancel.
pub(super) fn ordinary_arguments(input_schema: &Value) -> Option<Value> {
    let mut arguments = schema::ordinary(input_schema).filter(Value::is_object)?;
    for (name, property) in input_schema["properties"].as_object().into_iter().flatten() {
        let words = schema::words(name);
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
        let in_milliseconds = has(&["ms", "millis", "milliseconds"]);
        if has(&["timeout"])
            || !(in_milliseconds || has(&["seconds", "secs", "duration", "delay", "sleep"]))
        {
            continue;
        }
        let described = property["description"]
            .as_str()
            .unwrap_or_default()
            .contains("millisecond");
        let candidates = if in_milliseconds || described {
            vec![json!(400)]
        } else {
            vec![json!(0.4), json!(1)]
        };
        let is_numeric = property["type"] == "number" || property["type"] == "integer";
        if let Ok(validator) = Validator::lenient(property)
            && let Some(value) = candidates
                .into_iter()
                .find(|value| is_numeric && validator.is_valid(value))
        {
            arguments[name] = value;
        }
    }
    Some(arguments)
}

/// The first answer to a call, unless it is lost or takes more than our patience.
pub(super) async fn call(
    p: &mut Prober<'_>,
    params: Value,
    patience: &mut Patience,
) -> Option<Answer> {
    let (mut feed, before) = (p.session.messages(), processes(p));
    let mut pending = p.session.start("tools/call", params.clone());
    let (request, start) = (pending.request().clone(), Instant::now());
    let (mut reply, mut pings) = (None, Vec::new());
    for gap in PING_GAPS {
        reply = pending.within(Duration::from_millis(gap)).await;
        if reply.is_some() {
            break;
        }
        pings.push(p.session.send(p.cheap_request(), Intent::Optional));
    }
    if reply.is_none()
        && let Some(child) = reading_child(p, &before)
    {
        let message = format!(
            "the tool started `{child}`, which reads the server's stdin and takes the client's messages"
        );
        p.report(STDIN_EATEN.finding(message).about(&request));
        p.session.kill().await;
        p.revive().await;
        return None;
    }
    let sent = pings.len();
    let pings = unanswered(pings).await;
    let reply = match reply.or_else(|| pending.try_reply()) {
        Some(reply) => reply,
        None if pings.is_empty() => outlast(p, pending, params, start, patience).await?,
        None => pending.await,
    };
    // A server that waits for our answer to a question of its own may fairly skip other lines.
    let is_question =
        |message: &Value| message.get("method").is_some() && message.get("id").is_some();
    if !pings.is_empty() && p.session.fence().await && !drain(&mut feed).iter().any(is_question) {
        let lost = count_ignored(pings).await;
        if lost > 0 {
            let message = format!(
                "{lost} of {sent} requests sent while the tool ran were never answered: something else, such as a child process, read them from stdin"
            );
            p.report(STDIN_EATEN.finding(message).about(&request));
        }
    }
    p.answer(request, reply).await
}

fn processes(p: &Prober) -> Vec<ProcessInfo> {
    p.session
        .pid()
        .map(platform::process_tree)
        .unwrap_or_default()
}

/// The name of a process that is new since `before`, and is waiting for our next message.
fn reading_child(p: &Prober, before: &[ProcessInfo]) -> Option<String> {
    let is_new = |process: &ProcessInfo| before.iter().all(|old| old.pid != process.pid);
    let mut new = processes(p).into_iter().filter(is_new);
    new.find(|child| before.iter().any(|old| child.is_reading_stdin_of(old.pid)))
        .map(|child| child.name)
}

async fn unanswered(requests: Vec<Pending>) -> Vec<Pending> {
    let deadline = Instant::now() + GRACE;
    let mut left = Vec::new();
    for mut request in requests {
        if request
            .within(deadline.saturating_duration_since(Instant::now()))
            .await
            .is_none()
        {
            left.push(request);
        }
    }
    left
}

/// Waits for a slow call. Meanwhile a twin of it is cancelled, whose answer would be due just after.
async fn outlast(
    p: &mut Prober<'_>,
    mut pending: Pending,
    mut params: Value,
    start: Instant,
    patience: &mut Patience,
) -> Option<Reply> {
    let mut twin = None;
    if patience.cancellations > 0 && p.can_notify() {
        patience.cancellations -= 1;
        params["_meta"]["progressToken"] =
            format!("{CANCELLED_TOKEN}-{}", patience.cancellations).into();
        twin = cancel_running(p, params).await;
    }
    let (lag, mut feed) = (start.elapsed(), p.session.notifications());
    let reply = pending.within(patience.time).await;
    patience.time = patience.time.saturating_sub(start.elapsed()).max(MOMENT);
    if let Some(mut twin) = twin {
        let late = twin
            .within(if reply.is_some() {
                lag.min(GRACE)
            } else {
                Duration::ZERO
            })
            .await;
        let token = &twin.request()["params"]["_meta"]["progressToken"];
        let progressed = drain(&mut feed)
            .iter()
            .any(|message| message["params"]["progressToken"] == *token);

        match late {
            Some(Reply::Lost(_)) => {}
            Some(reply) => p.report(answered(&twin, &reply)),
            None if progressed && p.is_modern() => {
                let finding =
                    IGNORED.finding("progress was reported well after the call was cancelled");
                p.report(finding.about(twin.request()).severity(Severity::Note));
            }
            None => {}
        }
        p.clear_blame().await;
    }
    reply
}

fn answered(cancelled: &Pending, reply: &Reply) -> Finding {
    let finding = match reply {
        Reply::Error(_) => IGNORED
            .finding("the cancelled call was answered with an error")
            .severity(Severity::Note),
        _ => IGNORED.finding("the call was answered well after it was cancelled"),
    };
    finding
        .about(cancelled.request())
        .evidence(reply.to_string())
}

/// The call, if it was running when it was cancelled and has not been answered since.
async fn cancel_running(p: &mut Prober<'_>, params: Value) -> Option<Pending> {
    let mut call = p.session.start("tools/call", params);
    if call.within(CROSSING).await.is_some() {
        return None;
    }
    let request = call.request().clone();
    let blame = cancellation::fatal(&format!(
        "a running call of {}",
        protocol::subject(&request)
    ))
    .during(&request);
    if !p.survives(blame.clone(), |_| call.cancel()).await {
        return None;
    }
    match call.within(CROSSING).await {
        None => {
            // The server may yet die when the cancelled work ends.
            p.session.blame(Some(blame));
            return Some(call);
        }
        Some(reply @ Reply::Error(_)) => p.report(answered(&call, &reply)),
        Some(_) => {}
    }
    None
}
