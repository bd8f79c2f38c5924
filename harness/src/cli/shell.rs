//! `mcp-check shell`

use std::time::Duration;

use super::ServerArgs;
use crate::error::Result;
use crate::interactive;

/// As long as the official clients wait. Ctrl-C is there for the impatient.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "Calls are real, unless you give --sandbox.")]
pub(crate) struct Args {
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    let ServerArgs { options, server } = args.server;
    let run = super::call::run_by_hand(&options, &server, Some(PATIENCE))?;
    interactive::shell(&run, options.verbose).await
}
