//! Bytes to and from a server.

pub(crate) mod http;
