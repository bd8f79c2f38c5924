//! Reaching into a server's throw-away layer from outside, by descriptors that it sends us.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

const SPACE: usize = rustix::cmsg_space!(ScmRights(2));

pub(in crate::sandbox) struct Layer {
    from_sandbox: UnixDatagram,
    /// The stage and the server's root.
    handles: OnceLock<Option<[OwnedFd; 2]>>,
    uppers: Vec<(PathBuf, PathBuf)>,
}

impl Layer {
    pub(super) fn new(from_sandbox: UnixDatagram, uppers: Vec<(PathBuf, PathBuf)>) -> Self {
        Self {
            from_sandbox,
            handles: OnceLock::new(),
            uppers,
        }
    }

    /// Each folder that takes writes, as we reach it and as the server sees it.
    pub(in crate::sandbox) fn uppers(&self) -> Vec<(PathBuf, PathBuf)> {
        let Some([stage, _]) = self.handles() else {
            return Vec::new();
        };
        let stage = PathBuf::from(format!("/proc/self/fd/{}", stage.as_raw_fd()));
        let uppers = self.uppers.iter();
        uppers
            .map(|(upper, seen_as)| (stage.join(upper), seen_as.clone()))
            .collect()
    }

    pub(in crate::sandbox) fn plant(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let [_, root] = self.handles().ok_or(io::ErrorKind::NotConnected)?;
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        // Otherwise an absolute symbolic link on the way would lead to the real files.
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let file = openat2(root, path, flags, Mode::from(0o644), resolve)?;
        File::from(file).write_all(contents)
    }

    /// They are sent before the server's exec, so they are here once the spawn has returned.
    fn handles(&self) -> Option<&[OwnedFd; 2]> {
        let handles = self.handles.get_or_init(|| receive(&self.from_sandbox));
        handles.as_ref()
    }
}

pub(super) fn send(to_harness: &UnixDatagram, handles: [OwnedFd; 2]) -> io::Result<()> {
    let handles = handles.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&handles));
    let data = [IoSlice::new(b"!")];
    sendmsg(to_harness, &data, &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive(from_sandbox: &UnixDatagram) -> Option<[OwnedFd; 2]> {
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    recvmsg(from_sandbox, &mut data, &mut control, flags).ok()?;
    match control.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut handles) => Some([handles.next()?, handles.next()?]),
        _ => None,
    }
}
