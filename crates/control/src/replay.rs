//! Deciding a stored pass again, from nothing but the pass and the configuration that it names.

use belay_documents::diagnostic::Diagnostic;
use belay_documents::document::Document;
use belay_history::base_config;
use belay_history::repo::Repo;
use belay_kernel::{Config, Difference};
use belay_records::internal::control::{Pass, PassId, Release};
use belay_records::{DocumentKind, canonical_digest};
use serde::Serialize;

use crate::settings::Settings;
use crate::{Error, Result};

/// The result of replaying one pass.
#[derive(Debug, Clone, Serialize)]
pub struct Replayed {
    pub pass: PassId,
    pub decisions: usize,
    pub differences: Vec<Difference>,
}

/// Decides a stored pass again. `repo` is called only if the pass was not decided under the
/// built-in configuration.
pub fn replay(
    document: std::result::Result<Document<'_>, Diagnostic>,
    repo: &dyn Fn() -> belay_history::Result<Repo>,
) -> Result<Replayed> {
    let not_a_pass = |diagnostic: Diagnostic| Error::NotAPass(diagnostic.to_string());
    let document = document.map_err(not_a_pass)?;
    if document.kind != DocumentKind::Pass {
        return Err(not_a_pass(
            document.unwanted(format!("this is a {}, not a pass", document.kind), ""),
        ));
    }
    if let Some(diagnostic) = document
        .diagnostics(false)
        .into_iter()
        .find(Diagnostic::is_error)
    {
        return Err(not_a_pass(diagnostic));
    }
    let release = document.value["release"].as_str().unwrap_or_default();
    if !Release::is_from_belay(release) {
        return Err(Error::ForeignPass(release.to_owned()));
    }
    let pass: Pass = serde_json::from_value(document.value)?;
    let differences = belay_kernel::replay(&pass, &config_of(&pass, repo)?);
    Ok(Replayed {
        decisions: pass.items.len(),
        pass: pass.pass,
        differences,
    })
}

fn config_of(pass: &Pass, repo: &dyn Fn() -> belay_history::Result<Repo>) -> Result<Config> {
    let is_match = |config: &Config| {
        canonical_digest(&config.as_of(pass.rules)).is_ok_and(|digest| digest == pass.config.digest)
    };
    let commit = pass.config.commit.as_ref().map(ToString::to_string);
    let of_repository = || {
        let repo = repo().ok()?;
        let bases = [
            commit
                .as_ref()
                .and_then(|commit| base_config::base_at(&repo, commit).ok()),
            base_config::base_branch(&repo).ok(),
        ];
        let configs = bases
            .into_iter()
            .flatten()
            .filter_map(|base| Settings::of(&repo, base, Error::to_string).ok());
        configs.map(|settings| settings.kernel).find(is_match)
    };
    let found = Some(Config::default())
        .filter(is_match)
        .or_else(of_repository);
    found.ok_or_else(|| Error::OtherConfig {
        pass: pass.pass.to_string(),
        commit: commit.clone(),
    })
}
