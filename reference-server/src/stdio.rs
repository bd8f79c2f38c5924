//! Serving one client over stdin and stdout.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::io::stdio_pipes;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::sync::watch;

use crate::server::NotesServer;

/// Serves an empty notebook until stdin closes.
pub async fn serve_stdio() -> io::Result<()> {
    crate::log("serving on stdio");
    let server = NotesServer::new(Default::default());
    let (input, output) = stdio_pipes();
    let input = input.chain(EndOfInput(server.input_ended.clone()));
    match server.serve((input, output)).await {
        Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
        // A client may leave before its first request, or after `server/discover`.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(io::Error::other(error)),
    }
}

/// An empty reader that signals when it is reached. At the end of input rmcp waits five seconds
/// for open requests, and a subscription would use them all.
struct EndOfInput(watch::Sender<bool>);

impl AsyncRead for EndOfInput {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.0.send_replace(true);
        Poll::Ready(Ok(()))
    }
}
