//! Looking at a server's processes through `/proc`.

use std::fs;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, test_kill_process_group};

/// `/proc` counts processor time in hundredths of a second, whatever the kernel's own clock.
const TICK: Duration = Duration::from_millis(10);

/// One look at a live process.
#[derive(Clone, Debug)]
pub(crate) struct ProcessInfo {
    pub(crate) pid: u32,
    pub(crate) name: String,
    /// The processor time that it has used.
    pub(crate) cpu: Duration,
    group: u32,
    threads: u64,
    /// With the pid, this tells a process from a later one.
    born: u64,
}

impl ProcessInfo {
    fn of(pid: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (head, rest) = stat.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let process = Self {
            pid,
            name: head.split_once('(')?.1.to_owned(),
            cpu: TICK * u32::try_from(number(11)? + number(12)?).ok()?,
            group: number(2)?.try_into().ok()?,
            threads: number(17)?,
            born: number(19)?,
        };
        (!matches!(fields[0], "Z" | "X")).then_some(process)
    }

    /// Whether one of its threads is using a processor or a disk, or waiting for one.
    pub(crate) fn is_working(&self) -> bool {
        let threads = format!("/proc/{}/task", self.pid);
        numbered_entries(&threads).any(|thread| {
            let stat = fs::read_to_string(format!("{threads}/{thread}/stat")).unwrap_or_default();
            stat.rsplit_once(") ")
                .is_some_and(|(_, fields)| fields.starts_with(['R', 'D']))
        })
    }

    /// How long its main thread has stood in the queue for a processor.
    pub(crate) fn queued(&self) -> Duration {
        let times = fs::read_to_string(format!("/proc/{}/schedstat", self.pid)).unwrap_or_default();
        Duration::from_nanos(
            times
                .split(' ')
                .nth(1)
                .and_then(|time| time.parse().ok())
                .unwrap_or_default(),
        )
    }

    pub(crate) fn is_alive(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.born == self.born)
    }

    /// Whether it is blocked reading the same stdin as the process `owner`.
    pub(crate) fn is_reading_stdin_of(&self, owner: u32) -> bool {
        let stdin = |pid: u32| fs::read_link(format!("/proc/{pid}/fd/0")).ok();
        matches!(self.blocked_in(), Some((libc::SYS_read, fd)) if fd == "0x0")
            && stdin(self.pid).is_some_and(|pipe| Some(pipe) == stdin(owner))
    }

    pub(crate) fn kill(&self) {
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()).filter(|_| self.is_alive()) {
            let _ = kill_process(pid, Signal::KILL);
        }
    }

    /// The system call in which its only thread is blocked, and that call's first argument.
    fn blocked_in(&self) -> Option<(libc::c_long, String)> {
        let line = fs::read_to_string(format!("/proc/{}/syscall", self.pid)).ok()?;
        let mut words = line.split(' ');
        (self.threads == 1).then_some((words.next()?.parse().ok()?, words.next()?.to_owned()))
    }
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The process and all below it.
pub(crate) fn process_tree(root: u32) -> Vec<ProcessInfo> {
    let mut tree = Vec::new();
    let mut queue = vec![root];
    while let Some(pid) = queue.pop() {
        tree.extend(ProcessInfo::of(pid));
        for thread in numbered_entries(&format!("/proc/{pid}/task")) {
            let children = fs::read_to_string(format!("/proc/{pid}/task/{thread}/children"))
                .unwrap_or_default();
            queue.extend(
                children
                    .split(' ')
                    .filter_map(|child| child.parse::<u32>().ok()),
            );
        }
    }
    tree
}

pub(crate) fn group_members(group: u32) -> Vec<ProcessInfo> {
    let exists = Pid::from_raw(group.cast_signed())
        .is_some_and(|group| test_kill_process_group(group).is_ok());
    let candidates = exists
        .then(|| numbered_entries("/proc"))
        .into_iter()
        .flatten();
    candidates
        .filter_map(ProcessInfo::of)
        .filter(|process| process.group == group)
        .collect()
}

/// What `/proc` calls the pipe that this is an end of.
pub(crate) fn pipe_name(end: &impl AsFd) -> Option<PathBuf> {
    fs::read_link(format!("/proc/self/fd/{}", end.as_fd().as_raw_fd())).ok()
}

/// The processes whose stdout or stderr is one of these pipes.
pub(crate) fn writers_of(pipes: &[PathBuf]) -> Vec<ProcessInfo> {
    let writes = |pid: &u32| {
        [1, 2].iter().any(|fd| {
            fs::read_link(format!("/proc/{pid}/fd/{fd}")).is_ok_and(|name| pipes.contains(&name))
        })
    };
    numbered_entries("/proc")
        .filter(writes)
        .filter_map(ProcessInfo::of)
        .collect()
}

/// Whether every process of the tree is blocked reading its stdin or waiting for a child.
/// Such a server does nothing more until we write to it.
pub(crate) fn only_waits_for_input(root: u32) -> bool {
    let calls: Vec<_> = process_tree(root)
        .iter()
        .map(ProcessInfo::blocked_in)
        .collect();
    let reads = |call: &Option<(libc::c_long, String)>| matches!(call, Some((libc::SYS_read, fd)) if fd == "0x0");
    let waits = |call: &Option<(libc::c_long, String)>| {
        matches!(call, Some((libc::SYS_wait4 | libc::SYS_waitid, _)))
    };
    // A second reader would be a child that took the server's input, and the server may yet give up on it.
    calls.iter().filter(|call| reads(call)).count() == 1
        && calls.iter().all(|call| reads(call) || waits(call))
}

/// Kills whatever still runs below this process.
pub(crate) fn end_descendants() {
    let us = std::process::id();
    // A process may fork while we look, so look again.
    for _ in 0..100 {
        let mut left = process_tree(us);
        left.retain(|process| process.pid != us);
        if left.is_empty() {
            return;
        }
        left.iter().for_each(ProcessInfo::kill);
        std::thread::sleep(Duration::from_millis(2));
    }
}
