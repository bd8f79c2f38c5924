//! http

#[derive(Clone, Default)]
pub(crate) struct Shared;
