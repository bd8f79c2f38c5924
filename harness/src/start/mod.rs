//! Why a server does not start, or starts only under conditions that clients do not give it.

mod hints;
mod surroundings;

use std::time::Duration;

use humantime::format_duration;
use serde_json::json;

pub(crate) use hints::cannot_spawn;
pub(crate) use surroundings::elsewhere;

use crate::finding::Finding;
use crate::platform::{self, ProcessInfo};
use crate::protocol::Revision;
use crate::registry::rule;
use crate::run::{Launch, Run};
use crate::session::{Client, Exit, Intent, Lost, Session, death, stdout};

/// The shortest wait that a major client has had.
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

rule!(pub(crate) EXITS = "start/exits", Error, [],
    what: "The server exits before its first answer.",
    why: "The client shows it as failed, usually with no more than \"connection closed\". \
          The finding has the exit status, the end of stderr and, for known causes, the fix.",
    fix: "run the command by hand; it should wait for input");

rule!(pub(crate) SILENT = "start/no-answer", Error, [],
    what: "The server runs but does not answer its first request.",
    why: "The client gives up on it after its start-up timeout.",
    fix: "check that the command serves MCP on stdin and stdout; if it is only slow, raise --start-timeout");

rule!(SLOW = "start/slow", Warning, [],
    what: "The server takes more than 10 seconds to give its first answer, twice in a row.",
    why: "Versions of Codex give up after 10 seconds, and most clients after 30 or 60.",
    fix: "answer the first request at once, and load models, indexes and connections when they are first needed");

rule!(pub(crate) SINGLE_INSTANCE = "start/single-instance", Warning, [],
    what: "A second copy of the server does not start while one is running.",
    why: "Each client, and often each of its windows, starts a copy of its own. The check goes on with one at a time.",
    fix: "do not hold a fixed port or an exclusive lock for the life of the process");

/// The finding for a server that exited before its first answer.
pub(crate) fn exited(run: &Run, exit: &Exit) -> Finding {
    let finding = EXITS.finding(format!("the server {exit} before its first answer"));
    let finding = finding.evidence(death::tail(&run.secrets.mask(&exit.log)));
    match run
        .target
        .command()
        .and_then(|command| hints::for_exit(command, run.language(), exit))
    {
        Some(help) => finding.help(help),
        None => finding,
    }
}

/// Explains a server that has not answered its first request, and closes its session.
pub(crate) async fn silent(run: &Run, session: Session, waited: Duration) -> Finding {
    let was_working = session.is_working();
    let mut last_words = session.messages();
    session.close().await;
    let answered_at_exit = std::iter::from_fn(|| last_words.try_recv().ok())
        .any(|message| message.get("id").is_some());
    if answered_at_exit && !was_working && session.is_stdio() {
        return stdout::unflushed(run.language());
    }
    if session.is_stdio() && !was_working && wants_headers(run).await {
        return stdout::content_length();
    }
    let limit = run.settings.start_timeout;
    let message = if waited < limit {
        "the server read its first request and went on waiting for input without answering"
            .to_owned()
    } else {
        format!(
            "the server did not answer its first request within {}",
            format_duration(limit)
        )
    };
    let log = death::tail(&run.secrets.mask(&session.log()));
    let finding = SILENT.finding(message).evidence(&log);
    match hints::for_silence(&log) {
        Some(help) => finding.help(help),
        None => finding,
    }
}

/// Whether the server answers a request that is framed as in the Language Server Protocol.
pub(crate) async fn wants_headers(run: &Run) -> bool {
    let launch = Launch {
        findings: Some(Default::default()),
        ..Launch::default()
    };
    let Ok(session) = run.connect(&launch, true).await else {
        return false;
    };
    let params = json!({"protocolVersion": Revision::LATEST_LEGACY, "capabilities": {}, "clientInfo": Client::info()});
    let request = session.envelope("initialize", params);
    let (mut pending, body) = (
        session.expect(&request, Intent::Improper),
        request.to_string(),
    );
    session.write_expected(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    let reply = pending
        .within(run.settings.start_timeout.min(Duration::from_secs(3)))
        .await;
    session.kill().await;
    reply.is_some_and(|reply| reply.result().is_some())
}

/// A first start may fill caches or download packages, so a slow one is timed again.
pub(crate) async fn judge_speed(run: &Run, first: Duration, revision: Revision) {
    if first <= CLIENT_PATIENCE || !run.target.is_stdio() {
        return;
    }
    let started = tokio::time::Instant::now();
    let Ok(session) = run.try_open(&Launch::default(), revision).await else {
        return;
    };
    let processes = session
        .pid()
        .map(platform::process_tree)
        .unwrap_or_default();
    let again = started
        .elapsed()
        .saturating_sub(processes.iter().map(ProcessInfo::queued).sum());
    session.close().await;
    if again > CLIENT_PATIENCE {
        run.report(SLOW.finding(format!(
            "the server takes {:.0}s to give its first answer",
            again.as_secs_f64()
        )));
    }
}

/// The finding for a server that has started before, but not this time.
pub(crate) fn relaunch_failed(revision: Revision, why: &Lost) -> Option<Finding> {
    let finding = match why {
        Lost::Exited(exit) => {
            let message = format!(
                "when started again and asked for revision {revision}, the server {exit} before its first answer"
            );
            EXITS.finding(message).evidence(death::tail(&exit.log))
        }
        Lost::TimedOut | Lost::Frozen => SILENT.finding(format!(
            "when started again and asked for revision {revision}, the server did not answer"
        )),
        Lost::Other(_) => return None,
    };
    Some(finding.cause("again").help("answer every revision, with your own if you lack it, and start with whatever an earlier run left behind").revision(revision))
}
