//! The real binary, run as a user would run it.

mod cli;
mod clients;
mod conformance;
mod contract;
mod fuzz;
mod hostile;
mod http;
mod interactive;
mod library;
mod lint;
mod manual;
mod probes;
mod real;
mod reports;
mod sandbox;
mod scenarios;
mod start;
mod stdio;
mod support;
