//! The real binary, run as a user would run it.

mod clients;
mod conformance;
mod contract;
mod fuzz;
mod http;
mod interactive;
mod lint;
mod probes;
mod real;
mod reports;
mod sandbox;
mod scenarios;
mod support;
