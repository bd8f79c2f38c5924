//! Finding out which eras a server speaks, each on a process of its own.

use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::finding::Finding;
use crate::protocol::{Revision, Surface, code, meta};
use crate::registry::rule;
use crate::run::{Launch, Run, Survey};
use crate::session::{Intent, Lost, Reply, Session, death};
use crate::start;

/// Once one era has answered, the other gets as long again, and this much.
const STRAGGLER_GRACE: Duration = Duration::from_secs(2);

rule!(NO_ERA = "start/handshake-refused", Error, [],
    what: "The server accepts neither `initialize` nor `server/discover`, or agrees only on a revision that does not exist.",
    why: "No client can open a session with it.",
    fix: "answer `initialize` with the client's protocolVersion if you speak it, else with the newest that you do");

rule!(NO_DISCOVER = "discover/missing", Error, ["discover/implemented"],
    what: "The server serves 2026-07-28 requests, but not `server/discover`.",
    why: "Clients take it for a server of an earlier revision, and send `initialize`.",
    fix: "implement server/discover, which every 2026-07-28 server must have");

rule!(UPSET_BY_DISCOVER = "discover/upsets-legacy-server", Note, ["version/dual-era-selection"],
    what: "A server of the earlier revisions dies or stays silent when its first request is `server/discover`.",
    why: "That is legal, but a 2026-07-28 client opens with it, and has to wait or restart the server before it can fall back.",
    fix: "answer unknown methods with error -32601, also before `initialize`");

struct Attempt {
    revision: Revision,
    session: Option<Session>,
    reply: Reply,
    took: Duration,
    surface: Option<Surface>,
}

impl Attempt {
    fn answered(&self) -> bool {
        !self.reply.is_lost()
    }

    fn exited(&self) -> bool {
        matches!(self.reply, Reply::Lost(Lost::Exited(_)))
    }

    async fn close(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }
}

/// The survey and, for each of its eras, the session on which it was made, if that is still open.
pub(super) async fn open(run: &Run) -> (Survey, Vec<Option<Session>>) {
    let mut attempts = match run.settings.revision {
        Some(revision) => vec![attempt(run, revision, &Cell::default()).await],
        None => both(run).await.into(),
    };
    match attempts.iter().find(|attempt| attempt.surface.is_some()) {
        Some(opened) => run.note_first_start(opened.took),
        None => explain_no_era(run, &mut attempts).await,
    }
    let mut survey = Survey::default();
    let mut sessions = Vec::new();
    if let [
        modern,
        Attempt {
            surface: Some(_), ..
        },
    ] = &attempts[..]
    {
        judge_legacy_only(run, modern).await;
    }
    let slowest = attempts
        .iter()
        .find(|attempt| attempt.surface.is_some())
        .map(|attempt| (attempt.took, attempt.revision));
    for mut attempt in attempts {
        let Some(surface) = attempt.surface.take() else {
            // What it buffered is also in the other process, so nobody need wait for its exit.
            if let Some(session) = &attempt.session {
                session.kill().await;
            }
            continue;
        };
        run.spoke(surface.revision);
        let era = if surface.revision.is_modern() {
            &mut survey.modern
        } else {
            &mut survey.legacy
        };
        *era = Some(surface);
        sessions.push(attempt.session);
    }
    if let Some((took, revision)) = slowest {
        start::judge_speed(run, took, revision).await;
    }
    (survey, sessions)
}

async fn both(run: &Run) -> [Attempt; 2] {
    let deadline = Cell::default();
    let alone = async |revision| attempt(run, revision, &Cell::default()).await;
    let (mut modern, mut legacy) = tokio::join!(
        attempt(run, Revision::MODERN, &deadline),
        attempt(run, Revision::LATEST_LEGACY, &deadline)
    );
    if !run.target.is_stdio() {
        return [modern, legacy];
    }
    if !modern.answered() && legacy.exited() {
        // The other copy may have held a lock, and then died of `server/discover`.
        modern.close().await;
        legacy = alone(Revision::LATEST_LEGACY).await;
    }
    let (alive, lost) = match (modern.answered(), legacy.answered()) {
        (true, false) => (&mut modern, &mut legacy),
        (false, true) => (&mut legacy, &mut modern),
        _ => return [modern, legacy],
    };
    // Was it the opening that the lost copy could not take, or the company?
    let mut twin = attempt(
        run,
        alive.revision,
        &Cell::new(Some(Instant::now() + 2 * alive.took + STRAGGLER_GRACE)),
    )
    .await;
    twin.close().await;
    lost.close().await;
    if twin.answered() {
        if lost.exited() {
            *lost = alone(lost.revision).await;
        }
    } else {
        alive.close().await;
        run.run_one_at_a_time();
        run.report(single_instance(&twin.reply));
        *lost = attempt(
            run,
            lost.revision,
            &Cell::new(Some(Instant::now() + 2 * alive.took + STRAGGLER_GRACE)),
        )
        .await;
        lost.close().await;
    }
    [modern, legacy]
}

fn single_instance(twin: &Reply) -> Finding {
    let finding = start::SINGLE_INSTANCE.finding(format!(
        "the server cannot run twice at once: in the second copy, {}",
        twin.text()
    ));
    match twin {
        Reply::Lost(Lost::Exited(exit)) => finding.evidence(death::tail(&exit.log)),
        _ => finding,
    }
}

/// Greets a new process and lists what it offers. An answer sets the `deadline` of the attempt beside it.
async fn attempt(run: &Run, revision: Revision, deadline: &Cell<Option<Instant>>) -> Attempt {
    let started = Instant::now();
    let session = match run.connect(&Launch::default(), true).await {
        Ok(session) => session,
        Err(why) => {
            return Attempt {
                revision,
                session: None,
                reply: Reply::Lost(why),
                took: started.elapsed(),
                surface: None,
            };
        }
    };
    let given_up = async {
        while deadline
            .get()
            .is_none_or(|deadline| Instant::now() < deadline || session.is_working())
        {
            sleep(Duration::from_millis(100)).await;
        }
    };
    let reply = tokio::select! {
        reply = session.greet(revision, Intent::Optional) => reply,
        () = given_up => Reply::Lost(Lost::TimedOut),
    };
    let took = started.elapsed();
    let opened = reply
        .result()
        .is_some_and(|result| !revision.is_modern() || is_discovery(result));
    // A modern-only server that is slow to discover may refuse `initialize` at once.
    if opened {
        deadline.set(Some(Instant::now() + took + STRAGGLER_GRACE));
    }
    let surface = if opened && agrees(run, revision, &session) {
        Some(session.surface().await)
    } else {
        None
    };
    Attempt {
        revision,
        session: Some(session),
        reply,
        took,
        surface,
    }
}

/// A lax legacy server answers every method with `{}`.
fn is_discovery(result: &Value) -> bool {
    match result["supportedVersions"].as_array() {
        Some(versions) => versions
            .iter()
            .any(|version| version == Revision::MODERN.as_str()),
        None => {
            result.get("supportedVersions").is_some()
                || (result.get("capabilities").is_some() && result.get("resultType").is_some())
        }
    }
}

fn agrees(run: &Run, asked: Revision, session: &Session) -> bool {
    let greeting = session.greeting();
    let Some(offered) = greeting["protocolVersion"]
        .as_str()
        .filter(|_| !asked.is_modern())
    else {
        return true;
    };
    if !offered
        .parse()
        .is_ok_and(|offered: Revision| !offered.is_modern())
    {
        let message = format!(
            "asked for {asked}, the server offers {offered:?}, which is no revision that has `initialize`"
        );
        run.report(
            NO_ERA
                .finding(message)
                .subject("initialize")
                .revision(asked),
        );
    } else if run.settings.revision.is_some() && offered != asked.as_str() {
        run.give_up(format!(
            "the server does not speak revision {asked}: it offers {offered}"
        ));
        return false;
    }
    true
}

async fn judge_legacy_only(run: &Run, modern: &Attempt) {
    match &modern.reply {
        _ if modern.surface.is_some() => {}
        Reply::Lost(why @ (Lost::Exited(_) | Lost::TimedOut)) => {
            let finding = UPSET_BY_DISCOVER
                .finding(format!("when server/discover was the first request, {why}"))
                .subject("server/discover");
            run.report(match why {
                Lost::Exited(exit) => finding.evidence(death::tail(&exit.log)),
                _ => finding,
            });
        }
        _ => _ = lacks_discover(run, modern, false).await,
    }
}

/// Reports a server that refused `server/discover` and yet knows the modern era.
async fn lacks_discover(run: &Run, modern: &Attempt, refuses_initialize: bool) -> bool {
    let (Some(session), Some(refusal)) = (&modern.session, modern.reply.code()) else {
        return false;
    };
    if refusal == code::UNSUPPORTED_VERSION {
        return false;
    }
    session.excuse();
    let version = if refuses_initialize {
        Revision::MODERN.as_str()
    } else {
        "2999-01-01"
    };
    let request = session.envelope(
        "tools/list",
        json!({"_meta": {meta::PROTOCOL_VERSION: version}}),
    );
    let reply = session
        .send(request, Intent::Optional)
        .within(Duration::from_secs(1))
        .await;
    let is_modern = reply.is_some_and(|reply| {
        reply.code() == Some(code::UNSUPPORTED_VERSION)
            || (refuses_initialize
                && reply
                    .result()
                    .is_some_and(|result| result.get("resultType").is_some()))
    });
    if is_modern {
        let finding = NO_DISCOVER
            .finding("the server handles 2026-07-28 requests but refuses server/discover");
        run.report(
            finding
                .subject("server/discover")
                .evidence(modern.reply.to_string())
                .revision(Revision::MODERN),
        );
    }
    is_modern
}

async fn explain_no_era(run: &Run, attempts: &mut [Attempt]) {
    if run.failure().is_some() {
        return;
    }
    if let [modern, legacy] = attempts {
        if lacks_discover(run, modern, legacy.answered()).await {
            return;
        }
        modern.close().await;
    }
    let Some(last) = attempts.last_mut() else {
        return;
    };
    match &last.reply {
        Reply::Lost(Lost::Exited(exit)) => {
            let about_headers = exit.log.to_lowercase().contains("content-length")
                && start::wants_headers(run).await;
            run.report(if about_headers {
                crate::session::stdout::content_length()
            } else {
                start::exited(run, exit)
            });
        }
        Reply::Lost(Lost::TimedOut | Lost::Frozen) => {
            if let Some(session) = last.session.take() {
                run.report(start::silent(run, session, last.took).await);
            }
        }
        Reply::Lost(Lost::Other(why)) => {
            if let Some(session) = &last.session {
                session.close().await;
            }
            if !run
                .findings
                .any(|finding| finding.severity == crate::Severity::Error)
            {
                run.report(
                    start::SILENT
                        .finding(format!("the server's first request got no answer: {why}")),
                );
            }
        }
        refusal if run.settings.revision.is_some() => {
            run.give_up(format!(
                "the server does not speak revision {}: it answered with {refusal}",
                last.revision
            ));
        }
        refusal => run.report(
            NO_ERA
                .finding("the server refuses both server/discover and initialize")
                .subject("initialize")
                .evidence(refusal.to_string()),
        ),
    }
}
