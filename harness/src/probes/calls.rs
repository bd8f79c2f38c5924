//! Each tool, called with ordinary arguments under the conditions that bring out protocol faults.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::changes::Changes;
use super::prober::{Answer, GRACE, MOMENT, Prober, drain};
use super::resources::MAX_SAMPLED;
use super::slow::{self, Patience};
use super::{logging, questions, tasks, tools};
use crate::finding::Finding;
use crate::protocol::{self, code, meta};
use crate::registry::rule;
use crate::run::Permission;
use crate::schema::{self, Role};
use crate::session::Intent;

rule!(NOT_CALLABLE = "tools/listed-but-unknown", Error, [],
    what: "A listed tool is unknown to tools/call, or that method is missing.",
    why: "The model sees the tool, and every call of it fails.",
    fix: "handle every name that tools/list gives, spelled the same way");

/// Tools for each kind of further call. More would try the same code again.
const MAX_REPEATED: usize = 5;
/// Tools called in each older revision.
const MAX_IN_OLDER_REVISION: usize = 50;
const SLOW_BUDGET: Duration = Duration::from_secs(30);

/// A call that we may make.
#[derive(Clone)]
pub(super) struct Call<'a> {
    pub(super) tool: &'a Value,
    pub(super) params: Value,
    /// Whether it may also be made wrongly, or be confirmed.
    pub(super) is_unrestricted: bool,
}

/// What the server did during a call.
struct Observed<'a> {
    call: Call<'a>,
    answer: Answer,
    is_quick: bool,
    notified: bool,
    asked: bool,
}

/// In an order that gives readers something to read, before it is deleted.
fn permitted_calls<'a>(p: &Prober<'a>) -> impl Iterator<Item = Call<'a>> + use<'a> {
    let run = p.run;
    let mut tools: Vec<_> = p.surface.tools.iter().collect();
    tools.sort_by_cached_key(|tool| {
        let words = schema::words(tool["name"].as_str().unwrap_or_default());
        let removes = words
            .iter()
            .any(|word| ["delete", "remove", "clear", "reset", "drop"].contains(&word.as_str()));
        (removes, is_read_only(tool))
    });
    tools.into_iter().filter_map(move |tool| {
        let name = tool["name"].as_str()?;
        let is_unrestricted = match run.permission(tool) {
            Permission::Refused(_) => return None,
            permission => permission == Permission::Any,
        };
        let example = run
            .settings
            .examples
            .get(name)
            .and_then(|examples| examples.first());
        let arguments = example
            .cloned()
            .or_else(|| slow::ordinary_arguments(&tool["inputSchema"]))?;
        let params = json!({"name": name, "arguments": arguments});
        Some(Call {
            tool,
            params,
            is_unrestricted,
        })
    })
}

pub(super) fn is_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

/// Shows the judge what the tools do for an older or a plainer client. A slow call is left running.
pub(super) async fn call_briefly(p: &mut Prober<'_>) {
    for call in permitted_calls(p).take(MAX_IN_OLDER_REVISION) {
        let mut pending = p.session.start("tools/call", call.params);
        if pending.within(MOMENT).await.is_none() {
            // Only a server that works on several requests at once can go on.
            let mut fence = p.session.send(p.cheap_request(), Intent::Optional);
            if fence.within(GRACE).await.is_none() {
                return;
            }
        }
        p.revive().await;
    }
}

pub(super) async fn probe(p: &mut Prober<'_>) {
    let mut calls = permitted_calls(p).peekable();
    if calls.peek().is_none() {
        return;
    }
    set_legacy_level(p, "debug").await;
    let mut changes = Changes::watch(p).await;
    let mut patience = Patience::default();
    let mut observed = Vec::new();
    let mut slow_time = Duration::ZERO;
    for (index, call) in calls.enumerate() {
        if slow_time > SLOW_BUDGET {
            p.run.skip(
                "progress and logging of some tools",
                "the calls before them took too long",
            );
            break;
        }
        let began = Instant::now();
        if let Some(seen) = observe(p, call, index, &mut patience).await {
            p.report(missing_tool(&seen.answer));
            if let Some(params) = with_cat(&seen.call).filter(|_| p.session.is_stdio()) {
                slow::call(p, params, &mut patience).await;
            }
            if seen.asked {
                questions::probe(p, &seen.call).await;
            }
            changes.after(p, &seen.call).await;
            if observed.len() < MAX_SAMPLED {
                observed.push(seen);
            }
        }
        slow_time += began.elapsed().saturating_sub(MOMENT);
    }
    changes.finish(p).await;
    repeat(p, &observed).await;
}

/// For a tool that runs commands, the most harmless one that reads its stdin.
fn with_cat(call: &Call) -> Option<Value> {
    let mut params = call.params.clone();
    let mut arguments = params["arguments"].as_object_mut()?.values_mut();
    *arguments.find(|value| **value == Role::Command.plain())? = "cat".into();
    call.is_unrestricted.then_some(params)
}

fn missing_tool(answer: &Answer) -> Option<Finding> {
    let name = answer.request["params"]["name"].as_str()?.to_lowercase();
    let mut text = answer.reply.text().to_lowercase();
    text.retain(|c| !"'\"`:".contains(c));
    let denials = [
        format!("unknown tool {name}"),
        format!("tool {name} not found"),
        format!("tool not found {name}"),
    ];
    let is_denied = answer.reply.failed()
        && denials
            .iter()
            .any(|denial| text.trim_end_matches('.').ends_with(denial));
    let message = "the tool is listed, but a call is told that it does not exist";
    (is_denied || answer.reply.code() == Some(code::METHOD_NOT_FOUND)).then(|| {
        answer
            .finding(&NOT_CALLABLE, message)
            .about(&answer.request)
    })
}

async fn set_legacy_level(p: &mut Prober<'_>, level: &str) {
    if !p.is_modern() && p.surface.declares("logging") {
        logging::set_level(p, level).await;
    }
}

/// Calls with a progress token, and with logs switched on.
async fn observe<'a>(
    p: &mut Prober<'_>,
    call: Call<'a>,
    index: usize,
    patience: &mut Patience,
) -> Option<Observed<'a>> {
    let mut params = call.params.clone();
    params["_meta"]["progressToken"] = match p.is_modern() {
        true => format!("token-{index}").into(),
        false => index.into(),
    };
    if p.is_modern() {
        params["_meta"][meta::LOG_LEVEL] = "debug".into();
    }
    let (mut feed, start) = (p.session.messages(), Instant::now());
    let answer = slow::call(p, params, patience).await?;
    let received = drain(&mut feed);
    let sent = |methods: &[&str]| {
        received
            .iter()
            .any(|message| methods.contains(&protocol::method(message)))
    };
    Some(Observed {
        is_quick: start.elapsed() < MOMENT * 2,
        notified: sent(&["notifications/progress", "notifications/message"]),
        asked: answer.asks_for_input()
            || sent(&["elicitation/create", "sampling/createMessage", "roots/list"]),
        call,
        answer,
    })
}

/// Further calls of the tools that turned out to be worth one.
async fn repeat(p: &mut Prober<'_>, observed: &[Observed<'_>]) {
    let chosen = |test: fn(&Observed) -> bool| {
        observed
            .iter()
            .filter(move |seen| !seen.asked && test(seen))
            .take(MAX_REPEATED)
    };
    // Without a token and with logs off, the judge must now see neither.
    for seen in chosen(|seen| seen.notified) {
        set_legacy_level(p, "emergency").await;
        let mut params = seen.call.params.clone();
        p.ask("tools/call", params.clone()).await;
        if seen.is_quick {
            params["_meta"] = match p.is_modern() {
                true => json!({meta::LOG_LEVEL: "emergency", "progressToken": 0}),
                false => json!({"progressToken": "0"}),
            };
            p.ask("tools/call", params).await;
        }
    }
    let worked = |seen: &Observed| seen.is_quick && !seen.answer.reply.failed();

    if let Some(seen) = chosen(worked).next() {
        tools::probe_case(p, seen.call.params.clone()).await;
    }
    if tasks::are_advertised(p) {
        for seen in observed {
            tasks::probe_call(p, seen.call.params.clone()).await;
        }
    }
}
