//! The arguments of `belay mcp`. The server is in [`crate::mcp`].

use std::process::ExitCode;

use super::App;
use crate::failure::{ErrorFormat, Outcome};

/// Serve Belay's tools to an agent, over MCP on standard input
///
/// The tools are status, next, resume, checkpoint, note, check, review, log, diff, why and verify.
/// They run declared checks only, and cannot resolve a gate. `belay init` adds this server to
/// each agent.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example, in an agent's settings:
  {\"mcpServers\": {\"belay\": {\"command\": \"belay\", \"args\": [\"mcp\"]}}}")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        // Standard output belongs to the protocol, even for an error.
        match crate::mcp::serve(app.location.clone()) {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(failure) => Ok(failure.report(ErrorFormat::Text)),
        }
    }
}
