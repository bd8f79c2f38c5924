//! HTTP as MCP uses it: a careful client, a bounded reader and the headers. It knows no rules.

mod challenge;
mod client;
mod failure;
pub(crate) mod headers;
mod response;
mod sse;

pub(crate) use challenge::Challenge;
pub(crate) use client::{Client, Request, Waiting, shown};
pub(crate) use failure::Failure;
pub(crate) use response::{EVENT_STREAM, JSON, Response};
pub(crate) use sse::Event;
