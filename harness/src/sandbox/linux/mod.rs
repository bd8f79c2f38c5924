//! The Linux sandboxes. All is prepared before the fork, because the code between fork and exec
//! runs in a copy of a threaded process: it makes system calls, and neither allocates nor locks.

mod keeper;
mod layer;
mod mounts;
mod namespaces;
mod ruleset;
mod seccomp;
mod view;

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::Sandbox;
use keeper::Keeper;
pub(super) use layer::Layer;
use namespaces::Namespaces;
use ruleset::Ruleset;
use seccomp::Filter;

/// For each process, so that a huge argument fails inside and starves nothing outside.
const MAX_MEMORY: u64 = 4 << 30;
/// What root needs to use other users' files, which Landlock guards all the same.
const KEPT_UNDER_LANDLOCK: CapabilitySet = CapabilitySet::DAC_OVERRIDE;
/// These reach no further than the layer and the private namespaces.
const KEPT_IN_NAMESPACES: CapabilitySet = KEPT_UNDER_LANDLOCK
    .union(CapabilitySet::CHOWN)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

pub(super) fn confine(
    sandbox: Sandbox,
    command: &mut Command,
    scratch: &Path,
) -> io::Result<Option<Layer>> {
    let scratch = scratch.canonicalize()?;
    let folder = command.get_current_dir().unwrap_or(Path::new("."));
    let folder = folder.canonicalize()?;
    let named = named_paths(command, &folder);
    let keeper = Keeper::new()?;
    let filter = Filter::new(sandbox);
    match sandbox {
        Sandbox::Namespaces => {
            let (namespaces, layer) = Namespaces::plan(&folder, &named, &scratch)?;
            before_exec(command, move || {
                keeper.start_server(Some(&namespaces))?;
                shed_privileges(KEPT_IN_NAMESPACES)?;
                filter.enforce()
            });
            Ok(Some(layer))
        }
        Sandbox::Landlock => {
            let temporary = tempfile::tempdir_in(&scratch)?.keep();
            command.env("TMPDIR", temporary);
            let ruleset = Ruleset::new(command, &named, &scratch)?;
            before_exec(command, move || {
                keeper.start_server(None)?;
                shed_privileges(KEPT_UNDER_LANDLOCK)?;
                ruleset.enforce()?;
                filter.enforce()
            });
            Ok(None)
        }
    }
}

/// Confines a process that writes inside and outside its scratch folder, and sees what is left.
pub(super) fn self_test(sandbox: Sandbox) -> io::Result<()> {
    let folder = tempfile::tempdir()?;
    let scratch = folder.path().join("scratch");
    fs::create_dir(&scratch)?;
    let [inside, outside] = [&scratch, folder.path()].map(|folder| folder.join("probe"));
    let probes = [c_path(&inside)?, c_path(&outside)?];

    let mut command = Command::new("/");
    command.current_dir(&folder).stdin(Stdio::null());
    let _layer = confine(sandbox, &mut command, &scratch)?;
    before_exec(&mut command, move || {
        let created = probes.iter().filter(|probe| {
            rustix::fs::open(*probe, OFlags::CREATE | OFlags::WRONLY, Mode::RWXU).is_ok()
        });
        // No program is sure to exist, so the test runs none.
        keeper::exit(created.count() as i32)
    });
    let expected = if sandbox == Sandbox::Namespaces { 2 } else { 1 };
    let status = command.status().map_err(|cause| match sandbox {
        Sandbox::Namespaces => {
            io::Error::other(format!("user namespaces seem to be blocked: {cause}"))
        }
        Sandbox::Landlock => cause,
    })?;
    if status.code() == Some(expected) && inside.exists() && !outside.exists() {
        Ok(())
    } else {
        Err(io::Error::other(
            "test files did not land where they should",
        ))
    }
}

fn before_exec(command: &mut Command, hook: impl Fn() -> io::Result<()> + Send + Sync + 'static) {
    // SAFETY: every hook of this module keeps to the rule at the top of this file.
    unsafe { command.pre_exec(hook) };
}

/// The working folder, and each existing path among the arguments and variables.
fn named_paths(command: &Command, folder: &Path) -> Vec<PathBuf> {
    let values = command.get_envs().filter_map(|(_, value)| value);
    let words = command.get_args().chain(values).flat_map(|word| {
        let value = word.to_str().and_then(|word| word.split_once('='));
        [Some(word), value.map(|(_, value)| OsStr::new(value))]
    });
    let existing = words.flatten().filter_map(|word| {
        let path = folder.join(word);
        path.ancestors().find_map(|path| path.canonicalize().ok())
    });
    let mut paths: Vec<_> = existing.chain([folder.to_owned()]).collect();
    paths.extend(variable(command, "HOME").and_then(|home| home.canonicalize().ok()));
    paths.sort();
    paths.dedup();
    paths
}

/// A path from the command's environment or, failing that, from ours.
fn variable(command: &Command, name: &str) -> Option<PathBuf> {
    let given = command.get_envs().find(|(key, _)| *key == name);
    let given = given.and_then(|(_, value)| value.map(PathBuf::from));
    given.or_else(|| env::var_os(name).map(PathBuf::from))
}

/// Gives up other capabilities and unlimited memory, and every descriptor but stdio at exec.
fn shed_privileges(kept: CapabilitySet) -> io::Result<()> {
    let usual = getrlimit(Resource::Data).current;
    let current = Some(usual.unwrap_or(MAX_MEMORY).min(MAX_MEMORY));
    let maximum = current;
    setrlimit(Resource::Data, Rlimit { current, maximum })?;
    let kept = kept & thread::capabilities(None)?.permitted;
    let sets = CapabilitySets {
        effective: kept,
        permitted: kept,
        inheritable: CapabilitySet::empty(),
    };
    thread::set_capabilities(None, sets)?;
    thread::set_no_new_privs(true)?;
    close_range(3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC)
}

fn close_range(first: u32, last: u32, flags: u32) -> io::Result<()> {
    // SAFETY: callers never again use a descriptor that this closes.
    checked(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) }).map(drop)
}

fn checked(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result),
    }
}

fn c_path(path: impl AsRef<Path>) -> io::Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_bytes())?)
}
