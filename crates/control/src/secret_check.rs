//! Keeping secrets out of a task's commits. The kernel sees a secret as a failed check, so it goes
//! back to the author within the usual bounds.

use belay_history::repo::Repo;

use belay_records::internal::text::list_within;
use belay_screen::commits::{secrets_in_task, uncommit_secrets};
use belay_screen::secret::Secret;
use belay_store::Run;
use belay_worktree::GitId;

use crate::Result;
use crate::history::ItemHistory;

/// The name of the failed check that stands for a secret.
pub(crate) const CHECK: &str = "belay:secrets";

/// Whether Belay commits the run's work, which it does only for a task with an author.
fn is_screened(history: &ItemHistory) -> bool {
    history.is_task() && history.author.is_some()
}

fn on_forge(history: &ItemHistory) -> Option<GitId> {
    history.synced.as_ref()?.parse().ok()
}

/// Finds secrets in the task's files, and in its commits that are not on a forge yet.
pub(crate) fn find(repo: &Repo, run: &Run, history: &ItemHistory) -> Result<Vec<Secret>> {
    if !is_screened(history) {
        return Ok(Vec::new());
    }
    Ok(secrets_in_task(repo, run, on_forge(history))?)
}

/// Undoes the author's own commits that contain a secret, and returns those secrets.
pub(crate) fn uncommit(repo: &Repo, run: &Run, history: &ItemHistory) -> Result<Vec<Secret>> {
    if !is_screened(history) {
        return Ok(Vec::new());
    }
    Ok(uncommit_secrets(
        repo,
        run,
        history.task_branch(),
        on_forge(history),
    )?)
}

/// Fails if the task's work has a secret, which must not be committed.
pub(crate) fn require_none(repo: &Repo, run: &Run, history: &ItemHistory) -> Result<()> {
    let secrets = secrets_in_task(repo, run, on_forge(history))?;
    if secrets.is_empty() {
        Ok(())
    } else {
        Err(belay_history::Error::usage(for_person(&secrets), "").into())
    }
}

pub(crate) fn for_person(secrets: &[Secret]) -> String {
    format!(
        "there may be a secret in {}, so it is not committed. If it is none, add the file to `allow` under [secrets] in belay.toml on the default branch",
        list_within(secrets, 3, 60)
    )
}

pub(crate) fn for_author(secrets: &[Secret]) -> String {
    let places: Vec<_> = secrets.iter().map(Secret::explained).collect();
    format!(
        "{}\n{}",
        places.join("\n"),
        include_str!("../prompts/secrets.md").trim()
    )
}
