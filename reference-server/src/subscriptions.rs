//! Telling clients of changes: on a `subscriptions/listen` stream, or on a legacy session.

use std::collections::BTreeSet;
use std::sync::Arc;

use rmcp::model::ResourceUpdatedNotificationParam;
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use tokio::sync::{Mutex, broadcast};
use tokio::task::JoinSet;

use crate::notebook::{Change, MAX_NOTES, Notebook};
use crate::resources;

/// What a subscriber must be told about one change.
struct News {
    list_changed: bool,
    updated: Vec<String>,
}

impl News {
    /// A subscriber that fell behind and missed changes (`None`) is told to read everything again.
    fn of<'a>(change: Option<Change>, subscribed: impl IntoIterator<Item = &'a String>) -> Self {
        let list_changed = change.as_ref().is_none_or(|seen| seen.added_or_removed);
        let title = change.map(|seen| seen.title);
        let affected = |uri: &&String| title.is_none() || resources::title_in(uri) == title;
        Self {
            list_changed,
            updated: subscribed.into_iter().filter(affected).cloned().collect(),
        }
    }
}

/// Serves one `subscriptions/listen` request until the client cancels it.
pub(crate) async fn listen(notebook: &Notebook, subscription: SubscriptionContext) {
    let mut changes = notebook.watch();
    let (filter, sink) = (subscription.accepted(), subscription.sink());
    loop {
        let change = tokio::select! {
            change = changes.recv() => change.ok(),
            () = subscription.cancelled() => return,
        };
        let news = News::of(change, filter.resource_subscriptions.iter().flatten());
        // Sending fails only when the client has gone, and then the request is cancelled too.
        if news.list_changed && filter.resources_list_changed == Some(true) {
            let _ = sink.notify_resource_list_changed().await;
        }
        for uri in news.updated {
            let _ = sink.notify_resource_updated(uri).await;
        }
    }
}

/// The subscriptions of one legacy session.
#[derive(Default)]
pub(crate) struct SessionSubscriptions {
    uris: Arc<Mutex<BTreeSet<String>>>,
    /// Dropping the set ends its task, and so the task ends with the session.
    forwarder: Mutex<JoinSet<()>>,
}

impl SessionSubscriptions {
    pub(crate) async fn start(&self, notebook: &Notebook, peer: Peer<RoleServer>) {
        let mut forwarder = self.forwarder.lock().await;
        if forwarder.is_empty() {
            let changes = notebook.watch();
            forwarder.spawn(forward(changes, self.uris.clone(), peer));
        }
    }

    pub(crate) async fn add(&self, uri: String) -> Result<(), ErrorData> {
        if !resources::is_ours(&uri) {
            return Err(resources::not_found(&uri));
        }
        let mut uris = self.uris.lock().await;
        if uris.len() > MAX_NOTES && !uris.contains(&uri) {
            return Err(ErrorData::invalid_params("too many subscriptions", None));
        }
        uris.insert(uri);
        Ok(())
    }

    pub(crate) async fn remove(&self, uri: &str) {
        self.uris.lock().await.remove(uri);
    }
}

async fn forward(
    mut changes: broadcast::Receiver<Change>,
    uris: Arc<Mutex<BTreeSet<String>>>,
    peer: Peer<RoleServer>,
) {
    loop {
        let change = match changes.recv().await {
            Err(broadcast::error::RecvError::Closed) => return,
            received => received.ok(),
        };
        let news = News::of(change, &*uris.lock().await);
        if news.list_changed {
            let _ = peer.notify_resource_list_changed().await;
        }
        for uri in news.updated {
            let updated = ResourceUpdatedNotificationParam::new(uri);
            let _ = peer.notify_resource_updated(updated).await;
        }
    }
}
