//! The Landlock rules: which files may be written, and that signals and tracing stay inside.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::view::HARMLESS_DEVICES;
use super::{checked, variable};

/// The first that can keep signals inside.
const NEEDED: ABI = ABI::V6;

pub(super) struct Ruleset(OwnedFd);

/// What is allowed in a file, or beneath a folder.
type Grant = (PathBuf, BitFlags<AccessFs>);

impl Ruleset {
    pub(super) fn new(command: &Command, named: &[PathBuf], scratch: &Path) -> io::Result<Self> {
        let mut grants = vec![(scratch.to_owned(), writing())];
        grants.extend(HARMLESS_DEVICES.map(|device| (device.into(), guarded())));
        grants.extend(readable().map(|path| (path, AccessFs::ReadFile.into())));
        grants.extend(for_npx(command));
        grants.extend(for_uvx(command));
        grants.extend(for_cargo(command, named));
        let missing = || io::Error::other("it needs Linux 6.12 or later, with Landlock enabled");
        create(grants).ok().flatten().map(Self).ok_or_else(missing)
    }

    pub(super) fn enforce(&self) -> io::Result<()> {
        let ruleset = self.0.as_raw_fd();
        // SAFETY: the call takes no pointer.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0) }).map(drop)
    }
}

fn create(grants: Vec<Grant>) -> Result<Option<OwnedFd>, RulesetError> {
    let rules = grants
        .into_iter()
        .flat_map(|(path, access)| path_beneath_rules([path], access));
    let ruleset = landlock::Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(guarded())?
        .scope(Scope::from_all(NEEDED))?
        .create()?
        .add_rules(rules)?;
    Ok(ruleset.into())
}

fn guarded() -> BitFlags<AccessFs> {
    AccessFs::from_all(NEEDED) & !(AccessFs::Execute | AccessFs::ReadDir)
}

fn writing() -> BitFlags<AccessFs> {
    guarded() & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev)
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// All but `/dev`, where even reading does harm: it takes what the user types into a terminal.
fn readable() -> impl Iterator<Item = PathBuf> {
    let top = entries("/").filter(|entry| entry != Path::new("/dev") && !entry.is_symlink());
    top.chain(["/dev/shm".into()])
}

/// Not the installed packages, since some servers keep their user's data beside their code.
fn for_npx(command: &Command) -> Vec<Grant> {
    let given = |name| variable(command, name);
    let cache = given("npm_config_cache").or_else(|| given("NPM_CONFIG_CACHE"));
    let Some(cache) = cache.or_else(|| Some(given("HOME")?.join(".npm"))) else {
        return Vec::new();
    };
    let mut grants = vec![
        (cache.join("_cacache"), writing()),
        (cache.join("_logs"), writing()),
        // Its lock is a folder.
        (cache.join("_npx"), AccessFs::MakeDir | AccessFs::RemoveDir),
    ];
    for installation in entries(cache.join("_npx")) {
        let records = ["package-lock.json", "node_modules/.package-lock.json"];
        grants.extend(records.map(|record| (installation.join(record), writing())));
    }
    grants
}

fn for_uvx(command: &Command) -> impl Iterator<Item = Grant> {
    let given = |name| variable(command, name);
    let uv = |base, usual| {
        let base = given(base).or_else(|| Some(given("HOME")?.join(usual)));
        Some(base?.join("uv"))
    };
    let cache = given("UV_CACHE_DIR").or_else(|| uv("XDG_CACHE_HOME", ".cache"));
    let usual_tools = || Some(uv("XDG_DATA_HOME", ".local/share")?.join("tools"));
    let tools = given("UV_TOOL_DIR").or_else(usual_tools);
    let paths = [cache, tools.map(|tools| tools.join(".lock"))];
    paths.into_iter().flatten().map(|path| (path, writing()))
}

/// The empty files that `cargo run` opens for writing even when there is nothing to build.
fn for_cargo(command: &Command, named: &[PathBuf]) -> Vec<Grant> {
    if Path::new(command.get_program()).file_name() != Some("cargo".as_ref()) {
        return Vec::new();
    }
    let above = named.iter().flat_map(|path| path.ancestors());
    let targets = above.flat_map(|folder| [folder.join("target"), folder.to_owned()]);
    let profiles = targets
        .filter(|target| target.join("CACHEDIR.TAG").exists())
        .flat_map(entries);
    let locks = profiles.flat_map(entries).filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(".cargo-") && name.ends_with("lock")
    });
    locks.map(|lock| (lock, writing())).collect()
}
