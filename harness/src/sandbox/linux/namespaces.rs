//! Private users, mounts, processes, network and IPC, set up without privileges.

use std::ffi::CStr;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{UnmountFlags, unmount};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{Pid, chdir, getegid, geteuid, pivot_root};
use rustix::thread::{self, CapabilitySet};

use super::layer::{self, Layer};
use super::mounts::{self, ROOT, STAGE, Step};
use super::view::View;
use super::{c_path, checked};

pub(super) struct Namespaces {
    /// Files under `/proc/PID`, and what to write to them.
    id_maps: Vec<(&'static str, String)>,
    steps: Vec<Step>,
    folder: std::ffi::CString,
    to_harness: UnixDatagram,
}

impl Namespaces {
    pub(super) const FLAGS: i32 = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET
        | libc::CLONE_NEWIPC;

    pub(super) fn plan(
        folder: &Path,
        named: &[PathBuf],
        scratch: &Path,
    ) -> io::Result<(Self, Layer)> {
        let View { steps, uppers } = View::plan(named, scratch)?;
        let (to_harness, from_sandbox) = UnixDatagram::pair()?;
        let namespaces = Self {
            id_maps: id_maps()?,
            steps,
            folder: c_path(folder)?,
            to_harness,
        };
        Ok((namespaces, Layer::new(from_sandbox, uppers)))
    }

    /// Runs outside the namespaces, since only from there can root map more ids than its own.
    pub(super) fn map_ids(&self, inside: Pid) -> io::Result<()> {
        for (file, contents) in &self.id_maps {
            let mut buffer = [0; 48];
            write!(&mut buffer[..], "/proc/{}/{file}", inside.as_raw_pid())?;
            let path = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
            let file = open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
            rustix::io::write(file, contents.as_bytes())?;
        }
        Ok(())
    }

    /// Runs inside: builds the new root, moves into it and hands its layer out.
    pub(super) fn furnish(&self) -> io::Result<()> {
        mounts::build(&self.steps)?;
        layer::send(&self.to_harness, [handle(STAGE)?, handle(ROOT)?])?;
        chdir(ROOT)?;
        pivot_root(c".", c".")?;
        unmount(c".", UnmountFlags::DETACH)?;
        chdir(&self.folder)?;
        start_loopback()
    }
}

fn handle(folder: &CStr) -> io::Result<OwnedFd> {
    Ok(open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
}

/// Every id stands for itself: all of them for root, and its own for another user.
fn id_maps() -> io::Result<Vec<(&'static str, String)>> {
    let needed = CapabilitySet::SETUID | CapabilitySet::SETGID;
    if thread::capabilities(None)?.effective.contains(needed) {
        let whole = |file| {
            let ours = fs::read_to_string(Path::new("/proc/self").join(file))?;
            let ranges = ours.lines().filter_map(|line| {
                let mut numbers = line.split_whitespace();
                let (first, count) = (numbers.next()?, numbers.last()?);
                Some(format!("{first} {first} {count}\n"))
            });
            io::Result::Ok((file, ranges.collect()))
        };
        return Ok(vec![whole("uid_map")?, whole("gid_map")?]);
    }
    let own = |id: u32| format!("{id} {id} 1");
    Ok(vec![
        ("setgroups", "deny".to_owned()),
        ("uid_map", own(geteuid().as_raw())),
        ("gid_map", own(getegid().as_raw())),
    ])
}

fn start_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes are a valid `ifreq`, which is what this ioctl reads.
    unsafe {
        let mut request: libc::ifreq = mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        let result = libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request);
        checked(result).map(drop)
    }
}
