//! `belay ui`: starts the local web server, and opens a browser.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use belay_control::TeamFeed;
use belay_sync::settings::TeamSettings;
use serde_json::json;

use super::App;
use crate::failure::Outcome;
use crate::ui::Paint;
use crate::web::Server;

/// Serve the feed, every run and the archive as a web page
///
/// It listens on this machine only, and prints the address. Anyone who has that can read your
/// runs and answer the feed, until you stop it with Ctrl-C.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  belay ui
  belay ui --port 4410 --no-open")]
pub struct Args {
    /// Listen on this port instead of any free one
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not open a browser
    #[arg(long)]
    no_open: bool,
    /// Also show, and search, every run that the team has pushed
    #[arg(long)]
    team: bool,
}

impl Args {
    pub fn run(self, app: &mut App) -> Outcome {
        let team = self
            .team
            .then(|| TeamSettings::require()?.database())
            .transpose()?;
        // Read the team's feed once, so that wrong settings are reported here and not on a page.
        team.as_ref()
            .map(|team| TeamFeed::read(team, None))
            .transpose()?;
        let server = Server::bind(
            &app.open_without_creating()?,
            app.location.run.as_ref(),
            team,
            self.port,
        )?;
        let url = server.url();
        app.print(&json!({ "url": url }), |out, _| writeln!(out, "{url}"))?;
        app.out.flush()?;
        let mut stderr = std::io::stderr();
        if stderr.is_terminal() {
            writeln!(
                stderr,
                "{}",
                Paint::for_stderr().prose("Serving until Ctrl-C.")
            )?;
        }
        if !self.no_open {
            // Where there is no browser, the address is all that is needed.
            let _ = open::that_detached(server.single_use_url()?);
        }
        server.serve()?;
        Ok(ExitCode::SUCCESS)
    }
}
