#![doc = include_str!("../../docs/library.md")]
#![warn(missing_docs)]

mod baseline;
mod bench;
#[doc(hidden)]
pub mod cli;
mod clients;
mod config;
mod contract;
mod error;
mod files;
mod finding;
mod fuzz;
mod http;
mod interactive;
mod judge;
mod language;
mod levels;
mod library;
mod lint;
mod outcome;
mod platform;
mod probes;
mod protocol;
mod registry;
mod report;
mod requirements;
mod run;
mod runner;
mod sandbox;
mod scenario;
mod schema;
mod secrets;
mod session;
mod settings;
mod snapshot;
mod start;
mod target;
mod text;
mod transport;

pub use error::{Error, Result};
pub use finding::{Finding, Location, Severity};
pub use library::{Connection, Server};
pub use outcome::{
    Checked, Report, ScenarioOutcome, ServerReport, Skipped, Stats, Timing, ToolStats,
};
pub use protocol::{ListKind, Revision, Surface};
pub use sandbox::Mode as Sandbox;
pub use settings::Shard;

/// A panic elsewhere must not keep us from cleaning up, so a poisoned lock is used as it is.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
