//! The built binary against real git, in temporary folders.
//!
//! Tests marked `#[ignore]` need more than Rust and git; `.ci/run` runs them.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests set up files and processes as the system does"
)]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout
)]

mod support;

mod demo;
mod manual;

// Files and git.
mod filters;
mod going_back;
mod losses;
mod model;
mod no_harm;

// The store.
mod faults;
mod gc;
mod released;
mod temp_folders;

// Runs and the command line.
mod bad_input;
mod checkpoints;
mod close;
mod lifecycle;
mod output;

mod recording;
mod schemas;
mod screens;
mod truth;
mod turns;

// Agents.
mod hooks;
mod mcp;
mod setup;

// Models.
mod control;
mod forge;
mod review;

// Other machines.
mod privacy;
mod sharing;

// Other programs' files.
mod exchange;
mod formats;

// Running checks.
mod checkouts;
mod checks;
mod redaction;
mod runners;
mod tree;

// Using their receipts.
mod bisect;
mod signatures;
mod test_history;
mod verify;

// Looking at runs.
mod report;
mod search;
mod watcher;
mod web;
mod why;
