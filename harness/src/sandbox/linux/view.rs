//! Planning the files that a server sees in namespaces.
//!
//! An unprivileged overlay cannot cover a folder that has mounts in it, so `/` and other such
//! folders are rebuilt entry by entry, and every folder without mounts gets an overlay. Neither
//! way leads to a socket, pipe or device outside.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, access};
use rustix::process::{getegid, geteuid};

use super::c_path;
use super::mounts::{MAX_COPY, ROOT, SKELETON, STAGE, Step};

/// The kernel allows 100,000 mounts, but a start with even this many steps takes seconds.
const MAX_STEPS: usize = 20_000;
const OWN_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];
/// File systems that hold no files of the user's, or that block whoever looks at them.
const LEFT_EMPTY: [&str; 5] = [
    "autofs",
    "nsfs",
    "rpc_pipefs",
    "fuse.gvfsd-fuse",
    "fuse.portal",
];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
pub(super) const HARMLESS_DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
];

pub(super) struct View {
    pub(super) steps: Vec<Step>,
    /// Each folder of the stage that takes writes, and the path at which the server sees it.
    pub(super) uppers: Vec<(PathBuf, PathBuf)>,
}

impl View {
    /// `named` are the paths where the server is most likely to write.
    pub(super) fn plan(named: &[PathBuf], scratch: &Path) -> io::Result<Self> {
        let skeleton = path(SKELETON).file_name().unwrap_or_default();
        let mut view = Self {
            steps: Vec::new(),
            uppers: vec![(skeleton.into(), "/".into())],
        };
        let mounts = mount_points(&fs::read("/proc/self/mountinfo")?);
        view.rebuild(Path::new("/"), &mounts, named)?;
        view.add_own_folders()?;
        let usual = ["/tmp", "/var/tmp"].map(Path::new);
        for path in usual.into_iter().chain(named.iter().map(AsRef::as_ref)) {
            view.make_writable(path)?;
        }
        for folder in top_down(scratch) {
            view.add_folder(folder, 0o755)?;
        }
        view.steps.push(Step::Writable {
            from: c_path(scratch)?,
            at: inside(scratch)?,
        });
        Ok(view)
    }

    fn rebuild(&mut self, folder: &Path, mounts: &[Mount], named: &[PathBuf]) -> io::Result<()> {
        let listed = fs::read_dir(folder).into_iter().flatten().flatten();
        // A folder such as /home may let us pass without letting us list it.
        let known = named.iter().filter_map(|path| {
            let name = path.strip_prefix(folder).ok()?.iter().next()?;
            Some(folder.join(name))
        });
        let entries: BTreeSet<_> = listed.map(|entry| entry.path()).chain(known).collect();
        for entry in entries {
            if self.steps.len() > MAX_STEPS {
                let cause = format!("too many entries beside mounts in {}", folder.display());
                return Err(io::Error::other(cause));
            }
            let on_top = mounts.iter().rfind(|mount| mount.point == entry);
            if is_own(&entry) || on_top.is_some_and(|mount| mount.left_empty) {
                continue;
            }
            let Ok(metadata) = fs::symlink_metadata(&entry) else {
                continue;
            };
            if metadata.is_dir() {
                self.add_folder(&entry, metadata.mode() | 0o700)?;
                let below = |mount: &Mount| mount.point != entry && mount.point.starts_with(&entry);
                if mounts.iter().any(below) {
                    self.rebuild(&entry, mounts, named)?;
                } else {
                    self.add_overlay(&entry, &metadata)?;
                }
            } else if metadata.is_file() {
                if metadata.len() < MAX_COPY && named.iter().any(|path| path == folder) {
                    let (from, at) = (c_path(&entry)?, inside(&entry)?);
                    self.steps.push(Step::Copy { from, at });
                } else {
                    self.add_file(&entry)?;
                }
            } else if let Ok(target) = fs::read_link(&entry) {
                self.add_link(&entry, &target)?;
            }
        }
        Ok(())
    }

    fn add_own_folders(&mut self) -> io::Result<()> {
        for folder in OWN_FOLDERS.into_iter().chain(["/dev/pts"]) {
            self.add_folder(Path::new(folder), 0o755)?;
        }
        let shared_memory = Path::new("/dev/shm");
        self.add_folder(shared_memory, 0o1777)?;
        if let Ok(metadata) = fs::metadata(shared_memory) {
            self.add_overlay(shared_memory, &metadata)?;
        }
        for device in HARMLESS_DEVICES {
            self.add_file(Path::new(device))?;
        }
        for (link, target) in DEVICE_LINKS {
            self.add_link(Path::new(link), Path::new(target))?;
        }
        self.steps.extend([
            Step::Terminals(inside(Path::new("/dev/pts"))?),
            Step::Processes(inside(Path::new("/proc"))?),
            Step::Tree {
                from: c"/sys".into(),
                at: inside(Path::new("/sys"))?,
            },
        ]);
        Ok(())
    }

    /// A write copies its folders into the layer, which fails for one whose owner has no id
    /// inside. So the first folder that we can write to below such a one gets its own overlay.
    fn make_writable(&mut self, path: &Path) -> io::Result<()> {
        let (mut overlaid, mut blocked) = (false, false);
        for folder in top_down(path) {
            let Some(metadata) = fs::symlink_metadata(folder).ok().filter(Metadata::is_dir) else {
                break;
            };
            if self.uppers.iter().any(|(_, seen_as)| seen_as == folder) {
                (overlaid, blocked) = (true, false);
                continue;
            }
            blocked |= (metadata.uid(), metadata.gid()) != (geteuid().as_raw(), getegid().as_raw());
            if overlaid && blocked && access(folder, Access::WRITE_OK).is_ok() {
                self.add_overlay(folder, &metadata)?;
                blocked = false;
            }
        }
        Ok(())
    }

    fn add_overlay(&mut self, folder: &Path, metadata: &Metadata) -> io::Result<()> {
        let [upper, work] = ["upper", "work"].map(|role| format!("{role}{}", self.uppers.len()));
        let stage = path(STAGE).display();
        let options =
            format!("lowerdir=.,upperdir={stage}/{upper},workdir={stage}/{work},userxattr");
        self.steps.extend([
            Step::Folder(c_path(path(STAGE).join(&upper))?, metadata.mode().into()),
            Step::Folder(c_path(path(STAGE).join(work))?, Mode::RWXU),
            Step::Overlay {
                from: c_path(folder)?,
                at: inside(folder)?,
                options: CString::new(options)?,
            },
        ]);
        self.uppers.push((upper.into(), folder.to_owned()));
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, mode: u32) -> io::Result<()> {
        self.steps.push(Step::Folder(inside(folder)?, mode.into()));
        Ok(())
    }

    fn add_file(&mut self, file: &Path) -> io::Result<()> {
        let (from, at) = (c_path(file)?, inside(file)?);
        self.steps.push(Step::File { from, at });
        Ok(())
    }

    fn add_link(&mut self, link: &Path, target: &Path) -> io::Result<()> {
        let (at, to) = (inside(link)?, c_path(target)?);
        self.steps.push(Step::Link { at, to });
        Ok(())
    }
}

fn is_own(folder: &Path) -> bool {
    OWN_FOLDERS.map(Path::new).contains(&folder)
}

fn path(name: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(name.to_bytes()))
}

/// Where an absolute path is while the new root is being built.
fn inside(absolute: &Path) -> io::Result<CString> {
    c_path(path(ROOT).join(absolute.strip_prefix("/").unwrap_or(absolute)))
}

/// `/a`, `/a/b`, `/a/b/c`.
fn top_down(path: &Path) -> impl Iterator<Item = &Path> {
    let ancestors: Vec<_> = path.ancestors().collect();
    ancestors.into_iter().rev().skip(1)
}

#[derive(Debug, PartialEq)]
struct Mount {
    point: PathBuf,
    left_empty: bool,
}

/// Reads the table that proc_pid_mountinfo(5) describes.
fn mount_points(table: &[u8]) -> Vec<Mount> {
    let mounts = table.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ');
        let point = unescape(fields.nth(4)?);
        let kind = fields.skip_while(|field| field != b"-").nth(1)?;
        let left_empty = LEFT_EMPTY.map(str::as_bytes).contains(&kind);
        Some(Mount { point, left_empty })
    });
    mounts.collect()
}

/// Every backslash in the table opens three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mount_points_are_unescaped() {
        let table = b"36 35 98:0 / /mnt/my\\040disk\\134 rw master:1 - ext4 /dev/sda rw\n\
                      37 35 0:4 / /net rw - autofs systemd-1 rw\n";
        let expected = [("/mnt/my disk\\", false), ("/net", true)];
        let expected = expected.map(|(point, left_empty)| Mount {
            point: point.into(),
            left_empty,
        });
        assert_eq!(mount_points(table), expected);
    }
}
