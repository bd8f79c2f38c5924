//! What a session sends into: it keeps the order of messages where that matters.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::{Notify, mpsc, oneshot};

use super::connection::{CLOSE_TIMEOUT, Connection, Post};
use super::server::Lease;
use super::site::Site;
use crate::judge::Intent;
use crate::lock;
use crate::protocol::{self, Id, meta};
use crate::run::Run;
use crate::session::Inbox;
use crate::transport::Wire;

enum Queued {
    Post(Arc<Post>, Vec<u8>),
    Flushed(oneshot::Sender<()>),
}

pub(super) struct HttpWire {
    connection: Arc<Connection>,
    queue: mpsc::UnboundedSender<Queued>,
    began_handshake: AtomicBool,
    lease: Mutex<Lease>,
}

impl HttpWire {
    pub(super) fn new(run: &Run, site: Arc<Site>, inbox: Inbox, lease: Lease) -> Self {
        let connection = Arc::new(Connection::new(run, site, inbox));
        let (queue, queued) = mpsc::unbounded_channel();
        connection.spawn(dispatch(Arc::clone(&connection), queued));
        Self {
            connection,
            queue,
            began_handshake: AtomicBool::new(false),
            lease: Mutex::new(lease),
        }
    }

    /// A message that lacks `_meta` on purpose is still modern if no handshake came before it.
    fn is_modern(&self, message: &Value) -> bool {
        if protocol::method(message) == "initialize" {
            self.began_handshake.store(true, Ordering::Relaxed);
            return false;
        }
        !message["params"]["_meta"][meta::PROTOCOL_VERSION].is_null()
            || (!self.began_handshake.load(Ordering::Relaxed)
                && self.connection.site.is_modern.load(Ordering::Relaxed))
    }

    fn enqueue(&self, message: Arc<Value>, intent: Intent, body: Vec<u8>) {
        let parts = message.as_array().map(Vec::as_slice);
        let parts = parts.unwrap_or(std::slice::from_ref(&message));
        let requests = parts.iter().filter(|part| part.get("method").is_some());
        let post = Arc::new(Post {
            ids: requests.filter_map(|part| Id::of(&part["id"])).collect(),
            modern: self.is_modern(&message),
            message,
            intent,
            stop: Notify::new(),
            cancelled: AtomicBool::new(false),
        });
        let awaited = post.ids.iter().map(|id| (id.clone(), Arc::clone(&post)));
        lock(&self.connection.awaited).extend(awaited);
        if post.message.is_object() && post.method().is_empty() {
            // An answer to the server must not queue behind a message that waits for it.
            let connection = Arc::clone(&self.connection);
            self.connection.spawn(connection.deliver(post, body));
        } else {
            let _ = self.queue.send(Queued::Post(post, body));
        }
    }
}

impl Wire for HttpWire {
    fn send(&self, message: &Arc<Value>, intent: Intent) {
        if protocol::method(message) == "notifications/cancelled" {
            let id = Id::of(&message["params"]["requestId"]);
            let post = id.and_then(|id| lock(&self.connection.awaited).get(&id).cloned());
            if let Some(post) = &post {
                post.cancelled.store(true, Ordering::Relaxed);
                post.stop.notify_one();
            }
            // A modern client cancels by closing the stream, and sends nothing.
            if post.map_or_else(|| self.is_modern(message), |post| post.modern) {
                return;
            }
        }
        self.enqueue(Arc::clone(message), intent, message.to_string().into());
    }

    fn send_raw(&self, bytes: &[u8]) {
        self.enqueue(Arc::default(), Intent::Improper, bytes.to_vec());
    }

    fn abandon(&self, id: &Id) {
        if let Some(post) = lock(&self.connection.awaited).get(id) {
            post.stop.notify_one();
        }
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let connection = &self.connection;
            let (flushed, flush) = oneshot::channel();
            let _ = self.queue.send(Queued::Flushed(flushed));
            let _ = tokio::time::timeout(CLOSE_TIMEOUT, flush).await;
            connection.end_tasks();
            let is_owed =
                |post: &Arc<Post>| post.is_proper() && post.method() != "subscriptions/listen";
            if lock(&connection.awaited).values().any(is_owed) {
                connection.site.may_be_frozen.store(true, Ordering::Relaxed);
            }
            let session = std::mem::take(&mut *lock(&connection.session));
            connection.delete(session).await;
            lock(&self.lease).take();
        })
    }
}

impl Drop for HttpWire {
    fn drop(&mut self) {
        self.connection.end_tasks();
    }
}

/// Requests run side by side. Everything after a handshake or a notification waits for it.
async fn dispatch(connection: Arc<Connection>, mut queue: mpsc::UnboundedReceiver<Queued>) {
    while let Some(queued) = queue.recv().await {
        match queued {
            Queued::Post(post, body) if post.ids.is_empty() || post.method() == "initialize" => {
                Arc::clone(&connection).deliver(post, body).await;
            }
            Queued::Post(post, body) => {
                connection.spawn(Arc::clone(&connection).deliver(post, body))
            }
            Queued::Flushed(flushed) => drop(flushed),
        }
    }
}
