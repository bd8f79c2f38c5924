//! What a server offers in each era.

use crate::protocol::Surface;

/// An era that the server does not speak, or that `--revision` leaves out, is `None`.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) modern: Option<Surface>,
    pub(crate) legacy: Option<Surface>,
}

impl Survey {
    /// The newest first.
    pub(crate) fn eras(&self) -> impl Iterator<Item = &Surface> {
        self.modern.iter().chain(&self.legacy)
    }

    /// The newest era. `None` if the server did not start.
    pub(crate) fn main(&self) -> Option<&Surface> {
        self.eras().next()
    }
}
