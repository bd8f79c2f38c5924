//! Starting and ending process groups, and being ended ourselves.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub(crate) use rustix::process::Signal;
use rustix::process::{Pid, kill_process_group};
use tokio::signal::unix::{SignalKind, signal};

/// Gives the process a group of its own, and ends it if we are killed.
pub(crate) fn isolate(command: &mut Command) {
    command.process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                Signal::KILL,
            ))?)
        });
    }
}

pub(crate) fn signal_group(group: u32, signal: Signal) {
    if let Some(group) = Pid::from_raw(group.cast_signed()) {
        // It fails only when the group is gone already.
        let _ = kill_process_group(group, signal);
    }
}

/// Makes daemons that a server leaves behind our children, so that [`end_descendants`](super::end_descendants) finds them.
pub(crate) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Listens from now on for Ctrl-C, TERM or a hang-up, and gives the exit status that shells use for it.
pub(crate) fn interruption(by_ctrl_c: bool) -> impl Future<Output = u8> {
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let listeners = kinds.into_iter().skip(usize::from(!by_ctrl_c)).map(|kind| {
        let listener = signal(kind);
        Box::pin(async move {
            match listener {
                Ok(mut listener) => listener.recv().await,
                Err(_) => std::future::pending().await,
            };
            128 + kind.as_raw_value() as u8
        })
    });
    let first = futures_util::future::select_all(listeners);
    async { first.await.0 }
}

/// `exited with status 1`, or `was killed by SIGSEGV`.
pub(crate) fn describe_exit(status: ExitStatus) -> String {
    let Some(signal) = status.signal() else {
        return format!("exited with status {}", status.code().unwrap_or_default());
    };
    let name = match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGINT => "SIGINT",
        libc::SIGKILL => "SIGKILL",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        _ => return format!("was killed by signal {signal}"),
    };
    format!("was killed by {name}")
}
