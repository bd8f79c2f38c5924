//! Tells the times of this run from fixed ones, which are data and stay in a snapshot.

use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use regex::{Captures, Regex};

/// How far a server's clock may be from ours, in seconds.
const SKEW: i64 = 5 * 60;
/// How far local time can be from UTC.
const ANY_ZONE: i64 = 14 * 3600;
const DAY: i64 = 24 * 3600;
const MONTHS: &str = "JanFebMarAprMayJunJulAugSepOctNovDec";

/// ISO 8601; the dates of HTTP and JavaScript; Unix time down to nanoseconds.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        (?<date>\d{4}-\d\d-\d\d)
          (?:[T\ ](?<minute>\d\d:\d\d)(?::\d\d(?:[.,]\d+)?)?(?<zone>Z|[+-]\d\d:?\d\d)?)?
        | \b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ (?<words>\d\d\ [A-Z][a-z]{2}|[A-Z][a-z]{2}\ \d\d)
          \ (?<year>\d{4})\ (?<clock>\d\d:\d\d):\d\d(?:\ GMT(?:[+-]\d{4})?(?:\ \([\w\ ]+\))?)?
        | \b(?<unix>\d{10})(?:\d{3}){0,3}(?:\.\d+)?\b";
    Regex::new(pattern).expect("a valid pattern")
});

pub(super) struct Clock {
    started: i64,
}

impl Clock {
    pub(super) fn start() -> Self {
        Self {
            started: seconds(SystemTime::now()),
        }
    }

    /// `text` without the times of this run, except those that `given` spells out.
    pub(super) fn redact(&self, text: &str, given: &str) -> String {
        let redacted = TIME.replace_all(text, |found: &Captures<'_>| {
            let label = self.label(found).filter(|_| !given.contains(&found[0]));
            label.unwrap_or(&found[0]).to_owned()
        });
        redacted.into_owned()
    }

    fn label(&self, found: &Captures<'_>) -> Option<&'static str> {
        let part = |name| found.name(name).map(|part| part.as_str());
        let (time, slack, label) = match (part("date"), part("minute"), part("zone")) {
            (Some(date), None, _) => (utc(date, "12:00")?, DAY / 2 + ANY_ZONE, "[today]"),
            (Some(date), Some(minute), None) => (utc(date, minute)?, ANY_ZONE, "[timestamp]"),
            (Some(date), Some(minute), Some(zone)) => {
                (utc(date, minute)? - offset(zone)?, 0, "[timestamp]")
            }
            (None, ..) => match part("unix") {
                Some(unix) => (unix.parse().ok()?, 0, "[timestamp]"),
                None => (
                    utc(&iso_date(part("year")?, part("words")?)?, part("clock")?)?,
                    ANY_ZONE,
                    "[timestamp]",
                ),
            },
        };
        let run = self.started - SKEW - slack..=seconds(SystemTime::now()) + SKEW + slack;
        run.contains(&time).then_some(label)
    }
}

/// Whether `text` holds a date within a day or two of now, so may differ tomorrow.
pub(crate) fn mentions_now(text: &str) -> bool {
    let now = seconds(SystemTime::now());
    let dates = TIME
        .captures_iter(text)
        .filter_map(|found| found.name("date"));
    let mut noons = dates.filter_map(|date| utc(date.as_str(), "12:00"));
    text.contains("[timestamp]")
        || text.contains("[today]")
        || noons.any(|noon| (noon - now).abs() < 3 * DAY)
}

fn seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_secs() as i64)
}

fn utc(date: &str, minute: &str) -> Option<i64> {
    humantime::parse_rfc3339(&format!("{date}T{minute}:00Z"))
        .ok()
        .map(seconds)
}

/// `Z`, `+09:00` or `-0330`, in seconds.
fn offset(zone: &str) -> Option<i64> {
    let hhmm: i64 = if zone == "Z" {
        0
    } else {
        zone.replace(':', "").parse().ok()?
    };
    Some(hhmm / 100 * 3600 + hhmm % 100 * 60)
}

/// From `02 Jan` or `Jan 02`.
fn iso_date(year: &str, words: &str) -> Option<String> {
    let (first, second) = words.split_once(' ')?;
    let (day, month) = if first.len() == 2 {
        (first, second)
    } else {
        (second, first)
    };
    Some(format!("{year}-{:02}-{day}", MONTHS.find(month)? / 3 + 1))
}
