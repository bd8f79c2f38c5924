//! The one error: mcp-check could not do its job.

use std::fmt::Display;

/// Why a check could not be made, such as a broken scenario file. A faulty server is not an
/// error: it gives a report with findings.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The message as it is, so that `unwrap` and `?` in a test print it readably.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

pub(crate) trait Context<T> {
    /// Says what was being done: `cannot read x.yaml: permission denied`.
    fn context(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error(format!("{doing}: {cause}")))
    }
}
