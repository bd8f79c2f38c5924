//! The command line: it parses, runs one command, and sees that nothing outlives it.

mod bench;
mod call;
mod check;
pub(crate) mod console;
mod diff;
mod explain;
mod fuzz;
mod init;
mod list;
mod options;
mod output;
mod record;
mod review;
mod shell;
mod verdict;
mod word_order;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

pub(crate) use check::{CheckArgs, Extent};
pub(crate) use options::{ServerArgs, ServerOptions};

use crate::error::{Context, Result};
use crate::{platform, runner};

const CANNOT_CHECK: u8 = 2;

/// Check an MCP server: its stdout, the protocol, your scenarios and hostile inputs
#[derive(Parser)]
#[command(
    name = "mcp-check",
    version,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true
)]
#[command(
    after_help = "Exit status: 0 passed, 1 the server is faulty, 2 mcp-check could not do its job."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Subcommand>,
    #[command(flatten)]
    check: CheckArgs,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Check the built-in notes server
    Demo(CheckArgs),
    /// Run only the scenarios and snapshots
    Test(CheckArgs),
    /// Fuzz with random inputs, sequences and races
    Fuzz(fuzz::Args),
    /// Write a config, a contract and first scenarios
    Init(init::Args),
    /// Accept or reject changed snapshots
    Review(review::Args),
    /// Compare the surfaces of two servers or contract files
    Diff(diff::Args),
    /// List what a server offers
    List(list::Args),
    /// Call one tool
    Call(call::Args),
    /// Talk to a server at a prompt
    Shell(shell::Args),
    /// Stand between a client and a server, and judge the traffic
    Record(record::Args),
    /// Measure a server's start-up, latency and throughput
    Bench(bench::Args),
    /// Explain a rule, or list the rules
    Explain(explain::Args),
    /// Merge the JSON reports of shards into one
    Merge(check::MergeArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Serve the built-in notes server on stdio
    #[command(hide = true)]
    NotesServer,
}

/// The whole program.
pub fn main() -> ExitCode {
    let cli = Cli::parse_from(word_order::tidy(std::env::args_os().collect()));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let status = runtime.context("cannot start").and_then(|runtime| {
        platform::adopt_orphans();
        let status = runtime
            .block_on(tokio::task::LocalSet::new().run_until(dispatch_until_interrupted(cli)));
        // A read of our own stdin would keep an orderly shutdown waiting.
        runtime.shutdown_background();
        platform::end_descendants();
        status
    });
    ExitCode::from(status.unwrap_or_else(|error| {
        output::print_error(&error.to_string());
        CANNOT_CHECK
    }))
}

/// An interruption drops the command, and with it every process and scratch folder.
async fn dispatch_until_interrupted(cli: Cli) -> Result<u8> {
    // In the shell, Ctrl-C cancels a call.
    let interruption = platform::interruption(!matches!(cli.command, Some(Subcommand::Shell(_))));
    tokio::select! {
        status = Box::pin(dispatch(cli)) => status,
        status = interruption => Ok(status),
    }
}

async fn dispatch(cli: Cli) -> Result<u8> {
    let Some(command) = cli.command else {
        return cli
            .check
            .execute(Extent::Everything, runner::everything)
            .await;
    };
    match command {
        Subcommand::Demo(args) => demo(args).await,
        Subcommand::Test(args) => args.execute(Extent::Part, runner::scenarios).await,
        Subcommand::Fuzz(args) => fuzz::run(args).await,
        Subcommand::Init(args) => init::run(args).await,
        Subcommand::Review(args) => review::run(args).await,
        Subcommand::Diff(args) => diff::run(args).await,
        Subcommand::List(args) => list::run(args).await,
        Subcommand::Call(args) => call::run(args).await,
        Subcommand::Shell(args) => shell::run(args).await,
        Subcommand::Record(args) => record::run(args).await,
        Subcommand::Bench(args) => bench::run(args).await,
        Subcommand::Explain(args) => explain::run(args).await,
        Subcommand::Merge(args) => args.execute(),
        Subcommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mcp-check", &mut script);
            console::print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
        Subcommand::NotesServer => reference_server::serve_stdio()
            .await
            .context("the notes server failed")
            .map(|()| 0),
    }
}

/// The demo gets a project of its own, so that the user's files play no part in it.
async fn demo(mut args: CheckArgs) -> Result<u8> {
    let project = tempfile::tempdir().context("cannot make a scratch folder")?;
    let config = project.path().join(crate::config::FILE_NAME);
    crate::files::write_atomically(&config, "")?;
    crate::scenario::write_demo(project.path())?;
    let program = std::env::current_exe().context("cannot find this program")?;
    args.server.server = vec![program.display().to_string(), "notes-server".to_owned()];
    args.server.options.config = Some(config);
    args.execute(Extent::Everything, runner::everything).await
}
