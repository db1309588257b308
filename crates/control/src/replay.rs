//! Deciding a stored pass again, from nothing but the pass and the configuration that it names.

use belay_kernel::{Config, Difference};
use belay_records::internal::control::{Pass, PassId, Release};
use belay_records::{DocumentKind, canonical_digest};
use belay_runs::{Document, Flaw, Workspace};
use serde::Serialize;

use crate::settings::Settings;
use crate::{Error, Result};

#[derive(Debug, Clone, Serialize)]
pub struct Replayed {
    pub pass: PassId,
    pub decisions: usize,
    pub differences: Vec<Difference>,
}

/// `workspace` is asked for only if the pass was not decided under the built-in configuration.
pub fn replay(
    document: std::result::Result<Document<'_>, Flaw>,
    workspace: &dyn Fn() -> belay_runs::Result<Workspace>,
) -> Result<Replayed> {
    let not_a_pass = |flaw: Flaw| Error::NotAPass(flaw.to_string());
    let document = document.map_err(not_a_pass)?;
    if document.kind != DocumentKind::Pass {
        return Err(not_a_pass(
            document.unwanted(format!("this is a {}, not a pass", document.kind), ""),
        ));
    }
    if let Some(flaw) = document.flaws(false).into_iter().find(Flaw::is_error) {
        return Err(not_a_pass(flaw));
    }
    let release = document.value["release"].as_str().unwrap_or_default();
    if !Release::is_belays(release) {
        return Err(Error::ForeignPass(release.to_owned()));
    }
    let pass: Pass = serde_json::from_value(document.value)?;
    let differences = belay_kernel::replay(&pass, &config_of(&pass, workspace)?);
    Ok(Replayed {
        decisions: pass.items.len(),
        pass: pass.pass,
        differences,
    })
}

fn config_of(pass: &Pass, workspace: &dyn Fn() -> belay_runs::Result<Workspace>) -> Result<Config> {
    let is_it =
        |config: &Config| canonical_digest(config).is_ok_and(|digest| digest == pass.config.digest);
    let commit = pass.config.commit.as_ref().map(ToString::to_string);
    let of_repository = || {
        let workspace = workspace().ok()?;
        let bases = [
            commit
                .as_ref()
                .and_then(|commit| workspace.base_at(commit).ok()),
            workspace.base_branch().ok(),
        ];
        let configs = bases
            .into_iter()
            .flatten()
            .filter_map(|base| Settings::of(&workspace, base).ok());
        configs.map(|settings| settings.kernel).find(is_it)
    };
    let found = Some(Config::default()).filter(is_it).or_else(of_repository);
    found.ok_or_else(|| Error::OtherConfig {
        pass: pass.pass.to_string(),
        commit: commit.clone(),
    })
}
