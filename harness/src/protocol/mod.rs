//! What MCP messages mean and look like in each revision. No I/O.

mod listing;
mod message;
mod revision;
pub(crate) mod shapes;
pub(crate) mod uri_template;

pub use listing::{ListKind, Surface};
pub(crate) use message::*;
pub use revision::Revision;
