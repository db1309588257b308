//! Knowing the project's secrets, and taking them out of text before it is stored.

mod earlier_values;
mod env_files;
pub mod file_names;
pub mod left_alone;
pub mod private_content;
pub mod text_screen;

use std::ffi::OsString;
use std::path::Path;

use belay_records::{Narrative, Redactor, codes};

use self::text_screen::redact_for_journal;
use crate::config::UserConfig;
use crate::repo::Repo;
use crate::{Error, Result};

/// The repository's redactor, built on first use. It knows the configured patterns, the environment
/// and the `.env` files that are quick to find.
pub fn redactor(repo: &Repo) -> Result<&Redactor> {
    if let Some(redactor) = repo.redactor.get() {
        return Ok(redactor);
    }
    let redactor = user_redactor(
        &repo.config.redact.patterns,
        repo.variables.clone().unwrap_or_else(own_variables),
    )?;
    let variables = env_files::known_variables(repo)?;
    Ok(repo
        .redactor
        .get_or_init(|| redactor.with_private_variables(variables)))
}

/// A redactor for a folder that is not recorded. It knows the `.env` files there and above.
pub(crate) fn redactor_for_folder(dir: &Path) -> Result<Redactor> {
    Ok(user_redactor(&[], own_variables())?
        .with_private_variables(env_files::variables_around(dir)))
}

/// This process's environment.
pub fn own_variables() -> Vec<(String, String)> {
    let text = |text: OsString| text.to_string_lossy().into_owned();
    std::env::vars_os()
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

/// A redactor that knows the user's patterns and `more`, and the secrets in `environment`.
fn user_redactor(more: &[String], environment: Vec<(String, String)>) -> Result<Redactor> {
    let user = UserConfig::load()?;
    let patterns = [&user.redact.patterns[..], more].concat();
    // A provider's key is a secret, whatever its variable is called.
    let roster = user.roster();
    let is_key = |name: &str| {
        roster.key_variables().any(|key| key == name)
            || user.sharing_variables().any(|key| key == name)
    };
    let keys = environment.iter().filter(|(name, _)| is_key(name));
    let keys = Vec::from_iter(keys.map(|(_, key)| ("API_KEY".to_owned(), key.clone())));
    let redactor = Redactor::new(environment.into_iter().chain(keys), &patterns);
    redactor.map_err(|error| Error::Config(format!("redact.patterns: {error}")))
}

/// Like [`redactor`], but it also knows the `.env` files of every package. Finding those takes too
/// long for a tool's hook.
pub fn thorough_redactor(repo: &Repo) -> Result<Redactor> {
    Ok(redactor(repo)?
        .clone()
        .with_private_variables(env_files::all_variables(repo)?))
}

pub fn redact(repo: &Repo, text: &str) -> Result<String> {
    Ok(redactor(repo)?.text(text))
}

/// A command as a shell would read it, redacted. Quoting could hide a secret, and one word
/// can announce the next, so it is redacted before and after joining.
pub fn command_line(repo: &Repo, words: &[OsString]) -> Result<String> {
    let words = words
        .iter()
        .map(|word| redact(repo, &word.to_string_lossy()));
    let words = words.collect::<Result<Vec<_>>>()?;
    let line = shlex::try_join(words.iter().map(String::as_str));
    redact_for_journal(repo, &line.unwrap_or_else(|_| words.join(" ")))
}

codes! {
    /// Why something must not leave the machine.
    pub enum Privacy: "kind of private content" {
        EnvironmentFile = "environment_file",
        Credentials = "credentials",
        Filtered = "filtered",
        Ignored = "ignored",
        LeftAlone = "left_alone",
        FromBefore = "from_before",
        Copy = "copy",
        Archive = "archive",
        Secret = "secret", Bulk = "bulk",
    }
}

impl Privacy {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::EnvironmentFile => "a .env file may hold secrets",
            Self::Credentials => "a file of this name may hold a key or a password",
            Self::Filtered => "git stores it through a filter, which may encrypt it",
            Self::Ignored => "git ignores it, or did before this change",
            Self::LeftAlone => "git was told to leave its edits alone",
            Self::FromBefore => {
                "untracked, and untouched since before the run; `git add` makes it part of the work"
            }
            Self::Copy => "it is a copy of a private file",
            Self::Archive => "an archive may hold the project's private files",
            Self::Secret => "it has what looks like a secret",
            Self::Bulk => "too many new files to look through for secrets; have git ignore them",
        }
    }
}

const NOT_STORED: &str = "(not stored: the configuration was invalid)";

/// Redacts `text` and cuts it to `limit` bytes. If the redaction rules cannot be read, it returns a
/// placeholder, since a step must not fail because of its text.
pub fn storable(repo: &Repo, text: &str, limit: usize) -> String {
    cut(text, limit, |start| {
        repo.require_config()
            .and_then(|()| redact_for_journal(repo, start))
    })
}

/// Redacts `text` with `redact`, and cuts it to `limit` bytes.
pub(crate) fn cut(text: &str, limit: usize, redact: impl FnOnce(&str) -> Result<String>) -> String {
    // Redact beyond the limit, so that a secret which spans the cut is recognised.
    let start = &text[..text.floor_char_boundary(limit + (16 << 10))];
    match redact(start) {
        Ok(clean) if clean.len() > limit || start.len() < text.len() => {
            format!("{}…", &clean[..clean.floor_char_boundary(limit)])
        }
        Ok(clean) => clean,
        Err(_) => NOT_STORED.to_owned(),
    }
}

pub fn redact_narrative(repo: &Repo, narrative: &Narrative) -> Result<Narrative> {
    let redact = |text: &String| redact_for_journal(repo, text);
    Ok(Narrative {
        goal: redact(&narrative.goal)?,
        next_step: redact(&narrative.next_step)?,
        risks: narrative.risks.iter().map(redact).collect::<Result<_>>()?,
    })
}
