//! A pseudo-terminal of the test's own.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes};

use super::eventually;

pub struct Terminal {
    /// Our side, where we type and read.
    ours: File,
    theirs: File,
    path: String,
    unread: String,
}

impl Terminal {
    pub fn open() -> Self {
        let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC).unwrap();
        rustix::fs::fcntl_setfl(&ours, OFlags::NONBLOCK).unwrap();
        pty::grantpt(&ours).unwrap();
        pty::unlockpt(&ours).unwrap();
        let path = pty::ptsname(&ours, []).unwrap().into_string().unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        Self {
            ours: ours.into(),
            theirs: rustix::fs::open(&path, flags, Mode::empty())
                .unwrap()
                .into(),
            path,
            unread: String::new(),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Makes this the command's controlling terminal.
    pub fn control(&self, command: &mut Command) {
        let theirs = self.theirs.try_clone().unwrap();
        // SAFETY: two system calls, and no allocation.
        unsafe {
            command.pre_exec(move || {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(&theirs)?)
            })
        };
    }

    /// Also makes it the command's stdio.
    pub fn attach(&self, command: &mut Command) {
        let theirs = || self.theirs.try_clone().unwrap();
        command.stdin(theirs()).stdout(theirs()).stderr(theirs());
        self.control(command.env("TERM", "xterm"));
    }

    /// Whether a line editor has the terminal.
    pub fn is_raw(&self) -> bool {
        let modes = termios::tcgetattr(&self.theirs).unwrap().local_modes;
        !modes.contains(LocalModes::ICANON)
    }

    pub fn press(&mut self, keys: &str) {
        self.ours.write_all(keys.as_bytes()).unwrap();
    }

    /// All that was shown since the last look.
    pub fn drain(&mut self) -> String {
        let mut bytes = Vec::new();
        // It ends with "would block".
        let _ = self.ours.read_to_end(&mut bytes);
        std::mem::take(&mut self.unread) + &String::from_utf8_lossy(&bytes)
    }

    /// Waits until `text` is shown, and returns what came before it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        eventually(|| {
            let known = self.unread.len();
            self.unread = self.drain();
            eprint!("{}", &self.unread[known..].replace('\x1b', "^["));
            self.unread.contains(text)
        });
        let shown = std::mem::take(&mut self.unread);
        let (before, after) = shown.split_once(text).unwrap();
        self.unread = after.to_owned();
        before.to_owned()
    }
}
