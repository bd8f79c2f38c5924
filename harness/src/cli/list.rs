//! `mcp-check list`

use super::ServerArgs;
use crate::error::Result;
use crate::interactive::{self, Style};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The format on stdout
    #[arg(long, value_name = "NAME", default_value = "terminal")]
    format: Style,
    #[command(flatten)]
    server: ServerArgs,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    let ServerArgs { options, server } = args.server;
    let run = super::call::run_by_hand(&options, &server, None)?;
    interactive::list(&run, args.format, options.verbose).await
}
