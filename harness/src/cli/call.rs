//! `mcp-check call`

use std::time::Duration;

use super::ServerOptions;
use super::console::Console;
use super::options::is_url;
use crate::error::{Error, Result};
use crate::interactive::{self, Call, Style};
use crate::run::Run;
use crate::sandbox::Mode;

#[derive(clap::Args)]
#[command(after_help = "The call is real, unless you give --sandbox.")]
pub(crate) struct Args {
    /// The tool to call
    tool: String,
    /// name=value, typed by the tool's schema, or name:=JSON; then the server's URL, if it has one
    arguments: Vec<String>,
    /// The arguments as one JSON object
    #[arg(long, value_name = "OBJECT")]
    json: Option<String>,
    /// Accept the server's form with this value, instead of declining it
    #[arg(long, value_name = "NAME=VALUE")]
    answer: Vec<String>,
    /// The format on stdout
    #[arg(long, value_name = "NAME", default_value = "terminal")]
    format: Style,
    /// The server's command [default: the server in mcp-check.toml]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    options: ServerOptions,
}

pub(crate) async fn run(mut args: Args) -> Result<u8> {
    let url = args.arguments.pop_if(|word| is_url(word));
    if let Some(word) = args.arguments.iter().find(|word| !word.contains('=')) {
        return Err(Error::new(format!(
            "{word:?} is not name=value; the server's command goes after --"
        )));
    }
    let server: Vec<_> = url.into_iter().chain(args.command).collect();
    let run = run_by_hand(&args.options, &server, None)?;
    let call = Call {
        tool: &args.tool,
        words: &args.arguments,
        json: args.json.as_deref(),
        answer: &args.answer,
    };
    interactive::call(&run, call, args.format, args.options.verbose).await
}

/// A run for the user's own words, which only `--sandbox` confines. It waits for at least
/// `patience`, unless `--timeout` says otherwise.
pub(super) fn run_by_hand(
    options: &ServerOptions,
    server: &[String],
    patience: Option<Duration>,
) -> Result<Run> {
    let (target, mut settings) = options.resolve(server)?;
    settings.sandbox = options.sandbox.unwrap_or(Mode::Off);
    let patient = settings.timeout.max(patience.unwrap_or_default());
    settings.timeout = options.timeout.unwrap_or(patient);
    Run::new(target, settings, Console::wire_only(options.verbose))
}
