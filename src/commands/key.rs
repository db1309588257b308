//! `belay key`: prints the user's public signing key.

use std::io::Write;

use belay_evidence::signing::key;

use super::App;
use crate::failure::Outcome;

/// Print your signing key as a line for an allowed_signers file
///
/// The key is made on first use. Once its line is in the repository's allowed_signers, `belay
/// verify` can tell that a receipt is yours.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  belay key >> allowed_signers")]
pub struct Args {}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let key = key::public_key(&app.location)?;
        app.print(&key, |out, paint| {
            writeln!(out, "{}", paint.plain(&key.line))
        })
    }
}
