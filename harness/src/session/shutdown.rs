//! Ending a session, and judging how the server goes.

use std::time::Duration;

use super::{Intent, Lost, Session, death};
use crate::finding::Finding;
use crate::platform::{self, Signal};
use crate::registry::rule;
use crate::transport::process::{Process, Stopped};
use crate::transport::stdio::Stdio;

/// The official clients wait two seconds before they send TERM.
const EOF_GRACE: Duration = Duration::from_secs(3);
/// For a server whose exit is not judged, so that what it has buffered can still come out.
const SHORT_GRACE: Duration = Duration::from_millis(300);
const LOUD_STDERR: u64 = 256 << 20;

rule!(NO_EXIT = "process/no-exit-on-eof", Warning, ["stdio/exit-on-eof", "stdio/exit-on-eof-legacy"],
    what: "The server keeps running after its stdin closes.",
    why: "Closing stdin is how a client says goodbye, and all that happens when a client crashes. \
          Each restart of the client then leaves another copy running.",
    fix: "exit when stdin ends, and stop timers and background threads that keep the process alive");

rule!(CHILD_LEFT = "process/child-left-behind", Warning, [],
    what: "A process that the server started outlives it.",
    why: "Such processes pile up, and one that holds the server's pipes keeps clients waiting for them to close.",
    fix: "end child processes before exiting");

rule!(DIRTY_EXIT = "process/fails-at-eof", Note, [],
    what: "When its stdin closes, the server exits with a failing status.",
    why: "Clients log a failure after every session, and the server's own clean-up may not have run.",
    fix: "treat the end of stdin as the normal way to stop, and exit with status 0");

rule!(STDERR_FLOOD = "process/stderr-flood", Note, [],
    what: "The server wrote more than 256 MiB to stderr in one session.",
    why: "That is legal, but clients keep it in log files.",
    fix: "log less, or at a level that is off by default");

impl Session {
    /// Stops the server, reads it to the end, and settles what was left open. A second call does nothing.
    pub(crate) async fn close(&self) {
        let inbox = &self.0.inbox;
        let at_rest = {
            let mut state = inbox.state();
            if std::mem::replace(&mut state.closing, true) {
                return;
            }
            state.judge.closing();
            let owes_answer = state
                .waiting
                .values()
                .any(|waiter| !waiter.cancelled && waiter.intent == Intent::Proper);
            state.ending.is_none()
                && state.last_answer.is_some()
                && !state.left_running
                && !owes_answer
        };
        match &self.0.stdio {
            Some(stdio) => self.stop(stdio, at_rest).await,
            None => self.0.wire.close().await,
        }
        let mut state = inbox.state();
        state.end(Lost::Other("the session was closed".to_owned()));
        state.judge.finish();
        crate::lock(&self.0.permit).take();
    }

    /// Ends the server at once, and judges nothing more.
    pub(crate) async fn kill(&self) {
        self.0
            .inbox
            .state()
            .end(Lost::Other("the session was closed".to_owned()));
        self.0.stdio.iter().for_each(|stdio| stdio.process.kill());
        self.close().await;
    }

    async fn stop(&self, stdio: &Stdio, at_rest: bool) {
        let inbox = &self.0.inbox;
        let judged = at_rest
            && !inbox
                .run()
                .findings
                .any(|finding| finding.rule == NO_EXIT.id);
        let stopped = stdio
            .stop(if judged { EOF_GRACE } else { SHORT_GRACE })
            .await;
        if judged {
            inbox
                .findings()
                .extend(judge_exit(&stopped).or_else(|| judge_status(&stdio.process)));
        }
        if stdio.process.log_size() > LOUD_STDERR {
            let message = format!(
                "the server flooded stderr with {} MiB",
                stdio.process.log_size() >> 20
            );
            inbox.findings().add(STDERR_FLOOD.finding(message));
        }
    }
}

fn judge_exit(stopped: &Stopped) -> Option<Finding> {
    if let Some(signal) = stopped.signal {
        let took = if signal == Signal::KILL {
            "it ignored SIGTERM too, and had to be killed"
        } else {
            "it took SIGTERM to end it"
        };
        let seconds = EOF_GRACE.as_secs();
        return Some(NO_EXIT.finding(format!(
            "the server was still running {seconds}s after its stdin closed; {took}"
        )));
    }
    let names = stopped.left_behind.join(", ");
    (!names.is_empty()).then(|| {
        CHILD_LEFT.finding(format!(
            "the server exited and left a child process running: {names}"
        ))
    })
}

fn judge_status(process: &Process) -> Option<Finding> {
    let status = process.status().filter(|status| !status.success())?;
    let message = format!(
        "when its stdin closed, the server {}",
        platform::describe_exit(status)
    );
    Some(
        DIRTY_EXIT
            .finding(message)
            .evidence(death::tail(&process.log())),
    )
}
