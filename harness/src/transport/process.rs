//! A server's process: its group, the tail of its log, and how it is stopped.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::clock::FairClock;
use crate::lock;
use crate::platform::{self, ProcessInfo, Signal};
use crate::target::Command;

const TAIL_BYTES: usize = 16 << 10;
/// How long pipes may stay open, and children may live, after the server has exited.
pub(crate) const LINGER: Duration = Duration::from_millis(500);
const TERM_GRACE: Duration = Duration::from_secs(1);
const LOOK: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(20);

/// Dropping it kills the process and all that it started.
pub(crate) struct Process {
    pid: u32,
    status: watch::Receiver<Option<ExitStatus>>,
    log: Arc<Mutex<Log>>,
    log_closed: watch::Receiver<()>,
    pipes: Vec<PathBuf>,
    signalled: AtomicBool,
    swept: AtomicBool,
}

#[derive(Default)]
struct Log {
    tail: VecDeque<u8>,
    total: u64,
}

/// How a stop went.
pub(crate) struct Stopped {
    /// The last signal that it took.
    pub(crate) signal: Option<Signal>,
    /// The names of the processes that outlived it.
    pub(crate) left_behind: Vec<String>,
}

/// The command with the server's environment and folder, in a group of its own.
pub(crate) fn prepare(command: &Command) -> std::process::Command {
    let program = command
        .program_path()
        .unwrap_or_else(|| command.program.clone().into());
    let mut prepared = std::process::Command::new(program);
    prepared
        .args(&command.args)
        .env_clear()
        .envs(command.environment());
    if let Some(cwd) = &command.cwd {
        prepared.current_dir(cwd);
    }
    platform::isolate(&mut prepared);
    prepared
}

impl Process {
    /// Spawns what [`prepare`] gave, and drains its stderr.
    pub(crate) fn spawn(
        mut command: std::process::Command,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = tokio::process::Command::from(command).spawn()?;
        let (Some(pid), Some(stdin), Some(stdout), Some(stderr)) = (
            child.id(),
            child.stdin.take(),
            child.stdout.take(),
            child.stderr.take(),
        ) else {
            unreachable!("the child was spawned with three pipes a moment ago");
        };
        let (exited, status) = watch::channel(None);
        tokio::spawn(async move { exited.send(Some(child.wait().await.unwrap_or_default())) });
        let (log_open, log_closed) = watch::channel(());
        let pipes = [platform::pipe_name(&stdout), platform::pipe_name(&stderr)]
            .into_iter()
            .flatten()
            .collect();
        let process = Self {
            pid,
            status,
            log: Arc::default(),
            log_closed,
            pipes,
            signalled: false.into(),
            swept: false.into(),
        };
        let draining = process.drain(stderr);
        tokio::spawn(async move {
            draining.await;
            drop(log_open);
        });
        Ok((process, stdin, stdout))
    }

    /// Reads a pipe into the log until it closes.
    pub(crate) fn drain<R: AsyncRead + Unpin>(
        &self,
        mut pipe: R,
    ) -> impl Future<Output = ()> + use<R> {
        let log = Arc::clone(&self.log);
        async move {
            let mut chunk = Vec::with_capacity(64 << 10);
            while let Ok(size @ 1..) = pipe.read_buf(&mut chunk).await {
                let mut log = lock(&log);
                log.total += size as u64;
                log.tail.extend(&chunk[size.saturating_sub(TAIL_BYTES)..]);
                let excess = log.tail.len().saturating_sub(TAIL_BYTES);
                log.tail.drain(..excess);
                chunk.clear();
            }
        }
    }

    pub(crate) fn pid(&self) -> u32 {
        self.pid
    }

    pub(crate) fn status(&self) -> Option<ExitStatus> {
        *self.status.borrow()
    }

    pub(crate) async fn exited(&self) -> ExitStatus {
        let mut status = self.status.clone();
        status
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|status| *status)
            .unwrap_or_default()
    }

    /// The end of its log so far.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(lock(&self.log).tail.make_contiguous()).into_owned()
    }

    pub(crate) fn log_size(&self) -> u64 {
        lock(&self.log).total
    }

    /// The end of its log, last words included.
    pub(crate) async fn final_log(&self) -> String {
        let _ = timeout(LINGER, self.log_closed.clone().changed()).await;
        self.log()
    }

    /// Calls `ask` to make it exit, waits for `grace`, then sends TERM, then KILL. Nothing of it is left.
    pub(crate) async fn stop(&self, ask: impl FnOnce(), grace: Duration) -> Stopped {
        let family = self.family();
        ask();
        let mut signal = None;
        for (patience, next) in [(grace, Signal::TERM), (TERM_GRACE, Signal::KILL)] {
            if self.exits_within(patience).await {
                break;
            }
            signal = Some(next);
            self.signalled.store(true, Ordering::Relaxed);
            platform::signal_group(self.pid, next);
        }
        let _ = timeout(TERM_GRACE, self.exited()).await;
        let left = self.survivors(family, signal.is_none()).await;
        left.iter().for_each(ProcessInfo::kill);
        platform::signal_group(self.pid, Signal::KILL);
        self.swept.store(true, Ordering::Relaxed);
        Stopped {
            signal,
            left_behind: left.into_iter().map(|process| process.name).collect(),
        }
    }

    pub(crate) fn kill(&self) {
        if !self.swept.load(Ordering::Relaxed) {
            self.signalled.store(true, Ordering::Relaxed);
            let family = self.family();
            platform::signal_group(self.pid, Signal::KILL);
            family.iter().for_each(ProcessInfo::kill);
        }
    }

    pub(crate) fn was_signalled(&self) -> bool {
        self.signalled.load(Ordering::Relaxed)
    }

    pub(crate) fn is_working(&self) -> bool {
        self.family().iter().any(ProcessInfo::is_working)
    }

    /// Empty once it has exited, when its pid may be another's.
    pub(crate) fn family(&self) -> Vec<ProcessInfo> {
        self.status()
            .map_or_else(|| platform::process_tree(self.pid), |_| Vec::new())
    }

    async fn exits_within(&self, patience: Duration) -> bool {
        let mut clock = FairClock::new(patience);
        while timeout(patience.min(LOOK), self.exited()).await.is_err() {
            if clock.has_run_out(&self.family()) {
                return false;
            }
        }
        true
    }

    /// What is left of `family`, of the group, and of those who hold our pipes.
    async fn survivors(&self, mut left: Vec<ProcessInfo>, patient: bool) -> Vec<ProcessInfo> {
        let mut clock = FairClock::new(2 * LINGER);
        if timeout(POLL, self.log_closed.clone().changed())
            .await
            .is_err()
        {
            left.extend(platform::writers_of(&self.pipes));
        }
        left.extend(platform::group_members(self.pid));
        left.sort_by_key(|process| process.pid);
        left.dedup_by_key(|process| process.pid);
        loop {
            left.retain(ProcessInfo::is_alive);
            let trees: Vec<_> = left
                .iter()
                .flat_map(|process| platform::process_tree(process.pid))
                .collect();
            if left.is_empty() || !patient || clock.has_run_out(&trees) {
                return left;
            }
            sleep(POLL).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
