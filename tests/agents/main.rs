//! The real Codex, Gemini CLI and OpenCode, driven by a scripted model in a network namespace.
//!
//! `BELAY_TEST_AGENTS` names the folder that holds the three programs; `.ci/run` installs them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::print_stdout)]

#[macro_use]
mod support;

mod harness;

mod brief;
mod checks;
mod codex_trust;
mod gate;
mod handover;
mod mcp;
mod permissions;
mod read_only_git;
mod recording;
mod shared;
mod subagents;
