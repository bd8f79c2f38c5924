//! The steps that build a sandbox's root, as taken between fork and exec.

use std::ffi::{CStr, CString};
use std::io;

use rustix::fs::{self, Mode, OFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::chdir;

use super::checked;

/// Where the memory file system that holds all of a sandbox's own files is mounted meanwhile.
/// It hides what it is mounted on, and the old `/proc` is the one folder that we do not copy.
pub(super) const STAGE: &CStr = c"/proc";
/// The folders, links and mount points of the new root that no overlay supplies.
pub(super) const SKELETON: &CStr = c"/proc/skeleton";
/// The skeleton again, with everything mounted on it.
pub(super) const ROOT: &CStr = c"/proc/root";

/// The largest file that is worth copying at every launch.
pub(super) const MAX_COPY: u64 = 1 << 20;

/// What a step's paths name may have gone since it was planned. Then it is missing inside, too.
pub(super) enum Step {
    Folder(CString, Mode),
    Link {
        at: CString,
        to: CString,
    },
    /// A read-only view of one file.
    File {
        from: CString,
        at: CString,
    },
    /// A copy of one file, which can be changed and replaced.
    Copy {
        from: CString,
        at: CString,
    },
    /// A read-only view of a folder and the mounts in it.
    Tree {
        from: CString,
        at: CString,
    },
    /// A view of a folder that keeps its changes to itself. Where the file system does not allow
    /// that, the folder stays empty: a read-only view would let sockets and pipes through.
    Overlay {
        from: CString,
        at: CString,
        options: CString,
    },
    /// The real folder.
    Writable {
        from: CString,
        at: CString,
    },
    Processes(CString),
    Terminals(CString),
}

pub(super) fn build(steps: &[Step]) -> io::Result<()> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change(c"/", private)?;
    // Every bind mount inherits this.
    set_read_only(c"/", true)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount::mount(c"tmpfs", STAGE, c"tmpfs", flags, c"size=25%")?;
    for folder in [SKELETON, ROOT] {
        make_folder(folder, Mode::from(0o755))?;
    }
    mount::mount_bind(SKELETON, ROOT)?;
    for step in steps {
        let outcome = step.take();
        if matches!(step, Step::Writable { .. } | Step::Processes(_)) {
            outcome?;
        }
    }
    Ok(())
}

impl Step {
    fn take(&self) -> io::Result<()> {
        let inert = MountFlags::NOSUID | MountFlags::NOEXEC;
        match self {
            Self::Folder(at, mode) => make_folder(at, *mode)?,
            Self::Link { at, to } => fs::symlink(to, at)?,
            Self::File { from, at } => {
                fs::open(at, OFlags::CREATE | OFlags::CLOEXEC, Mode::RUSR)?;
                mount::mount_bind(from, at)?;
            }
            Self::Copy { from, at } => {
                let original = fs::open(from, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
                let mode = Mode::from(fs::fstat(&original)?.st_mode);
                let copy = fs::open(at, OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC, mode)?;
                fs::sendfile(copy, original, None, MAX_COPY as usize)?;
            }
            Self::Tree { from, at } => mount::mount_bind_recursive(from, at)?,
            Self::Overlay { from, at, options } => {
                // The options name the folder as ".", which spares escaping its path.
                chdir(from)?;
                mount::mount(c"overlay", at, c"overlay", MountFlags::NOSUID, &**options)?;
            }
            Self::Writable { from, at } => {
                mount::mount_bind(from, at)?;
                set_read_only(at, false)?;
            }
            Self::Processes(at) => {
                // Root could write to /proc/sys with no capability at all.
                let flags = inert | MountFlags::NODEV | MountFlags::RDONLY;
                mount::mount(c"proc", at, c"proc", flags, None)?;
            }
            Self::Terminals(at) => mount::mount(c"devpts", at, c"devpts", inert, c"ptmxmode=666")?,
        }
        Ok(())
    }
}

fn make_folder(at: &CStr, mode: Mode) -> io::Result<()> {
    fs::mkdir(at, mode)?;
    // The umask is the server's, so it stays as it is.
    Ok(fs::chmod(at, mode)?)
}

fn set_read_only(mounts: &CStr, read_only: bool) -> io::Result<()> {
    let flag_if = |wanted| if wanted { libc::MOUNT_ATTR_RDONLY } else { 0 };
    let attributes = libc::mount_attr {
        attr_set: flag_if(read_only),
        attr_clr: flag_if(!read_only),
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path and the attributes outlive the call, and the size is theirs.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            mounts.as_ptr(),
            libc::AT_RECURSIVE,
            &attributes,
            size_of::<libc::mount_attr>(),
        )
    };
    checked(result).map(drop)
}
