//! Support for `init` and `doctor`: an agent's installation, a first `belay.toml`, and a test that
//! a hook records.

pub mod kept_copy;
mod probe;
mod project;

use std::path::{Path, PathBuf};

use belay_agents::setup::{Installation, Scope};
use belay_records::internal::Agent;
use belay_runs::executable;

pub use self::probe::probe;
pub use self::project::starter_config;
use crate::advice::ErrorCode;
use crate::failure::{Failure, Outcome};

/// This program's entries in the settings of `agent`.
pub fn installation(agent: Agent, scope: Scope) -> Outcome<Installation> {
    let setup = belay_agents::setup_of(agent).ok_or_else(|| {
        Failure::new(
            ErrorCode::Usage,
            "Belay has no settings of that agent's to edit",
            "Have the agent call `belay hook generic` itself.",
        )
    })?;
    let text = |path: PathBuf| {
        let not_text = |_| {
            Failure::new(
                ErrorCode::Io,
                "Belay's own path is not UTF-8",
                "Move it to another folder.",
            )
        };
        path.into_os_string().into_string().map_err(not_text)
    };
    let (program, hook_program) = match scope {
        // An editor may have been started without the shell's PATH.
        Scope::User => {
            let belay = kept_copy::lasting_path()?;
            let beside = executable::hook_program_beside(&executable::path()?);
            let hook_program = beside
                .as_deref()
                .and_then(Path::file_name)
                .map(|name| belay.with_file_name(name));
            (belay.clone(), hook_program.unwrap_or(belay))
        }
        Scope::Project(_) => ("belay".into(), "belay".into()),
    };
    Ok(Installation {
        setup,
        scope,
        program: text(program)?,
        hook_program: text(hook_program)?,
        wants_status_line: false,
    })
}
