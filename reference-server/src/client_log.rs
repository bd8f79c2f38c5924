//! Log messages for a client that asks for them. 2026-07-28 deprecates these in favour of stderr,
//! so a new server can leave this module out.
#![expect(deprecated)]

use rmcp::RoleServer;
use rmcp::model::{LoggingLevel, LoggingMessageNotificationParam};
use rmcp::service::RequestContext;
use tokio::sync::Mutex;

use crate::server::is_modern;

#[derive(Default)]
pub(crate) struct ClientLog {
    /// A legacy session sets its level once. A modern request carries its own.
    session_level: Mutex<Option<LoggingLevel>>,
}

impl ClientLog {
    pub(crate) async fn set_level(&self, level: LoggingLevel) {
        *self.session_level.lock().await = Some(level);
    }

    pub(crate) async fn info(&self, context: &RequestContext<RoleServer>, text: &str) {
        let wanted = if is_modern(context) {
            context.meta.log_level()
        } else {
            *self.session_level.lock().await
        };
        if matches!(wanted, Some(LoggingLevel::Debug | LoggingLevel::Info)) {
            let message = LoggingMessageNotificationParam::new(LoggingLevel::Info, text.into());
            // A lost log line is no reason to fail the request.
            let _ = context.peer.notify_logging_message(message).await;
        }
    }
}
