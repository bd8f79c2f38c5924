//! The notes server as a program.

use std::env;
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::process::ExitCode;

use clap::Parser;

/// An MCP server that keeps notes in memory. It speaks over stdio unless told otherwise.
#[derive(Parser)]
#[command(name = "reference-server", version)]
struct Args {
    /// Serve Streamable HTTP at http://127.0.0.1:PORT/mcp; port 0 picks a free one.
    /// If NOTES_TOKEN is set, clients must send it as a bearer token
    #[arg(long, value_name = "[127.0.0.1:]PORT", value_parser = loopback_port)]
    #[arg(num_args = 0..=1, default_missing_value = "8000")]
    http: Option<u16>,
}

fn loopback_port(text: &str) -> Result<u16, &'static str> {
    match text.parse::<SocketAddrV4>() {
        Ok(address) if *address.ip() == Ipv4Addr::LOCALHOST => Ok(address.port()),
        Ok(_) => Err("this server listens on 127.0.0.1 only"),
        Err(_) => text.parse().or(Err("expected PORT or 127.0.0.1:PORT")),
    }
}

/// A token that is set but unusable is an error, or a slip would leave the server open.
fn token() -> io::Result<Option<String>> {
    match env::var("NOTES_TOKEN") {
        Err(env::VarError::NotPresent) => Ok(None),
        Ok(token) if !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Ok(Some(token))
        }
        _ => Err(io::Error::other(
            "NOTES_TOKEN must be printable ASCII, without spaces and not empty",
        )),
    }
}

async fn serve(args: Args) -> io::Result<()> {
    match args.http {
        Some(port) => reference_server::serve_http(port, token()?).await,
        None => reference_server::serve_stdio().await,
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match serve(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("notes: {error}");
            ExitCode::FAILURE
        }
    }
}
