//! The servers of a client's config, checked side by side.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};

use crate::clients::{self, Entry};
use crate::error::Result;
use crate::levels::Levels;
use crate::outcome::{Report, ServerReport, Skipped};
use crate::run::{Event, Events, Run, Survey};
use crate::settings::Settings;

/// One report for each entry of this shard, in the order of the file.
pub(crate) async fn check_many(
    mut entries: Vec<Entry>,
    settings: &Settings,
    events: Events,
    job: impl AsyncFn(&Run) -> Result<Survey>,
) -> Vec<ServerReport> {
    entries.retain(|entry| settings.shard.is_none_or(|shard| shard.owns(&entry.name)));
    let (total, done) = (entries.len(), Arc::new(AtomicUsize::new(0)));
    let check = async |(position, entry): (usize, Entry)| {
        let (outer, done_so_far, name) = (events.clone(), Arc::clone(&done), entry.name.clone());
        let listener = move |event| match event {
            Event::Progress(text) => outer.emit(Event::Progress(format!(
                "{} of {total} done; {name}: {text}",
                done_so_far.load(Ordering::Relaxed)
            ))),
            wire => outer.emit(wire),
        };
        let report = check_entry(
            entry,
            settings,
            Events {
                listener: Some(Arc::new(listener)),
                wire: events.wire,
            },
            &job,
        )
        .await;
        done.fetch_add(1, Ordering::Relaxed);
        (position, report)
    };
    let checks = stream::iter(entries.into_iter().enumerate()).map(check);
    let mut reports: Vec<_> = checks.buffer_unordered(settings.jobs).collect().await;
    reports.sort_by_key(|(position, _)| *position);
    reports.into_iter().map(|(_, report)| report).collect()
}

/// Adds what shows only when the servers are seen together, at the user's levels.
pub(crate) fn compare(report: &mut Report, levels: &Levels) {
    clients::compare(report);
    for server in &mut report.servers {
        let findings = server
            .findings
            .drain(..)
            .filter_map(|finding| levels.apply(finding.with_help()));
        server.findings = findings.collect();
        server
            .findings
            .sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    }
}

async fn check_entry(
    entry: Entry,
    settings: &Settings,
    events: Events,
    job: impl AsyncFn(&Run) -> Result<Survey>,
) -> ServerReport {
    let Entry {
        name,
        target,
        findings,
        location,
        variables,
    } = entry;
    let mut report = match target {
        Ok(target) => {
            let settings = Settings {
                shard: None,
                variables,
                ..settings.clone()
            };
            let with_wiring = async |run: &Run| {
                run.findings.extend(findings);
                job(run).await
            };
            super::check(target, settings, events, with_wiring).await
        }
        Err(why) => ServerReport {
            findings: findings
                .into_iter()
                .filter_map(|finding| settings.levels.apply(finding.with_help()))
                .collect(),
            skipped: vec![Skipped {
                what: "server".to_owned(),
                why,
            }],
            sandbox: "none".to_owned(),
            ..ServerReport::default()
        },
    };
    for finding in report
        .findings
        .iter_mut()
        .filter(|finding| finding.area() == "start")
    {
        finding.location = Some(location.clone());
    }
    ServerReport { name, ..report }
}
