//! Sending a step's message, and what it means when nothing comes back.

use std::time::{Duration, Instant};

use serde_json::json;

use super::connection::Connection;
use super::expect::{Checked, FAILED, Failure, SLOW};
use super::step::{Action, Step};
use super::variables::Variables;
use crate::protocol;
use crate::registry::rule;
use crate::session::{Lost, Pending, Reply, Session, death};
use crate::snapshot;

rule!(SILENT = "scenario/missing-notification", Error,
    ["tools/list-changed", "tools/list-changed-legacy", "resources/list-changed",
     "resources/updated-delivered", "prompts/list-changed"],
    what: "A notification that a scenario waits for does not come.",
    why: "Clients cache lists and resources until they are told of a change. Only a scenario \
          knows which call makes one, so these requirements are judged only where it has a `wait`.",
    fix: "send the notification, and declare `listChanged` or `subscribe` in the capabilities");

/// Writes the step's message now. The future gives its reply, if it is to have one.
pub(super) fn send<'s>(
    step: &'s Step,
    connection: &Connection<'s>,
    variables: &Variables,
) -> impl Future<Output = Checked<Option<Reply>>> + use<'s> {
    let (session, started) = (connection.session.clone(), Instant::now());
    let fill = |params| variables.fill(params);
    let pending = match &step.action {
        Action::Request { method, params } => Some(connection.start(method, fill(params))),
        Action::Notify { method, params } => {
            let params = Some(fill(params)).filter(|params| *params != json!({}));
            session.notify(method, params.unwrap_or_default());
            None
        }
        _ => None,
    };
    async move {
        let reply = match (pending, step.cancel, &step.action) {
            (Some(mut pending), Some(delay), _) => {
                if delay.is_zero() || pending.within(delay).await.is_none() {
                    pending.cancel();
                }
                return Ok(None);
            }
            (Some(pending), None, _) => match step.expect.within {
                Some((limit, _)) => finish_within(&session, pending, limit).await,
                None => Some(pending.completed().await),
            },
            (None, _, Action::List(kind)) => {
                let items = session.list(*kind).await;
                Some(items.map_or_else(
                    |reply| reply,
                    |items| Reply::Result(json!({kind.field(): items})),
                ))
            }
            _ => return Ok(None),
        };
        match step.expect.within {
            Some((limit, line)) if reply.is_none() || started.elapsed() > limit => {
                let limit = humantime::format_duration(limit);
                Err(Failure::new(
                    &SLOW,
                    line,
                    format!("there was no answer within {limit}"),
                ))
            }
            _ => Ok(reply),
        }
    }
}

/// `None` if the first answer does not come in time, which the session is not to report as well.
async fn finish_within(session: &Session, mut pending: Pending, limit: Duration) -> Option<Reply> {
    let Some(reply) = pending.within(limit).await else {
        pending.cancel();
        return None;
    };
    let request = pending.request();
    let interim = reply
        .result()
        .filter(|result| result["resultType"] == "input_required");
    Some(
        match interim.and_then(|interim| session.retry_params(request, interim)) {
            Some(params) => Box::pin(session.request(protocol::method(request), params)).await,
            None => reply,
        },
    )
}

pub(super) fn lost(line: usize, why: &Lost) -> Box<Failure> {
    let mut failure = Failure::new(&FAILED, line, format!("the step failed: {why}"));
    failure.is_consequence = !matches!(why, Lost::TimedOut);
    failure.help = Some(match why {
        Lost::TimedOut => {
            "if the step is meant to be slow, give it `expect: {within: 60s}`".to_owned()
        }
        _ => "run it again with -v to see the messages up to this point".to_owned(),
    });
    match why {
        Lost::Exited(exit) if !exit.log.trim().is_empty() => {
            failure.with("stderr", death::last_words(&exit.log))
        }
        _ => failure,
    }
}

pub(super) fn silence(
    line: usize,
    method: &str,
    patience: Duration,
    connection: &Connection<'_>,
) -> Box<Failure> {
    let patience = humantime::format_duration(patience);
    let failure = Failure::new(
        &SILENT,
        line,
        format!("no such {method} came within {patience}"),
    );
    match connection.latest(method) {
        Some(other) => failure.with(
            "latest",
            snapshot::without_plumbing(&other["params"]).to_string(),
        ),
        None => failure,
    }
}
