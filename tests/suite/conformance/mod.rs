//! The rules that watch the wire, each tripped by a planted fault.

mod explain;
mod table;

use std::collections::HashSet;

use doubles::sabotage::{self, asks, envelope, legal, notifications, results};

pub use table::{run_table, sabotaged};

#[test]
fn faults_in_the_envelope() {
    run_table(envelope::table());
}

#[test]
fn faults_in_results() {
    run_table(results::table());
}

#[test]
fn faults_in_notifications() {
    run_table(notifications::table());
}

#[test]
fn faults_in_what_the_server_asks() {
    run_table(asks::table());
}

#[test]
fn odd_but_legal_servers_are_clean() {
    run_table(legal::table());
}

#[test]
fn sabotages_have_distinct_names() {
    let mut names = HashSet::new();
    for row in sabotage::all() {
        assert!(names.insert(row.name), "{} is used twice", row.name);
    }
}
