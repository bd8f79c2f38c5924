//! Requests with a purpose. Each breaks at most one rule, and many only provoke what the judge watches for.

mod batches;
mod calls;
mod cancellation;
mod capabilities;
mod changes;
mod completion;
mod framing;
mod launches;
mod lists;
mod logging;
mod malformed;
mod messages;
mod prober;
mod prompts;
mod questions;
mod resources;
mod slow;
mod stateless;
mod subscriptions;
mod tasks;
mod tools;
mod versions;

pub(crate) use launches::on_own_launches;
use prober::Prober;

use crate::protocol::Surface;
use crate::run::{Launch, Run};
use crate::session::Session;

/// The probes that call no tool, on a session that the caller opened and will close.
pub(crate) async fn on_session(run: &Run, session: &Session, surface: &Surface) {
    let mut prober = Prober::new(run, surface, session.clone(), Launch::default());
    let p = &mut prober;
    p.revive().await;
    messages::probe(p).await;
    capabilities::probe_undeclared(p).await;
    lists::probe(p).await;
    resources::probe(p).await;
    prompts::probe(p).await;
    completion::probe(p).await;
    logging::probe(p).await;
    subscriptions::probe(p).await;
    if p.is_modern() {
        stateless::probe_meta(p).await;
        tasks::probe_methods(p).await;
    }
    cancellation::probe(p).await;
    if p.is_modern() && p.session.is_stdio() {
        malformed::probe(p).await;
    }
    if prober.relaunches > 0 {
        prober.session.close().await;
    }
}
