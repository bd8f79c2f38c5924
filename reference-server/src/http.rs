//! Serving Streamable HTTP to this machine, and to no web page that its user happens to open.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use crate::notebook::Notebook;
use crate::server::NotesServer;

/// Serves one notebook to all clients at `http://127.0.0.1:PORT/mcp`, and logs that URL.
/// With a `token`, every request must bear it.
pub async fn serve_http(port: u16, token: Option<String>) -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|error| io::Error::other(format!("cannot listen on port {port}: {error}")))?;
    let port = listener.local_addr()?.port();

    // rmcp accepts any Origin unless it is given a list.
    let origins = ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{port}"));
    let config = StreamableHttpServerConfig::default().with_allowed_origins(origins);
    let notebook = Arc::<Notebook>::default();
    let service = StreamableHttpService::new(
        move || Ok(NotesServer::new(notebook.clone())),
        Arc::<LocalSessionManager>::default(),
        config,
    );
    let mut router = Router::new().route_service("/mcp", service);
    if let Some(token) = token {
        router = router.route_layer(middleware::from_fn_with_state(token, require_token));
    }

    crate::log(format_args!("listening on http://127.0.0.1:{port}/mcp"));
    // Otherwise each small event of a stream waits for the client to acknowledge the last one.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    axum::serve(listener, router).await
}

async fn require_token(State(token): State<String>, request: Request, next: Next) -> Response {
    let offered = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer"))
        .map(|(_, offered)| offered.trim_start());
    let challenge = match offered {
        Some(offered) if offered.as_bytes().ct_eq(token.as_bytes()).into() => {
            return next.run(request).await;
        }
        Some(_) => r#"Bearer realm="notes", error="invalid_token""#,
        None => r#"Bearer realm="notes""#,
    };
    let headers = [(header::WWW_AUTHENTICATE, challenge)];
    (StatusCode::UNAUTHORIZED, headers).into_response()
}
