//! The contract: a snapshot of a server's whole surface, and what each change to it means.

mod change;
mod check;
mod compare;
mod document;
mod schema;
#[cfg(test)]
mod tests;

pub(crate) use change::{Change, Impact};
pub(crate) use check::{check, current, listing_failed, read, write_first};
pub(crate) use compare::{arguments_as_schema, changes};
pub(crate) use document::{Contract, fixed_resources};

use crate::run::Survey;

/// The name under which a server's scenarios, snapshots and contract are kept.
pub(crate) fn server_name(survey: &Survey) -> &str {
    let name = survey
        .eras()
        .find_map(|surface| surface.info["name"].as_str());
    name.unwrap_or("server")
}
