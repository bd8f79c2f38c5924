//! The contract: a snapshot of a server's whole surface, and what each change to it means.

mod branch;
mod change;
mod compare;
mod document;
mod schema;

pub(crate) use change::{Change, Impact};
pub(crate) use compare::changes;
pub(crate) use document::Contract;
