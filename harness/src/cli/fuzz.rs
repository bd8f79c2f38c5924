//! `mcp-check fuzz`

use crate::error::{Error, Result};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: Args) -> Result<u8> {
    Err(Error::new("not built yet"))
}
