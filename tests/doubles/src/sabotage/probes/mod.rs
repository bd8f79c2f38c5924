//! Faults that only a purposeful request brings out. A row plants several, to save runs, and to
//! show that one fault hides no other.

pub mod calls;
pub mod features;
pub mod lifecycle;
pub mod wire;

use serde_json::Value;

use super::{Sabotage, Wire};
use crate::{LATEST_LEGACY, MODERN};

/// The name that the probes use for what does not exist.
const MISSING: &str = "mcp-check-no-such-name";
const TASKS: &str = "io.modelcontextprotocol/tasks";

pub fn table() -> Vec<Sabotage> {
    let tables = [calls::table, features::table, lifecycle::table, wire::table];
    tables.into_iter().flat_map(|table| table()).collect()
}

/// A row that needs no tool call, in every revision.
fn uncalled(name: &'static str) -> Sabotage {
    Sabotage::legal(name).options(&["--skip", "*"])
}

fn legacy(name: &'static str) -> Sabotage {
    uncalled(name).options(&["--revision", LATEST_LEGACY])
}

fn modern(name: &'static str) -> Sabotage {
    uncalled(name).options(&["--revision", MODERN])
}

impl Sabotage {
    /// Exits on a message that `is_fatal` picks.
    fn dying_of(self, is_fatal: fn(&Value) -> bool) -> Self {
        self.client_message(move |message, _| {
            if is_fatal(message) {
                die();
            }
        })
    }

    /// Deals with those requests for `method` whose params `picks` picks.
    fn when(
        self,
        method: &'static str,
        picks: fn(&Value) -> bool,
        mut act: impl FnMut(&mut Wire) + Send + 'static,
    ) -> Self {
        self.request(method, move |request, wire| {
            if request.get("id").is_some() && picks(&request["params"]) {
                act(wire);
            }
        })
    }

    /// Gives this result where the server refuses.
    fn lenient(self, method: &'static str, result: Value) -> Self {
        self.answer(method, move |response, wire| {
            if response.get("error").is_some() {
                wire.reply(result.clone());
            }
        })
    }
}

fn always(_: &Value) -> bool {
    true
}

fn die() -> ! {
    eprintln!("KeyError: planted");
    std::process::exit(1)
}
