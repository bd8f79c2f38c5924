//! The API for a Rust author's tests.

mod connection;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

pub use connection::Connection;

use crate::error::{Context, Error, Result};
use crate::levels::Selector;
use crate::outcome::Report;
use crate::protocol::Revision;
use crate::run::{Events, Run, Survey};
use crate::sandbox::Mode;
use crate::settings::Settings;
use crate::target::{Command, Endpoint, Target};
use crate::{report, runner};

/// A server to check, and how. The methods match the command line's options; `mcp-check.toml` is not read.
///
/// The futures are not `Send`, which `#[tokio::test]` does not need.
#[derive(Clone)]
#[must_use]
pub struct Server {
    target: Target,
    settings: Settings,
    strict: bool,
}

impl Server {
    /// A server on stdio, such as `env!("CARGO_BIN_EXE_my-server")`.
    pub fn command(program: impl Into<String>) -> Self {
        Self::of(Target::Command(Command::of([program])))
    }

    /// A server that is running at this URL.
    pub fn url(url: &str) -> Result<Self> {
        let url = url.parse().context("cannot read the URL")?;
        Ok(Self::of(Target::Url(Endpoint {
            url,
            headers: Vec::new(),
            ca_cert: None,
            command: None,
        })))
    }

    fn of(target: Target) -> Self {
        Self {
            target,
            settings: Settings::default(),
            strict: false,
        }
    }

    fn with_command(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(
            self.target
                .command_mut()
                .expect("only a command takes arguments, variables and a folder"),
        );
        self
    }

    fn with_settings(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Adds arguments to the command. Panics for a URL.
    pub fn args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_command(|command| command.args.extend(args.into_iter().map(Into::into)))
    }

    /// Passes a variable to the command. Panics for a URL.
    pub fn env(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.with_command(|command| _ = command.env.insert(name.into(), value.into()))
    }

    /// Sets the command's working folder. Panics for a URL.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        self.with_command(|command| command.cwd = Some(folder.into()))
    }

    /// Sends a header with each request. Panics for a command.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let Target::Url(endpoint) = &mut self.target else {
            panic!("only a URL takes headers")
        };
        endpoint.headers.push((name.into(), value.into()));
        self
    }

    /// How long to wait for an answer: 10 seconds by default.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with_settings(|settings| settings.timeout = timeout)
    }

    /// How long to wait for the first answer: 30 seconds by default.
    pub fn start_timeout(self, timeout: Duration) -> Self {
        self.with_settings(|settings| settings.start_timeout = timeout)
    }

    /// Speaks only this revision.
    pub fn revision(self, revision: Revision) -> Self {
        self.with_settings(|settings| settings.revision = Some(revision))
    }

    /// Where generated calls run.
    pub fn sandbox(self, mode: Mode) -> Self {
        self.with_settings(|settings| settings.sandbox = mode)
    }

    /// With no sandbox, calls and fuzzes the tools that match for real.
    pub fn allow(self, glob: impl Into<String>) -> Self {
        self.with_settings(|settings| settings.allow.push(glob.into()))
    }

    /// Never calls the tools that match with generated arguments.
    pub fn skip(self, glob: impl Into<String>) -> Self {
        self.with_settings(|settings| settings.skip.push(glob.into()))
    }

    /// Arguments that this tool accepts, for the fuzzer to start from.
    pub fn example(self, tool: impl Into<String>, arguments: Value) -> Self {
        self.with_settings(|settings| {
            settings
                .examples
                .entry(tool.into())
                .or_default()
                .push(arguments)
        })
    }

    /// A scenario file or folder, in place of `scenarios/`.
    pub fn scenarios(self, path: impl Into<PathBuf>) -> Self {
        self.with_settings(|settings| settings.scenarios = Some(path.into()))
    }

    /// The folder of snapshots, in place of `snapshots/`.
    pub fn snapshots(self, folder: impl Into<PathBuf>) -> Self {
        self.with_settings(|settings| settings.snapshots = folder.into())
    }

    /// Leaves out a rule or an area. Panics if there is none of this name.
    #[track_caller]
    pub fn ignore(self, rule: &str) -> Self {
        let selector = Selector::try_from(rule.to_owned()).unwrap_or_else(|why| panic!("{why}"));
        self.with_settings(|settings| settings.levels.ignore(selector))
    }

    /// Makes warnings fail the report too.
    pub fn strict(self) -> Self {
        Self {
            strict: true,
            ..self
        }
    }

    /// Does all that the bare command does.
    pub async fn check(&self) -> Report {
        self.report(runner::everything).await
    }

    /// Runs only the scenarios and snapshots.
    pub async fn test(&self) -> Report {
        self.report(runner::scenarios).await
    }

    /// Starts the server, unconfined, for calls of your own in the newest revision that it speaks.
    pub async fn connect(&self) -> Result<Connection> {
        let run = Run::new(
            self.target.clone(),
            Settings {
                sandbox: Mode::Off,
                ..self.settings.clone()
            },
            Events::default(),
        )?;
        Box::pin(Connection::open(run, self.strict)).await
    }

    async fn report(&self, job: impl AsyncFnOnce(&Run) -> Result<Survey>) -> Report {
        let checking = runner::check(
            self.target.clone(),
            self.settings.clone(),
            Events::default(),
            job,
        );
        Report::new(self.strict, vec![Box::pin(checking).await])
    }
}

impl Report {
    /// Panics with the terminal report unless it [`passed`](Self::passed).
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.passed(), "\n{self}");
    }
}

/// The terminal report, without colour.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        anstream::adapter::strip_str(&report::terminal::render(self, false)).fmt(f)
    }
}

impl From<Report> for Error {
    fn from(report: Report) -> Self {
        Self::new(report.to_string())
    }
}
