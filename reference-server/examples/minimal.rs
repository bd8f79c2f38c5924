//! The least that makes a server on rmcp. mcp-check must find nothing to warn of in it.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};

#[derive(serde::Deserialize, JsonSchema)]
struct Echo {
    text: String,
}

struct Minimal;

#[tool_router]
impl Minimal {
    /// Repeat a text.
    #[tool]
    fn echo(&self, Parameters(Echo { text }): Parameters<Echo>) -> String {
        text
    }
}

#[tool_handler]
impl ServerHandler for Minimal {}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Minimal
        .serve(rmcp::transport::stdio())
        .await?
        .waiting()
        .await?;
    Ok(())
}
