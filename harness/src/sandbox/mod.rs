//! Confining a server, so that the calls we generate change nothing outside it.
//!
//! `docs/sandbox.md` states the guarantee and its limits.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
#[path = "unsupported.rs"]
mod system;
mod written;

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
pub(crate) use written::Written;

/// Package launchers ask their registry at every start unless told not to.
const OFFLINE: [(&str, &str); 3] = [
    ("npm_config_offline", "true"),
    ("UV_OFFLINE", "1"),
    ("CARGO_NET_OFFLINE", "true"),
];

/// Where generated calls run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The best sandbox that works on this machine, else none
    #[default]
    Auto,
    /// Writes land in a throw-away layer, and the network is a private loopback
    Namespaces,
    /// Writes and connections are refused
    Landlock,
    /// No sandbox
    Off,
}

/// A sandbox that has passed its self-test on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sandbox {
    Namespaces,
    Landlock,
}

impl Sandbox {
    /// Fails only if a sandbox that was asked for by name does not work.
    pub(crate) fn choose(mode: Mode) -> Result<Option<Self>> {
        match mode {
            Mode::Auto => Ok([Self::Namespaces, Self::Landlock]
                .into_iter()
                .find_map(|sandbox| sandbox.tested().ok())),
            Mode::Namespaces => Self::Namespaces.tested().map(Some),
            Mode::Landlock => Self::Landlock.tested().map(Some),
            Mode::Off => Ok(None),
        }
    }

    fn tested(self) -> Result<Self> {
        static VERDICTS: [OnceLock<Result<()>>; 2] = [OnceLock::new(), OnceLock::new()];
        let verdict = VERDICTS[self as usize].get_or_init(|| {
            system::self_test(self).context(format_args!(
                "the {} sandbox does not work on this machine",
                self.name()
            ))
        });
        verdict.clone().map(|()| self)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
        }
    }

    /// Makes the one next spawn of `command` a confined one, in which `scratch` is writable.
    ///
    /// Call it last: it reads the command's arguments, environment and folder. The spawned process
    /// leads the server's process group, and ends as the server does.
    pub(crate) fn confine(self, command: &mut Command, scratch: &Path) -> io::Result<Confinement> {
        command.envs(OFFLINE);
        system::confine(self, command, scratch).map(Confinement)
    }
}

/// One confined server's throw-away layer, which Landlock lacks. It outlasts the server.
pub(crate) struct Confinement(Option<system::Layer>);

impl Confinement {
    /// What the layer holds now. The scratch folder is no part of it.
    pub(crate) fn written(&self) -> Written {
        let uppers = self.0.iter().flat_map(system::Layer::uppers);
        Written::in_folders(uppers)
    }

    /// Creates a file that only the running server sees. Its folder must exist.
    pub(crate) fn plant(&self, path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let layer = self.0.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        layer.plant(path, contents.as_ref())
    }
}

#[cfg(test)]
mod tests;
