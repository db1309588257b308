//! Support for `init` and `doctor`: an agent's installation, a first `belay.toml`, and a test that
//! a hook records.

mod probe;
mod project;

use belay_agents::setup::{Installation, Scope};
use belay_records::internal::Agent;

pub use self::probe::probe;
pub use self::project::starter_config;
use crate::advice::ErrorCode;
use crate::executable;
use crate::failure::{Failure, Outcome};

/// This program's entries in the settings of `agent`.
pub fn installation(agent: Agent, scope: Scope) -> Outcome<Installation> {
    let not_text = |_| {
        Failure::new(
            ErrorCode::Io,
            "Belay's own path is not UTF-8",
            "Move it to another folder.",
        )
    };
    let program = match scope {
        // An editor may have been started without the shell's PATH.
        Scope::User => executable::path()?
            .into_os_string()
            .into_string()
            .map_err(not_text)?,
        Scope::Project(_) => "belay".to_owned(),
    };
    Ok(Installation {
        setup: belay_agents::definition(agent),
        scope,
        program,
        wants_status_line: false,
    })
}
