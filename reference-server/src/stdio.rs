//! Serving one client over stdin and stdout.

use std::io;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::io::stdio_pipes;

use crate::server::NotesServer;

/// Serves an empty notebook until stdin closes.
pub async fn serve_stdio() -> io::Result<()> {
    crate::log("serving on stdio");
    let server = NotesServer::new(Default::default());
    match server.serve(stdio_pipes()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        // A client may leave before its first request, or after `server/discover`.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}
