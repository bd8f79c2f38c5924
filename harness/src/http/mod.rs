//! Servers at a URL: the session's wire over Streamable HTTP or HTTP+SSE, and the rules of HTTP.
//!
//! [`wire`] takes messages from a session, [`post`] sends each, and [`refusals`], [`streams`]
//! and [`ledger`] judge what comes back before the session gets it. [`probes`] sends what a
//! session never would.

mod connection;
mod failures;
mod ledger;
mod old_transport;
mod post;
mod probes;
mod refusals;
mod server;
mod site;
mod streams;
mod wire;

use std::sync::{Arc, OnceLock};

pub(crate) use probes::probe;

use self::site::Site;
use self::wire::HttpWire;
use crate::run::Run;
use crate::session::Inbox;
use crate::transport::Wire;

/// What the sessions of one run share, made on first use.
#[derive(Default)]
pub(crate) struct Shared(OnceLock<Result<Arc<Site>, String>>);

/// A wire to the server, which is started if that is our job, and restarted if `fresh`.
/// An error has been reported.
pub(crate) async fn connect(run: &Run, inbox: Inbox, fresh: bool) -> Result<Box<dyn Wire>, String> {
    let site = Site::of(run)?;
    let lease = site.lease(run, fresh).await?;
    Ok(Box::new(HttpWire::new(run, site, inbox, lease)))
}

/// Stops the server, if we started it.
pub(crate) async fn stop(run: &Run) {
    if let Some(Ok(site)) = run.http.0.get() {
        site.server.stop(run).await;
    }
}

/// The start of a body, as evidence.
fn shown_body(body: &[u8]) -> String {
    let start = String::from_utf8_lossy(&body[..body.len().min(4000)]);
    crate::text::clip(start.trim(), 300).into_owned()
}
