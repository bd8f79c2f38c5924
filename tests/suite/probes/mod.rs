//! The rules that need a purposeful request, each tripped by a planted fault.

mod published;

use doubles::sabotage::probes::{calls, features, lifecycle, wire};

use crate::conformance::run_table;

#[test]
fn faults_in_reading_messages_are_named() {
    run_table(wire::table());
}

#[test]
fn faults_in_negotiation_and_statelessness_are_named() {
    run_table(lifecycle::table());
}

#[test]
fn faults_in_declared_features_are_named() {
    run_table(features::table());
}

#[test]
fn faults_around_calls_are_named() {
    run_table(calls::table());
}
