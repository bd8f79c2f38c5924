//! The rules about listed definitions, each tripped by a planted fault.

use crate::conformance::run_table;

#[test]
fn planted_definitions_are_named() {
    run_table(doubles::sabotage::lint::table());
}
