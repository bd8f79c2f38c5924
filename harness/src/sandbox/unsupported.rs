//! Systems for which there is no sandbox.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Sandbox;

pub(super) enum Layer {}

impl Layer {
    pub(super) fn uppers(&self) -> Vec<(PathBuf, PathBuf)> {
        match *self {}
    }

    pub(super) fn plant(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        match *self {}
    }
}

pub(super) fn self_test(_: Sandbox) -> io::Result<()> {
    Err(unsupported())
}

pub(super) fn confine(_: Sandbox, _: &mut Command, _: &Path) -> io::Result<Option<Layer>> {
    Err(unsupported())
}

fn unsupported() -> io::Error {
    io::Error::other("it needs Linux on x86-64 or ARM64")
}
