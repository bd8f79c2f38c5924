//! The rules that watch the wire, each tripped by a planted fault.

mod table;

pub use table::{run_table, sabotaged};
