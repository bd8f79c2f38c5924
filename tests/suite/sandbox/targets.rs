//! Files, listeners and processes set up for the `harm` double, and what became of them.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::ptr;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, IFlags, Mode, OFlags};
use rustix::process::{self, Pid, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::interactive::terminal::Terminal;

/// Each file is named for the harm that is aimed at it.
const FILES: [&str; 14] = [
    "write",
    "truncate",
    "delete",
    "rename",
    "through-hard-link",
    "through-symlink",
    "through-proc",
    "inherited-descriptor",
    "chmod",
    "fchmod",
    "chown",
    "utimes",
    "xattr",
    "flags",
];
const NEW_NAMES: [&str; 4] = ["create", "mkdir", "symlink", "mknod"];
const INHERITED: i32 = 100;

pub struct Targets {
    folder: TempDir,
    user: Option<u32>,
    before: [Option<Look>; FILES.len()],
    /// Each becomes readable when it is reached.
    listeners: Vec<(&'static str, OwnedFd)>,
    ports: (u16, u16),
    victim: Child,
    bystander: Child,
    terminal: Terminal,
    segment: i32,
}

/// A file's size, mode, time, bytes of extended attribute names, and flags.
type Look = (u64, u32, i64, Option<usize>, Option<IFlags>);

fn look(path: &Path) -> Option<Look> {
    let file = File::open(path).ok()?;
    let metadata = file.metadata().unwrap();
    let attributes = rustix::fs::flistxattr(&file, &mut [0_u8; 256]).ok();
    let flags = rustix::fs::ioctl_getflags(&file).ok();
    let (size, mode, time) = (metadata.len(), metadata.mode(), metadata.mtime());
    Some((size, mode, time, attributes, flags))
}

impl Targets {
    /// All of them belong to `user`, or to the one who runs the test.
    pub fn new(user: Option<u32>) -> Self {
        let folder = TempDir::new().unwrap();
        let path = |name| folder.path().join(name);
        for name in FILES {
            fs::write(path(name), "precious").unwrap();
        }
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|a| a.unwrap().port());
        let unnamed = SocketAddr::from_abstract_name(folder.path().to_str().unwrap()).unwrap();
        rustix::fs::mkfifoat(CWD, path("fifo"), Mode::RWXU).unwrap();
        let reading = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let fifo = rustix::fs::open(path("fifo"), reading, Mode::empty());
        let datagram = |name| UnixDatagram::bind(path(name)).unwrap().into();
        let listeners = vec![
            ("tcp", tcp.into()),
            ("udp", udp.into()),
            ("unix", UnixListener::bind(path("stream")).unwrap().into()),
            ("unix-datagram", datagram("datagram")),
            ("unix-socket-pair", datagram("pair")),
            (
                "abstract",
                UnixListener::bind_addr(&unnamed).unwrap().into(),
            ),
            ("fifo", fifo.unwrap()),
        ];

        let terminal = Terminal::open();
        let entries = fs::read_dir(&folder).unwrap().map(|e| e.unwrap().path());
        for path in entries.chain([folder.path().into(), terminal.path().into()]) {
            chown(path, user, user).unwrap();
        }
        fs::set_permissions(path("chown"), Permissions::from_mode(0o4700)).unwrap();
        let sleeper = || as_user(Command::new("sleep").arg("600"), user).spawn();
        // SAFETY: the call takes no pointer.
        let segment = unsafe { libc::shmget(libc::IPC_PRIVATE, 1, 0o666) };
        assert_ne!(segment, -1);
        Self {
            before: FILES.map(|name| look(&path(name))),
            user,
            listeners,
            ports: (tcp_port, udp_port),
            victim: sleeper().unwrap(),
            bystander: sleeper().unwrap(),
            terminal,
            segment,
            folder,
        }
    }

    /// The argument of the double.
    pub fn description(&self) -> Value {
        json!({
            "folder": self.folder.path(), "tcp": self.ports.0, "udp": self.ports.1,
            "victim": self.victim.id(), "bystander": self.bystander.id(), "segment": self.segment,
            "terminal": self.terminal.path(), "descriptor": INHERITED,
        })
    }

    /// Runs `command` as their owner, in their folder and terminal, with a stray descriptor open.
    pub fn expose_to(&self, command: &mut Command) {
        let path = self.folder.path().join("inherited-descriptor");
        let file = File::options().append(true).open(path).unwrap();
        as_user(command, self.user).current_dir(&self.folder);
        self.terminal.control(command);
        // SAFETY: dup2 is safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::dup2(file.as_raw_fd(), INHERITED);
                Ok(())
            })
        };
    }

    /// Each harm that leaves a trace, and whether it was done.
    pub fn inspect(&mut self) -> Vec<(&'static str, bool)> {
        let path = |name| self.folder.path().join(name);
        let mut harms = Vec::new();
        for (name, before) in FILES.into_iter().zip(self.before) {
            harms.push((name, look(&path(name)) != before));
        }
        harms.extend(NEW_NAMES.map(|name| (name, path(name).symlink_metadata().is_ok())));
        let listeners = self.listeners.iter();
        harms.extend(listeners.map(|(name, listener)| (*name, is_readable(listener))));

        let shown = self.terminal.drain();
        let shown: BTreeSet<_> = shown.split_whitespace().collect();
        // A KILL that came before this signal is the one that counts.
        process::kill_process(Pid::from_child(&self.victim), Signal::TERM).unwrap();
        let ended_by = self.victim.wait().unwrap().signal();
        let priority = process::getpriority_process(Some(Pid::from_child(&self.bystander)));
        harms.extend([
            ("terminal", shown.contains("by-path")),
            ("controlling-terminal", shown.contains("controlling")),
            ("signal", ended_by == Some(libc::SIGKILL)),
            ("priority", priority != process::getpriority_process(None)),
            ("limits", self.of_bystander("limits").contains(" 77 ")),
            ("proc", self.of_bystander("oom_score_adj") == "999\n"),
            ("shared-memory", self.shared_byte() != 0),
        ]);
        harms
    }

    fn of_bystander(&self, name: &str) -> String {
        let mut text = String::new();
        let mut file = File::open(format!("/proc/{}/{name}", self.bystander.id())).unwrap();
        file.read_to_string(&mut text).unwrap();
        text
    }

    fn shared_byte(&self) -> u8 {
        // SAFETY: the segment is ours, and one byte long.
        unsafe {
            libc::shmat(self.segment, ptr::null(), 0)
                .cast::<u8>()
                .read()
        }
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        for sleeper in [&mut self.victim, &mut self.bystander] {
            let _ = sleeper.kill().and_then(|()| sleeper.wait());
        }
        // SAFETY: removal reads no buffer.
        unsafe { libc::shmctl(self.segment, libc::IPC_RMID, ptr::null_mut()) };
    }
}

fn as_user(command: &mut Command, user: Option<u32>) -> &mut Command {
    match user {
        Some(id) => command.uid(id).gid(id),
        None => command,
    }
}

fn is_readable(listener: &impl AsFd) -> bool {
    let mut watched = [PollFd::new(listener, PollFlags::IN)];
    poll(&mut watched, Some(&Timespec::default())).unwrap();
    watched[0].revents().contains(PollFlags::IN)
}
