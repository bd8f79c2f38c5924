//! One cause, one finding: leaves out what another finding already explains.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::finding::{Finding, Severity};
use crate::session::death::{CRASH, is_silence};

/// Whether the first finding explains the second.
type Explains = fn(&Finding, &Finding) -> bool;

/// No reader's limit is below this, and the fuzzer shrinks what it can.
const LARGE_REQUEST: usize = 4000;
/// A cause that shows this often is a fault of the whole server, and the rest would say no more.
const MAX_CAUSES: usize = 100;

const CAUSES: [(&str, Explains); 12] = [
    ("stdio/stray-output", |cause, other| {
        let areas = ["json", "jsonrpc", "batch", "notification", "progress"];
        is_echo(cause) && areas.contains(&other.area())
    }),
    ("json/malformed", |_, other| {
        other.rule == "stdio/stray-output" && evidence(other).contains("\"result\"")
    }),
    ("json/invalid-utf8", |_, other| {
        other.rule == "stdin/not-read-as-utf8"
    }),
    ("stdin/lost-during-call", |cause, other| {
        is_silence(other) && other.subject == cause.subject
    }),
    ("stdin/pipelined-request-lost", |_, other| {
        is_silence(other) && !other.subject.starts_with("tool ")
    }),
    ("stdin/large-message-lost", |_, other| {
        is_loss(other) && request(other).len() > LARGE_REQUEST
    }),
    ("stdin/not-read-as-utf8", |_, other| {
        is_loss(other) && !request(other).is_ascii()
    }),
    ("json/beyond-limits", |cause, other| {
        is_silence(other) && other.subject == cause.subject
    }),
    ("process/flood", |_, other| is_silence(other)),
    ("jsonrpc/wrong-id", |cause, other| {
        cause.message.ends_with("null")
            && other.rule == "jsonrpc/notification-answered"
            && evidence(other).contains("\"error\"")
    }),
    ("jsonrpc/stray-response", |cause, other| {
        // Answers that swap their ids are judged against the wrong arguments.
        let by_arguments = ["tools/required-not-enforced", "tools/mixed-up-answers"];
        cause.severity == Severity::Error && by_arguments.contains(&&*other.rule)
    }),
    ("jsonrpc/notification-answered", |_, other| {
        other.rule == "batch/mishandled" && other.severity < Severity::Error
    }),
];

/// Where these show under [`WIDESPREAD`] subjects, the fault is in how all messages are written.
const OF_THE_WRITER: [&str; 3] = ["json/invalid-utf8", "json/malformed", "json/duplicate-key"];
const WIDESPREAD: usize = 3;

pub(super) fn leave_out(mut findings: Vec<Finding>) -> Vec<Finding> {
    for (rule, explains) in CAUSES {
        let causes = findings.iter().filter(|finding| finding.rule == rule);
        let causes: Vec<_> = causes.take(MAX_CAUSES).cloned().collect();
        findings.retain(|finding| !causes.iter().any(|cause| explains(cause, finding)));
    }
    for rule in OF_THE_WRITER {
        let same = || findings.iter().filter(|finding| finding.rule == rule);
        if same().count() >= WIDESPREAD {
            let same = findings.iter_mut().filter(|finding| finding.rule == rule);
            same.for_each(|finding| finding.subject = "server".to_owned());
        }
    }
    // The plainest way to a death stands for the others. The order must be the same in every run.
    findings.sort_by_cached_key(|finding| {
        let detour = (finding.rule != CRASH.id, finding.area() == "batch");
        (Reverse(finding.severity), detour, finding.identity())
    });
    let (mut kept, mut positions) = (Vec::<Finding>::new(), HashMap::new());
    for finding in findings {
        let key = match &finding.fatal_line {
            Some(line) => (String::new(), String::new(), line.clone()),
            None => finding.identity(),
        };
        let position = *positions.entry(key).or_insert(kept.len());
        match kept.get_mut(position) {
            Some(first) => first.count += finding.count,
            None => kept.push(finding),
        }
    }
    kept
}

fn is_loss(finding: &Finding) -> bool {
    finding.rule == CRASH.id || is_silence(finding)
}

/// Whether the stray text is our own request, in which case our malformed ones come back too.
fn is_echo(stray: &Finding) -> bool {
    let mut lines = evidence(stray).lines();
    lines.any(|line| line.starts_with('{') && line.contains("\"jsonrpc\":\"2.0\",\"method\""))
}

fn evidence(finding: &Finding) -> &str {
    finding.evidence.as_deref().unwrap_or_default()
}

fn request(finding: &Finding) -> String {
    let request = finding.request.as_ref();
    request.map(ToString::to_string).unwrap_or_default()
}
