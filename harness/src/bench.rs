//! Timing a server: its start, a bare round trip, and each tool that may be called.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;
use wildmatch::WildMatch;

use crate::outcome::Timing;
use crate::protocol::{Revision, Surface};
use crate::registry::rule;
use crate::run::{Launch, Permission, Run};
use crate::schema;
use crate::session::Session;

const STARTS: usize = 3;
/// Percentiles are taken over the latest this many calls.
const MAX_SAMPLES: usize = 1_000_000;

rule!(OVER_LIMIT = "bench/over-limit", Error, [],
    what: "`mcp-check bench` measured the server as slower than a limit that you gave.",
    why: "The limits are `--max-start`, `--max-p95` and `--min-rate`. Leave room for the noise of a shared CI machine.",
    fix: "find what has slowed the server down, or raise the limit");

pub(crate) struct Plan {
    pub(crate) time: Duration,
    pub(crate) concurrency: usize,
    pub(crate) tools: Vec<String>,
    pub(crate) max_start: Option<Duration>,
    pub(crate) max_p95: Option<Duration>,
    pub(crate) min_rate: Option<f64>,
}

pub(crate) async fn start_up(run: &Run, revision: Revision, plan: &Plan) {
    let mut samples = Vec::new();
    for _ in 0..STARTS {
        let started = Instant::now();
        let Ok(session) = run
            .open(
                Launch {
                    fresh: true,
                    ..Launch::default()
                },
                revision,
            )
            .await
        else {
            return;
        };
        samples.push(started.elapsed());
        session.close().await;
    }
    let timing = summarise("start-up", samples, STARTS as u64, 0, None);
    judge(run, &timing, "median", timing.p50_ms, plan.max_start);
    run.timing(timing);
}

pub(crate) async fn requests(run: &Run, surface: &Surface, plan: &Plan) {
    let Ok(mut session) = run.open(Launch::sandboxed(), surface.revision).await else {
        return;
    };
    run.timing(
        measure(
            &session,
            session.fence_method(),
            session.fence_method(),
            &Value::Null,
            plan,
        )
        .await,
    );
    let wanted = |name: &str| {
        plan.tools.is_empty()
            || plan
                .tools
                .iter()
                .any(|glob| WildMatch::new(glob).matches(name))
    };
    let mut timed = 0;
    for (name, tool) in surface
        .tools
        .iter()
        .filter_map(|tool| Some((tool["name"].as_str().filter(|name| wanted(name))?, tool)))
    {
        let subject = format!("tool {name}");
        let example = run
            .settings
            .examples
            .get(name)
            .and_then(|examples| examples.first().cloned());
        let arguments = match (
            run.permission(tool),
            example.or_else(|| schema::ordinary(&tool["inputSchema"])),
        ) {
            (Permission::Refused(why), _) => Err(why),
            (_, arguments) => arguments.ok_or_else(|| {
                "no valid arguments are known; give an example in mcp-check.toml".to_owned()
            }),
        };
        let Ok(arguments) = arguments.map_err(|why| run.skip(&subject, why)) else {
            continue;
        };
        if !session.is_alive() {
            session.close().await;
            let Ok(fresh) = run.open(Launch::sandboxed(), surface.revision).await else {
                return;
            };
            session = fresh;
        }
        run.progress(format!("timing {name}"));
        let timing = measure(
            &session,
            &subject,
            "tools/call",
            &json!({"name": name, "arguments": arguments}),
            plan,
        )
        .await;
        if timing.errors == timing.count {
            run.skip(&subject, "every call failed, so only its error path was timed; give an example in mcp-check.toml");
        }
        judge(run, &timing, "95th percentile", timing.p95_ms, plan.max_p95);
        if let Some((rate, limit)) = timing
            .per_second
            .zip(plan.min_rate)
            .filter(|(rate, limit)| rate < limit)
        {
            run.report(
                OVER_LIMIT
                    .finding(format!(
                        "{subject} answers {rate:.0} calls a second, under the limit of {limit}"
                    ))
                    .subject(subject)
                    .cause("rate"),
            );
        }
        run.timing(timing);
        timed += 1;
    }
    session.close().await;
    if timed == 0 && (!plan.tools.is_empty() || plan.max_p95.is_some() || plan.min_rate.is_some()) {
        run.give_up("no tool was timed: none matches --tool, or none may be called");
    }
}

async fn measure(
    session: &Session,
    what: &str,
    method: &str,
    params: &Value,
    plan: &Plan,
) -> Timing {
    // The first call may load what later ones find ready.
    session.request(method, params.clone()).await;
    let started = Instant::now();
    let caller = async || {
        let (mut samples, mut count, mut errors) = (VecDeque::new(), 0, 0);
        loop {
            let sent = Instant::now();
            let reply = session.request(method, params.clone()).await;
            if samples.len() * plan.concurrency >= MAX_SAMPLES {
                samples.pop_front();
            }
            samples.push_back(sent.elapsed());
            count += 1;
            errors += u64::from(reply.failed() || reply.is_lost());
            if reply.is_lost() || started.elapsed() >= plan.time {
                return (samples, count, errors);
            }
        }
    };
    let callers = join_all((0..plan.concurrency).map(|_| caller())).await;
    let (count, errors) = callers.iter().fold((0, 0), |(count, errors), caller| {
        (count + caller.1, errors + caller.2)
    });
    let rate = count as f64 / started.elapsed().as_secs_f64();
    summarise(
        what,
        callers
            .into_iter()
            .flat_map(|(samples, ..)| samples)
            .collect(),
        count,
        errors,
        Some(rate),
    )
}

fn summarise(
    what: &str,
    mut samples: Vec<Duration>,
    count: u64,
    errors: u64,
    per_second: Option<f64>,
) -> Timing {
    samples.sort_unstable();
    let percentile = |percent: usize| {
        samples[(samples.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
    };
    Timing {
        what: what.to_owned(),
        count,
        errors,
        per_second,
        p50_ms: percentile(50),
        p95_ms: percentile(95),
        p99_ms: percentile(99),
    }
}

fn judge(run: &Run, timing: &Timing, measure: &str, milliseconds: f64, limit: Option<Duration>) {
    if let Some(limit) = limit.filter(|limit| milliseconds > limit.as_secs_f64() * 1000.0) {
        let message = format!(
            "the {measure} of {} is {milliseconds:.2}ms, over the limit of {}",
            timing.what,
            humantime::format_duration(limit)
        );
        run.report(
            OVER_LIMIT
                .finding(message)
                .subject(&timing.what)
                .cause("time"),
        );
    }
}
