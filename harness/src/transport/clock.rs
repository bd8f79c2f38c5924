//! A time limit that a busy machine does not use up.

use std::time::Duration;

use tokio::time::Instant;

use crate::platform::ProcessInfo;

/// However starved a server is, the wait ends after this many times the limit.
const MAX_STRETCH: u32 = 10;

/// Counts the time that a server spends asleep or on a processor, but not in the queue for one.
/// Otherwise a crowded CI machine would make a correct server look slow or stuck.
pub(crate) struct FairClock {
    limit: Duration,
    started: Instant,
    counted: Duration,
    /// When we last looked, and the processor time used until then.
    last_look: (Instant, Option<Duration>),
}

impl FairClock {
    pub(crate) fn new(limit: Duration) -> Self {
        let started = Instant::now();
        Self {
            limit,
            started,
            counted: Duration::ZERO,
            last_look: (started, None),
        }
    }

    /// Takes a look at the server's processes. With none to look at, all time counts.
    pub(crate) fn has_run_out(&mut self, processes: &[ProcessInfo]) -> bool {
        let (now, cpu) = (
            Instant::now(),
            processes
                .iter()
                .map(|process| process.cpu)
                .sum::<Duration>(),
        );
        let (then, cpu_then) = self.last_look;
        self.last_look = (now.max(then), Some(cpu));
        let used = cpu_then
            .map(|before| cpu.saturating_sub(before))
            .unwrap_or_default();
        let is_working = processes.iter().any(ProcessInfo::is_working);
        self.counted += if is_working {
            used.min(now - then)
        } else {
            now - then
        };
        self.counted >= self.limit || now - self.started >= self.limit * MAX_STRETCH
    }

    pub(crate) fn remaining(&self) -> Duration {
        self.limit.saturating_sub(self.counted)
    }

    /// Starts again, if what it was timing could not begin before `begun`.
    pub(crate) fn not_before(&mut self, begun: Instant) {
        if begun > self.started {
            *self = Self {
                started: begun,
                counted: Duration::ZERO,
                last_look: (begun, None),
                ..*self
            };
        }
    }
}
