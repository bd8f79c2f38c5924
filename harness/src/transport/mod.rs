//! Bytes to and from a server. A transport writes what the session gives it, and hands on all that comes back.

pub(crate) mod clock;
pub(crate) mod framing;
pub(crate) mod http;
pub(crate) mod json;
pub(crate) mod process;
pub(crate) mod stdio;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::judge::Intent;
use crate::protocol::Id;

/// The most bytes in one message: three times what the TypeScript SDK accepts.
pub(crate) const MAX_MESSAGE: usize = 32 << 20;

/// The sending half of a connection. Nothing here blocks, and the order of sends is kept where it matters.
pub(crate) trait Wire: Send + Sync {
    fn send(&self, message: &Arc<Value>, intent: Intent);
    fn send_raw(&self, bytes: &[u8]);
    /// Nobody waits for this request any more.
    fn abandon(&self, _id: &Id) {}
    fn close(&self) -> BoxFuture<'_, ()>;
}
