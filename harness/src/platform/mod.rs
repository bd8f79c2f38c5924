//! All that depends on the operating system, apart from the sandbox. What reads `/proc` finds nothing where there is none.

mod processes;
mod signals;
mod sockets;

pub(crate) use processes::*;
pub(crate) use signals::*;
pub(crate) use sockets::*;
