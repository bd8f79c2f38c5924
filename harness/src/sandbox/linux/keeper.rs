//! The two processes between us and a confined server.
//!
//! ```text
//! us ─► relay ─► reaper ─► server ─► …
//! ```
//!
//! The relay is the process that was spawned: it leads the server's group and ends as the server
//! did. The reaper, pid 1 in namespaces, stays out of that group, so it survives a KILL to the
//! group and can end all that is left when the server, the relay or we are gone.

use std::mem::{MaybeUninit, zeroed};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::{io, ptr};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags, RawDir};
use rustix::io::{read, write};
use rustix::process::{
    self, DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions,
};

use super::namespaces::Namespaces;
use super::{checked, close_range};

pub(super) struct Keeper {
    /// Becomes readable when this process ends. A parent-death signal would follow one thread.
    harness: OwnedFd,
}

impl Keeper {
    pub(super) fn new() -> io::Result<Self> {
        let harness = own_pidfd()?;
        Ok(Self { harness })
    }

    /// Forks twice, and returns only in the process that is to become the server.
    pub(super) fn start_server(&self, namespaces: Option<&Namespaces>) -> io::Result<()> {
        process::setpgid(None, None)?;
        // A core dump would go to the system's handler, outside.
        let no_core = Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        process::setrlimit(Resource::Core, no_core)?;
        let usual_mask = set_mask(&signals(None));
        default_action(libc::SIGCHLD);
        let relay = own_pidfd()?;
        let (to_reaper, to_relay) = UnixStream::pair()?;

        if let Some(reaper) = fork(namespaces.map_or(0, |_| Namespaces::FLAGS))? {
            if let Some(namespaces) = namespaces {
                namespaces.map_ids(reaper)?;
            }
            write(&to_reaper, b"!")?;
            run_relay(reaper, &to_reaper);
        }
        drop(to_reaper);
        if read(&to_relay, &mut [0])? == 0 {
            exit(1);
        }
        if let Some(namespaces) = namespaces {
            namespaces.furnish()?;
        }
        process::set_child_subreaper(Some(process::getpid()))?;
        // This process has a copy of our memory, and so of the user's whole environment.
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        let child_ended = signal_descriptor(libc::SIGCHLD)?;
        if let Some(server) = fork(0)? {
            let _ = process::setpgid(None, None);
            close_all_but([
                self.harness.as_raw_fd(),
                relay.as_raw_fd(),
                child_ended.as_raw_fd(),
                to_relay.as_raw_fd(),
            ]);
            let status = await_end(server, &child_ended, [&self.harness, &relay]);
            let _ = write(&to_relay, &status.to_ne_bytes());
            if namespaces.is_none() {
                end_descendants();
            }
            exit(0);
        }
        set_mask(&usual_mask);
        Ok(())
    }
}

fn run_relay(reaper: Pid, to_reaper: &UnixStream) -> ! {
    close_all_but([to_reaper.as_raw_fd()]);
    let mut status = libc::SIGKILL.to_ne_bytes();
    let _ = read(to_reaper, &mut status);
    let _ = process::waitpid(Some(reaper), WaitOptions::empty());
    let status = i32::from_ne_bytes(status);
    if libc::WIFSIGNALED(status) {
        let signal = libc::WTERMSIG(status);
        let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        default_action(signal);
        // SAFETY: plain system calls on this process, with a valid signal set.
        unsafe {
            libc::kill(libc::getpid(), signal);
            libc::sigprocmask(libc::SIG_UNBLOCK, &signals(Some(signal)), ptr::null_mut());
        }
    }
    exit(libc::WEXITSTATUS(status))
}

/// Reaps orphans until the server ends, and gives its wait status. Stops early if an owner ends.
fn await_end(server: Pid, child_ended: &OwnedFd, owners: [&OwnedFd; 2]) -> i32 {
    loop {
        while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG) {
            if child == server {
                return status.as_raw();
            }
        }
        let mut watched =
            [child_ended, owners[0], owners[1]].map(|fd| PollFd::new(fd, PollFlags::IN));
        let _ = poll(&mut watched, None);
        if watched[1..].iter().any(|owner| !owner.revents().is_empty()) {
            return libc::SIGKILL;
        }
        let _ = read(child_ended, &mut [0; size_of::<libc::signalfd_siginfo>()]);
    }
}

/// Kills our children until none is left. Their orphans become our children in turn.
fn end_descendants() {
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG) {
        if reaped.is_none() && kill_children().is_err() {
            return;
        }
    }
}

fn kill_children() -> io::Result<()> {
    let processes = rustix::fs::open(c"/proc", OFlags::DIRECTORY, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(processes.as_fd(), &mut buffer);
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    while let Some(entry) = entries.next() {
        let number = entry?.file_name().to_str().ok().map(str::parse);
        let Some(pid) = number.and_then(Result::ok).and_then(Pid::from_raw) else {
            continue;
        };
        // Only a child can be waited for, and its pid stays its own until we reap it.
        let Ok(reaped) = process::waitpid(Some(pid), WaitOptions::NOHANG) else {
            continue;
        };
        if reaped.is_none() {
            process::kill_process(pid, Signal::KILL)?;
            process::waitpid(Some(pid), WaitOptions::empty())?;
        }
        outcome = Ok(());
    }
    outcome
}

/// The child's pid in the parent. libc's `fork` would run handlers that take locks.
fn fork(namespaces: i32) -> io::Result<Option<Pid>> {
    let flags = libc::c_long::from(namespaces | libc::SIGCHLD);
    // SAFETY: with no stack given, the child runs on a copy of this one, as after fork.
    let pid =
        checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0_i64, 0_i64, 0_i64, 0_i64) })?;
    Ok(Pid::from_raw(pid as i32))
}

pub(super) fn exit(code: i32) -> ! {
    // SAFETY: it ends the process without running anything of ours.
    unsafe { libc::_exit(code) }
}

fn own_pidfd() -> io::Result<OwnedFd> {
    Ok(process::pidfd_open(process::getpid(), PidfdFlags::empty())?)
}

/// Lets go of the server's pipes, and of all that other servers' sessions have open.
fn close_all_but<const N: usize>(mut kept: [RawFd; N]) {
    kept.sort_unstable();
    let mut first = 0;
    for fd in kept.map(RawFd::cast_unsigned) {
        if first < fd {
            let _ = close_range(first, fd - 1, 0);
        }
        first = fd + 1;
    }
    let _ = close_range(first, u32::MAX, 0);
}

/// The set of one signal, or of all.
fn signals(only: Option<i32>) -> libc::sigset_t {
    // SAFETY: all zeroes are the empty set.
    unsafe {
        let mut set = zeroed();
        match only {
            Some(signal) => libc::sigaddset(&mut set, signal),
            None => libc::sigfillset(&mut set),
        };
        set
    }
}

/// Returns the mask that it replaced.
fn set_mask(blocked: &libc::sigset_t) -> libc::sigset_t {
    let mut replaced = *blocked;
    // SAFETY: both sets are valid.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, blocked, &mut replaced) };
    replaced
}

fn default_action(signal: i32) {
    // SAFETY: it installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn signal_descriptor(signal: i32) -> io::Result<OwnedFd> {
    let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
    // SAFETY: the set is valid, and the new descriptor has no other owner.
    unsafe {
        let fd = checked(libc::signalfd(-1, &signals(Some(signal)), flags))?;
        Ok(OwnedFd::from_raw_fd(fd as RawFd))
    }
}
