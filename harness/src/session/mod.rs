//! One conversation with one server process or connection, in either era and over any transport.
//!
//! Drivers send through a [`Session`]. All that comes back passes the [`Inbox`], which shows it to the
//! judge and wakes whoever waits for it.

mod client;
pub(crate) mod death;
mod eras;
mod inbox;
mod lists;
mod pending;
mod reply;
mod shutdown;
pub(crate) mod stdout;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

pub(crate) use client::Client;
pub(crate) use inbox::Inbox;
pub(crate) use pending::Pending;
pub(crate) use reply::{Exit, Lost, Reply};

use crate::finding::Finding;
pub(crate) use crate::judge::Intent;
use crate::protocol::{Id, Revision};
use crate::sandbox::Confinement;
use crate::transport::Wire;
use crate::transport::stdio::Stdio;

/// Messages that a listener has not taken yet. Later ones are dropped.
const FEED_CAPACITY: usize = 4096;

/// Cheap to clone. Dropping the last clone kills the server, so [`close`](Self::close) it to have its exit judged.
#[derive(Clone)]
pub(crate) struct Session(Arc<Link>);

pub(crate) struct Link {
    pub(crate) inbox: Inbox,
    pub(crate) wire: Arc<dyn Wire>,
    /// The same as `wire`, if the transport is stdio.
    pub(crate) stdio: Option<Arc<Stdio>>,
    pub(crate) confinement: Option<Confinement>,
    /// Our place among the processes that may run at once.
    pub(crate) permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Session {
    pub(crate) fn over(link: Link) -> Self {
        link.inbox.reply_through(&link.wire);
        Self(Arc::new(link))
    }

    /// The revision that requests are written in.
    pub(crate) fn revision(&self) -> Revision {
        self.0.inbox.state().revision
    }

    /// The result of `initialize` or `server/discover`, or null.
    pub(crate) fn greeting(&self) -> Arc<Value> {
        Arc::clone(&self.0.inbox.state().greeting)
    }

    pub(crate) fn capabilities(&self) -> Value {
        self.greeting()["capabilities"].clone()
    }

    pub(crate) fn is_stdio(&self) -> bool {
        self.0.stdio.is_some()
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.ending().is_none()
    }

    /// Why the session is over, if it is.
    pub(crate) fn ending(&self) -> Option<Lost> {
        self.0.inbox.state().ending.clone()
    }

    pub(crate) fn confinement(&self) -> Option<&Confinement> {
        self.0.confinement.as_ref()
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.0.stdio.as_ref().map(|stdio| stdio.process.pid())
    }

    /// Whether the server is using a processor or a disk, or waiting for one.
    pub(crate) fn is_working(&self) -> bool {
        self.0
            .stdio
            .as_ref()
            .is_some_and(|stdio| stdio.process.is_working())
    }

    /// From now on the server's death is no finding.
    pub(crate) fn excuse(&self) {
        self.0.inbox.state().excused = true;
    }

    /// How long to wait for each answer from now on; `None` for the run's timeout.
    pub(crate) fn set_timeout(&self, timeout: Option<std::time::Duration>) {
        self.0.inbox.state().timeout = timeout;
    }

    /// The end of the server's stderr so far.
    pub(crate) fn log(&self) -> String {
        self.0
            .stdio
            .as_ref()
            .map(|stdio| stdio.process.log())
            .unwrap_or_default()
    }

    /// From now on, answer as this client. A modern request also declares its capabilities.
    pub(crate) fn set_client(&self, client: Client) {
        self.0.inbox.state().client = client;
    }

    /// If the server dies or freezes from now on, report this, with the evidence added, and not a crash.
    pub(crate) fn blame(&self, finding: Option<Finding>) {
        self.0.inbox.state().blame = finding;
    }

    /// Every message from now on. It outlives [`close`](Self::close).
    pub(crate) fn messages(&self) -> mpsc::Receiver<Value> {
        self.feed(|_| true)
    }

    /// Every notification from now on.
    pub(crate) fn notifications(&self) -> mpsc::Receiver<Value> {
        self.feed(|message| message.get("method").is_some() && message.get("id").is_none())
    }

    fn feed(&self, wanted: fn(&Value) -> bool) -> mpsc::Receiver<Value> {
        let (sender, receiver) = mpsc::channel(FEED_CAPACITY);
        self.0.inbox.state().feeds.push((wanted, sender));
        receiver
    }

    /// Writes a request at once, so pipelining is a loop. Nothing is reported unless the result is awaited.
    pub(crate) fn send(&self, request: Value, intent: Intent) -> Pending {
        let request = Arc::new(request);
        let pending = Pending::register(self, Arc::clone(&request), intent);
        self.0.wire.send(&request, intent);
        pending
    }

    /// Like [`send`](Self::send), but the caller writes the bytes with [`write_expected`](Self::write_expected).
    pub(crate) fn expect(&self, message: &Value, intent: Intent) -> Pending {
        Pending::register(self, Arc::new(message.clone()), intent)
    }

    /// Writes bytes of messages that were given to [`expect`](Self::expect).
    pub(crate) fn write_expected(&self, bytes: &[u8]) {
        self.0.wire.send_raw(bytes);
    }

    /// Writes bytes that need not be a message.
    pub(crate) fn write_raw(&self, bytes: &[u8]) {
        self.0.inbox.sent_raw(bytes);
        self.0.wire.send_raw(bytes);
    }

    /// Null `params` are left out.
    pub(crate) fn notify(&self, method: &str, params: Value) {
        let mut notification = json!({"jsonrpc": "2.0", "method": method});
        if !params.is_null() {
            notification["params"] = params;
        }
        drop(self.send(notification, Intent::Proper));
    }

    /// Asks the server to stop working on a request. An answer may still come.
    pub(crate) fn cancel(&self, id: &Id) {
        self.0.inbox.state().release(id);
        self.notify(
            "notifications/cancelled",
            json!({"requestId": id.to_value()}),
        );
    }

    pub(crate) async fn request(&self, method: &str, params: Value) -> Reply {
        self.start(method, params).completed().await
    }

    /// The first half of [`request`](Self::request), for pipelining; [`Pending::completed`] is the second.
    pub(crate) fn start(&self, method: &str, params: Value) -> Pending {
        self.send(self.envelope(method, params), Intent::Proper)
    }
}
