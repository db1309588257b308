//! Seven real agents, driven by a scripted model in a network namespace.
//!
//! `BELAY_TEST_AGENTS` names the folder that holds their programs and a Node 22; `.ci/run` installs them.
//! It also sets `BELAY_TEST_LLAMA` to a `llama-server`, and `BELAY_TEST_MODEL` to a model for it.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests set up files and processes as the system does"
)]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::print_stdout)]

#[macro_use]
mod support;

mod harness;

mod approval;
mod brief;
mod checks;
mod codex_trust;
mod drive;
mod gate;
mod handover;
mod import;
mod installed;
mod llama;
mod mcp;
mod permissions;
mod read_only_git;
mod recording;
mod review;
mod shared;
mod subagents;
mod turns;
mod verbatim;
