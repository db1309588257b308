//! Whether recording can work here, and whether what was recorded is whole.

use belay_records::internal::text;
use belay_store::Mark;

use crate::config::checks::CheckName;
use crate::repo::Repo;
use crate::scan::{self, ScanPurpose};
use crate::{Error, Result, current, marker, redaction, steps};

pub fn declared_checks(repo: &Repo) -> Vec<CheckName> {
    repo.config
        .declared()
        .into_iter()
        .filter_map(|check| check.name)
        .collect()
}

/// Reads both configuration files, and compiles their patterns.
pub fn test_config(repo: &Repo) -> Result<()> {
    repo.require_config()
        .and(redaction::redactor(repo))
        .map(drop)
}

/// Checks that a step could be taken, without storing one.
pub fn test_recording(repo: &Repo) -> Result<()> {
    repo.store().require_writable()?;
    let run = current::find_run(repo, &repo.worktree.head()?)?;
    scan::since_last_step(repo, run.as_ref(), ScanPurpose::Reading).map(drop)
}

/// Reads the whole store, and fails if it is damaged. Returns how many runs it has.
pub fn test_store(repo: &Repo) -> Result<usize> {
    let mut damage = repo.store().damage()?;
    if damage.is_empty() {
        damage.extend(marker::lost_last_step(repo, None)?.map(|last| format!(
            "it lacks the last step taken here, at {}; was journal.sqlite-wal deleted or damaged?",
            last.created_at
        )));
        damage.extend(missing_files(repo)?);
    }
    if damage.is_empty() {
        Ok(repo.store().runs()?.len())
    } else {
        Err(Error::from(belay_store::Error::Damaged(text::list_within(
            &damage, 3, 200,
        ))))
    }
}

/// Describes the files that each run's latest step lacks. The next step would assume them stored.
fn missing_files(repo: &Repo) -> Result<Vec<String>> {
    let mut damage = Vec::new();
    for run in repo.store().runs()?.iter().filter(|run| !run.is_away()) {
        let last = steps::last_step(repo, run)?;
        let files = steps::files_lacking(repo, &steps::snapshot_of(repo, run, &last)?)?;
        if !files.is_empty() && repo.store().last_mark(run.id, Mark::Salvaged)? != Some(last.number)
        {
            damage.push(format!(
                "the latest step of {} lacks {}",
                run.slug,
                text::list(&files)
            ));
        }
    }
    Ok(damage)
}
