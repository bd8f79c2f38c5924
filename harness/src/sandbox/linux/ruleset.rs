//! The Landlock rules: which files may be written, and that signals and tracing stay inside.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

use super::view::HARMLESS_DEVICES;
use super::{checked, variable};

/// The first that can keep signals inside.
const NEEDED: ABI = ABI::V6;

pub(super) struct Ruleset(OwnedFd);

impl Ruleset {
    pub(super) fn new(command: &Command, named: &[PathBuf], scratch: &Path) -> io::Result<Self> {
        let mut writable = launcher_caches(command);
        writable.push(scratch.to_owned());
        let locks = cargo_locks(command, named);
        let ruleset = create(&readable()?, &writable, &locks).ok().flatten();
        let missing = || io::Error::other("it needs Linux 6.12 or later, with Landlock enabled");
        ruleset.map(Self).ok_or_else(missing)
    }

    pub(super) fn enforce(&self) -> io::Result<()> {
        let ruleset = self.0.as_raw_fd();
        // SAFETY: the call takes no pointer.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) }).map(drop)
    }
}

fn create(
    readable: &[PathBuf],
    writable: &[PathBuf],
    locks: &[PathBuf],
) -> Result<Option<OwnedFd>, RulesetError> {
    let handled = AccessFs::from_all(NEEDED) & !(AccessFs::Execute | AccessFs::ReadDir);
    let devices = AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev;
    let ruleset = landlock::Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(handled)?
        .scope(Scope::from_all(NEEDED))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(writable, handled & !devices))?
        .add_rules(path_beneath_rules(locks, AccessFs::WriteFile))?
        .add_rules(path_beneath_rules(HARMLESS_DEVICES, handled))?;
    Ok(ruleset.into())
}

/// All but `/dev`, where even reading does harm: it takes what the user types into a terminal.
fn readable() -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir("/")?.flatten().map(|entry| entry.path());
    let entries = entries.filter(|entry| entry != Path::new("/dev") && !entry.is_symlink());
    Ok(entries.chain(["/dev/shm".into()]).collect())
}

/// The folders without which `npx` and `uvx` do not start.
fn launcher_caches(command: &Command) -> Vec<PathBuf> {
    let given = |name| variable(command, name);
    let in_home = |folder| Some(given("HOME")?.join(folder));
    let uv = |base, usual| Some(given(base).or_else(|| in_home(usual))?.join("uv"));
    let npm = given("npm_config_cache").or_else(|| given("NPM_CONFIG_CACHE"));
    let caches = [
        npm.or_else(|| in_home(".npm")),
        given("UV_CACHE_DIR").or_else(|| uv("XDG_CACHE_HOME", ".cache")),
        given("UV_TOOL_DIR").or_else(|| Some(uv("XDG_DATA_HOME", ".local/share")?.join("tools"))),
    ];
    caches.into_iter().flatten().collect()
}

/// The empty files that `cargo run` opens for writing even when there is nothing to build.
fn cargo_locks(command: &Command, named: &[PathBuf]) -> Vec<PathBuf> {
    if Path::new(command.get_program()).file_name() != Some("cargo".as_ref()) {
        return Vec::new();
    }
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
    let above = named.iter().flat_map(|path| path.ancestors());
    let targets = above.flat_map(|folder| [folder.join("target"), folder.to_owned()]);
    targets
        .filter(|target| target.join("CACHEDIR.TAG").exists())
        .flat_map(entries)
        .flat_map(|profile| entries(profile.path()))
        .filter(|file| {
            let name = file.file_name();
            let name = name.to_string_lossy();
            name.starts_with(".cargo-") && name.ends_with("lock")
        })
        .map(|lock| lock.path())
        .collect()
}
