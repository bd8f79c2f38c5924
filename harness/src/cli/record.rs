//! `mcp-check record`

use std::path::PathBuf;

use crate::error::Result;
use crate::interactive;

#[derive(clap::Args)]
#[command(after_help = "Put it before the server's command in a client's config.")]
pub(crate) struct Args {
    /// The folder for the scenario and the findings. In a client's config, make it absolute
    #[arg(short, long, value_name = "DIR", default_value = "recordings")]
    output: PathBuf,
    /// Also write the findings to a .json, .xml, .sarif, .md or .html file
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// The server's command
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

pub(crate) async fn run(args: Args) -> Result<u8> {
    interactive::record(&args.command, &args.output, &args.report).await
}
